"""Finding an index's documents that repeat earlier ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import xxhash

from genx_metric._utils.arrays import Integers, Mask
from genx_metric._utils.progress import reporting, step
from genx_metric.backends.base import Hit
from genx_metric.config.options import Options
from genx_metric.corpus.strings import to_bytes
from genx_metric.corpus.tables import Occurrence
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.detection.item_words import ItemWords, is_distinctive
from genx_metric.detection.repeats import OwnText, repeats
from genx_metric.detection.templates import find_templates
from genx_metric.detection.verdicts import judge
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.view import IndexView, SentenceHits
from genx_metric.results.documents import CopyKind
from genx_metric.results.screening import Overlap
from genx_metric.text.secrets import mask_secrets
from genx_metric.text.tokens import Span

_BLOCK_SENTENCES = 1024


def corpus_templates(corpus: IndexedCorpus) -> list[list[Span]]:
    """Each document's ranges of characters that are a template's."""
    return find_templates(_CorpusWords(corpus), ITEM_LIMITS)


class _CorpusWords:
    """Each document's words, made anew for each pass so that they need not fit in memory."""

    def __init__(self, corpus: IndexedCorpus) -> None:
        self._texts = corpus.tables.texts

    def __iter__(self) -> Iterator[ItemWords]:
        return map(ItemWords.of, self._texts)


class _Records:
    """Compares documents by what is their own, and remembers that of the kept ones."""

    def __init__(self, corpus: IndexedCorpus, templates: Sequence[Sequence[Span]]) -> None:
        self._tables, self._templates = corpus.tables, templates
        self._kept: dict[int, int] = {}

    def own(self, row: int) -> OwnText:
        return OwnText.of(self._tables.texts[row], self._tables.fields(row), self._templates[row])

    def keep(self, row: int, own: OwnText) -> None:
        if is_distinctive(own.words, ITEM_LIMITS):
            self._kept.setdefault(self._digest(own), row)

    def same_but_for_templates(self, row: int, own: OwnText) -> int | None:
        """A kept document with the same own words, if a template might hide it from the search."""
        same = self._kept.get(self._digest(own))
        return (
            same if same is not None and (self._templates[row] or self._templates[same]) else None
        )

    def overlap(self, row: int, own: OwnText, source: int, reason: str) -> Overlap:
        other, name = self.own(source), self._tables.document_id
        kind: CopyKind = "verbatim" if self._digest(own) == self._digest(other) else "edited"
        words = set(own.words)
        field = max(other.fields, key=lambda field: len(words.intersection(field.words)))
        return Overlap(row, name(row), source, name(source), mask_secrets(reason), kind, field.name)

    @staticmethod
    def _digest(own: OwnText) -> int:
        return xxhash.xxh3_128_intdigest(to_bytes(" ".join([*own.words, *own.signs])))


def repeated_documents(
    corpus: IndexedCorpus, options: Options, templates: Sequence[Sequence[Span]]
) -> Iterator[Overlap]:
    """The documents that are mostly copied from those that were kept before them."""
    counts = corpus.tables.sentence_counts()
    kept, kept_sentences = np.zeros(len(counts), bool), np.zeros(len(corpus.tables.sentences), bool)
    records = _Records(corpus, templates)
    with step("Comparing", int(np.count_nonzero(counts)), "documents") as advance:
        for block in _blocks(counts.tolist()):
            with reporting(False):
                view = IndexView(corpus, options)
                overlaps = list(_sift(view, records, block, kept, kept_sentences))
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


def _sift(
    view: IndexView, records: _Records, rows: list[int], kept: Mask, kept_sentences: Mask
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
        text = records.own(row)
        if (same := records.same_but_for_templates(row, text)) is not None:
            yield records.overlap(row, text, same, "Templates aside, it repeats a whole document.")
            continue
        if match.sentences:
            verdict = judge(match, view, view.options)
            sources = verdict.words_by_source if verdict.memorized else ()
            repeated = (s for s in sources if repeats(text, records.own(s), ITEM_LIMITS))
            if (source := next(repeated, None)) is not None:
                yield records.overlap(row, text, source, verdict.reason)
                continue
        records.keep(row, text)
        new = sorted({s.sentence for s in own if not kept_sentences[s.sentence]})
        kept[row] = kept_sentences[new] = True
        since += new
