"""Predictions with their references and prompts: read, checked against each other, and trimmed."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

from genx_metric.config import Options
from genx_metric.errors import InputError
from genx_metric.inputs import Document, read_documents, read_references
from genx_metric.text.cleaning import mask
from genx_metric.text.prompts import echo_length
from genx_metric.text.tokens import has_word


@dataclass(frozen=True)
class Batch:
    """Predictions without their echoed prompts, and what goes with each."""

    documents: list[Document]
    references: list[list[str]] | None
    prompts: list[str] | None


def read_batch(predictions: object, references: object, prompts: object, options: Options) -> Batch:
    """Read all that comes a row a prediction, before any long work starts."""
    documents = read_predictions(predictions, options)
    if not documents:
        raise InputError("There are no predictions. Pass a list with one text or more.")
    gold = read_aligned_references(references, len(documents))
    if gold is None and options.metrics and options.reference_metrics:
        raise InputError(
            f"The metric {options.reference_metrics[0]} needs references. Pass one or several for "
            "each prediction as `references`, or take it out of `metrics`."
        )
    starts = read_prompts(prompts, len(documents))
    if starts is not None:
        documents = list(map(_without_echo, documents, starts))
    return Batch(documents, gold, starts)


def read_predictions(predictions: object, options: Options, first_row: int = 0) -> list[Document]:
    """The documents under test, numbered from `first_row` unless they have ids."""
    return list(
        read_documents(
            predictions,
            role="predictions",
            column=options.prediction_column,
            id_column=options.prediction_id_column,
            first_row=first_row,
        )
    )


def read_aligned_references(references: object, count: int) -> list[list[str]] | None:
    """The references of `count` predictions, if there are any."""
    if references is None:
        return None
    rows = read_references(references)
    remedy = "Give a row for each prediction; where one has several references, its row is a list."
    _check_count(rows, "rows of references", count, remedy)
    return rows


def read_prompts(prompts: object, count: int) -> list[str] | None:
    """The prompts of `count` predictions, if there are any."""
    if prompts is None:
        return None
    texts = [document.text for document in read_documents(prompts, role="prompts")]
    _check_count(texts, "prompts", count, "Give one for each prediction, repeating it if need be.")
    return texts


def read_baseline(baseline: object, corpus_column: str | None = None) -> list[Document] | None:
    """The human documents to compare with, if any: from the corpus's column if they have it."""
    if baseline is None:
        return None
    documents = list(read_documents(baseline, role="baseline", likely_column=corpus_column))
    if not any(has_word(mask(document.text)) for document in documents):
        raise InputError(
            "The baseline has no words. Pass human documents that are not in the corpus, or leave "
            "`baseline` out to draw it from the corpus."
        )
    return documents


def _check_count(rows: Sized, what: str, count: int, remedy: str) -> None:
    if len(rows) != count:
        raise InputError(f"There are {count} predictions and {len(rows)} {what}. {remedy}")


def _without_echo(document: Document, prompt: str) -> Document:
    length = echo_length(document.text, prompt)
    if not length:
        return document
    if document.sentences is None:
        return Document(document.id, document.text[length:].lstrip())
    rest = _sentences_after(document.sentences, length)
    return Document(document.id, " ".join(rest), rest)


def _sentences_after(sentences: Sequence[str], length: int) -> tuple[str, ...]:
    rest = []
    for sentence in sentences:
        if length <= 0:
            rest.append(sentence)
        elif remainder := sentence[length:].lstrip():
            rest.append(remainder)
        length -= len(sentence) + 1
    return tuple(rest)
