"""The templates of a corpus that is its own test set, found in worker processes."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric._utils.processes import in_processes
from genx_metric._utils.progress import step
from genx_metric.corpus.strings import StringList, text_hash
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.detection.item_words import ItemWords
from genx_metric.detection.repeats import OwnText
from genx_metric.detection.sharing import digest, sharing_levels
from genx_metric.detection.templates import templates_of
from genx_metric.inputs.fields import Field
from genx_metric.scan.duplicates.corpus import SplitCorpus
from genx_metric.text.tokens import Span


class Templates(NamedTuple):
    """What of each document is a template's."""

    ranges: list[list[Span]]
    """Of characters, for each document."""
    is_template: Mask
    """For each word of the corpus."""
    holders: Integers
    """For each of those, how many different documents have the n-gram that starts there."""
    own_digests: dict[int, int]
    """For each document that has a template, the `digest` of the hashes of its own words."""


class _Item(NamedTuple):
    row: int
    text: str
    fields: tuple[Field, ...]
    level: Integers
    total: int


class _Found(NamedTuple):
    row: int
    ranges: list[Span]
    is_template: Mask
    own_digest: int


def corpus_templates(corpus: SplitCorpus) -> Templates:
    """What `find_templates` gives for all the documents, in far less time and memory."""
    tables, words = corpus.tables, corpus.arrays["words"]
    offsets, shards = corpus.arrays["document_word_offsets"], corpus.shards()
    is_number = np.array([False, *map(str.isdigit, StringList(corpus.arrays, "vocabulary"))])
    clauses = np.concatenate([*_clauses(corpus)])
    holders, n = np.empty(len(words), np.int32), ITEM_LIMITS.gram_words
    levels, total = sharing_levels(words, offsets, is_number, clauses, n, holders)
    is_shared = np.maximum.reduceat(levels, offsets[:-1]) >= ITEM_LIMITS.least_records

    def items(shard: slice) -> list[_Item]:
        return [
            _Item(r, tables.texts[r], tables.fields(r), levels[offsets[r] : offsets[r + 1]], total)
            for r in (shard.start + np.flatnonzero(is_shared[shard])).tolist()
        ]

    found = Templates([[] for _ in is_shared], np.zeros(len(words), bool), holders, {})
    with step("Finding templates", len(is_shared), "documents") as advance:
        for some, shard in zip(in_processes(_find, map(items, shards)), shards, strict=True):
            for row, ranges, is_template, own_digest in some:
                found.ranges[row], found.own_digests[row] = ranges, own_digest
                found.is_template[offsets[row] : offsets[row + 1] - 1] = is_template
            advance(shard.stop - shard.start)
    return found


def _clauses(corpus: SplitCorpus) -> Iterator[Integers]:
    offsets, texts = corpus.arrays["document_word_offsets"], corpus.tables.texts
    shards = corpus.shards()
    jobs = ((texts.some(shard), offsets[shard].tolist()) for shard in shards)
    with step("Finding clauses", len(texts), "documents") as advance:
        for clauses, shard in zip(in_processes(_short_clauses, jobs), shards, strict=True):
            yield clauses
            advance(shard.stop - shard.start)


def _short_clauses(job: tuple[list[str], list[int]]) -> Integers:
    """Ranges of the corpus's words, given some texts and where their words start."""
    found = (
        (first + start, first + end)
        for text, first in zip(*job, strict=True)
        for start, end in ItemWords.of(text).clauses
        if end - start < ITEM_LIMITS.gram_words
    )
    return np.fromiter(chain.from_iterable(found), np.int64).reshape(-1, 2)


def _find(items: list[_Item]) -> list[_Found]:
    found = []
    for row, text, fields, level, total in items:
        words = ItemWords.of(text)
        if ranges := templates_of(words, level[:-1], total, ITEM_LIMITS):
            shared = set(words.within(ranges).spans)
            is_template = np.array([span in shared for span in words.spans])
            own = np.fromiter(map(text_hash, OwnText.of(text, fields, ranges).words), np.uint64)
            found.append(_Found(row, ranges, is_template, digest(own)))
    return found
