"""The scores and verdicts of one matched document."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from math import fsum

import numpy as np
from numpy.typing import NDArray

from genx_metric.config import Options
from genx_metric.corpus.runs import Run
from genx_metric.corpus.strings import Integers
from genx_metric.corpus.tables import Place
from genx_metric.corpus.words import MAX_NGRAM, Mask
from genx_metric.detection.cover import Cover, minimum_cover
from genx_metric.detection.evidence import (
    COMMON_ABOVE,
    NEIGHBOR_COUNT,
    Borrowing,
    Evidence,
    NeighborEvidence,
    SentenceEvidence,
    followed_words,
    run_coverage,
)
from genx_metric.detection.verdicts import Judgement, judge
from genx_metric.index.corpus import SearchableCorpus
from genx_metric.index.pruning import CROWD, thin
from genx_metric.index.view import Match, SentenceMatch, search_of
from genx_metric.text.tokens import symbols, word_sizes

_SOURCES_ALIGNED = 3
_VOTE = 0.05
"""What being a neighbour at all is worth, in units of distance."""

Holders = dict[int, list[int]]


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

    def __init__(self, corpus: SearchableCorpus, options: Options, *, in_part: bool = True) -> None:
        self._corpus, self._options, self._in_part = corpus, options, in_part
        self._search = search_of(corpus, options)
        self.holders: dict[int, dict[int, Place]] = {}
        """For each corpus sentence met so far: its documents, with its first place in each."""
        self._words: dict[int, list[int]] = {}
        self._documents: dict[int, list[int] | Integers] = {}

    def assess(self, match: Match) -> Assessment | None:
        """None for a document with no sentence to score, or with nothing to compare it with."""
        if not match.sentences or not match.sentences[0].hits:
            return None
        holders, runs = self._thinned(match)
        count, word_count = len(match.sentences), len(match.query.words)
        cover, source_count = self._cover(match, holders)
        return Assessment(
            distinctiveness=fsum(s.hits[0].distance for s in match.sentences) / count,
            diversity=source_count / count,
            copied_fraction=int(run_coverage(match.runs, word_count).sum()) / max(1, word_count),
            cover=cover,
            judgement=judge(self._evidence(match, holders, runs), in_part=self._in_part),
        )

    def _thinned(self, match: Match) -> tuple[Holders, list[Run]]:
        """The documents that count for each neighbour, and the runs with those that count."""
        rows = list({hit.sentence for sentence in match.sentences for hit in sentence.hits})
        self._look_up(rows)
        # The runs of a loop share one tuple of documents.
        shared = {id(run.documents): run.documents for run in match.runs}
        groups = [*map(self._documents.__getitem__, rows), *shared.values()]
        thinned = thin(groups, match.allowed, self._corpus.words, _SOURCES_ALIGNED)
        of_run = dict(zip(shared, map(tuple, thinned[len(rows) :]), strict=True))
        runs = [run._replace(documents=of_run[id(run.documents)]) for run in match.runs]
        return dict(zip(rows, thinned, strict=False)), runs

    def _look_up(self, sentences: list[int]) -> None:
        new = [sentence for sentence in sentences if sentence not in self.holders]
        for sentence, holders in zip(new, self._corpus.tables.holders(new), strict=True):
            place = next(iter(holders.values()))
            words = self._corpus.words.document_words(place.document)
            self.holders[sentence] = holders
            self._documents[sentence] = np.array([*holders]) if len(holders) > CROWD else [*holders]
            self._words[sentence] = words[place.word_start : place.word_end].tolist()

    def _cover(self, match: Match, holders: Holders) -> tuple[Cover, int]:
        """A sentence that has nothing in common with the corpus counts as a source of its own."""
        candidates = [self._candidates(sentence, holders) for sentence in match.sentences]
        cover = minimum_cover([rows for rows in candidates if rows])
        chosen = iter(cover.sources)
        sources = [
            next(chosen) if rows else holders[s.hits[0].sentence][0]
            for rows, s in zip(candidates, match.sentences, strict=True)
        ]
        return Cover(sources, cover.exact), len(set(cover.sources)) + candidates.count([])

    def _candidates(self, sentence: SentenceMatch, holders: Holders) -> list[int]:
        hits = self._search.tied(sentence.hits)
        rows = [row for hit in hits for row in holders[hit.sentence]]
        return rows[:1] if self._options.ties == "first" else rows

    def _evidence(self, match: Match, holders: Holders, runs: list[Run]) -> Evidence:
        words = self._corpus.words
        sentences = [
            SentenceEvidence(
                sentence.word_start,
                sentence.word_end,
                sentence.in_corpus,
                [
                    NeighborEvidence(distance, self._words[row], holders[row])
                    for distance, row in sentence.hits[:NEIGHBOR_COUNT]
                ],
            )
            for sentence in match.sentences
        ]
        numbers = match.query.words.tolist()
        return Evidence(
            words=numbers,
            rarities=words.rarities(match.query.words),
            sentences=sentences,
            runs=runs,
            passages=[
                Borrowing(followed_words(numbers, words.document_words(row).tolist()), [row])
                for row in self._likeliest_sources(sentences)
            ],
            twin=self._twin(match),
            sizes=self._sizes(match),
            boilerplate=self._boilerplate(match) if self._options.ignore_common else None,
        )

    def _twin(self, match: Match) -> int | None:
        rows = self._corpus.words.twins(match.query, match.allowed)
        texts, own = self._corpus.tables.texts, symbols(match.text) if rows else []
        return next((row for row in rows if symbols(texts[row]) == own), None)

    def _sizes(self, match: Match) -> NDArray[np.float64]:
        count = len(match.query.words)
        plain = match.text.isascii() or not match.runs
        return np.ones(count) if plain else np.array(word_sizes(match.text)[:count], float)

    def _likeliest_sources(self, sentences: Sequence[SentenceEvidence]) -> list[int]:
        """The documents whose sentences stand out most among all the neighbours."""
        votes: dict[int, float] = defaultdict(float)
        for sentence in sentences:
            farthest = sentence.neighbors[-1].distance
            nearest = {row: n.distance for n in reversed(sentence.neighbors) for row in n.documents}
            for row, distance in nearest.items():
                votes[row] += farthest - distance + _VOTE
        least = nlargest(_SOURCES_ALIGNED, votes.values())[-1]
        # Among equals, their words decide and not their rows, which depend on the corpus's order.
        words = self._corpus.words.document_words
        ranked = sorted((-v, words(row).tobytes(), row) for row, v in votes.items() if v >= least)
        return [row for _, _, row in ranked[:_SOURCES_ALIGNED]]

    def _boilerplate(self, match: Match) -> Mask:
        common = self._corpus.words.common_words(match.query, COMMON_ABOVE)
        for start, end, in_corpus, hits in match.sentences:
            if in_corpus and len(self.holders[hits[0].sentence]) > COMMON_ABOVE:
                common[start:end] = True
        return common


def novelty(matches: Sequence[Match]) -> dict[int, float]:
    """For each n that the documents have n-grams of, the share that the corpus lacks."""
    depths = np.concatenate([match.query.depth for match in matches])
    lengths = np.array([len(match.query.words) for match in matches])
    totals = {n: int(np.maximum(lengths - n + 1, 0).sum()) for n in range(1, MAX_NGRAM + 1)}
    return {n: 1 - int((depths >= n).sum()) / total for n, total in totals.items() if total}
