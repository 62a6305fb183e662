"""Test documents that overlap the training set."""

from typing import Any

from genx_metric.api.analysis import analyze
from genx_metric.config import Options
from genx_metric.errors import InputError
from genx_metric.inputs import read_documents
from genx_metric.results.screening import Overlap, Screening


def find_contamination(test: Any, corpus: Any, **options: Any) -> Screening:
    """Find the documents of a test split that `analyze` would call memorized from `corpus`.

    It takes the options of `analyze`; `ignore_common=True` overlooks boilerplate. A test split has
    the corpus's columns, so `column` and `id_column` hold for both unless `prediction_column` and
    `prediction_id_column` are given.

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
    report = analyze(list(documents), corpus, **options)
    overlaps = []
    for row, found in enumerate(report.documents):
        if found.memorized:
            assert found.source_id is not None and found.reason
            source = found.source_rows[0], found.source_id
            overlaps.append(Overlap(row, found.id, *source, found.reason))
    empty = report.values("memorized_rate").count(None)
    return Screening(len(report.documents), empty, tuple(overlaps), report.signature, report)
