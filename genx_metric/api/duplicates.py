"""Documents that repeat earlier ones in the same corpus."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric._utils.progress import reporting
from genx_metric.api.index import Index, open_corpus
from genx_metric.api.reading import note_templates, read_corpus
from genx_metric.api.types import Texts
from genx_metric.config.options import AnalysisOptions, Options, signature
from genx_metric.config.thresholds import ITEM_LIMITS
from genx_metric.errors import InputError
from genx_metric.index.storage import is_index_folder
from genx_metric.results.screening import Screening
from genx_metric.scan.duplicates.corpus import SplitCorpus, corpus_templates
from genx_metric.scan.duplicates.exhaustive import exhaustive_repeats

_USED_OPTIONS = {
    *("column", "id_column", "turns", "language", "search", "cache", "progress"),
    *("min_span", "ignore_common", "text_type", "tie_tolerance"),
}
_ENCODER_OPTIONS = {"encoder", "device"}


def find_duplicates(
    corpus: Texts | Index, *, wording_only: bool = False, **options: Unpack[AnalysisOptions]
) -> Screening:
    """Find the documents that are mostly copied from the documents kept before them.

    Whole records are read. One that shares only a template, or only some of its fields, stays.

    Args:
        corpus: The documents, as `analyze` takes them.
        wording_only: Load no model. Otherwise the encoder picks the neighbours in close calls.
        **options: As for `analyze`. `ignore_common=True` overlooks boilerplate, and
            `search="exact"` compares all pairs of sentences instead of shortlists. Those that
            bear only on predictions or on scores, such as `false_alarm_rate`, get a warning.

    Returns:
        The repeats. The first of each group stays, and every overlap names a document that stays.

    >>> texts = ["The boats came in at noon.", "Nobody saw the comet.", "the boats came in at noon"]
    >>> find_duplicates(texts, wording_only=True).clean_rows
    [0, 1]
    """
    chosen = Options.parse(options, job="dedupe")
    is_index = isinstance(corpus, Index) or is_index_folder(corpus)
    if wording_only not in (True, False):
        raise InputError(f"`wording_only` is {wording_only!r}. It must be True or False.")
    _note_ignored(options, wording_only=wording_only)
    if wording_only:
        chosen = replace(chosen, encoder=None if is_index else "tfidf")
    is_exact = chosen.search == "exact"
    with reporting(chosen.progress), collecting_notes() as notes:
        if is_index or is_exact or corpus is None:
            index = open_corpus(corpus, chosen)
            split = SplitCorpus.of_index(index, wording_only=wording_only and not is_exact)
        else:
            split = SplitCorpus.of_documents(read_corpus(corpus, chosen), chosen)
        templates = corpus_templates(split)
        note_templates(zip(split.tables.texts, templates.ranges, strict=True), "documents")
        if is_exact:
            repeats = exhaustive_repeats(index, chosen, templates)
        else:
            from genx_metric.scan.duplicates.shortlisted import shortlisted_repeats  # Numba

            repeats = shortlisted_repeats(split, chosen, templates)
        overlaps = tuple(repeats)
    identity = {
        "encoder": split.encoder_name,
        "corpus": split.fingerprint[:12],
        "language": split.language,
        "search": "exact" if is_exact else "approximate",
    }
    settings = signature(identity | chosen.matching | {"items": ITEM_LIMITS})
    counts = split.tables.sentence_counts()
    return Screening(len(counts), int((counts == 0).sum()), overlaps, settings, notes=tuple(notes))


def _note_ignored(given: Mapping[str, object], *, wording_only: bool) -> None:
    """Say which of the given options change nothing. Those that are unset or off do not count."""
    for name, value in given.items():
        if name in _USED_OPTIONS or value is None or value is False:
            continue
        if name == "false_alarm_rate":
            effect = "on de-duplication, which has no baseline to set cutoffs by"
        elif name not in _ENCODER_OPTIONS:
            effect = "on de-duplication"
        elif wording_only and value != "tfidf":
            effect = "with `wording_only`, which loads no model"
        else:
            continue
        note(Note(f"`{name}` has no effect {effect}.", kind="run", advice="Leave it out."))
