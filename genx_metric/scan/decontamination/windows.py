"""Keeping a shortlist of windows for each item while the corpus goes by, with their text."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers
from genx_metric.encoders import Encoder
from genx_metric.scan.batches import Batch
from genx_metric.scan.decontamination.benchmark import Benchmarks
from genx_metric.scan.decontamination.pairs import Finding
from genx_metric.scan.shortlist import Entries, StemIndex, best_entries, raise_bars
from genx_metric.scan.words import Words

PLACE = np.dtype([("row", np.int64), ("key", np.uint64)])
"""A row that has a window. Copies of a window take one place on a list, and all of them leak."""

_PENDING_ENTRIES = 2**17
_CONTEXT_WORDS = 30
_GROWTH, _MOST_KEPT = 16, 10_000


@dataclass
class Confirmed:
    """The windows that leak."""

    windows: dict[int, list[tuple[Finding, str, str]]] = field(default_factory=dict)
    """By key: each finding, with the window's text and the words to quote of it."""
    full: list[int] = field(default_factory=list)
    """The items whose list ends in a leak, so that more may have found no room on it."""

    def add(self, key: int, finding: Finding, text: str, quote: str) -> None:
        self.windows.setdefault(key, []).append((finding, text, quote))


@dataclass
class Listed:
    """The shortlists of a piece, or of all the pieces so far."""

    counts: NDArray[np.int64]
    """How often each of the items' stems was seen."""
    word_count: int = 0
    entries: list[Entries] = field(default_factory=list)
    texts: dict[int, bytes] = field(default_factory=dict)
    """By key."""
    places: list[NDArray[np.void]] = field(default_factory=list)

    def text(self, key: int) -> str:
        return self.texts[key].decode(errors="replace")


class WindowSearch(ABC):
    """Shortlists windows by their stems. `items` has the item of each of the index's queries."""

    needs_stems = True

    def __init__(self, index: StemIndex, items: Integers, keep: int) -> None:
        self.index, self.items, self.keep = index, items, np.full(len(items), keep)
        # Only what is merged raises these, so a window below them is on no final list.
        self._bars = np.zeros(len(items), np.float32)

    @abstractmethod
    def confirm(
        self, benchmarks: Benchmarks, listed: Listed, encoder: Encoder | None, language: str
    ) -> Confirmed:
        """Judge the windows on the lists of the whole corpus."""

    def lengthen(self, items: list[int]) -> bool:
        """Give some items' lists more room for another pass, unless they have the most."""
        queries = np.isin(self.items, items) & (self.keep * _GROWTH <= _MOST_KEPT)
        self.keep[queries] *= _GROWTH
        self._bars[:] = 0
        return bool(queries.any())

    def is_full(self, entries: Entries) -> bool:
        return len(entries) == self.keep[entries["query"][0]]

    def start(self) -> Listed:
        return Listed(np.zeros(len(self.index.weights), np.int64))

    def feed(self, batch: Batch, words: Words, leaks: Integers, listed: Listed) -> None:
        """Add a batch's windows to the lists, but for the pairs in `leaks`: row << 32 | item."""
        entries, starts, ends = self._search(batch, words, listed)
        new = ~np.isin(entries["row"] << 32 | self.items[entries["query"]], leaks)
        self._add(batch, entries[new], starts[new], ends[new], listed)

    def _search(
        self, batch: Batch, words: Words, listed: Listed
    ) -> tuple[Entries, Integers, Integers]:
        """The entries, with their ranges of the batch's bytes."""
        listed.word_count += len(words.stems)
        entries = self.index.search(words.stems, words.offsets, self._bars, listed.counts)
        rows = entries["row"]
        first = words.offsets[rows] + np.maximum(0, entries["word_start"] - _CONTEXT_WORDS)
        last = words.offsets[rows] + entries["word_end"] + _CONTEXT_WORDS
        last = np.minimum(last, words.offsets[rows + 1])
        is_start, is_end = first == words.offsets[rows], last == words.offsets[rows + 1]
        starts = np.where(is_start, batch.offsets[rows], words.starts[first])
        return entries, starts, np.where(is_end, batch.offsets[rows + 1], words.ends[last - 1])

    def _add(
        self, batch: Batch, entries: Entries, starts: Integers, ends: Integers, listed: Listed
    ) -> None:
        entries["row"] += batch.first_row
        keys, firsts = np.unique(entries["key"], return_index=True)
        data = batch.data.data
        for key, start, end in zip(
            *(a.tolist() for a in (keys, starts[firsts], ends[firsts])), strict=True
        ):
            if key not in listed.texts:
                listed.texts[key] = data[start:end].tobytes()
        order = np.lexsort((entries["key"], entries["row"]))
        places = np.empty(len(order), PLACE)
        places["row"], places["key"] = entries["row"][order], entries["key"][order]
        is_new = np.ones(len(places), bool)
        is_new[1:] = (np.diff(places["row"]) != 0) | (np.diff(places["key"]) != 0)
        listed.places.append(places[is_new])
        listed.entries.append(entries)
        if sum(map(len, listed.entries[1:])) > _PENDING_ENTRIES:
            self.prune(listed)

    def shortlists(self, listed: Listed) -> Iterator[tuple[int, Entries]]:
        """Each item that has a list, with its entries from the best down."""
        entries = best_entries(listed.entries, self.keep)
        for own in np.split(entries, np.flatnonzero(np.diff(entries["query"])) + 1):
            if len(own):
                yield self.items.item(own["query"][0]), own

    def prune(self, listed: Listed) -> None:
        """Keep the best windows, and forget the text and the rows of the others."""
        best = best_entries(listed.entries, self.keep)
        places = np.concatenate([np.empty(0, PLACE), *listed.places])
        listed.entries, listed.places = [best], [places[np.isin(places["key"], best["key"])]]
        listed.texts = {key: listed.texts[key] for key in set(best["key"].tolist())}

    def merge(self, whole: Listed, piece: Listed, first_row: int) -> None:
        """Add the next piece's lists, but not its places."""
        whole.counts += piece.counts
        whole.word_count += piece.word_count
        entries = piece.entries[0]
        entries = entries[entries["score"] >= self._bars[entries["query"]]]
        entries["row"] += first_row
        whole.entries.append(entries)
        for key in entries["key"].tolist():
            whole.texts.setdefault(key, piece.texts[key])
        if 2 * sum(map(len, whole.entries[1:])) >= len(whole.entries[0]):
            self.prune(whole)
            raise_bars(self._bars, whole.entries[0], self.keep)
