"""Searching a scan's candidates: a small index, corrected by the whole corpus's counts."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, joined
from genx_metric._utils.progress import step
from genx_metric.backends.base import Found, Hit, Rows, Search
from genx_metric.backends.exact import ExactBackend
from genx_metric.backends.sketch import LazyVectors
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.config.options import Options
from genx_metric.corpus.strings import StringList
from genx_metric.corpus.tables import pack_corpus
from genx_metric.corpus.view import Match
from genx_metric.corpus.words import Allowed, WordQuery
from genx_metric.detection.verdicts import Verdict, judge
from genx_metric.encoders import Encoder
from genx_metric.encoders.base import Vectors
from genx_metric.index.building import finish_tables
from genx_metric.index.corpus import IndexedCorpus, IndexEncoder
from genx_metric.index.encoding import weigh_terms
from genx_metric.index.shards import cut_shards, merge
from genx_metric.index.view import IndexView, SentenceHits
from genx_metric.inputs import Document
from genx_metric.runtime.executor import in_processes
from genx_metric.runtime.journal import Workspace
from genx_metric.scan.search.queries import ScanLimits
from genx_metric.scan.search.wording import CorpusFacts
from genx_metric.text.cleaning import mask
from genx_metric.text.sentences import WORD_WINDOW, SplitText, Window, split_text
from genx_metric.text.tokens import folded_words

_Query = TypeVar("_Query")
_Searcher = Callable[[IndexView, Sequence[_Query]], Iterable[Match]]


def index_candidates(
    documents: Sequence[Document], encoder: Encoder | None, language: str
) -> IndexedCorpus:
    """A TF-IDF index in memory, of sentences that fit the encoder's window."""
    window, workspace, shards = encoder.window if encoder else WORD_WINDOW, Workspace(), []
    split = partial(_split_shard, language=language, window=window)
    with step("Splitting candidates", len(documents), "documents") as advance:
        for shard in in_processes(split, (shard.documents for shard in cut_shards(documents))):
            shards.append(shard)
            advance(len(shard["presplit"]))
    arrays, fingerprint = finish_tables(joined(merge(shards)), workspace, "")
    arrays = {**arrays, **weigh_terms(arrays, workspace, "")}
    return IndexedCorpus(arrays, fingerprint, language, "auto", "tfidf", None)


def _split_shard(documents: Sequence[Document], language: str, window: Window) -> Arrays:
    def split(document: Document) -> SplitText:
        text = split_text(document.text, document.sentences, language=language, window=window)
        for start, _ in document.ignored:  # No run may pass through a gap's word.
            text.words[bisect_left(text.word_spans, (start,))] = "[]"
        return text

    return pack_corpus((document, split(document)) for document in documents)


class CandidateView(IndexView):
    """The candidates' index, with the whole corpus's rarities, n-grams and boilerplate."""

    def __init__(self, corpus: IndexedCorpus, options: Options, facts: CorpusFacts) -> None:
        super().__init__(corpus, options)
        self._facts = facts

    def numbers(self, text: str) -> Integers:
        """A text's words, as `CorpusFacts` takes them."""
        return self._facts.numbers(folded_words(mask(text))[0])

    def assemble(
        self, text: str, query: WordQuery, found: Sequence[SentenceHits], allowed: Allowed = None
    ) -> Match:
        match, facts = super().assemble(text, query, found, allowed), self._facts
        # The start of a sampled document may end inside a link, and so have more words.
        words, limits = self.numbers(text)[: len(match.words)], self.options.thresholds
        if len(words) < len(match.words):
            return match
        if (boilerplate := match.boilerplate) is not None and len(words):
            boilerplate = boilerplate | facts.common_words(words, limits.common_above)
        return replace(
            match,
            rarities=facts.rarities(words, limits.rare_one_in),
            depths=np.maximum(query.depth, facts.depths(words)),
            boilerplate=boilerplate,
        )


class _EncodedView(CandidateView):
    """Searches by the encoder's vectors, among the sentences of its `backend.shortlist`."""

    backend: "_ShortlistBackend"

    def __init__(
        self, corpus: IndexedCorpus, options: Options, facts: CorpusFacts, encoder: Encoder
    ) -> None:
        made_by = IndexEncoder(encoder.info, corpus.arrays, encoder)
        super().__init__(replace(corpus, encoder=made_by), options, facts)
        self.backend = _ShortlistBackend(corpus.tables.sentences, encoder)


