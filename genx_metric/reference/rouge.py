"""ROUGE as evaluate defines it: F1 against the best reference, for each type separately.

evaluate's tokenizer sees only a-z and 0-9. It is used for a pair of texts in Latin script, and any
other pair is cut into Unicode words, or into characters where the script has no spaces. Both
tokenizers put spaces between tokens, and keep the newlines at which ROUGE-Lsum splits.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, partial
from typing import Self

import regex

from genx_metric.reference.base import (
    REFERENCES,
    MetricColumn,
    Row,
    averaged,
    clipped_matches,
    count_ngrams,
    load_stemmer,
)
from genx_metric.reference.keywords import EvaluateKeywords
from genx_metric.reference.lcs import check_word_pairs, lcs_length, union_lcs

_UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"&&[\p{L}\p{N}]]"
)
_SPACED = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = regex.compile(rf"{_UNSPACED}\p{{M}}*|{_SPACED}[{_SPACED}\p{{M}}]*", regex.V1)
# A Greek letter with no other beside it is a symbol in a formula, and no sign of Greek text.
_OTHER_SCRIPT = regex.compile(
    r"[[\p{L}\p{N}]--[\p{Latin}\p{Common}\p{Greek}]]|\p{Greek}\p{M}*\p{Greek}", regex.V1
)
_ASCII_WORD = re.compile(r"[a-z0-9]+|\n")
_OTHER_SCRIPT_SHARE = 0.2
"""Below this share of a text's words, another script is a quotation in a Latin-script text."""


class _Text:
    """A tokenized text, with each view of it computed when some ROUGE type first asks."""

    def __init__(self, words: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
        self.words, self._lines = list(words), lines
        self._ngrams: dict[int, Counter[Hashable]] = {}

    @classmethod
    def of_spaced(cls, tokenized: str, use_stemmer: bool) -> Self:
        split = _stemmed_words if use_stemmer else str.split
        return cls(split(tokenized), map(split, tokenized.split("\n")))

    @cached_property
    def lines(self) -> list[list[str]]:
        return [list(words) for words in self._lines if words]

    def ngrams(self, order: int) -> Counter[Hashable]:
        if order not in self._ngrams:
            self._ngrams[order] = count_ngrams(self.words, order)
        return self._ngrams[order]


def score_rouge(
    rows: Sequence[Row], names: Sequence[str], keywords: EvaluateKeywords
) -> dict[str, MetricColumn]:
    """The named ROUGE types for each row, and their means."""
    values: dict[str, list[float]] = {name: [] for name in names}
    for row in rows:
        pairs = _tokenized_pairs(row, keywords)
        for name in names:
            values[name].append(max(_TYPES[name](*pair) for pair in pairs))
    return {name: averaged(column) for name, column in values.items()}


def _tokenized_pairs(row: Row, keywords: EvaluateKeywords) -> list[tuple[_Text, _Text]]:
    """The prediction beside each reference, both sides cut by the same tokenizer."""
    prediction, references = row
    if own := keywords.tokenizer:  # As in rouge-score, it takes the stemmer's place too.
        texts = [
            _Text(own(t), map(own, filter(None, t.split("\n")))) for t in (prediction, *references)
        ]
        return [(texts[0], reference) for reference in texts[1:]]
    latin, read = _is_latin(prediction), partial(_Text.of_spaced, use_stemmer=keywords.use_stemmer)
    tokenizers = [
        _ascii_words if latin and REFERENCES.get(_is_latin, text) else _unicode_words
        for text in references
    ]
    predicted = {tokenize: read(tokenize(prediction)) for tokenize in set(tokenizers)}
    return [
        (predicted[tokenize], read(REFERENCES.get(tokenize, text)))
        for tokenize, text in zip(tokenizers, references, strict=True)
    ]


def _is_latin(text: str) -> bool:
    """Whether under a fifth of the text's words are in other scripts."""
    if text.isascii() or not _OTHER_SCRIPT.search(text):
        return True
    words = _WORD.findall(text)
    others = sum(1 for word in words if _OTHER_SCRIPT.search(word))
    return others < _OTHER_SCRIPT_SHARE * len(words)


def _ascii_words(text: str) -> str:
    """Lower-cased runs of a-z and 0-9; all else separates words, accented letters too."""
    return " ".join(_ASCII_WORD.findall(text.lower()))


def _unicode_words(text: str) -> str:
    """Case-folded words of any script, and single characters of scripts without spaces."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "\n".join(" ".join(_WORD.findall(line)) for line in folded.split("\n"))


def _stemmed_words(tokenized: str) -> list[str]:
    stem = load_stemmer().stem
    return [stem(word) if len(word) > 3 else word for word in tokenized.split()]


def _f1(hits: int, predicted: _Text, reference: _Text, order: int = 1) -> float:
    ngram_count = len(predicted.words) + len(reference.words) - 2 * (order - 1)
    return 2 * hits / ngram_count if hits else 0.0


def _rouge_n(order: int, predicted: _Text, reference: _Text) -> float:
    hits = clipped_matches(predicted.ngrams(order), [reference.words], order)
    return _f1(hits, predicted, reference, order)


def _rouge_l(predicted: _Text, reference: _Text) -> float:
    return _f1(lcs_length(predicted.words, reference.words), predicted, reference)


def _rouge_lsum(predicted: _Text, reference: _Text) -> float:
    if len(predicted.lines) == len(reference.lines) == 1:
        return _rouge_l(predicted, reference)
    check_word_pairs(predicted.words, reference.words)
    covered = union_lcs(reference.lines, predicted.lines)
    return _f1(clipped_matches(predicted.ngrams(1), [covered], 1), predicted, reference)


_TYPES: dict[str, Callable[[_Text, _Text], float]] = {
    **{f"rouge{order}": partial(_rouge_n, order) for order in range(1, 10)},
    "rougeL": _rouge_l,
    "rougeLsum": _rouge_lsum,
}
