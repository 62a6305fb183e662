"""The fitted grader of translations: three logistic regressions over a pair's features.

The screen weighs concepts and numbers. For a pair that passes it, the encoder gives a cosine, and
each word piece is matched with the nearest on the other side, as in BERTScore, to measure what
either text lacks. `scripts.fit_translation_grader` writes `data/grader.json`.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric.detection.leaks.lexicon import Floats
from genx_metric.detection.translations.candidates import Candidate
from genx_metric.detection.translations.dictionary import DATA, PATH
from genx_metric.detection.translations.languages import is_known
from genx_metric.detection.translations.limits import TRANSLATION_LIMITS
from genx_metric.detection.translations.numbers import Agreement, compare, numbers_in
from genx_metric.encoders.base import Vectors
from genx_metric.encoders.minilm import multilingual

PairFeatures = dict[str, float]

_SIZES = 8, 48
"""Length adds no evidence beyond these many pieces, which is where the fitted pairs end."""
_WORST_SHARE = 0.15
_DIGITS = re.compile(r"\d+")
_NUMBERS_IN_WORDS, _MOST_IN_WORDS = 3, 100
_NO_DIFFERENCE = {"changed_numbers": 0.0, "odd_numbers": 0.0}
_QUESTION_MARK = re.compile(r"[?？؟]|[\u0386-\u03ce] ?[;\u037e]|[かう吗呢]。")
"""Greek writes it as a semicolon, and Thai has none."""

_numbers_in = lru_cache(2**14)(numbers_in)


class Encoded(NamedTuple):
    """A text, as the encoder reads it."""

    embedding: Vectors
    pieces: NDArray[np.float16]
    """Each piece's vector less the embedding, which would make all of them alike."""
    weights: Floats
    """They add up to 1, and are higher for rare pieces."""


class Regression(NamedTuple):
    intercept: float
    weights: Mapping[str, float]

    def log_odds(self, features: PairFeatures) -> float:
        return self.intercept + sum(w * features[name] for name, w in self.weights.items())


class TranslationGrader(NamedTuple):
    screen: Regression
    variant: Regression
    same: Regression
    """For a pair that is at least a variant, and whose numbers have not changed."""
    digest: str


@cache
def translation_grader() -> TranslationGrader:
    text = (DATA / "grader.json").read_bytes()
    saved = json.loads(text)
    content = repr((saved, astuple(TRANSLATION_LIMITS), multilingual.INFO)).encode()
    screen, variant, same = (Regression(**saved[name]) for name in ("screen", "variant", "same"))
    return TranslationGrader(
        screen, variant, same, xxhash.xxh32_hexdigest(content + PATH.read_bytes())
    )


def agreement(pair: Candidate) -> Agreement:
    original = pair.original
    own = _numbers_in(original.text, original.language)
    return compare(own, _numbers_in(pair.text, pair.language))


def word_features(pair: Candidate) -> PairFeatures:
    """Those that need no model."""
    shared, lost, new, odd = agreement(pair)
    values = {min(a.readings & b.readings) for a, b in shared if a.is_firm or b.is_firm}
    evidence, changed = _evidence(values), min(lost, new)
    return _plain_features(pair) | {
        "shared_numbers": evidence,
        "net_numbers": evidence / (1 + changed + odd / 2),
        "changed_numbers": changed / (len(shared) + changed or 1),
        "odd_numbers": odd / (len(shared) + max(lost, new) + 1),
    }


def may_pass(screen: Regression, pair: Candidate) -> bool:
    """Whether a pair could be promising if its numbers agreed, as far as its digits leave open.

    Most cannot, and so their numbers need not be read.
    """
    own, digits = _numbers_in(pair.original.text, pair.original.language), _digits(pair.text)
    values = {min(n.readings) for n in own if digits or min(n.readings) <= _MOST_IN_WORDS}
    evidence = _evidence(sorted(values, reverse=True)[: digits + _NUMBERS_IN_WORDS])
    best = {"shared_numbers": evidence, "net_numbers": evidence}
    return is_promising(screen, _plain_features(pair) | best | _NO_DIFFERENCE)


