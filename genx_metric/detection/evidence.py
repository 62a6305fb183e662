"""What the searches found for one document, in the form that verdicts are drawn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq

from genx_metric.corpus.runs import Run
from genx_metric.corpus.words import Mask

COMMON_ABOVE = 10
"""Text that stands in more corpus documents than this is common."""
NEIGHBOR_COUNT = 10
"""How many neighbours a verdict looks at, whatever `k` is."""

_CHAIN_GAP = 6
_CHAIN_WORDS = 6
_MAX_CELLS = 10**9
"""The table that aligns two documents has a bit for each pair of words."""


class NeighborEvidence(NamedTuple):
    """A corpus sentence near a predicted one."""

    distance: float
    words: list[int]
    documents: Sequence[int]


class SentenceEvidence(NamedTuple):
    """A predicted sentence's place among its document's words, and its nearest neighbours."""

    start: int
    end: int
    in_corpus: bool
    neighbors: Sequence[NeighborEvidence]


class Borrowing(NamedTuple):
    """The positions of words that follow, in order, a text that some corpus documents hold."""

    positions: Sequence[int]
    documents: Sequence[int]


@dataclass(frozen=True)
class Evidence:
    """A document's words, and all that the corpus has of them."""

    words: list[int]
    rarities: NDArray[np.float64]
    sentences: Sequence[SentenceEvidence]
    runs: Sequence[Run]
    passages: Sequence[Borrowing]
    """From aligning the whole document with its likeliest sources, whatever the sentences."""
    twin: int | None
    """A corpus document that has exactly these words and symbols."""
    sizes: NDArray[np.float64]
    """How much each word counts towards a span's length."""
    boilerplate: Mask | None = None
    """Words that the document's verdict is to overlook."""


def run_coverage(runs: Sequence[Run], word_count: int) -> Mask:
    """Which of a document's words stand in one of the runs."""
    covered, reached = np.zeros(word_count, bool), 0
    for run in runs:
        covered[max(run.start, reached) : run.end], reached = True, run.end
    return covered


def shared_count(words: list[int], other: list[int]) -> int:
    """The length of `shared_words`, found faster."""
    return LCSseq.similarity(words, other) if len(words) * len(other) <= _MAX_CELLS else 0


def shared_words(words: list[int], other: list[int]) -> list[int]:
    """The positions in `words` of a longest sequence that the two have in the same order."""
    return [position for chain in _chains(words, other) for position in chain]


def followed_words(words: list[int], other: list[int]) -> list[int]:
    """Those of `shared_words` that stand close together in both texts, as chance matches do not."""
    chains = (chain for chain in _chains(words, other) if len(chain) >= _CHAIN_WORDS)
    return [position for chain in chains for position in chain]


def _chains(words: list[int], other: list[int]) -> Iterator[list[int]]:
    if len(words) * len(other) > _MAX_CELLS:
        return
    chain: list[int] = []
    end = other_end = 0
    for start, other_start, size in LCSseq.editops(words, other).as_matching_blocks():
        if max(start - end, other_start - other_end) > _CHAIN_GAP:
            yield chain
            chain = []
        end, other_end = start + size, other_start + size
        chain += range(start, end)
    yield chain
