"""The fitted grader: from a pair's features to the chances that it is a variant or the same.

Trees grade a pair by its words. If that leaves doubt, more trees weigh an encoder's cosine.
`data/grader.json` holds them, and `scripts.fit_leak_grader` writes that file.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask, blocks
from genx_metric.config.thresholds import ITEM_LIMITS
from genx_metric.detection.leaks.lexicon import DATA, Floats
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.encoders import Encoder
from genx_metric.encoders.base import Vectors
from genx_metric.kernels.native import Int32s, Int64s, first_bit, flat_kernel, get
from genx_metric.text.cleaning import clean, replace_surrogates

_LANES, _MOST_LEAVES = 256, 32

Features = dict[str, NDArray[Any]]
Tree = float | Sequence[Any]
"""A leaf's log-odds, or [feature, threshold, the tree up to the threshold, the tree above it]."""

_REMEMBERED = 20_000
_PAIRS_AT_ONCE = 2000


class _Nodes(NamedTuple):
    """The splits of all trees. A tree's are a multiple of four, and its `values` are a row."""

    offsets: Int64s
    columns: Int32s
    thresholds: Floats
    masks: NDArray[np.uint32]
    """A bit for each leaf that a pair above the threshold can still reach."""
    values: Floats


class Forest(NamedTuple):
    """Gradient-boosted decision trees of up to 32 leaves, read from plain lists.

    As in QuickScorer (Lucchese et al. 2015), every split is tested, and rules some leaves out. The
    first leaf that is left is the pair's. That needs no branch, so many pairs are tested at once.
    """

    names: tuple[str, ...]
    nodes: _Nodes

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Forest":
        names, splits, offsets = dict[str, int](), list[tuple[int, float, int]](), [0]
        values = np.zeros((len(trees), _MOST_LEAVES), np.float32)

        def add(node: Any, leaves: list[float]) -> None:
            if not isinstance(node, list | tuple):
                leaves.append(node)
                return
            first = len(leaves)
            add(node[2], leaves)
            below = 2 ** len(leaves) - 2**first
            splits.append((names.setdefault(node[0], len(names)), node[1], 2**32 - 1 - below))
            add(node[3], leaves)

        for tree, row in zip(trees, values, strict=True):
            add(tree, leaves := list[float]())
            row[: len(leaves)] = leaves
            splits += [(0, np.inf, 0)] * (-len(splits) % 4)
            offsets.append(len(splits))
        columns, thresholds, masks = np.array(splits).T
        arrays = columns.astype(np.int32), thresholds.astype(np.float32), masks.astype(np.uint32)
        return cls((*names,), _Nodes(np.array(offsets, np.int64), *arrays, values))

    def log_odds(self, features: Mapping[str, NDArray[Any]]) -> Floats:
        """The sum of the trees' leaves, for each pair.

        >>> Forest.of([["size", 2.5, -1.0, 1.0], 0.5]).log_odds({"size": np.array([2, 3])}).tolist()
        [-0.5, 1.5]
        """
        count = len(features[self.names[0]])
        # Rows whose length is a power of two would compete for the same lines of the cache.
        matrix, sums = np.empty((len(self.names), count | 16), np.float32), np.zeros(count, "f")
        for row, name in zip(matrix, self.names, strict=True):
            row[:count] = features[name]
        _add_leaves(matrix, self.nodes, np.empty(_LANES, np.uint32), sums)
        return sums


@flat_kernel
def _add_leaves(matrix: Floats, nodes: _Nodes, lanes: NDArray[np.uint32], sums: Floats) -> None:
    offsets, columns, limits, masks, values = nodes
    every = np.uint32(2**32 - 1)
    for first in range(0, len(sums), _LANES):
        own = sums[first : first + _LANES]
        for tree in range(len(values)):
            for lane in range(len(own)):
                lanes[lane] = every
            for n in range(offsets[tree], offsets[tree + 1], 4):
                a, b = matrix[columns[n]][first:], matrix[columns[n + 1]][first:]
                c, d = matrix[columns[n + 2]][first:], matrix[columns[n + 3]][first:]
                tests = limits[n], limits[n + 1], limits[n + 2], limits[n + 3]
                left = masks[n], masks[n + 1], masks[n + 2], masks[n + 3]
                for lane in range(len(own)):
                    lanes[lane] &= (
                        (left[0] if a[lane] > tests[0] else every)
                        & (left[1] if b[lane] > tests[1] else every)
                        & (left[2] if c[lane] > tests[2] else every)
                        & (left[3] if d[lane] > tests[3] else every)
                    )
            leaves = values[tree]
            for lane in range(len(own)):
                own[lane] += leaves[np.uint64(first_bit(get(lanes, lane)))]


class GraderStage(NamedTuple):
    """The log-odds that a pair is at least a variant, and that it is the same."""

    variant: Forest
    same: Forest

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> "GraderStage":
        return cls(Forest.of(saved["variant"]), Forest.of(saved["same"]))


