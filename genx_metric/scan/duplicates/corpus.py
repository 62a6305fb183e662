"""What de-duplication needs of a corpus: its sentences and words, with no index over them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, Integers, blocks
from genx_metric._utils.progress import reporting
from genx_metric.config.options import Options
from genx_metric.corpus.tables import CorpusTables, fingerprint, invert_places
from genx_metric.corpus.words import WordIndex
from genx_metric.encoders import Encoder, resolve_encoder
from genx_metric.encoders.base import Vectors
from genx_metric.index.building import BuildConfig, merged_tables, warn_of_shared_ids
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.encoder import TFIDF_NAME
from genx_metric.index.folders import workspace_for
from genx_metric.index.shards import SHARD_SIZE, cut_shards
from genx_metric.inputs import Document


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
        warn_of_shared_ids(tables := CorpusTables(arrays))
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
