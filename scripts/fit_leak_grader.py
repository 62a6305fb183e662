"""Fit the leak grader, and write genx_metric/detection/leaks/data/grader.json.

    python -m scripts.fit_leak_grader FOLDER

It needs the `test` extra and ../shared/data. FOLDER keeps vectors for the next run. It prints what
is found of each benchmark's pairs when that benchmark is left out of the fit.

The trees are fitted to log loss, so their sums are calibrated log-odds. An encoder's trees are
fitted on the first stage's log-odds for pairs that it has not seen, as they are in use.

The examples are 20,373 model-labelled pairs in benchmarks/data/leak_labels.csv and 665 in
../shared/data/mix_labels; on 135 of the latter, the two labellings agree for 93%. Beside them stand
published rephrasings and variants, planted items, and 370 model-written items with rows of each
grade. Left out, 86% of the pairs graded same with a confidence over 90% are labelled so, and 71% of
the others. Variants' confidences are right to within 6 points, but over 90% they overstate by 9.
"""

import argparse
import json
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from benchmarks.caching import cached_encoder
from benchmarks.leak_labels import FOLDS, Pair, print_table, strata
from genx_metric._utils.arrays import Mask
from genx_metric.detection.leaks.grader import (
    Features,
    Forest,
    GraderStage,
    Tree,
    can_read,
    chances,
    cosines,
    is_leak,
    is_promising,
    needs_encoder,
    with_copies,
)
from genx_metric.detection.leaks.lexicon import DATA
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from scripts.leak_examples import Examples, background, collect

Fitted = dict[str, list[Tree]]

_COMMON = {"objective": "binary", "verbose": -1, "deterministic": True, "force_col_wise": True}
_COMMON |= {"max_bin": 63, "lambda_l2": 5, "seed": 0}
_RISING = {"code_share", "code_weight", "shared_weight", "longest_run_share", "cosine", "dice"}
_RISING |= {
    "item_nearness",
    "row_nearness",
    "chain_share",
    "chain_weight",
    "item_share",
    "row_share",
    "options_weight",
}
_BESIDE_COSINE = (
    *("variant", "same", "cosine", "item_tokens", "item_maths", "weight_ratio", "options_near"),
    *(
        "sum_unlike_share",
        "sum_lost_numbers",
        "answer_near",
        "item_token_disorder",
        "options_weight",
        "options_follow",
        "item_weight",
        "longest_run",
    ),
)
_SCREEN_RECALL = 0.99


@dataclass(frozen=True)
class Boosting:
    rounds: int
    num_leaves: int
    max_depth: int
    learning_rate: float
    min_data_in_leaf: int
    feature_fraction: float = 1

    def fit(
        self, features: Features, targets: NDArray[Any], weights: NDArray[Any], start: Any = None
    ) -> list[Tree]:
        """Examples whose target is NaN are left out. `start` has log-odds to add to."""
        known, names = ~np.isnan(targets), sorted(features)
        matrix = np.stack([features[name][known] for name in names], axis=1, dtype=np.float32)
        start = None if start is None else start[known]
        data = lightgbm.Dataset(matrix, targets[known], weight=weights[known], init_score=start)
        settings = {name: value for name, value in vars(self).items() if name != "rounds"}
        settings["monotone_constraints"] = [*map(_direction, names)]
        model = lightgbm.train(_COMMON | settings, data, self.rounds).dump_model()
        return [_plain(tree["tree_structure"], names) for tree in model["tree_info"]]


SCREEN = Boosting(20, 14, 4, 0.3, 50)
WORDS = Boosting(300, 24, 7, 0.07, 20, 0.2)
COSINES = Boosting(150, 10, 5, 0.04, 60, 0.5)


def _direction(name: str) -> int:
    """Lacking more of a text never makes a leak likelier. This helps on unseen benchmarks."""
    is_lack = any(word in name for word in ("lost", "unlike", "disorder"))
    is_optional = name.endswith(("number_share", "symbol_disorder", "word_disorder"))
    return -1 if is_lack and not is_optional else int(name in _RISING)


def _plain(node: dict[str, Any], names: Sequence[str]) -> Tree:
    if "leaf_value" in node:
        return round(node["leaf_value"], 3)
    children = (_plain(node[side], names) for side in ("left_child", "right_child"))
    return [
        names[node["split_feature"]],
        float(f"{max(node['threshold'], 1e-6, key=abs):.5g}"),
        *children,
    ]


def _rows(features: Features, chosen: Mask) -> Features:
    return {name: column[chosen] for name, column in features.items()}


