"""ROUGE as evaluate defines it: F1 against the best reference, for each type separately."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

from genx_metric.reference.cache import REFERENCES
from genx_metric.reference.lcs import check_word_pairs, lcs_length
from genx_metric.reference.ngrams import clipped_matches, count_ngrams
from genx_metric.reference.result import Column, Row, averaged
from genx_metric.reference.rouge_tokens import ascii_words, is_latin, unicode_words
from genx_metric.reference.union_lcs import union_lcs


class _Text:
    """A tokenized text, with each view of it computed when some ROUGE type first asks."""

    def __init__(self, tokenized: str) -> None:
        self._tokenized = tokenized
        self.words = tokenized.split()

    @cached_property
    def lines(self) -> list[list[str]]:
        return [words for line in self._tokenized.split("\n") if (words := line.split())]

    @cached_property
    def unigrams(self) -> Counter[Hashable]:
        return count_ngrams(self.words, 1)

    @cached_property
    def bigrams(self) -> Counter[Hashable]:
        return count_ngrams(self.words, 2)


def score_rouge(rows: Sequence[Row], names: Sequence[str]) -> dict[str, Column]:
    """The named ROUGE types for each row, and their means."""
    values: dict[str, list[float]] = {name: [] for name in names}
    for row in rows:
        pairs = _tokenized_pairs(row)
        for name in names:
            values[name].append(max(_TYPES[name](*pair) for pair in pairs))
    return {name: averaged(column) for name, column in values.items()}


def _tokenized_pairs(row: Row) -> list[tuple[_Text, _Text]]:
    """The prediction beside each reference, both sides cut by the same tokenizer."""
    prediction, references = row
    latin = is_latin(prediction)
    tokenizers = [
        ascii_words if latin and REFERENCES.get(is_latin, text) else unicode_words
        for text in references
    ]
    predicted = {tokenize: _Text(tokenize(prediction)) for tokenize in set(tokenizers)}
    return [
        (predicted[tokenize], _Text(REFERENCES.get(tokenize, text)))
        for tokenize, text in zip(tokenizers, references, strict=True)
    ]


def _f1(hits: int, predicted: _Text, reference: _Text, order: int = 1) -> float:
    ngram_count = len(predicted.words) + len(reference.words) - 2 * (order - 1)
    return 2 * hits / ngram_count if hits else 0.0


def _rouge_1(predicted: _Text, reference: _Text) -> float:
    return _f1(clipped_matches(predicted.unigrams, [reference.words], 1), predicted, reference)


def _rouge_2(predicted: _Text, reference: _Text) -> float:
    return _f1(clipped_matches(predicted.bigrams, [reference.words], 2), predicted, reference, 2)


def _rouge_l(predicted: _Text, reference: _Text) -> float:
    return _f1(lcs_length(predicted.words, reference.words), predicted, reference)


def _rouge_lsum(predicted: _Text, reference: _Text) -> float:
    if len(predicted.lines) == len(reference.lines) == 1:
        return _rouge_l(predicted, reference)
    check_word_pairs(predicted.words, reference.words)
    covered = union_lcs(reference.lines, predicted.lines)
    return _f1(clipped_matches(predicted.unigrams, [covered], 1), predicted, reference)


_TYPES: dict[str, Callable[[_Text, _Text], float]] = {
    "rouge1": _rouge_1,
    "rouge2": _rouge_2,
    "rougeL": _rouge_l,
    "rougeLsum": _rouge_lsum,
}
