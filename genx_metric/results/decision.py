"""Whether a set of predictions shows that the memorized rate is within a limit, and in what words.

Both bounds are exact one-sided binomial (Clopper-Pearson) bounds. With no copy, a pass at 95%
confidence takes 59 texts for a limit of 5%, 299 for 1% and 2,995 for 0.1%, and a limit of 0 never
passes. The bounds cover sampling alone: they assume independent texts whose number was fixed
beforehand, and do not allow for copies that the verdicts miss.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal, Self

from genx_metric.errors import InputError
from genx_metric.results.documents import ScoredDocument
from genx_metric.results.scores import is_empty
from genx_metric.results.statistics import binomial_lower_bound, binomial_upper_bound
from genx_metric.results.wording import HOW_TO_EXCLUDE, counted, unread_gaps, unread_notes

DEFAULT_CONFIDENCE = 0.95
_MOST_TEXTS = 10**15


@dataclass(frozen=True, slots=True)
class Counts:
    """How many predictions stand behind a rate."""

    predictions: int
    judged: int
    empty: int
    distinct: int
    """The judged ones, with those that differ only in case or spacing counted once."""
    memorized: int
    distinct_memorized: int
    with_secrets: int

    @classmethod
    def of(cls, documents: Sequence[ScoredDocument]) -> Self:
        """Count a report's documents."""
        judged = [document for document in documents if document.memorized is not None]
        copies = [document for document in judged if document.memorized]
        return cls(
            predictions=len(documents),
            judged=len(judged),
            empty=sum(map(is_empty, documents)),
            distinct=_distinct(judged),
            memorized=len(copies),
            distinct_memorized=_distinct(copies),
            with_secrets=sum(bool(document.secrets) for document in documents),
        )

    @property
    def left_out(self) -> int:
        """How many have no verdict."""
        return self.predictions - self.judged

    @property
    def why_left_out(self) -> str:
        """An adjective for those."""
        return "empty" if self.left_out == self.empty else "empty or unjudged"


def _distinct(documents: Sequence[ScoredDocument]) -> int:
    return len({" ".join(document.text.casefold().split()) for document in documents})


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
    """If inconclusive for too few texts, how many more distinct and clean ones give a pass."""


def decide(
    counts: Counts,
    notes: Sequence[str],
    max_rate: float,
    confidence: float,
    *,
    noun: str = "prediction",
    verdict: str = "memorized",
) -> Decision:
    """Compare the exact bounds of a rate with a limit. `noun` and `verdict` word the reason."""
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
    elif high <= max_rate and counts.judged and (gaps := unread_gaps(notes)):
        outcome = "inconclusive"
        unread = "; ".join(gap.finding.removesuffix(".") for gap in gaps)
        finding = (
            f"so {sure} the rate is at most {_apart(high, max_rate)}%, within {limit}, but only "
            f"for the text that was read ({unread}), which is no pass. {HOW_TO_EXCLUDE[:-1]}"
        )
    elif high <= max_rate and counts.judged:
        outcome = "pass"
        finding = f"so {sure} the rate is at most {_apart(high, max_rate)}%, within {limit}"
        finding += _caveat(notes)
    else:
        outcome, more = "inconclusive", _more_needed(counts, max_rate, confidence)
        remedy = (
            f"no number of texts can pass {limit}, so choose a higher one"
            if more is None
            else f"to pass {limit} {sure} takes at least {counted(more, 'more distinct text')}"
        )
        finding = f"so the rate could be as high as {_apart(high, max_rate)}%; {remedy}"
    return Decision(
        outcome=outcome,
        reason=f"{_evidence(counts, noun, verdict)}, {finding}.",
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


def _evidence(counts: Counts, noun: str, verdict: str) -> str:
    asides = [f"{counts.left_out:,} {counts.why_left_out} left out"] * bool(counts.left_out)
    asides += [f"only {counts.distinct:,} distinct"] * (counts.distinct < counts.judged)
    aside = f" ({'; '.join(asides)})" if asides else ""
    if not counts.judged:
        return f"No {noun} could be judged{aside}"
    return _share(counts.memorized, counts.judged, noun, verdict) + aside


def _share(count: int, total: int, noun: str, verdict: str) -> str:
    return f"{count:,} of {counted(total, noun)} {'is' if 1 in (count, total) else 'are'} {verdict}"


def _caveat(notes: Sequence[str]) -> str:
    """What qualifies a pass: the finding of each note on unread input, or any other note."""
    if unread := [note.finding.removesuffix(".") for note in unread_notes(notes)]:
        return f", but only for the text that was read ({'; '.join(unread)})"
    return ", subject to the report's notes" if notes else ""


def _apart(bound: float, max_rate: float) -> str:
    """A bound in percent, with enough digits to show on which side of the limit it lies."""
    for text in (f"{100 * bound:.{digits}g}" for digits in range(3, 10)):
        if (float(text) - 100 * max_rate) * (bound - max_rate) > 1e-15:
            return text
    return f"{100 * bound:g}"


def without_limit(found: Decision, notes: Sequence[str]) -> str:
    """Word the rate's upper bound, or if most texts are copies its lower one, as a sentence."""
    count, judged = found.memorized_count, found.judged_count
    if not judged:
        return "No prediction could be judged, so nothing is known about copying."
    bound = _bound(found, notes, lower=2 * count > judged)
    return f"{_share(count, judged, 'prediction', 'memorized')}, so with {bound}."


def against_limit(found: Decision, notes: Sequence[str]) -> str:
    """Word a test set's limit and the bound that decides, to follow the count of its leaks."""
    if not found.judged_count:
        return ""
    bound = _bound(found, notes, lower=found.outcome == "fail")
    return f" {both_grades(found)} The limit is {100 * found.max_rate:g}%, and with {bound}."


def both_grades(found: Decision) -> str:
    """Say what a test set's rate counts, since its headline calls only one grade a leak."""
    items = counted(found.judged_count, "item")
    return f"The rate counts leaks and variants together: {found.memorized_count:,} of {items}."


def _bound(found: Decision, notes: Sequence[str], *, lower: bool) -> str:
    sure = f"{100 * found.confidence:.10g}% confidence the rate is"
    if lower:
        return f"{sure} at least {_rounded(found.low, up=False)}%"
    caveat = ", but only for the text that was read" if unread_notes(notes) else ""
    return f"{sure} at most {_rounded(found.high, up=True)}%{caveat}"


def _rounded(bound: float, *, up: bool) -> str:
    """A bound in percent, to two digits, rounded outwards so that it still holds."""
    unit = 10 ** (math.floor(math.log10(100 * bound)) - 1)
    return f"{unit * (math.ceil if up else math.floor)(100 * bound / unit):.3g}"
