"""A dictionary from the multilingual encoder's word pieces to concepts, which needs no model.

A concept is an English stem, a number or a piece of a name. So "Äpfel", "苹果" and "apples" share
one. `scripts.derive_dictionary` writes the file.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask, offsets_of, ranges
from genx_metric.detection.leaks.lexicon import Floats
from genx_metric.encoders.minilm.multilingual import PIECE_COUNT, Pieces, pieces_of
from genx_metric.kernels.native import Int32s, Int64s

DATA = Path(__file__).parent / "data"
PATH = DATA / "dictionary.npz"
LEVELS = 15
"""A strength is saved as one of so many."""


class Dictionary(NamedTuple):
    """A sparse matrix in CSR form, with an entry for each piece and then for each of `words`."""

    offsets: Int64s
    concepts: Int32s
    strengths: Floats
    """How surely the entry means the concept, up to 1."""
    weights: Floats
    """For each concept, up to 1 for the rarest."""
    joins: Mask
    """For each piece, whether it carries a word on."""
    words: NDArray[np.uint32]
    """The sorted `word_keys` of common words that have several pieces."""


@cache
def dictionary() -> Dictionary:
    with np.load(PATH) as saved:
        return Dictionary(
            offsets_of(saved["counts"].astype(np.int64)),
            saved["concepts"].astype(np.int32),
            (saved["strengths"] / LEVELS).astype(np.float32),
            (saved["weights"] / 255).astype(np.float32),
            np.unpackbits(saved["joins"]).astype(bool),
            saved["words"],
        )


def english_words() -> list[str]:
    """Common words that are rare in other languages."""
    with np.load(PATH) as saved:
        return saved["english"].tobytes().decode().split()


def entries_of(texts: Sequence[str]) -> tuple[Pieces, Int64s]:
    """As `pieces_of`, but a listed word's first piece stands for it all, and the others are 0."""
    table, (pieces, offsets) = dictionary(), pieces_of(texts)
    starts = np.flatnonzero(~table.joins[pieces])
    if len(starts):
        keys, sizes = word_keys(pieces, starts), np.diff(starts, append=len(pieces))
        starts, keys, sizes = starts[sizes > 1], keys[sizes > 1], sizes[sizes > 1]
        found = np.minimum(table.words.searchsorted(keys), len(table.words) - 1)
        is_listed = table.words[found] == keys
        starts, sizes = starts[is_listed], sizes[is_listed]
        pieces[ranges(starts, starts + sizes)[1]] = 0
        pieces[starts] = PIECE_COUNT + found[is_listed]
    return pieces, offsets


def word_keys(pieces: Pieces, starts: Integers) -> NDArray[np.uint32]:
    """Hash the runs of pieces from each start to the next. Their order does not count."""
    mixed = (pieces.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return (np.add.reduceat(mixed, starts) >> np.uint64(32)).astype(np.uint32)
