"""Gradient-boosted decision trees, read from plain lists."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.detection.leaks.lexicon import Floats
from genx_metric.kernels.native import Int32s, flat_kernel, get

Features = dict[str, NDArray[Any]]
Tree = float | Sequence[Any]
"""A leaf's log-odds, or [feature, threshold, the tree up to the threshold, the tree above it]."""


class Forest(NamedTuple):
    """A node's children stand side by side. A leaf has none, and its value is its log-odds."""

    names: tuple[str, ...]
    roots: Int32s
    columns: Int32s
    values: Floats
    children: Int32s

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Forest":
        nodes, names, table = list(trees), dict[str, int](), []
        for node in nodes:
            if isinstance(node, Sequence):
                table.append((names.setdefault(node[0], len(names)), node[1], len(nodes)))
                nodes += node[2:]
            else:
                table.append((0, node, 0))
        columns, values, children = np.array(table).T
        roots = np.arange(len(trees), dtype=np.int32)
        return cls((*names,), roots, columns.astype("i"), values.astype("f"), children.astype("i"))

    def log_odds(self, features: Mapping[str, NDArray[Any]]) -> Floats:
        """The sum of the trees' leaves, for each pair.

        >>> Forest.of([["size", 2.5, -1.0, 1.0], 0.5]).log_odds({"size": np.array([2, 3])}).tolist()
        [-0.5, 1.5]
        """
        matrix = np.stack([features[name] for name in self.names], axis=1, dtype=np.float32)
        sums = np.empty(len(matrix), np.float32)
        _add_leaves(matrix, self.roots, self.columns, self.values, self.children, sums)
        return sums


@flat_kernel
def _add_leaves(
    matrix: Floats, roots: Int32s, columns: Int32s, values: Floats, children: Int32s, sums: Floats
) -> None:
    for pair in range(len(sums)):
        features, total = matrix[pair], 0.0
        for tree in range(len(roots)):
            node = get(roots, tree)
            while get(children, node):
                node = get(children, node) + (
                    features[np.uint64(get(columns, node))] > values[np.uint64(node)]
                )
            total += values[node]
        sums[pair] = total
