"""A corpus as flat arrays, and the searches over them. The only importer of FAISS."""
