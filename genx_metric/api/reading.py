"""Reading the public functions' inputs by their options, with notes on what was left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from genx_metric._utils.notes import Note, NoteKind, note
from genx_metric.api.pairing import Pairing, check_reference_count
from genx_metric.config.options import Options
from genx_metric.detection.own_input import OwnInput
from genx_metric.errors import InputError
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.inputs import Document, read_documents, read_references
from genx_metric.inputs.chat import CALL, REASONING
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.documents import decoded_document
from genx_metric.inputs.markup import decoded
from genx_metric.inputs.unread import Unread
from genx_metric.text.cleaning import mask
from genx_metric.text.excerpts import excerpt
from genx_metric.text.prompts import echo_lengths
from genx_metric.text.reasoning import drop_reasoning, has_reasoning
from genx_metric.text.secrets import mask_secrets
from genx_metric.text.tokens import Span, has_word

_ALL_TURNS = 'turns="all" (--turns all)'
_QUOTED_CHARS = 60


@dataclass(frozen=True)
class PredictionBatch:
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
) -> PredictionBatch:
    """Read all that comes a row a prediction, before any long work starts."""
    documents = read_predictions(predictions, options)
    if not documents:
        raise InputError("There are no predictions. Pass a list with one text or more.")
    pairing = Pairing(documents, options.prediction_id_column)
    gold = pairing.references(references)
    if gold is None and options.metrics and options.reference_metrics:
        raise InputError(
            f"The metric {options.reference_metrics[0]} needs references. Pass one or several for "
            "each prediction as `references`, or take it out of `metrics`."
        )
    given = pairing.texts(inputs, "inputs")
    if given is None and "input_copied_fraction" in (options.metrics or ()):
        raise InputError(
            "The metric input_copied_fraction needs inputs. Pass the text that the model was given "
            "for each prediction as `inputs`, or take it out of `metrics`."
        )
    starts = pairing.texts(prompts, "prompts")
    if starts is not None:
        lengths = echo_lengths([document.text for document in documents], starts)
        documents = list(map(_without_echo, documents, lengths))
    if options.job == "score":
        documents = _handle_reasoning(documents, options)
    if gold and options.reasoning == "drop":
        gold = [[*map(drop_reasoning, texts)] for texts in gold]
    if given is None:
        return PredictionBatch(documents, gold, starts)
    pairs = zip(documents, given, strict=True)
    return PredictionBatch(
        documents, gold, starts, [OwnInput(d.text, g, options.min_span) for d, g in pairs]
    )


def decoded_batch(batch: PredictionBatch, options: Options) -> PredictionBatch:
    """A batch as it is compared with a corpus whose escapes and HTML are decoded."""
    documents = list(map(decoded_document, batch.documents))
    inputs = batch.inputs and [
        OwnInput(document.text, decoded(own.given), options.min_span)
        for document, own in zip(documents, batch.inputs, strict=True)
    ]
    return PredictionBatch(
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
        finding = (
            f"Part of the predictions was not read: tool calls ({rows:,} of {unread.rows:,} rows)."
        )
        advice = "Pass their arguments as text to check them"
        if options.prediction_column:
            note(Note(finding, "excluded", f"{advice}."))
        else:
            option = get_role("predictions").column_option
            naming = f", or name the chats' column with {option} to leave them out" * bool(option)
            note(Note(finding, "unread", f"{advice}{naming}."))
    return documents


def read_aligned_references(references: object, count: int) -> list[list[str]] | None:
    """The references of `count` predictions, if there are any. They keep their ids, for pairing."""
    if references is None:
        return None
    check_reference_count(rows := read_references(references), count)
    return rows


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


def read_corpus(
    source: object, options: Options, first_row: int = 0, *, decode: bool | None = None
) -> Iterator[Document]:
    """Stream a corpus's documents, and then note any text that they lack."""
    unread, turns = Unread(), options.turns_to_read
    documents = read_documents(
        source,
        column=options.column,
        id_column=options.id_column,
        turns=turns,
        decode=options.decodes if decode is None else decode,
        extent="content" if options.job == "dedupe" else None,
        unread=unread,
        first_row=first_row,
    )

    def noted() -> Iterator[Document]:
        yield from documents
        note_unread_corpus(unread, options)

    return noted()


def read_test_set(source: object, options: Options, *, decode: bool) -> list[Document]:
    """A test set's records. `turns` narrows only the corpus, so no question goes unchecked."""
    unread, column = Unread(), options.prediction_column or options.column
    records = read_documents(
        source,
        role="test",
        column=column,
        id_column=options.prediction_id_column or options.id_column,
        turns="all",
        decode=decode,
        unread=unread,
    )
    if not (documents := list(noting_unread(records, unread, "test", chosen=bool(column)))):
        raise InputError("The test set has no rows. Pass one item or more.")
    return documents


