"""Whether a text says what one corpus passage says, in other words.

The text is compared with the best passage of each of its likeliest sources, and a logistic
regression weighs the features of each pair. `scripts.fit_rephrasing` fits it. A stem weighs the
square of its rarity.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import nlargest
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rapidfuzz.distance import LCSseq

from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import CorpusView, Excerpt, Match
from genx_metric.detection.findings import Finding
from genx_metric.detection.reasons import SharedTerms, TextReason
from genx_metric.detection.wording import Wording
from genx_metric.text.cleaning import blank, mask
from genx_metric.text.code import code_similarity
from genx_metric.text.secret_patterns import masked_patterns
from genx_metric.text.secrets import find_secrets, secrets_to_mask
from genx_metric.text.tokens import folded_words
from genx_metric.text.words import ORDINARY_WORDS, function_words, is_number, stem

LEXICAL = "lexical"
"""The weights for an encoder whose scale of cosines is unknown, and for TF-IDF."""
CODE = "code"
"""The weights for code, under any encoder."""

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_WORDS_SHOWN = 6
_SCORE_SCALE = 6
_TOO_LITTLE_EVIDENCE = 0.4

# These define the features. A change alters what the weights mean: fit them again.
_MOST_WORDS = 2000
_RIVALS = 3
_USUAL_SHARE, _USUAL_CODE_SIMILARITY = 0.2, 0.4
_FUNCTION_WORD_WEIGHT = 0.2
_SAME_PASSAGE, _SAME_FAMILY = 0.85, 0.7
_TRIMMED_SHARE = 0.95
_SHORT_WORDS, _LONG_WORDS = 20, 60
_RETOLD_SENTENCES, _AS_NEAR = 4, 0.05
_SAME_TOPIC_COSINE = 0.55
_SPARSE_DISTANCE = 0.55


@dataclass(frozen=True)
class ComparedPassage:
    """A passage of the corpus document at `row`, beside a text."""

    row: int
    stems: Mapping[str, float]
    """Its stems, with their weights."""
    features: dict[str, float]
    """By name:

    stems, evidence: The share of the text's stems that it has, and the logarithm of their weight.
    code: How alike the two are as code tokens.
    order: The share of the text's stems that follow it in order.
    same_numbers, new_numbers, lost_numbers: The numbers of both, of the text alone, and its own.
    fragment, long: Whether a short text matches only part of a document, and the text's length.
    reverse_cosine, cosine: The best cosine in the text of each of its sentences, and the mean of
        both directions.
    retold: How far four sentences or more follow its own, one for one and in order, each as near
        as any in the corpus.
    crowding: How near even the tenth neighbours are.
    NAME_margin: A feature less its mean over the three best other passages, duplicates aside.
    """


class Rephrasing(NamedTuple):
    """The finding for a text's likeliest passage, and how much of the text others have too."""

    finding: Finding
    rival_share: float = 0.0


def judge_rephrasing(
    match: Match, view: CorpusView, sources: Sequence[int], wording: Wording, limits: Thresholds
) -> Rephrasing:
    """Compare a text with its likeliest sources."""
    has_cosines = match.vectors is not None and view.encoder_name in limits.rephrasing
    weights = limits.rephrasing[
        CODE if match.is_code else view.encoder_name if has_cosines else LEXICAL
    ]
    text = StemmedText(match, wording.weights)
    if not (passages := text.compare(view, sources, vectors="cosine_margin" in weights)):
        return Rephrasing(Finding(0.0))
    best = max(passages, key=lambda passage: _log_odds(passage.features, weights))
    score = _copy_score(_log_odds(best.features, weights))
    rival_share = _rival_share(best, passages)
    least_words = limits.rephrased_code_words if match.is_code else limits.rephrased_words
    shared_weight = math.expm1(best.features["evidence"])
    least_content = 1 if "cosine_margin" in weights else limits.rephrased_content_words
    shares_content = len(text.content & best.stems.keys()) >= least_content
    is_retold = best.features.get("retold") == 1
    shares_enough = shared_weight >= limits.rephrased_weight and shares_content
    if len(text.stems) < least_words or not (shares_enough or is_retold):
        score = min(score, _TOO_LITTLE_EVIDENCE)
    if score < 0.5:
        return Rephrasing(Finding(score), rival_share)
    words = {best.row: sum(own in best.stems for own in text.stems)}
    terms = _shared_terms(text, best, view.text(best.row))
    if wording.weights[wording.copied].sum() >= limits.edited_copy_share * wording.weights.sum():
        reason = TextReason.EDITED_COPY(terms=terms)
        return Rephrasing(Finding(score, "edited", reason, words, "rephrasing"), rival_share)
    reason = (TextReason.REPHRASED if shares_enough else TextReason.RETOLD)(terms=terms)
    return Rephrasing(Finding(score, "rephrased", reason, words, "rephrasing"), rival_share)


