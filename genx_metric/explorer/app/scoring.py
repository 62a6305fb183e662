"""Scoring predictions: reading a request within the limits, and then the work of its job."""

import json
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import compress
from pathlib import Path

from genx_metric import demo
from genx_metric._utils.notes import Note, note
from genx_metric._utils.progress import reporting
from genx_metric.api.analysis import analyze
from genx_metric.api.index import Index, open_corpus
from genx_metric.api.pairing import is_blank, without_blank_end
from genx_metric.api.reading import (
    note_unread_corpus,
    read_aligned_references,
    read_baseline,
    read_predictions,
)
from genx_metric.config.options import Options
from genx_metric.explorer.app.jobs import Job, JobOutput, Visitor
from genx_metric.explorer.app.limits import AppLimits
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.sources import (
    TextSource,
    count_sentences,
    load_references,
    named_by_line,
    stream_documents,
)
from genx_metric.inputs import Document, Unread


@dataclass(frozen=True, kw_only=True)
class ScoreRequest:
    """The texts and settings to score. Without a corpus, the demo's is used."""

    predictions: TextSource
    corpus: TextSource | None = None
    references: TextSource | None = None
    baseline: TextSource | None = None
    settings: Settings = field(default_factory=Settings)
    noun: str = "predictions"
    """What to call predictions that have no file's name."""
    demo_files: tuple[Path, ...] = (demo.CORPUS,)
    """The corpus if there is no other."""


@dataclass(frozen=True, kw_only=True)
class ScoreInputs:
    """A request's documents, known to be within the limits."""

    predictions: list[Document]
    corpus: list[Document] | None
    references: list[list[str]] | None
    baseline: list[Document] | None
    index_key: str
    """A hash of the corpus, encoder and language. The index is reused while it is unchanged."""
    sentence_count: int
    """The sentences in the predictions, references and baseline."""


def read_request(
    request: ScoreRequest, limits: AppLimits, indexed: Container[str] = ()
) -> ScoreInputs:
    """Read every source, and note what was left out.

    A corpus whose key is `indexed` has passed before, and is not split again.
    """
    settings = request.settings

    def count(role: str, documents: Iterable[Document] | None) -> int:
        return count_sentences(documents or (), role, settings.language, limits)

    source = request.predictions
    size = count("predictions", stream_documents(source, "predictions", limits))
    # The library's own reader notes what it leaves out of them, but has no limits.
    options = Options(prediction_column=source.column, prediction_id_column=source.id_column)
    named = named_by_line(read_predictions(source.content, options), source, "predictions", limits)
    predictions, gold = _paired(request, list(named), limits)
    baseline = _training_texts(request.baseline, "baseline", settings, limits)
    corpus = _training_texts(request.corpus, "corpus", settings, limits)
    index_key = _digest(corpus or [], settings.encoder, settings.language)
    if index_key not in indexed:
        count("corpus", corpus)
    size += count("baseline", baseline)
    size += count("references", (Document(0, text) for row in gold or () for text in row))
    return ScoreInputs(
        predictions=predictions,
        corpus=corpus,
        references=read_aligned_references(gold, len(predictions)),
        baseline=read_baseline(baseline),
        index_key=index_key,
        sentence_count=size,
    )


def _training_texts(
    source: TextSource | None, role: str, settings: Settings, limits: AppLimits
) -> list[Document] | None:
    if source is None:
        return None
    unread = Unread()
    documents = list(stream_documents(source, role, limits, settings.turns or "assistant", unread))
    if role == "corpus":
        note_unread_corpus(unread, Options(turns=settings.turns, column=source.column))
    return [document for document in documents if document.text.strip() or not source.is_lines]


def _paired(
    request: ScoreRequest, predictions: list[Document], limits: AppLimits
) -> tuple[list[Document], list[list[str]] | None]:
    """Give the predictions and their references, without pasted lines that only space them.

    A pasted blank line, or one that ends a file, is a row only if it stands opposite another.
    """
    is_lines, source = request.predictions.is_lines, request.references
    texts = [document for document in predictions if not (is_lines and is_blank(document))]
    if source is None:
        return texts, None
    gold = load_references(source, limits)
    end_together = len(without_blank_end(predictions, 0)) == len(without_blank_end(gold, 0))
    if end_together and (is_lines or source.is_lines):
        # The rows line up, so a blank on one side only is an empty answer.
        kept = [not (is_blank(a) and is_blank(b)) for a, b in zip(predictions, gold, strict=False)]
        predictions, gold = list(compress(predictions, kept)), list(compress(gold, kept))
    else:
        gold = [row for row in gold if not (source.is_lines and is_blank(row))]
        predictions, gold = without_blank_end(texts, len(gold)), without_blank_end(gold, len(texts))
    if empty := sum(not document.text.strip() for document in predictions):
        finding = (
            "BLEU, ROUGE and METEOR count an empty prediction as a miss, as in evaluate "
            f"({empty:,} of {len(predictions):,} here). The scores of copying skip it."
        )
        note(Note(finding, kind="caveat"))
    return predictions, gold


def _digest(corpus: list[Document], *settings: str) -> str:
    digest = sha256(json.dumps(settings).encode())
    for document in corpus:
        parts = [document.id, document.text, document.sentences, repr(document.fields)]
        digest.update(json.dumps(parts).encode())
    return digest.hexdigest()


def score(request: ScoreRequest, inputs: ScoreInputs, visitor: Visitor, job: Job) -> JobOutput:
    """Index the corpus unless the visitor has that index, and score the predictions."""
    with reporting(job.progress("Indexing the corpus")):
        index = _index(request, inputs, visitor)
    report = analyze(
        inputs.predictions,
        index,
        inputs.references,
        baseline=inputs.baseline,
        **request.settings.scoring | {"cache": False, "progress": job.progress("Scoring")},
    )
    corpus = request.corpus.name("corpus") if request.corpus else "the demo's corpus"
    name = request.predictions.against(corpus, request.noun)
    details = [f"{len(index):,} document{'s' * (len(index) != 1)}"]
    details += [
        f"{role}: {_origin(source, request.predictions, role)}"
        for role, source in (("references", request.references), ("baseline", request.baseline))
        if source
    ]
    return JobOutput(report, name, f"{name} ({'; '.join(details)})")


def _origin(source: TextSource, predictions: TextSource, role: str) -> str:
    if source.content == predictions.content:
        return "the same rows" if source.is_pasted else "the same file"
    if source.is_pasted:
        return f"pasted {source.format_name or ''}".rstrip()
    return source.name(role)


def _index(request: ScoreRequest, inputs: ScoreInputs, visitor: Visitor) -> Index:
    settings = request.settings
    if inputs.corpus is None:  # The demo's corpus is public, so it may be cached on disk.
        turns = settings.turns or "all"
        options = Options(encoder=settings.encoder, language=settings.language, turns=turns)
        return Index(open_corpus(list(request.demo_files), options))
    if (index := visitor.indexes.get(inputs.index_key)) is None:
        visitor.indexes = {}
        options = Options(encoder=settings.encoder, language=settings.language, cache=False)
        index = Index(open_corpus(inputs.corpus, options))
        visitor.indexes = {inputs.index_key: index}
    return index
