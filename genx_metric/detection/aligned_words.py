"""Which of a text's words follow corpus text, by runs or by LCS, and from which documents."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from genx_metric._utils.arrays import Mask
from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import CorpusView, Match, Run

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


def evidence_by_source(
    match: Match,
    runs: Sequence[Run],
    aligned: Sequence[AlignedWords],
    counted: Mask,
    limits: Thresholds,
) -> dict[int, int]:
    """The documents behind a rule's evidence, with how many of its words, the likeliest first.

    Of near-duplicates, that is the one nearest to most of the sentences. These are candidates:
    `attribution.py` settles which of them a report names.
    """
    support = _support(runs, aligned, counted)
    nearest = Counter(
        row
        for sentence in match.sentences
        for row in {row for n in sentence.neighbors if n.tied for row in n.candidates}
    )
    least = limits.source_share * max(support.values())
    rivals = (row for row, size in support.items() if size >= least)
    main = max(rivals, key=lambda row: (nearest[row], support[row], -row))
    rank = {row: (row == main, size, nearest[row], -row) for row, size in support.items()}
    groups = [*(run.candidates for run in runs), *(words.documents for words in aligned)]
    chosen = [max(documents, key=rank.__getitem__) for documents in groups]
    places = [*_new_parts(runs, chosen), *(list(words.positions) for words in aligned)]
    claims = list(zip(chosen, places, strict=True))

    def sizes_by(some: list[tuple[int, slice | list[int]]]) -> Counter[int]:
        owners = np.full(len(counted), -1)
        for row, words in sorted(some, key=lambda claim: rank[claim[0]]):
            owners[words] = row
        return Counter(owners[counted & (owners >= 0)].tolist())

    # A better source's alignment can take words by chance, so runs are also counted alone.
    sizes, by_runs = sizes_by(claims), sizes_by(claims[: len(runs)])
    # What adds a few words to what better sources explain is a near-duplicate, and no source.
    others = {
        row: size
        for row, size in sizes.most_common()
        if size >= min(limits.long_span_words, support[row] / 2)
        or by_runs[row] >= max(limits.short_words, support[row] / 3)
    }
    return {main: sizes[main], **others}


def _support(runs: Sequence[Run], aligned: Sequence[AlignedWords], counted: Mask) -> Counter[int]:
    """About how many counted words each document explains, by runs or by aligned words."""
    before = np.concatenate([[0], counted.cumsum()]).tolist()
    by_runs: Counter[int] = Counter()
    reached: dict[int, int] = {}
    for run in runs:
        for row in run.candidates:
            by_runs[row] += before[run.end] - before[max(run.start, reached.get(row, 0))]
            reached[row] = run.end
    by_sentences: Counter[int] = Counter()
    by_passage: Counter[int] = Counter()
    for words in aligned:
        size = int(counted[list(words.positions)].sum())
        (by_passage if words.is_passage else by_sentences).update(
            dict.fromkeys(words.documents, size)
        )
    rows = {*by_runs, *by_sentences, *by_passage}
    return Counter({r: max(by_runs[r], by_sentences[r], by_passage[r]) for r in rows})


def _new_parts(runs: Sequence[Run], documents: Sequence[int]) -> Iterator[slice | list[int]]:
    """Each run without what its document's last one had: in a loop, they overlap almost wholly."""
    reached: dict[int, int] = {}
    for run, document in zip(runs, documents, strict=False):
        yield slice(max(run.start, reached.get(document, 0)), run.end)
        reached[document] = run.end
