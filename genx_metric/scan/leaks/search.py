"""One pass over a corpus, and the list of its leaks, in memory that does not grow with it."""

import heapq
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from genx_metric.detection.leaks.grader import SecondOpinion
from genx_metric.detection.leaks.judge import Judge, Question
from genx_metric.detection.leaks.matcher import (
    LeakMatch,
    Matcher,
    RowPlace,
    Screened,
    text_hash,
    text_hashes,
)
from genx_metric.detection.leaks.overrides import (
    ROW_START_CHARS,
    AppliedOverrides,
    HashPair,
    Overrides,
)
from genx_metric.detection.translations.languages import note_languages, sample_languages
from genx_metric.detection.translations.search import (
    Translation,
    TranslationSearch,
    with_translations,
)
from genx_metric.errors import empty_corpus
from genx_metric.inputs import Document, DocumentId
from genx_metric.inputs.files import grouped
from genx_metric.results.decontamination import IN_DOUBT, Leak
from genx_metric.results.documents import Grade
from genx_metric.results.overrides import JudgeCounts
from genx_metric.scan.checkpoint import Checkpoint
from genx_metric.scan.corpus import Corpus
from genx_metric.scan.leaks.spill import Spill, SpilledLeaks
from genx_metric.scan.reading.batches import Batch, PieceRow, enlarged
from genx_metric.scan.running import Done, scan_corpus
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.excerpts import excerpt
from genx_metric.text.tokens import has_word

_SCREENED_BYTES = 3 * 2**19
"""Two batches at once take a tenth less time by wording, and hold the GIL less."""
_EXAMPLES = 2
"""How many rows are kept for the report, for each item."""
_EXCERPT_CHARS = 4000
"""How much of a long row is kept on either side of a match."""
_LEAST_CONTEXT = 1000
"""A later match shares that excerpt if so much of it follows."""
_LISTED_PAIRS = 20_000
_HELD_FINDINGS = 3000

_LEAKS_IN_MEMORY = 100_000


class RowExcerpt(NamedTuple):
    """A row, or a part of a long one."""

    document: Document
    cut: tuple[int, int]
    """How many characters the row has before it, and after it."""


class BatchFindings(NamedTuple):
    """Rows count from the batch's start."""

    first_row: int
    screened: Screened
    names: dict[int, tuple[DocumentId, str]]
    """Each row's id and hash."""
    excerpts: dict[int, list[RowExcerpt]]
    """By row. If an override names the row, the first has its start."""
    excerpt_numbers: list[int]
    """For each candidate, and then each translation, which of its row's excerpts has it."""
    translations: list[Translation]


@dataclass
class PieceFindings:
    batches: list[BatchFindings] = field(default_factory=list)
    has_words: bool = False
    languages: list[dict[str, float]] = field(default_factory=list)
    """For each batch, about how many rows are in each language."""


@dataclass(frozen=True)
class LeakSearch:
    """The scan's job: what a worker does with a piece of the corpus."""

    matcher: Matcher
    sought_rows: frozenset[str]
    """The hashes of the rows to report, whether they have a candidate or not."""
    translations: TranslationSearch | None
    corpus_bytes: int | None

    def __call__(self, batches: Iterator[Batch]) -> PieceFindings:
        piece = PieceFindings()
        for batch in enlarged(batches, _SCREENED_BYTES):
            texts = map(batch.text, range(len(batch)))
            piece.has_words = piece.has_words or any(map(has_word, texts))
            piece.languages.append(sample_languages(batch, self.corpus_bytes))
            if (own := self._findings(batch)).names:
                piece.batches.append(own)
        return piece

    def _findings(self, batch: Batch) -> BatchFindings:
        screened, documents = self.matcher.screen(batch), dict[int, Document]()
        translations = self.translations.find(batch) if self.translations else []
        windows = [*_windows(screened), *((t.start, t.row, len(t.text)) for t in translations)]
        excerpts, numbers = dict[int, list[RowExcerpt]](), [0] * len(windows)

        def keep(row: int, start: int, length: int) -> int:
            if row not in documents:
                documents[row], excerpts[row] = batch.document(row), []
            own, size = excerpts[row], len(documents[row].text)
            if not own or own[-1].cut[1] > max(0, size - start - length - _LEAST_CONTEXT):
                own.append(_around(documents[row], start, length))
            return len(own) - 1

        for row, digest in enumerate(text_hashes(batch) if self.sought_rows else ()):
            if digest in self.sought_rows:
                keep(row, 0, ROW_START_CHARS)
        for n, row, start in _window_starts(batch, windows):
            numbers[n] = keep(row, start, windows[n][2])
        names = {row: (own.id, text_hash(own.text)) for row, own in documents.items()}
        return BatchFindings(batch.first_row, screened, names, excerpts, numbers, translations)


_Window = tuple[int, int, int]
"""Its first byte in the batch, its row, and its length in characters."""


