"""A scan's candidates as a small index, which is told what it lacks of the whole corpus."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, joined
from genx_metric._utils.processes import in_processes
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
from genx_metric.encoders import Encoder
from genx_metric.encoders.base import Vectors
from genx_metric.index.building import finish_tables
from genx_metric.index.code_and_secrets import pack_code_and_secrets
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.encoder import IndexEncoder
from genx_metric.index.encoding import weigh_terms
from genx_metric.index.merging import merge
from genx_metric.index.shards import cut_shards
from genx_metric.index.view import IndexView, SentenceHits
from genx_metric.index.workspace import Workspace
from genx_metric.inputs import Document
from genx_metric.scan.search.facts import CorpusFacts
from genx_metric.text.cleaning import mask
from genx_metric.text.sentences import WORD_WINDOW, SplitText, Window, split_text
from genx_metric.text.tokens import folded_words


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
    arrays = {
        **arrays,
        **pack_code_and_secrets(arrays, workspace),
        **weigh_terms(StringList(arrays, "sentence"), workspace, ""),
    }
    return IndexedCorpus(arrays, fingerprint, language, "auto", "tfidf", None)


def _split_shard(documents: Sequence[Document], language: str, window: Window) -> Arrays:
    def split(document: Document) -> SplitText:
        text = split_text(document.text, document.sentences, language=language, window=window)
        for start, _ in document.ignored:  # No run may pass through a gap's word.
            text.words[bisect_left(text.word_spans, (start,))] = "[]"
        return text

    return pack_corpus((document, split(document)) for document in documents)


class CandidateView(IndexView):
    """Its rows count the candidates. Rarities, n-grams and boilerplate are the whole corpus's."""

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


class EncodedView(CandidateView):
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