def _validated(
    examples: Examples, features: Features, among: Mask, fit: Callable[[Mask, str], list[Tree]]
) -> tuple[Fitted, Features]:
    """The trees of a stage, and their log-odds for each fold from a fit without that fold."""
    log_odds = {name: np.zeros(len(among), np.float32) for name in GraderStage._fields}
    for name, column in log_odds.items():
        for fold in range(len(FOLDS)):
            left_out = among & (examples.folds == fold)
            forest = Forest.of(fit(among & ~left_out, name))
            column[left_out] = forest.log_odds(_rows(features, left_out))
    return {name: fit(among, name) for name in log_odds}, log_odds


def fit_words(examples: Examples) -> tuple[Fitted, Features]:
    def fit(chosen: Mask, name: str) -> list[Tree]:
        features = _rows(examples.features, chosen)
        return WORDS.fit(features, examples.targets[name][chosen], examples.weights[chosen])

    trees, found = _validated(examples, examples.features, np.ones(len(examples.pairs), bool), fit)
    return trees, examples.features | {
        n: with_copies(v, examples.features, n) for n, v in found.items()
    }


def fit_cosines(examples: Examples, found: Features, encoder: Any) -> tuple[Fitted, Features]:
    asked = needs_encoder(found) & np.array([can_read(encoder, text) for text, _ in examples.texts])
    found = found | {"cosine": np.zeros(len(asked), np.float32)}
    found["cosine"][asked] = cosines(
        encoder, [examples.texts[n] for n in np.flatnonzero(asked)], {}
    )

    def fit(chosen: Mask, name: str) -> list[Tree]:
        features = {own: found[own][chosen] for own in _BESIDE_COSINE}
        targets, weights = examples.targets[name][chosen], examples.weights[chosen]
        return COSINES.fit(features, targets, weights, found[name][chosen])

    trees, added = _validated(examples, found, asked, fit)
    return trees, found | {name: found[name] + added[name] for name in added}


def fit_screen(examples: Examples, found: Features) -> list[Tree]:
    """It lets through nearly all the leaks that the grader finds, and few other chains."""
    is_found = is_leak(found) & (examples.targets["variant"] == 1)
    leaking = np.unique(examples.pairs[is_found & (found["code_share"] == 0)])
    is_own = np.isin(examples.chain_pairs, leaking)
    pairs, chains = examples.chain_pairs[is_own], _rows(examples.chains, is_own)
    order = np.lexsort((chains["dice"], pairs))
    best = order[np.diff(pairs[order], append=-1) != 0]
    best = best[~is_promising(Forest.of([["dice", 0, -1, -1]]), chains)[best]]
    others = background()
    features = {name: np.append(chains[name][best], others[name]) for name in others}
    targets = (np.arange(len(features["dice"])) < len(best)).astype(float)
    trees = SCREEN.fit(features, targets, np.ones(len(targets)))
    cutoff = np.quantile(Forest.of(trees).log_odds(features)[: len(best)], 1 - _SCREEN_RECALL)
    trees.append(round(-float(cutoff), 3))
    share = is_promising(Forest.of(trees), others).mean()
    print(f"The screen lets through {share:.1%} of the chains in ordinary text.")
    return trees


@dataclass
class Validation:
    """How the grader does on pairs that were left out of its fit."""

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


def _validate(examples: Examples, found: Features, is_seen: Mask) -> Validation:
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


def fit(folder: Path, encoders: Sequence[str]) -> tuple[dict[str, Any], dict[str, Validation]]:
    """The grader; and by encoder, how it does on what is left out."""
    examples = collect()
    words, by_words = fit_words(examples)
    stages, results = {}, {"tfidf": by_words}
    for short in encoders:
        encoder = cached_encoder(short, folder)
        stages[encoder.info.name], results[short] = fit_cosines(examples, by_words, encoder)
    screen = fit_screen(examples, results["default"])
    passed = examples.chain_pairs[is_promising(Forest.of(screen), examples.chains)]
    is_seen = np.isin(examples.pairs, passed) | (by_words["code_share"] > 0)
    validations = {short: _validate(examples, found, is_seen) for short, found in results.items()}
    return {"screen": screen, "words": words, "encoders": stages}, validations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    fitted, validations = fit(args.folder, ("multilingual", "default"))
    for short, validation in validations.items():
        print(f"\nWith the encoder {short}")
        validation.show()
    text = json.dumps(fitted, separators=(",", ":")) + "\n"
    (DATA / "grader.json").write_text(text)


if __name__ == "__main__":
    main()