class Grader(NamedTuple):
    screen: Forest
    """Above 0 for a chain that is worth its window and its features."""
    words: GraderStage
    encoders: dict[str, GraderStage]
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
    encoders = {name: GraderStage.of(own) for name, own in saved["encoders"].items()}
    content = repr((saved, astuple(LEAK_LIMITS), astuple(ITEM_LIMITS))).encode() + tables
    return Grader(
        Forest.of(saved["screen"]),
        GraderStage.of(saved["words"]),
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
        is_prose = features["item_maths"] < limits.quoted_maths
        is_copy |= (features["is_passage"] | is_document) & is_prose & (run >= limits.quoted_tokens)
    return np.where(is_copy, np.maximum(log_odds, limits.certain_log_odds), log_odds)


def is_promising(screen: Forest, chains: Features) -> Mask:
    """A copy, whole or of a long stretch, is never screened out."""
    is_copy = (
        np.maximum(chains["chain_share"], chains["item_share"]) >= LEAK_LIMITS.unscreened_share
    )
    is_copy |= chains["chain_weight"] >= LEAK_LIMITS.unscreened_weight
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


def is_same(features: Features) -> Mask:
    """Whether a pair gets the higher grade."""
    return chances(features)[1] >= LEAK_LIMITS.same_chance


def doubts(features: Features) -> Floats:
    """The chance that a pair's grade is wrong, be it "same", "variant" or none."""
    variant, same = chances(features)
    graded = np.where(is_same(features), same, variant - same)
    return 1 - np.where(is_leak(features), graded, 1 - variant)


def needs_encoder(features: Features) -> Mask:
    """The questions that are worth encoding, which is by far the dearest step."""
    (variant, same), limits = chances(features), LEAK_LIMITS
    low, high = limits.doubt
    is_sure = (variant > high) & ((same > high) | (same < low))
    return (variant >= low) & ~is_sure & (features["is_passage"] + features["is_answer"] == 0)


def chance(log_odds: NDArray[Any]) -> Floats:
    return (1 / (1 + np.exp(-log_odds.astype(float)))).astype(np.float32)


class SecondOpinion:
    """What an encoder's cosine adds to the grade of a pair that is in doubt."""

    def __init__(self, encoder: Encoder, stage: GraderStage) -> None:
        self._encoder, self._stage = encoder, stage
        self._vectors: dict[str, Vectors] = {}

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_vectors": {}}

    def applied(
        self,
        found: Features,
        asked: Integers,
        texts: Sequence[tuple[str, str]],
        *,
        near_misses: bool,
    ) -> Features:
        """The features, with new log-odds for some pairs of texts.

        The trees rise with the cosine. So a pair that is no leak at a cosine of 1 is not encoded,
        unless the chances of `near_misses` are wanted.
        """
        known = np.flatnonzero([can_read(self._encoder, text) for text, _ in texts])
        own = {name: column[asked[known]] for name, column in found.items()}
        own["cosine"] = np.ones(len(known), np.float32)
        may_leak = np.flatnonzero(is_leak(own | self._log_odds(own)) | near_misses)
        pairs = [texts[n] for n in known[may_leak]]
        own["cosine"][may_leak] = cosines(self._encoder, pairs, self._vectors)
        changed = {name: found[name].copy() for name in GraderStage._fields}
        for name, column in self._log_odds(own).items():
            changed[name][asked[known]] = column
        return found | changed

    def _log_odds(self, found: Features) -> Features:
        stage = self._stage._asdict()
        return {name: found[name] + forest.log_odds(found) for name, forest in stage.items()}


def cosines(
    encoder: Encoder, pairs: Sequence[tuple[str, str]], known: dict[str, Vectors]
) -> Floats:
    """Rounded, since a vector's last digits vary with the batch that it was encoded in."""
    found = np.empty(len(pairs), np.float32)
    for block in blocks(len(pairs), _PAIRS_AT_ONCE):
        texts = [_prepared(text) for pair in pairs[block] for text in pair]
        own = {text: known.get(text) for text in texts}
        if new := [text for text, vector in own.items() if vector is None]:
            own.update(encoded := dict(zip(new, encoder.encode(new, lambda _: None), strict=True)))
            if len(known) > _REMEMBERED:
                known.clear()
            known.update(encoded)
        vectors = np.array([own[text] for text in texts])
        found[block] = np.round((vectors[::2] * vectors[1::2]).sum(axis=1), 2)
    return found


def _prepared(text: str) -> str:
    most = LEAK_LIMITS.encoded_chars
    return clean(replace_surrogates(text[: 2 * most]))[:most]


def can_read(encoder: Encoder, text: str) -> bool:
    """Whether an encoder's cosine means anything for a text."""
    is_latin = len(text.encode(errors="replace")) < LEAK_LIMITS.latin_bytes * len(text)
    return is_latin or not encoder.info.capabilities.english_only
