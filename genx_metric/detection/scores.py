"""A matched text's distinctiveness, diversity and copied fraction; novelty; and a baseline's."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from math import fsum
from typing import Literal

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.config.options import Options, Ties
from genx_metric.corpus.view import CorpusView, Match
from genx_metric.corpus.words import MAX_NGRAM
from genx_metric.detection.aligned_words import coverage
from genx_metric.detection.cover import Cover, minimum_cover
from genx_metric.detection.findings import cutoff, cutoffs_for, rules_in_full
from genx_metric.detection.verdicts import Verdict, judge
from genx_metric.results.documents import Baseline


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


def baseline_of(
    view: CorpusView, matches: Iterable[Match], options: Options, origin: Literal["given", "corpus"]
) -> Baseline | None:
    """The scores of matched documents, and the cutoffs that follow. None if none can be scored."""
    options, limits = replace(options, job="score"), options.thresholds  # One serves every job.
    depths, rows, verdicts = [], [], []
    for match in matches:
        depths.append(match.depths)
        if match.sentences:
            sources, _ = diversity(match, options.ties)
            rows.append((distinctiveness(match), sources, copied_fraction(match)))
            verdicts.append(judge(match, view, options))
    if not rows:
        return None
    in_full = [rules_in_full(verdict.formulaic, origin) for verdict in verdicts]
    # Copied wording in a text that is not formulaic is a real duplicate, and no false alarm.
    alarms = [
        verdict.inexact if "wording" in full or "wording" not in verdict.inexact else {}
        for verdict, full in zip(verdicts, in_full, strict=True)
    ]
    is_enough = origin == "given" or len(alarms) >= limits.least_sample
    cutoffs = cutoffs_for(alarms, options.false_alarm_rate, limits) if is_enough else {}

    def is_memorized(verdict: Verdict, full: Collection[str]) -> bool:
        if verdict.secrets or not verdict.inexact:
            return verdict.memorized
        return any(s >= cutoff(rule, cutoffs, full, limits) for rule, s in verdict.inexact.items())

    distances, diversities, fractions = zip(*rows, strict=True)
    memorized = tuple(map(is_memorized, verdicts, in_full))
    return Baseline(origin, distances, diversities, fractions, memorized, novelty(depths), cutoffs)
