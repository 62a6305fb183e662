"""Finding the secrets that words cannot: phone numbers in any spelling, and keys cut short."""

from collections.abc import Iterable

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.corpus.strings import to_bytes
from genx_metric.kernels.native import kernel
from genx_metric.kernels.texts import Texts

_LONGEST_GAP = 3
"""In bytes, as in a parenthesis and a no-break space."""
_MOST_DIGITS, _LEAST_DIGITS = 9, 7
_IS_GAP = np.isin(np.arange(256), list("(). \u00a0/-".encode()))
_KEY_BYTES = 8
_FILTER_BITS = 18
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class SecretSearch:
    """Looks for a phone number's last digits, and a key's last bytes. Keys often start alike.

    It also finds those within other text, which `find_secrets` later tells apart.
    """

    def __init__(self, phones: Iterable[str], keys: Iterable[str]) -> None:
        self._phones = np.unique(np.array([*map(_number, phones)], np.int64))
        ends = [int.from_bytes(to_bytes(key)[-_KEY_BYTES:]) for key in keys]
        self._keys, self._filter = (
            np.unique(np.array(ends, np.uint64)),
            np.zeros(2**_FILTER_BITS, bool),
        )
        self._filter[self._keys * _MULTIPLIER >> np.uint64(64 - _FILTER_BITS)] = True

    def __len__(self) -> int:
        return len(self._phones) + len(self._keys)

    def phone_position(self, normal_form: str) -> int | None:
        """Which of the secrets this phone number is, if any."""
        if not (normal_form.isascii() and normal_form.isdigit()):
            return None
        return next(iter(np.flatnonzero(self._phones == _number(normal_form)).tolist()), None)

    def find(self, texts: Texts) -> tuple[Integers, Integers, Integers]:
        """Each secret that a row has, once: its position, the row, and its last byte in the row."""
        ends = np.full(texts.offsets[-1], -1, np.int32)
        if len(self._phones):
            _mark_phones(texts.data, texts.offsets, _IS_GAP, self._phones, ends)
        if len(self._keys):
            _mark_keys(
                texts.data, texts.offsets[0], self._filter, self._keys, len(self._phones), ends
            )
        at = np.flatnonzero(ends >= 0)
        rows = texts.offsets.searchsorted(at, "right") - 1
        first = np.sort(np.unique(rows * len(self) + ends[at], return_index=True)[1])
        return ends[at[first]], rows[first], (at - texts.offsets[rows])[first]


def _number(digits: str) -> int:
    """A leading 1 keeps the zeros after it."""
    return int("1" + digits[-_MOST_DIGITS:])


@kernel
def _mark_phones(
    data: Integers, offsets: Integers, is_gap: Mask, numbers: Integers, ends: Integers
) -> None:
    for row in range(len(offsets) - 1):
        value = count = gap = 0
        for at in range(offsets[row], offsets[row + 1]):
            if not 48 <= data[at] <= 57:
                gap += 1 if is_gap[data[at]] else _LONGEST_GAP + 1
                continue
            if gap > _LONGEST_GAP:
                value = count = 0
            value, count, gap = (value * 10 + data[at] - 48) % 10**_MOST_DIGITS, count + 1, 0
            for digits in range(_LEAST_DIGITS, min(count, _MOST_DIGITS) + 1):
                wanted = 10**digits + value % 10**digits
                found = np.searchsorted(numbers, wanted)
                if found < len(numbers) and numbers[found] == wanted:
                    ends[at] = found


@kernel
def _mark_keys(
    data: Integers, start: int, may_be: Mask, keys: Integers, first: int, ends: Integers
) -> None:
    last = np.uint64(0)
    for at in range(start, len(ends)):
        last = last << np.uint64(8) | np.uint64(data[at])
        if may_be[last * _MULTIPLIER >> np.uint64(64 - _FILTER_BITS)]:
            found = np.searchsorted(keys, last)
            if found < len(keys) and keys[found] == last:
                ends[at] = first + found