def _windows(screened: Screened) -> Iterable[_Window]:
    if not screened.windows:
        return ()
    starts, rows = (screened.columns[name].tolist() for name in ("start", "row"))
    return zip(starts, rows, map(len, screened.windows), strict=True)


def _window_starts(batch: Batch, windows: Sequence[_Window]) -> Iterator[tuple[int, int, int]]:
    """Each candidate with its row and its window's first character there, in the text's order."""
    byte = characters = 0
    for n, (start, row, _) in sorted(enumerate(windows), key=lambda own: own[1][0]):
        if byte <= (first := batch.offsets.item(row)):
            byte, characters = first, 0
        characters += len(batch.between(byte, start))
        byte = start
        yield n, row, characters


def _around(document: Document, start: int, length: int) -> RowExcerpt:
    """A row, or of a long one the part around some of its characters."""
    if (size := len(document.text)) <= length + 2 * _EXCERPT_CHARS:
        return RowExcerpt(replace(document, sentences=None), (0, 0))
    start, end = max(0, start - _EXCERPT_CHARS), min(size, start + length + _EXCERPT_CHARS)
    fields = tuple(
        own._replace(start=max(own.start, start) - start, end=min(own.end, end) - start)
        for own in document.fields
        if own.start < end and own.end > start
    )
    part = Document(document.id, excerpt(document.text, start, end), None, fields)
    return RowExcerpt(part, (start, size - end))


class _GradedBatch(NamedTuple):
    """GenX's own grades of a batch's rows."""

    matches: list[LeakMatch]
    places: dict[int, RowPlace]
    excerpts: dict[int, list[RowExcerpt]]
    excerpt_numbers: list[int]

    def excerpt(self, match: LeakMatch) -> RowExcerpt:
        number = 0 if match.candidate is None else self.excerpt_numbers[match.candidate]
        return self.excerpts[match.row][number]

    def row_start(self, row: int) -> str:
        return self.excerpts[row][0].document.text


class LeakExample(NamedTuple):
    """A leaking row, or the part of a long one around the leak."""

    match: LeakMatch
    leak: Leak
    document: Document
    cut: tuple[int, int] = (0, 0)
    """How many characters the row has before `document`, and after it."""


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
    examples: dict[int, list[LeakExample]] = field(default_factory=dict)
    """For each item that is there, its best, with one of its highest grade first."""
    listed: list[LeakExample] = field(default_factory=list)
    """The most doubtful pairs, from the most to the least, and then those that are overridden."""
    overrides: tuple[str, ...] = ()
    """Each pair's last override as a line of JSON, applied or not, and the judge's answers."""
    applied: AppliedOverrides = field(default_factory=AppliedOverrides)
    judged: JudgeCounts | None = None


def find_leaks(
    corpus: Corpus,
    matcher: Matcher,
    opinion: SecondOpinion | None,
    overrides: Overrides,
    judge: Judge | None = None,
    *,
    translations: TranslationSearch | None = None,
    workers: int | None = None,
    ray: str | None = None,
    checkpoint: Checkpoint | None = None,
) -> Leaks:
    """Workers screen the rows. This process encodes, asks the judge, and applies the overrides.

    The judge's answers are added to `overrides`. A checkpoint's key must cover their `sought_rows`.
    """
    job = LeakSearch(matcher, overrides.sought_rows(), translations, corpus.total_bytes)
    found, spilled = Leaks(), SpilledLeaks()
    pieces = scan_corpus(corpus, job, workers=workers, ray=ray, journal=checkpoint)
    if opinion:
        pieces = _encoded_ahead(pieces, matcher, opinion, near_misses=bool(overrides or judge))
    batches: Iterable[_GradedBatch]
    batches = _graded(corpus, pieces, job, opinion, near_misses=bool(overrides or judge))
    if judge:
        batches, found.judged = _ask(judge, batches, matcher, overrides)
    for batch in batches:
        hashes = {row: place.hash for row, place in batch.places.items()}
        matches = overrides.apply(batch.matches, hashes, batch.row_start, found.applied)
        leaks = [matcher.leak(match, batch.places[match.row]) for match in matches]
        _count_rows(leaks, found)
        for match, leak in zip(matches, leaks, strict=True):
            found.listed.append(pair := LeakExample(match, leak, *batch.excerpt(match)))
            _keep_example(pair, found.examples.setdefault(match.item, []))
        if len(found.listed) > 1.25 * _LISTED_PAIRS:
            found.listed = _most_doubtful(found.listed)
        spilled.extend(leaks)
    found.listed, found.overrides = _most_doubtful(found.listed), tuple(overrides.lines)
    return replace(found, leaks=tuple(spilled) if len(spilled) <= _LEAKS_IN_MEMORY else spilled)


