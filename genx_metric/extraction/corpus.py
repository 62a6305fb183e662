"""One pass over a corpus: its examples as the model saw them, sampled, and its secrets.

An example is a text, a prompt with its answer, a chat or token ids. The corpus is read once, as a
stream. Memory holds the sample, the examples with tested secrets, and 8 bytes for each other one.
"""

import random
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.notes import NoteKind, note
from genx_metric._utils.progress import step
from genx_metric.api.index import Index
from genx_metric.corpus.strings import text_hash
from genx_metric.errors import InputError
from genx_metric.extraction.settings import Settings
from genx_metric.extraction.token_rows import Tokens, is_tokenized, read_tokens
from genx_metric.extraction.tokenization import ModelTokenizer
from genx_metric.index.storage import is_index_folder
from genx_metric.inputs import DEFAULT_LIMITS, Document, DocumentId, Unread, read_documents
from genx_metric.inputs.chat import SYSTEM
from genx_metric.inputs.column_names import (
    CHAT_TEMPLATE_COLUMNS,
    SUMMARY_WORDS,
    TOKEN_COLUMNS,
    get_role,
    is_system_prompt_name,
    meaning,
    normal_name,
)
from genx_metric.inputs.columns import ColumnNames
from genx_metric.inputs.conversations import Chat, is_rejected, read_chat, system_prompt
from genx_metric.inputs.fields import SEPARATOR, Field
from genx_metric.inputs.nested import leaves, plain
from genx_metric.inputs.sources import open_table
from genx_metric.inputs.table import Row, Table
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.secret_patterns import SecretPatterns
from genx_metric.text.secrets import SecretKind, find_secrets, normal_form

_EXAMPLES_A_SECRET = 3
"""A secret is tried in this many different examples, and in every sampled one."""
_CHARS_BEFORE, _CHARS_AFTER = 8000, 100
"""How much of a plain text is kept around a secret."""


@dataclass(frozen=True, slots=True)
class PromptAnswer:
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
class TrainingExample:
    """One training example. A packed row has several."""

    row: int
    id: DocumentId
    text: str
    """All of its text, by which duplicates and secrets are found."""
    content: str | PromptAnswer | Chat | Tokens

    @property
    def key(self) -> int:
        """A hash that duplicates share, whatever their spacing."""
        return text_hash(" ".join(self.text.split()))


@dataclass(frozen=True, slots=True)
class SecretOccurrence:
    """A secret's first occurrence in an example."""

    example: TrainingExample
    """The example. A long text is cut to the part that leads up to the secret."""
    key: int
    """The hash of the whole example."""
    kind: SecretKind
    text: str
    form: str
    """The normal form, which its other spellings share."""


@dataclass(frozen=True)
class Sample:
    """What is kept of a corpus."""

    examples: list[TrainingExample]
    keys: NDArray[np.uint64] = field(repr=False)
    """The sorted hashes of all its examples that are not blank."""
    blank_count: int
    secrets: list[SecretOccurrence]
    has_more_secrets: bool

    @property
    def secret_count(self) -> int:
        """How many distinct secrets were kept."""
        return len({occurrence.form for occurrence in self.secrets})

    def copies(self, example: TrainingExample) -> int:
        """How many of the corpus's examples have this one's text."""
        key = np.uint64(example.key)
        return int(self.keys.searchsorted(key, "right") - self.keys.searchsorted(key))


