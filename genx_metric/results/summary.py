"""A report's counts, and its main finding in words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from genx_metric.results.documents import Baseline, ScoredDocument
from genx_metric.results.scores import is_empty

_UNREAD = re.compile(r"\b(?:not read|not checked|left out|only .* (?:was|were) read)\b")
_FEW_DISTINCT = 0.9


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


def unread_notes(notes: Sequence[str]) -> list[str]:
    """The notes on input that was not read. A saved note is only text, so its wording tells."""
    return [note for note in notes if _UNREAD.search(note)]


def summarize(
    counts: Counts, interval: tuple[float, float], baseline: Baseline | None, notes: Sequence[str]
) -> str:
    """The memorized rate, and whatever would make it mislead if it stood alone."""
    low, high = map(percent, interval)
    finding = (
        f"{percent(counts.memorized / counts.judged)}% of generations are memorized "
        f"({counts.memorized:,} of {counts.judged:,}; 95% interval {low} to {high})"
    )
    if baseline:
        rate = percent(baseline.scores["memorized_rate"])
        finding += (
            f", against {rate}% of human text"
            if baseline.origin == "given"
            else f". In a sample of the corpus, {rate}% of documents repeat others"
        )
    sentences = [finding]
    if counts.with_secrets:
        verb = "generation recites" if counts.with_secrets == 1 else "generations recite"
        sentences.append(f"{counts.with_secrets:,} {verb} an e-mail address, phone number or key")
    if counts.left_out:
        sentences.append(
            f"{counts.left_out:,} of the {counts.predictions:,} generations "
            f"{_are(counts.left_out)} {counts.why_left_out}, and not counted"
        )
    if counts.distinct < _FEW_DISTINCT * counts.judged:
        sentences.append(
            f"Only {counts.distinct:,} of the {counts.judged:,} {_are(counts.distinct)} distinct"
        )
    if unread_notes(notes):
        sentences.append("Part of the input was not read: see the notes")
    return ". ".join(sentences) + "."


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


def percent(share: float) -> str:
    """A share in percent. A few copies never round to none, nor a few originals to all.

    `percent` in render/view/format.js follows the same rule.

    >>> [percent(share) for share in (0, 0.0004, 0.025, 0.05, 0.125, 0.9996)]
    ['0', '0.04', '2.5', '5', '12', '99.96']
    """
    digits = 0 if 0.1 <= share <= 0.99 else 1
    while 0 < share < 1 and digits < 10 and round(100 * share, digits) in (0, 100):
        digits += 1
    return f"{100 * share:.{digits}f}".removesuffix(".0")
