"""One pass over a corpus, and the list of its leaks, in memory that does not grow with it."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from genx_metric.detection.leaks.matcher import Match, Matcher
from genx_metric.detection.leaks.second_opinion import SecondOpinion
from genx_metric.errors import InputError
from genx_metric.inputs import Document
from genx_metric.results.decontamination import Leak
from genx_metric.results.documents import Grade
from genx_metric.scan.batches import PieceRow
from genx_metric.scan.corpus import Corpus
from genx_metric.scan.journal import Journal
from genx_metric.scan.leaks.job import EXAMPLES, BatchFindings, LeakSearch, PieceFindings
from genx_metric.scan.leaks.spill import SpilledLeaks
from genx_metric.scan.running import Done, scan_corpus
from genx_metric.text.cleaning import replace_surrogates

_LEAKS_IN_MEMORY = 100_000


class Example(NamedTuple):
    """A leaking row, or the part of a long one around the leak."""

    match: Match
    leak: Leak
    document: Document


@dataclass
class Leaks:
    """All that leaks."""

    leaks: Sequence[Leak] = ()
    rows: dict[Grade, "array[int]"] = field(
        default_factory=lambda: {"same": array("q"), "variant": array("q")}
    )
    """By their highest grade, counted through the corpus."""
    row_counts: Counter[tuple[str, Grade]] = field(default_factory=Counter)
    """By benchmark, and the highest grade there."""
    examples: dict[int, list[Example]] = field(default_factory=dict)
    """For each item that is there, its best, with one of its highest grade first."""


def find_leaks(
    corpus: Corpus,
    matcher: Matcher,
    opinion: SecondOpinion | None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    journal: Journal | None = None,
) -> Leaks:
    """Workers screen the rows. This process encodes what they leave in doubt."""
    found, spilled, has_words = Leaks(), SpilledLeaks(), False
    for done in scan_corpus(corpus, LeakSearch(matcher), workers=workers, ray=ray, journal=journal):
        has_words |= done.value.has_words
        for batch in done.value.batches:
            matches = matcher.settle(batch.screened, opinion)
            leaks = [_placed(matcher, match, batch, done) for match in matches]
            _count_rows(leaks, found)
            for match, leak in zip(matches, leaks, strict=True):
                _keep_example(match, leak, batch, found.examples.setdefault(match.item, []))
            spilled.extend(leaks)
    if not has_words:
        what = f"none of its {corpus.rows:,} rows has a word" if corpus.rows else "it has no rows"
        raise InputError(
            f"The corpus is empty: {what}. Pass the training texts, and check the text column. "
            "An iterator can be read only once."
        )
    return replace(found, leaks=tuple(spilled) if len(spilled) <= _LEAKS_IN_MEMORY else spilled)


def _placed(
    matcher: Matcher, match: Match, batch: BatchFindings, done: Done[PieceFindings]
) -> Leak:
    (name, digest), row = batch.names[match.row], batch.first_row + match.row
    return matcher.leak(
        match,
        file=done.file and replace_surrogates(done.file),
        row=done.first_file_row + row,
        corpus_row=done.first_row + row,
        row_id=done.first_row + row if isinstance(name, PieceRow) else name,
        row_hash=digest,
    )


def _count_rows(leaks: Sequence[Leak], found: Leaks) -> None:
    by_grade = sorted(leaks, key=lambda leak: leak.grade == "same")
    for row, grade in {leak.corpus_row: leak.grade for leak in by_grade}.items():
        found.rows[grade].append(row)
    grades = {(leak.corpus_row, leak.benchmark): leak.grade for leak in by_grade}
    found.row_counts.update((name, grade) for (_, name), grade in grades.items())


def _keep_example(match: Match, leak: Leak, batch: BatchFindings, kept: list[Example]) -> None:
    """Of equally strong ones, the first stay."""
    if len(kept) < EXAMPLES or match.strength > kept[-1].match.strength:
        document = batch.examples.get((match.row, match.item), Document(0, match.evidence))
        kept.append(Example(match, leak, document))
        kept.sort(key=lambda example: example.match.strength, reverse=True)
        del kept[EXAMPLES:]