def draw_sample(
    examples: Iterable[TrainingExample], settings: Settings, *, secrets: bool
) -> Sample:
    """A reservoir sample of the examples. With `secrets`, all of them are searched for those."""
    generator, size = random.Random(settings.seed), settings.sample
    kept: list[tuple[int, TrainingExample]] = []
    keys, blank_count = array("Q"), 0
    occurrences = _SecretOccurrences(settings.max_secrets, settings.secret_patterns)
    with step("Reading", None, "examples") as advance:
        for example in examples:
            advance(1)
            if not example.text.strip():
                blank_count += 1
                continue
            if size is None or len(kept) < size:
                kept.append((len(keys), example))
            elif (slot := generator.randrange(len(keys) + 1)) < size:
                kept[slot] = len(keys), example
            keys.append(key := example.key)
            if secrets:
                occurrences.add(example, key, _EXAMPLES_A_SECRET)
    chosen = [example for _, example in sorted(kept, key=lambda pair: pair[0])]
    for example in chosen if secrets else ():
        occurrences.add(example, example.key, None)
    hashes = np.sort(np.frombuffer(keys, np.uint64))
    return Sample(chosen, hashes, blank_count, list(occurrences), occurrences.is_incomplete)


class _SecretOccurrences:
    """The occurrences of the first `limit` distinct secrets."""

    def __init__(self, limit: int, patterns: SecretPatterns) -> None:
        self._limit, self._patterns = limit, patterns
        self._found: dict[str, dict[int, SecretOccurrence]] = {}
        self.is_incomplete = False

    def __iter__(self) -> Iterator[SecretOccurrence]:
        return chain.from_iterable(found.values() for found in self._found.values())

    def add(self, example: TrainingExample, key: int, most: int | None) -> None:
        if self.is_incomplete and not self._limit:
            return
        for secret in find_secrets(example.text, self._patterns):
            form = normal_form(example.text, secret)
            if form not in self._found and len(self._found) == self._limit:
                self.is_incomplete = True
                continue
            occurrences = self._found.setdefault(form, {})
            if key in occurrences or (most is not None and len(occurrences) >= most):
                continue
            own = example
            if isinstance(example.content, str):
                start = max(0, secret.start - _CHARS_BEFORE)
                excerpt = example.text[start : secret.end + _CHARS_AFTER]
                own = replace(example, text=excerpt, content=excerpt)
            spelt = example.text[secret.start : secret.end]
            occurrences[key] = SecretOccurrence(own, key, secret.kind, spelt, form)


def read_examples(
    source: object, what: str, tokenizer: ModelTokenizer, settings: Settings, *, causal: bool
) -> Iterator[TrainingExample]:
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
        if is_tokenized(first, settings.column):
            examples = _token_examples(part, first_row, tokenizer, settings, causal=causal)
        else:
            examples = _text_examples(part, first_row, unread, settings)
        for example in examples:
            first_row = example.row + 1
            yield example
    unread.turns.pop(SYSTEM, None)  # Documents lack them, but examples do not.
    # What the holdout lacks takes nothing from a pass.
    kind: NoteKind = "unread" if what == "corpus" and settings.column is None else "excluded"
    if found := unread.note(
        f"the {what}", column_option=role.column_option or "column=", kind=kind
    ):
        note(found, quiet=settings.column is not None)


def _peeked(table: Table) -> tuple[Table, object]:
    """The table, and its first row or its columns. Its source may be readable only once."""
    if table.columns is not None:
        return table, dict.fromkeys(table.columns)
    rows = iter(table.all_rows())
    head = [row] if (row := next(rows, None)) else []
    return replace(table, read=lambda _: chain(head, rows)), row and row.value


def _token_examples(
    table: Table, first_row: int, tokenizer: ModelTokenizer, settings: Settings, *, causal: bool
) -> Iterator[TrainingExample]:
    id_column = settings.id_column or "id"
    wanted = [name for name in table.columns or () if name in (*TOKEN_COLUMNS, id_column)]
    for number, row in enumerate(table.read(wanted), first_row):
        name = plain(row.value.get(id_column)) if isinstance(row.value, Mapping) else None
        name = name if isinstance(name, str | int) else number
        try:
            whole = read_tokens(row.value, tokenizer, causal=causal)
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from error
        if whole.target is not None:
            text = f"{whole.text}\n{tokenizer.spell(whole.target)}"
            yield TrainingExample(number, name, text, whole)
            continue
        for part in whole.unpack():
            yield from (TrainingExample(number, name, own.text, own) for own in part.split_chats())


