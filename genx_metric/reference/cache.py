"""Keeps tokenized references between calls: a training run scores the same ones every time."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

_Value = TypeVar("_Value", str, bool)
# An entry's two tuples, and its slot and links in the ordered dict.
_ENTRY_BYTES = 250


class TextCache:
    """An LRU cache of functions of a text, limited to `max_bytes`.

    Tokens are kept as one string with spaces between them: that takes a tenth of the memory
    of a list, is easy to measure, and costs next to nothing to split again.
    """

    def __init__(self, *, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: OrderedDict[tuple[object, str], tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, prepare: Callable[[str], _Value], text: str) -> _Value:
        """`prepare(text)`, computed only if it is not cached."""
        key = (prepare, text)
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        value = prepare(text)
        self._keep(key, value)
        return value

    def _keep(self, key: tuple[object, str], value: object) -> None:
        size = _ENTRY_BYTES + sys.getsizeof(key[1]) + sys.getsizeof(value)
        with self._lock:
            if key in self._entries or size > self._max_bytes:
                return
            self._entries[key] = (value, size)
            self._bytes += size
            while self._bytes > self._max_bytes:
                _, (_, freed) = self._entries.popitem(last=False)
                self._bytes -= freed


REFERENCES = TextCache(max_bytes=256 * 2**20)
