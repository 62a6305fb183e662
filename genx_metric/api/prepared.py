"""A pipeline's corpus and baseline: prepared when they are first needed, and then kept."""

from collections.abc import Collection, Sequence

from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric.api.index import Index, open_corpus
from genx_metric.api.reading import read_baseline
from genx_metric.api.scanned import Expected, scan_source
from genx_metric.config.options import Options
from genx_metric.detection.scores import baseline_of
from genx_metric.encoders.base import Vectors, unit_vectors
from genx_metric.errors import InputError
from genx_metric.index.baseline import corpus_baseline
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.storage import is_index_folder
from genx_metric.index.view import IndexView, SearchView
from genx_metric.inputs import Document
from genx_metric.results.documents import Baseline

_INDEX_KEYWORDS = {
    "corpus",
    "column",
    "id_column",
    "turns",
    "encoder",
    "language",
    "device",
    "sketch",
}


class PreparedCorpus:
    """Opens a corpus and its baseline once. `source` and `human` are `corpus` and `baseline`."""

    def __init__(self, source: object, human: object) -> None:
        self._source, self._human = source, human
        self._corpus: IndexedCorpus | None = None
        self._notes: list[Note] = []
        self._baselines: dict[tuple[str, str], Baseline | None] = {}
        self._scanned: tuple[SearchView, Baseline | None] | None = None
        # While the last index is alive, a call that passes the same corpus finds it in memory.
        self._keep_alive: list[IndexedCorpus] = []

    def inherit(self, other: "PreparedCorpus", changed: Collection[str]) -> None:
        """Share what another has prepared, unless the changed keywords bear on it."""
        if _INDEX_KEYWORDS.isdisjoint(changed):
            self._corpus, self._notes = other._corpus, other._notes
            if "baseline" not in changed:
                self._baselines = other._baselines
        self._keep_alive = other._keep_alive

    def is_decoded(self, options: Options) -> bool:
        """Whether the corpus's escapes and HTML are decoded. An index has its own answer."""
        if not (isinstance(self._source, Index) or is_index_folder(self._source)):
            return options.decodes
        return (self._load(options) if self._corpus is None else self._corpus).is_decoded

    def _load(self, options: Options) -> IndexedCorpus:
        with collecting_notes(inherit=False) as self._notes:
            self._corpus = open_corpus(self._source, options)
        self._keep_alive[:] = [self._corpus]
        return self._corpus

    def expect(self, options: Options, expected: Expected) -> None:
        """If the corpus is to be scanned, do that now, once for all that will be judged."""
        if options.search == "scan":
            with collecting_notes(inherit=False) as self._notes:
                self._scanned = scan_source(self._source, self._human, options, expected)

    def open(
        self, options: Options, expected: Expected, embeddings: object = None
    ) -> tuple[SearchView, Baseline | None]:
        """The view to match documents against, perhaps by their `embeddings`, and the baseline."""
        if options.search != "scan":
            return self.open_index(options, expected.documents, embeddings)
        if embeddings is not None:
            raise InputError(
                "`embeddings` needs an index of dense vectors, and a scan has none. Leave out "
                "`embeddings` or `search`."
            )
        if self._scanned is None:
            return scan_source(self._source, self._human, options, expected)
        for found in self._notes:
            note(found, quiet=True)
        return self._scanned

    def _read_baseline(self, options: Options) -> list[Document] | None:
        return read_baseline(self._human, options, decode=self.is_decoded(options))

    def open_index(
        self, options: Options, documents: Sequence[Document] = (), embeddings: object = None
    ) -> tuple[IndexView, Baseline | None]:
        human, corpus, source = None, self._corpus, self._source
        # The caller may have added documents to their own index.
        if corpus is None or (isinstance(source, Index) and len(source) > len(corpus.tables.texts)):
            human = self._read_baseline(options)  # A bad one shows before the build.
            corpus = self._load(options)
        for found in self._notes:
            note(found, quiet=True)
        view = IndexView(corpus, options)
        if (key := (corpus.fingerprint, view.baseline_key)) not in self._baselines:
            if human := human or self._read_baseline(options):
                matches = view.match(view.split_all(human))
                self._baselines[key] = baseline_of(view, matches, options, "given")
            else:
                self._baselines[key] = corpus_baseline(corpus, options)
        if embeddings is not None:
            view = IndexView(corpus, options, _vectors(corpus, documents, embeddings))
        return view, self._baselines[key]


def _vectors(corpus: IndexedCorpus, documents: Sequence[Document], embeddings: object) -> Vectors:
    if corpus.encoder is None or any(document.sentences is None for document in documents):
        raise InputError(
            "`embeddings` needs an index of dense vectors, and each prediction as a list of "
            "its sentences. Split the predictions, or leave `embeddings` out."
        )
    sentences = [sentence for document in documents for sentence in document.sentences or ()]
    return unit_vectors(embeddings, sentences, "`embeddings`", InputError)
