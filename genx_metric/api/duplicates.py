"""Documents that repeat earlier ones in the same corpus."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from genx_metric._utils.progress import reporting, step
from genx_metric.api.analysis import signature
from genx_metric.backends.neighbors import Hit
from genx_metric.config import Options
from genx_metric.corpus.runs import find_runs
from genx_metric.corpus.strings import Integers
from genx_metric.corpus.tables import Place
from genx_metric.detection.assessment import Assessor
from genx_metric.index.cache import resolve_index
from genx_metric.index.corpus import SearchableCorpus
from genx_metric.index.view import Match, SentenceMatch, search_of
from genx_metric.results.screening import Overlap, Screening

_BLOCK_SENTENCES = 1024


def find_duplicates(corpus: Any, **options: Any) -> Screening:
    """Find the documents that are mostly copied from the documents kept before them.

    So the first of each group stays, and every overlap names a document that stays. It takes the
    options of `analyze`; `ignore_common=True` overlooks boilerplate.

    >>> texts = ["The boats came in at noon.", "Nobody saw the comet.", "the boats came in at noon"]
    >>> find_duplicates(texts, encoder="tfidf", cache=False).clean_rows
    [0, 1]
    """
    chosen = Options.parse(options)
    with reporting(chosen.progress):
        index = resolve_index(corpus, chosen)
        counts = index._corpus.tables.sentence_counts()
        sieve = _Sieve(index._corpus, chosen)
        overlaps: list[Overlap] = []
        with step("Comparing", int(np.count_nonzero(counts)), "documents") as advance:
            for block in _blocks(counts.tolist()):
                with reporting(False):
                    overlaps += sieve.sift(block)
                advance(len(block))
    empty = int(np.count_nonzero(counts == 0))
    return Screening(
        len(index), empty, tuple(overlaps), signature(index, chosen.matching, chosen.search)
    )


def _blocks(sentence_counts: list[int]) -> Iterator[list[int]]:
    block: list[int] = []
    size = 0
    for row, count in enumerate(sentence_counts):
        if count:
            block.append(row)
        if (size := size + count) >= _BLOCK_SENTENCES:
            yield block
            block, size = [], 0
    if block:
        yield block


class _Sieve:
    """Takes documents in order, and searches only those that it has kept.

    A block of documents is searched at once among all that was kept before it. Then each is
    searched among the few sentences that were kept since.
    """

    def __init__(self, corpus: SearchableCorpus, options: Options) -> None:
        self._corpus, self._options = corpus, options
        self._best = search_of(corpus, options).best
        self._kept = np.zeros(len(corpus.tables.texts), bool)
        self._kept_sentences = np.zeros(len(corpus.tables.sentences), bool)

    def sift(self, documents: list[int]) -> Iterator[Overlap]:
        tables, words = self._corpus.tables, self._corpus.words
        assessor = Assessor(self._corpus, self._options, in_part=False)
        places = [tables.places_in(document) for document in documents]
        everything = [place for own in places for place in own]
        earlier = iter(self._search(everything, np.flatnonzero(self._kept_sentences)))
        numbers = [words.document_words(document) for document in documents]
        queries = words.prepare(numbers, self._options.min_span, in_corpus=True)
        since: list[int] = []
        for document, own, query in zip(documents, places, queries, strict=True):
            recent = self._search(own, np.array(sorted(since), np.int64))
            sentences = [
                self._sentence_match(place, [*next(earlier), *hits])
                for place, hits in zip(own, recent, strict=True)
            ]
            runs = list(find_runs(words, query, self._kept))
            found = assessor.assess(
                Match(tables.texts[document], query, sentences, runs, self._kept)
            )
            if found and found.judgement.memorized:
                source = next(iter(found.judgement.taken))
                ids = tables.document_id(document), tables.document_id(source)
                yield Overlap(document, ids[0], source, ids[1], found.judgement.reason)
                continue
            new = sorted({p.sentence for p in own if not self._kept_sentences[p.sentence]})
            self._kept[document] = self._kept_sentences[new] = True
            since += new

    def _search(self, places: list[Place], among: Integers) -> list[list[Hit]]:
        queries = self._corpus.space.stored([place.sentence for place in places])
        search = search_of(self._corpus, self._options, among)
        return search.run(queries, [()] * len(places))

    def _sentence_match(self, place: Place, hits: list[Hit]) -> SentenceMatch:
        same = [place.sentence] if self._kept_sentences[place.sentence] else []
        hits = [*(Hit(0.0, row) for row in same), *(h for h in hits if h.sentence not in same)]
        best = self._best(hits, same)
        return SentenceMatch(place.word_start, place.word_end, bool(same), best)
