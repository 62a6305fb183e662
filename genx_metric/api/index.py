"""A corpus made searchable."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, Self

from genx_metric._utils.progress import Progress, notify, reporting
from genx_metric.config import Options, SearchOption, device_name, language_code
from genx_metric.detection.baseline import corpus_baseline
from genx_metric.detection.evidence import NEIGHBOR_COUNT
from genx_metric.encoders import resolve_encoder
from genx_metric.errors import InputError, StorageError
from genx_metric.index.building import BuildConfig, build_corpus
from genx_metric.index.corpus import SearchableCorpus
from genx_metric.index.folders import workspace_for
from genx_metric.index.precomputed import adopt_vectors, group_sentences
from genx_metric.index.shards import cut_shards
from genx_metric.index.storage import Baselines, check_destination, read_index, write_index
from genx_metric.index.workers import LocalWorkers, Workers
from genx_metric.inputs import Document, read_documents
from genx_metric.results.documents import Baseline

Location = str | os.PathLike[str]


class Index:
    """A corpus's sentences, their documents and their vectors, ready to be searched.

    Make one with `build`, `from_embeddings` or `load`, and pass it as `corpus`.

    >>> index = Index.build(["The tide turned. The boats came in."], encoder="tfidf")
    >>> len(index), index.sentence_count
    (1, 2)
    """

    def __init__(self, corpus: SearchableCorpus, baselines: Baselines | None = None) -> None:
        if not isinstance(corpus, SearchableCorpus):
            raise TypeError("Make an Index with Index.build(corpus) or Index.load(path).")
        self._corpus = corpus
        self._baselines = baselines or {}
        self._baseline(Options())

    @classmethod
    def build(
        cls,
        corpus: Any,
        column: str | None = None,
        id_column: str | None = None,
        encoder: Any = None,
        language: str = "en",
        *,
        output: Location | None = None,
        search: SearchOption = "auto",
        sketch: bool = False,
        ray: str | None = None,
        device: str | None = None,
        progress: Progress = True,
    ) -> Self:
        """Split and encode a corpus: texts, a data set, a frame, a file or a folder.

        A document that is a list of strings is taken as already split into sentences. `encoder` is
        a sentence-transformers name, folder or object, "tfidf", or a function from a list of
        strings to a matrix; the default is all-MiniLM-L6-v2.

        The corpus is streamed, and a build that was stopped goes on from its last shard when it is
        run again. `output` is a folder to build and save the index in. `search="auto"` is exact up
        to 250,000 sentences. `sketch` encodes a sample now, and others when a search needs them.
        `ray` is the address of a Ray cluster to split and encode on. See docs/large-corpora.md.
        """
        Options(search=search, sketch=sketch)  # refuses bad values
        documents = read_documents(corpus, column=column, id_column=id_column)
        code, device = language_code(language), device_name(device)
        # A cluster's GPUs say nothing about this machine's.
        here = device if ray is None or device == "cpu" else None
        with reporting(progress), _workers(ray, device) as workers:
            recipe = BuildConfig(resolve_encoder(encoder, here), code, search, sketch, workers)
            return cls._make(documents, recipe, output)

    @classmethod
    def _make(
        cls,
        documents: Iterable[Document],
        recipe: BuildConfig,
        output: Location | None,
        base: SearchableCorpus | None = None,
    ) -> Self:
        folder = None if output is None else check_destination(output)
        size = len(base.arrays["text_bytes"]) if base else None
        with workspace_for(cut_shards(documents), recipe.key, folder, size) as (shards, workspace):
            earlier = _replaced_corpus(folder, base) if folder else None
            index = cls(build_corpus(shards, recipe, workspace, base, earlier))
            index._corpus.saved = dict(base.saved) if base else {}
            if folder:
                write_index(folder, index._corpus, index._baselines, link=True)
        return index

    @classmethod
    def from_embeddings(
        cls,
        sentences: Any,
        embeddings: Any,
        document_ids: Any,
        encoder: Any = None,
        *,
        language: str = "en",
        search: SearchOption = "auto",
    ) -> Self:
        """Index sentences that are already encoded. The three inputs have a row a sentence.

        `encoder` is the one that made the vectors. Without it, pass `embeddings=` to `analyze`.
        """
        Options(search=search)  # refuses a bad value
        documents, vectors = group_sentences(sentences, embeddings, document_ids, "corpus")
        resolved = None if encoder is None else resolve_encoder(encoder)
        return cls(adopt_vectors(documents, vectors, language_code(language), resolved, search))

    @classmethod
    def load(cls, path: Location, *, encoder: Any = None, device: str | None = None) -> Self:
        """Open a saved index. `encoder` is needed only if it was a function or an object."""
        corpus, baselines = read_index(path)
        corpus.use(encoder, device_name(device))
        return cls(corpus, baselines)

    def save(self, path: Location) -> None:
        """Write the index to a folder. An index that is there is replaced, atomically."""
        write_index(path, self._corpus, self._baselines, link=False)

    def add(
        self,
        documents: Any,
        *,
        column: str | None = None,
        id_column: str | None = None,
        output: Location | None = None,
        ray: str | None = None,
        progress: Progress = True,
    ) -> Self:
        """Append documents in place, encoding only new sentences. A failure changes nothing.

        `output` and `ray` are as in `build`. The output may be the folder that the index is from.
        """
        old = self._corpus
        more = read_documents(documents, column=column, id_column=id_column, first_row=len(self))
        if (first := next(more, None)) is None:
            if output is not None and check_destination(output).resolve() not in old.saved:
                self.save(output)
            return self
        with reporting(progress), _workers(ray, old.device) as workers:
            recipe = BuildConfig(
                old.encoder, old.language, old.search, old.mode() == "sketch", workers
            )
            grown = self._make(chain([first], more), recipe, output, old)
        if self._corpus is not old:
            raise InputError("Another thread has added to this index meanwhile. Add these again.")
        self._corpus, self._baselines = grown._corpus, grown._baselines
        return self

    @property
    def search(self) -> str:
        """How it is searched unless a call says otherwise: "exact", "approximate" or "sketch"."""
        return self._corpus.mode()

    @property
    def recall(self) -> float | None:
        """For what share of a sample of its sentences that search finds the nearest other one.

        It is 1 for an exact search. A sketch cannot know, and gives None.
        """
        if self.search == "sketch":
            return None
        return self._corpus.arrays["list_recall"].item() if self.search == "approximate" else 1.0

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
        return f"<Index of {size}, encoded with {self._corpus.encoder_info}{search}>"

    def _baseline(self, options: Options) -> Baseline | None:
        """The corpus against itself, computed once for each choice of options."""
        if (key := self._baseline_key(options)) not in self._baselines:
            self._baselines[key] = corpus_baseline(self._corpus, options)
        return self._baselines[key]

    def _baseline_key(self, options: Options) -> str:
        """The options that can change a baseline. A search that is not exact widens with k."""
        settings = options.matching
        if (mode := self._corpus.mode(options.search)) != "exact":
            settings |= {"search": mode, "k": max(options.k, NEIGHBOR_COUNT)}
        return "|".join(f"{name}:{value}" for name, value in settings.items())


def _workers(address: str | None, device: str | None) -> AbstractContextManager[Workers]:
    if address is None:
        return nullcontext(LocalWorkers())
    from genx_metric.index.ray_workers import ray_workers

    return ray_workers(address, device)


def _replaced_corpus(folder: Path, base: SearchableCorpus | None) -> SearchableCorpus | None:
    """The index that is in a build's output, if any. An addition must not undo another's."""
    try:
        corpus, _ = read_index(folder)
    except StorageError:
        return None
    place = folder.resolve()
    if base is None or place not in base.saved:
        notify(
            f"This replaces the index of {len(corpus.tables.texts):,} documents in {folder}. "
            "To append to an index, use add (--add)."
        )
    elif base.saved[place] != corpus.saved[place]:
        raise StorageError(
            f"The index in {folder} has changed since this one was read from there, and would be "
            "lost. Load it again, and add to that."
        )
    return corpus
