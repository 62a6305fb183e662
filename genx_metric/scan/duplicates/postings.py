"""The kept documents' n-grams, in arrays that the kernels fill as documents are kept."""

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.config.options import Options
from genx_metric.scan.duplicates import kernels
from genx_metric.scan.duplicates.corpus import SplitCorpus

_COUNTERS_A_WORD = 8
_LEAST_COUNTERS = 2**20
_SLOTS_A_POSTING = 1.5
_MARGIN_SHARE = 0.8
"""The share of a rule's margin that the words which may be copied must weigh."""


class KeptWording:
    """Goes through a corpus in order. The masks are those of `kernels.Text`."""

    def __init__(
        self, corpus: SplitCorpus, options: Options, is_template: Mask, in_part: Mask, watched: Mask
    ) -> None:
        limits, arrays = options.thresholds, corpus.arrays
        names = "words", "document_word_offsets", "places", "document_place_offsets"
        words, offsets, places, place_offsets = (_read_only(arrays[name]) for name in names)
        self.rarities = corpus.rarities(limits.rare_one_in)
        self._text = kernels.Text(
            *(words, offsets, places, place_offsets, self.rarities, is_template, in_part, watched),
            min(options.min_span, len(words)),
            _MARGIN_SHARE * limits.copied_margin,
            _MARGIN_SHARE * limits.passage_margin,
            limits.long_span_words,
        )
        counts = np.zeros(max(_LEAST_COUNTERS, _COUNTERS_A_WORD * len(words)), np.uint8)
        spans = kernels.count_grams(words, self._text.min_span, counts)
        features = np.maximum(kernels.LEAST_FEATURES, (places[:, 5] - places[:, 4]) // 2).sum()
        table = np.zeros(int(_SLOTS_A_POSTING * (spans + features)) + 1, np.uint64)
        sentence_count = len(corpus.tables.sentences)
        self._kept = kernels.Postings(counts, table, _unset(sentence_count))
        most_words, most_hits = np.diff(offsets).max(), kernels.POOL * np.diff(place_offsets).max()
        self._found = kernels.Shortlist(
            sizes=np.zeros(3, np.int64),
            runs=np.empty((kernels.POSTINGS * most_words, 4), np.int64),
            hits=np.empty((most_hits, 2), np.int64),
            similarities=np.empty(most_hits),
            copied=np.empty(most_words, bool),
            own_marks=_unset(len(self.rarities)),
            other_marks=_unset(len(self.rarities)),
            sentence_marks=_unset(sentence_count),
            clock=np.zeros(1, np.int64),
            found=_unset(kernels.POSTINGS),
            histogram=_unset(256),
            ballot=_unset(kernels.BALLOT_SIZE),
            voters=_unset(kernels.BALLOT_SIZE),
            votes=np.zeros(kernels.BALLOT_SIZE),
        )
        self._waiting = -1

    def next_to_judge(self, start: int, end: int) -> int:
        """Keep the rows of a range, up to one that is watched or may be a copy, or to its end."""
        keep, self._waiting = self._waiting, -1
        return kernels.sift(self._text, self._kept, self._found, keep, start, end)

    def keep(self, row: int) -> None:
        """Keep the row that was last given to judge."""
        self._waiting = row

    @property
    def may_be_copy(self) -> bool:
        """Whether kept documents have enough of that row's wording."""
        return bool(self._found.sizes[2])

    @property
    def runs(self) -> Integers:
        """That row's runs, as in `kernels.Shortlist`. One may lie inside another."""
        return self._found.runs[: self._found.sizes[0]]

    @property
    def hits(self) -> tuple[Integers, kernels.Floats]:
        """Pairs of a place in that row and a kept place, and the cosines of their words."""
        count = self._found.sizes[1]
        return self._found.hits[:count], self._found.similarities[:count]


def _unset(size: int) -> Integers:
    return np.full(size, -1, np.int64)


def _read_only(array: Integers) -> Integers:
    """As a mapped array is, so that Numba compiles the kernels only once."""
    view = array.view()
    view.flags.writeable = False
    return view
