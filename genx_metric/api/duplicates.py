"""Documents that repeat earlier ones in the same corpus."""

from typing import Unpack

from genx_metric._utils.progress import reporting
from genx_metric.api.index import Index, open_corpus
from genx_metric.api.types import Texts
from genx_metric.config.options import AnalysisOptions, Options, signature
from genx_metric.index.duplicates import repeated_documents
from genx_metric.index.view import IndexView
from genx_metric.results.screening import Screening


def find_duplicates(corpus: Texts | Index, **options: Unpack[AnalysisOptions]) -> Screening:
    """Find the documents that are mostly copied from the documents kept before them.

    Args:
        corpus: The documents, as `analyze` takes them.
        **options: As for `analyze`; `ignore_common=True` overlooks boilerplate.

    Returns:
        The repeats. The first of each group stays, and every overlap names a document that stays.

    >>> texts = ["The boats came in at noon.", "Nobody saw the comet.", "the boats came in at noon"]
    >>> find_duplicates(texts, encoder="tfidf", cache=False).clean_rows
    [0, 1]
    """
    chosen = Options.parse(options)
    with reporting(chosen.progress):
        indexed = open_corpus(corpus, chosen)
        overlaps = tuple(repeated_documents(indexed, chosen))
    counts, identity = indexed.tables.sentence_counts(), IndexView(indexed, chosen).identity
    return Screening(
        len(counts), int((counts == 0).sum()), overlaps, signature(identity | chosen.matching)
    )