def note_templates(texts: Iterable[tuple[str, Sequence[Span]]], what: str) -> None:
    """Say how many texts had ranges left out as a template, and quote the commonest."""
    longest = Counter(
        excerpt(text, *max(ranges, key=lambda own: own[1] - own[0]))
        for text, ranges in texts
        if ranges
    )
    if longest:
        example = " ".join(mask_secrets(max(longest, key=lambda t: longest[t] * len(t))).split())
        quoted = example[:_QUOTED_CHARS] + "..." * (len(example) > _QUOTED_CHARS)
        finding = (
            f"Shared wording in {longest.total():,} of the {what} was taken for a template, such "
            f'as "{quoted}". They were judged by the rest of their text.'
        )
        note(Note(finding, "caveat"), quiet=True)


def noting_unread(
    documents: Iterator[Document], unread: Unread, role: str, *, chosen: bool
) -> Iterator[Document]:
    """Pass documents on, and note what `unread` counted. If it was `chosen`, do not warn."""
    yield from documents
    note_unread(unread, role, chosen=chosen)


def note_unread(unread: Unread, role: str, *, chosen: bool) -> None:
    """Note what was left out of records that have all been read."""
    _note_unread(unread, role, "excluded" if chosen else "unread", quiet=chosen)


def note_unread_corpus(unread: Unread, options: Options) -> None:
    """The same for a corpus. Choosing a side excludes the other side, and no further column."""
    is_other_side = options.turns in ("user", "assistant") and not unread.needs_column
    if options.turns == "assistant":  # A model is trained to write these too.
        is_other_side &= unread.turns.keys().isdisjoint((CALL, REASONING))
    kind: NoteKind = "excluded" if options.column or is_other_side else "unread"
    _note_unread(unread, "corpus", kind, quiet=bool(options.turns or options.column))


def _note_unread(unread: Unread, role: str, kind: NoteKind, *, quiet: bool) -> None:
    what = "the test set" if role == "test" else f"the {role}"
    option = get_role(role).column_option or "column="
    if found := unread.note(what, all_turns=_ALL_TURNS, column_option=option, kind=kind):
        note(found, quiet=quiet)
    if found := unread.null_note(what):
        note(found, quiet=True)


def note_what_an_index_lacks(corpus: IndexedCorpus, options: Options) -> None:
    """Repeat what was left unread when a saved index was built."""
    wanted = options.turns_to_read
    for old in corpus.notes:
        # A side that was left out by choice may be the very one that this job is about.
        is_needed = old.kind == "excluded" and corpus.turns not in ("all", wanted)
        kind = "unread" if is_needed else old.kind
        advice = old.advice + " That takes a new index." * bool(old.advice and kind == "unread")
        repeated = Note(f"When the index was built: {old.finding}", kind, advice)
        note(repeated, quiet=wanted == corpus.turns == "assistant")
    if corpus.turns is None and wanted != "assistant":
        finding = (
            "This index is of an earlier format, which holds one column of each record and only "
            "the assistant's turns of a chat. If the corpus has questions, instructions or user "
            "turns, they were not checked."
        )
        note(Note(finding, "unread", f"Index it again with {_ALL_TURNS}."))
    elif options.turns and options.turns != (corpus.turns or "assistant"):
        finding = (
            f"The index was built with turns={corpus.turns!r}, so turns={options.turns!r} has no "
            "effect on it."
        )
        note(Note(finding, "caveat", "Index the corpus again to change that."))


def _handle_reasoning(documents: list[Document], options: Options) -> list[Document]:
    if options.reasoning == "keep":
        return documents
    reasons = [has_reasoning(document.text) for document in documents]
    if not any(reasons):
        return documents
    count = f"{sum(reasons):,} of the {len(reasons):,} predictions"
    if options.reasoning is None:
        finding = (
            f"{count} hold reasoning, such as <think>...</think>, which was scored with their "
            "answers."
        )
        advice = 'Pass reasoning="drop" (--reasoning drop) to leave it out, or "keep".'
        note(Note(finding, "caveat", advice))
        return documents
    finding = f"The reasoning in {count} was dropped, and not checked for copies."
    note(Note(finding, "excluded"), quiet=True)
    pairs = zip(documents, reasons, strict=True)
    return [Document(d.id, drop_reasoning(d.text)) if found else d for d, found in pairs]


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
