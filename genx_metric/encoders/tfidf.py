"""TF-IDF over words and word pairs: sparse, exact, and with nothing to download."""

from collections import Counter
from itertools import pairwise
from typing import Any

from genx_metric.encoders.base import Advance, Encoder, EncoderInfo
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.tokens import folded_words


def _needs_a_corpus(sentences: list[str], advance: Advance) -> Any:
    raise TypeError("TF-IDF vectors come from a TfidfSpace, which is fitted to a corpus.")


TFIDF = Encoder(EncoderInfo("tfidf", "tfidf", "1"), _needs_a_corpus)


def terms(sentence: str) -> Counter[str]:
    """A sentence's words and pairs of words, with how often it has each."""
    sentence = replace_surrogates(sentence)
    words = folded_words(sentence)[0]
    # A pre-split sentence may have no words, and still needs a direction.
    return Counter([*words, *map(" ".join, pairwise(words))] or [f" {sentence}"])
