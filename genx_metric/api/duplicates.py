"""Documents that repeat earlier ones in the same corpus."""

from typing import Unpack

from genx_metric._utils.notes import collecting_notes
from genx_metric._utils.progress import reporting
from genx_metric.api.index import Index, open_corpus
from genx_metric.api.reading import note_templates
from genx_metric.api.types import Texts
from genx_metric.config.options import AnalysisOptions, Options, signature
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.index.duplicates import corpus_templates, repeated_documents
from genx_metric.index.view import IndexView
from genx_metric.results.screening import Screening


def find_duplicates(corpus: Texts | Index, **options: Unpack[AnalysisOptions]) -> Screening:
    """Find the documents that are mostly copied from the documents kept before them.

    Whole records are read. One that shares only a template, or only some of its fields, stays.

    Args:
        corpus: The documents, as `analyze` takes them.
        **options: As for `analyze`; `ignore_common=True` overlooks boilerplate.

    Returns:
        The repeats. The first of each group stays, and every overlap names a document that stays.

    >>> texts = ["The boats came in at noon.", "Nobody saw the comet.", "the boats came in at noon"]
    >>> find_duplicates(texts, encoder="tfidf", cache=False).clean_rows
    [0, 1]
    """
    chosen = Options.parse(options, job="dedupe")
    with reporting(chosen.progress), collecting_notes() as notes:
        indexed = open_corpus(corpus, chosen)
        templates = corpus_templates(indexed)
        note_templates(zip(indexed.tables.texts, templates, strict=True), "documents")
        overlaps = tuple(repeated_documents(indexed, chosen, templates))
    counts, identity = indexed.tables.sentence_counts(), IndexView(indexed, chosen).identity
    settings = signature(identity | chosen.matching | {"items": ITEM_LIMITS})
    return Screening(len(counts), int((counts == 0).sum()), overlaps, settings, notes=tuple(notes))
