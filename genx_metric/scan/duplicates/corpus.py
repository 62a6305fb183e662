"""What de-duplication needs of a corpus: its sentences, words and templates, with no index.

The words stay in memory, and the text in a temporary folder. Nothing is cached.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, Integers, Mask, blocks
from genx_metric._utils.progress import reporting, step
from genx_metric.config.options import Options
from genx_metric.config.thresholds import ITEM_LIMITS
from genx_metric.corpus.strings import StringList, text_hash
from genx_metric.corpus.tables import CorpusTables, fingerprint, invert_places
from genx_metric.corpus.words import WordIndex
from genx_metric.detection.duplicates import OwnText
from genx_metric.detection.sharing import digest, sharing_levels
from genx_metric.detection.templates import templates_of
from genx_metric.encoders import Encoder, resolve_encoder
from genx_metric.encoders.base import Vectors
from genx_metric.index.building import BuildConfig, merged_tables, note_shared_ids
from genx_metric.index.corpus import TFIDF_NAME, IndexedCorpus
from genx_metric.index.folders import workspace_for
from genx_metric.index.shards import SHARD_SIZE, cut_shards
from genx_metric.inputs import Document
from genx_metric.inputs.fields import Field
from genx_metric.runtime.executor import in_processes
from genx_metric.text.tokens import Span
from genx_metric.text.words import LocatedWords


@dataclass
class SplitCorpus:
    """The arrays of `pack_corpus` and `invert_places`, and what a signature says about them."""

    arrays: Arrays
    fingerprint: str
    language: str
    encoder_name: str = TFIDF_NAME
    vectors: Callable[[Sequence[int]], Vectors] | None = None
    """Gives the vectors of some sentences, unless only wording is compared."""

    @classmethod
    def of_documents(cls, documents: Iterable[Document], options: Options) -> "SplitCorpus":
        """Split documents as an index does. A sentence is encoded only when it is asked for."""
        encoder = resolve_encoder(options.encoder, options.device)
        config = BuildConfig(encoder, options.language or "en")
        with workspace_for(cut_shards(documents), None, None) as (shards, workspace):
            arrays, _ = merged_tables(shards, config, workspace)
        arrays = {**arrays, **invert_places(arrays["places"])}
        note_shared_ids(tables := CorpusTables(arrays))
        about = arrays, fingerprint(tables.documents()), config.language
        if encoder is None:
            return cls(*about)
        return cls(*about, str(encoder.info), partial(_encode_once, tables, encoder, {}))

    @classmethod
    def of_index(cls, index: IndexedCorpus, *, wording_only: bool) -> "SplitCorpus":
        """The part of an index that is needed."""
        about = index.arrays, index.fingerprint, index.language
        if wording_only or index.encoder is None:
            return cls(*about)
        return cls(*about, index.encoder_name, index.backend().stored)

    @cached_property
    def tables(self) -> CorpusTables:
        return CorpusTables(self.arrays)

    @cached_property
    def _words(self) -> WordIndex:
        """Without suffixes, since nothing is searched for in it."""
        no_suffixes: Arrays = {
            "suffixes": np.zeros(0, np.int32),
            "part_offsets": np.zeros(1, np.int64),
        }
        return WordIndex({**self.arrays, **no_suffixes})

    def words(self, row: int) -> Integers:
        """A document's word numbers."""
        return self._words.document_words(row)

    def rarities(self, rare_one_in: float) -> NDArray[np.float64]:
        """From 0 to 1, how rare each word number is."""
        numbers = np.arange(1, len(self._words.vocabulary) + 1)
        return np.append(0, self._words.rarities(numbers, rare_one_in) if len(numbers) else [])

    def shards(self) -> list[slice]:
        """Ranges of rows that are each a job for a worker."""
        count = len(self.tables.texts)
        return blocks(count, SHARD_SIZE * count // max(1, len(self.arrays["text_bytes"])))


def _encode_once(
    tables: CorpusTables, encoder: Encoder, known: dict[int, Vectors], rows: Sequence[int]
) -> Vectors:
    if new := sorted({row for row in rows if row not in known}):
        with reporting(False):
            vectors = encoder.encode([tables.sentences[row] for row in new])
        known.update(zip(new, vectors, strict=True))
    return np.array([known[row] for row in rows])


class Templates(NamedTuple):
    """What of each document is a template's."""

    ranges: list[list[Span]]
    """Of characters, for each document."""
    is_template: Mask
    """For each word of the corpus."""
    frequencies: Integers
    """For each of those, how many different documents have the n-gram that starts there."""
    own_digests: dict[int, int]
    """For each document that has a template, the `digest` of the hashes of its own words."""


class _Shared(NamedTuple):
    row: int
    text: str
    fields: tuple[Field, ...]
    level: Integers
    total: int


class _Template(NamedTuple):
    row: int
    ranges: list[Span]
    is_template: Mask
    own_digest: int


def corpus_templates(corpus: SplitCorpus) -> Templates:
    """The wording that the corpus's documents share. Worker processes take a shard each."""
    tables, words = corpus.tables, corpus.arrays["words"]
    offsets, shards = corpus.arrays["document_word_offsets"], corpus.shards()
    is_number = np.array([False, *map(str.isdigit, StringList(corpus.arrays, "vocabulary"))])
    clauses = np.concatenate([*_clauses(corpus)])
    frequencies, n = np.empty(len(words), np.int32), ITEM_LIMITS.gram_words
    levels, total = sharing_levels(words, offsets, is_number, clauses, n, frequencies)
    is_shared = np.maximum.reduceat(levels, offsets[:-1]) >= ITEM_LIMITS.least_records

    def items(shard: slice) -> list[_Shared]:
        return [
            _Shared(
                r, tables.texts[r], tables.fields(r), levels[offsets[r] : offsets[r + 1]], total
            )
            for r in (shard.start + np.flatnonzero(is_shared[shard])).tolist()
        ]

    found = Templates([[] for _ in is_shared], np.zeros(len(words), bool), frequencies, {})
    with step("Finding templates", len(is_shared), "documents") as advance:
        for some, shard in zip(
            in_processes(_find_templates, map(items, shards)), shards, strict=True
        ):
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
        for start, end in LocatedWords.of(text).clauses
        if end - start < ITEM_LIMITS.gram_words
    )
    return np.fromiter(chain.from_iterable(found), np.int64).reshape(-1, 2)


def _find_templates(items: list[_Shared]) -> list[_Template]:
    found = []
    for row, text, fields, level, total in items:
        words = LocatedWords.of(text)
        if ranges := templates_of(words, level[:-1], total, ITEM_LIMITS):
            shared = set(words.within(ranges).spans)
            is_template = np.array([span in shared for span in words.spans])
            own = np.fromiter(map(text_hash, OwnText.of(text, fields, ranges).words), np.uint64)
            found.append(_Template(row, ranges, is_template, digest(own)))
    return found
