"""Holding the inexact rules to `false_alarm_rate`, by how often a baseline meets them."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import get_args

from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import Match
from genx_metric.detection.finding import Finding, InexactRule
from genx_metric.results.documents import Baseline

_SIGNIFICANT = 2.33
"""Standard deviations: a baseline at just the allowed rate passes this once in a hundred times."""


def cutoffs_for(
    scores: Sequence[Mapping[str, float]], rate: float, limits: Thresholds
) -> dict[str, float]:
    """The score that each rule must pass, where too many of a baseline's documents reach 0.5.

    `scores` has each document's, by rule. A certain copy is no false alarm, and has none.
    The rules share the `rate` evenly.
    """
    expected, cutoffs, rules = rate * len(scores), {}, get_args(InexactRule)
    too_many = max(limits.least_false_alarms, expected + _SIGNIFICANT * math.sqrt(expected))
    for rule in rules:
        alarms = sorted((own[rule] for own in scores if own.get(rule, 0) >= 0.5), reverse=True)
        if len(alarms) >= too_many and len(alarms) > expected:
            cutoffs[rule] = math.nextafter(alarms[int(expected / len(rules))], 1)
    return cutoffs


def formulaic_rules(match: Match, rival_share: float, limits: Thresholds) -> list[str]:
    """The rules for which a text is formulaic, if other documents have this share of it.

    Any two functions share much, so code needs more. Not so a method, which must follow the
    interface and the vocabulary of its project.
    """
    least = {"wording": limits.formulaic_share, "rephrasing": limits.formulaic_rephrasing_share}
    if match.is_code:
        is_method = any(t.text in ("self", "this") for block in match.code for t in block.body)
        share = limits.formulaic_share if is_method else limits.formulaic_code_share
        least = dict.fromkeys(least, share)
    return [rule for rule in least if rival_share >= least[rule]]


def rules_in_full(formulaic: Collection[str], origin: str) -> Collection[str]:
    """The rules whose cutoffs hold in full for a text, given where the baseline came from.

    A corpus's baseline also meets the rules through real duplicates, and may be of another kind
    than the text. So its cutoffs hold in full only for a text that is formulaic itself.
    """
    return get_args(InexactRule) if origin == "given" else formulaic


def cutoff(
    rule: str, cutoffs: Mapping[str, float], in_full: Collection[str], limits: Thresholds
) -> float:
    """The score that one text needs under a rule."""
    needed = cutoffs.get(rule, 0.5)
    if rule in in_full:
        return needed
    return min(needed, limits.rephrasing_cutoff_limit) if rule == "rephrasing" else 0.5


def calibrated(
    finding: Finding, baseline: Baseline, formulaic: Collection[str], limits: Thresholds
) -> Finding:
    """A finding whose score is 0.5 at its rule's cutoff, and that is no copy below that."""
    if finding.rule is None:
        return finding
    in_full = rules_in_full(formulaic, baseline.origin)
    needed = cutoff(finding.rule, baseline.cutoffs, in_full, limits)
    if finding.score < needed:
        return Finding(min(0.5 * finding.score / needed, math.nextafter(0.5, 0)))
    return finding._replace(score=0.5 + 0.5 * (finding.score - needed) / (1 - needed))
