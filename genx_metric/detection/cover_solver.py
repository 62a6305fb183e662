"""A minimum cover of sets that no simplifying can take apart.

Set cover is NP-hard, so the work is bounded. The bounds are counts, not times, so that a result
never depends on the machine.
"""

import warnings
from collections.abc import Sequence
from heapq import heapify, heappop, heapreplace
from math import ceil
from typing import Any

import numpy as np

Part = tuple[int, ...]
"""Positions of sentences, the last first."""

MAX_SENTENCES = 500
MAX_DOCUMENTS = 2000
MAX_NODES = 2000
MAX_WORK = 10**8
"""Search nodes, times the ties, times the documents that the relaxed cover takes only in part."""
_LEAST_NODES = 200
"""Starting a search costs about as much as this many nodes."""
_NOISE = 1e-6
# Left on, strong branching and these heuristics do work that the limit on nodes does not count.
_PLAIN_SEARCH = {
    "mip_pscost_minreliable": 0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
}


def solve(sets: Sequence[Part]) -> tuple[list[Part], bool]:
    """The smallest cover found, and whether it is proven least. The sets come largest first."""
    members = sorted({member for part in sets for member in part})
    greedy = _greedy(sets, members)
    if (len(greedy) - 1) * len(sets[0]) < len(members):
        return greedy, True  # One set fewer could not hold them all.
    if len(members) > MAX_SENTENCES or len(sets) > MAX_DOCUMENTS:
        return greedy, False
    holds = np.zeros((len(members), len(sets)), bool)
    for column, part in enumerate(sets):
        holds[np.searchsorted(members, part), column] = True
    relaxed = _program(holds, whole=False)
    if relaxed.x is None:
        return greedy, False
    if len(greedy) <= ceil(relaxed.fun - _NOISE):
        return greedy, True
    undecided = np.count_nonzero((relaxed.x > _NOISE) & (relaxed.x < 1 - _NOISE))
    nodes = min(MAX_NODES, MAX_WORK // max(1, int(undecided * holds.sum())))
    if nodes < _LEAST_NODES:
        return greedy, False
    result = _program(holds, whole=True, node_limit=nodes, **_PLAIN_SEARCH)
    if result.x is None:
        return greedy, False
    found = [part for part, taken in zip(sets, result.x, strict=True) if taken > 0.5]
    return min(greedy, found, key=len), bool(result.success)


def _program(holds: Any, *, whole: bool, **options: int) -> Any:
    from scipy.optimize import Bounds, LinearConstraint, milp

    with warnings.catch_warnings():
        # SciPy passes HiGHS's own options on, and says so.
        warnings.filterwarnings("ignore", "Unrecognized options")
        return milp(
            np.ones(holds.shape[1]),
            constraints=LinearConstraint(holds, lb=1),
            integrality=int(whole),
            bounds=Bounds(0, 1),
            options=options,
        )


def _greedy(sets: Sequence[Part], members: Sequence[int]) -> list[Part]:
    """Always the first set that adds most. Gains only fall, so only the top one is renewed."""
    chosen, uncovered = [], set(members)
    heapify(heap := [(-len(part), number) for number, part in enumerate(sets)])
    while uncovered:
        stated, number = heap[0]
        gain = len(uncovered.intersection(sets[number]))
        if gain < -stated:
            heapreplace(heap, (-gain, number))
        else:
            chosen.append(sets[heappop(heap)[1]])
            uncovered.difference_update(chosen[-1])
    return chosen
