"""From rows to the pairs of a part and a window that are worth grading."""

from collections.abc import Mapping, Sequence

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.detection.leaks.alignment import Side, find_windows, weigh_overlaps
from genx_metric.detection.leaks.candidates import CodeSearch, Pairs, StemSearch
from genx_metric.detection.leaks.features import Rows, features, whole_clauses
from genx_metric.detection.leaks.forest import Features
from genx_metric.detection.leaks.parts import outline
from genx_metric.detection.leaks.suite import Suite
from genx_metric.detection.leaks.tokens import tokenize
from genx_metric.inputs import Document
from genx_metric.kernels.texts import Texts

_SLACK = 4


class Pairing:
    """Some benchmarks, ready to be set beside any rows. Threads may share it."""

    def __init__(self, named: Mapping[str, Sequence[Document]], *, rephrased: bool) -> None:
        self.suite = Suite(named)
        self.parts, self.templates = outline(self.suite)
        self._stems = StemSearch(self.suite, self.parts, rephrased=rephrased)
        self._code = CodeSearch(self.suite, self.parts)
        self._benchmarks = self.suite.item_benchmarks[self.parts.items]

    def rows(self, texts: Texts) -> Rows:
        tokens = tokenize(texts)
        return Rows(texts, tokens, self.suite.vocabulary.find(tokens.stems))

    def chains(self, rows: Rows) -> tuple[Pairs, Features]:
        """The candidates by their stems, and a few features that cost little."""
        chains, found = self._stems.find(rows.tokens)
        item, row = self._side(chains), Side(rows.ids, *whole_clauses(rows, chains))
        sums = np.empty((len(chains.parts), 3), np.float32)
        weights, benchmarks = self.suite.stem_weights, self._benchmarks[chains.parts]
        weigh_overlaps(item, row, benchmarks, weights, self._zeros(), sums)
        shared, item_weight, row_weight = sums.T
        return chains, found | {
            "part_kind": self.parts.kinds[chains.parts],
            "shared_weight": shared,
            "item_share": shared / item_weight,
            "row_share": shared / row_weight,
            "dice": 2 * shared / (item_weight + row_weight),
            "item_tokens": item.ends - item.starts,
        }

    def windows(self, rows: Rows, chains: Pairs) -> Pairs:
        """The best window around each of some chains, and those with an item's code.

        A chain that is longer than its part may hold a variant and a copy, so it gets two.
        """
        own, count = self._side(chains), len(chains.parts)
        long = np.flatnonzero(chains.ends - chains.starts > own.ends - own.starts + _SLACK)
        offsets, pairs = rows.tokens.offsets, chains.only(np.append(np.arange(count), long))
        find_windows(
            self._side(pairs),
            Side(rows.ids, pairs.starts, pairs.ends),
            np.stack([offsets[pairs.rows], offsets[pairs.rows + 1]], axis=1),
            self._benchmarks[pairs.parts],
            self.suite.stem_weights,
            np.arange(len(pairs.parts)) >= count,
            self._zeros(),
        )
        both = zip(pairs, self._code.find(rows.texts, rows.tokens), strict=True)
        pairs = Pairs._make(map(np.concatenate, both))
        return _with_code(pairs, self.parts.items[pairs.parts])

    def features(self, rows: Rows, pairs: Pairs) -> Features:
        return features(self.suite, self.parts, rows, pairs)

    def part_text(self, part: int) -> str:
        return self.suite.text(self.parts.starts[part], self.parts.ends[part])

    def _side(self, pairs: Pairs) -> Side:
        return Side(self.suite.ids, self.parts.starts[pairs.parts], self.parts.ends[pairs.parts])

    def _zeros(self) -> np.ndarray:
        return np.zeros(self.suite.stem_weights.shape[1], np.int32)


def _with_code(pairs: Pairs, items: Integers) -> Pairs:
    """Each distinct pair once, with the most that its row has of its item's code."""
    groups = np.unique(pairs.rows << 32 | items, return_inverse=True)[1]
    order = np.lexsort((pairs.code_weights, pairs.code_shares, groups))
    best = order[groups[order].searchsorted(groups, "right") - 1]
    pairs = pairs._replace(
        code_shares=pairs.code_shares[best], code_weights=pairs.code_weights[best]
    )
    places = np.stack([pairs.starts, pairs.ends, pairs.parts], axis=1)
    return pairs.only(np.unique(places, return_index=True, axis=0)[1])
