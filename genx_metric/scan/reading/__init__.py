"""Reading rows into batches in kernels, with the answers that `read_documents` gives."""
