"""Matching texts with a scan's candidates: all by their words, and a few by the encoder too."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from genx_metric._utils.progress import step
from genx_metric.config.options import Options
from genx_metric.corpus.view import Match
from genx_metric.detection.verdicts import Verdict, judge
from genx_metric.encoders import Encoder
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.view import IndexView
from genx_metric.scan.search.candidates import CandidateView, EncodedView
from genx_metric.scan.search.facts import CorpusFacts
from genx_metric.scan.search.limits import ScanLimits

Text = TypeVar("Text")
Searcher = Callable[[IndexView, Sequence[Text]], Iterable[Match]]


class Matcher:
    """Encoding costs a hundred times what judging does, so a verdict by words alone goes first.

    Only a *suspect*, which comes near a copy without clearly being one, is encoded.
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
        self._wide = CandidateView(corpus, replace(options, k=limits.wide), facts)
        self._encoded = EncodedView(corpus, options, facts, encoder) if encoder else None
        self.view: CandidateView = self._encoded or self._lexical
        """The one to judge these matches against."""

    def match(self, texts: Sequence[Text], search: Searcher[Text], spare: int = 0) -> list[Match]:
        """What `search` finds for each text, in the one view or the other.

        With `spare` sentences to encode, the next nearest texts are compared too, and close calls
        get a longer shortlist.
        """
        if (encoded := self._encoded) is None:
            return list(search(self._lexical, texts))
        if encoded.backend.size <= self._limits.all_encoded:
            encoded.backend.add(np.arange(encoded.backend.size))
            return list(search(encoded, texts))
        limits, matches = self._limits, dict(enumerate(search(self._lexical, texts)))

        def encode(numbers: list[int], rows: Iterable[int]) -> dict[int, Match]:
            encoded.backend.add(np.fromiter(rows, np.int64))
            found = search(encoded, [texts[number] for number in numbers]) if numbers else ()
            return dict(zip(numbers, found, strict=True))

        matches |= (suspects := encode(*self._suspects(matches, spare)))
        verdicts = self._verdicts(suspects if spare else {}, encoded)
        if close := [n for n, own in verdicts if abs(own.score - 0.5) <= limits.close_margin]:
            wider = search(self._wide, [texts[number] for number in close])
            matches |= encode(close, (row for own in wider for row in _near(own, limits.wide)))
        return list(matches.values())

    def _suspects(self, matches: Mapping[int, Match], spare: int) -> tuple[list[int], set[int]]:
        """The texts to encode, and their shortlist."""
        limits, suspects, rows = self._limits, [], set[int]()
        verdicts = self._verdicts(matches, self._lexical)
        scores = {n: v.score for n, v in verdicts if v.inexact or v.score < limits.clear_score}
        for number in sorted(scores, key=scores.__getitem__, reverse=True):
            is_spare, before = scores[number] < limits.suspect_score, len(rows)
            if is_spare and spare <= 0:
                break
            suspects.append(number)
            rows.update(_near(matches[number], self._lexical.search.k))
            spare -= (len(rows) - before) * is_spare
        return suspects, rows

    def _verdicts(
        self, matches: Mapping[int, Match], view: IndexView
    ) -> Iterator[tuple[int, Verdict]]:
        with step("Shortlisting", len(matches), "documents") as advance:
            for number, match in matches.items():
                if match.sentences:
                    yield number, judge(match, view, self._options)
                advance(1)


def _near(match: Match, count: int) -> Iterator[int]:
    """The rows of each sentence's first neighbours."""
    for sentence in match.sentences:
        for near in sentence.neighbors[:count]:
            yield next(iter(near.occurrences.values())).sentence
