"""A document's shortlist as a `Match`, so that the usual rules judge it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.config.options import Options
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import CorpusView, Match, NearSentence, Run, SentenceMatch
from genx_metric.inputs import DocumentId
from genx_metric.scan.duplicates.code import KeptCode
from genx_metric.scan.duplicates.corpus import SplitCorpus
from genx_metric.scan.duplicates.kernels import Floats
from genx_metric.scan.duplicates.postings import KeptWording
from genx_metric.text.code import find_code
from genx_metric.text.sentences import SplitText

_VOTING_HITS = 2


@dataclass
class ShortlistView(CorpusView):
    """The kept documents, as far as the row that `wording` last gave to judge needs them."""

    corpus: SplitCorpus
    options: Options
    wording: KeptWording
    code: KeptCode
    boilerplate: Mask | None
    """For each word of the corpus."""

    def match(self, texts: Sequence[SplitText]) -> Iterable[Match]:
        raise TypeError("Only the corpus's own documents have shortlists. Use `match_row`.")

    def document_id(self, row: int) -> DocumentId:
        return self.corpus.tables.document_id(row)

    def text(self, row: int) -> str:
        return self.corpus.tables.texts[row]

    def words(self, row: int) -> Integers:
        return self.corpus.words(row)

    def likely_sources(self) -> list[int]:
        """The kept documents that have most of the row's sentences, and most of its runs."""
        (pairs, cosines), places = self.wording.hits, self.corpus.arrays["places"]
        order = np.lexsort((-cosines, pairs[:, 0]))
        own, others = pairs[order].T
        is_near = np.arange(len(own)) - own.searchsorted(own) < _VOTING_HITS
        weights = (places[own, 5] - places[own, 4]) * cosines[order] ** 2 * is_near
        runs, most = self.wording.runs, self.options.thresholds.sources_aligned
        by_runs = _heaviest(runs[:, 2], runs[:, 1] - runs[:, 0], most)
        return [*_heaviest(places[others, 1], weights, most), *by_runs]

    def match_row(
        self, row: int, likely: Sequence[int], same_words: Sequence[int], *, vectors: bool
    ) -> Match:
        """The row's match. Neighbours are ranked by their words, or else by their `vectors`."""
        text, words = self.text(row), self.words(row)
        code = find_code(text, self.options.text_type) if self.code.has_code[row] else []
        start = self.corpus.arrays["document_word_offsets"].item(row)
        return Match(
            text=text,
            words=words.tolist(),
            rarities=self.wording.rarities[words],
            sentences=self._sentences(row, likely, vectors),
            runs=self._runs(),
            same_words=same_words,
            boilerplate=None if (b := self.boilerplate) is None else b[start:][: len(words)],
            code=code,
            code_hits=[*map(self.code.look_up, code)],
        )

    def _runs(self) -> list[Run]:
        runs: list[Run] = []
        found = sorted(self.wording.runs.tolist(), key=lambda run: (run[0], -run[1], run[2:]))
        for (start, end), group in groupby(found, itemgetter(0, 1)):
            if not runs or end > runs[-1].end:
                same = list(group)
                documents = tuple(dict.fromkeys(run[2] for run in same))
                runs.append(Run(start, end, documents, same[0][3], documents))
        return runs

    def _sentences(self, row: int, likely: Sequence[int], vectors: bool) -> list[SentenceMatch]:
        tables, count = self.corpus.tables, self.options.thresholds.neighbor_count
        hits = self._hits(vectors)
        # A sentence is indexed only where it first stands, so the likely sources add theirs.
        holders = defaultdict[int, dict[int, Occurrence]](dict)
        for source in likely:
            for place in tables.occurrences_in(source):
                holders[place.sentence].setdefault(source, place)
        # The rules need a neighbour, and measure from the last. This one stands for all the rest.
        farthest = NearSentence(1.0, [], {}, likely, False)
        found = []
        for own in tables.occurrences_in(row):
            near, ranked = [], hits.get(own.sentence, [])[:count]
            for distance, place in ranked:
                where = {place.document: place, **holders.get(place.sentence, {})}
                words = self.words(place.document)[place.word_start : place.word_end].tolist()
                tied = distance <= ranked[0][0] + self.options.tie_tolerance
                near.append(NearSentence(distance, words, where, sorted(where), tied))
            is_kept = bool(ranked) and ranked[0][1].sentence == own.sentence
            found.append(SentenceMatch(own.word_start, own.word_end, is_kept, [*near, farthest]))
        return found

    def _hits(self, vectors: bool) -> dict[int, list[tuple[float, Occurrence]]]:
        """For each of the row's sentences, kept ones with their distances, nearest first."""
        (pairs, cosines), places = self.wording.hits, self.corpus.arrays["places"]
        own, others = places[pairs[:, 0], 0], places[pairs[:, 1]]
        if vectors and self.corpus.vectors and len(own):
            rows, at = np.unique([own, others[:, 0]], return_inverse=True)
            cosines = np.einsum("ij,ij->i", *self.corpus.vectors(rows.tolist())[at.reshape(2, -1)])
        differs = own != others[:, 0]
        distances = np.maximum(1 - cosines, 0) * differs
        order = np.lexsort((others[:, 0], differs, distances))
        hits = defaultdict[int, list[tuple[float, Occurrence]]](list)
        for sentence, distance, place in zip(
            own[order].tolist(), distances[order].tolist(), others[order].tolist(), strict=True
        ):
            hits[sentence].append((distance, Occurrence._make(place)))
        return hits


def _heaviest(rows: Integers, weights: Integers | Floats, count: int) -> list[int]:
    distinct, groups = np.unique(rows, return_inverse=True)
    return distinct[np.argsort(-np.bincount(groups, weights), kind="stable")[:count]].tolist()
