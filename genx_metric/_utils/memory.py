"""Telling the allocator and the garbage collector what is coming."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_YOUNG_OBJECTS = 200_000


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse each batch's arrays, and not map fresh pages for them.

    Freeing one large block raises its thresholds for `mmap` and for trimming the heap. Scoring by
    scan against 100 MB of the corpus of benchmarks/scan_speed.py, on two cores, takes 2.47 s of
    CPU and 28,000 page faults with this, and 2.69 s and 62,000 without (means of three runs).
    """
    import numpy as np

    np.empty(31 * 2**20, np.uint8)


@contextmanager
def rare_collections() -> Iterator[None]:
    """For a block that makes many objects that last, which the collector would visit in vain."""
    young, *older = gc.get_threshold()
    if not 0 < young < _YOUNG_OBJECTS:  # It is off, or an outer block or another thread has set it.
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS, *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
