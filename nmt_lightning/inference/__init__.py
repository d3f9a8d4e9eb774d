"""Saved models: the checkpoint format, and translation with them."""
