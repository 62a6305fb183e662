"""A whole scan: from what is sought to a view of the corpus, and its baseline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from genx_metric._utils.notes import note
from genx_metric.detection.baseline import baseline_of
from genx_metric.encoders import resolve_encoder
from genx_metric.errors import InputError
from genx_metric.index.baseline import against_the_rest, draw_sample
from genx_metric.index.view import IndexView
from genx_metric.inputs import Document
from genx_metric.kernels.texts import Texts
from genx_metric.results.documents import Baseline
from genx_metric.scan.corpus import Corpus
from genx_metric.scan.running import first_batches, scan_corpus
from genx_metric.scan.search.candidates import index_candidates
from genx_metric.scan.search.facts import CorpusFacts
from genx_metric.scan.search.matching import Matcher
from genx_metric.scan.search.sieve import Findings, Sieve
from genx_metric.scan.search.sought import Sought
from genx_metric.scan.search.view import ScanView
from genx_metric.scan.words import split_words
from genx_metric.text.sentences import Segment, split_text

_SAMPLED_SENTENCES = 200
_IDF_STRIDE = 4


def scan_for(
    sought: Sought, corpus: Corpus, human: Sequence[Document] | None
) -> tuple[ScanView, Baseline | None]:
    """Read a corpus once. Without `human` documents, the baseline is a sample of its start."""
    options, limits, language = sought.options, sought.limits, sought.options.language or "en"
    encoder = resolve_encoder(options.encoder, options.device)  # A bad one shows before the pass.
    head = [b.text(row) for b in first_batches(corpus, limits.head_bytes) for row in range(len(b))]
    sample, starts = _sample(head, sought)
    for document in human or starts:
        sought.add(document, is_reported=False)
    sieve, head_rows = Sieve(sought, sample, Texts.of(head[::_IDF_STRIDE])), len(head)
    del head
    found = sieve.merged(scan_corpus(corpus, sieve, workers=options.workers, ray=options.ray))
    _require_words(found, corpus.rows)
    documents = [found.documents[row] for row in sorted(found.documents)]
    facts = CorpusFacts(sieve.wording, found, corpus.rows)
    matcher = Matcher(
        index_candidates(documents, encoder, language), options, facts, encoder, limits
    )
    if human:
        matches = matcher.match(matcher.view.split_all(human), IndexView.match)
    else:
        matches = matcher.match(
            _places(sample, documents),
            lambda view, rows: against_the_rest(view, rows, _SAMPLED_SENTENCES),
        )
    baseline = baseline_of(matcher.view, matches, options, "given" if human else "corpus")
    if baseline and not human and head_rows < corpus.rows:
        note(
            f"The baseline is from the corpus's first {head_rows:,} of {corpus.rows:,} rows. "
            "If those are of another kind than the rest, pass your own (--baseline).",
            quiet=True,
        )
    baseline = baseline and replace(baseline, distinctiveness=(), diversity=())
    return ScanView(matcher, facts, found, limits), baseline


def _sample(texts: list[str], sought: Sought) -> tuple[list[str], list[Document]]:
    """The texts that an index would draw for its baseline, and the part of each that is scored."""
    limits, has_words = sought.limits, np.diff(split_words(Texts.of(texts)).offsets) > 0

    @cache
    def sentences(row: int) -> list[Segment]:
        split = split_text(texts[row], language=sought.options.language or "en")
        return [segment for segment in split.segments if segment.key is not None]

    size = 0

    def count_sentences(row: int) -> int:
        nonlocal size
        size += len(texts[row])
        return len(sentences(row)) if size < limits.sample_chars else 0

    rows = draw_sample(texts, np.flatnonzero(has_words), count_sentences)
    sizes = np.cumsum([len(texts[row]) for row in rows])
    rows = rows[: 1 + int(sizes.searchsorted(limits.sample_chars))]
    starts = []
    for row in rows:
        later = sentences(row)[_SAMPLED_SENTENCES:]
        starts.append(Document(row, texts[row][: later[0].char_start if later else None]))
    return [texts[row] for row in rows], starts


def _places(sample: Sequence[str], candidates: Sequence[Document]) -> list[int]:
    """For each sampled text, a candidate that it is. Of many copies, only some were kept."""
    places = defaultdict[str, list[int]](list)
    for place, document in enumerate(candidates):
        places[document.text].append(place)
    return [places[text][0] for text in sample if places[text]]


def _require_words(found: Findings, count: int) -> None:
    if not found.documents:
        what = f"none of its {count} documents has a word" if count else "it has no documents"
        raise InputError(
            f"The corpus is empty: {what}. Pass the training texts, and check the text column. "
            "An iterator can be read only once."
        )
