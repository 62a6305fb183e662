"""A matched document's distinctiveness, diversity and copied fraction, and n-gram novelty."""

from collections.abc import Sequence
from math import fsum

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.config.options import Ties
from genx_metric.corpus.view import Match
from genx_metric.corpus.words import MAX_NGRAM
from genx_metric.detection.aligned_words import coverage
from genx_metric.detection.cover import Cover, minimum_cover


def distinctiveness(match: Match) -> float:
    """The mean distance of a document's sentences from their nearest neighbours."""
    return fsum(s.neighbors[0].distance for s in match.sentences) / len(match.sentences)


def copied_fraction(match: Match) -> float:
    """The share of a document's words that stand in runs."""
    return int(coverage(match).sum()) / max(1, len(match.words))


def diversity(match: Match, ties: Ties) -> tuple[float, Cover]:
    """Sources per sentence, and those sources. An unrelated sentence is a source of its own."""
    tied = [[r for n in s.neighbors if n.tied for r in n.candidates] for s in match.sentences]
    cover = minimum_cover([rows[:1] if ties == "first" else rows for rows in tied if rows])
    chosen = iter(cover.sources)
    sources = [
        next(chosen) if rows else sentence.neighbors[0].candidates[0]
        for rows, sentence in zip(tied, match.sentences, strict=True)
    ]
    return (len(set(cover.sources)) + tied.count([])) / len(tied), Cover(sources, cover.exact)


def novelty(depths: Sequence[Integers | None]) -> dict[int, float]:
    """For each n that some texts have n-grams of, the share that the corpus lacks."""
    known = [own for own in depths if own is not None]
    joined, lengths = np.concatenate([[], *known]), np.array([*map(len, known)])
    totals = {n: int(np.maximum(lengths - n + 1, 0).sum()) for n in range(1, MAX_NGRAM + 1)}
    return {n: 1 - int((joined >= n).sum()) / total for n, total in totals.items() if total}
