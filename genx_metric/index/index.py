"""A corpus made searchable."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from genx_metric.encoders import EncoderInfo, resolve_encoder
from genx_metric.formats import damaged
from genx_metric.index.building import adopt_vectors, encode_corpus, group_sentences
from genx_metric.index.storage import REMEDY, read_index, write_index
from genx_metric.inputs import read_documents
from genx_metric.matching.baseline import corpus_baseline
from genx_metric.options import Options, language_code
from genx_metric.progress import Progress, reporting
from genx_metric.report.results import Baseline
from genx_metric.report.storage import baseline_from_json
from genx_metric.search.corpus import SearchableCorpus

Baselines = dict[str, Baseline | None]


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
        device: str | None = None,
        progress: Progress = True,
    ) -> Self:
        """Split and encode a corpus: texts, a data set, a frame, a file or a folder.

        A document that is a list of strings is taken as already split into sentences. `encoder` is
        a sentence-transformers name, folder or object, "tfidf", or a function from a list of
        strings to a matrix; the default is all-MiniLM-L6-v2.
        """
        documents = list(read_documents(corpus, column=column, id_column=id_column))
        code = language_code(language)
        with reporting(progress):
            return cls(encode_corpus(documents, resolve_encoder(encoder, device), code))

    @classmethod
    def from_embeddings(
        cls,
        sentences: Any,
        embeddings: Any,
        document_ids: Any,
        encoder: Any = None,
        *,
        language: str = "en",
    ) -> Self:
        """Index sentences that are already encoded. The three inputs have a row a sentence.

        `encoder` is the one that made the vectors. Without it, pass `embeddings=` to `analyze`.
        """
        documents, vectors = group_sentences(sentences, embeddings, document_ids, "corpus")
        resolved = None if encoder is None else resolve_encoder(encoder)
        return cls(adopt_vectors(documents, vectors, language_code(language), resolved))

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, encoder: Any = None, device: str | None = None
    ) -> Self:
        """Open a saved index. `encoder` is needed only if it was a function or an object."""
        arrays, about = read_index(path)
        try:
            corpus = SearchableCorpus(
                arrays,
                fingerprint=about["fingerprint"],
                language=about["language"],
                encoder_info=EncoderInfo(**about["encoder"]),
            )
            baselines = {key: baseline_from_json(b) for key, b in about["baselines"].items()}
        except (KeyError, TypeError, AttributeError) as error:
            raise damaged("index", Path(path), "its manifest is malformed", REMEDY) from error
        corpus.use(encoder, device)
        return cls(corpus, baselines)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index to a folder. An index that is there is replaced, atomically."""
        corpus = self._corpus
        about = {
            "fingerprint": corpus.fingerprint,
            "language": corpus.language,
            "encoder": asdict(corpus.encoder_info),
            "baselines": {key: found and asdict(found) for key, found in self._baselines.items()},
        }
        write_index(path, corpus.arrays, about)

    def add(
        self,
        documents: Any,
        *,
        column: str | None = None,
        id_column: str | None = None,
        progress: Progress = True,
    ) -> Self:
        """Append documents in place, encoding only new sentences. A failure changes nothing."""
        old = self._corpus
        more = list(
            read_documents(documents, column=column, id_column=id_column, first_row=len(self))
        )
        if more:
            with reporting(progress):
                everything = [*old.tables.documents(), *more]
                grown = Index(encode_corpus(everything, old.encoder, old.language, old))
            self._corpus, self._baselines = grown._corpus, grown._baselines
        return self

    @property
    def sentence_count(self) -> int:
        """How many distinct sentences the corpus has."""
        return len(self._corpus.tables.sentences)

    def __len__(self) -> int:
        """How many documents the corpus has."""
        return len(self._corpus.tables.texts)

    def __repr__(self) -> str:
        size = f"{len(self):,} documents, {self.sentence_count:,} distinct sentences"
        return f"<Index of {size}, encoded with {self._corpus.encoder_info}>"

    def _baseline(self, options: Options) -> Baseline | None:
        """The corpus against itself, computed once for each choice of options."""
        key = "|".join(f"{name}:{value}" for name, value in options.matching.items())
        if key not in self._baselines:
            self._baselines[key] = corpus_baseline(self._corpus, options)
        return self._baselines[key]
