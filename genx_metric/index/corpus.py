"""An index's contents."""

from dataclasses import dataclass, field

from genx_metric._utils.arrays import Arrays
from genx_metric.backends import BackendName, open_backend
from genx_metric.backends.base import Backend
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.config.options import SearchOption
from genx_metric.corpus.code_windows import CodeWindows
from genx_metric.corpus.tables import CorpusTables
from genx_metric.corpus.words import WordIndex
from genx_metric.encoders import EncoderInfo, EncoderLike, resolve_encoder
from genx_metric.index.code_and_secrets import pack_code_and_secrets
from genx_metric.index.encoder import TFIDF_NAME, IndexEncoder, other_encoder
from genx_metric.index.workspace import Workspace
from genx_metric.inputs.fields import Turns
from genx_metric.results.documents import Baseline
from genx_metric.text.code import TextType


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
    notes: tuple[str, ...] = ()
    """What its build left unread."""
    additions: tuple[str, ...] = ()
    """A digest of each batch of documents that was added to it."""
    is_decoded: bool = False
    """Whether `Index.build` decoded its escapes and HTML, as it must then be done for queries."""

    def __post_init__(self) -> None:
        self.tables, self.words = CorpusTables(self.arrays), WordIndex(self.arrays)
        self._backends: dict[SearchOption, Backend] = {}
        self._code_and_secrets: dict[TextType, Arrays] = {}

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
