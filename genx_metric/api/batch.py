"""Predictions with their references and prompts: read, checked against each other, and trimmed."""

import re
from collections.abc import Sequence, Sized
from dataclasses import dataclass

from genx_metric._utils.notes import note
from genx_metric.config.options import Options
from genx_metric.detection.own_input import OwnInput
from genx_metric.errors import InputError
from genx_metric.inputs import Document, read_documents, read_references
from genx_metric.inputs.chat import CALL
from genx_metric.inputs.documents import decoded_document
from genx_metric.inputs.markup import decoded
from genx_metric.inputs.skipped import Unread
from genx_metric.text.cleaning import mask
from genx_metric.text.prompts import echo_lengths
from genx_metric.text.reasoning import drop_reasoning, has_reasoning
from genx_metric.text.tokens import has_word


@dataclass(frozen=True)
class Batch:
    """Predictions without their echoed prompts, and what goes with each."""

    documents: list[Document]
    references: list[list[str]] | None
    prompts: list[str] | None
    inputs: list[OwnInput] | None = None


def read_batch(
    predictions: object,
    references: object,
    prompts: object,
    options: Options,
    inputs: object = None,
) -> Batch:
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
    given = read_inputs(inputs, len(documents))
    if given is None and "input_copied_fraction" in (options.metrics or ()):
        raise InputError(
            "The metric input_copied_fraction needs inputs. Pass the text that the model was given "
            "for each prediction as `inputs`, or take it out of `metrics`."
        )
    starts = read_prompts(prompts, len(documents))
    if starts is not None:
        lengths = echo_lengths([document.text for document in documents], starts)
        documents = list(map(_without_echo, documents, lengths))
    if options.job == "score":
        documents = _handle_reasoning(documents, options)
    if gold and options.reasoning == "drop":
        gold = [[*map(drop_reasoning, texts)] for texts in gold]
    if given is None:
        return Batch(documents, gold, starts)
    pairs = zip(documents, given, strict=True)
    return Batch(documents, gold, starts, [OwnInput(d.text, g, options.min_span) for d, g in pairs])


def decoded_batch(batch: Batch, options: Options) -> Batch:
    """A batch as it is compared with a corpus whose escapes and HTML are decoded."""
    documents = list(map(decoded_document, batch.documents))
    inputs = batch.inputs and [
        OwnInput(document.text, decoded(own.given), options.min_span)
        for document, own in zip(documents, batch.inputs, strict=True)
    ]
    return Batch(
        documents, batch.references, batch.prompts and [*map(decoded, batch.prompts)], inputs
    )


def read_predictions(predictions: object, options: Options, first_row: int = 0) -> list[Document]:
    """The documents under test, numbered from `first_row` unless they have ids."""
    unread = Unread()
    documents = list(
        read_documents(
            predictions,
            role="predictions",
            column=options.prediction_column,
            id_column=options.prediction_id_column,
            first_row=first_row,
            unread=unread,
        )
    )
    if rows := unread.turns.get(CALL):
        note(
            f"Part of the predictions was not read: tool calls ({rows:,} of {unread.rows:,} rows). "
            "Pass their arguments as text to check them."
        )
    return documents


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


def read_inputs(inputs: object, count: int) -> list[str] | None:
    """The inputs of `count` predictions, if there are any. A list of passages is one input."""
    if inputs is None:
        return None
    texts = [document.text for document in read_documents(inputs, role="inputs")]
    _check_count(texts, "inputs", count, "Give one for each prediction, repeating it if need be.")
    return texts


def read_baseline(
    baseline: object, options: Options | None = None, *, decode: bool = False
) -> list[Document] | None:
    """The human documents to compare with, if any: from the corpus's column if they have it."""
    if baseline is None:
        return None
    column, turns = (options.column, options.turns_to_read) if options else (None, "assistant")
    documents = [
        *read_documents(baseline, role="baseline", likely_column=column, turns=turns, decode=decode)
    ]
    if not any(has_word(mask(document.text)) for document in documents):
        raise InputError(
            "The baseline has no words. Pass human documents that are not in the corpus, or leave "
            "`baseline` out to draw it from the corpus."
        )
    return documents


def _handle_reasoning(documents: list[Document], options: Options) -> list[Document]:
    if options.reasoning == "keep":
        return documents
    reasons = [has_reasoning(document.text) for document in documents]
    if not any(reasons):
        return documents
    count = f"{sum(reasons):,} of the {len(reasons):,} predictions"
    if options.reasoning is None:
        note(
            f"{count} hold reasoning, such as <think>...</think>, which was scored with their "
            'answers. Pass reasoning="drop" (--reasoning drop) to leave it out, or "keep".'
        )
        return documents
    note(f"The reasoning in {count} was dropped, and not checked for copies.", quiet=True)
    pairs = zip(documents, reasons, strict=True)
    return [Document(d.id, drop_reasoning(d.text)) if found else d for d, found in pairs]


def _check_count(rows: Sized, what: str, count: int, remedy: str) -> None:
    if len(rows) != count:
        ours = "is 1 prediction" if count == 1 else f"are {count} predictions"
        what = re.sub(r"s\b", "", what, count=1) if len(rows) == 1 else what
        raise InputError(f"There {ours} and {len(rows)} {what}. {remedy}")


def _without_echo(document: Document, length: int) -> Document:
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
