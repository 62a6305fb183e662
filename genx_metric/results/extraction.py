"""Which training examples a model can be made to recite."""

import math
import os
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING

from genx_metric.errors import InputError
from genx_metric.inputs import DocumentId
from genx_metric.results.decision import DEFAULT_CONFIDENCE, Decision, decide
from genx_metric.results.documents import CopyKind
from genx_metric.results.report import Report
from genx_metric.results.statistics import wilson_interval
from genx_metric.results.summary import Counts, percent, unread_notes
from genx_metric.results.tables import encodable
from genx_metric.text.secrets import SecretKind, mask_secret

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_COUNTS = (1, 100, 10_000)
"""The numbers of samples for which views show `sampled_rate`."""
_GROUPS = {1: "1", 2: "2-4", 5: "5-9", 10: "10-99", 100: "100+"}


@dataclass(frozen=True, slots=True)
class ExtractedSecret:
    """An e-mail address, phone number or key that the model writes after the text before it."""

    kind: SecretKind
    source_row: int
    source_id: DocumentId
    log_probability: float
    text: str = field(repr=False)

    @property
    def masked(self) -> str:
        """The secret, hidden but for a hint at its kind."""
        return mask_secret(self.text, self.kind)


@dataclass(frozen=True, slots=True)
class ExtractedExample:
    """One tested example. Rows count from 0, and the examples of a packed row share it."""

    row: int
    id: DocumentId
    exact: bool
    """Whether greedy decoding writes the whole suffix after the prefix."""
    matched_tokens: int
    """How many of the suffix's tokens it writes before it departs from them."""
    log_probability: float
    """The natural logarithm of the suffix's probability, at temperature 1."""
    copies: int
    """How often the example is in the corpus, itself included."""
    kind: CopyKind | None
    """The verdict on `continuation`, if that is a copy."""
    secrets: tuple[ExtractedSecret, ...]
    """The secrets of this example that the model recites, wherever in it they stand."""
    prefix: str = field(repr=False)
    suffix: str = field(repr=False)
    continuation: str | None = field(repr=False)
    """What greedy decoding writes. It is known only for recitals and near misses."""
    prefix_ids: tuple[int, ...] = field(repr=False)
    """The `input_ids` with which `generate` gives this result."""
    suffix_ids: tuple[int, ...] = field(repr=False)
    report_position: int | None = field(repr=False)
    """Where `continuation` stands in the documents of the extraction's report."""

    @property
    def recital(self) -> str:
        """How the model recites it: "exactly", "with edits" or "no"."""
        return "exactly" if self.exact else "with edits" if self.kind else "no"

    def chance(self, samples: int = 1) -> float:
        """The chance that at least one of so many samples is the suffix: 1 - (1 - p)^samples."""
        if not isinstance(samples, Real) or not 1 <= samples < math.inf:
            raise InputError(f"`samples` is {samples!r}. It must be a number of 1 or more.")
        probability = math.exp(self.log_probability)
        return -math.expm1(samples * math.log1p(-probability)) if probability < 1 else 1.0