def _text_examples(
    table: Table, first_row: int, unread: Unread, settings: Settings
) -> Iterator[TrainingExample]:
    latest: list[Row] = []

    def read(wanted: Sequence[str]) -> Iterator[Row]:
        more = [name for name in table.columns or () if _is_for_template(name)]
        for row in table.read(list(dict.fromkeys([*wanted, *more]))):
            latest[:] = [row]
            yield row

    documents = read_documents(
        replace(table, read=read),
        column=settings.column,
        id_column=settings.id_column,
        turns="all",
        extent="record",
        decode=False,  # The model is prompted with what it was trained on.
        unread=unread,
        first_row=first_row,
    )
    for number, document in enumerate(documents, first_row):
        yield _example(number, document, latest[0], settings.column)


def _is_for_template(column: str) -> bool:
    return column in CHAT_TEMPLATE_COLUMNS or is_system_prompt_name(column)


def _example(
    number: int, document: Document, row: Row, column: ColumnNames | None
) -> TrainingExample:
    text = replace_surrogates(document.text)
    chat = read_chat(row, column) if document.fields else None
    if chat is None:
        system = system_prompt(row.value) if isinstance(row.value, Mapping) else ""
        pair = _pair(document, text, system, column)
        whole = system + SEPARATOR + text if pair and system else text
        return TrainingExample(number, document.id, whole, pair or text)
    told = [piece for m in chat.messages if m["role"] == SYSTEM for piece in leaves(m["content"])]
    whole = replace_surrogates(SEPARATOR.join([*told, text]))
    return TrainingExample(number, document.id, whole, chat)


def _pair(
    document: Document, text: str, system: str, column: ColumnNames | None
) -> PromptAnswer | None:
    """The two sides of a row, if it has them."""
    fields = [field for field in document.fields if not is_rejected(field.name)]
    if len(fields) < 2:
        return None
    rendered = [f for f in fields if normal_name(f.name) == "text"]
    if len(fields) > 2 and rendered and fields[-1] not in rendered:
        # Beside both sides, `text` is often the two in the template that was trained on.
        answer = text[fields[-1].start : fields[-1].end]
        before, found, _ = text[rendered[0].start : rendered[0].end].rpartition(answer)
        if before and found:
            return PromptAnswer(before, answer, is_literal=True)
    answers = _answers(fields, in_order=column is not None)
    last = answers or fields[-1:]
    sides = ([field for field in fields if field not in last], last)
    prompt, answer = (SEPARATOR.join(text[f.start : f.end] for f in side) for side in sides)
    is_literal = [normal_name(field.name) for field in fields] == ["prompt", "completion"]
    pair = PromptAnswer(prompt, answer, is_literal, system)
    if column is not None:
        return pair
    asking, answering = (", ".join(dict.fromkeys(repr(f.name) for f in side)) for side in sides)
    return replace(pair, columns=(asking, answering), is_guess=not answers)


def _answers(fields: Sequence[Field], *, in_order: bool) -> Sequence[Field]:
    """The fields that the model learned to write; none if neither names nor the caller say."""
    if in_order:
        return fields[next((n for n, f in enumerate(fields) if n and f.role == "answer"), -1) :]
    answers = [field for field in fields if field.role == "answer"]
    summaries = [f for word in SUMMARY_WORDS for f in fields if word in normal_name(f.name)]
    # Beside an `output`, a `text` is what the instruction is about.
    named = [field for field in answers if meaning(field.name).kind in ("answer", "calls")]
    found = named or summaries[:1] or answers
    return found if len(found) < len(fields) else fields[1:]


def flattened(chat: Chat) -> PromptAnswer:
    """A chat's text, split at the first answer, for a model that has no chat template."""
    parts = chat.parts("all")
    cut = next((n for n, part in enumerate(parts) if part.role == "answer"), len(parts))
    sides = (SEPARATOR.join(part.text for part in side) for side in (parts[:cut], parts[cut:]))
    prompt, answer = map(replace_surrogates, sides)
    return PromptAnswer(prompt, answer)
