"""Rows that are already tokenized: padded, masked or packed, as trainers keep them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from genx_metric.errors import InputError
from genx_metric.inputs.nested import from_json, plain
from genx_metric.inputs.paths import ColumnNames
from genx_metric.inputs.table import Row
from genx_metric.integrations.extraction.vocabulary import Ids, Vocabulary
from genx_metric.integrations.trainer.examples import (
    cell_tokens,
    not_after_prompts,
    packed_starts,
    unpadded,
)

_IGNORED = -100
_MASKS = ("completion_mask", "assistant_masks")
TOKEN_COLUMNS = ("input_ids", "labels", "attention_mask", "seq_lengths", "position_ids", *_MASKS)


@dataclass(frozen=True, slots=True)
class Tokens:
    """One example's token ids."""

    ids: Ids
    trained: tuple[bool, ...] | None = None
    """Which of them the loss covers, if it leaves out a prompt."""
    target: Ids | None = None
    """The labels, if they are a text of their own, as for an encoder-decoder model."""


def holds_tokens(row: object, column: ColumnNames | None) -> bool:
    """Whether a row is to be read as token ids, which are closer to training than its text."""
    if isinstance(row, Mapping):
        return "input_ids" in row and column in (None, "input_ids")
    values = plain(row)
    return isinstance(values, list | tuple) and len(values) > 0 and isinstance(values[0], int)


def read_tokens(row: Row, vocabulary: Vocabulary) -> Iterator[tuple[str, Tokens]]:
    """Each example of a row, with its text. There is at least one, though it may be empty."""
    cells = row.value if isinstance(row.value, Mapping) else {"input_ids": row.value}
    cells = {name: from_json(plain(cells.get(name))) for name in TOKEN_COLUMNS}
    if not isinstance(cells["input_ids"], list | tuple):
        raise _not_ids(row)
    ids = _checked(cell_tokens(cells["input_ids"]), row, vocabulary)
    labels = cell_tokens(cells["labels"])
    if labels and not _line_up(ids, labels):
        target = _checked([label for label in labels if label != _IGNORED], row, vocabulary)
        source = tuple(unpadded(list(ids), cells))
        text = f"{vocabulary.spell(source)}\n{vocabulary.spell(target)}"
        yield text, Tokens(source, target=target)
        return
    masks = [mask for name in _MASKS if len(mask := cell_tokens(cells[name])) == len(ids)]
    masks.append([label != _IGNORED for label in labels] or [True] * len(ids))
    trained = tuple(unpadded([all(bits) for bits in zip(*masks, strict=True)], cells))
    ids = tuple(unpadded(list(ids), cells))
    for start, end in pairwise([0, *packed_starts(cells), len(ids)]):
        yield from _examples(ids[start:end], trained[start:end], vocabulary)


def _examples(
    ids: Ids, trained: tuple[bool, ...], vocabulary: Vocabulary
) -> Iterator[tuple[str, Tokens]]:
    text = vocabulary.spell(ids)
    cuts = _starts(ids, trained, text, vocabulary)
    for start, end in pairwise([0, *cuts, len(ids)]):
        own, mask = ids[start:end], trained[start:end]
        # No model is trained on a first token, and collators mask padding and end tokens.
        pairs = zip(own[1:], mask[1:], strict=True)
        has_prompt = any(not bit and token not in vocabulary.special for token, bit in pairs)
        yield vocabulary.spell(own) if cuts else text, Tokens(own, mask if has_prompt else None)


def _starts(ids: Ids, trained: Sequence[bool], text: str, vocabulary: Vocabulary) -> list[int]:
    """Where the examples after the first start, if several were joined end to end."""
    if chats := vocabulary.conversations(text):
        starts = (chat.start for chat in chats[1:] if chat.start)
        return [vocabulary.token_span(ids, start, start + 1)[0] for start in starts]
    end, padding = vocabulary.tokenizer.eos_token_id, vocabulary.tokenizer.pad_token_id
    cuts = [n for n in range(2, len(ids)) if ids[n - 1] == end and ids[n] not in (end, padding)]
    return not_after_prompts(cuts, ids, trained, vocabulary.special)


def _line_up(ids: Ids, labels: Sequence[object]) -> bool:
    pairs = zip(ids, labels, strict=True)
    return len(ids) == len(labels) and all(label in (token, _IGNORED) for token, label in pairs)


def _not_ids(row: Row) -> InputError:
    return InputError(
        f"{row.place}: the token ids are not a list of whole numbers. Give every row one, or name "
        "a column of text."
    )


def _checked(values: Sequence[object], row: Row, vocabulary: Vocabulary) -> Ids:
    ids = tuple(value for value in values if isinstance(value, int))
    if len(ids) < len(values):
        raise _not_ids(row)
    if ids and not 0 <= min(ids) <= max(ids) < vocabulary.size:
        raise InputError(
            f"{row.place}: the token ids run from {min(ids)} to {max(ids)}, and the tokenizer has "
            f"{vocabulary.size:,} tokens. Pass the tokenizer that made these rows."
        )
    return ids
