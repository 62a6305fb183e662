"""Nearest-neighbour search over a corpus's sentences. The only importer of FAISS."""
