"""Checks the options, and sends the texts to the metrics that were asked for."""

from collections.abc import Sequence

from genx_metric.errors import InputError
from genx_metric.reference.keywords import ROUGE_TYPES, EvaluateKeywords
from genx_metric.reference.result import Column, ReferenceScores, Row
from genx_metric.results.scores import REFERENCE_METRICS
from genx_metric.text.cleaning import replace_surrogates

_DEFAULTS = EvaluateKeywords()
_COCO_BLEU = [name for name in REFERENCE_METRICS["coco"] if name.startswith("Bleu")]


def check_reference_options(
    *,
    metrics: Sequence[str],
    style: str,
    bleu_tokenizer: str,
    keywords: EvaluateKeywords = _DEFAULTS,
) -> None:
    """Raise now what `score_references` would raise for these options and this installation."""
    from genx_metric.reference import bleu, coco, java_meteor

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
    if any(name in metrics for name in _COCO_BLEU):
        coco.toolkit_bleu()
    if "METEOR" in metrics:
        java_meteor.command()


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
        columns = _coco_columns(rows, names)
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
) -> dict[str, Column]:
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


def _coco_columns(rows: Sequence[Row], names: Sequence[str]) -> dict[str, Column]:
    from genx_metric.reference import coco, java_meteor

    columns: dict[str, Column] = {}
    if any(name in names for name in _COCO_BLEU):
        columns.update(zip(_COCO_BLEU, coco.score_bleu(rows), strict=True))
    if "ROUGE_L" in names:
        columns["ROUGE_L"] = coco.score_rouge_l(rows)
    if "METEOR" in names:
        columns["METEOR"] = java_meteor.score_meteor(rows)
    return columns


def _rate(value: float) -> float:
    # BLEU goes through a logarithm, which leaves a perfect score a rounding error above 1.
    return min(float(value), 1.0)
