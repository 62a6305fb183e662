"""Whether a text says what one corpus passage says, in other words.

A logistic regression weighs the features of the text beside each passage.
scripts/fit_rephrasing.py fits it, and docs/verdicts.md explains it.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import CorpusView, Match
from genx_metric.detection.finding import Finding
from genx_metric.detection.passages import Passage, StemmedText, formulaic_share, is_number, stem
from genx_metric.detection.reasons import SharedTerms, TextReason
from genx_metric.detection.wording import Wording
from genx_metric.text.cleaning import blank
from genx_metric.text.secrets import find_secrets
from genx_metric.text.tokens import folded_words

LEXICAL = "lexical"
"""The weights for an encoder whose scale of cosines is unknown, and for TF-IDF."""
CODE = "code"
"""The weights for code, under any encoder."""

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_WORDS_SHOWN = 6
_SCORE_SCALE = 6
_TOO_LITTLE_EVIDENCE = 0.4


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
    best = max(passages, key=lambda passage: log_odds(passage.features, weights))
    score = rephrasing_score(log_odds(best.features, weights))
    rival_share = formulaic_share(best, passages)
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


def log_odds(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """0 or more for a rephrasing."""
    return math.fsum(w * (1 if name == "bias" else features[name]) for name, w in weights.items())


def rephrasing_score(log_odds: float) -> float:
    """A copy score that rises slowly, so that copied wording ranks above most rephrasing."""
    if log_odds < 0:
        return 1 / (1 + math.exp(min(-log_odds / 2, 700)))
    return 0.5 + 0.3 * log_odds / (log_odds + _SCORE_SCALE)


@lru_cache(16)
def _stems_of_secrets(text: str) -> frozenset[str]:
    secrets = " ".join(text[start:end] for start, end, _ in find_secrets(text))
    return frozenset(map(stem, folded_words(secrets)[0]))


def _shared_terms(text: StemmedText, passage: Passage, source: str) -> SharedTerms:
    """The numbers, names and rare words that the two share, as the text spells them."""
    whole = text.match.text
    public = blank(whole, [secret[:2] for secret in find_secrets(whole)])
    # Only the source may have the label that shows a word to be a secret.
    shown = passage.stems.keys() - _stems_of_secrets(source)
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
