"""Gradient-boosted decision trees, read from plain lists."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.detection.leaks.lexicon import Floats
from genx_metric.kernels.native import Int32s, flat_kernel, put

_LANES = 16

Features = dict[str, NDArray[Any]]
Tree = float | Sequence[Any]
"""A leaf's log-odds, or [feature, threshold, the tree up to the threshold, the tree above it]."""


class _Nodes(NamedTuple):
    """The roots come first, and `depths` goes by tree."""

    depths: Int32s
    columns: NDArray[np.uint32]
    children: NDArray[np.uint32]
    thresholds: Floats
    values: Floats


class Forest(NamedTuple):
    """A node's children stand side by side. A leaf is its own child, whatever the feature."""

    names: tuple[str, ...]
    nodes: _Nodes

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Forest":
        waiting = [(tree, number, 0) for number, tree in enumerate(trees)]
        names, table, depths = dict[str, int](), [], np.zeros(len(trees), np.int32)
        for place, (node, tree, depth) in enumerate(waiting):
            depths[tree] = depth
            if isinstance(node, Sequence):
                table.append((names.setdefault(node[0], len(names)), len(waiting), node[1], 0.0))
                waiting += [(child, tree, depth + 1) for child in node[2:]]
            else:
                table.append((0, place, np.inf, node))
        columns, children, *values = np.array(table).T
        indices = columns.astype(np.uint32), children.astype(np.uint32)
        return cls((*names,), _Nodes(depths, *indices, *(own.astype("f") for own in values)))

    def log_odds(self, features: Mapping[str, NDArray[Any]]) -> Floats:
        """The sum of the trees' leaves, for each pair.

        >>> Forest.of([["size", 2.5, -1.0, 1.0], 0.5]).log_odds({"size": np.array([2, 3])}).tolist()
        [-0.5, 1.5]
        """
        matrix = np.stack([features[name] for name in self.names], axis=1, dtype=np.float32)
        sums = np.zeros(len(matrix), np.float32)
        _add_leaves(matrix.ravel(), self.nodes, np.empty(_LANES, np.uint32), sums)
        return sums


@flat_kernel
def _add_leaves(matrix: Floats, nodes: _Nodes, lanes: NDArray[np.uint32], sums: Floats) -> None:
    """Several pairs go down a tree in step, so that no branch has to be predicted."""
    width = len(matrix) // max(1, len(sums))
    for first in range(0, len(sums), _LANES):
        count = min(_LANES, len(sums) - first)
        for tree in range(len(nodes.depths)):
            for lane in range(count):
                put(lanes, lane, tree)
            for _ in range(nodes.depths[tree]):
                for lane in range(count):
                    node = lanes[lane]
                    value = matrix[np.uint64((first + lane) * width + nodes.columns[node])]
                    put(lanes, lane, nodes.children[node] + (value > nodes.thresholds[node]))
            for lane in range(count):
                sums[first + lane] += nodes.values[lanes[lane]]
