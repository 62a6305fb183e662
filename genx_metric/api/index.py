"""`Index`, and getting the index for whatever was passed as `corpus`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Self, Unpack

from numpy.typing import ArrayLike

from genx_metric._utils.locations import real_place
from genx_metric._utils.notes import Note, collecting_notes
from genx_metric._utils.progress import Progress, notify, reporting
from genx_metric.api.estimate import announcing_long_build
from genx_metric.api.reading import note_what_an_index_lacks, read_corpus
from genx_metric.api.types import Location, Texts
from genx_metric.backends.base import SearchMode
from genx_metric.config.options import (
    NO_SCAN,
    AnalysisOptions,
    Device,
    Options,
    SearchOption,
    device_name,
    language_code,
)
from genx_metric.encoders import EncoderLike, resolve_encoder
from genx_metric.encoders.base import check_device
from genx_metric.errors import InputError, StorageError
from genx_metric.index.building import BuildConfig, build_corpus
from genx_metric.index.cache import index_documents
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.folders import workspace_for
from genx_metric.index.precomputed import adopt_vectors, group_sentences
from genx_metric.index.remote import local_folder, opening, saving
from genx_metric.index.shards import cut_shards
from genx_metric.index.storage import (
    Digests,
    is_index_folder,
    read_index,
    write_index,
)
from genx_metric.inputs import Document, DocumentId
from genx_metric.inputs.columns import ColumnNames
from genx_metric.inputs.fields import Turns
from genx_metric.runtime.executor import Executor, open_executor

NO_CORPUS = (
    "GenX needs the training texts to compare the predictions with. Pass them as `corpus`, as in\n"
    '    genx = evaluate.load("genx", corpus=train_texts)\n'
    'For BLEU, ROUGE and METEOR alone, pass references and metrics=["bleu", "rouge", "meteor"].'
)


class Index:
    """A corpus's sentences, their documents and their vectors, ready to be searched.

    Make one with `build`, `from_embeddings` or `load`, and pass it as `corpus`.

    >>> index = Index.build(["The tide turned. The boats came in."], encoder="tfidf")
    >>> len(index), index.sentence_count
    (1, 2)
    """

    def __init__(self, corpus: IndexedCorpus, saved: dict[Path, Digests] | None = None) -> None:
        if not isinstance(corpus, IndexedCorpus):
            raise TypeError("Make an Index with Index.build(corpus) or Index.load(path).")
        self._corpus = corpus
        self._saved = saved or {}  # what the folders held when this was read from or saved in them

    @classmethod
    def build(
        cls,
        corpus: Texts,
        column: ColumnNames | None = None,
        id_column: str | None = None,
        encoder: EncoderLike | None = None,
        language: str = "en",
        *,
        turns: Turns | None = None,
        output: Location | None = None,
        search: SearchOption = "auto",
        sketch: bool = False,
        ray: str | None = None,
        device: "Device | None" = None,
        progress: Progress = True,
    ) -> Self:
        """Split and encode a corpus as it streams by. A stopped build resumes when run again.

        Args:
            corpus: Texts, a data set, a frame, a file or a folder. A document that is a list of
                strings is taken as already split into sentences.
            column, id_column, encoder, language, device, progress: As for `analyze`.
            turns: The side of chats and records to index. Contamination needs "all".
            output: A folder to build and save the index in.
            search: "auto" is exact up to 250,000 sentences, and approximate above.
            sketch: Encode a sample now, and other sentences when a search needs them.
            ray: The address of a Ray cluster to split and encode on.

        Returns:
            The index.
        """
        options = _index_options(
            column=column, id_column=id_column, turns=turns, search=search, sketch=sketch
        )
        code, place = language_code(language), device_name(device)
        # A cluster's GPUs say nothing about this machine's.
        here = place if ray is None or place == "cpu" else None
        with (
            reporting(progress),
            collecting_notes() as notes,
            build_executor(ray, place) as executor,
        ):
            documents = read_corpus(corpus, options, decode=turns == "all")
            if ray is None:
                chosen = replace(options, encoder=encoder, device=place)
                documents = announcing_long_build(documents, corpus, chosen)
            config = BuildConfig(resolve_encoder(encoder, here), code, search, sketch, executor)
            return cls._make(documents, config, output, None, options.turns_to_read, notes)

    @classmethod
    def _make(
        cls,
        documents: Iterable[Document],
        config: BuildConfig,
        output: Location | None = None,
        base: "Index | None" = None,
        turns: Turns | None = "all",
        notes: Sequence[Note] = (),
    ) -> Self:
        old, saved = (base._corpus, dict(base._saved)) if base else (None, {})
        size = len(old.arrays["text_bytes"]) if old else None
        with (
            nullcontext() if output is None else saving(output) as folder,
            workspace_for(cut_shards(documents), config.key, folder, size) as (shards, workspace),
        ):
            earlier = _replaced_corpus(folder, saved) if folder else None
            corpus = build_corpus(shards, config, workspace, old, earlier)
            corpus.turns = turns
            corpus.notes = tuple(dict.fromkeys([*(old.notes if old else ()), *notes]))
            corpus.is_decoded = old.is_decoded if old else turns == "all"
            if folder:
                saved[folder.resolve()] = write_index(folder, corpus, link=True)
        return cls(corpus, saved)

    @classmethod
    def from_embeddings(
        cls,
        sentences: Iterable[str],
        embeddings: ArrayLike,
        document_ids: Iterable[DocumentId],
        encoder: EncoderLike | None = None,
        *,
        language: str = "en",
        search: SearchOption = "auto",
    ) -> Self:
        """Index sentences that are already encoded.

        Args:
            sentences, embeddings, document_ids: A row for each sentence.
            encoder: The one that made the vectors. Without it, pass `embeddings=` to `analyze`.
            language, search: As for `build`.

        Returns:
            The index.
        """
        _index_options(search=search)  # refuses a bad value
        documents, vectors = group_sentences(sentences, embeddings, document_ids, "corpus")
        with collecting_notes(inherit=False) as notes:
            corpus = adopt_vectors(documents, vectors, language_code(language), encoder, search)
        corpus.notes = tuple(notes)
        return cls(corpus)

    @classmethod
    def load(
        cls, path: Location, *, encoder: EncoderLike | None = None, device: "Device | None" = None
    ) -> Self:
        """Open a saved index of any format.

        Args:
            path: Its folder. One at a URL is copied to the cache.
            encoder: Needed only if the index was made with a function or an object.
            device: Where to encode from now on.

        Returns:
            The index, memory-mapped.
        """
        with opening(path) as folder:
            corpus, digests = read_index(folder)
        corpus.use(encoder, device_name(device))
        return cls(corpus, {folder.resolve(): digests})

    def save(self, path: Location) -> None:
        """Write the index to a folder. An index that is there is replaced, atomically."""
        with saving(path) as folder:
            self._saved[folder.resolve()] = write_index(folder, self._corpus, link=False)

    def add(
        self,
        documents: Texts,
        *,
        column: ColumnNames | None = None,
        id_column: str | None = None,
        output: Location | None = None,
        ray: str | None = None,
        progress: Progress = True,
    ) -> Self:
        """Append documents in place, encoding only new sentences. A failure changes nothing.

        They are read with the index's own `turns`.

        Args:
            documents, column, id_column, ray, progress: As for `build`.
            output: A folder to save the result in, which may be the one that the index is from.

        Returns:
            This index.
        """
        old = self._corpus
        is_default = old.turns == "assistant" and all(n.kind != "excluded" for n in old.notes)
        options = Options(
            column=column, id_column=id_column, turns=None if is_default else old.turns
        )
        with reporting(progress), collecting_notes() as notes:
            more = read_corpus(documents, options, first_row=len(self), decode=old.is_decoded)
            if (first := next(more, None)) is None:
                if output is not None and real_place(local_folder(output)) not in self._saved:
                    self.save(output)
                return self
            encoder, device = (
                (old.encoder.load(), old.encoder.device) if old.encoder else (None, None)
            )
            with build_executor(ray, device) as executor:
                config = BuildConfig(
                    encoder, old.language, old.search, self.search == "sketch", executor
                )
                grown = self._make(chain([first], more), config, output, self, old.turns, notes)
        if self._corpus is not old:
            raise InputError("Another thread has added to this index meanwhile. Add these again.")
        self._corpus, self._saved = grown._corpus, grown._saved
        return self

    @property
    def search(self) -> SearchMode:
        """How it is searched unless a call says otherwise: "exact", "approximate" or "sketch"."""
        return self._corpus.backend().mode

    @property
    def recall(self) -> float | None:
        """For what share of a sample of its sentences that search finds the nearest other one.

        It is 1 for an exact search. A sketch cannot know, and gives None.
        """
        return self._corpus.backend().recall

    @property
    def sentence_count(self) -> int:
        """How many distinct sentences the corpus has."""
        return len(self._corpus.tables.sentences)

    def __len__(self) -> int:
        """How many documents the corpus has."""
        return len(self._corpus.tables.texts)

    def __repr__(self) -> str:
        counts = {"document": len(self), "distinct sentence": self.sentence_count}
        size = ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
        search = "" if self.search == "exact" else f", search: {self.search}"
        return f"<Index of {size}, encoded with {self._corpus.encoder_name}{search}>"


def open_corpus(source: object, options: Options) -> IndexedCorpus:
    """The contents of an `Index`, of a saved one, or of the cached one for some documents."""
    if source is None:
        raise InputError(NO_CORPUS)
    if is_index_folder(source):
        source = Index.load(source)
    if not isinstance(source, Index):
        documents = read_corpus(source, options)
        documents = announcing_long_build(documents, source, options, may_be_cached=options.cache)
        return index_documents(documents, options)
    corpus = source._corpus
    if options.language not in (None, corpus.language):
        raise InputError(
            f"The index was split into sentences as {corpus.language!r}, and "
            f"`language` is {options.language!r}. Rebuild the index, or leave `language` out."
        )
    # The index keeps the device, so a mistaken one would fail later calls too.
    if options.device and corpus.encoder and corpus.encoder.info.capabilities.has_model:
        check_device(options.device)
    corpus.use(options.encoder, options.device)
    note_what_an_index_lacks(corpus, options)
    return corpus


def _index_options(**given: Unpack[AnalysisOptions]) -> Options:
    if (options := Options.parse(given)).search == "scan":
        raise InputError(NO_SCAN)
    return options


@contextmanager
def build_executor(ray: str | None, device: str | None) -> Iterator[Executor]:
    """This machine's processes, or a cluster's cores, and its GPUs unless the device is "cpu"."""
    with open_executor(Executor.processes(), ray) as executor:
        if executor.cluster and device not in (None, "cpu") and not executor.gpus:
            raise InputError(
                f"The device is {device!r}, and the Ray cluster has no GPUs. "
                "Leave the device out, or add a node that has one."
            )
        yield replace(executor, gpus=0) if device == "cpu" else executor


def _replaced_corpus(folder: Path, saved: dict[Path, Digests]) -> IndexedCorpus | None:
    """The index that is in a build's output, if any. An addition must not undo another's."""
    try:
        corpus, digests = read_index(folder)
    except StorageError:
        return None
    if folder.resolve() not in saved:
        notify(
            f"This replaces the index of {len(corpus.tables.texts):,} documents in {folder}. "
            "To append to an index, use add (--add)."
        )
    elif saved[folder.resolve()] != digests:
        raise StorageError(
            f"The index in {folder} has changed since this one was read from there, and would be "
            "lost. Load it again, and add to that."
        )
    return corpus
