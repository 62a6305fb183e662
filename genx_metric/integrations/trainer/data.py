"""The corpus and the prompts that a Trainer's own data sets give.

| an example                       | in the corpus         | as a prompt                       |
| -------------------------------- | --------------------- | --------------------------------- |
| plain text                       | all of it             | its first `_OPENING_TOKENS`       |
| a chat                           | the assistant's turns | its tokens up to the first answer |
| a masked prompt, or a completion | the completion        | the prompt                        |
| an encoder-decoder's pair        | the labels            | the input                         |
"""

import random
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import chain, groupby, islice, zip_longest
from typing import Any, NamedTuple

import torch

from genx_metric._utils.notes import Note, note
from genx_metric.config.options import Options
from genx_metric.errors import InputError
from genx_metric.extraction.chat_template import Conversation
from genx_metric.extraction.token_rows import Tokens, is_tokenized, read_tokens
from genx_metric.extraction.tokenization import Ids, ModelTokenizer, decode
from genx_metric.inputs import read_documents
from genx_metric.inputs.conversations import Message, read_chat
from genx_metric.inputs.nested import plain
from genx_metric.inputs.objects import is_a
from genx_metric.inputs.table import Row
from genx_metric.integrations.trainer.generation import (
    Prompt,
    encode_prompt,
    opening_ids,
    read_prompts,
    split_chat,
)

_ROWS_TRIED = 20
"""For each prompt that is wanted, how many rows may be read in search of usable ones."""

_PLACE = "A row of the Trainer's data"

_OPENING_TOKENS = 32
"""How much of a plain text is its prompt, unless that is more than half."""

Question = tuple[Prompt, str]
"""A prompt, and the text that followed it."""


class Example(NamedTuple):
    """One text or chat of a data set."""

    content: str | list[Message]
    question: Callable[[], Question | None]
    """Made on demand, since few examples become prompts."""


