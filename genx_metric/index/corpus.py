"""An open index: its arrays, its back ends, and the encoder that made its vectors."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from genx_metric._utils.arrays import Arrays
from genx_metric._utils.notes import Note, note
from genx_metric.backends import BackendName, open_backend
from genx_metric.backends.base import Backend
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.config.options import SearchOption
from genx_metric.corpus.code_and_secrets import CodeWindows
from genx_metric.corpus.strings import StringList
from genx_metric.corpus.tables import CorpusTables
from genx_metric.corpus.words import WordIndex
from genx_metric.encoders import Encoder, EncoderInfo, EncoderLike, reload_encoder, resolve_encoder
from genx_metric.encoders.base import PROBE_COUNT, Advance, Vectors, check_dimensions, same_vectors
from genx_metric.encoders.default import DefaultEncoder
from genx_metric.errors import EncoderError
from genx_metric.index.shards import pack_code_and_secrets, pack_pattern_matches
from genx_metric.inputs.fields import Turns
from genx_metric.results.documents import Baseline
from genx_metric.runtime.journal import Workspace
from genx_metric.text.code import TextType
from genx_metric.text.secret_patterns import SecretPatterns
from genx_metric.text.sentences import WORD_WINDOW, Window

TFIDF_NAME = "tfidf@1"
"""What stands for the encoder in the signature of an index that has none."""


class IndexEncoder:
    """An index's encoder: loaded when it is needed, and told from any other.

    An encoder whose `EncoderInfo` differs from the saved one, or has no revision, encodes 8 of the
    index's sentences again, the longest among them. It is used if it gives the stored vectors. If
    it gives them only without its prefix, or under mean pooling as from a partial download, it is
    used in that way, with a note. Otherwise it is refused. The last encoder and device are kept.
    """

    def __init__(self, info: EncoderInfo, arrays: Arrays, loaded: Encoder | None = None) -> None:
        self.info, self.loaded, self._arrays = info, loaded, arrays
        self.device: str | None = None

    @property
    def window(self) -> Window:
        """The window that the corpus's sentences were cut to."""
        return self.load().window if self.info.capabilities.has_model else WORD_WINDOW

    def encode(self, sentences: Sequence[str], advance: Advance | None = None) -> Vectors:
        vectors = self.load().encode(sentences, advance)
        check_dimensions(self._arrays["vectors"], vectors)
        return vectors

    def load(self) -> Encoder:
        if self.loaded is None and self.info.capabilities.reloadable:
            self.take(reload_encoder(self.info, self.device))
        elif self.loaded is None and self.info.capabilities.has_model:
            with suppress(EncoderError):  # Vectors of unknown origin are often the default's.
                self.take(DefaultEncoder(self.device))
        if self.loaded is None:
            raise EncoderError(
                f"This index was made with {self.info.name}, which GenX cannot load by itself. "
                "Pass the same encoder as `encoder=`, or give `analyze` vectors as `embeddings=`."
            )
        return self.loaded

    def move_to(self, device: str) -> None:
        if device != self.device and self.info.capabilities.reloadable:
            self.loaded = None
        self.device = device

    def take(self, encoder: Encoder) -> Encoder:
        """Use this encoder from now on, in the way that made the index, or else refuse it."""
        if self._is_own(encoder):
            self.loaded = encoder
            return encoder
        for variant, lack in encoder.variants(self.info):
            if self._is_own(variant):
                finding = (
                    f"This index's vectors were made without {lack}, so new sentences are encoded "
                    "likewise."
                )
                advice = "For the model's true distances, build the index again."
                note(Note(finding, "caveat", advice))
                self.loaded = variant
                return variant
        raise other_encoder(self.info, encoder.info)

    def is_same_model(self, encoder: Encoder) -> bool:
        """Whether an encoder has the name and revision of the index's, and gives its vectors."""
        if (encoder.info.name, encoder.info.revision) != (self.info.name, self.info.revision):
            return False
        with suppress(EncoderError):  # for another number of dimensions
            return self._is_own(encoder)
        return False

    def _is_own(self, encoder: Encoder) -> bool:
        """By identity, or else by encoding a few of the corpus's sentences."""
        if encoder.info == self.info and encoder.info.revision:
            return True
        if self.loaded and encoder.origin is not None and encoder.origin == self.loaded.origin:
            return True
        vectors, sentences = self._arrays["vectors"], StringList(self._arrays, "sentence")
        # Only a long sentence shows another window.
        longest = np.diff(self._arrays["sentence_offsets"][: len(vectors) + 1]).argmax()
        rows = np.union1d(np.linspace(0, len(vectors) - 1, PROBE_COUNT - 1).astype(int), [longest])
        probes = encoder.encode([sentences[row] for row in rows.tolist()])
        check_dimensions(vectors, probes)
        return same_vectors(probes, vectors[rows])


