"""BLEU as evaluate defines it: order 4, unsmoothed, against the shortest reference's length."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from genx_metric.errors import InputError, MissingDependencyError
from genx_metric.reference.cache import REFERENCES
from genx_metric.reference.ngrams import clipped_matches, count_ngrams
from genx_metric.reference.result import Column, Row

_ORDERS = (1, 2, 3, 4)
_TOKENIZERS = ("13a", "intl", "zh", "char", "none", "ja-mecab", "ko-mecab")
_DOWNLOADING_TOKENIZERS = ("spm", "flores101", "flores200", "spBLEU-1K")


class _Counts(NamedTuple):
    matches: list[int]
    predicted_length: int
    reference_length: int


def check_tokenizer_name(name: str) -> None:
    """Accept only sacrebleu's tokenizers that work offline."""
    if name in _TOKENIZERS:
        return
    problem = "would download a model" if name in _DOWNLOADING_TOKENIZERS else "is unknown"
    raise InputError(
        f"The BLEU tokenizer {name!r} {problem}. Choose from: {', '.join(_TOKENIZERS)}. "
        "With 'none', you can tokenize the texts yourself."
    )


@cache
def load_tokenizer(name: str) -> Callable[[str], str]:
    """sacrebleu's tokenizer of that name, which puts spaces between tokens."""
    from sacrebleu import BLEU

    try:
        return BLEU(tokenize=name).tokenizer
    except RuntimeError as error:
        language = name.removesuffix("-mecab")
        raise MissingDependencyError(
            f"The BLEU tokenizer {name!r} needs MeCab and its dictionary. "
            f'Run: pip install "sacrebleu[{language}]"'
        ) from error


def score_bleu(rows: Sequence[Row], tokenizer: str) -> Column:
    """BLEU of the counts pooled over all rows, and of each row alone."""
    tokenize = load_tokenizer(tokenizer)
    counts = [_count(row, tokenize) for row in rows]
    return Column(_bleu(counts), [_bleu([row]) for row in counts])


def _count(row: Row, tokenize: Callable[[str], str]) -> _Counts:
    predicted = tokenize(row[0]).split()
    references = [REFERENCES.get(tokenize, text).split() for text in row[1]]
    matches = [clipped_matches(count_ngrams(predicted, n), references, n) for n in _ORDERS]
    return _Counts(matches, len(predicted), min(map(len, references)))


def _bleu(counts: Sequence[_Counts]) -> float:
    from sacrebleu import BLEU

    result = BLEU.compute_bleu(
        correct=[sum(row.matches[n - 1] for row in counts) for n in _ORDERS],
        total=[sum(max(row.predicted_length - n + 1, 0) for row in counts) for n in _ORDERS],
        sys_len=sum(row.predicted_length for row in counts),
        ref_len=sum(row.reference_length for row in counts),
        smooth_method="none",
    )
    return result.score / 100
