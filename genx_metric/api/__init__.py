"""The public functions and classes, over one pipeline."""
