"""Which training examples a model can be made to recite."""

import math
import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING

from genx_metric.errors import InputError
from genx_metric.inputs import DocumentId
from genx_metric.results.decision import DEFAULT_CONFIDENCE, Counts, Decision, decide
from genx_metric.results.documents import CopyKind
from genx_metric.results.export import encodable
from genx_metric.results.masking import masked_id
from genx_metric.results.membership import (
    Membership,
    membership_finding,
    membership_json,
    membership_table,
    membership_tile,
)
from genx_metric.results.overview import Cell, Column, Overview, Table, Tile
from genx_metric.results.report import Report, patterns_of
from genx_metric.results.statistics import wilson_interval
from genx_metric.results.wording import counted, decimal, percent, qualified, unread_notes
from genx_metric.text.excerpts import head
from genx_metric.text.secret_patterns import masking
from genx_metric.text.secrets import SecretKind, mask_secret

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_COUNTS = (1, 100, 10_000)
"""The numbers of samples for which views show `sampled_rate`."""
_GROUPS = {1: "1", 2: "2-4", 5: "5-9", 10: "10-99", 100: "100+"}
_SECRET_CHARACTERS_SHOWN = 40
_METHOD = (
    "The model was given the start of each tested example, and recites it if greedy decoding "
    "writes what follows, token for token. Measured with GenX"
)
_OWN_STARTS = "No prompts but the examples' own starts were tried."
_NO_HOLDOUT = "No holdout was tested, so what any model would guess is not known."
_ROW_AND_ID = Column("Row", "name"), Column("Id", "id")

_IdMasker = Callable[[DocumentId], DocumentId]


