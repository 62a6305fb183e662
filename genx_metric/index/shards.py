"""A stream of documents, cut into shards that can be told apart by their digests."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import xxhash

from genx_metric._utils.arrays import Arrays
from genx_metric.corpus.tables import pack_corpus
from genx_metric.inputs import Document
from genx_metric.text.sentences import Window, split_text

SHARD_SIZE = 2**20
"""In characters: about 7,000 sentences."""
_DOCUMENT_SIZE = 50
"""What a document costs beside its text, so that empty ones fill a shard too."""


class Shard(NamedTuple):
    """Documents that are split together, and a digest of their ids and texts."""

    key: str
    documents: list[Document]


def cut_shards(documents: Iterable[Document]) -> Iterator[Shard]:
    """The documents in their order. Where a shard ends depends only on those before."""
    waiting: list[Document] = []
    size = 0
    for document in documents:
        waiting.append(document)
        if (size := size + len(document.text) + _DOCUMENT_SIZE) >= SHARD_SIZE:
            yield _shard(waiting)
            waiting, size = [], 0
    if waiting:
        yield _shard(waiting)


def _shard(documents: list[Document]) -> Shard:
    rows = [(d.id, d.text if d.sentences is None else d.sentences, d.fields) for d in documents]
    return Shard(key_of(rows), documents)


def split_shard(documents: Sequence[Document], language: str, window: Window) -> Arrays:
    """Split some documents, and pack them as a corpus of their own."""
    return pack_corpus(
        (d, split_text(d.text, d.sentences, language=language, window=window)) for d in documents
    )


class BatchDigest:
    """A digest of documents that is the same wherever they stand in an index."""

    def __init__(self, first_row: int) -> None:
        self.count, self._first_row, self._digest = 0, first_row, xxhash.xxh3_128()

    def add(self, shard: Shard) -> Shard:
        """Count a shard, and pass it on."""
        for row, document in enumerate(shard.documents, self._first_row + self.count):
            given_id = None if document.id == row else document.id
            about = given_id, document.text, document.sentences, document.fields
            self._digest.update(json.dumps(about).encode())
        self.count += len(shard.documents)
        return shard

    def __str__(self) -> str:
        return self._digest.hexdigest()


def key_of(*parts: object) -> str:
    """A digest of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts).encode())
