"""Connects to a Ray cluster, and maps work over it."""
