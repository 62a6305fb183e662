"""Checks the options, and sends the texts to the metrics that were asked for.

Each metric's module is imported when it is needed, since NLTK and its like are slow to load.
"""

from collections.abc import Sequence
from typing import NamedTuple

from genx_metric.errors import InputError
from genx_metric.reference.base import MetricColumn, Row
from genx_metric.reference.keywords import ROUGE_TYPES, EvaluateKeywords
from genx_metric.text.cleaning import replace_surrogates

_DEFAULTS = EvaluateKeywords()


class ReferenceScores(NamedTuple):
    """Scores by metric name, for all predictions together and for each one. All lie in 0 to 1."""

    corpus: dict[str, float]
    documents: list[dict[str, float]]


def check_reference_options(
    *,
    metrics: Sequence[str],
    style: str,
    bleu_tokenizer: str,
    keywords: EvaluateKeywords = _DEFAULTS,
) -> None:
    """Raise now what `score_references` would raise for these options and this installation."""
    from genx_metric.reference import bleu, coco

    bleu.check_tokenizer_name(bleu_tokenizer)
    if style == "coco" and bleu_tokenizer != "13a":
        raise InputError(
            f"bleu_tokenizer={bleu_tokenizer!r} came with style='coco', which scores the text as "
            "given. Tokenize the texts yourself, or use style='huggingface'."
        )
    if style == "coco" and keywords != _DEFAULTS:
        raise InputError(
            "use_stemmer, max_order and the other keywords of evaluate's metrics do not apply to "
            "style='coco'. Leave them out, or use style='huggingface'."
        )
    if "bleu" in metrics and bleu_tokenizer.endswith("-mecab"):  # The others come with sacrebleu.
        bleu.load_tokenizer(bleu_tokenizer)
    coco.check_installed(metrics)


def score_references(
    predictions: Sequence[str],
    references: Sequence[Sequence[str]],
    *,
    metrics: Sequence[str],
    style: str = "huggingface",
    bleu_tokenizer: str = "13a",
    language: str = "en",
    keywords: EvaluateKeywords = _DEFAULTS,
) -> ReferenceScores:
    """Score each prediction against its references, of which it has at least one.

    `metrics` holds names from `REFERENCE_METRICS[style]`. `language` says whether METEOR's
    tokenizer looks for English abbreviations. Higher is closer; blank text scores 0.

    >>> score_references(["a b c d"], [["a b x y"]], metrics=["rouge1"]).corpus
    {'rouge1': 0.5}
    """
    check_reference_options(
        metrics=metrics, style=style, bleu_tokenizer=bleu_tokenizer, keywords=keywords
    )
    rows: list[Row] = [
        # Neither MeCab nor Java can be sent a lone surrogate.
        (replace_surrogates(prediction), [replace_surrogates(answer) for answer in answers])
        for prediction, answers in zip(predictions, references, strict=True)
    ]
    names = [name for name in keywords.metrics(style) if name in metrics]
    if style == "coco":
        from genx_metric.reference.coco import score_coco

        columns = score_coco(rows, names)
    else:
        columns = _huggingface_columns(rows, names, bleu_tokenizer, language, keywords)
    return ReferenceScores(
        corpus={name: _rate(columns[name].corpus) for name in names},
        documents=[
            {name: _rate(columns[name].documents[row]) for name in names}
            for row in range(len(rows))
        ],
    )


def _huggingface_columns(
    rows: Sequence[Row],
    names: Sequence[str],
    bleu_tokenizer: str,
    language: str,
    keywords: EvaluateKeywords,
) -> dict[str, MetricColumn]:
    columns = {}
    if "bleu" in names:
        from genx_metric.reference.bleu import score_bleu

        columns["bleu"] = score_bleu(rows, bleu_tokenizer, keywords)
    if rouge_names := [name for name in names if name in ROUGE_TYPES]:
        from genx_metric.reference.rouge import score_rouge

        columns |= score_rouge(rows, rouge_names, keywords)
    if "meteor" in names:
        from genx_metric.reference.meteor import score_meteor

        columns["meteor"] = score_meteor(rows, language, keywords)
    return columns


def _rate(value: float) -> float:
    # BLEU goes through a logarithm, which leaves a perfect score a rounding error above 1.
    return min(float(value), 1.0)
