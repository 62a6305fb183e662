"""`analyze`: the pipeline, run once."""

from typing import Any, Unpack

from numpy.typing import ArrayLike

from genx_metric.api.index import Index
from genx_metric.api.pipeline import Pipeline
from genx_metric.api.types import Texts
from genx_metric.config.options import AnalysisOptions
from genx_metric.errors import InputError
from genx_metric.index.precomputed import group_sentences
from genx_metric.results.report import Report


def analyze(
    predictions: Texts,
    corpus: Texts | Index | None = None,
    references: Texts | None = None,
    *,
    baseline: Texts | None = None,
    prompts: Texts | None = None,
    inputs: Texts | None = None,
    embeddings: ArrayLike | None = None,
    **options: Unpack[AnalysisOptions],
) -> Report:
    """Find how much of `predictions` is copied from `corpus`, and from where.

    Args:
        predictions: The documents under test. One that is a list of strings is already split.
        corpus: An `Index`, a saved index's path, or anything that `Index.build` takes.
        references: One gold text or several for each prediction, for BLEU, ROUGE and METEOR.
            These, `prompts` and `inputs` are paired by id if both sides have the same ids.
        baseline: Human documents that are not in the corpus. By default, a sample of the corpus.
        prompts: A prompt for each prediction. Where one is echoed, it is left out of all scores.
        inputs: What the model was given for each prediction, such as an article to summarize.
            Text that its own input explains is not memorized.
        embeddings: A vector for each sentence of pre-split predictions, in place of an encoder.
        **options: `encoder`, `k`, `metrics`, `min_span` and the others in docs/api.md.

    Returns:
        The scores, with each document's verdict and its evidence.

    >>> corpus = ["The tide turned at noon. The boats came in.", "Nobody saw the comet."]
    >>> report = analyze(["The boats came in."], corpus, encoder="tfidf", cache=False)
    >>> report.scores["distinctiveness"], report.documents[0].sentences[0].source_id
    (0.0, 0)
    """
    pipeline = Pipeline({**options, "corpus": corpus, "baseline": baseline}, once=True)
    return pipeline.run(predictions, references, prompts, embeddings, inputs)


def analyze_dataframes(
    train: tuple[Any, ArrayLike],
    test: tuple[Any, ArrayLike],
    columns: tuple[str, str],
    options: AnalysisOptions,
) -> Report:
    """`Report.from_dataframes`, for two frames with their vectors."""
    train_sentences, train_ids = _sentence_columns(train[0], "train_text", columns)
    test_sentences, test_ids = _sentence_columns(test[0], "test_text", columns)
    documents, vectors = group_sentences(test_sentences, test[1], test_ids, "predictions")
    index = Index.from_embeddings(train_sentences, train[1], train_ids)
    return Pipeline({**options, "corpus": index}).run(documents, embeddings=vectors)


def _sentence_columns(frame: Any, name: str, columns: tuple[str, str]) -> list[Any]:
    present = list(getattr(frame, "columns", ()))
    for column, option in zip(columns, ("text_column", "document_column"), strict=True):
        if column not in present:
            raise InputError(
                f"`{name}` must be a DataFrame with the column {column!r}, and has the columns "
                f"{present}. Name the right one with `{option}`."
            )
    return [frame[column] for column in columns]
