"""Searching for every sentence among all that are kept, in time that grows with their square."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric._utils.progress import reporting, step
from genx_metric.backends.base import Hit
from genx_metric.config.options import Options
from genx_metric.corpus.tables import Occurrence
from genx_metric.detection.duplicates import DuplicateJudge
from genx_metric.detection.verdicts import judge
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.view import IndexView, SentenceHits
from genx_metric.results.screening import Overlap

_BLOCK_SENTENCES = 1024
_ALIKE = 3
"""How many of the documents that have a run are tried as members of the same cluster."""


def exhaustive_repeats(
    corpus: IndexedCorpus, options: Options, duplicates: DuplicateJudge
) -> Iterator[Overlap]:
    """The documents that are mostly copied from those that were kept before them."""
    counts = corpus.tables.sentence_counts()
    kept, kept_sentences = np.zeros(len(counts), bool), np.zeros(len(corpus.tables.sentences), bool)
    with step("Comparing", int(np.count_nonzero(counts)), "documents") as advance:
        for block in _blocks(counts.tolist()):
            with reporting(False):
                view = IndexView(corpus, options)
                overlaps = list(_repeats_in(view, duplicates, block, kept, kept_sentences))
            yield from overlaps
            advance(len(block))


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


def _repeats_in(
    view: IndexView, duplicates: DuplicateJudge, rows: list[int], kept: Mask, kept_sentences: Mask
) -> Iterator[Overlap]:
    """Search a block among all that was kept before it, and each document among those since."""

    def search(sentences: list[Occurrence], among: Integers) -> list[list[Hit]]:
        queries = view.backend.stored([own.sentence for own in sentences])
        return view.backend.search(
            replace(view.search, among=among), queries, [()] * len(sentences)
        )

    def joined(own: Occurrence, *found: list[Hit]) -> SentenceHits:
        same = [own.sentence] if kept_sentences[own.sentence] else []
        others = (hit for hits in found for hit in hits if hit.sentence not in same)
        best = view.backend.best(view.search, [*(Hit(0.0, row) for row in same), *others], same)
        return SentenceHits(own.word_start, own.word_end, bool(same), best)

    sentences = [view.corpus.tables.occurrences_in(row) for row in rows]
    earlier = iter(search([s for own in sentences for s in own], np.flatnonzero(kept_sentences)))
    since: list[int] = []
    for row, own, query in zip(rows, sentences, view.own_queries(rows), strict=True):
        recent = search(own, np.array(sorted(since), np.int64))
        match = view.assemble(view.text(row), query, [*map(joined, own, recent, earlier)], kept)
        is_new = row >= duplicates.existing_count
        overlap = duplicates.same_but_for_templates(row) if is_new else None
        if is_new and not overlap and match.sentences:
            alike = [source for run in match.runs for source in run.documents[:_ALIKE]]
            overlap = duplicates.repeated(row, judge(match, view, view.options), alike)
            overlap = overlap or duplicates.identical(row)
        if overlap:
            yield overlap
            continue
        duplicates.keep(row)
        new = sorted({s.sentence for s in own if not kept_sentences[s.sentence]})
        kept[row] = kept_sentences[new] = True
        since += new
