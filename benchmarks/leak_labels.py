"""Model-labelled pairs of a benchmark item and a training row, and the files that they point into.

A pair is a benchmark's name, the item's row, a file under ../shared/data and a row in it. A name
that ends in "/2" stands for the even rows of a file, as a benchmark against that file's odd rows.
"""

import csv
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.support import shared_path, shared_rows

LABELS = Path(__file__).parent / "data" / "leak_labels.csv"
GRADES = ("none", "variant", "same")
FOLDS = (
    "boolq|aime24|mbpp_train|svamp|lima|alpaca_gpt4_zh",
    "math|arc_easy_train|truthfulqa|code_alpaca|gsm8k_train",
    "mmlu|humaneval|openbookqa_train|dolly|spam",
    "boolq_train|mbpp|aqua|leetcode|piqa|aime_1983_2023",
    "math_train|arc_challenge|gsm8k|mt_bench|gpteacher_codegen|alpaca_7b_outputs",
)
"""The benchmarks that are left out of a fit together."""
_QUIZ = re.compile(r"Please choose[^:]*: (.*?)\s*Answer1: (.*)\n\nAnswer format.*", re.DOTALL)


class Pair(NamedTuple):
    benchmark: str
    item_row: int
    file: str
    row: int


rows = cache(shared_rows)


def names(folder):
    """The files of a folder under ../shared/data, as `rows` takes them."""
    return [f"{folder}/{path.name.split('.')[0]}" for path in sorted(shared_path(folder).iterdir())]


@cache
def items(benchmark):
    file = benchmark.removesuffix("/2")
    return rows(file) if file == benchmark else [*map(_as_published, rows(file)[::2])]


def _as_published(row):
    """A quiz without the instruction that a training mix has wrapped it in."""
    if not (found := _QUIZ.fullmatch(row.get("instruction", ""))):
        return row
    choices = re.split(r" Answer\d: ", found[2])
    return {"question": found[1], "choices": choices, "label": int(row["answer"][-1]) - 1}


def given_labels():
    """Those of ../shared/data/mix_labels."""
    return {
        Pair(
            f"benchmarks/{own['benchmark']}",
            own["item_row"],
            f"mix/{own['file'].split('.')[0]}",
            own["row"],
        ): own["label"]
        for own in rows("mix_labels")
        if own["label"] in GRADES
    }


def own_labels():
    """Those of benchmarks/data, each with the way in which its pair was chosen."""
    with LABELS.open(newline="") as file:
        return {
            Pair(benchmark, int(item_row), name, int(row)): (label, origin)
            for benchmark, item_row, name, row, label, origin in [*csv.reader(file)][1:]
        }


def fold_of(benchmark):
    folder, name, *_ = benchmark.split("/")
    return next(n for n, own in enumerate(FOLDS) if {folder, name} & {*own.split("|")})


def strata():
    """The labelled pairs, by how they were chosen. What a judge flagged is hard for that judge."""
    found = {"mix_labels": given_labels()}
    for pair, (label, origin) in own_labels().items():
        found.setdefault(f"chosen by {origin}", {})[pair] = label
    return found


def shares(graded):
    """From (label, grade) pairs: the share found of each label, and the precision and recall of
    the grade "same". A share of nothing is None."""

    def share(flags):
        return sum(flags) / len(flags) if flags else None

    labels = *GRADES[::-1], "either"
    found = [share([g != "none" for own, g in graded if own == label]) for label in labels]
    precision = share([label == "same" for label, g in graded if g == "same" and label != "either"])
    return *found, precision, share([grade == "same" for label, grade in graded if label == "same"])


def print_table(heading, sets):
    found = (f"{label}: found" for label in (*GRADES[::-1], "either"))
    print("|", " | ".join([heading, "count", *found, "graded same: right", "same: graded so"]), "|")
    for name, graded in sets.items():
        cells = ("-" if value is None else f"{value:.1%}" for value in shares(graded))
        print("|", " | ".join([name, f"{len(graded):,}", *cells]), "|")