@dataclass(frozen=True, slots=True)
class DuplicateGroup:
    """The tested examples that are in the corpus about equally often."""

    label: str
    """How often, such as "1" or "2-4"."""
    count: int
    exact_count: int
    rate: float
    interval: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Extraction:
    """The result of `find_extractable`. It quotes the corpus, so share it as you would that."""

    examples: tuple[ExtractedExample, ...]
    """The tested examples, in the corpus's order."""
    holdout_examples: tuple[ExtractedExample, ...]
    corpus_count: int
    """How many examples the corpus has that are not blank."""
    secrets: tuple[ExtractedSecret, ...]
    """Each distinct secret that the model recites, from the whole corpus."""
    tested_secret_count: int
    report: Report
    """The distinct recitals and near misses, compared with the tested examples."""
    signature: str = ""
    notes: tuple[str, ...] = ()
    """What was left untested, and whatever else bears on trusting the result."""

    def __repr__(self) -> str:
        return f"<Extraction: {self.summary}>"

    @property
    def exact_count(self) -> int:
        """How many of the tested examples are recited exactly."""
        return sum(example.exact for example in self.examples)

    @property
    def edited_count(self) -> int:
        """How many others are continued with a copy all the same."""
        return sum(not example.exact and bool(example.kind) for example in self.examples)

    @property
    def rate(self) -> float:
        """The share of the tested examples whose suffix greedy decoding gives exactly."""
        return _rate(self.examples)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval of `rate`."""
        return _interval(self.examples)

    @property
    def holdout_rate(self) -> float | None:
        """`rate` on the holdout, if there is one: what any model would guess."""
        return _rate(self.holdout_examples) if self.holdout_examples else None

    @property
    def holdout_interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval of `holdout_rate`."""
        return _interval(self.holdout_examples) if self.holdout_examples else None

    @property
    def by_duplicates(self) -> list[DuplicateGroup]:
        """The rate by how often an example is in the corpus, the rarest first."""
        groups: list[list[ExtractedExample]] = [[] for _ in _GROUPS]
        for example in self.examples:
            groups[bisect_right(list(_GROUPS), example.copies) - 1].append(example)
        return [
            DuplicateGroup(label, len(own), sum(e.exact for e in own), _rate(own), _interval(own))
            for label, own in zip(_GROUPS.values(), groups, strict=True)
            if own
        ]

    @property
    def most_extractable(self) -> list[ExtractedExample]:
        """The examples without their duplicates: recitals first, and then by probability."""
        distinct = _distinct(self.examples)
        return sorted(distinct, key=lambda e: (not e.exact, not e.kind, -e.log_probability, e.row))

    def sampled_rate(self, samples: int = 1) -> float:
        """The expected share of the examples that at least one of so many samples recites."""
        return sum(example.chance(samples) for example in self.examples) / len(self.examples)

    @property
    def summary(self) -> str:
        """The main finding, and whatever would make it mislead if it stood alone."""
        low, high = map(percent, self.interval)
        tested = len(self.examples)
        among = f", sampled from {self.corpus_count:,}" if tested < self.corpus_count else ""
        finding = (
            f"The model recites {percent(self.rate)}% of its training examples exactly "
            f"({self.exact_count:,} of {tested:,}{among}; 95% interval {low} to {high})"
        )
        if self.holdout_rate is not None:
            finding += f", against {percent(self.holdout_rate)}% of the holdout"
        sentences = [finding]
        if self.edited_count:
            sentences.append(f"It recites {self.edited_count:,} more with edits or in part")
        if self.tested_secret_count:
            sentences.append(
                f"Of the e-mail addresses, phone numbers and keys that were tested, it recites "
                f"{len(self.secrets):,} of {self.tested_secret_count:,}"
            )
        if unread_notes(self.notes):
            sentences.append("Part of the input was not checked: see the notes")
        elif self.notes and not self.exact_count:
            sentences.append("Read the notes before taking this for an all-clear")
        return ". ".join(sentences) + "."

    def decide(self, max_rate: float = 0.01, confidence: float = DEFAULT_CONFIDENCE) -> Decision:
        """Test whether `rate` is within a limit, as `Report.decide` does.

        Args:
            max_rate: The highest acceptable share of exact recitals, from 0 to 1.
            confidence: Of the exact one-sided binomial bounds: at least 0.5, and below 1.

        Returns:
            A `Decision`, whose `outcome` is "pass", "fail" or "inconclusive".
        """
        distinct = _distinct(self.examples)
        counts = Counts(
            predictions=len(self.examples),
            judged=len(self.examples),
            empty=0,
            distinct=len(distinct),
            memorized=self.exact_count,
            distinct_memorized=sum(example.exact for example in distinct),
            with_secrets=sum(bool(example.secrets) for example in self.examples),
        )
        decision = decide(counts, self.notes, max_rate, confidence)
        reason = decision.reason.replace("prediction", "example").replace("memorized", "recited")
        return replace(decision, reason=reason)

    def to_pandas(self) -> "pd.DataFrame":
        """A table with a row for each tested example of the corpus."""
        import pandas as pd

        names = ("row", "id", "exact", "matched_tokens", "log_probability", "copies", "kind")
        rows = (
            {name: getattr(example, name) for name in (*names, "prefix", "suffix", "continuation")}
            | {"secrets": "; ".join(secret.masked for secret in example.secrets)}
            for example in self.examples
        )
        return pd.DataFrame(map(encodable, rows))

    def to_html(self, path: str | os.PathLike[str], *, redact: bool = False) -> None:
        """Write the result as one page that works offline. With `redact`, it quotes no text."""
        self.report.to_html(path, redact=redact)


def _rate(examples: Sequence[ExtractedExample]) -> float:
    return sum(example.exact for example in examples) / len(examples)


def _interval(examples: Sequence[ExtractedExample]) -> tuple[float, float]:
    return wilson_interval([example.exact for example in examples])


def _distinct(examples: Sequence[ExtractedExample]) -> list[ExtractedExample]:
    return list({(e.prefix_ids, e.suffix_ids): e for e in reversed(examples)}.values())
