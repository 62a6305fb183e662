"""A tokenizer, with what extraction needs to know of its special tokens and its chat template."""

import copy
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from genx_metric.errors import InputError
from genx_metric.integrations.trainer.chat_format import ChatFormat, Conversation, spell
from genx_metric.integrations.trainer.generation import find_tokenizer
from genx_metric.text.cleaning import replace_surrogates

Ids = tuple[int, ...]
Span = tuple[int, int]
Message = Mapping[str, object]


class Vocabulary:
    """Text to token ids and back. The caller's tokenizer stays as it is."""

    def __init__(self, tokenizer: object) -> None:
        found: PreTrainedTokenizerBase = find_tokenizer(tokenizer, None)
        backend = getattr(found, "backend_tokenizer", None)
        # Calling a tokenizer resets its padding and truncation, which checkpoints then save.
        is_set = backend is not None and (backend.truncation or backend.padding)
        self.tokenizer = copy.deepcopy(found) if is_set else found
        self.size = len(found)
        self.special = frozenset(found.all_special_ids) - {found.unk_token_id} | (
            {found.eos_token_id, found.bos_token_id} - {None}
        )
        self.has_template = bool(getattr(found, "chat_template", None))
        self._format = ChatFormat.of(self.tokenizer)
        self.opening, self.closing = self._added("text")
        """The special tokens that the tokenizer puts before and after a text."""

    @cached_property
    def target_opening(self) -> Ids:
        """The special tokens that start an encoder-decoder model's target."""
        return self._added("text_target")[0]

    def _added(self, side: str) -> tuple[Ids, Ids]:
        ids, bare = (self._ids(side, "a", special=special) for special in (True, False))
        start = next((n for n in range(len(ids)) if ids[n : n + len(bare)] == bare), None)
        return ((), ()) if start is None else (ids[:start], ids[start + len(bare) :])

    def _ids(self, side: str, text: str, *, special: bool = False) -> Ids:
        found = self.tokenizer(**{side: text}, add_special_tokens=special, verbose=False)
        return tuple(found["input_ids"])

    def encode(self, text: str) -> Ids:
        """A text's ids, with no special token added."""
        return self._ids("text", text)

    def encode_target(self, text: str) -> Ids:
        """The ids that an encoder-decoder model writes for a text, up to its end token."""
        return self.target_opening + self._ids("text_target", text)

    def spell(self, ids: Sequence[int]) -> str:
        """The text of these ids, special tokens included."""
        return spell(self.tokenizer, list(ids))

    def token_span(self, ids: Ids, start: int, end: int) -> Span:
        """The tokens that cover a range of characters in `spell(ids)`."""

        def reaching(length: int) -> int:
            return bisect_left(range(len(ids)), length, key=lambda n: len(self.spell(ids[:n])))

        return reaching(start + 1) - 1, reaching(end)

    def position(self, ids: Ids, text_before: str) -> int:
        """How many of `ids` spell the start of their text. A token may reach across its end."""
        return shared_length(ids, self.encode(text_before))

    def render(self, messages: Sequence[Message], settings: Mapping[str, object]) -> str:
        """A conversation in the chat template."""
        try:
            text = self.tokenizer.apply_chat_template(list(messages), tokenize=False, **settings)
        except (TemplateError, TypeError, ValueError) as error:
            raise InputError(
                f"The tokenizer's chat template refuses a conversation: {error}. Give the chats "
                "as they were given to the trainer, and the tokenizer that it used."
            ) from error
        return replace_surrogates(text)

    def conversations(self, text: str) -> list[Conversation]:
        """The chats of a text that is already in the chat template. A plain text has none."""
        return self._format.conversations(text) if self._format else []

    def answers_in(self, text: str) -> list[Span] | None:
        """Where the assistant's turns lie in such a text, or None if it is plain."""
        turns = [turn for chat in self.conversations(text) for turn in chat.turns]
        return [turn[1:] for turn in turns if turn.role == "assistant"] if turns else None


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The length of two sequences' common prefix."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(first), len(second)))
