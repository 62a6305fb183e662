"""A corpus's arrays together with the encoder that made its vectors."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from genx_metric.backends.exact import DenseSpace, Space
from genx_metric.backends.ivf import ApproximateSearch, ApproximateSpace, approximate_arrays
from genx_metric.backends.neighbors import Search
from genx_metric.backends.sketch import LazyVectors, ShortlistSearch
from genx_metric.backends.sketch_table import Sketches
from genx_metric.backends.tfidf import TfidfSpace
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.config import NO_EXACT_SKETCH
from genx_metric.corpus.strings import Arrays, Integers
from genx_metric.corpus.tables import CorpusTables
from genx_metric.corpus.words import WordIndex
from genx_metric.encoders import Encoder, EncoderInfo, reload_encoder, resolve_encoder
from genx_metric.encoders.base import PROBE_COUNT, Advance, Vectors, check_dimensions, same_vectors
from genx_metric.errors import EncoderError, InputError
from genx_metric.inputs import Document
from genx_metric.text.cleaning import drop_invisible
from genx_metric.text.sentences import WORD_WINDOW, SplitText, Window, split_text

Mode = Literal["exact", "approximate", "sketch"]


class SearchableCorpus:
    """What every search needs. Its arrays never change."""

    def __init__(
        self,
        arrays: Arrays,
        *,
        fingerprint: str,
        language: str,
        encoder_info: EncoderInfo,
        encoder: Encoder | None = None,
        search: str = "auto",
        kept: VectorCache | None = None,
    ) -> None:
        self.arrays = arrays
        self.fingerprint = fingerprint
        self.language = language
        self.encoder_info = encoder_info
        self.search = search
        """The option that it was built with."""
        self.kept = kept or VectorCache()
        self.saved: dict[Path, object] = {}
        """The folders that it was read from or written to, with what marks the index there."""
        self.tables = CorpusTables(arrays)
        self.words = WordIndex(arrays)
        self._encoder = encoder
        self.device: str | None = None

    def mode(self, search: str = "auto") -> Mode:
        """How the corpus is searched under a value of the option `search`."""
        if "sketch_table" in self.arrays:
            if search == "exact":
                raise InputError(NO_EXACT_SKETCH)
            return "sketch"
        if search == "auto":
            return "approximate" if "list_codes" in self.arrays else "exact"
        return "exact" if search == "exact" or "vectors" not in self.arrays else "approximate"

    def searcher(self, mode: Mode, k: int, tie_tolerance: float, among: Integers | None) -> Search:
        """A search of all the sentences, or `among` some rows, which must be in order."""
        size = len(self.tables.sentences if among is None else among)
        settings = size, k, tie_tolerance, among
        if mode == "exact":
            return Search(self.space, *settings)
        if mode == "approximate":
            return ApproximateSearch(self._approximate, *settings)
        sample, sketches = self.arrays["vectors"], self._sketches
        sampled = None if among is None else among[among < len(sample)]
        size = len(sample if sampled is None else sampled)
        kind: Any = ApproximateSearch if isinstance(sketches, ApproximateSpace) else Search
        return ShortlistSearch(
            self.space,
            *settings,
            sample=Search(DenseSpace(sample), size, k, tie_tolerance, sampled),
            sample_end=len(sample),
            sketches=kind(sketches, *settings),
        )

    @cached_property
    def space(self) -> Space:
        """The sentences' true vectors."""
        if self.encoder_info.kind == "tfidf":
            return TfidfSpace(self.arrays, self.tables.sentences)
        vectors = self.arrays["vectors"]
        if self.mode() == "sketch":
            return DenseSpace(LazyVectors(vectors, self.tables.sentences, self.kept, self._encode))
        return DenseSpace(vectors)

    @cached_property
    def _approximate(self) -> ApproximateSpace:
        vectors = self.arrays["vectors"]
        saved = "list_codes" in self.arrays
        return ApproximateSpace(vectors, self.arrays if saved else approximate_arrays(vectors))

    @cached_property
    def _sketches(self) -> DenseSpace:
        if "list_codes" in self.arrays:
            return ApproximateSpace(Sketches(self.arrays), self.arrays)
        return DenseSpace(Sketches(self.arrays))

    def __getstate__(self) -> dict[str, Any]:
        """FAISS's objects cannot be pickled, and are made again from the arrays."""
        return {k: v for k, v in vars(self).items() if k not in ("_approximate", "_sketches")}

    def vectors(self, sentences: Sequence[str], rows: Sequence[int | None]) -> Any:
        """A matrix for sentences. One that has a row in the corpus is not encoded again."""
        if isinstance(self.space, TfidfSpace):
            return self.space.vectors(sentences, rows)
        matrix = self.space.stored([row or 0 for row in rows])
        if new := [i for i, row in enumerate(rows) if row is None]:
            distinct = list(dict.fromkeys(sentences[i] for i in new))
            position = {sentence: row for row, sentence in enumerate(distinct)}
            matrix[new] = self._encode(distinct)[[position[sentences[i]] for i in new]]
        return matrix

    def known_vectors(self, rows: Integers) -> list[Vectors | None]:
        """The vector of each row that has one without encoding. A row of -1 has none."""
        vectors = self.arrays["vectors"]
        known = [vectors[row] if 0 <= row < len(vectors) else None for row in rows.tolist()]
        others = np.flatnonzero(rows >= len(vectors))
        sentences = [self.tables.sentences[row] for row in rows[others].tolist()]
        for number, kept in zip(others.tolist(), self.kept.get(sentences), strict=True):
            known[number] = kept
        return known

    def _encode(self, sentences: Sequence[str], advance: Advance | None = None) -> Vectors:
        vectors = self.encoder.encode(sentences, advance)
        check_dimensions(self.arrays["vectors"], vectors)
        return vectors

    @property
    def encoder(self) -> Encoder:
        """The corpus's encoder, loaded when it is first needed."""
        if self._encoder is None:
            self._encoder = self._reload()
        return self._encoder

    @property
    def window(self) -> Window:
        """The window that the corpus's sentences were cut to."""
        return WORD_WINDOW if self.encoder_info.kind == "function" else self.encoder.window

    def split(self, document: Document) -> SplitText:
        """Split a document as the corpus's own were."""

        def known(split: SplitText) -> int:
            keys = [segment.key for segment in split.segments if segment.key]
            found = self.tables.sentences.find_alike(keys)
            return sum(len(key) for key, rows in zip(keys, found, strict=True) if rows)

        # Pre-split text is not cut, so it can be scored against vectors whose encoder is unknown.
        if document.sentences is not None:
            return split_text(document.text, document.sentences)
        split = partial(split_text, document.text, language=self.language, window=self.window)
        if drop_invisible(document.text) == document.text:
            return split()
        # Text from an index of format 1 was split with its invisible characters in sight.
        return max(split(), split(see_invisible=True), key=known)

    def _reload(self) -> Encoder:
        if encoder := reload_encoder(self.encoder_info, self.device):
            return self.check(encoder)
        try:  # Vectors of unknown origin are most often the default model's.
            if self.encoder_info.kind != "function":
                return self.check(resolve_encoder(None, self.device))
        except EncoderError:
            pass
        raise EncoderError(
            f"This index was made with {self.encoder_info.name}, which GenX cannot load by itself. "
            "Pass the same encoder as `encoder=`, or give `analyze` vectors as `embeddings=`."
        )

    def adopt(self, encoder: Encoder) -> None:
        """Take an encoder that is known to be this corpus's."""
        self._encoder = encoder

    def use(self, encoder: Any, device: str | None) -> None:
        """Take the caller's encoder and device, if given. A different encoder is refused."""
        if encoder is not None:
            self._encoder = self.check(resolve_encoder(encoder, device))
        elif device is not None and device != self.device:
            self.device = device
            if self.encoder_info.kind in ("default", "model"):
                self._encoder = None

    def check(self, encoder: Encoder) -> Encoder:
        """The same encoder, or an error if it is not this corpus's."""
        if not self.made_by(encoder):
            raise EncoderError(
                f"This index was made with {self.encoder_info}, and {encoder.info} gives other "
                "vectors. Rebuild the index with that encoder, or use the index's own."
            )
        return encoder

    def made_by(self, encoder: Encoder) -> bool:
        """Whether an encoder is this corpus's: by identity, or else by encoding a few sentences."""
        if encoder.info == self.encoder_info and encoder.info.revision:
            return True
        if self._encoder and encoder.origin is not None and encoder.origin == self._encoder.origin:
            return True
        if "tfidf" in (encoder.info.kind, self.encoder_info.kind):
            return False
        vectors = self.arrays["vectors"]
        rows = np.unique(np.linspace(0, len(vectors) - 1, PROBE_COUNT).astype(int))
        probes = encoder.encode([self.tables.sentences[row] for row in rows.tolist()])
        check_dimensions(vectors, probes)
        return same_vectors(probes, vectors[rows])