class ExampleReader:
    """Decodes tokenized rows into texts and chats, with one tokenizer."""

    def __init__(self, tokenizer: Any, *, causal: bool) -> None:
        self._tokenizer, self._causal = ModelTokenizer(tokenizer), causal
        added = [
            token.content for token in tokenizer.added_tokens_decoder.values() if token.special
        ]
        special = sorted({*added, *tokenizer.all_special_tokens}, key=len, reverse=True)
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")

    def examples(self, row: Mapping[str, Any]) -> list[Example]:
        """The examples of a tokenized row."""
        try:
            # The Trainer accepts these rows, so an id that the tokenizer lacks is the model's own.
            whole = read_tokens(row, self._tokenizer, causal=self._causal, check_range=False)
        except InputError as error:
            raise InputError(f"{_PLACE}: {error}") from error
        if not self._causal or whole.target is not None:
            return [self._pair(whole.ids, whole.target or ())]
        examples = []
        for part in whole.unpack():
            if part.chats:
                examples += [self._chat(part, chat) for chat in part.chats]
            elif (example := self._document(part)).content:
                examples.append(example)
        return [self._with_columns(examples[0], row)] if len(examples) == 1 else examples

    def text_opening(self, text: str) -> Question | None:
        """A plain text's first tokens as a prompt."""
        return self._opening(opening_ids(self._tokenizer.raw, text))

    def token_count(self, prompt: Prompt) -> int:
        """How many tokens the model gets for a prompt."""
        return len(encode_prompt(self._tokenizer, prompt, causal=self._causal))

    def _opening(self, ids: Sequence[int]) -> Question | None:
        cut = min(_OPENING_TOKENS, len(ids) // 2)
        return self._question(ids[:cut], self._text(ids[cut:]))

    def _with_columns(self, example: Example, row: Mapping[str, Any]) -> Example:
        """Prefer the columns that TRL tokenized and kept, which tell the turns apart exactly."""
        prompt, completion = row.get("prompt"), row.get("completion")
        if "text" in row:  # It may be what a `formatting_func` made of the others.
            return example
        if isinstance(example.content, list):
            names = ("prompt", "completion") if completion else ("messages",)
            found = read_chat(Row({name: row.get(name) for name in names}, _PLACE))
            chat = found.messages if found else None
            # The model writes its tool calls and reasoning as the template renders them.
            is_plain = chat and all(map(_is_plain, chat))
            return example._replace(content=chat) if chat and is_plain else example
        if isinstance(prompt, str) and isinstance(completion, str):
            answer = self._special.sub("", completion)
            return Example(_exchange(prompt, answer), lambda: (Prompt(prompt, prompt), answer))
        return example

    def _pair(self, source: Ids, target: Ids) -> Example:
        answer = self._text(target)
        return Example(
            _exchange(self._text(source), answer), lambda: self._question(source, answer)
        )

    def _document(self, tokens: Tokens) -> Example:
        # No model learns to write the first token, and some collators say so.
        ids, trained = tokens.ids, tokens.trained[1:2] + tokens.trained[1:]
        if all(trained) or not any(trained):
            return Example(self._text(ids), lambda: self._opening(ids))
        messages = []
        for is_answer, run in groupby(zip(ids, trained, strict=True), key=lambda pair: pair[1]):
            if content := self._text([token for token, _ in run]):
                messages.append({"role": "assistant" if is_answer else "user", "content": content})
        if all(message["role"] == "assistant" for message in messages):  # Only padding is masked.
            kept = ids[: len(ids) - trained[::-1].index(True)]
            return Example(self._text(ids), lambda: self._opening(kept))
        cut = trained.index(True)
        return Example(messages, lambda: self._question(ids[:cut], self._text(ids[cut:])))

    def _chat(self, tokens: Tokens, chat: Conversation) -> Example:
        messages = [
            {"role": role, "content": self._special.sub(" ", tokens.text[start:end]).strip()}
            for role, start, end in chat.turns
        ]

        def question() -> Question | None:
            roles = [turn.role for turn in chat.turns]
            if chat.start is None or "assistant" not in roles:
                return None
            number = roles.index("assistant")
            start = self._tokenizer.token_at(tokens.ids, chat.start)
            end = self._tokenizer.token_at(tokens.ids, chat.turns[number].start)
            asked = "\n\n".join(m["content"] for m in messages[:number] if m["role"] == "user")
            return Prompt(asked, list(tokens.ids[start:end])), messages[number]["content"]

        return Example(messages, question)

    def _question(self, ids: Sequence[int], answer: str) -> Question | None:
        return (Prompt(text, list(ids)), answer) if (text := self._text(ids)) else None

    def _text(self, ids: Sequence[int]) -> str:
        return decode(self._tokenizer.raw, [ids])[0].strip()


class TrainingRows:
    """The rows that a Trainer trains on. They can be read many times.

    A streamed `datasets` set is read for as many rows as `max_steps` trains on.
    """

    def __init__(self, trainer: Any) -> None:
        self._rows: Any = getattr(trainer, "train_dataset", None)
        self._limit: int | None = None
        if self._rows is None:
            raise InputError(
                "GenxCallback has no corpus, and the Trainer has no `train_dataset` to take it "
                "from. Pass corpus=train_texts."
            )
        if is_a(self._rows, "datasets", "IterableDataset"):
            args = trainer.args
            step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
            self._limit = args.max_steps * step if args.max_steps > 0 else None
        elif _is_stream(self._rows):
            raise InputError(
                f"The training set is a stream ({type(self._rows).__name__}), and reading it for "
                "the corpus might use it up. Pass corpus=train_texts, or the path of the files."
            )

    @property
    def source(self) -> Iterable[Any]:
        """A `datasets.Dataset` as it is, which is quicker to sample; any other set as its rows."""
        return self._rows if is_a(self._rows, "datasets", "Dataset") else self

    def __iter__(self) -> Iterator[Any]:
        rows = _each(self._rows)
        yield from islice(rows, self._limit)
        if self._limit is not None and next(rows, None) is not None:
            finding = (
                f"Only the first {self._limit:,} rows of the streamed training set were read, as "
                "many as `max_steps` trains on. With several data loader workers or a resumed "
                "run, the model saw others too."
            )
            note(Note(finding, kind="unread", advice="Pass `corpus` to check against all."))


class DecodedCorpus:
    """Tokenized rows as records. An id is the row's own or its number, or "3.1" in packed row 3."""

    def __init__(self, rows: Iterable[Any], reader: ExampleReader, id_column: str = "id") -> None:
        self._rows, self._reader, self._id_column = rows, reader, id_column

    def __iter__(self) -> Iterator[dict[str, object]]:
        for number, row in enumerate(self._rows):
            name, examples = plain(row.get(self._id_column)), self._reader.examples(row)
            name = number if name is None else name
            for part, example in enumerate(examples):
                own = name if len(examples) == 1 else f"{name}.{part}"
                yield {self._id_column: own, "messages": example.content}


def training_corpus(rows: TrainingRows, reader: ExampleReader, options: Options) -> Iterable[Any]:
    """The training set as a corpus. Rows that the collator tokenizes are read as any records."""
    if options.column is None and _has_token_ids(next(iter(rows), None)):
        return DecodedCorpus(rows, reader, options.id_column or "id")
    return rows.source


def evaluation_rows(sets: Any, seed: int) -> Iterator[Any]:
    """The rows of each evaluation set in turn, in a random order."""
    each = [_drawn(rows, seed) for rows in (sets.values() if isinstance(sets, dict) else [sets])]
    return (row for row in chain.from_iterable(zip_longest(*each)) if row is not None)


def evaluation_questions(
    sets: Any, reader: ExampleReader, *, count: int, longest: int | None, seed: int
) -> list[Question]:
    """Up to `count` prompts of at most `longest` tokens, drawn from each evaluation set in turn."""
    questions = (
        question
        for row in islice(evaluation_rows(sets, seed), count * _ROWS_TRIED)
        for question in _questions(row, reader)
        if question and (longest is None or reader.token_count(question[0]) <= longest)
    )
    return list(islice(questions, count))


def _questions(row: Any, reader: ExampleReader) -> Iterator[Question | None]:
    if _has_token_ids(row):
        yield from (example.question() for example in reader.examples(row))
        return
    if chat := read_chat(Row(row, _PLACE)):
        yield split_chat(chat)
        return
    try:
        [prompt], [answer] = read_prompts([row]), read_documents([row])
    except InputError as error:
        raise InputError(
            f"GenxCallback found no prompt in a row of the evaluation set. Pass `prompts`. {error}"
        ) from error
    yield reader.text_opening(prompt.text) if prompt.text == answer.text else (prompt, answer.text)


def _has_token_ids(row: object) -> bool:
    return isinstance(row, Mapping) and is_tokenized(row)


def _drawn(rows: Any, seed: int) -> Iterator[Any]:
    """All rows of a set that has a length, in a random order, since it may be sorted by kind."""
    if _is_stream(rows):
        return iter(rows)
    return (rows[number] for number in random.Random(seed).sample(range(len(rows)), len(rows)))


def _each(rows: Any) -> Iterator[Any]:
    if isinstance(rows, Iterable) and not isinstance(rows, Mapping):
        return iter(rows)
    return (rows[number] for number in range(len(rows)))  # It may never raise IndexError.


def _is_stream(rows: object) -> bool:
    return isinstance(rows, torch.utils.data.IterableDataset) or not isinstance(rows, Sized)


def _is_plain(message: Message) -> bool:
    return isinstance(message["content"], str) and not any(
        value for key, value in message.items() if key not in ("role", "content", "name")
    )


def _exchange(prompt: str, answer: str) -> list[Message]:
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