def _plain_features(pair: Candidate) -> PairFeatures:
    lengths, concepts = (length_of(pair.original.text), pair.length), math.log(pair.cosine)
    size = math.log(min(max(min(lengths), _SIZES[0]), _SIZES[1]) / _SIZES[0])
    asks = _asks(pair.original.text)
    lost_question = asks and not _asks(pair.text) and pair.language != "th"
    return {
        "size": size,
        "concepts": concepts,
        "concepts_by_size": concepts * size,
        "length_gap": abs(math.log(lengths[0] / lengths[1])),
        "is_cheap": asks and not lost_question and max(lengths) <= TRANSLATION_LIMITS.short_pieces,
        "lost_question": lost_question,
        "is_weak": is_weak(pair),
    }


def _evidence(values: Iterable[float]) -> float:
    """Small numbers agree by chance."""
    return math.log1p(min(6, sum(0.5 if v <= 5 else 1 if v <= 12 else 1.5 for v in values)))


@lru_cache(2**10)
def _digits(text: str) -> int:
    return len(_DIGITS.findall(text))


def is_weak(pair: Candidate) -> bool:
    """Whether the encoder lacks either language."""
    return not (is_known(pair.language) and is_known(pair.original.language))


def ends_alike(pair: Candidate) -> bool:
    """Whether both texts end with a question, or neither does, as far as their marks tell."""
    item, row = (bool(_QUESTION_MARK.search(text[-3:])) for text in (pair.original.text, pair.text))
    return item == row or not _asks(pair.text)


def is_promising(screen: Regression, words: PairFeatures) -> bool:
    """Whether a pair is worth encoding."""
    limits = TRANSLATION_LIMITS
    least = limits.short_screen_chance if words["is_cheap"] else limits.screen_chance
    return chance(screen.log_odds(words)) >= least


def encoded_features(words: PairFeatures, item: Encoded, row: Encoded) -> PairFeatures:
    """Rounded, since a vector's last digits vary with the batch that it was encoded in."""
    cosines = item.pieces.astype(np.float32) @ row.pieces.astype(np.float32).T
    sides = (cosines.max(axis=1), item.weights), (cosines.max(axis=0), row.weights)
    means = [float(best @ weights) for best, weights in sides]
    found = {
        "cosine": float(item.embedding @ row.embedding),
        "matched": sum(means) / 2,
        "matched_gap": abs(means[0] - means[1]),
        "worst": sum(_worst(*side) for side in sides) / 2,
    }
    found["weak_cosine"] = found["cosine"] * words["is_weak"]
    return words | {name: round(value, 3) for name, value in found.items()}


def encode(texts: Sequence[str]) -> list[Encoded]:
    pieces, offsets = multilingual.pieces_of(texts)
    parts = [own[: multilingual.MOST_PIECES] for own in np.split(pieces, offsets[1:-1])]
    parts = [own if len(own) else np.zeros(1, np.int32) for own in parts]
    found = []
    for own, states in zip(parts, multilingual.piece_vectors(parts), strict=True):
        mean, rarity = (
            states.mean(axis=0),
            -np.array(multilingual.tokenizer().get_score(own.tolist())),
        )
        weights = np.clip(rarity - 6, 0.2, 5).astype(np.float32)
        vectors = _unit(states[1:-1] - mean).astype(np.float16)
        found.append(Encoded(_unit(mean), vectors, weights / weights.sum()))
    return found


def chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@lru_cache(2**14)
def _asks(text: str) -> bool:
    return bool(_QUESTION_MARK.search(text))


@lru_cache(2**14)
def length_of(text: str) -> int:
    return max(1, len(multilingual.pieces_of([text])[0]))


def _unit(vectors: Vectors) -> Vectors:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _worst(best: Floats, weights: Floats) -> float:
    """The mean over the share of a text's weight that is matched worst."""
    order = np.argsort(best)
    taken = np.diff(np.minimum(weights[order].cumsum(), _WORST_SHARE), prepend=0)
    return float(best[order] @ taken) / _WORST_SHARE
