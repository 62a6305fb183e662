"""Running both searches, by vector and by word, for a batch of documents."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from genx_metric.backends.neighbors import Hit, Search
from genx_metric.backends.sketch import span_hints
from genx_metric.config import Options
from genx_metric.corpus.runs import Run, find_runs
from genx_metric.corpus.strings import Integers
from genx_metric.corpus.tables import Place
from genx_metric.corpus.words import AllBut, Allowed, WordQuery
from genx_metric.detection.evidence import NEIGHBOR_COUNT
from genx_metric.encoders.base import Vectors, check_dimensions
from genx_metric.index.corpus import SearchableCorpus
from genx_metric.text.sentences import SplitText

_FEW_SENTENCES = 100

Hints = tuple[int, ...]


class SentenceMatch(NamedTuple):
    """A scored sentence's place among its document's words, and its nearest corpus sentences."""

    word_start: int
    word_end: int
    in_corpus: bool
    hits: list[Hit]


@dataclass(frozen=True)
class Match:
    """What a corpus has of one document."""

    text: str
    query: WordQuery
    sentences: list[SentenceMatch]
    runs: list[Run]
    allowed: Allowed = None
    """The corpus documents that were searched, if not all."""


def search_of(corpus: SearchableCorpus, options: Options, among: Integers | None = None) -> Search:
    """A search with enough neighbours both for the report and for verdicts."""
    k = max(options.k, NEIGHBOR_COUNT)
    return corpus.searcher(corpus.mode(options.search), k, options.tie_tolerance, among)


def _hints(corpus: SearchableCorpus, query: WordQuery, word_ends: list[int]) -> list[Hints]:
    if corpus.mode() != "sketch":
        return [()] * len(word_ends)
    return span_hints(corpus.tables, corpus.words, query, word_ends)


def match_texts(
    corpus: SearchableCorpus,
    texts: Sequence[SplitText],
    options: Options,
    vectors: Vectors | None = None,
) -> list[Match]:
    """Match documents from outside the corpus. `vectors` has a row for each scored sentence."""
    numbers = corpus.words.numbers([text.words for text in texts])
    queries = list(corpus.words.prepare(numbers, options.min_span))
    keys = []
    for text, query in zip(texts, queries, strict=True):
        scored = [(s.key, s.word_end) for s in text.segments if s.key is not None]
        hints = _hints(corpus, query, [end for _, end in scored])
        keys += [(key, text.presplit, own) for (key, _), own in zip(scored, hints, strict=True)]
    found = iter(_search_sentences(corpus, keys, options, vectors))
    return [
        Match(
            text.text,
            query,
            [
                SentenceMatch(segment.word_start, segment.word_end, *next(found))
                for segment in text.segments
                if segment.key is not None
            ],
            list(find_runs(corpus.words, query)),
        )
        for text, query in zip(texts, queries, strict=True)
    ]


def _search_sentences(
    corpus: SearchableCorpus,
    keys: list[tuple[str, bool, Hints]],
    options: Options,
    vectors: Vectors | None,
) -> list[tuple[bool, list[Hit]]]:
    if not keys:
        return []
    distinct = keys if vectors is not None else sorted(set(keys))
    stored = corpus.tables.sentences
    sentences = [key for key, _, _ in distinct]
    same = []
    for (key, presplit, _), rows in zip(distinct, stored.find_alike(sentences), strict=True):
        identical = [row for row in rows if stored[row] == key]
        same.append(identical if identical or presplit else rows)
    known = [rows[0] if rows else None for rows in same]
    if vectors is None:
        queries = corpus.vectors(sentences, known)
    else:
        check_dimensions(corpus.arrays["vectors"], vectors)
        queries = vectors
        if inside := [i for i, row in enumerate(known) if row is not None]:
            queries[inside] = corpus.space.stored([same[i][0] for i in inside])
    hits = search_of(corpus, options).run(queries, same, hints=[own for _, _, own in distinct])
    results = list(zip(map(bool, same), hits, strict=True))
    if vectors is not None:
        return results
    by_key = dict(zip(distinct, results, strict=True))
    return [by_key[key] for key in keys]


def match_against_the_rest(
    corpus: SearchableCorpus, documents: Sequence[int], options: Options, most_sentences: int
) -> list[Match]:
    """Match the starts of corpus documents, each against all the others."""
    tables, words = corpus.tables, corpus.words
    places = [tables.places_in(document) for document in documents]
    numbers = [words.document_words(document) for document in documents]
    wholes = words.prepare(numbers, options.min_span, in_corpus=True)
    queries = [
        query if len(own) <= most_sentences else query.head(own[most_sentences].word_start)
        for query, own in zip(wholes, places, strict=True)
    ]
    hints = [
        _hints(corpus, query, [place.word_end for place in own[:most_sentences]])
        for query, own in zip(queries, places, strict=True)
    ]
    found = _search_the_rest(corpus, places, hints, options)
    matches = []
    for document, own, results, query in zip(documents, places, found, queries, strict=True):
        allowed = AllBut(document)
        sentences = [
            SentenceMatch(place.word_start, place.word_end, *result)
            for place, result in zip(own, results, strict=False)
        ]
        runs = list(find_runs(words, query, allowed))
        matches.append(Match(tables.texts[document], query, sentences, runs, allowed))
    return matches


def _search_the_rest(
    corpus: SearchableCorpus, places: list[list[Place]], hints: list[list[Hints]], options: Options
) -> list[list[tuple[bool, list[Hit]]]]:
    """Search for as many of each document's sentences as it has hints for."""

    def search(documents: list[int], among: Integers | None = None) -> None:
        asked = [(d, place.sentence) for d in documents for place in places[d][: len(hints[d])]]
        same = [[] if row in only_in[d] else [row] for d, row in asked]
        queries = corpus.space.stored([row for _, row in asked])
        hinted = [[r for r in own if r not in only_in[d]] for d in documents for own in hints[d]]
        hidden = [only_in[d] for d, _ in asked] if among is None else None
        hits = search_of(corpus, options, among).run(queries, same, hidden, hinted)
        for (document, _), rows, own in zip(asked, same, hits, strict=True):
            found[document].append((bool(rows), own))

    counts = [Counter(place.sentence for place in own) for own in places]
    only_in = [{r for r, n in own.items() if corpus.tables.place_count(r) == n} for own in counts]
    found: list[list[tuple[bool, list[Hit]]]] = [[] for _ in places]
    # A long document's own sentences would crowd the results, so it is searched without them.
    if short := [d for d, rows in enumerate(only_in) if len(rows) <= _FEW_SENTENCES]:
        search(short)
    for document, rows in enumerate(only_in):
        if len(rows) > _FEW_SENTENCES:
            search([document], np.delete(np.arange(len(corpus.tables.sentences)), list(rows)))
    return found
