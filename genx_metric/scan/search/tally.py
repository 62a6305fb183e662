"""What a stretch of the corpus has of the predictions' wording, as counts and first holders.

A *key* is something whose documents are counted: a state of the automaton, a sampled document, or a
secret. Its *holders* are the documents that have the longest run seen in that state.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers

HOLDER = np.dtype(
    [
        ("key", np.int32),
        ("size", np.int32),
        ("row", np.int64),
        ("start", np.int64),
        ("end", np.int64),
    ]
)
"""`size` counts the run's words. `start` and `end` are its bytes in the row."""
Holders = NDArray[np.void]

BUCKET_BITS = 16


@dataclass
class Tally:
    """Arrays go by key, except where they say otherwise."""

    longest: Integers
    holder_counts: Integers
    holders_before: Integers
    """How many holders earlier stretches are known to have, which then need not be listed."""
    span_documents: Integers
    """How many documents have the state's run of `min_span` words."""
    word_counts: Integers
    """By word."""
    buckets: Integers
    """All words by the first bits of their hashes, which tells a small corpus's rarest."""
    digest: int = 0
    """The sum of the rows' digests, which does not depend on their order."""

    @staticmethod
    def empty(keys: int, words: int) -> "Tally":
        counts, before, documents = np.zeros((3, keys), np.int64)
        by_word, buckets = np.zeros(words, np.int64), np.zeros(2**BUCKET_BITS, np.int64)
        return Tally(np.zeros(keys, np.int32), counts, before, documents, by_word, buckets)

    def add(self, later: "Tally") -> None:
        """Count the next stretch too. Arrays are replaced, as a running job may be copying them."""
        longest = np.maximum(self.longest, later.longest)
        self.holder_counts = self.holder_counts * (self.longest == longest)
        self.holder_counts += later.holder_counts * (later.longest == longest)
        self.longest = longest
        self.span_documents += later.span_documents
        self.word_counts += later.word_counts
        self.buckets += later.buckets
        self.digest = (self.digest + later.digest) % 2**64


def as_holders(*columns: Integers | int) -> Holders:
    """Holders from an array or a constant for each field."""
    holders = np.empty(np.broadcast(*columns).shape, HOLDER)
    for name, column in zip(HOLDER.names or (), columns, strict=True):
        holders[name] = column
    return holders


def ranks(holders: Holders) -> Integers:
    """Each holder's place among those of its key. They must be sorted by key."""
    keys = np.ascontiguousarray(holders["key"])
    return np.arange(len(keys)) - keys.searchsorted(keys)
