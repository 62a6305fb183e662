"""BLEU and ROUGE-L as the COCO caption toolkit defines them, on the text as given."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from genx_metric.errors import missing_extra
from genx_metric.reference.lcs import lcs_length
from genx_metric.reference.result import Column, Row, averaged

if TYPE_CHECKING:  # The toolkit is an optional extra.
    from pycocoevalcap.bleu.bleu import Bleu

_BETA = 1.2


def is_blank(row: Row) -> bool:
    """Whether the prediction, or every reference, is only white space."""
    return not row[0].strip() or not any(text.strip() for text in row[1])


def toolkit_bleu() -> "Bleu":
    """The toolkit's BLEU scorer."""
    try:
        from pycocoevalcap.bleu.bleu import Bleu
    except ImportError as error:
        raise missing_extra("style='coco'", "coco") from error
    return Bleu(4)


def score_bleu(rows: Sequence[Row]) -> list[Column]:
    """BLEU of orders 1 to 4."""
    corpus, documents = toolkit_bleu().compute_score(
        {number: list(references) for number, (_, references) in enumerate(rows)},
        {number: [prediction] for number, (prediction, _) in enumerate(rows)},
        verbose=0,
    )
    # The toolkit adds a small constant to every count, which leaves blank text just above 0.
    blank = [is_blank(row) for row in rows]
    return [
        Column(
            0.0 if all(blank) else pooled,
            [0.0 if empty else value for empty, value in zip(blank, values, strict=True)],
        )
        for pooled, values in zip(corpus, documents, strict=True)
    ]


def score_rouge_l(rows: Sequence[Row]) -> Column:
    """The F-measure of each row's best precision and best recall, and the mean."""
    return averaged([0.0 if is_blank(row) else _rouge_l(*row) for row in rows])


def _rouge_l(prediction: str, references: Sequence[str]) -> float:
    # The toolkit's own function fills a Python table, which a long text takes gigabytes for.
    predicted = prediction.split(" ")
    answers = [text.split(" ") for text in references if text.strip()]
    common = [lcs_length(predicted, answer) for answer in answers]
    precision = max(common) / len(predicted)
    recall = max(length / len(answer) for length, answer in zip(common, answers, strict=True))
    if not precision:
        return 0.0
    return (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)
