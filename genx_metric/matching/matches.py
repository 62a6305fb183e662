"""Running both searches, by vector and by word, for a batch of documents."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from genx_metric.encoders.base import Vectors, check_dimensions
from genx_metric.options import Options
from genx_metric.scores.evidence import NEIGHBOR_COUNT
from genx_metric.search.corpus import SearchableCorpus
from genx_metric.search.neighbors import Hit, Search
from genx_metric.search.runs import Run, find_runs
from genx_metric.search.strings import Integers
from genx_metric.search.tables import Place
from genx_metric.search.words import Mask, WordQuery
from genx_metric.text.sentences import SplitText

_FEW_SENTENCES = 100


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
    allowed: Mask | None = None
    """The corpus documents that were searched, if not all."""


def search_of(corpus: SearchableCorpus, options: Options, among: Integers | None = None) -> Search:
    """A search with enough neighbours both for the report and for verdicts."""
    size = len(corpus.tables.sentences) if among is None else len(among)
    return Search(corpus.space, size, max(options.k, NEIGHBOR_COUNT), options.tie_tolerance, among)


def match_texts(
    corpus: SearchableCorpus,
    texts: Sequence[SplitText],
    options: Options,
    vectors: Vectors | None = None,
) -> list[Match]:
    """Match documents from outside the corpus. `vectors` has a row for each scored sentence."""
    keys = [(s.key, text.presplit) for text in texts for s in text.segments if s.key is not None]
    found = iter(_search_sentences(corpus, keys, options, vectors))
    numbers = corpus.words.numbers([text.words for text in texts])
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
        for text, query in zip(texts, corpus.words.prepare(numbers, options.min_span), strict=True)
    ]


def _search_sentences(
    corpus: SearchableCorpus,
    keys: list[tuple[str, bool]],
    options: Options,
    vectors: Vectors | None,
) -> list[tuple[bool, list[Hit]]]:
    if not keys:
        return []
    distinct = keys if vectors is not None else sorted(set(keys))
    stored = corpus.tables.sentences
    same = []
    for (key, presplit), rows in zip(
        distinct, stored.find_alike([key for key, _ in distinct]), strict=True
    ):
        identical = [row for row in rows if stored[row] == key]
        same.append(identical if identical or presplit else rows)
    known = [rows[0] if rows else None for rows in same]
    if vectors is None:
        queries = corpus.space.vectors([key for key, _ in distinct], known)
    else:
        check_dimensions(corpus.arrays["vectors"], vectors)
        queries = vectors
        if inside := [i for i, row in enumerate(known) if row is not None]:
            queries[inside] = corpus.arrays["vectors"][[same[i][0] for i in inside]]
    results = list(zip(map(bool, same), search_of(corpus, options).run(queries, same), strict=True))
    if vectors is not None:
        return results
    by_key = dict(zip(distinct, results, strict=True))
    return [by_key[key] for key in keys]


def match_against_the_rest(
    corpus: SearchableCorpus, documents: Sequence[int], options: Options, most_sentences: int
) -> list[Match]:
    """Match the starts of corpus documents, each against all the others. Nothing is encoded."""
    tables, words = corpus.tables, corpus.words
    places = [tables.places_in(document) for document in documents]
    found = _search_the_rest(corpus, places, options, most_sentences)
    numbers = [words.document_words(document) for document in documents]
    queries = words.prepare(numbers, options.min_span, in_corpus=True)
    matches = []
    for document, own, results, whole in zip(documents, places, found, queries, strict=True):
        allowed = np.ones(len(tables.texts), bool)
        allowed[document] = False
        query = whole if len(own) <= most_sentences else whole.head(own[most_sentences].word_start)
        sentences = [
            SentenceMatch(place.word_start, place.word_end, *result)
            for place, result in zip(own, results, strict=False)
        ]
        runs = list(find_runs(words, query, allowed))
        matches.append(Match(tables.texts[document], query, sentences, runs, allowed))
    return matches


def _search_the_rest(
    corpus: SearchableCorpus, places: list[list[Place]], options: Options, most_sentences: int
) -> list[list[tuple[bool, list[Hit]]]]:
    def search(documents: list[int], among: Integers | None = None) -> None:
        asked = [(d, place.sentence) for d in documents for place in places[d][:most_sentences]]
        same = [[] if row in only_in[d] else [row] for d, row in asked]
        queries = corpus.space.stored([row for _, row in asked])
        hits = search_of(corpus, options, among).run(queries, same, [only_in[d] for d, _ in asked])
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