def _log_odds(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """0 or more for a rephrasing."""
    return math.fsum(w * (1 if name == "bias" else features[name]) for name, w in weights.items())


def _copy_score(log_odds: float) -> float:
    """A copy score that rises slowly, so that copied wording ranks above most rephrasing."""
    if log_odds < 0:
        return 1 / (1 + math.exp(min(-log_odds / 2, 700)))
    return 0.5 + 0.3 * log_odds / (log_odds + _SCORE_SCALE)


class StemmedText:
    """The stems of a text's words, but for those whose `rarities` are 0."""

    def __init__(self, match: Match, rarities: NDArray[np.float64]) -> None:
        self.match = match
        words, self.spans = folded_words(mask(match.text))
        counted = rarities[: min(len(words), _MOST_WORDS)] > 0
        self.positions = np.flatnonzero(counted).tolist()
        self.stems = [stem(words[position]) for position in self.positions]
        own = [words[position] for position in self.positions]
        self._function_words = function_words(own) | ORDINARY_WORDS
        self.weights = self._weigh(own, rarities[self.positions])
        self.content = {stem(word) for word in own if word not in self._function_words}
        self.sizes = np.array([counted[s.start : s.end].sum() for s in match.sentences], np.float32)

    def _weigh(self, words: Sequence[str], rarities: NDArray[np.float64]) -> dict[str, float]:
        """In a tiny corpus every word looks rare, so function words have a weight of their own."""
        return {
            stem(word): min(weight, _FUNCTION_WORD_WEIGHT if word in self._function_words else 1)
            for word, weight in zip(words, (rarities**2).tolist(), strict=True)
        }

    def compare(
        self, view: CorpusView, sources: Sequence[int], *, vectors: bool
    ) -> list[ComparedPassage]:
        """A passage of each source, with its margins over the others."""
        if not self.sizes.any():
            return []
        found = ((row, self._excerpt(view, row, vectors)) for row in sources)
        passages = [self._passage(view, row, excerpt) for row, excerpt in found if excerpt]
        # A tiny corpus has too few rivals, so those that it lacks get the usual values.
        evidence = math.log1p(_USUAL_SHARE * math.fsum(self.weights.values()))
        by_chance = {"stems": _USUAL_SHARE, "evidence": evidence, "code": _USUAL_CODE_SIMILARITY}
        for own in passages:
            rivals = [p.features for p in passages if not _is_duplicate(own.stems, p.stems)]
            for name, usual in by_chance.items():
                best = sorted((rival[name] for rival in rivals), reverse=True) + [usual] * _RIVALS
                own.features[f"{name}_margin"] = own.features[name] - fmean(best[:_RIVALS])
            if "cosine" in own.features:
                # Where a corpus has one document a topic, a lead over the others proves nothing.
                cosines = [rival.get("cosine", 0) for rival in rivals]
                best = nlargest(_RIVALS, cosines + [_SAME_TOPIC_COSINE] * _RIVALS)
                own.features["cosine_margin"] = own.features["cosine"] - fmean(best)
        return passages

    def _excerpt(self, view: CorpusView, row: int, vectors: bool) -> Excerpt | None:
        """The part of a document around the place where most of the text's neighbours stand."""
        anchors = []
        for sentence, size in zip(self.match.sentences, self.sizes.tolist(), strict=True):
            if size and (
                near := next((n for n in sentence.neighbors if row in n.occurrences), None)
            ):
                lead = sentence.neighbors[-1].distance - near.distance
                anchors.append((*near.occurrences[row][4:], lead + 0.01))
        if not anchors:
            return None
        starts, ends, leads = np.array(anchors).T
        reach = round(1.5 * len(self.stems))
        gaps = np.abs(starts[:, None] - starts) / reach
        best = (np.where(gaps <= 1, 2 - gaps, 0) @ leads).argmax()
        return view.excerpt(
            row, int(starts[best]) - reach, int(ends[best]) + reach, vectors=vectors
        )

    def _window(self, sentences: Sequence[tuple[int, int]], stems: list[str]) -> slice:
        """The sentences in a row, up to twice the text's length, that have most of its stems."""
        size = 2 * len(self.stems)
        if len(stems) <= size:
            return slice(0, len(sentences))
        shared = [self.weights.keys() & stems[start:end] for start, end in sentences]
        best, window, last = -1.0, slice(0, 1), 0
        for first, (start, _) in enumerate(sentences):
            last = max(last, first + 1)
            while last < len(sentences) and sentences[last][1] - start <= size:
                last += 1
            if (weight := self._weight(shared[first:last])) > best:
                best, window = weight, slice(first, last)
            if last == len(sentences):
                break
        return self._trimmed(shared, window, best)

    def _trimmed(self, shared: Sequence[set[str]], window: slice, weight: float) -> slice:
        """A window without the sentences at its ends that add next to nothing."""
        while window.stop - window.start > 1:
            shorter = slice(window.start + 1, window.stop), slice(window.start, window.stop - 1)
            weights = [self._weight(shared[own]) for own in shorter]
            if max(weights) < _TRIMMED_SHARE * weight:
                break
            window = shorter[weights.index(max(weights))]
        return window

    def _weight(self, shared: Sequence[set[str]]) -> float:
        return math.fsum(map(self.weights.__getitem__, set().union(*shared)))

    def _passage(self, view: CorpusView, row: int, excerpt: Excerpt) -> ComparedPassage:
        match, length = self.match, len(self.stems)
        stems = [*map(stem, excerpt.words)]
        window = self._window(excerpt.sentences, stems)
        sentences = excerpt.sentences[window]
        words = slice(sentences[0][0], sentences[-1][1])
        stems, weights = stems[words], self._weigh(excerpt.words[words], excerpt.rarities[words])
        shared = math.fsum(self.weights[own] for own in self.weights.keys() & weights.keys())
        numbers = [own in weights for own in self.weights if is_number(own)]
        their_numbers = [own in self.weights for own in weights if is_number(own)]
        rest = math.log(max(1, excerpt.field_words / max(1, len(stems))))
        features = {
            "stems": shared / math.fsum(self.weights.values()),
            "evidence": math.log1p(shared),
            "order": LCSseq.similarity(self.stems, stems) / length,
            "same_numbers": math.log1p(sum(numbers)),
            "new_numbers": numbers.count(False) / (len(numbers) + 1),
            "lost_numbers": their_numbers.count(False) / (len(their_numbers) + 1),
            "fragment": min(1, rest) * min(1, _SHORT_WORDS / length),
            "long": min(1, length / _LONG_WORDS),
            "code": code_similarity(match.text, view.text(row)) if match.is_code else 0.0,
        }
        if excerpt.vectors is not None and match.vectors is not None:
            cosines = match.vectors.astype(float) @ excerpt.vectors[window].T
            sizes = [max(1, end - start) for start, end in sentences]
            farthest = [sentence.neighbors[-1].distance for sentence in match.sentences]
            reverse = features["reverse_cosine"] = _mean(cosines.max(axis=0), sizes)
            features["cosine"] = (_mean(cosines.max(axis=1), self.sizes) + reverse) / 2
            nearest = np.array([sentence.neighbors[0].distance for sentence in match.sentences])
            is_nearest = 1 - cosines.max(axis=1) <= nearest + _AS_NEAR
            partners = np.where(is_nearest, cosines.argmax(axis=1), -1)[self.sizes > 0]
            features["retold"] = _retold(partners.tolist(), len(sizes))
            crowding = max(0, _SPARSE_DISTANCE - _mean(farthest, self.sizes))
            features["crowding"] = crowding * features["long"]
        return ComparedPassage(row, weights, features)


def _retold(partners: list[int], count: int) -> float:
    """How far a text's sentences follow a passage's, one for one and in order.

    Up to three of four may do so by chance, and count for nothing.
    """
    followed = LCSseq.similarity(partners, range(count))
    share = (followed - 1) / max(len(partners), count, _RETOLD_SENTENCES)
    return float(np.interp(share, [0.5, 0.75], [0, 1]))


def _mean(values: ArrayLike, weights: ArrayLike) -> float:
    return float(np.dot(values, weights) / np.sum(weights))


def _rival_share(passage: ComparedPassage, passages: Sequence[ComparedPassage]) -> float:
    """How much of the text the likeliest other passages have, this one's near-copies aside."""
    others = (p for p in passages if _likeness(passage.stems, p.stems) < _SAME_FAMILY)
    shares = sorted((other.features["stems"] for other in others), reverse=True)
    return fmean([*shares, *[_USUAL_SHARE] * _RIVALS][:_RIVALS])


def _is_duplicate(first: Mapping[str, float], second: Mapping[str, float]) -> bool:
    """A duplicate of the source is no rival to it, but its template with other numbers is."""
    if _likeness(first, second) < _SAME_PASSAGE:
        return False
    return not any(map(is_number, first.keys() ^ second.keys()))


def _likeness(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    """The Jaccard index of two passages' stems."""
    shared = len(first.keys() & second.keys())
    return shared / max(1, len(first) + len(second) - shared)


@lru_cache(16)
def _stems_of_secrets(text: str, patterns: tuple[tuple[str, str], ...]) -> frozenset[str]:
    secrets = " ".join(text[start:end] for start, end, _ in find_secrets(text, dict(patterns)))
    return frozenset(map(stem, folded_words(secrets)[0]))


def _shared_terms(text: StemmedText, passage: ComparedPassage, source: str) -> SharedTerms:
    """The numbers, names and rare words that the two share, as the text spells them."""
    whole = text.match.text
    public = blank(whole, [secret[:2] for secret in secrets_to_mask(whole)])
    # Only the source may have the label that shows a word to be a secret.
    shown = passage.stems.keys() - _stems_of_secrets(source, (*masked_patterns().items(),))
    spelt: dict[str, str] = {}
    for position, own in zip(text.positions, text.stems, strict=True):
        if own in shown and (word := public[slice(*text.spans[position])].strip()):
            spelt.setdefault(own, word)
    written = {found.start(): found[0] for found in _NUMBER.finditer(public)}
    starts = {text.spans[at][0]: own for at, own in zip(text.positions, text.stems, strict=True)}
    shared = (number for start, number in written.items() if starts.get(start) in shown)
    numbers = [*dict.fromkeys(shared)][:_WORDS_SHOWN]
    others = [own for own in spelt if not is_number(own) and text.weights[own] >= 0.5]
    others.sort(
        key=lambda own: (
            not spelt[own].istitle() or len(own) < 4,
            -text.weights[own],
            -len(spelt[own]),
        )
    )
    return SharedTerms(numbers, [spelt[own] for own in others[:_WORDS_SHOWN]])
