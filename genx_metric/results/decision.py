"""Whether a set of predictions shows that the memorized rate is within a limit."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from genx_metric.errors import InputError
from genx_metric.results.statistics import binomial_lower_bound, binomial_upper_bound
from genx_metric.results.summary import Counts, unread_notes

DEFAULT_CONFIDENCE = 0.95
_MOST_TEXTS = 10**15


@dataclass(frozen=True, slots=True)
class Decision:
    """The result of `Report.decide`."""

    outcome: Literal["pass", "fail", "inconclusive"]
    reason: str
    """Why, or how many more texts are needed, in one sentence."""
    max_rate: float
    confidence: float
    low: float
    """The exact one-sided lower bound of the rate. Above `max_rate`, it is a fail."""
    high: float
    """The exact one-sided upper bound, which repeats do not lower. Up to `max_rate`, a pass."""
    memorized_count: int
    judged_count: int
    distinct_count: int
    """The judged predictions, with those that differ only in case or spacing counted once."""
    left_out_count: int
    """The predictions that have no verdict, because they are empty."""
    more_needed: int | None
    """If inconclusive, how many more distinct texts give a pass if none of them is memorized."""


def decide(counts: Counts, notes: Sequence[str], max_rate: float, confidence: float) -> Decision:
    """Compare the exact bounds of the memorized rate with a limit."""
    _check(max_rate, confidence)
    max_rate, confidence = float(max_rate), float(confidence)
    low = binomial_lower_bound(counts.memorized, counts.judged, confidence)
    high = _upper_bound(counts, confidence)
    limit, sure = f"the limit of {100 * max_rate:g}%", f"with {100 * confidence:.10g}% confidence"
    outcome: Literal["pass", "fail", "inconclusive"]
    more = None
    if low > max_rate:
        outcome = "fail"
        finding = f"so {sure} the rate is at least {_apart(low, max_rate)}%, above {limit}"
    elif high <= max_rate and counts.judged:
        outcome = "pass"
        finding = f"so {sure} the rate is at most {_apart(high, max_rate)}%, within {limit}"
        finding += _caveat(notes)
    else:
        outcome, more = "inconclusive", _more_needed(counts, max_rate, confidence)
        remedy = (
            f"no number of texts can pass {limit}, so choose a higher one"
            if more is None
            else f"to pass {limit} {sure} takes at least {more:,} more distinct "
            + ("text" if more == 1 else "texts")
        )
        finding = f"so the rate could be as high as {_apart(high, max_rate)}%; {remedy}"
    return Decision(
        outcome=outcome,
        reason=f"{_evidence(counts)}, {finding}.",
        max_rate=max_rate,
        confidence=confidence,
        low=low,
        high=high,
        memorized_count=counts.memorized,
        judged_count=counts.judged,
        distinct_count=counts.distinct,
        left_out_count=counts.left_out,
        more_needed=more,
    )


def _check(max_rate: float, confidence: float) -> None:
    if isinstance(max_rate, bool) or not isinstance(max_rate, Real) or not 0 <= max_rate <= 1:
        raise InputError(
            f"max_rate is {max_rate!r}, and must be a number from 0 to 1. Write 0.01 for 1%."
        )
    # Below a half, the lower bound can lie above the upper one.
    if not isinstance(confidence, Real) or not 0.5 <= confidence < 1:
        raise InputError(
            f"confidence is {confidence!r}, and must be at least 0.5 and below 1. "
            "Write 0.95 for 95%."
        )


def _upper_bound(counts: Counts, confidence: float, more: int = 0) -> float:
    # Repeats of an original are no new evidence, and repeats of a copy are all copies.
    return max(
        binomial_upper_bound(counts.memorized, counts.judged + more, confidence),
        binomial_upper_bound(counts.distinct_memorized, counts.distinct + more, confidence),
    )


def _more_needed(counts: Counts, max_rate: float, confidence: float) -> int | None:
    def passes(more: int) -> bool:
        return _upper_bound(counts, confidence, more) <= max_rate

    more = bisect_left(range(_MOST_TEXTS), True, lo=1, key=passes)
    return more if more < _MOST_TEXTS else None


def _evidence(counts: Counts) -> str:
    asides = [f"{counts.left_out:,} {counts.why_left_out} left out"] * bool(counts.left_out)
    asides += [f"only {counts.distinct:,} distinct"] * (counts.distinct < counts.judged)
    aside = f" ({'; '.join(asides)})" if asides else ""
    if not counts.judged:
        return f"No prediction could be judged{aside}"
    noun = "prediction" if counts.judged == 1 else "predictions"
    verb = "is" if 1 in (counts.memorized, counts.judged) else "are"
    return f"{counts.memorized:,} of {counts.judged:,} {noun} {verb} memorized{aside}"


def _caveat(notes: Sequence[str]) -> str:
    """What qualifies a pass: the first sentence of each note on unread input, or any other note."""
    if unread := [re.split(r"\.(?: |$)", note)[0] for note in unread_notes(notes)]:
        return f", but only for the text that was read ({'; '.join(unread)})"
    return ", subject to the report's notes" if notes else ""


def _apart(bound: float, max_rate: float) -> str:
    """A bound in percent, with enough digits to show on which side of the limit it lies."""
    for text in (f"{100 * bound:.{digits}g}" for digits in range(3, 10)):
        if (float(text) - 100 * max_rate) * (bound - max_rate) > 1e-15:
            return text
    return f"{100 * bound:g}"
