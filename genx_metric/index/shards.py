"""Packing a corpus a shard at a time, and merging the shards' arrays in bounded memory.

Distinct sentences and words are stored in the order of their hashes. That finds them without a
dictionary in memory, and keeps the corpus's order, and where shards end, out of every tie.
"""

import json
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import xxhash

from genx_metric._utils.arrays import Arrays, Integers, blocks, offsets_of
from genx_metric._utils.progress import step
from genx_metric.corpus.code_and_secrets import CodeWindows, merge_secrets, pack_secrets
from genx_metric.corpus.strings import StringList, hash_order, hash_ranges
from genx_metric.corpus.tables import pack_corpus
from genx_metric.inputs import Document
from genx_metric.runtime.executor import in_processes
from genx_metric.runtime.journal import Workspace
from genx_metric.text import TEXT_RULES
from genx_metric.text.code import TextType
from genx_metric.text.secret_patterns import SecretPatterns
from genx_metric.text.sentences import Window, split_text

SHARD_SIZE = 2**20
"""In characters: about 7,000 sentences."""
_DOCUMENT_SIZE = 50
"""What a document costs beside its text, so that empty ones fill a shard too."""

_STRINGS_AT_ONCE = 250_000
_ROWS_AT_ONCE = 2**20
_OFFSETS = (
    "id_offsets",
    "text_offsets",
    "field_offsets",
    "document_place_offsets",
    "document_word_offsets",
)


class Shard(NamedTuple):
    """Documents that are split together, and a digest of their ids and texts."""

    key: str
    documents: list[Document]


def cut_shards(documents: Iterable[Document]) -> Iterator[Shard]:
    """Cut documents into shards, in order. Where a shard ends depends only on those before."""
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


def merge(shards: Sequence[Arrays]) -> Iterator[Arrays]:
    """Merge shards, yielding chunks of what `pack_corpus` would give for all their documents."""
    total = sum(len(shard["sentence_hashes"]) + len(shard["vocabulary_hashes"]) for shard in shards)
    with step("Merging", total, "sentences and words") as advance:
        sentence_rows = yield from _merge_sets(shards, "sentence", advance)
        word_rows = yield from _merge_sets(shards, "vocabulary", advance)
    yield {name: np.zeros(1, np.int64) for name in _OFFSETS}
    ends = dict.fromkeys(_OFFSETS, 0)
    counts = np.zeros(2 + max(rows.max(initial=-1) for rows in word_rows), np.int64)
    documents = 0
    for shard, sentences, words in zip(shards, sentence_rows, word_rows, strict=True):
        yield {name: shard[name] for name in ("id_bytes", "text_bytes", "field_bytes", "presplit")}
        for name in _OFFSETS:
            yield {name: shard[name][1:] + ends[name]}
            ends[name] += shard[name].item(-1)
        for rows in blocks(len(shard["places"]), _ROWS_AT_ONCE):
            places = shard["places"][rows].copy()
            places[:, 0], places[:, 1] = sentences[places[:, 0]], places[:, 1] + documents
            yield {"places": places}
        numbers = np.concatenate([[0], words + 1]).astype(np.uint32)
        for rows in blocks(len(shard["words"]), _ROWS_AT_ONCE):
            yield {"words": numbers[shard["words"][rows]]}
        counts[numbers] += np.diff(shard["word_suffix_offsets"])
        documents += len(shard["presplit"])
    yield {"word_suffix_offsets": offsets_of(counts)}


def _merge_sets(
    shards: Sequence[Arrays], name: str, advance: Callable[[int], None]
) -> Generator[Arrays, None, list[Integers]]:
    """The union of `StringSet`s, a range of hashes at a time. Returns each set's new rows."""
    sets = [(StringList(shard, name), shard[f"{name}_hashes"]) for shard in shards]
    cuts = hash_ranges([hashes for _, hashes in sets], _STRINGS_AT_ONCE)
    new_rows: list[Integers] = [np.empty(len(hashes), np.int64) for _, hashes in sets]
    row_count = byte_count = 0
    yield {f"{name}_offsets": np.zeros(1, np.int64)}
    for starts, ends in pairwise(cuts):
        parts = list(zip(sets, starts, ends, strict=True))
        seen: dict[bytes, int] = {}
        numbers = [
            np.array([seen.setdefault(text, len(seen)) for text in texts.encoded(a, b)], np.int64)
            for (texts, _), a, b in parts
        ]
        distinct, hashes = list(seen), np.empty(len(seen), np.uint64)
        hashes[np.concatenate(numbers)] = np.concatenate([own[a:b] for (_, own), a, b in parts])
        order = hash_order(hashes, distinct)
        rows = np.argsort(order) + row_count
        for own, found, start, end in zip(new_rows, numbers, starts, ends, strict=True):
            own[start:end] = rows[found]
        texts = [distinct[number] for number in order.tolist()]
        offsets = offsets_of(map(len, texts)) + byte_count
        yield {
            f"{name}_bytes": np.frombuffer(b"".join(texts), np.uint8),
            f"{name}_offsets": offsets[1:],
            f"{name}_hashes": hashes[order],
        }
        row_count, byte_count = row_count + len(texts), offsets.item(-1)
        advance(sum(ends) - sum(starts))
    return new_rows


def pack_code_and_secrets(
    arrays: Arrays,
    workspace: Workspace,
    key: str = "",
    base: Arrays | None = None,
    text_type: TextType = "auto",
) -> Arrays:
    """Find a corpus's code and secrets. It may start with `base`, whose own are then kept."""
    texts = StringList(arrays, "text")
    known = [base] if base and CodeWindows.is_current(base) else []
    done = sum(len(part["code_digests"]) for part in known)
    rows, key = _shard_rows(arrays, done), key_of(key, TEXT_RULES)

    def work(jobs: Iterator[slice]) -> Iterator[Arrays]:
        with step("Finding code and secrets", len(texts) - done, "documents") as advance:
            for found in in_processes(
                partial(_find_code_and_secrets, text_type), map(texts.some, jobs)
            ):
                yield found
                advance(len(found["code_digests"]))

    jobs = ((key_of(key, block.start, block.stop), block) for block in rows)
    parts = [*known, *workspace.run("code-shards", jobs, work).shards()]
    first_rows = offsets_of(len(part["code_digests"]) for part in parts).tolist()
    secrets = merge_secrets(parts, first_rows)
    return {**workspace.once("code", key, CodeWindows.merge(parts)), **secrets}


def pack_pattern_matches(arrays: Arrays, patterns: SecretPatterns) -> Arrays:
    """Find the matches of the caller's patterns in a corpus, which no index stores."""
    texts, rows, parts = StringList(arrays, "text"), _shard_rows(arrays), []
    found = in_processes(partial(pack_secrets, patterns=dict(patterns)), map(texts.some, rows))
    with step("Finding the secret patterns", len(texts), "documents") as advance:
        for block, part in zip(rows, found, strict=True):
            parts.append(part)
            advance(block.stop - block.start)
    return merge_secrets(parts, [block.start for block in rows])


def _shard_rows(arrays: Arrays, first: int = 0) -> list[slice]:
    """The rows from `first` on, in ranges of about a shard's size."""
    count = len(StringList(arrays, "text"))
    size = SHARD_SIZE * count // max(1, len(arrays["text_bytes"]))
    return [slice(first + b.start, first + b.stop) for b in blocks(count - first, size)]


def _find_code_and_secrets(text_type: TextType, texts: list[str]) -> Arrays:
    return {**CodeWindows.pack(texts, text_type), **pack_secrets(texts)}
