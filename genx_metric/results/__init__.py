"""Frozen results, the overview that each is shown by, and the report's file format."""
