"""A scanned corpus as a `CorpusView`: the candidates, under their rows in the whole corpus."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric._utils.notes import note
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import Excerpt, Match, NearSentence, Run
from genx_metric.index.view import IndexView, SearchView
from genx_metric.inputs import Document, DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.results.documents import Source
from genx_metric.scan.search.facts import CorpusFacts
from genx_metric.scan.search.limits import ScanLimits
from genx_metric.scan.search.matching import Matcher
from genx_metric.scan.search.passages import GAP
from genx_metric.scan.search.sieve import Findings
from genx_metric.text.sentences import SplitText


class ScanView(SearchView):
    """It knows only what was sought, so it serves no other texts."""

    def __init__(
        self, matcher: Matcher, facts: CorpusFacts, found: Findings, limits: ScanLimits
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
        _, count = facts.holders(self._own.numbers(secret), rows)
        return rows, max(count, facts.phone_count(normal_form)) / facts.row_count

    def split_all(self, documents: Sequence[Document]) -> list[SplitText]:
        return self._own.split_all(documents)

    def match(self, texts: Sequence[SplitText]) -> Iterator[Match]:
        matches = self._matcher.match(texts, IndexView.match, self._limits.spare_sentences)
        encoded = sum(match.vectors is not None for match in matches)
        if self.encoder_info and encoded < sum(bool(match.sentences) for match in matches):
            note(
                f"The encoder compared {encoded:,} of the {len(matches):,} texts: those whose "
                "words come nearest to a corpus passage without copying it. The others' sentences "
                "have TF-IDF distances.",
                quiet=True,
            )
        return map(self._renumbered, matches)

    def note_sources(self, sources: Mapping[int, Source]) -> None:
        if any(source.duplicate_count for source in sources.values()):
            note(
                "A scan counts a source's near-duplicates among the documents that it kept, so "
                "there may be more.",
                quiet=True,
            )
        if count := len(self._cut & sources.keys()):
            note(
                f"To bound its memory, the scan kept only passages of {count:,} long sources. They "
                f"show {GAP.strip()} in place of the rest, and offsets count in that shorter text.",
                quiet=True,
            )

    def _in_corpus(self, places: Sequence[int]) -> list[int]:
        return [self._rows[place] for place in places]

    def _renumbered(self, match: Match) -> Match:
        words, rows = (
            self._own.numbers(match.text) if match.runs else np.zeros(0, np.int32),
            self._in_corpus,
        )
        holders = cache(
            lambda run, known: self._holders(np.frombuffer(run, np.int32).copy(), known)
        )

        def run_of(run: Run) -> Run:
            documents = holders(words[run.start : run.end].tobytes(), run.documents)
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

    def _holders(self, words: Integers, places: Sequence[int]) -> tuple[int, ...]:
        known, listed = self._in_corpus(places), self._limits.listed
        rows, count = self._facts.holders(words, known)
        if count > listed:
            note(
                f"A scan lists the first {listed:,} documents that have a copied span, and some "
                "spans stand in more.",
                quiet=True,
            )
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
