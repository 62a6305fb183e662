"""How a leak's wording relates to its item's, as a kind and in a sentence. It decides no grade."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.reasons import ItemPart, Reason, RowReason, SharedWords
from genx_metric.results.documents import CopyKind
from genx_metric.text.words import LocatedWords, content_words

WORDING_FEATURES = (
    *("item_tokens", "longest_run", "item_token_disorder", "row_token_disorder", "code_share"),
    "options_near",
    *("item_lost_numbers", "row_lost_numbers"),
)
_LONG_RUN = 20
_NAMED_WORDS, _NAMED_LETTERS = 3, 20


def is_rephrased(features: Mapping[str, Any]) -> Any:
    """For one pair or for many, whether it keeps too little for an edited copy: of its words in
    order, of its options, or of its code."""
    kept = 1 - np.minimum(features["item_token_disorder"], 2 * features["row_token_disorder"] + 0.3)
    kept = np.maximum(kept, features["options_near"])
    is_edited = np.maximum(kept, features["code_share"]) >= LEAK_LIMITS.edited_share
    return ~is_edited & (features["longest_run"] < _LONG_RUN)


def wording(
    features: Mapping[str, float], part_kind: int, text: str, window: str
) -> tuple[CopyKind, Reason]:
    """The kind and the reason, for a part's text and a row's window."""
    part, count = ItemPart(part_kind), int(features["item_tokens"])
    if features["longest_run"] == count:
        return "verbatim", RowReason.VERBATIM(part=part, tokens=count)
    has_new_numbers = features["item_lost_numbers"] and features["row_lost_numbers"]
    if is_rephrased(features):
        why = RowReason.REPHRASED_NUMBERS if has_new_numbers else RowReason.REPHRASED
        return "rephrased", why(part=part, words=_shared(text, window))
    kept = 1 - features["item_token_disorder"]
    if features["code_share"] > max(kept, LEAK_LIMITS.edited_share):
        return "edited", RowReason.RENAMED_CODE(share=features["code_share"])
    if kept == 1:
        return "edited", RowReason.WORDS_ADDED(part=part)
    why = RowReason.EDITED_NUMBERS if has_new_numbers else RowReason.EDITED
    return "edited", why(part=part, share=min(kept, 0.99))


def _shared(text: str, window: str) -> SharedWords:
    """The longest words that both have. None of them can be a key or a phone number."""
    own, others = LocatedWords.of(text), set(content_words(LocatedWords.of(window).words))
    found = {
        word: text[start:end]
        for word, (start, end) in zip(own.words, own.spans, strict=True)
        if word in others and word.isalpha() and 1 < len(word) <= _NAMED_LETTERS
    }
    return SharedWords(sorted(found.values(), key=len, reverse=True)[:_NAMED_WORDS])
