"""Reads a visitor's request and checks it against the limits, before it is queued."""

import json
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import accumulate
from pathlib import Path

from genx_metric.api.batch import read_aligned_references, read_baseline
from genx_metric.config.options import language_code
from genx_metric.encoders.default import DEFAULT_INFO, MULTILINGUAL_MODEL
from genx_metric.errors import InputError
from genx_metric.explorer.app.limits import CHARACTERS_PER_SENTENCE, REMEDY, AppLimits
from genx_metric.inputs import Document, option_names, read_documents, read_references
from genx_metric.inputs.roles import get_role
from genx_metric.inputs.skipped import Unread
from genx_metric.inputs.sources import open_table
from genx_metric.text.sentences import split_text

DEFAULT_ENCODER = DEFAULT_INFO.name
ENCODERS = {
    DEFAULT_ENCODER: "English (all-MiniLM-L6-v2)",
    MULTILINGUAL_MODEL: "Multilingual (MiniLM-L12-v2), slower",
    "tfidf": "Wording only (TF-IDF), fastest",
}
_MENUS = ("its Text column menu", "its Id column menu")


@dataclass(frozen=True)
class Source:
    """Rows or an uploaded file. Never a bare string, which the reader would take for a path."""

    content: Sequence[object] | Path
    column: str | None = None
    id_column: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.content, list | Path):
            raise InputError(
                f"Expected a list of texts, and got {type(self.content).__name__}. "
                "Put even one text in a list."
            )


@dataclass(frozen=True, kw_only=True)
class ScoreRequest:
    """The texts and settings to score. Without a corpus, the demo's is used."""

    predictions: Source
    corpus: Source | None = None
    references: Source | None = None
    baseline: Source | None = None
    encoder: str = DEFAULT_ENCODER
    language: str = "en"
    name: str = "predictions"


@dataclass(frozen=True, kw_only=True)
class Texts:
    """A request's documents, known to be within the limits."""

    predictions: list[Document]
    corpus: list[Document] | None
    references: list[list[str]] | None
    baseline: list[Document] | None
    index_key: str
    """A hash of the corpus, encoder and language. The index is reused while it is unchanged."""
    sentence_count: int
    """The sentences in the predictions, references and baseline."""
    notes: list[str]
    """The warnings so far."""


def read_request(
    request: ScoreRequest, limits: AppLimits, notes: list[str], indexed: Container[str] = ()
) -> Texts:
    """Read every source, stopping as soon as one passes a limit.

    A corpus whose key is `indexed` has passed before, and is not split again.
    """
    if not isinstance(request.encoder, str) or request.encoder not in ENCODERS:
        raise InputError(
            f"The encoder {request.encoder!r:.80} is not offered here. "
            f"Choose one of: {', '.join(ENCODERS)}."
        )
    language = language_code(request.language)
    with option_names(corpus=_MENUS, predictions=_MENUS, baseline=_MENUS, references=_MENUS):
        predictions = _documents(request.predictions, "predictions", limits)
        unread = Unread()
        gold = request.references and _references(request.references, limits)
        baseline = _documents(request.baseline, "baseline", limits) if request.baseline else None
        corpus = _documents(request.corpus, "corpus", limits, unread) if request.corpus else None
    remedies = {"all_turns": "genx score --turns all", "column_option": "genx score --column"}
    if message := unread.note("the corpus", **remedies):
        notes.append(message)

    def count(role: str, documents: Iterable[Document] | None) -> int:
        sizes = (_sentence_count(document, language) for document in documents or ())
        return max((_check(total, role, limits) for total in accumulate(sizes)), default=0)

    index_key = _digest(corpus or [], request.encoder, language)
    if index_key not in indexed:
        count("corpus", corpus)
    return Texts(
        sentence_count=count("predictions", predictions)
        + count("baseline", baseline)
        + count("references", (Document(0, text) for row in gold or () for text in row)),
        predictions=predictions,
        corpus=corpus,
        references=read_aligned_references(gold, len(predictions)),
        baseline=read_baseline(baseline),
        index_key=index_key,
        notes=notes,
    )


def _documents(
    source: Source, role: str, limits: AppLimits, unread: Unread | None = None
) -> list[Document]:
    documents, total = [], 0
    for document in read_documents(
        source.content,
        role=role,
        column=source.column,
        id_column=source.id_column,
        limits=limits.reader,
        unread=unread,
    ):
        total = _check(total + _min_sentence_count(document), role, limits)
        documents.append(document)
    if not documents:
        raise InputError(f"There are no documents in the {role}. Give one or more.")
    return documents


def _references(source: Source, limits: AppLimits) -> list[list[str]]:
    # These are read all at once, so their number is checked first.
    rows = open_table(source.content, get_role("references"), limits.reader).all_rows()
    for count, _ in enumerate(rows, 1):
        _check(count, "references", limits)
    return read_references(source.content, column=source.column, limits=limits.reader)


def _min_sentence_count(document: Document) -> int:
    """Give a lower bound on a document's count towards the limit, without splitting it."""
    length = len(document.text) + len(str(document.id))
    return max(1, len(document.sentences or ()), length // CHARACTERS_PER_SENTENCE)


def _sentence_count(document: Document, language: str) -> int:
    found = document.sentences or split_text(document.text, language=language).segments
    return max(len(found), _min_sentence_count(document))


def _check(count: int, role: str, limits: AppLimits) -> int:
    if count > (most := limits.sentences(role)):
        raise InputError(
            f"There are more than {most:,} sentences in the {role}, which is the limit here. "
            f"{REMEDY}"
        )
    return count


def _digest(corpus: list[Document], *settings: str) -> str:
    digest = sha256(json.dumps(settings).encode())
    for document in corpus:
        digest.update(json.dumps([document.id, document.text, document.sentences]).encode())
    return digest.hexdigest()
