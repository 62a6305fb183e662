"""Helpers for flat NumPy arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def offsets_of(lengths: Iterable[int]) -> NDArray[np.int64]:
    """Where each of several runs starts when they are laid end to end, and where the last ends."""
    array = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    offsets = np.zeros(len(array) + 1, np.int64)
    offsets[1:] = array
    return offsets.cumsum(out=offsets)


def ranges(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """The numbers in several ranges, laid end to end: which range each is from, and itself."""
    sizes = ends - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (ends - sizes.cumsum())[owners]


def blocks(count: int, size: int) -> list[slice]:
    """The numbers up to `count`, `size` at a time."""
    size = max(1, size)
    return [slice(start, min(count, start + size)) for start in range(0, count, size)]


def joined(chunks: Iterable[Arrays]) -> Arrays:
    """Each array's chunks, laid end to end."""
    parts: dict[str, list[NDArray[Any]]] = {}
    for chunk in chunks:
        for name, array in chunk.items():
            parts.setdefault(name, []).append(array)
    return {name: np.concatenate(own) for name, own in parts.items()}
