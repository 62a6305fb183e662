"""The examples in a row of a Trainer's data set, which may be tokenized, padded and packed."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

from genx_metric.inputs.nested import plain
from genx_metric.integrations.trainer.chat_format import ChatFormat, Conversation, spell
from genx_metric.integrations.trainer.generation import decode
from genx_metric.integrations.trainer.prompting import (
    Message,
    Prompt,
    as_messages,
    encode_prompt,
    prompt_ids,
)

OPENING_TOKENS = 32
"""How much of a plain text is its prompt, unless that is more than half."""
_IGNORED = -100
_MASKS = ("completion_mask", "assistant_masks")

Question = tuple[Prompt, str]
"""A prompt, and the text that followed it."""


class Example(NamedTuple):
    """One text or chat of a data set."""

    content: str | list[Message]
    question: Callable[[], Question | None]
    """Made on demand, since few examples become prompts."""


def is_tokenized(row: object) -> bool:
    """Whether a row holds token ids."""
    return isinstance(row, Mapping) and "input_ids" in row


class ExampleReader:
    """Decodes rows with one tokenizer."""

    def __init__(self, tokenizer: Any, *, causal: bool) -> None:
        self._tokenizer, self._causal = tokenizer, causal
        self._format = ChatFormat.of(tokenizer) if causal else None
        added = [
            token.content for token in tokenizer.added_tokens_decoder.values() if token.special
        ]
        special = sorted({*added, *tokenizer.all_special_tokens}, key=len, reverse=True)
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")
        self._special_ids = frozenset(tokenizer.all_special_ids)

    def examples(self, row: Mapping[str, Any]) -> list[Example]:
        """The examples of a tokenized row."""
        ids, labels = cell_tokens(row["input_ids"]), cell_tokens(row.get("labels"))
        if not self._causal or (labels and len(labels) != len(ids)):
            return [self._pair(unpadded(ids, row), labels)]
        learned = [label != _IGNORED for label in labels] or [True] * len(ids)
        for mask in (cell_tokens(row.get(name)) for name in _MASKS):
            learned = [a and bool(b) for a, b in zip(learned, mask, strict=False)] or learned
        ids, learned = unpadded(ids, row), unpadded(learned, row)
        examples = [
            example
            for start, end in pairwise([0, *packed_starts(row), len(ids)])
            for example in self._sequence(ids[start:end], learned[start:end])
        ]
        return [self._with_columns(examples[0], row)] if len(examples) == 1 else examples

    def text_opening(self, text: str) -> Question | None:
        """A plain text's first tokens as a prompt."""
        return self._opening(prompt_ids(self._tokenizer, text))

    def token_count(self, prompt: Prompt) -> int:
        """How many tokens the model gets for a prompt."""
        return len(encode_prompt(self._tokenizer, prompt, causal=self._causal))

    def _opening(self, ids: list[int]) -> Question | None:
        cut = min(OPENING_TOKENS, len(ids) // 2)
        return self._question(ids[:cut], self._text(ids[cut:]))

    def _with_columns(self, example: Example, row: Mapping[str, Any]) -> Example:
        """TRL keeps the columns that it tokenized, and they tell the turns apart for certain."""
        prompt, completion = row.get("prompt"), row.get("completion")
        if "text" in row:  # It may be what a `formatting_func` made of the others.
            return example
        if isinstance(example.content, list):
            asked, answered = as_messages(prompt), as_messages(completion)
            chat = [*asked, *answered] if asked and answered else as_messages(row.get("messages"))
            # The model writes its tool calls and reasoning as the template renders them.
            is_plain = chat and all(map(_is_plain, chat))
            return example._replace(content=chat) if chat and is_plain else example
        if isinstance(prompt, str) and isinstance(completion, str):
            answer = self._special.sub("", completion)
            return Example(_exchange(prompt, answer), lambda: (Prompt(prompt, prompt), answer))
        return example

    def _pair(self, source: list[int], target: list[int]) -> Example:
        answer = self._text(target)
        return Example(
            _exchange(self._text(source), answer), lambda: self._question(source, answer)
        )

    def _sequence(self, ids: list[int], learned: list[bool]) -> Iterator[Example]:
        first = next((n for n, token in enumerate(ids) if token != self._padding), len(ids))
        ids, learned = ids[first:], learned[first:]
        text = spell(self._tokenizer, ids) if self._format else ""
        if self._format and (chats := self._format.conversations(text)):
            yield from (self._chat(ids, text, chat) for chat in chats)
            return
        cuts = not_after_prompts(self._document_starts(ids), ids, learned, self._special_ids)
        for start, end in pairwise([0, *cuts, len(ids)]):
            example = self._document(ids[start:end], learned[start:end])
            if example.content:
                yield example

    @property
    def _padding(self) -> int | None:
        """The padding token, unless it is also the one that starts a text."""
        padding = self._tokenizer.pad_token_id
        return None if padding == self._tokenizer.bos_token_id else padding

    def _document_starts(self, ids: list[int]) -> list[int]:
        """Texts that were joined end to end are told apart by their end and start tokens."""
        start, end = self._tokenizer.bos_token_id, self._tokenizer.eos_token_id
        pairs = enumerate(pairwise(ids), 1)
        return [n for n, (a, b) in pairs if (a == end and n > 1) or (b == start and b != end)]

    def _document(self, ids: list[int], learned: list[bool]) -> Example:
        # No model learns to write the first token, and some collators say so.
        learned = learned[1:2] + learned[1:]
        if all(learned) or not any(learned):
            return Example(self._text(ids), lambda: self._opening(ids))
        messages = []
        for is_answer, run in groupby(zip(ids, learned, strict=True), key=lambda pair: pair[1]):
            if content := self._text([token for token, _ in run]):
                messages.append({"role": "assistant" if is_answer else "user", "content": content})
        if all(message["role"] == "assistant" for message in messages):  # Only padding is masked.
            kept = ids[: len(ids) - learned[::-1].index(True)]
            return Example(self._text(ids), lambda: self._opening(kept))
        cut = learned.index(True)
        return Example(messages, lambda: self._question(ids[:cut], self._text(ids[cut:])))

    def _chat(self, ids: list[int], text: str, chat: Conversation) -> Example:
        messages = [
            {"role": role, "content": self._special.sub(" ", text[start:end]).strip()}
            for role, start, end in chat.turns
        ]

        def token_at(position: int) -> int:
            def length(count: int) -> int:
                return len(spell(self._tokenizer, ids[:count]))

            return bisect_right(range(len(ids) + 1), position, key=length) - 1

        def question() -> Question | None:
            roles = [turn.role for turn in chat.turns]
            if chat.start is None or "assistant" not in roles:
                return None
            number = roles.index("assistant")
            given = ids[token_at(chat.start) : token_at(chat.turns[number].start)]
            asked = "\n\n".join(m["content"] for m in messages[:number] if m["role"] == "user")
            return Prompt(asked, given), messages[number]["content"]

        return Example(messages, question)

    def _question(self, ids: list[int], answer: str) -> Question | None:
        return (Prompt(text, ids), answer) if (text := self._text(ids)) else None

    def _text(self, ids: list[int]) -> str:
        return decode(self._tokenizer, [ids])[0].strip()


def _is_plain(message: Message) -> bool:
    return isinstance(message["content"], str) and not any(
        value for key, value in message.items() if key not in ("role", "content", "name")
    )


def _exchange(prompt: str, answer: str) -> list[Message]:
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]


