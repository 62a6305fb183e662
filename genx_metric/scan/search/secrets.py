"""Finding the secrets that words cannot: numbers in any spelling, keys cut short, and the matches
of the caller's patterns within longer words."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.corpus.strings import to_bytes
from genx_metric.kernels.native import kernel
from genx_metric.kernels.texts import Texts
from genx_metric.text.secret_patterns import BUILT_IN_KINDS, NO_PATTERNS, SecretPatterns
from genx_metric.text.secrets import key_start, normal_form, pattern_matches

_LONGEST_GAP = 3
"""In bytes, as in a parenthesis and a no-break space."""
_MOST_DIGITS, _LEAST_DIGITS = 9, 7
_IS_GAP = np.isin(np.arange(256), list("(). \u00a0/-".encode()))
_NUMBER_KINDS = ("phone", "card", "iban", "ssn")
_KEY_BYTES = 8
_FILTER_BITS = 18
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class SecretSearch:
    """Looks for a number's last digits, and a key's last bytes. Keys often start alike.

    It also finds those within other text, which `find_secrets` later tells apart. The matches of
    one pattern may all end alike, so the patterns are run on each row that has such an ending.

    Args:
        secrets: The kind and the normal form of each.
        patterns: The caller's own.
    """

    def __init__(
        self, secrets: Iterable[tuple[str, str]], patterns: SecretPatterns = NO_PATTERNS
    ) -> None:
        found = sorted(secrets)
        digits = (_last_digits(form) for kind, form in found if kind in _NUMBER_KINDS)
        self._phones = np.unique(np.array([*map(_number, filter(None, digits))], np.int64))
        self._keys = _Endings([form for kind, form in found if kind == "key" and key_start(form)])
        matches = dict.fromkeys(form for kind, form in found if kind not in BUILT_IN_KINDS)
        first = len(self._phones) + len(self._keys)
        self._matches = {form: at for at, form in enumerate(matches, first)}
        self._match_endings = _Endings([form.partition(":")[2] for form in matches])
        self._patterns = dict(patterns)

    def __len__(self) -> int:
        return len(self._phones) + len(self._keys) + len(self._matches)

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
        self._keys.mark(texts, len(self._phones), ends)
        at = np.flatnonzero(ends >= 0)
        rows = texts.offsets.searchsorted(at, "right") - 1
        found = np.stack([ends[at], rows, at - texts.offsets[rows]], axis=1)
        if self._matches:
            matched = np.array([*self._find_matches(texts)], np.int64).reshape(-1, 3)
            found = np.concatenate([found, matched])
        first = np.sort(np.unique(found[:, 1] * len(self) + found[:, 0], return_index=True)[1])
        return found[first, 0], found[first, 1], found[first, 2]

    def _find_matches(self, texts: Texts) -> Iterator[tuple[int, int, int]]:
        ends = np.full(texts.offsets[-1], -1, np.int32)
        self._match_endings.mark(texts, 0, ends)
        rows = np.unique(texts.offsets.searchsorted(np.flatnonzero(ends >= 0), "right") - 1)
        for row in rows.tolist():
            text = texts.text(row)
            for match in pattern_matches(text, self._patterns):
                if (position := self._matches.get(normal_form(text, match))) is not None:
                    yield position, row, len(to_bytes(text[: match.end])) - 1


class _Endings:
    """The distinct last bytes of some strings: eight, or as many as the shortest has."""

    def __init__(self, strings: Iterable[str]) -> None:
        encoded = [*map(to_bytes, strings)]
        size = min([_KEY_BYTES, *map(len, encoded)])
        self._mask = np.uint64(256**size - 1)
        self._ends = np.unique(np.array([int.from_bytes(e[-size:]) for e in encoded], np.uint64))
        self._filter = np.zeros(2**_FILTER_BITS, bool)
        self._filter[self._ends * _MULTIPLIER >> np.uint64(64 - _FILTER_BITS)] = True

    def __len__(self) -> int:
        return len(self._ends)

    def mark(self, texts: Texts, first: int, ends: Integers) -> None:
        """Set `ends` to an ending's position, counted from `first`, wherever it ends."""
        if len(self._ends):
            start = texts.offsets[0]
            _mark_keys(texts.data, start, self._filter, self._ends, self._mask, first, ends)


def _last_digits(form: str) -> str:
    """The last run of enough digits. An IBAN may have letters after it, or have none."""
    return ["", *re.findall(rf"[0-9]{{{_LEAST_DIGITS},}}", form.rpartition(":")[2])][-1]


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
    data: Integers,
    start: int,
    may_be: Mask,
    keys: Integers,
    mask: np.uint64,
    first: int,
    ends: Integers,
) -> None:
    last = np.uint64(0)
    for at in range(start, len(ends)):
        last = (last << np.uint64(8) | np.uint64(data[at])) & mask
        if may_be[last * _MULTIPLIER >> np.uint64(64 - _FILTER_BITS)]:
            found = np.searchsorted(keys, last)
            if found < len(keys) and keys[found] == last:
                ends[at] = first + found
