"""Screening rows for overlap: a test split against a corpus, or a corpus against itself."""
