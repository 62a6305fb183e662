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


def diversity(match: Match, ties: Ties, preferred: int | None = None) -> tuple[float, Cover]:
    """Sources per sentence, and those sources. An unrelated sentence is a source of its own.

    Among equally small covers, one with the `preferred` document is taken.
    """
    tied = [[r for n in s.neighbors if n.tied for r in n.candidates] for s in match.sentences]
    candidates = [rows[:1] if ties == "first" else rows for rows in tied if rows]
    cover = minimum_cover(candidates)
    count, sources = len(set(cover.sources)), cover.sources
    if preferred is not None and any(has_it := [preferred in rows for rows in candidates]):
        pairs = list(zip(sources, has_it, strict=True))
        if preferred not in sources:
            rest = iter(minimum_cover([r for r in candidates if preferred not in r]).sources)
            pairs = [(preferred if has else next(rest), has) for has in has_it]
        if len(set(others := [preferred if has else row for row, has in pairs])) <= count:
            sources = others
    chosen = iter(sources)
    sources = [
        next(chosen) if rows else sentence.neighbors[0].candidates[0]
        for rows, sentence in zip(tied, match.sentences, strict=True)
    ]
    return (count + tied.count([])) / len(tied), Cover(sources, cover.exact)


def novelty(depths: Sequence[Integers | None]) -> dict[int, float]:
    """For each n that some texts have n-grams of, the share that the corpus lacks."""
    known = [own for own in depths if own is not None]
    joined, lengths = np.concatenate([[], *known]), np.array([*map(len, known)])
    totals = {n: int(np.maximum(lengths - n + 1, 0).sum()) for n in range(1, MAX_NGRAM + 1)}
    return {n: 1 - int((joined >= n).sum()) / total for n, total in totals.items() if total}
