"""BLEU as evaluate defines it: against the shortest reference's length."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from genx_metric.errors import InputError, MissingDependencyError
from genx_metric.reference.cache import REFERENCES
from genx_metric.reference.keywords import EvaluateKeywords, Tokenizer
from genx_metric.reference.ngrams import clipped_matches, count_ngrams
from genx_metric.reference.result import Column, Row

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


def score_bleu(rows: Sequence[Row], tokenizer: str, keywords: EvaluateKeywords) -> Column:
    """BLEU of the counts pooled over all rows, and of each row alone."""
    spaced, orders = load_tokenizer(tokenizer), range(1, keywords.max_order + 1)
    of_prediction = keywords.tokenizer or (lambda text: spaced(text).split())
    of_reference = keywords.tokenizer or (lambda text: REFERENCES.get(spaced, text).split())
    counts = [_count(row, of_prediction, of_reference, orders) for row in rows]
    return Column(_bleu(counts, keywords), [_bleu([row], keywords) for row in counts])


def _count(row: Row, of_prediction: Tokenizer, of_reference: Tokenizer, orders: range) -> _Counts:
    predicted, references = of_prediction(row[0]), [*map(of_reference, row[1])]
    matches = [clipped_matches(count_ngrams(predicted, n), references, n) for n in orders]
    return _Counts(matches, len(predicted), min(map(len, references)))


def _bleu(counts: Sequence[_Counts], keywords: EvaluateKeywords) -> float:
    from sacrebleu import BLEU

    # evaluate's smoothing adds one to every order's counts, where sacrebleu's spares the first.
    orders, added = range(1, keywords.max_order + 1), int(keywords.smooth)
    result = BLEU.compute_bleu(
        correct=[added + sum(row.matches[n - 1] for row in counts) for n in orders],
        total=[added + sum(max(row.predicted_length - n + 1, 0) for row in counts) for n in orders],
        sys_len=sum(row.predicted_length for row in counts),
        ref_len=sum(row.reference_length for row in counts),
        smooth_method="none",
        max_ngram_order=keywords.max_order,
    )
    return result.score / 100
