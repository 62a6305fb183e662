"""The fitted grader: from a pair's features to the chances that it is a variant or the same.

`data/grader.json` holds it, and `scripts.fit_leak_grader` writes that file.
"""

import json
from collections.abc import Mapping
from dataclasses import astuple
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.arrays import Mask
from genx_metric.config.thresholds import ITEM_LIMITS
from genx_metric.detection.leaks.forest import Features, Forest
from genx_metric.detection.leaks.lexicon import DATA, Floats
from genx_metric.detection.leaks.limits import LEAK_LIMITS

_COPIED_SHARE, _QUOTED_WEIGHT = 0.9, 4
_CERTAIN = 3.5
"""The log-odds of 97%."""


class Stage(NamedTuple):
    """The log-odds that a pair is at least a variant, and that it is the same."""

    variant: Forest
    same: Forest

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> "Stage":
        return cls(Forest.of(saved["variant"]), Forest.of(saved["same"]))


class Grader(NamedTuple):
    screen: Forest
    """Above 0 for a chain that is worth its window and its features."""
    words: Stage
    encoders: dict[str, Stage]
    """By an encoder's name, what its cosine adds to the log-odds of a pair that is in doubt."""
    digest: str
    """Of all that a grade depends on, apart from the code and the encoder."""

    @property
    def kept_features(self) -> set[str]:
        """Those of the first stage that the second needs again."""
        names = {name for stage in self.encoders.values() for own in stage for name in own.names}
        return (names | {"is_answer", "is_passage"}) - {"cosine", "variant", "same"}


@cache
def grader() -> Grader:
    text, tables = (DATA / "grader.json").read_bytes(), (DATA / "lexicon.npz").read_bytes()
    saved = json.loads(text)
    encoders = {name: Stage.of(own) for name, own in saved["encoders"].items()}
    content = repr((saved, astuple(LEAK_LIMITS), astuple(ITEM_LIMITS))).encode() + tables
    return Grader(
        Forest.of(saved["screen"]),
        Stage.of(saved["words"]),
        encoders,
        xxhash.xxh32_hexdigest(content),
    )


def with_copies(log_odds: Floats, features: Features, grade: str) -> Floats:
    """The first stage's log-odds for a grade. Trees promise nothing, so copies get a floor."""
    limits, run = LEAK_LIMITS, features["longest_run"]
    is_question = (features["is_passage"] + features["is_answer"] + features["is_field"]) == 0
    is_whole, weight = is_question & (run == features["item_tokens"]), features["item_weight"]
    is_copy = is_whole & (weight >= limits.certain_weight)
    if grade == "variant":
        is_open = (features["options_near"] < 0) & (features["break_after"] > 0)
        is_copy |= is_whole & is_open & (weight >= limits.quoted_weight)
        is_alone = (features["around"] == 0) & ~features["options_follow"] & ~features["is_generic"]
        is_copy |= is_whole & is_alone & (run >= limits.alone_tokens)
        is_plain = (features["answer_near"] < 0) & (features["options_near"] < 0)
        is_document = is_plain & (features["item_lines"] >= limits.document_lines)
        is_prose = features["item_maths"] < limits.prose_maths
        is_copy |= (features["is_passage"] | is_document) & is_prose & (run >= limits.quoted_tokens)
    return np.where(is_copy, np.maximum(log_odds, _CERTAIN), log_odds)


def is_promising(screen: Forest, chains: Features) -> Mask:
    """A copy, whole or of a long stretch, is never screened out."""
    is_copy = np.maximum(chains["chain_share"], chains["item_share"]) >= _COPIED_SHARE
    is_copy |= chains["chain_weight"] >= _QUOTED_WEIGHT
    return is_copy | (screen.log_odds(chains) > 0)


def chances(features: Features) -> tuple[Floats, Floats]:
    """Of at least a variant, and of the same, from the log-odds named "variant" and "same".

    A passage without its question is at most a variant. An answer counts only if it is the same.
    """
    variant, same = (chance(features[name]) for name in ("variant", "same"))
    same = np.minimum(same, variant) * (features["is_passage"] == 0)
    return np.where(features["is_answer"], same, variant), same


def is_leak(features: Features) -> Mask:
    """Whether a pair gets either grade."""
    return chances(features)[0] >= LEAK_LIMITS.variant_chance


def is_in_doubt(features: Features) -> Mask:
    """The questions that are worth encoding, which is by far the dearest step."""
    (variant, same), limits = chances(features), LEAK_LIMITS
    low, high = limits.doubt
    is_sure = (variant > high) & ((same > high) | (same < low))
    return (variant >= low) & ~is_sure & (features["is_passage"] + features["is_answer"] == 0)


def chance(log_odds: NDArray[Any]) -> Floats:
    return (1 / (1 + np.exp(-log_odds.astype(float)))).astype(np.float32)