def cell_tokens(value: object) -> list[int]:
    """A cell's numbers. A tokenizer that returns tensors wraps each row in a batch of one."""
    numbers = plain(value)
    if not isinstance(numbers, list | tuple):
        return []
    return list(numbers[0] if numbers and isinstance(numbers[0], list) else numbers)


def unpadded(values: list[Any], row: Mapping[str, Any]) -> list[Any]:
    """The values that are not padding."""
    mask = cell_tokens(row.get("attention_mask"))
    if len(mask) != len(values):
        return values
    return [value for value, seen in zip(values, mask, strict=True) if seen]


def not_after_prompts(
    cuts: list[int], ids: Sequence[int], learned: Sequence[bool], special: Container[int]
) -> list[int]:
    """The cuts between examples, less those where an end token parts a prompt from its answer."""
    pieces = [
        [learned[n] for n in range(start, end) if ids[n] not in special]
        for start, end in pairwise([0, *cuts, len(ids)] if cuts else [])
    ]
    return [
        cut
        for cut, (before, after) in zip(cuts, pairwise(pieces), strict=True)
        if not before or any(before) or not any(after)
    ]


def packed_starts(row: Mapping[str, Any]) -> list[int]:
    """Where the examples after the first start, if the row says so."""
    if lengths := cell_tokens(row.get("seq_lengths")):
        return list(accumulate(lengths))[:-1]
    positions = unpadded(cell_tokens(row.get("position_ids")), row)
    return [at for at, position in enumerate(positions) if at and position == 0]
