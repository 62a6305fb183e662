"""A whole scan: from the queries to a `CorpusView` of the corpus, and its baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric._utils.notes import Note, note
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import Excerpt, Match, NearSentence, Run
from genx_metric.detection.scores import baseline_of
from genx_metric.encoders import resolve_encoder
from genx_metric.errors import empty_corpus
from genx_metric.index.baseline import against_the_rest, draw_sample
from genx_metric.index.view import IndexView, SearchView
from genx_metric.inputs import Document, DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.kernels.texts import Texts
from genx_metric.results.documents import Baseline, Source
from genx_metric.scan.corpus import Corpus
from genx_metric.scan.running import first_texts, scan_corpus
from genx_metric.scan.search.candidates import CandidateMatcher, index_candidates
from genx_metric.scan.search.filtering import GAP, CandidateFilter, Findings
from genx_metric.scan.search.queries import QueryPatterns, ScanLimits
from genx_metric.scan.search.wording import CorpusFacts
from genx_metric.scan.search.words import split_words
from genx_metric.text.sentences import Segment, SplitText, split_text

_SAMPLED_SENTENCES = 200
"""How much of a document in the baseline's sample is scored."""
_IDF_STRIDE = 4
"""One in so many of the corpus's first rows counts towards the shortlists' IDF."""


def scan_for(
    patterns: QueryPatterns, corpus: Corpus, human: Sequence[Document] | None
) -> tuple["ScanView", Baseline | None]:
    """Read a corpus once. Without `human` documents, the baseline is a sample of its start."""
    options, limits, language = patterns.options, patterns.limits, patterns.options.language or "en"
    encoder = resolve_encoder(options.encoder, options.device)  # A bad one shows before the pass.
    head = first_texts(corpus, limits.head_bytes)
    sample, starts = _sample(head, patterns)
    for document in human or starts:
        patterns.add(document, is_reported=False)
    job, head_rows = CandidateFilter(patterns, sample, Texts.of(head[::_IDF_STRIDE])), len(head)
    del head
    found = job.merged(scan_corpus(corpus, job, workers=options.workers, ray=options.ray))
    if not found.documents:
        raise empty_corpus(corpus.rows, "documents")
    documents = [found.documents[row] for row in sorted(found.documents)]
    facts = CorpusFacts(job.wording, found.counts, found.containing_rows, corpus.rows)
    matcher = CandidateMatcher(
        index_candidates(documents, encoder, language), options, facts, encoder, limits
    )
    if human:
        matches = matcher.match(matcher.view.split_all(human), IndexView.match)
    else:
        matches = matcher.match(
            _places(sample, documents),
            lambda view, rows: against_the_rest(view, rows, _SAMPLED_SENTENCES),
        )
    baseline = baseline_of(matcher.view, matches, options, "given" if human else "corpus")
    if baseline and not human and head_rows < corpus.rows:
        finding = f"The baseline is from the corpus's first {head_rows:,} of {corpus.rows:,} rows."
        advice = "If those are of another kind than the rest, pass your own (--baseline)."
        note(Note(finding, kind="caveat", advice=advice), quiet=True)
    baseline = baseline and replace(baseline, distinctiveness=(), diversity=())
    return ScanView(matcher, facts, found, limits), baseline


def _sample(texts: list[str], patterns: QueryPatterns) -> tuple[list[str], list[Document]]:
    """The texts that an index would draw for its baseline, and the part of each that is scored."""
    limits = patterns.limits
    texts = [text for text in texts if len(text) <= limits.longest_chars]
    has_words = np.diff(split_words(Texts.of(texts)).offsets) > 0

    @cache
    def sentences(row: int) -> list[Segment]:
        split = split_text(texts[row], language=patterns.options.language or "en")
        return [segment for segment in split.segments if segment.key is not None]

    size = 0

    def count_sentences(row: int) -> int:
        nonlocal size
        size += len(texts[row])
        return len(sentences(row)) if size < limits.sample_chars else 0

    rows = draw_sample(texts, np.flatnonzero(has_words), count_sentences)
    sizes = np.cumsum([len(texts[row]) for row in rows])
    rows = rows[: 1 + int(sizes.searchsorted(limits.sample_chars))]
    starts = []
    for row in rows:
        later = sentences(row)[_SAMPLED_SENTENCES:]
        starts.append(Document(row, texts[row][: later[0].char_start if later else None]))
    return [texts[row] for row in rows], starts


def _places(sample: Sequence[str], candidates: Sequence[Document]) -> list[int]:
    """For each sampled text, a candidate that it is. Of many copies, only some were kept."""
    places = defaultdict[str, list[int]](list)
    for place, document in enumerate(candidates):
        places[document.text].append(place)
    return [places[text][0] for text in sample if places[text]]


