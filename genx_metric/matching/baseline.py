"""Scoring human text, so that the predictions' scores have something to stand against."""

from collections.abc import Sequence
from typing import Literal

from genx_metric.matching.assessment import Assessor, novelty
from genx_metric.matching.matches import Match, match_against_the_rest
from genx_metric.options import Options
from genx_metric.report.results import Baseline
from genx_metric.search.corpus import SearchableCorpus
from genx_metric.search.strings import text_hash

_MOST_DOCUMENTS = 500
_SENTENCES_EACH = 200
_ENOUGH_DOCUMENTS = 30
_ENOUGH_SENTENCES = 4000
"""Long documents reach this first, and then a smaller sample has to do."""


def corpus_baseline(corpus: SearchableCorpus, options: Options) -> Baseline | None:
    """A sample of the corpus against the rest. None if there is only one document with words."""
    matches = match_against_the_rest(corpus, _sample(corpus), options, _SENTENCES_EACH)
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


def _sample(corpus: SearchableCorpus) -> list[int]:
    """Documents drawn by their hashes, which is as good as at random and ignores their order."""
    counts = corpus.tables.sentence_counts().tolist()
    copies: dict[int, int] = {}
    draws = []
    for row, text in enumerate(corpus.tables.texts):
        if counts[row]:
            # Each copy of a text gets its own draw, or they would all be in the sample or none.
            digest = text_hash(text)
            copies[digest] = copies.get(digest, 0) + 1
            draws.append((text_hash(f"{digest} {copies[digest]}"), row))
    sample: list[int] = []
    sentence_count = 0
    for _, row in sorted(draws)[:_MOST_DOCUMENTS]:
        if sentence_count >= _ENOUGH_SENTENCES and len(sample) >= _ENOUGH_DOCUMENTS:
            break
        sample.append(row)
        sentence_count += min(counts[row], _SENTENCES_EACH)
    return sample
