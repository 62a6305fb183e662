"""Plumbing that knows nothing of text: files, workers, progress."""