class ScanView(SearchView):
    """The candidates, under their rows in the whole corpus. It serves only the scan's queries."""

    def __init__(
        self, matcher: CandidateMatcher, facts: CorpusFacts, found: Findings, limits: ScanLimits
    ) -> None:
        self._matcher, self._own, self._facts, self._limits = matcher, matcher.view, facts, limits
        self._rows, self._ids = sorted(found.documents), found.ids
        self._places = {row: place for place, row in enumerate(self._rows)}
        self._cut = {row for row, document in found.documents.items() if document.ignored}
        self._occurrences: dict[int, Mapping[int, Occurrence]] = {}
        self.options, self.encoder_name = self._own.options, self._own.encoder_name
        self.encoder_info, self.language = self._own.encoder_info, self._own.language

    @property
    def identity(self) -> dict[str, object]:
        return self._own.identity | {"corpus": self._facts.fingerprint[:12], "search": "scan"}

    def document_id(self, row: int) -> DocumentId:
        return self._ids[row] if row in self._ids else self._own.document_id(self._places[row])

    def text(self, row: int) -> str:
        return self._own.text(self._places[row])

    def words(self, row: int) -> Integers:
        return self._own.words(self._places[row])

    def fields(self, row: int) -> tuple[Field, ...]:
        return self._own.fields(self._places[row])

    def excerpt(self, row: int, word_start: int, word_end: int, *, vectors: bool) -> Excerpt | None:
        return self._own.excerpt(self._places[row], word_start, word_end, vectors=vectors)

    def near_duplicates(self, rows: Sequence[int]) -> list[list[int]]:
        found = self._own.near_duplicates([self._places[row] for row in rows])
        return [*map(self._in_corpus, found)]

    def find_secret(self, secret: str, normal_form: str) -> tuple[list[int], float]:
        rows, facts = self._in_corpus(self._own.find_secret(secret, normal_form)[0]), self._facts
        _, count = facts.containing_rows(self._own.numbers(secret), rows)
        return rows, max(count, facts.phone_count(normal_form)) / facts.row_count

    def split_all(self, documents: Sequence[Document]) -> list[SplitText]:
        return self._own.split_all(documents)

    def match(self, texts: Sequence[SplitText]) -> Iterator[Match]:
        matches = self._matcher.match(texts, IndexView.match, self._limits.spare_sentences)
        encoded = sum(match.vectors is not None for match in matches)
        if self.encoder_info and encoded < sum(bool(match.sentences) for match in matches):
            finding = (
                f"The encoder compared {encoded:,} of the {len(matches):,} texts: those whose "
                "words come nearest to a corpus passage without copying it. The others' sentences "
                "have TF-IDF distances."
            )
            note(Note(finding, kind="caveat"), quiet=True)
        return map(self._renumbered, matches)

    def note_sources(self, sources: Mapping[int, Source]) -> None:
        if any(source.duplicate_count for source in sources.values()):
            finding = (
                "A scan counts a source's near-duplicates among the documents that it kept, so "
                "there may be more."
            )
            note(Note(finding, kind="caveat"), quiet=True)
        if count := len(self._cut & sources.keys()):
            finding = (
                f"To bound its memory, the scan kept only passages of {count:,} long sources. They "
                f"show {GAP.strip()} in place of the rest, and offsets count in that shorter text."
            )
            note(Note(finding, kind="caveat"), quiet=True)

    def _in_corpus(self, places: Sequence[int]) -> list[int]:
        return [self._rows[place] for place in places]

    def _renumbered(self, match: Match) -> Match:
        words = self._own.numbers(match.text) if match.runs else np.zeros(0, np.int32)
        rows = self._in_corpus
        containing_rows = cache(
            lambda run, known: self._containing_rows(np.frombuffer(run, np.int32).copy(), known)
        )

        def run_of(run: Run) -> Run:
            documents = containing_rows(words[run.start : run.end].tobytes(), run.documents)
            return run._replace(documents=documents, candidates=rows(run.candidates))

        return replace(
            match,
            sentences=[
                s._replace(neighbors=[*map(self._near, s.neighbors)]) for s in match.sentences
            ],
            runs=[*map(run_of, match.runs)],
            same_words=rows(match.same_words),
            code_hits=[
                replace(hits, documents=np.array(rows(hits.documents.tolist()), np.int64))
                for hits in match.code_hits
            ],
        )

    def _containing_rows(self, words: Integers, places: Sequence[int]) -> tuple[int, ...]:
        known, listed = self._in_corpus(places), self._limits.listed
        rows, count = self._facts.containing_rows(words, known)
        if count > listed:
            finding = (
                f"A scan lists the first {listed:,} documents that have a copied span, and some "
                "spans stand in more."
            )
            note(Note(finding, kind="caveat"), quiet=True)
        rows = rows[rows.index(known[0]) :]
        # A verdict's source may be any candidate, so one past the list's end is named too.
        return (*rows[:listed], *(row for row in rows[listed:] if row in self._places))

    def _near(self, near: NearSentence) -> NearSentence:
        sentence, rows = next(iter(near.occurrences.values())).sentence, self._rows
        if sentence not in self._occurrences:
            found = near.occurrences.items()
            self._occurrences[sentence] = {rows[p]: o._replace(document=rows[p]) for p, o in found}
        occurrences = self._occurrences[sentence]
        return near._replace(occurrences=occurrences, candidates=self._in_corpus(near.candidates))
