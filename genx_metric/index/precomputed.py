"""Sentences that come with their vectors."""

from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.notes import Note, note
from genx_metric.config.options import Options, SearchOption
from genx_metric.encoders import EncoderInfo, EncoderLike, resolve_encoder
from genx_metric.encoders.base import Vectors, unit_vectors
from genx_metric.errors import InputError
from genx_metric.index.baseline import corpus_baseline
from genx_metric.index.building import BuildConfig, dense_backend, finish_tables, with_ivf
from genx_metric.index.corpus import IndexedCorpus, IndexEncoder, other_encoder
from genx_metric.index.shards import split_shard
from genx_metric.inputs import Document, DocumentId, Unread, read_documents
from genx_metric.runtime.journal import Workspace
from genx_metric.text.excerpts import shortened
from genx_metric.text.sentences import WORD_WINDOW

PRECOMPUTED = EncoderInfo("vectors", "precomputed vectors")


def adopt_vectors(
    documents: Sequence[Document],
    vectors: Vectors,
    language: str,
    encoder: EncoderLike | None,
    search: SearchOption,
) -> IndexedCorpus:
    """Index pre-split documents, given a vector for each of their sentences in turn."""
    arrays, digest = finish_tables(split_shard(documents, language, WORD_WINDOW), Workspace(), "")
    arrays = {**arrays, "vectors": _one_per_sentence(vectors, arrays["places"][:, 0])}
    made_by = IndexEncoder(PRECOMPUTED, arrays)
    if encoder is not None:
        if (given := resolve_encoder(encoder)) is None:
            raise other_encoder(PRECOMPUTED, None)
        if given.info.capabilities.has_model:  # A function may know only new text.
            given = made_by.take(given)
        made_by = IndexEncoder(given.info, arrays, given)
    backend = dense_backend(search, False, len(arrays["vectors"]) > BuildConfig.exact_up_to)
    arrays = with_ivf(arrays, backend, Workspace(), "")
    corpus = IndexedCorpus(arrays, digest, language, search, backend, made_by)
    corpus_baseline(corpus, Options())
    return corpus


def group_sentences(
    sentences: object, embeddings: object, document_ids: object, role: str
) -> tuple[list[Document], Vectors]:
    """Gather three parallel columns into pre-split documents, with the vectors in their order."""
    texts, unread = [], Unread()
    for number, row in enumerate(read_documents(sentences, role=role, unread=unread)):
        if row.sentences is not None or unread.null_rows:
            found = "null" if unread.null_rows else "a list"
            raise InputError(f"Row {number} of the sentences is {found}. Give one sentence a row.")
        texts.append(row.text)
    if not texts:
        raise InputError(f"There are no sentences in the {role}. Give one or more.")
    ids = _ids(document_ids)
    if len(ids) != len(texts):
        raise InputError(
            f"There are {len(texts)} sentences and {len(ids)} document ids. "
            "Give each sentence the id of its document."
        )
    vectors = unit_vectors(embeddings, texts, f"the embeddings of the {role}", InputError)
    members: dict[DocumentId, list[int]] = {}
    for number, name in enumerate(ids):
        members.setdefault(name, []).append(number)
    grouped = {name: tuple(texts[i] for i in numbers) for name, numbers in members.items()}
    documents = [Document(name, " ".join(own), own) for name, own in grouped.items()]
    return documents, vectors[[i for numbers in members.values() for i in numbers]]


def _ids(document_ids: object) -> list[DocumentId]:
    if isinstance(document_ids, str | bytes) or not isinstance(document_ids, Iterable):
        raise InputError(f"`document_ids` is {document_ids!r:.60}. Give a list, an id a sentence.")
    ids: list[DocumentId] = []
    for number, name in enumerate(getattr(document_ids, "tolist", lambda: document_ids)()):
        if isinstance(name, Integral) or (isinstance(name, float) and name.is_integer()):
            ids.append(int(name))
        elif isinstance(name, str):
            ids.append(str(name))
        else:
            raise InputError(
                f"The document id in row {number} is {shortened(repr(name), 60)}. "
                "Use strings or whole numbers."
            )
    return ids


def _one_per_sentence(vectors: Vectors, rows: NDArray[np.int64]) -> Vectors:
    """A sentence that stands in several places gets the mean direction of its vectors."""
    _, first, counts = np.unique(rows, return_index=True, return_counts=True)
    merged = vectors[first]
    repeated = np.flatnonzero(counts > 1)
    later = counts[rows] > 1
    sums = np.zeros((len(repeated), vectors.shape[1]))
    np.add.at(sums, repeated.searchsorted(rows[later]), vectors[later])
    lengths = np.linalg.norm(sums, axis=1)
    if (lengths < 0.99 * counts[repeated]).any():
        finding = (
            "Some sentences come more than once with different vectors, and get the mean of those."
        )
        advice = "Check that the rows of the embeddings are in the order of the sentences."
        note(Note(finding, "caveat", advice))
    usable = lengths > 0
    merged[repeated[usable]] = sums[usable] / lengths[usable, None]
    return merged
