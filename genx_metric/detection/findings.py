"""What one rule makes of a text, and the cutoffs that a baseline sets for the inexact rules.

If clearly more of a baseline meets such a rule than `false_alarm_rate` allows, the rule needs a
higher score than 0.5.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple, get_args

from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import Match
from genx_metric.detection.reasons import Reason
from genx_metric.results.documents import Baseline, CopyKind

InexactRule = Literal["wording", "rephrasing"]


_SIGNIFICANT = 2.33
"""Standard deviations: a baseline at just the allowed rate passes this once in a hundred times."""


class Finding(NamedTuple):
    """A score from 0 to 1. From 0.5 on, the document is a copy, and the other fields say how."""

    score: float
    kind: CopyKind | None = None
    reason: Reason | None = None
    words_by_source: Mapping[int, int] = MappingProxyType({})
    """The corpus documents behind it, the likeliest first, with how many of its words."""
    rule: InexactRule | None = None
    """Set if independent writers may meet the rule too, so that a baseline can raise its cutoff."""


def score_of(evidence: float, needed: float) -> float:
    """Evidence as a score that is 0.5 where it is just enough.

    >>> score_of(-3, 5), score_of(5, 5), score_of(15, 5)
    (0.0, 0.5, 0.75)
    """
    return float(evidence / (evidence + needed)) if evidence > 0 else 0.0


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
