"""The pipeline: read the inputs, compare them with the corpus and the references, and report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from genx_metric._utils.progress import reporting, step
from genx_metric._version import __version__
from genx_metric.api.batch import Batch, read_baseline, read_batch
from genx_metric.api.index import Index
from genx_metric.config import Options
from genx_metric.detection.baseline import baseline_of
from genx_metric.detection.findings import Findings, gather_findings
from genx_metric.encoders.base import unit_vectors
from genx_metric.errors import InputError, warn
from genx_metric.index.cache import resolve_index
from genx_metric.index.precomputed import group_sentences
from genx_metric.index.view import match_texts
from genx_metric.inputs import Document
from genx_metric.reference import score_references
from genx_metric.results.documents import Baseline, ScoredDocument
from genx_metric.results.report import Report
from genx_metric.text.cleaning import mask
from genx_metric.text.sentences import SplitText
from genx_metric.text.tokens import has_word

INPUT_NAMES = ("predictions", "corpus", "references", "baseline", "prompts", "embeddings")


def analyze(
    predictions: Any,
    corpus: Any = None,
    references: Any = None,
    *,
    baseline: Any = None,
    prompts: Any = None,
    embeddings: Any = None,
    **options: Any,
) -> Report:
    """Find how much of `predictions` is copied from `corpus`, and from where.

    Args:
        predictions: The documents under test. One that is a list of strings is already split.
        corpus: An `Index`, a saved index's path, or anything that `Index.build` takes.
        references: One gold text or several for each prediction, for BLEU, ROUGE and METEOR.
        baseline: Human documents that are not in the corpus. By default, a sample of the corpus.
        prompts: A prompt for each prediction. Where one is echoed, it is left out of all scores.
        embeddings: A vector for each sentence of pre-split predictions, in place of an encoder.
        **options: `encoder`, `k`, `metrics`, `min_span` and the others in docs/api.md.

    >>> corpus = ["The tide turned at noon. The boats came in.", "Nobody saw the comet."]
    >>> report = analyze(["The boats came in."], corpus, encoder="tfidf", cache=False)
    >>> report.scores["distinctiveness"], report.documents[0].sentences[0].source_id
    (0.0, 0)
    """
    chosen = Options.parse(options, INPUT_NAMES)
    batch = read_batch(predictions, references, prompts, chosen)
    human = read_baseline(baseline, chosen.column)
    with reporting(chosen.progress):
        index = resolve_index(corpus, chosen) if chosen.needs_corpus else None
        scored = score_baseline(index, human, chosen) if index else None
        return score_batch(batch, index, scored, chosen, embeddings)


def score_batch(
    batch: Batch,
    index: Index | None,
    baseline: Baseline | None,
    options: Options,
    embeddings: Any = None,
) -> Report:
    """The report for inputs that are already read."""
    found = _compare(batch, index, baseline, options, embeddings) if index else _alone(batch)
    scores = {name: found.scores[name] for name in options.copying_metrics}
    documents = found.documents
    settings = {"k": options.k, **options.matching, "partial": options.partial} if index else {}
    if baseline:
        settings["baseline"] = baseline.origin
    if batch.prompts:
        documents = [replace(d, prompt=p) for d, p in zip(documents, batch.prompts, strict=True)]
    if batch.references and options.reference_metrics:
        quality = score_references(
            [document.text for document in documents],
            batch.references,
            metrics=options.reference_metrics,
            style=options.style,
            bleu_tokenizer=options.bleu_tokenizer,
            language=index._corpus.language if index else options.language or "en",
        )
        scores |= quality.corpus
        settings |= {"style": options.style, "bleu_tokenizer": options.bleu_tokenizer}
        rows = zip(documents, batch.references, quality.documents, strict=True)
        documents = [replace(d, references=tuple(r), reference_scores=s) for d, r, s in rows]
    for note in found.notes:
        warn(note)
    return Report(
        scores=scores,
        signature=signature(index, settings, options.search),
        documents=tuple(documents),
        options=settings,
        sources=found.sources,
        novelty=found.novelty,
        baseline=found.baseline,
        notes=tuple(found.notes),
    )


def score_baseline(
    index: Index, documents: Sequence[Document] | None, options: Options
) -> Baseline | None:
    """Given human documents' scores, or else those of the corpus against itself."""
    if documents is None:
        return index._baseline(options)
    matches = match_texts(index._corpus, _split(documents, index), options)
    return baseline_of(index._corpus, matches, options, "given")


def analyze_dataframes(
    train_text: Any,
    train_embedding: Any,
    test_text: Any,
    test_embedding: Any,
    columns: tuple[str, str],
    options: Mapping[str, Any],
) -> Report:
    """`Report.from_dataframes`."""
    train_sentences, train_ids = _sentence_columns(train_text, "train_text", columns)
    test_sentences, test_ids = _sentence_columns(test_text, "test_text", columns)
    documents, vectors = group_sentences(test_sentences, test_embedding, test_ids, "predictions")
    index = Index.from_embeddings(train_sentences, train_embedding, train_ids)
    return analyze(documents, index, embeddings=vectors, **options)


def _sentence_columns(frame: Any, name: str, columns: tuple[str, str]) -> list[Any]:
    present = list(getattr(frame, "columns", ()))
    for column, option in zip(columns, ("text_column", "document_column"), strict=True):
        if column not in present:
            raise InputError(
                f"`{name}` must be a DataFrame with the column {column!r}, and has the columns "
                f"{present}. Name the right one with `{option}`."
            )
    return [frame[column] for column in columns]


def _compare(
    batch: Batch, index: Index, baseline: Baseline | None, options: Options, embeddings: Any
) -> Findings:
    corpus, splits, vectors = index._corpus, _split(batch.documents, index), None
    if embeddings is not None:
        if corpus.encoder_info.kind == "tfidf" or any(not split.presplit for split in splits):
            raise InputError(
                "`embeddings` needs an index of dense vectors, and each prediction as a list of "
                "its sentences. Split the predictions, or leave `embeddings` out."
            )
        sentences = [sentence for d in batch.documents for sentence in d.sentences or ()]
        vectors = unit_vectors(embeddings, sentences, "`embeddings`", InputError)
    matches = match_texts(corpus, splits, options, vectors)
    ids = [document.id for document in batch.documents]
    return gather_findings(corpus, ids, splits, matches, baseline, options)


def _split(documents: Sequence[Document], index: Index) -> list[SplitText]:
    splits = []
    with step("Splitting", len(documents), "documents") as advance:
        for document in documents:
            splits.append(index._corpus.split(document))
            advance(1)
    return splits


def _alone(batch: Batch) -> Findings:
    documents = [ScoredDocument(document.id, document.text) for document in batch.documents]
    empty = sum(not has_word(mask(document.text)) for document in documents)
    return Findings(documents, {"empty_rate": empty / len(documents)})


def signature(index: Index | None, settings: Mapping[str, Any], search: str) -> str:
    """All that results depend on, as `name:value` parts between bars."""
    parts: dict[str, Any] = {"genx": __version__}
    if index:
        corpus = index._corpus
        parts |= {"encoder": corpus.encoder_info, "corpus": corpus.fingerprint[:12]}
        parts |= {"language": corpus.language, "search": corpus.mode(search)}
    return "|".join(f"{name}:{value}" for name, value in {**parts, **settings}.items())
