"""A corpus's documents, sentences and words as flat arrays."""
