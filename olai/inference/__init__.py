"""Scoring and sampling from a bundle, in NumPy."""
