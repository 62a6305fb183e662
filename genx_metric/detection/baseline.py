"""Scoring human text, so that the predictions' scores have something to stand against."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from genx_metric.config import Options
from genx_metric.corpus.strings import text_hash
from genx_metric.detection.assessment import Assessor, novelty
from genx_metric.index.corpus import SearchableCorpus
from genx_metric.index.view import Match, match_against_the_rest
from genx_metric.results.documents import Baseline

_ENOUGH_DOCUMENTS = 30


class _Size(NamedTuple):
    most_documents: int
    sentences_each: int
    enough_sentences: int
    """Long documents reach this first, and then a smaller sample has to do."""


_USUAL = _Size(500, 200, 4000)
_SKETCHED = _Size(100, 20, 600)
"""In a sketch, each sentence of the sample has a shortlist encoded."""


def corpus_baseline(corpus: SearchableCorpus, options: Options) -> Baseline | None:
    """A sample of the corpus against the rest. None if there is only one document with words."""
    size = _SKETCHED if corpus.mode() == "sketch" else _USUAL
    matches = match_against_the_rest(corpus, _sample(corpus, size), options, size.sentences_each)
    return baseline_of(corpus, matches, options, "corpus")


def baseline_of(
    corpus: SearchableCorpus,
    matches: Sequence[Match],
    options: Options,
    origin: Literal["given", "corpus"],
) -> Baseline | None:
    """The scores of matched human documents. None if none can be scored."""
    scored = [found for found in map(Assessor(corpus, options).assess, matches) if found]
    if not scored:
        return None
    return Baseline(
        origin=origin,
        distinctiveness=tuple(found.distinctiveness for found in scored),
        diversity=tuple(found.diversity for found in scored),
        copied_fraction=tuple(found.copied_fraction for found in scored),
        memorized=tuple(found.judgement.memorized for found in scored),
        novelty=novelty(matches),
    )


def _sample(corpus: SearchableCorpus, size: _Size) -> list[int]:
    """Documents drawn by their hashes, which is as good as at random and ignores their order."""
    counts, texts = corpus.tables.sentence_counts(), corpus.tables.texts
    rows = np.flatnonzero(counts)
    digests = np.fromiter((text_hash(texts[int(row)]) for row in rows), np.uint64, len(rows))
    order = np.argsort(digests, kind="stable")
    rows, digests = rows[order], digests[order]
    # Each copy of a text gets its own draw, or they would all be in the sample or none.
    copies = 1 + np.arange(len(rows)) - digests.searchsorted(digests)
    draws = np.fromiter(map(text_hash, map("{} {}".format, digests, copies)), np.uint64, len(rows))
    sample: list[int] = []
    sentence_count = 0
    for row in rows[np.argsort(draws)[: size.most_documents]].tolist():
        if sentence_count >= size.enough_sentences and len(sample) >= _ENOUGH_DOCUMENTS:
            break
        sample.append(row)
        sentence_count += min(counts.item(row), size.sentences_each)
    return sample
