"""A model's tokenizer, with what GenX must know of its special tokens and chat template."""

import copy
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from transformers import PreTrainedTokenizerBase, ProcessorMixin

from genx_metric.errors import InputError
from genx_metric.extraction.chat_template import (
    ChatFormat,
    Conversation,
    TemplateClock,
    spell,
)
from genx_metric.inputs.conversations import Chat

Tokenizer: TypeAlias = PreTrainedTokenizerBase | ProcessorMixin

Ids = tuple[int, ...]
Span = tuple[int, int]


class ModelTokenizer:
    """Text to token ids and back. The caller's tokenizer stays as it is."""

    def __init__(self, tokenizer: object, clock: TemplateClock | None = None) -> None:
        found: PreTrainedTokenizerBase = find_tokenizer(tokenizer, None)
        backend = getattr(found, "backend_tokenizer", None)
        # Calling a tokenizer resets its padding and truncation, which checkpoints then save.
        is_set = backend is not None and (backend.truncation or backend.padding)
        # A processor's template may not be its tokenizer's, and trainers use the processor's.
        template = getattr(tokenizer, "chat_template", None)
        differs = template and template != getattr(found, "chat_template", None)
        self.raw = copy.deepcopy(found) if is_set or differs else found
        """The tokenizer of transformers."""
        if differs:
            self.raw.chat_template = template
        self.clock = clock or TemplateClock()
        self.other_template: str | None = None
        """A template that `render` uses in place of the tokenizer's."""
        self.size = len(found)
        self.bos, self.eos, self.pad = found.bos_token_id, found.eos_token_id, found.pad_token_id
        self.boundaries = frozenset((self.bos, self.eos, self.pad)) - {None}
        """The tokens that may stand between two texts."""
        self.special = frozenset(found.all_special_ids) - {found.unk_token_id} | (
            {self.bos, self.eos} - {None}
        )
        self.has_template = bool(getattr(self.raw, "chat_template", None))
        self.opening, self.closing = self._added("text")
        """The special tokens that the tokenizer puts before and after a text."""

    @cached_property
    def target_opening(self) -> Ids:
        """The special tokens that start an encoder-decoder model's target."""
        return self._added("text_target")[0]

    @cached_property
    def _format(self) -> ChatFormat | None:
        return ChatFormat.of(self.raw)

    def _added(self, side: str) -> tuple[Ids, Ids]:
        ids, bare = (self._ids(side, "a", special=special) for special in (True, False))
        start = next((n for n in range(len(ids)) if ids[n : n + len(bare)] == bare), None)
        return ((), ()) if start is None else (ids[:start], ids[start + len(bare) :])

    def _ids(self, side: str, text: str, *, special: bool = False) -> Ids:
        found = self.raw(**{side: text}, add_special_tokens=special, verbose=False)
        return tuple(found["input_ids"])

    def encode(self, text: str) -> Ids:
        """A text's ids, with no special token added."""
        return self._ids("text", text)

    def encode_target(self, text: str) -> Ids:
        """The ids that an encoder-decoder model writes for a text, up to its end token."""
        return self.target_opening + self._ids("text_target", text)

    def render(self, chat: Chat) -> str:
        """A chat in the chat template, as on the clock's day."""
        if self.other_template:
            chat = Chat(chat.messages, {"chat_template": self.other_template, **chat.settings})
        return self.clock.render(self.raw, chat)

    def spell(self, ids: Sequence[int]) -> str:
        """The text of these ids, special tokens included."""
        return spell(self.raw, list(ids))

    def token_at(self, ids: Ids, position: int) -> int:
        """The index of the token that has this character of `spell(ids)`, or else `len(ids)`."""
        counts = range(len(ids) + 1)
        return bisect_right(counts, position, key=lambda n: len(self.spell(ids[:n]))) - 1

    def token_span(self, ids: Ids, start: int, end: int) -> Span:
        """The tokens that cover a range of characters in `spell(ids)`."""
        last = bisect_left(range(len(ids)), end, key=lambda n: len(self.spell(ids[:n])))
        return self.token_at(ids, start), last

    def position(self, ids: Ids, text_before: str) -> int:
        """How many of `ids` spell the start of their text. A token may reach across its end."""
        return shared_length(ids, self.encode(text_before))

    def conversations(self, text: str) -> list[Conversation]:
        """The chats of a text that is already in the chat template. A plain text has none."""
        return self._format.conversations(text) if self._format else []


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The length of two sequences' common prefix."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(first), len(second)))


def find_tokenizer(given: Any, trainers_own: Any) -> Any:
    """The tokenizer that was given, or else the Trainer's. A processor holds one."""
    found = trainers_own if given is None else given
    if not _is_mistral_backend(found):
        found = getattr(found, "tokenizer", found)
    if _is_mistral_backend(found):
        return _converted(str(found._tokenizer_path))
    if not (callable(found) and hasattr(found, "batch_decode")):
        raise InputError(
            f"GenX needs the model's tokenizer, and got {found!r:.60}. Pass the tokenizer object "
            "to the Trainer as `processing_class`, or to GenX as `tokenizer`."
        )
    return found


def _is_mistral_backend(tokenizer: object) -> bool:
    return type(tokenizer).__name__ in ("MistralCommonBackend", "MistralCommonTokenizer")


@lru_cache(maxsize=1)
def _converted(path: str) -> PreTrainedTokenizerBase:
    """Mistral's own tokenizer as an ordinary one, which gives the same ids.

    The original has no chat template, and cannot read control tokens back from text.
    """
    try:
        from mistral_common.integrations.chat_templates import chat_templates
        from transformers.integrations.mistral import convert_tekken_tokenizer

        template = chat_templates.convert_tokenizer_to_chat_template(path)
        converted = convert_tekken_tokenizer(path, chat_template=template)
    except Exception as error:  # mistral-common has exceptions of its own.
        raise InputError(
            f"GenX cannot convert the MistralCommonBackend of {path!r}. That takes a tekken.json "
            "and recent versions of transformers and mistral-common. Upgrade them, or pass the "
            "model's tokenizer.json as `tokenizer`: PreTrainedTokenizerFast.from_pretrained(name)."
        ) from error
    converted.add_bos_token = True
    return converted


def decode(tokenizer: Any, rows: Iterable[Sequence[int]]) -> list[str]:
    """Texts without special tokens, the -100 of padding, or a model's spare ids."""
    size = len(tokenizer)
    known = ([token for token in row if 0 <= token < size] for row in rows)
    return [tokenizer.decode(row, skip_special_tokens=True) for row in known]
