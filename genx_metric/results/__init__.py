"""Frozen results, their file format and their tables."""
