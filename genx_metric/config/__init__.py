"""Frozen options, the thresholds of the verdicts, and the signature."""