class _ShortlistBackend(ExactBackend):
    def __init__(self, sentences: StringList, encoder: Encoder) -> None:
        first = encoder.encode([sentences[0]])  # which gives the number of dimensions
        super().__init__(
            LazyVectors(first, sentences, VectorCache(), encoder.encode), encoder.encode
        )
        self.shortlist: Integers = np.zeros(0, np.int64)

    def add(self, rows: Integers) -> None:
        """Lengthen the shortlist. What was encoded for earlier texts costs nothing to search."""
        self.shortlist = np.union1d(self.shortlist, rows)

    def search(self, search: Search, queries: Vectors, same: Rows) -> list[list[Hit]]:
        rows = self.shortlist
        rows = rows if search.among is None else np.intersect1d(rows, search.among)
        return super().search(replace(search, among=rows), queries, same)

    def top(self, queries: Vectors, count: int, among: Integers | None = None) -> Found:
        rows = self.shortlist if among is None else among
        places, cosines = ExactBackend(self.stored(rows)).top(queries, count)
        return rows[places], cosines


class CandidateMatcher:
    """Matches texts with the candidates: all by TF-IDF, and a few by the encoder too.

    Encoding costs a hundred times what judging does. So `judge` is first asked for a score by words
    alone, and only a *suspect*, which comes near a copy without clearly being one, is encoded.
    """

    def __init__(
        self,
        corpus: IndexedCorpus,
        options: Options,
        facts: CorpusFacts,
        encoder: Encoder | None,
        limits: ScanLimits,
    ) -> None:
        self._options, self._limits = options, limits
        self._lexical = CandidateView(corpus, options, facts)
        self._wide = CandidateView(corpus, replace(options, k=limits.wide), facts)
        self._encoded = _EncodedView(corpus, options, facts, encoder) if encoder else None
        self.view: CandidateView = self._encoded or self._lexical
        """The one to judge these matches against."""

    def match(
        self, texts: Sequence[_Query], search: _Searcher[_Query], spare: int = 0
    ) -> list[Match]:
        """What `search` finds for each text, in the one view or the other.

        With `spare` sentences to encode, the next nearest texts are compared too, and close calls
        get a longer shortlist.
        """
        if (encoded := self._encoded) is None:
            return list(search(self._lexical, texts))
        if encoded.backend.size <= self._limits.all_encoded:
            encoded.backend.add(np.arange(encoded.backend.size))
            return list(search(encoded, texts))
        limits, matches = self._limits, dict(enumerate(search(self._lexical, texts)))

        def encode(numbers: list[int], rows: Iterable[int]) -> dict[int, Match]:
            encoded.backend.add(np.fromiter(rows, np.int64))
            found = search(encoded, [texts[number] for number in numbers]) if numbers else ()
            return dict(zip(numbers, found, strict=True))

        matches |= (suspects := encode(*self._suspects(matches, spare)))
        verdicts = self._verdicts(suspects if spare else {}, encoded)
        if close := [n for n, own in verdicts if abs(own.score - 0.5) <= limits.close_margin]:
            wider = search(self._wide, [texts[number] for number in close])
            matches |= encode(close, (row for own in wider for row in _near(own, limits.wide)))
        return list(matches.values())

    def _suspects(self, matches: Mapping[int, Match], spare: int) -> tuple[list[int], set[int]]:
        """The texts to encode, and their shortlist."""
        limits, suspects, rows = self._limits, [], set[int]()
        verdicts = self._verdicts(matches, self._lexical)
        scores = {n: v.score for n, v in verdicts if v.inexact or v.score < limits.clear_score}
        for number in sorted(scores, key=scores.__getitem__, reverse=True):
            is_spare, before = scores[number] < limits.suspect_score, len(rows)
            if is_spare and spare <= 0:
                break
            suspects.append(number)
            rows.update(_near(matches[number], self._lexical.search.k))
            spare -= (len(rows) - before) * is_spare
        return suspects, rows

    def _verdicts(
        self, matches: Mapping[int, Match], view: IndexView
    ) -> Iterator[tuple[int, Verdict]]:
        with step("Shortlisting", len(matches), "documents") as advance:
            for number, match in matches.items():
                if match.sentences:
                    yield number, judge(match, view, self._options)
                advance(1)


def _near(match: Match, count: int) -> Iterator[int]:
    """The rows of each sentence's first neighbours."""
    for sentence in match.sentences:
        for near in sentence.neighbors[:count]:
            yield next(iter(near.occurrences.values())).sentence
