"""Scanning: index the small side, and stream a corpus past it once."""
