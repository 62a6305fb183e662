"""Shards, each a small corpus of its own, to one corpus, a bounded amount of text at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import pairwise

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, blocks, offsets_of
from genx_metric._utils.progress import step
from genx_metric.corpus.strings import StringList, hash_order, hash_ranges

_STRINGS_AT_ONCE = 250_000
_ROWS_AT_ONCE = 2**20
_OFFSETS = (
    "id_offsets",
    "text_offsets",
    "field_offsets",
    "document_place_offsets",
    "document_word_offsets",
)


def merge(shards: Sequence[Arrays]) -> Iterator[Arrays]:
    """Chunks of the arrays that `pack_corpus` would give for all the shards' documents."""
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
