"""Plumbing that knows nothing of text: arrays, files, cores, memory, notes and progress."""
