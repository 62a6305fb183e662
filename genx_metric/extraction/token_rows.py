"""The one reader of tokenized rows, which trainers keep padded, masked and packed."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, compress, groupby, pairwise
from typing import Any

from genx_metric.errors import InputError
from genx_metric.extraction.chat_template import Conversation
from genx_metric.extraction.tokenization import Ids, ModelTokenizer
from genx_metric.inputs.column_names import LOSS_MASKS, TOKEN_COLUMNS
from genx_metric.inputs.columns import ColumnNames
from genx_metric.inputs.nested import from_json, plain

_IGNORED = -100
"""The label of a token that the loss leaves out."""


@dataclass(frozen=True)
class Tokens:
    """A tokenized row, or a part of one, without the tokens that `attention_mask` hides."""

    tokenizer: ModelTokenizer = field(repr=False)
    ids: Ids
    trained: tuple[bool, ...]
    """For each token, whether `labels`, `completion_mask` and `assistant_masks` all train on it."""
    target: Ids | None = None
    """The labels, if they are a text of their own, as for an encoder-decoder model."""
    packed_starts: Sequence[int] = ()
    """Where the sequences after the first start, by `seq_lengths` or `position_ids`."""

    @cached_property
    def text(self) -> str:
        """The tokens spelled out, special ones included."""
        return self.tokenizer.spell(self.ids)

    @cached_property
    def chats(self) -> list[Conversation]:
        """The conversations in `text`. There are none unless it is in the chat template."""
        return self.tokenizer.conversations(self.text) if self.tokenizer.has_template else []

    @property
    def has_prompt(self) -> bool:
        """Whether the loss leaves out some of the text."""
        # No model is trained on a first token, and collators mask padding and end tokens.
        pairs = zip(self.ids[1:], self.trained[1:], strict=True)
        return any(not bit and token not in self.tokenizer.special for token, bit in pairs)

    def unpack(self) -> Iterator["Tokens"]:
        """Split a packed row. Each part is one plain example, or one chat or more.

        The row is split at `packed_starts`, and plain text also at its end and start tokens.
        Padding that has no attention mask is dropped. There is at least one part, maybe empty.
        """
        for sequence in self._split(self.packed_starts):
            sequence = sequence._without_left_padding()
            if sequence.chats:
                yield sequence
            else:
                parts = sequence._split(sequence._text_starts())
                yield from (part._without_right_padding() for part in parts)

    def split_chats(self) -> list["Tokens"]:
        """One part for each chat. This decodes many times, so `unpack` leaves it to the caller."""
        starts = (chat.start for chat in self.chats[1:] if chat.start)
        return self._split([self.tokenizer.token_at(self.ids, start) for start in starts])

    def _split(self, starts: Sequence[int]) -> list["Tokens"]:
        return [self._part(start, end) for start, end in pairwise([0, *starts, len(self.ids)])]

    def _part(self, start: int, end: int) -> "Tokens":
        if (start, end) == (0, len(self.ids)):
            return self  # It may have been decoded already.
        return Tokens(self.tokenizer, self.ids[start:end], self.trained[start:end])

    def _without_left_padding(self) -> "Tokens":
        ids, tokenizer = self.ids, self.tokenizer
        if tokenizer.pad == tokenizer.bos:
            return self
        first = next((n for n, token in enumerate(ids) if token != tokenizer.pad), len(ids))
        rest = self._part(first, len(ids))
        # Where one token both pads and ends, a single one is a plain text's start token.
        return self if first == 1 and tokenizer.pad == tokenizer.eos and not rest.chats else rest

    def _without_right_padding(self) -> "Tokens":
        ids, eos, end = self.ids, self.tokenizer.eos, len(self.ids)
        while end and ids[end - 1] in self.tokenizer.boundaries:
            end -= 1
        return self._part(0, ids.index(eos, end) + 1 if eos in ids[end:] else end)

    def _text_starts(self) -> list[int]:
        """Where the texts after the first start: at a start token, or else after an end token."""
        bos, eos, starts, end = self.tokenizer.bos, self.tokenizer.eos, [], 0
        for is_boundary, group in groupby(self.ids, self.tokenizer.boundaries.__contains__):
            run = list(group)
            start, end = end, end + len(run)
            if is_boundary and start > 0 and end < len(self.ids):
                if bos in run and bos != eos:
                    starts.append(start + run.index(bos))
                elif eos in run:
                    starts.append(end)
        return self._not_after_prompts(starts) if starts else []

    def _not_after_prompts(self, starts: list[int]) -> list[int]:
        """Leave out the places where a special token only parts a prompt from its answer."""
        masks = [
            [self.trained[n] for n in range(*span) if self.ids[n] not in self.tokenizer.special]
            for span in pairwise([0, *starts, len(self.ids)])
        ]
        return [
            start
            for start, (before, after) in zip(starts, pairwise(masks), strict=True)
            if not before or any(before) or not any(after)
        ]


def is_tokenized(row: object, column: ColumnNames | None = None) -> bool:
    """Whether a row is to be read as token ids, which are closer to training than its text."""
    if isinstance(row, Mapping):
        return "input_ids" in row and column in (None, "input_ids")
    values = plain(row)
    return isinstance(values, list | tuple) and len(values) > 0 and isinstance(values[0], int)


def read_tokens(
    row: object, tokenizer: ModelTokenizer, *, causal: bool, check_range: bool = True
) -> Tokens:
    """Read a list of token ids, or a record with `input_ids` and others of `TOKEN_COLUMNS`.

    A causal model's labels mark the tokens that are trained on, and may be shifted by one already.
    An encoder-decoder's labels are its target, and so are any that cannot be such marks. With
    `check_range`, an id that the tokenizer lacks is an error.
    """
    given = row if isinstance(row, Mapping) else {"input_ids": row}
    cells = {name: _numbers(given.get(name)) for name in TOKEN_COLUMNS}
    ids, labels = _token_ids(cells["input_ids"]), _token_ids(cells["labels"] or [])
    trained = _label_mask(ids, labels) if causal or not labels else None
    target = None if trained is not None else tuple(n for n in labels if n != _IGNORED)
    if check_range:
        _check_range([*ids, *(target or ())], tokenizer)
    trained = trained or [True] * len(ids)
    for mask in (cells[name] or [] for name in LOSS_MASKS):
        if len(mask) >= len(ids):  # Truncation may have cut the ids alone.
            trained = [a and bool(b) for a, b in zip(trained, mask, strict=False)]
    seen = cells["attention_mask"] or []
    tokens = Tokens(tokenizer, _unpadded(ids, seen), _unpadded(trained, seen), target)
    if lengths := cells["seq_lengths"]:
        return replace(tokens, packed_starts=list(accumulate(lengths))[:-1])
    positions = enumerate(_unpadded(cells["position_ids"] or [], seen))
    return replace(tokens, packed_starts=[n for n, position in positions if n and position == 0])


def _numbers(cell: object) -> list[Any] | None:
    """A cell's list. A tokenizer that returns tensors wraps each row in a batch of one."""
    numbers = None if cell is None else from_json(plain(cell))
    if not isinstance(numbers, list | tuple):
        return None
    return list(numbers[0] if numbers and isinstance(numbers[0], list) else numbers)


