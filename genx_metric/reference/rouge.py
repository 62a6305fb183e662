"""ROUGE as evaluate defines it: F1 against the best reference, for each type separately."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, partial
from typing import Self

from genx_metric.reference.cache import REFERENCES
from genx_metric.reference.keywords import EvaluateKeywords
from genx_metric.reference.lcs import check_word_pairs, lcs_length
from genx_metric.reference.ngrams import clipped_matches, count_ngrams
from genx_metric.reference.result import Column, Row, averaged
from genx_metric.reference.rouge_tokens import ascii_words, is_latin, unicode_words
from genx_metric.reference.union_lcs import union_lcs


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


def _stemmed_words(tokenized: str) -> list[str]:
    from genx_metric.reference.stemmer import STEMMER

    return [STEMMER.stem(word) if len(word) > 3 else word for word in tokenized.split()]


def score_rouge(
    rows: Sequence[Row], names: Sequence[str], keywords: EvaluateKeywords
) -> dict[str, Column]:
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
    latin, read = is_latin(prediction), partial(_Text.of_spaced, use_stemmer=keywords.use_stemmer)
    tokenizers = [
        ascii_words if latin and REFERENCES.get(is_latin, text) else unicode_words
        for text in references
    ]
    predicted = {tokenize: read(tokenize(prediction)) for tokenize in set(tokenizers)}
    return [
        (predicted[tokenize], read(REFERENCES.get(tokenize, text)))
        for tokenize, text in zip(tokenizers, references, strict=True)
    ]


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
