"""Reaching a Ray cluster, and mapping work over it."""
