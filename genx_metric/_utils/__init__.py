"""Plumbing that knows nothing of text: arrays, files, cores, notes and progress."""