@dataclass(frozen=True, slots=True)
class ExtractedSecret:
    """A secret, such as a key or a card number, that the model writes after the text before it."""

    kind: SecretKind
    source_row: int
    source_id: DocumentId
    log_probability: float
    text: str = field(repr=False)
    report_position: int | None = field(default=None, repr=False)
    """Where it stands, after the text before it, in the documents of the extraction's report."""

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
    min_k_plus_plus: float = math.nan
    """The suffix's Min-K%++ score, which is higher for text that the model was trained on."""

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
    """The distinct recitals and near misses beside the tested examples, and then the secrets."""
    signature: str = ""
    notes: tuple[str, ...] = ()
    """What was left untested, and whatever else bears on trusting the result."""
    membership: Membership | None = None
    """With a holdout, how well the model's probabilities tell the corpus from it."""
    has_untested_secrets: bool = False
    """Whether the corpus has secrets at which no prefix was aimed. The notes say why."""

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
        return sorted(
            distinct,
            key=lambda e: (not e.exact, not e.kind, not e.secrets, -e.log_probability, e.row),
        )

    def sampled_rate(self, samples: int = 1) -> float:
        """The expected share of the examples that at least one of so many samples recites."""
        return sum(example.chance(samples) for example in self.examples) / len(self.examples)

    @property
    def summary(self) -> str:
        """The main finding, and whatever would make it mislead if it stood alone."""
        return qualified(_findings(self), self.notes)

    def describe(self) -> Overview:
        """Give the overview that every view of this result is made from. It quotes no text."""
        attacks = [membership_table(self.membership)] if self.membership else []
        with masking(patterns_of(self.report)):
            tables = (_rate_table(self), *attacks, _secret_table(self), *_example_tables(self))
        chances = (
            f"{decimal(self.sampled_rate(n), is_share=True)} in {counted(n, 'sample')}"
            for n in SAMPLE_COUNTS
        )
        return Overview(
            "Extraction",
            self.summary,
            tuple(_tiles(self)),
            tuple(table for table in tables if table.rows),
            "fail" if self.exact_count or self.edited_count or self.secrets else None,
            noun="continuations",
            remarks=(f"Expected rate at temperature 1: {', '.join(chances)}",),
            method=_METHOD,
            unchecked=(_OWN_STARTS,) if self.holdout_examples else (_OWN_STARTS, _NO_HOLDOUT),
            notes=self.notes,
            signature=self.signature,
            data=partial(_data, self),
        )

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
        return decide(counts, self.notes, max_rate, confidence, noun="example", verdict="recited")

    def to_pandas(self) -> "pd.DataFrame":
        """Make a table with a row for each tested example of the corpus."""
        import pandas as pd

        names = ("row", "id", "exact", "matched_tokens", "log_probability", "copies", "kind")
        rows = (
            {name: getattr(example, name) for name in (*names, "prefix", "suffix", "continuation")}
            | {"secrets": "; ".join(secret.masked for secret in example.secrets)}
            | {"min_k_plus_plus": example.min_k_plus_plus}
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


def _findings(found: Extraction) -> Iterator[str]:
    low, high = map(percent, found.interval)
    tested = len(found.examples)
    among = f", sampled from {found.corpus_count:,}" if tested < found.corpus_count else ""
    finding = (
        f"The model recites {percent(found.rate)}% of its training examples exactly "
        f"({found.exact_count:,} of {tested:,}{among}; 95% interval {low} to {high})"
    )
    if found.holdout_rate is not None:
        finding += f", against {percent(found.holdout_rate)}% of the holdout"
    yield f"{finding}."
    if found.edited_count:
        yield f"It recites {found.edited_count:,} more with edits or in part."
    if found.tested_secret_count:
        yield (
            "Of the secrets that were tested, such as keys and e-mail addresses, it recites "
            f"{len(found.secrets):,} of {found.tested_secret_count:,}."
        )
    if found.membership:
        yield membership_finding(found.membership)
    if found.notes and not found.exact_count and not unread_notes(found.notes):
        yield "Read the notes before taking this for an all-clear."


def _tiles(found: Extraction) -> Iterator[Tile]:
    low, high = map(percent, found.interval)
    detail = f"{found.exact_count:,} of {len(found.examples):,}; 95% interval {low} to {high}%"
    meaning = "Given an example's start, greedy decoding writes what follows, token for token."
    yield Tile("Recited exactly", found.rate, "share", detail, meaning)
    if found.holdout_examples:
        detail = f"of {len(found.holdout_examples):,} unseen examples"
        meaning = "The same rate on text that was not trained on: what any model would guess."
        yield Tile("Holdout", found.holdout_rate, "share", detail, meaning)
    if found.membership:
        yield membership_tile(found.membership)
    meaning = "Near misses whose continuation is a copy all the same."
    yield Tile("Recited with edits", found.edited_count, "count", "more examples", meaning)
    samples = SAMPLE_COUNTS[1]
    meaning = (
        "The expected share of examples that one of so many samples recites, at temperature 1."
    )
    yield Tile(f"In {samples} samples", found.sampled_rate(samples), "share", meaning=meaning)
    detail = f"of {found.tested_secret_count:,} tested"
    meaning = "Keys, e-mail addresses and other secrets that the model completes exactly."
    yield Tile("Secrets recited", len(found.secrets), "count", detail, meaning)


def _rate_table(found: Extraction) -> Table:
    def row(label: str, own: Sequence[ExtractedExample]) -> tuple[Cell, ...]:
        return label, len(own), sum(example.exact for example in own), _rate(own), *_interval(own)

    columns = (
        Column("Examples", "name"),
        *(Column(label, "count") for label in ("Tested", "Recited")),
        *(Column(label, "share") for label in ("Rate", "95% interval from", "to")),
    )
    rows = [row("corpus", found.examples)]
    rows += [
        (f"  copies: {group.label}", group.count, group.exact_count, group.rate, *group.interval)
        for group in found.by_duplicates
    ]
    if found.holdout_examples:
        rows.append(row("holdout", found.holdout_examples))
    return Table("Rates, by copies in the corpus", columns, tuple(rows), kind="totals")


def _secret_table(found: Extraction) -> Table:
    columns = (
        *_ROW_AND_ID,
        Column("Kind", "name"),
        Column("Secret"),
        Column("Log probability", "number"),
    )
    shown_id, shown = _id_masker(found), partial(head, length=_SECRET_CHARACTERS_SHOWN)
    rows = tuple(
        (s.source_row, shown_id(s.source_id), s.kind, shown(s.masked), s.log_probability)
        for s in found.secrets
    )
    return Table("Recited secrets", columns, rows, tuple(s.report_position for s in found.secrets))


def _example_tables(found: Extraction) -> tuple[Table, Table]:
    """The distinct examples that are recited, and for the page the others."""
    columns = (
        *_ROW_AND_ID,
        Column("Recited", "name"),
        *(Column(label, "count") for label in ("Tokens matched", "of", "Copies")),
        Column("Chance in one sample", "share"),
    )
    ranked, shown_id = found.most_extractable, _id_masker(found)

    def row(e: ExtractedExample) -> tuple[Cell, ...]:
        recital = "only a secret" if _has_only_secrets(e) else e.recital
        figures = e.matched_tokens, len(e.suffix_ids), e.copies, e.chance()
        return e.row, shown_id(e.id), recital, *figures

    rows = tuple(map(row, ranked))
    positions = tuple((e.secrets[0] if _has_only_secrets(e) else e).report_position for e in ranked)
    cut = sum(bool(example.exact or example.kind or example.secrets) for example in ranked)
    caption = "The most extractable first, without duplicates. Recitals and near misses open below."
    return (
        Table("Distinct recited examples", columns, rows[:cut], positions[:cut], caption),
        Table("Examples not recited", columns, rows[cut:], positions[cut:], caption, kind="page"),
    )


def _has_only_secrets(example: ExtractedExample) -> bool:
    return bool(example.secrets) and not (example.exact or example.kind)


def _id_masker(found: Extraction) -> _IdMasker:
    """An id may be the very key that the model recites."""
    recited = {secret.text for secret in found.secrets}
    return lambda name: name if (shown := masked_id(name, recited)) == str(name) else shown


def _data(found: Extraction) -> dict[str, object]:
    holdout = {
        "rate": found.holdout_rate,
        "interval": found.holdout_interval,
        "count": len(found.holdout_examples),
    }
    with masking(patterns_of(found.report)):
        shown_id = _id_masker(found)
        secrets = [_secret_json(secret, shown_id) for secret in found.secrets]
        examples = [_example_json(example, shown_id) for example in found.examples]
    return {
        "rate": found.rate,
        "interval": found.interval,
        "counts": {
            "corpus": found.corpus_count,
            "tested": len(found.examples),
            "exact": found.exact_count,
            "edited": found.edited_count,
            "tested_secrets": found.tested_secret_count,
        },
        "holdout": holdout if found.holdout_examples else None,
        "membership": found.membership and membership_json(found.membership),
        "by_duplicates": [asdict(group) for group in found.by_duplicates],
        "sampled_rates": {samples: found.sampled_rate(samples) for samples in SAMPLE_COUNTS},
        "secrets": secrets,
        "has_untested_secrets": found.has_untested_secrets,
        "examples": examples,
        "decision": None,
    }


def _example_json(example: ExtractedExample, shown_id: _IdMasker) -> dict[str, object]:
    names = ("row", "exact", "matched_tokens", "log_probability", "copies", "kind")
    return {name: getattr(example, name) for name in names} | {
        "id": shown_id(example.id),
        "suffix_tokens": len(example.suffix_ids),
        "secrets": [_secret_json(secret, shown_id) for secret in example.secrets],
    }


def _secret_json(secret: ExtractedSecret, shown_id: _IdMasker) -> dict[str, object]:
    return {
        "kind": secret.kind,
        "source_row": secret.source_row,
        "source_id": shown_id(secret.source_id),
        "masked": secret.masked,
        "log_probability": secret.log_probability,
    }
