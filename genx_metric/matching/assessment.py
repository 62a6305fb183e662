"""The scores and verdicts of one matched document."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import fsum

import numpy as np

from genx_metric.matching.matches import Match, SentenceMatch
from genx_metric.options import Options
from genx_metric.scores.cover import Cover, minimum_cover
from genx_metric.scores.verdicts import (
    COMMON_ABOVE,
    NEIGHBOR_COUNT,
    Evidence,
    Judgement,
    NeighborEvidence,
    SentenceEvidence,
    judge,
    run_coverage,
)
from genx_metric.search.corpus import SearchableCorpus
from genx_metric.search.neighbors import tied
from genx_metric.search.words import MAX_NGRAM, Mask


@dataclass(frozen=True)
class Assessment:
    """A document's numbers, before they are joined with its text."""

    distinctiveness: float
    diversity: float
    copied_fraction: float
    cover: Cover
    judgement: Judgement


class Assessor:
    """Assesses documents against one corpus, looking each corpus sentence up once."""

    def __init__(self, corpus: SearchableCorpus, options: Options) -> None:
        self._corpus, self._options = corpus, options
        self.holders = cache(corpus.tables.holders)
        self.place = cache(corpus.tables.place)
        self._words = cache(self._sentence_words)

    def assess(self, match: Match) -> Assessment | None:
        """None for a document with no sentence to score, or with nothing to compare it with."""
        if not match.sentences or not match.sentences[0].hits:
            return None
        count, word_count = len(match.sentences), len(match.query.words)
        cover = minimum_cover([self._candidates(s, match.allowed) for s in match.sentences])
        return Assessment(
            distinctiveness=fsum(s.hits[0].distance for s in match.sentences) / count,
            diversity=len(set(cover.sources)) / count,
            copied_fraction=int(run_coverage(match.runs, word_count).sum()) / max(1, word_count),
            cover=cover,
            judgement=judge(self._evidence(match)),
        )

    def _candidates(self, sentence: SentenceMatch, allowed: Mask | None) -> Sequence[int]:
        if self._options.ties == "first":
            return self._allowed_holders(sentence.hits[0].sentence, allowed)[:1]
        hits = tied(sentence.hits, self._options.tie_tolerance)
        return [row for hit in hits for row in self._allowed_holders(hit.sentence, allowed)]

    def _allowed_holders(self, sentence: int, allowed: Mask | None) -> list[int]:
        holders = self.holders(sentence)
        return holders if allowed is None else [row for row in holders if allowed.item(row)]

    def _evidence(self, match: Match) -> Evidence:
        words = self._corpus.words
        sentences = [
            SentenceEvidence(
                sentence.word_start,
                sentence.word_end,
                sentence.in_corpus,
                [
                    NeighborEvidence(
                        distance, self._words(row), self._allowed_holders(row, match.allowed)
                    )
                    for distance, row in sentence.hits[:NEIGHBOR_COUNT]
                ],
            )
            for sentence in match.sentences
        ]
        return Evidence(
            words=match.query.words.tolist(),
            rarities=words.rarities(match.query.words),
            sentences=sentences,
            runs=match.runs,
            twins=words.twins(match.query, match.allowed),
            boilerplate=self._boilerplate(match) if self._options.ignore_common else None,
        )

    def _boilerplate(self, match: Match) -> Mask:
        common = self._corpus.words.common_words(match.query, COMMON_ABOVE)
        for start, end, in_corpus, hits in match.sentences:
            if in_corpus and len(self.holders(hits[0].sentence)) > COMMON_ABOVE:
                common[start:end] = True
        return common

    def _sentence_words(self, sentence: int) -> list[int]:
        place = self.place(sentence, self.holders(sentence)[0])
        words = self._corpus.words.document_words(place.document)
        return words[place.word_start : place.word_end].tolist()


def novelty(matches: Sequence[Match]) -> dict[int, float]:
    """For each n that the documents have n-grams of, the share that the corpus lacks."""
    depths = np.concatenate([match.query.depth for match in matches])
    lengths = np.array([len(match.query.words) for match in matches])
    totals = {n: int(np.maximum(lengths - n + 1, 0).sum()) for n in range(1, MAX_NGRAM + 1)}
    return {n: 1 - int((depths >= n).sum()) / total for n, total in totals.items() if total}
