"""What the metrics share: their rows and columns, n-grams, the stemmer, and a cache of tokens."""

import sys
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, lru_cache
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

Row = tuple[str, Sequence[str]]
"""A prediction and its references."""
_Value = TypeVar("_Value", str, bool)

_ENTRY_BYTES = 250
"""A cache entry's two tuples, and its slot and links in the ordered dict."""


class MetricColumn(NamedTuple):
    """One metric's score for all rows together, and for each row."""

    corpus: float
    documents: Sequence[float]


def averaged(documents: Sequence[float]) -> MetricColumn:
    """The column of a metric whose corpus score is the mean over rows."""
    return MetricColumn(fmean(documents), documents)


def count_ngrams(tokens: Sequence[str], order: int) -> Counter[Hashable]:
    """How often each run of `order` tokens occurs."""
    return Counter(_ngrams(tokens, order))


def clipped_matches(
    predicted: Counter[Hashable], references: Iterable[Sequence[str]], order: int
) -> int:
    """The predicted n-grams, each counted at most as often as some one reference has it."""
    most: dict[Hashable, int] = {}
    for tokens in references:
        shared = Counter(filter(predicted.__contains__, _ngrams(tokens, order)))
        for ngram, count in shared.items():
            if count > most.get(ngram, 0):
                most[ngram] = count
    return sum(map(min, most.values(), map(predicted.__getitem__, most)))


def _ngrams(tokens: Sequence[str], order: int) -> Iterable[Hashable]:
    if order == 1:
        return tokens
    return zip(*[tokens[start:] for start in range(order)], strict=False)


class _Stemmer:
    """NLTK's Porter stemmer, with an LRU cache: stemming is otherwise most of a score's cost."""

    def __init__(self) -> None:
        from nltk.stem.porter import PorterStemmer

        self.stem = lru_cache(maxsize=2**16)(PorterStemmer().stem)


@cache
def load_stemmer() -> _Stemmer:
    """The stemmer of METEOR, and of ROUGE with `use_stemmer`."""
    return _Stemmer()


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
"""Tokenized references, kept between calls: a training run scores the same ones every time."""
