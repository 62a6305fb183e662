"""What a scan has learnt of the whole corpus, which its candidates alone could not tell."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.scan.search.sieve import Findings
from genx_metric.scan.search.wording import WordingSearch


class CorpusFacts:
    """Texts go by the `numbers` of their words, and documents by their rows in the corpus."""

    def __init__(self, search: WordingSearch, found: Findings, row_count: int) -> None:
        self._search, self._tally, self.row_count = search, found.tally, row_count
        self.fingerprint = f"{found.tally.digest:016x}"
        self._keys, self._rows = (np.ascontiguousarray(found.holders[n]) for n in ("key", "row"))
        sampled = search.is_sampled(self._keys)
        self._sampled = dict(
            zip(*(a[sampled].tolist() for a in (self._rows, self._keys)), strict=True)
        )
        states = len(search.automaton.link)
        _, self._suffixes = search.automaton.longest_suffixes(found.tally.longest[:states])
        buckets = found.tally.buckets
        self._total, self._least = int(buckets.sum()) + 1, int(buckets[buckets > 0].min())

    def numbers(self, folded: Sequence[str]) -> Integers:
        return self._search.numbers(folded)

    def rarities(self, words: Integers, rare_one_in: float) -> NDArray[np.float64]:
        """As `WordIndex.rarities`."""
        counts = self._tally.word_counts[words[words >= 0]]
        full, rarities = np.log(min(rare_one_in, self._total / self._least)), np.ones(len(words))
        with np.errstate(divide="ignore"):
            rarities[words >= 0] = np.minimum(np.log(self._total / counts) / full, 1)
        return rarities

    def depths(self, words: Integers) -> Integers:
        """From each word on, the length of the longest run that an unsampled document has."""
        states, sizes = self._search.automaton.follow(words)
        places = np.arange(len(words))
        starts = places + 1 - np.minimum(sizes, self._suffixes[states])
        return np.maximum(starts.searchsorted(places, "right") - places, 0)

    def common_words(self, words: Integers, above: int) -> Mask:
        """As `WordIndex.common_words`."""
        n = self._search.min_span
        starts = self._tally.span_documents[self._search.grams(words)] > above
        return np.convolve(starts, np.ones(n, np.int64))[: len(words)] > 0

    def holders(self, words: Integers, known: Iterable[int] = ()) -> tuple[list[int], int]:
        """The first documents that have a run, and how many there are in all.

        `known` are the candidates that have it.
        """
        states, sizes = self._search.automaton.follow(words)
        keys = {self._sampled[row] for row in known if row in self._sampled}
        if len(words) and sizes[-1] == len(words) == self._tally.longest[states[-1]]:
            keys.add(states.item(-1))
        rows = {*known}.union(*map(self._listed, keys))
        return sorted(rows), max(len(rows), int(self._tally.holder_counts[[*keys]].sum()))

    def phone_count(self, normal_form: str) -> int:
        """How many documents have a phone number's digits."""
        key = self._search.phone_key(normal_form)
        return 0 if key is None else self._tally.holder_counts.item(key)

    def _listed(self, key: int) -> list[int]:
        return self._rows[slice(*self._keys.searchsorted([key, key + 1]))].tolist()
