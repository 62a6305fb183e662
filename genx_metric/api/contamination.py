"""Test documents that overlap the training set."""

from typing import Unpack

from genx_metric.api.index import Index
from genx_metric.api.pipeline import Pipeline
from genx_metric.api.types import Texts
from genx_metric.config.options import AnalysisOptions, Options
from genx_metric.errors import InputError
from genx_metric.inputs import read_documents
from genx_metric.results.screening import Overlap, Screening


def find_contamination(
    test: Texts, corpus: Texts | Index, **options: Unpack[AnalysisOptions]
) -> Screening:
    """Find the documents of a test split that `analyze` would call memorized from `corpus`.

    Args:
        test: The test documents. They have the corpus's columns, so `column` and `id_column` hold
            for both unless `prediction_column` and `prediction_id_column` are given.
        corpus: The training documents, as `analyze` takes them.
        **options: As for `analyze`; `ignore_common=True` overlooks boilerplate.

    Returns:
        The test documents that overlap the corpus, and the report with the evidence.

    >>> train = ["The tide turned at noon and the boats came in.", "Nobody saw the comet."]
    >>> found = find_contamination(["It snowed.", train[0]], train, encoder="tfidf", cache=False)
    >>> found.rate, found.clean_rows, found.overlaps[0].source_id
    (0.5, [0], 0)
    """
    chosen = Options.parse(options)
    if chosen.metrics is not None:
        raise InputError("`metrics` does not apply to contamination. Leave it out.")
    documents = read_documents(
        test,
        role="test",
        column=chosen.prediction_column or chosen.column,
        id_column=chosen.prediction_id_column or chosen.id_column,
    )
    report = Pipeline({**options, "corpus": corpus}, once=True).run(list(documents))
    overlaps = []
    for row, found in enumerate(report.documents):
        if found.memorized:
            assert found.source_id is not None and found.reason
            source = found.source_rows[0], found.source_id
            overlaps.append(Overlap(row, found.id, *source, found.reason))
    empty = report.values("memorized_rate").count(None)
    return Screening(len(report.documents), empty, tuple(overlaps), report.signature, report)
