"""What the Numba kernels of scans and of the leak matcher share. Numba is slow to import."""
