"""The default baseline: a sample of an index's documents, each against all the others."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.config.options import Options
from genx_metric.corpus.strings import StringList, text_hash
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import Match
from genx_metric.corpus.words import AllBut
from genx_metric.detection.scores import baseline_of
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.view import IndexView, SentenceHits
from genx_metric.results.documents import Baseline

_ENOUGH_DOCUMENTS = 30
_FEW_SENTENCES = 100


class _Size(NamedTuple):
    most_documents: int
    sentences_each: int
    enough_sentences: int
    """Long documents reach this first, and then a smaller sample has to do."""


_USUAL = _Size(500, 200, 4000)
_SKETCHED = _Size(100, 20, 600)
"""In a sketch, each sentence of the sample has a shortlist encoded."""


def corpus_baseline(corpus: IndexedCorpus, options: Options) -> Baseline | None:
    """The baseline, computed once for each key. None if only one document has words."""
    view = IndexView(corpus, options)
    if (key := view.baseline_key) not in corpus.baselines:
        size = _SKETCHED if view.backend.mode == "sketch" else _USUAL
        counts = corpus.tables.sentence_counts()
        sample = draw_sample(corpus.tables.texts, np.flatnonzero(counts), counts.item, size)
        matches = against_the_rest(view, sample, size.sentences_each)
        corpus.baselines[key] = baseline_of(view, matches, options, "corpus")
    return corpus.baselines[key]


def draw_sample(
    texts: Sequence[str] | StringList,
    rows: Integers,
    count_sentences: Callable[[int], int],
    size: _Size = _USUAL,
) -> list[int]:
    """Documents drawn by their hashes, which is as good as at random and ignores their order."""
    digests = np.fromiter((text_hash(texts[int(row)]) for row in rows), np.uint64, len(rows))
    order = np.argsort(digests, kind="stable")
    rows, digests = rows[order], digests[order]
    # Each copy of a text gets its own draw, or they would all be in the sample or none.
    copies = 1 + np.arange(len(rows)) - digests.searchsorted(digests)
    draws = np.fromiter(map(text_hash, map("{} {}".format, digests, copies)), np.uint64, len(rows))
    sample: list[int] = []
    sentence_count = 0
    for row in rows[np.argsort(draws)[: size.most_documents]].tolist():
        if sentence_count >= size.enough_sentences and len(sample) >= _ENOUGH_DOCUMENTS:
            break
        sample.append(row)
        sentence_count += min(count_sentences(row), size.sentences_each)
    return sample


def against_the_rest(
    view: IndexView, rows: Sequence[int], most_sentences: int = _USUAL.sentences_each
) -> Iterator[Match]:
    """Match the starts of corpus documents, each against all the others."""
    sentences = [view.corpus.tables.occurrences_in(row) for row in rows]
    queries = [
        query if len(own) <= most_sentences else query.head(own[most_sentences].word_start)
        for query, own in zip(view.own_queries(rows), sentences, strict=True)
    ]
    hints = [
        view.backend.hints(query, [sentence.word_end for sentence in own[:most_sentences]])
        for query, own in zip(queries, sentences, strict=True)
    ]
    found = _search_the_rest(view, sentences, hints)
    for row, own, query, hits in zip(rows, sentences, queries, found, strict=True):
        end = own[most_sentences].char_start if len(own) > most_sentences else None
        yield view.assemble(view.text(row)[:end], query, hits, AllBut(row))


def _search_the_rest(
    view: IndexView, sentences: list[list[Occurrence]], hints: list[list[tuple[int, ...]]]
) -> list[list[SentenceHits]]:
    """Search for as many of each document's sentences as it has hints for."""

    def search(documents: list[int], among: Integers | None = None) -> None:
        asked = [(d, own) for d in documents for own in sentences[d][: len(hints[d])]]
        same = [[] if own.sentence in only_in[d] else [own.sentence] for d, own in asked]
        queries = view.backend.stored([own.sentence for _, own in asked])
        hinted = [[r for r in own if r not in only_in[d]] for d in documents for own in hints[d]]
        hidden = [only_in[d] for d, _ in asked] if among is None else None
        request = replace(view.search, among=among, hidden=hidden, hints=hinted)
        hits = view.backend.search(request, queries, same)
        for (d, own), rows, near, vector in zip(
            asked, same, hits, view.dense_rows(queries), strict=False
        ):
            found[d].append(SentenceHits(own.word_start, own.word_end, bool(rows), near, vector))

    total = view.corpus.tables.occurrence_count
    counts = [Counter(occurrence.sentence for occurrence in own) for own in sentences]
    only_in = [{row for row, count in own.items() if total(row) == count} for own in counts]
    found: list[list[SentenceHits]] = [[] for _ in sentences]
    # A long document's own sentences would fill the results, so it is searched without them.
    if short := [d for d, rows in enumerate(only_in) if len(rows) <= _FEW_SENTENCES]:
        search(short)
    for document, rows in enumerate(only_in):
        if len(rows) > _FEW_SENTENCES:
            search([document], np.delete(np.arange(view.backend.size), list(rows)))
    return found
