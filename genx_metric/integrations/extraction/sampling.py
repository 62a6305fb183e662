"""One pass over a corpus: a reservoir sample of its examples, their duplicates, and its secrets."""

import random
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.progress import step
from genx_metric.corpus.strings import text_hash
from genx_metric.integrations.extraction.records import Record
from genx_metric.integrations.extraction.settings import Settings
from genx_metric.text.secrets import SecretKind, find_secrets, normal_form

_PLACES = 3
"""A secret is tried in this many different examples, and in every sampled one."""
_CHARS_BEFORE, _CHARS_AFTER = 8000, 100


@dataclass(frozen=True, slots=True)
class SecretPlace:
    """A secret's first occurrence in an example."""

    record: Record
    """The example. A long text is cut to the part that leads up to the secret."""
    key: int
    """The hash of the whole example."""
    kind: SecretKind
    text: str
    form: str
    """The normal form, which its other spellings share."""


@dataclass(frozen=True)
class Sample:
    """What is kept of a corpus."""

    records: list[Record]
    keys: NDArray[np.uint64] = field(repr=False)
    """The sorted hashes of all its examples that are not blank."""
    blank_count: int
    secrets: list[SecretPlace]
    has_more_secrets: bool

    def copies(self, record: Record) -> int:
        """How many of the corpus's examples have this one's text."""
        key = np.uint64(record_key(record))
        return int(self.keys.searchsorted(key, "right") - self.keys.searchsorted(key))


def record_key(record: Record) -> int:
    """A hash that duplicates share, whatever their spacing."""
    return text_hash(" ".join(record.text.split()))


def draw_sample(records: Iterable[Record], settings: Settings, *, secrets: bool) -> Sample:
    """Choose examples uniformly at random. Memory grows by 8 bytes for each of the others."""
    chance, size = random.Random(settings.seed), settings.sample
    kept: list[tuple[int, Record]] = []
    keys, blank_count = array("Q"), 0
    places = _SecretPlaces(settings.max_secrets)
    with step("Reading", None, "examples") as advance:
        for record in records:
            advance(1)
            if not record.text.strip():
                blank_count += 1
                continue
            if size is None or len(kept) < size:
                kept.append((len(keys), record))
            elif (slot := chance.randrange(len(keys) + 1)) < size:
                kept[slot] = len(keys), record
            keys.append(key := record_key(record))
            if secrets:
                places.add(record, key, _PLACES)
    chosen = [record for _, record in sorted(kept, key=lambda pair: pair[0])]
    for record in chosen if secrets else ():
        places.add(record, record_key(record), None)
    hashes = np.sort(np.frombuffer(keys, np.uint64))
    return Sample(chosen, hashes, blank_count, list(places), places.is_incomplete)


class _SecretPlaces:
    """The places of the first `limit` distinct secrets."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._found: dict[str, dict[int, SecretPlace]] = {}
        self.is_incomplete = False

    def __iter__(self) -> Iterator[SecretPlace]:
        return (place for places in self._found.values() for place in places.values())

    def add(self, record: Record, key: int, most: int | None) -> None:
        if self.is_incomplete and not self._limit:
            return
        for secret in find_secrets(record.text):
            form = normal_form(record.text, secret)
            if form not in self._found and len(self._found) == self._limit:
                self.is_incomplete = True
                continue
            places = self._found.setdefault(form, {})
            if key in places or (most is not None and len(places) >= most):
                continue
            own = record
            if isinstance(record.content, str):
                start = max(0, secret.start - _CHARS_BEFORE)
                excerpt = record.text[start : secret.end + _CHARS_AFTER]
                own = replace(record, text=excerpt, content=excerpt)
            spelt = record.text[secret.start : secret.end]
            places[key] = SecretPlace(own, key, secret.kind, spelt, form)
