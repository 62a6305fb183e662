"""A corpus that is scanned, and not indexed. Numba is slow to import, so it is loaded late."""

from collections.abc import Sequence
from itertools import repeat
from typing import TYPE_CHECKING, NamedTuple

from genx_metric._utils.notes import Note, note
from genx_metric.api.index import NO_CORPUS
from genx_metric.api.reading import note_unread_corpus, read_baseline
from genx_metric.config.options import Options
from genx_metric.errors import InputError
from genx_metric.index.view import SearchView
from genx_metric.inputs import Document
from genx_metric.results.documents import Baseline

if TYPE_CHECKING:
    from genx_metric.scan.corpus import Corpus

_FOR_ITEMS = Note(
    "A scan finds the same leaks as an index. It knows no true nearest neighbours, so a saved "
    "report has no distinctiveness, diversity or copying_z.",
    kind="caveat",
)
_FOR_PREDICTIONS = Note(
    "A scan gives no distinctiveness, diversity or copying_z, because it cannot know a sentence's "
    "true nearest neighbour: it keeps only the documents that share words with the texts. Spans, "
    "copied_fraction and novelty are exact, but a rephrasing with few of its source's words can "
    "be missed.",
    kind="caveat",
)


class Expected(NamedTuple):
    """What will be judged, which a scan must know before it starts."""

    documents: Sequence[Document]
    prompts: Sequence[str] | None = None


def open_source(source: object, options: Options) -> "Corpus":
    """The corpus, of which no row is read yet."""
    from genx_metric.scan.corpus import open_corpus

    if source is None:
        raise InputError(NO_CORPUS)
    return open_corpus(
        source,
        column=options.column,
        id_column=options.id_column,
        turns=options.turns_to_read,
        decode=options.decodes,
    )


def scan_source(
    source: object, human: object, options: Options, expected: Expected
) -> tuple[SearchView, Baseline | None]:
    """Scan what was passed as `corpus`, for the expected texts and for the `human` baseline."""
    from genx_metric.scan.search.queries import SCAN_LIMITS, QueryPatterns
    from genx_metric.scan.search.scanning import scan_for

    corpus = open_source(source, options)
    baseline = read_baseline(human, options, decode=options.decodes)
    patterns, documents = QueryPatterns(options, SCAN_LIMITS), expected.documents
    for document, prompt in zip(documents, expected.prompts or repeat(""), strict=False):
        patterns.add(document, prompt)
    found = scan_for(patterns, corpus, baseline)
    note_unread_corpus(corpus.unread, options)
    note(_FOR_ITEMS if options.job == "contamination" else _FOR_PREDICTIONS, quiet=True)
    return found
