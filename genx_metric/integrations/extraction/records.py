"""A corpus's rows in the form that a model was trained on: texts, pairs, chats or token ids."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from genx_metric._utils.notes import note
from genx_metric.api.index import Index
from genx_metric.errors import InputError
from genx_metric.index.storage import is_index_folder
from genx_metric.inputs import DEFAULT_LIMITS, Document, DocumentId, Unread, read_documents
from genx_metric.inputs.chat import SYSTEM
from genx_metric.inputs.field_names import meaning
from genx_metric.inputs.fields import SEPARATOR, Field
from genx_metric.inputs.nested import leaves, plain
from genx_metric.inputs.paths import ColumnNames, find_paths
from genx_metric.inputs.roles import get_role, normal_name
from genx_metric.inputs.sources import open_table
from genx_metric.inputs.table import Row, Table
from genx_metric.integrations.extraction.settings import Settings
from genx_metric.integrations.extraction.token_rows import (
    TOKEN_COLUMNS,
    Tokens,
    holds_tokens,
    read_tokens,
)
from genx_metric.integrations.extraction.vocabulary import Message, Vocabulary
from genx_metric.integrations.trainer.prompting import (
    as_messages,
    system_prompt,
    template_settings,
    with_system,
)
from genx_metric.text.cleaning import replace_surrogates

_TEMPLATE_COLUMNS = ("tools", "chat_template_kwargs")
_SUMMARY_WORDS = ("summar", "highlight", "abstract", "tldr", "synopsis")


@dataclass(frozen=True, slots=True)
class Pair:
    """A prompt and its answer."""

    prompt: str
    answer: str
    is_literal: bool = False
    """The prompt is likely to be the very text that came before the answer in training."""
    system: str = ""
    columns: tuple[str, str] | None = None
    """The names of the two sides, unless the caller gave them."""
    is_guess: bool = False
    """No name says which side is the answer."""


@dataclass(frozen=True, slots=True)
class Chat:
    """A conversation."""

    messages: Sequence[Message]
    settings: Mapping[str, object]
    """For the chat template, such as `tools`."""
    flattened: Pair
    """Its text, split at the first answer, for a model that has no chat template."""


@dataclass(frozen=True, slots=True)
class Record:
    """One training example. A packed row has several."""

    row: int
    id: DocumentId
    text: str
    """All of its text, by which duplicates and secrets are found."""
    content: str | Pair | Chat | Tokens


def read_records(
    source: object, what: str, vocabulary: Vocabulary, settings: Settings
) -> Iterator[Record]:
    """Stream the examples of the corpus or the holdout, and then note any text that they lack."""
    if isinstance(source, Index) or is_index_folder(source):
        raise InputError(
            f"The {what} is an index, which lacks the prompts and the rows' layout. Extraction "
            "needs none: pass the data itself."
        )
    if isinstance(source, Mapping) and "attention_mask" in source and "input_ids" in source:
        # A tokenizer's output. Read as a table, it would lose its mask.
        source = [
            dict(zip(source, row, strict=True)) for row in zip(*source.values(), strict=False)
        ]
    role, unread, first_row = replace(get_role("corpus"), name=what), Unread(), 0
    for part in open_table(source, role, DEFAULT_LIMITS).parts():
        part, first = _peeked(part)
        if holds_tokens(first, settings.column):
            records = _token_records(part, first_row, vocabulary, settings)
        else:
            records = _text_records(part, first_row, unread, settings)
        for record in records:
            first_row = record.row + 1
            yield record
    unread.turns.pop(SYSTEM, None)  # Documents lack them, but records do not.
    if message := unread.note(f"the {what}", column_option=role.column_option or "column="):
        note(message, quiet=settings.column is not None)


def _peeked(table: Table) -> tuple[Table, object]:
    """The table, and its first row or its columns. Its source may be readable only once."""
    if table.columns is not None:
        return table, dict.fromkeys(table.columns)
    rows = iter(table.all_rows())
    head = [row] if (row := next(rows, None)) else []
    return replace(table, read=lambda _: chain(head, rows)), row and row.value


def _token_records(
    table: Table, first_row: int, vocabulary: Vocabulary, settings: Settings
) -> Iterator[Record]:
    id_column = settings.id_column or "id"
    wanted = [name for name in table.columns or () if name in (*TOKEN_COLUMNS, id_column)]
    for number, row in enumerate(table.read(wanted), first_row):
        name = plain(row.value.get(id_column)) if isinstance(row.value, Mapping) else None
        for text, tokens in read_tokens(row, vocabulary):
            yield Record(number, name if isinstance(name, str | int) else number, text, tokens)


def _text_records(
    table: Table, first_row: int, unread: Unread, settings: Settings
) -> Iterator[Record]:
    latest: list[Row] = []

    def read(wanted: Sequence[str]) -> Iterator[Row]:
        more = [name for name in table.columns or () if name in _TEMPLATE_COLUMNS]
        for row in table.read(list(dict.fromkeys([*wanted, *more]))):
            latest[:] = [row]
            yield row

    documents = read_documents(
        replace(table, read=read),
        column=settings.column,
        id_column=settings.id_column,
        turns="all",
        decode=False,  # The model is prompted with what it was trained on.
        unread=unread,
        first_row=first_row,
    )
    for number, document in enumerate(documents, first_row):
        yield _record(number, document, latest[0], settings.column)


def _record(number: int, document: Document, row: Row, column: ColumnNames | None) -> Record:
    text = replace_surrogates(document.text)
    cells = row.value if isinstance(row.value, Mapping) else {}
    system = system_prompt(cells)
    messages = _messages(row, column) if document.fields else []
    if not messages:
        pair = _pair(document, text, system, column)
        whole = system + SEPARATOR + text if pair and system else text
        return Record(number, document.id, whole, pair or text)
    messages = with_system(messages, system)
    if not any(message["role"] == "assistant" for message in messages) and (
        pair := _pair(document, text, system, column)  # A chat, and its answer as a string.
    ):
        messages = [*messages, {"role": "assistant", "content": pair.answer}]
    told = [piece for m in messages if m["role"] == "system" for piece in leaves(m["content"])]
    chat = Chat(messages, template_settings(cells), _flattened(document, text))
    return Record(number, document.id, replace_surrogates(SEPARATOR.join([*told, text])), chat)


def _messages(row: Row, column: ColumnNames | None) -> list[Message]:
    """A row's turns. `prompt` and `completion` or `chosen` may each hold some."""
    if not isinstance(row.value, Mapping):
        values = [row.value]
    elif column is not None:
        paths = find_paths(list(row.value), column).values()
        values = [path.get(row) for found in paths for path in found]
    else:
        names = sorted(row.value, key=lambda name: meaning(name).kind != "prompt")
        values = [row.value[name] for name in names if not _is_rejected(name)]
    messages: list[Message] = []
    for turns in filter(None, (as_messages(value) for value in values)):
        # A later column may repeat the conversation so far.
        is_whole = not messages or turns[0] in messages[:2]
        messages = max(messages, [*turns], key=len) if is_whole else [*messages, *turns]
    return messages


