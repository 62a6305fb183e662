"""Scoring texts that copy nothing, so that the predictions have something to stand against."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Literal

from genx_metric.config.options import Options
from genx_metric.corpus.view import CorpusView, Match
from genx_metric.detection.calibration import cutoff, cutoffs_for, rules_in_full
from genx_metric.detection.measures import copied_fraction, distinctiveness, diversity, novelty
from genx_metric.detection.verdicts import Verdict, judge
from genx_metric.results.documents import Baseline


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