def other_encoder(own: EncoderInfo | None, given: EncoderInfo | None) -> EncoderError:
    """The error for an encoder that is not the index's. None stands for TF-IDF."""
    return EncoderError(
        f"This index was made with {own or TFIDF_NAME}, and {given or TFIDF_NAME} gives other "
        "vectors. Rebuild the index with that encoder, or use the index's own."
    )


@dataclass(eq=False)
class IndexedCorpus:
    """A corpus's arrays, which never change, and what is needed to search them."""

    arrays: Arrays
    fingerprint: str
    language: str
    search: SearchOption
    """The option that it was built with."""
    backend_name: BackendName
    encoder: IndexEncoder | None
    """None for TF-IDF."""
    vector_cache: VectorCache = field(default_factory=VectorCache)
    baselines: dict[str, Baseline | None] = field(default_factory=dict)
    turns: Turns | None = "all"
    """Which side of its records was read. None for formats 1 and 2, which kept no notes."""
    notes: tuple[Note, ...] = ()
    """The notes of its build, such as what that left unread."""
    additions: tuple[str, ...] = ()
    """A digest of each batch of documents that was added to it."""
    is_decoded: bool = False
    """Whether `Index.build` decoded its escapes and HTML, as it must then be done for queries."""

    def __post_init__(self) -> None:
        self.tables, self.words = CorpusTables(self.arrays), WordIndex(self.arrays)
        self._backends: dict[SearchOption, Backend] = {}
        self._code_and_secrets: dict[TextType, Arrays] = {}
        self._pattern_matches: dict[frozenset[str], Arrays] = {}

    def __getstate__(self) -> dict[str, object]:
        """FAISS's objects cannot be pickled, and are made again from the arrays."""
        return {**vars(self), "_backends": {}}

    @property
    def encoder_info(self) -> EncoderInfo | None:
        return self.encoder.info if self.encoder else None

    @property
    def encoder_name(self) -> str:
        return str(self.encoder_info or TFIDF_NAME)

    def backend(self, search: SearchOption = "auto") -> Backend:
        """The back end for a value of the option `search`."""
        if search not in self._backends:
            parts = self.arrays, self.encoder.encode if self.encoder else None, self.vector_cache
            self._backends[search] = open_backend(self.backend_name, search, *parts)
        return self._backends[search]

    def code_and_secrets(self, text_type: TextType = "auto") -> Arrays:
        """The arrays of code windows and secrets: the saved ones if they serve, or new ones."""
        if text_type == "auto" and CodeWindows.is_current(self.arrays):
            return self.arrays
        if text_type not in self._code_and_secrets:
            made = pack_code_and_secrets(self.arrays, Workspace(), text_type=text_type)
            self._code_and_secrets[text_type] = made
        return self._code_and_secrets[text_type]

    def pattern_matches(self, patterns: SecretPatterns) -> Arrays:
        """The arrays of secrets for the caller's patterns, made when they are first needed."""
        if (key := frozenset(patterns.values())) not in self._pattern_matches:
            self._pattern_matches[key] = pack_pattern_matches(self.arrays, patterns)
        return self._pattern_matches[key]

    def use(self, encoder: EncoderLike | None, device: str | None) -> None:
        """Take the caller's encoder and device, if given. A different encoder is refused."""
        if encoder is not None:
            given = resolve_encoder(encoder, device)
            if self.encoder and given:
                self.encoder.take(given)
            elif self.encoder or given:
                raise other_encoder(self.encoder_info, given.info if given else None)
        elif device is not None and self.encoder:
            self.encoder.move_to(device)
