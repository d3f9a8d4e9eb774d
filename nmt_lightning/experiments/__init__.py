"""Comparisons: read a sweep, run its rows locally, score them, and judge the paper's claims."""
