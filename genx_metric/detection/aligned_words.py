"""Which of a text's words follow corpus text, by runs or by longest common subsequence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from genx_metric._utils.arrays import Mask
from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import CorpusView, Match

_MAX_CELLS = 10**9
"""The table that aligns two documents has a bit for each pair of words."""


class AlignedWords(NamedTuple):
    """The positions of words that follow, in order, a text that some corpus documents contain."""

    positions: Sequence[int]
    documents: Sequence[int]
    is_passage: bool = False
    """Whether they come from aligning the whole text, and not one sentence."""


def coverage(match: Match, aligned: Sequence[AlignedWords] = ()) -> Mask:
    """Which of a text's words stand in one of its runs, or among the aligned words."""
    covered, reached = np.zeros(len(match.words), bool), 0
    for run in match.runs:
        covered[max(run.start, reached) : run.end], reached = True, run.end
    for words in aligned:
        covered[list(words.positions)] = True
    return covered


def aligned_passages(
    match: Match, view: CorpusView, sources: Sequence[int], limits: Thresholds
) -> list[AlignedWords]:
    """The whole text, whatever its sentences, aligned with each of its likeliest sources."""
    return [
        AlignedWords(followed_words(match.words, view.words(row).tolist(), limits), [row], True)
        for row in sources[: limits.sources_aligned]
    ]


def likeliest_sources(match: Match, view: CorpusView, limits: Thresholds) -> list[int]:
    """The documents whose sentences stand out most among all the neighbours, the likeliest first.

    Copies of one document would fill the list, so those that have just the same neighbours as a
    likelier one come after all the others.
    """
    votes: dict[int, float] = defaultdict(float)
    for sentence in match.sentences:
        nearest = {row: n.distance for n in reversed(sentence.neighbors) for row in n.candidates}
        for row, distance in nearest.items():
            votes[row] += sentence.neighbors[-1].distance - distance + limits.neighbor_vote
    count = limits.code_sources_compared if match.is_code else limits.sources_compared
    least = nlargest(count, set(votes.values()))[-1]
    # Among equals, their words decide and not their rows, which depend on the corpus's order.
    ranked = sorted((-v, view.words(row).tobytes(), row) for row, v in votes.items() if v >= least)
    groups = [[row for *_, row in group] for _, group in groupby(ranked, itemgetter(0))]
    rows = [row for rank in zip_longest(*groups) for row in rank if row is not None]
    return rows[:count]


def shared_count(words: list[int], other: list[int]) -> int:
    """The length of `shared_words`, found faster."""
    return LCSseq.similarity(words, other) if len(words) * len(other) <= _MAX_CELLS else 0


def shared_words(words: list[int], other: list[int]) -> list[int]:
    """The positions in `words` of a longest sequence that the two have in the same order."""
    return [position for chain in _chains(words, other, len(words)) for position in chain]


def followed_words(words: list[int], other: list[int], limits: Thresholds) -> list[int]:
    """Those of `shared_words` that stand close together in both texts, as chance matches do not."""
    chains = _chains(words, other, limits.chain_gap)
    return [position for chain in chains if len(chain) >= limits.chain_words for position in chain]


def _chains(words: list[int], other: list[int], gap: int) -> Iterator[list[int]]:
    if len(words) * len(other) > _MAX_CELLS:
        return
    chain: list[int] = []
    end = other_end = 0
    for start, other_start, size in LCSseq.editops(words, other).as_matching_blocks():
        if max(start - end, other_start - other_end) > gap:
            yield chain
            chain = []
        end, other_end = start + size, other_start + size
        chain += range(start, end)
    yield chain
