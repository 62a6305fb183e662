"""The windows of code that kept documents hold."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, joined, offsets_of, ranges
from genx_metric._utils.processes import in_processes
from genx_metric._utils.progress import step
from genx_metric.corpus.code_windows import CodeWindows, WindowHits
from genx_metric.scan.duplicates.corpus import SplitCorpus
from genx_metric.text.code import CodeBlock, TextType

_HOLDERS = 32
"""How many kept documents are looked at for one window: the first ones."""
_LEAST_SHARE = 0.05
"""Code is aligned if one kept document has this share of its windows. The rule asks for three
times as much of a function, and for half of the document to be copied."""


class KeptCode:
    """An inverted index in which each window's room fills up as its documents are kept."""

    def __init__(self, corpus: SplitCorpus, text_type: TextType) -> None:
        arrays = corpus.arrays
        if not (text_type == "auto" and CodeWindows.is_current(arrays)):
            arrays = joined(CodeWindows.merge([*_pack(corpus, text_type)]))
        self._hashes, self._digests = arrays["code_hashes"], arrays["code_digests"]
        documents = arrays["code_documents"].astype(np.int64)
        self.has_code = self._digests != 0
        self._rooms = self._hashes.searchsorted(self._hashes)[np.argsort(documents, kind="stable")]
        self._offsets = offsets_of(np.bincount(documents, minlength=len(self._digests)))
        self._holders, self._counts = np.zeros((2, len(documents)), np.int64)

    def keep(self, row: int) -> None:
        rooms = self._rooms_of(row)
        self._holders[rooms + self._counts[rooms]] = row
        self._counts[rooms] += 1

    def likeliest_source(self, row: int) -> int | None:
        """The kept document with most of a row's windows, if it has enough for a copy."""
        _, holders = self._holding(rooms := self._rooms_of(row))
        rows, counts = np.unique(holders, return_counts=True)
        is_enough = len(rows) and counts.max() >= _LEAST_SHARE * len(rooms)
        return int(rows[counts.argmax()]) if is_enough else None

    def look_up(self, block: CodeBlock) -> WindowHits:
        """What kept documents have of a block of one of the corpus's documents."""
        rooms = self._hashes.searchsorted(block.windows)
        positions, rows = self._holding(rooms)
        return WindowHits(self._counts[rooms], positions, rows, self._digests[rows], positions[:0])

    def _rooms_of(self, row: int) -> Integers:
        return self._rooms[self._offsets[row] : self._offsets[row + 1]]

    def _holding(self, rooms: Integers) -> tuple[Integers, Integers]:
        positions, at = ranges(rooms, rooms + np.minimum(self._counts[rooms], _HOLDERS))
        return positions, self._holders[at]


def _pack(corpus: SplitCorpus, text_type: TextType) -> Iterator[Arrays]:
    texts, pack = corpus.tables.texts, partial(CodeWindows.pack, text_type=text_type)
    with step("Finding code", len(texts), "documents") as advance:
        for arrays in in_processes(pack, map(texts.some, corpus.shards())):
            yield arrays
            advance(len(arrays["code_digests"]))
