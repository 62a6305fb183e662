"""What a visitor asks for: read, and measured against the limits, before it joins a queue."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from genx_metric.encoders.default import DEFAULT_INFO, MULTILINGUAL_MODEL
from genx_metric.errors import InputError
from genx_metric.explorer.app.limits import CHARACTERS_PER_SENTENCE, REMEDY, AppLimits
from genx_metric.inputs import Document, option_names, read_documents, read_references
from genx_metric.options import language_code
from genx_metric.predictions import read_aligned_references, read_baseline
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

    content: list[Any] | Path
    column: str | None = None
    id_column: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.content, list | Path):
            raise InputError(
                f"Expected a list of texts, and got {type(self.content).__name__}. "
                "Put even one text in a list."
            )


@dataclass(frozen=True, kw_only=True)
class Order:
    """Without a corpus, predictions are compared with the demo's."""

    predictions: Source
    corpus: Source | None = None
    references: Source | None = None
    baseline: Source | None = None
    encoder: str = DEFAULT_ENCODER
    language: str = "en"
    name: str = "predictions"


@dataclass(frozen=True, kw_only=True)
class Texts:
    """An order's documents, known to be within the limits."""

    predictions: list[Document]
    corpus: list[Document] | None
    references: list[list[str]] | None
    baseline: list[Document] | None
    index_key: str
    """The same for as long as the index can be."""
    sentence_count: int
    """Of everything but the corpus."""
    notes: list[str] = field(default_factory=list)


def read_order(order: Order, limits: AppLimits, notes: list[str]) -> Texts:
    """Read every source, stopping at the first row that passes a limit."""
    if not isinstance(order.encoder, str) or order.encoder not in ENCODERS:
        raise InputError(
            f"The encoder {order.encoder!r:.80} is not offered here. "
            f"Choose one of: {', '.join(ENCODERS)}."
        )
    reader = _Reader(limits, language_code(order.language))
    with option_names(corpus=_MENUS, predictions=_MENUS, baseline=_MENUS, references=_MENUS):
        predictions = reader.documents(order.predictions, "predictions")
        gold = order.references and reader.references(order.references)
        references = read_aligned_references(gold, len(predictions))
        baseline = read_baseline(order.baseline and reader.documents(order.baseline, "baseline"))
        sentence_count = sum(reader.counts.values())
        corpus = reader.documents(order.corpus, "corpus") if order.corpus else None
    return Texts(
        predictions=predictions,
        corpus=corpus,
        references=references,
        baseline=baseline,
        index_key=_digest(corpus or [], order.encoder, reader.language),
        sentence_count=sentence_count,
        notes=notes,
    )


class _Reader:
    def __init__(self, limits: AppLimits, language: str) -> None:
        self.language = language
        self.counts: dict[str, int] = {}
        self._limits = limits

    def documents(self, source: Source, role: str) -> list[Document]:
        if documents := list(self._documents(source, role)):
            return documents
        raise InputError(f"There are no documents in the {role}. Give one or more.")

    def references(self, source: Source) -> list[list[str]]:
        rows = []
        for row in read_references(
            source.content, column=source.column, limits=self._limits.reader
        ):
            for text in row or [""]:
                self._count("references", text, None)
            rows.append(row)
        return rows

    def _documents(self, source: Source, role: str) -> Iterator[Document]:
        for document in read_documents(
            source.content,
            role=role,
            column=source.column,
            id_column=source.id_column,
            limits=self._limits.reader,
        ):
            self._count(role, document.text, document.sentences, len(str(document.id)))
            yield document

    def _count(
        self, role: str, text: str, sentences: Sequence[str] | None, id_length: int = 0
    ) -> None:
        found = sentences or split_text(text, language=self.language).segments
        count = max(1, len(found), (len(text) + id_length) // CHARACTERS_PER_SENTENCE)
        self.counts[role] = self.counts.get(role, 0) + count
        if self.counts[role] > (most := self._limits.sentences(role)):
            raise InputError(
                f"There are more than {most:,} sentences in the {role}, which is the limit here. "
                f"{REMEDY}"
            )


def _digest(corpus: list[Document], *settings: str) -> str:
    digest = sha256(json.dumps(settings).encode())
    for document in corpus:
        digest.update(json.dumps([document.id, document.text, document.sentences]).encode())
    return digest.hexdigest()
