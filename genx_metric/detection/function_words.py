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
    english, *others = (own & listed for listed in _lists())
    best = max(others, key=len)
    return own & ORDINARY_WORDS | (best if len(best) > len(english) else frozenset())


@cache
def _lists() -> list[frozenset[str]]:
    """English comes first. It only tells the language, since its list has many content words."""
    languages = sorted(stop_words.AVAILABLE_LANGUAGES, key=lambda name: (name != "english", name))
    return [frozenset(map(fold, stop_words.get_stop_words(name))) for name in languages]