def _pair(document: Document, text: str, system: str, column: ColumnNames | None) -> Pair | None:
    """The two sides of a record, if it has them."""
    fields = [field for field in document.fields if not _is_rejected(field.name)]
    if len(fields) < 2:
        return None
    rendered = [f for f in fields if normal_name(f.name) == "text"]
    if len(fields) > 2 and rendered and fields[-1] not in rendered:
        # Beside both sides, `text` is often the two in the template that was trained on.
        answer = text[fields[-1].start : fields[-1].end]
        before, found, _ = text[rendered[0].start : rendered[0].end].rpartition(answer)
        if before and found:
            return Pair(before, answer, is_literal=True)
    answers = _answers(fields, in_order=column is not None)
    last = answers or fields[-1:]
    sides = ([field for field in fields if field not in last], last)
    prompt, answer = (SEPARATOR.join(text[f.start : f.end] for f in side) for side in sides)
    is_literal = [normal_name(field.name) for field in fields] == ["prompt", "completion"]
    pair = Pair(prompt, answer, is_literal, system)
    if column is not None:
        return pair
    asking, answering = (", ".join(dict.fromkeys(repr(f.name) for f in side)) for side in sides)
    return replace(pair, columns=(asking, answering), is_guess=not answers)


def _answers(fields: Sequence[Field], *, in_order: bool) -> Sequence[Field]:
    """The fields that the model learned to write; none if neither names nor the caller say."""
    if in_order:
        return fields[next((n for n, f in enumerate(fields) if n and f.role == "answer"), -1) :]
    answers = [field for field in fields if field.role == "answer"]
    summaries = [f for word in _SUMMARY_WORDS for f in fields if word in normal_name(f.name)]
    # Beside an `output`, a `text` is what the instruction is about.
    named = [field for field in answers if meaning(field.name).kind in ("answer", "calls")]
    found = named or summaries[:1] or answers
    return found if len(found) < len(fields) else fields[1:]


def _flattened(document: Document, text: str) -> Pair:
    answer = next((field for field in document.fields if field.role == "answer"), None)
    start = answer.start if answer else len(text)
    return Pair(text[:start].removesuffix(SEPARATOR), text[start:])


def _is_rejected(name: object) -> bool:
    """Preference tuning teaches a model not to give this answer."""
    return "rejected" in normal_name(name)
