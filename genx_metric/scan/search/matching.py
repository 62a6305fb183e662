"""Matching texts with a scan's candidates: all by their words, and a few by the encoder too."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from genx_metric._utils.progress import step
from genx_metric.config.options import Options
from genx_metric.corpus.view import Match
from genx_metric.detection.verdicts import judge
from genx_metric.encoders import Encoder
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.view import IndexView
from genx_metric.scan.search.candidates import CandidateView, EncodedView
from genx_metric.scan.search.facts import CorpusFacts
from genx_metric.scan.search.limits import ScanLimits

Text = TypeVar("Text")


class Matcher:
    """Encoding costs a hundred times what judging does, so a verdict by words alone goes first.

    Only a *suspect*, which comes near a copy without certainly being one, is encoded.
    """

    def __init__(
        self,
        corpus: IndexedCorpus,
        options: Options,
        facts: CorpusFacts,
        encoder: Encoder | None,
        limits: ScanLimits,
    ) -> None:
        self._options, self._limits = options, limits
        self._lexical = CandidateView(corpus, options, facts)
        self._encoded = EncodedView(corpus, options, facts, encoder) if encoder else None
        self.view: CandidateView = self._encoded or self._lexical
        """The one to judge these matches against."""
        self.encodes_all = bool(encoder) and len(corpus.tables.sentences) <= limits.all_encoded

    def match(
        self,
        texts: Sequence[Text],
        search: Callable[[IndexView, Sequence[Text]], Iterable[Match]],
        spare: int = 0,
    ) -> list[Match]:
        """What `search` finds for each text, in the one view or the other.

        The next nearest texts are encoded too, until the shortlist has `spare` sentences.
        """
        if self._encoded and self.encodes_all:
            self._encoded.backend.shortlist = np.arange(self._encoded.backend.size)
            return list(search(self._encoded, texts))
        matches = list(search(self._lexical, texts))
        if self._encoded is None:
            return matches
        suspects, rows = [], set[int]()
        for number, score in sorted(self._scores(matches).items(), key=lambda pair: -pair[1]):
            if score < self._limits.suspect_score and len(rows) >= spare:
                break
            suspects.append(number)
            rows.update(
                next(iter(near.occurrences.values())).sentence
                for sentence in matches[number].sentences
                for near in sentence.neighbors[: self._lexical.search.k]
            )
        self._encoded.backend.shortlist = np.array(sorted(rows), np.int64)
        again = search(self._encoded, [texts[number] for number in suspects]) if suspects else ()
        for number, match in zip(suspects, again, strict=True):
            matches[number] = match
        return matches

    def _scores(self, matches: Sequence[Match]) -> dict[int, float]:
        """The copy score of each text that is no certain copy."""
        scores = {}
        with step("Shortlisting", len(matches), "documents") as advance:
            for number, match in enumerate(matches):
                if match.sentences:
                    verdict = judge(match, self._lexical, self._options)
                    if verdict.inexact or not verdict.memorized:
                        scores[number] = verdict.score
                advance(1)
        return scores
