"""Corpus readers, one for each format."""
