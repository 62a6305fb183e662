"""How the leak grader does on pairs that were left out of its fit."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.leak_labels import Pair, print_table, strata
from genx_metric._utils.arrays import Mask
from genx_metric.detection.leaks.forest import Features
from genx_metric.detection.leaks.grader import chances, is_leak
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from scripts.leak_examples import Examples


@dataclass
class Validation:
    grades: dict[Pair, str]
    """Of the pairs that were labelled by reading."""
    others: dict[str, list[tuple[str, str]]]
    """By case, each pair's label and grade."""
    calibration: dict[str, tuple[NDArray[Any], Mask]]
    """By grade, the confidences that it was given with, and whether each pair deserved it."""

    def show(self) -> None:
        read = {
            name: [(label, self.grades[pair]) for pair, label in pairs.items()]
            for name, pairs in strata().items()
        }
        print_table("pairs", read | self.others)
        for grade, (stated, is_right) in self.calibration.items():
            tenths = np.minimum(10 * stated, 9).astype(int)
            bins = [tenths == tenth for tenth in np.unique(tenths)]
            shares = (f"{stated[own].mean():.0%} and {is_right[own].mean():.0%}" for own in bins)
            print(f"Confidence in {grade}, and the share that is right: {'; '.join(shares)}")


def validate(examples: Examples, found: Features, is_seen: Mask) -> Validation:
    """`found` has each example's log-odds, and `is_seen` those that pass the screen."""
    best = np.zeros((2, len(examples.labels)))
    for own, chance in zip(best, chances(found), strict=True):
        np.maximum.at(own, examples.pairs, chance * (is_seen & is_leak(found)))
    is_same = best[1] >= LEAK_LIMITS.same_chance
    grades = np.select([is_same, best[0] > 0], ["same", "variant"], "none")
    others, read = defaultdict(list), {}
    for (case, place, label), grade in zip(examples.labels, grades.tolist(), strict=True):
        if place:
            read[place] = grade
        else:
            others[case].append((label, grade))
    labels = np.array([label if place else "" for _, place, label in examples.labels])
    variants, sames = (labels != "") & (grades == "variant"), (labels != "") & is_same
    calibration = {
        "variant": (best[0, variants], labels[variants] != "none"),
        "same": (best[1, sames], labels[sames] == "same"),
    }
    return Validation(read, dict(others), calibration)