def _token_ids(numbers: Any) -> list[int]:
    try:
        return list(map(operator.index, numbers))  # It takes NumPy's integers too, and no floats.
    except TypeError:
        raise InputError(
            "the token ids are not a list of whole numbers. Give every row one, or name a column "
            "of text."
        ) from None


def _label_mask(ids: list[int], labels: list[int]) -> list[bool] | None:
    """Which tokens a causal model's labels train on. None if the labels are another text."""
    if not labels or labels == ids:
        return [True] * len(ids)
    if abs(len(labels) - len(ids)) > 1:
        return None
    mask = [label != _IGNORED for label in labels]
    for shift in (0, 1):
        pairs = zip(ids[shift:], labels, strict=False)
        if all(label in (token, _IGNORED) for token, label in pairs):
            return (mask[:shift] + mask + mask[-1:])[: len(ids)]
    return mask if len(labels) == len(ids) else None


def _unpadded(values: list[Any], attention_mask: list[Any]) -> tuple[Any, ...]:
    if len(attention_mask) != len(values):
        return tuple(values)
    return tuple(compress(values, attention_mask))


def _check_range(ids: list[int], tokenizer: ModelTokenizer) -> None:
    if ids and not 0 <= min(ids) <= max(ids) < tokenizer.size:
        raise InputError(
            f"the token ids run from {min(ids)} to {max(ids)}, and the tokenizer has "
            f"{tokenizer.size:,} tokens. Pass the tokenizer that made these rows."
        )
