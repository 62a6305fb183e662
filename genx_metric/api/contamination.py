"""Test documents that overlap the training set."""

from dataclasses import replace
from typing import Unpack

from genx_metric._utils.notes import collecting_notes, note
from genx_metric.api.index import Index
from genx_metric.api.items import TOO_SHORT, parts_to_judge, report_on_items
from genx_metric.api.pipeline import Pipeline
from genx_metric.api.reading import note_templates, read_test_set
from genx_metric.api.types import Texts
from genx_metric.config.options import AnalysisOptions
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.detection.items import read_items
from genx_metric.errors import InputError
from genx_metric.results.leak_overview import leak_overview
from genx_metric.results.report import Report
from genx_metric.results.screening import Overlap, Screening
from genx_metric.text.secrets import mask_secrets


def find_contamination(
    test: Texts, corpus: Texts | Index, **options: Unpack[AnalysisOptions]
) -> Screening:
    """Find the items of a test set that have leaked into `corpus`.

    Whole records are read. An item is judged by its own wording, without any template, and has
    leaked if its question is there, or a long answer or a later turn of it.

    Args:
        test: The test documents. They have the corpus's columns, so `column` and `id_column` hold
            for both unless `prediction_column` and `prediction_id_column` are given.
        corpus: The training documents, as `analyze` takes them.
        **options: As for `analyze`; `ignore_common=True` overlooks boilerplate, and
            `search="scan"` needs no index.

    Returns:
        The test documents that overlap the corpus, and the report with the evidence.

    >>> train = ["The tide turned at noon and the boats came in.", "Nobody saw the comet."]
    >>> found = find_contamination(["It snowed.", train[0]], train, encoder="tfidf", cache=False)
    >>> found.rate, found.clean_rows, found.overlaps[0].source_id
    (0.5, [0], 0)
    """
    pipeline = Pipeline({**options, "corpus": corpus}, once=True, job="contamination")
    if pipeline.options.metrics is not None:
        raise InputError("`metrics` does not apply to contamination. Leave it out.")
    with collecting_notes() as unread:
        documents = read_test_set(test, pipeline.options, decode=pipeline.is_decoded())
        view = pipeline.view(documents)
    search = view.item_search(ITEM_LIMITS.gram_words)
    items = read_items(documents, ITEM_LIMITS, search.look_up, search.count_documents)
    report = report_on_items(items, pipeline.run(parts_to_judge(items)), view, search, ITEM_LIMITS)
    short = tuple(row for row, found in enumerate(report.documents) if found.reason == TOO_SHORT)
    with collecting_notes(inherit=False) as unjudged:
        view.note_sources(report.sources)
        note_templates([(item.document.text, item.template) for item in items], "test items")
        if short:
            note(
                f"Too short and too ordinary to judge: {len(short):,} of the {len(items):,} test "
                "items. They count neither as leaked nor as clean in the rate, and are kept "
                "among the clean rows."
            )
    notes = tuple(dict.fromkeys([*unread, *report.notes, *unjudged]))
    report = replace(report, notes=notes, signature=f"{report.signature}|items:{ITEM_LIMITS}")
    empty = report.values("memorized_rate").count(None) - len(short)
    found = Screening(len(items), empty, _overlaps(report), report.signature, None, notes, short)
    return replace(found, report=replace(report, overview=leak_overview(found)))


def _overlaps(report: Report) -> tuple[Overlap, ...]:
    overlaps = []
    for row, found in enumerate(report.documents):
        if found.memorized:
            assert found.source_id is not None and found.reason and found.kind
            source, reason = (found.source_rows[0], found.source_id), mask_secrets(found.reason)
            overlaps.append(Overlap(row, found.id, *source, reason, found.kind, found.source_field))
    return tuple(overlaps)
