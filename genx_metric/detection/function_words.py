"""A text's function words (stop words), in whichever language it is written."""

from collections.abc import Collection
from functools import cache

import stop_words

from genx_metric.detection.item_words import ORDINARY_WORDS
from genx_metric.text.cleaning import fold


def function_words(words: Collection[str]) -> frozenset[str]:
    """Those of some folded words that the language which claims most of them lists.

    >>> sorted(function_words("wir haben dem nachbarn eine leiter geliehen".split()))
    ['dem', 'eine', 'haben', 'wir']
    """
    own = frozenset(words)
    language = language_of(own)
    return own & ORDINARY_WORDS | (own & _lists()[language] if language != "en" else frozenset())


def language_of(words: Collection[str]) -> str:
    """The code of the language that lists most of some folded words. English wins a tie."""
    own = frozenset(words)
    return max(_lists(), key=lambda code: len(own & _lists()[code]))


@cache
def _lists() -> dict[str, frozenset[str]]:
    """English comes first. It only tells the language, since its list has many content words."""
    names = sorted(stop_words.LANGUAGE_MAPPING.items(), key=lambda own: (own[0] != "en", own[1]))
    return {code: frozenset(map(fold, stop_words.get_stop_words(name))) for code, name in names}