def _graded(
    corpus: Corpus,
    pieces: Iterable[Done[PieceFindings]],
    job: LeakSearch,
    opinion: SecondOpinion | None,
    *,
    near_misses: bool,
) -> Iterator[_GradedBatch]:
    matcher, has_words, languages = job.matcher, False, Counter[str]()
    for done in pieces:
        has_words |= done.value.has_words
        for own in done.value.languages:
            languages.update(own)
        for batch in done.value.batches:
            matches = matcher.settle(batch.screened, opinion, near_misses=near_misses)
            first = len(batch.screened.windows)
            matches = with_translations(matches, batch.translations, first, near_misses=near_misses)
            places = {row: _place(row, batch, done) for row in batch.names}
            yield _GradedBatch(matches, places, batch.excerpts, batch.excerpt_numbers)
    if not has_words:
        raise empty_corpus(corpus.rows, "rows")
    note_languages(matcher.suite, languages, corpus.rows, translated=bool(job.translations))


def _encoded_ahead(
    pieces: Iterable[Done[PieceFindings]],
    matcher: Matcher,
    opinion: SecondOpinion,
    *,
    near_misses: bool,
) -> Iterator[Done[PieceFindings]]:
    """The encoder is fastest with many texts of one length, and `opinion` remembers the vectors."""

    def size(done: Done[PieceFindings]) -> int:
        return 1 + sum(len(own.names) + len(own.screened.windows) for own in done.value.batches)

    for some in grouped(pieces, size, _HELD_FINDINGS):
        screened = [batch.screened for done in some for batch in done.value.batches]
        matcher.with_opinion(screened, opinion, near_misses=near_misses)
        yield from some


def _place(row: int, batch: BatchFindings, done: Done[PieceFindings]) -> RowPlace:
    (name, digest), row = batch.names[row], batch.first_row + row
    return RowPlace(
        file=done.file and replace_surrogates(done.file),
        row=done.first_file_row + row,
        corpus_row=done.first_row + row,
        id=done.first_row + row if isinstance(name, PieceRow) else name,
        hash=digest,
    )


def _ask(
    judge: Judge, batches: Iterable[_GradedBatch], matcher: Matcher, overrides: Overrides
) -> tuple[Iterable[_GradedBatch], JudgeCounts]:
    """Ask about the whole corpus's most doubtful pairs, and give the batches again.

    Equal doubts go by their hashes, so the order of the rows does not change what is asked.
    """

    def pairs(batch: _GradedBatch) -> Iterator[tuple[HashPair, LeakMatch]]:
        for match in batch.matches:
            pair = matcher.item_hashes[match.item], batch.places[match.row].hash
            if match.doubt > IN_DOUBT and pair not in overrides:
                yield pair, match

    kept, doubts = Spill[_GradedBatch](), dict[HashPair, float]()
    for batch in batches:
        kept.append(batch)
        for pair, match in pairs(batch):
            doubts[pair] = max(match.doubt, doubts.get(pair, 0))
    chosen = heapq.nlargest(judge.limit, doubts, key=lambda pair: (doubts[pair], pair))
    waiting, questions = set(chosen), dict[HashPair, Question]()
    for batch in kept if waiting else ():
        for pair, match in pairs(batch):
            if pair in waiting:
                waiting.remove(pair)
                questions[pair] = _question(matcher, pair, match, batch)
    return kept, judge.ask([questions[pair] for pair in chosen], len(doubts), overrides)


def _question(matcher: Matcher, pair: HashPair, match: LeakMatch, batch: _GradedBatch) -> Question:
    leak = matcher.leak(match, batch.places[match.row])
    details: dict[str, object] = {
        "benchmark": leak.benchmark,
        "item_id": leak.item_id,
        "row_id": leak.row_id,
    }
    if match.kind != "translated":  # A run that looks for no translations must still seek the row.
        details["candidate"] = matcher.candidate_digest(*pair)
    row_text = batch.excerpt(match).document.text
    return Question(pair, matcher.suite.item_text(match.item), row_text, details)


def _count_rows(leaks: Sequence[Leak], found: Leaks) -> None:
    by_grade = sorted(leaks, key=lambda leak: leak.grade == "same")
    for row, grade in {leak.corpus_row: leak.grade for leak in by_grade}.items():
        found.rows[grade].append(row)
    grades = {(leak.corpus_row, leak.benchmark): leak.grade for leak in by_grade}
    found.row_counts.update((name, grade) for (_, name), grade in grades.items())


def _keep_example(pair: LeakExample, kept: list[LeakExample]) -> None:
    """Of equally strong ones, the first stay."""
    if len(kept) < _EXAMPLES or pair.match.strength > kept[-1].match.strength:
        kept.append(pair)
        kept.sort(key=lambda example: example.match.strength, reverse=True)
        del kept[_EXAMPLES:]


def _most_doubtful(pairs: list[LeakExample]) -> list[LeakExample]:
    """Of equally doubtful ones, the first stay."""
    pairs.sort(key=lambda pair: (pair.leak.graded_by != "genx", -pair.leak.doubt))
    return pairs[:_LISTED_PAIRS]
