"""The one judge of leaks: candidates, their features, and the grader's verdict.

`screen` needs no model, and runs in any thread or process. `settle` asks the encoder about what is
left in doubt. Neither looks at any row but the one that it judges.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xxhash

from genx_metric._utils.arrays import Integers, Mask, blocks, joined
from genx_metric.detection.leaks.candidates import Pairs
from genx_metric.detection.leaks.features import Rows, whole_clauses
from genx_metric.detection.leaks.forest import Features
from genx_metric.detection.leaks.grader import (
    chance,
    chances,
    grader,
    is_in_doubt,
    is_leak,
    is_promising,
    with_copies,
)
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.pairing import Pairing
from genx_metric.detection.leaks.parts import PIECE
from genx_metric.detection.leaks.second_opinion import SecondOpinion
from genx_metric.detection.leaks.wording import WORDING_FEATURES, is_rephrased, wording
from genx_metric.detection.reasons import Reason, RowReason
from genx_metric.encoders import Encoder
from genx_metric.inputs import Document, DocumentId
from genx_metric.kernels.texts import Texts
from genx_metric.results.decontamination import Leak
from genx_metric.results.documents import CopyKind, Grade
from genx_metric.text.cleaning import replace_surrogates

_PAIRS_AT_ONCE = 4096
_QUOTED_BYTES = 400
_CLOSING_MARKS = ".?!:,;)。？！："
_WHOLE_SHARE = 0.95
"""A row with so many of a very long question's excerpts has the question."""


class Screened(NamedTuple):
    """The pairs that may leak, by their words. It has no entry at all if there is none."""

    columns: Features
    """Some features, the log-odds, `row`, `part`, and the window's `start` and `end` in bytes."""
    windows: list[str]
    clauses: list[str]
    """The windows with the rest of their clauses."""


class Match(NamedTuple):
    """A row, and an item of the suite that it leaks."""

    row: int
    item: int
    grade: Grade
    confidence: float
    kind: CopyKind
    reason: Reason
    part: int
    evidence: str

    @property
    def strength(self) -> tuple[bool, bool, float]:
        return self.grade == "same", self.kind == "verbatim", self.confidence


class Matcher(Pairing):
    def __init__(self, named: Mapping[str, Sequence[Document]], *, rephrased: bool) -> None:
        super().__init__(named, rephrased=rephrased)
        self.rephrased = rephrased
        self._piece_counts = Counter(self.parts.items[self.parts.kinds == PIECE].tolist())

    def second_opinion(self, encoder: Encoder | None) -> SecondOpinion | None:
        """None if the grader was not fitted on this encoder's cosines."""
        stage = encoder and self.rephrased and grader().encoders.get(encoder.info.name)
        return SecondOpinion(encoder, stage) if encoder and stage else None

    def screen(self, texts: Texts) -> Screened:
        rows = self.rows(texts)
        chains, found = self.chains(rows)
        pairs = self.windows(rows, chains.only(is_promising(grader().screen, found)))
        chunks = (pairs.only(block) for block in blocks(len(pairs.parts), _PAIRS_AT_ONCE))
        found = dict(joined(filter(None, (self._graded(rows, chunk) for chunk in chunks))))

        def cut(start: str, end: str) -> list[str]:
            return (
                [*map(texts.between, found[start].tolist(), found[end].tolist())] if found else []
            )

        return Screened(found, cut("start", "end"), cut("clause_start", "clause_end"))

    def settle(self, screened: Screened, opinion: SecondOpinion | None) -> list[Match]:
        """One match for each row and item that leak, in the order of both."""
        if not (found := screened.columns):
            return []
        if opinion and len(asked := np.flatnonzero(is_in_doubt(found))):
            texts = [(self.part_text(found["part"][n]), screened.clauses[n]) for n in asked]
            found = opinion.applied(found, asked, texts)
        variant, same = chances(found)
        matches = defaultdict[tuple[int, int], list[Match]](list)
        for n in np.flatnonzero(is_leak(found)).tolist():
            part, row, window = found["part"].item(n), found["row"].item(n), screened.windows[n]
            is_same, item = same[n] >= LEAK_LIMITS.same_chance, self.parts.items.item(part)
            own = {name: found[name].item(n) for name in WORDING_FEATURES}
            kind, reason = wording(own, self.parts.kinds.item(part), self.part_text(part), window)
            confidence = round((same if is_same else variant).item(n), 3)
            grade: Grade = "same" if is_same else "variant"
            matches[row, item].append(
                Match(row, item, grade, confidence, kind, reason, part, window)
            )
        return [self._strongest(matches[key]) for key in sorted(matches)]

    def leak(self, match: Match, *, row_id: DocumentId, **place: Any) -> Leak:
        """A match as a result has it. `place` has the other fields that tell of the row."""
        benchmark, row = self.suite.locate(match.item)
        item = benchmark.documents[row]
        evidence = match.evidence.encode(errors="replace")[:_QUOTED_BYTES].decode(errors="ignore")
        return Leak(
            benchmark.name,
            row,
            kind=match.kind,
            reason=replace_surrogates(str(match.reason)),
            evidence=evidence,
            item_id=_encodable(item.id),
            grade=match.grade,
            confidence=match.confidence,
            row_id=_encodable(row_id),
            item_hash=text_hash(item.text),
            **place,
        )

    def document(self, item: int) -> Document:
        """An item, with its templates as `ignored`. Sentences that came split must stay whole."""
        benchmark, row = self.suite.locate(item)
        document, ranges = benchmark.documents[row], []
        for start, end in self.templates.get(item, ()) if document.sentences is None else ():
            text = self.suite.text(start, end)
            if (at := document.text.find(text)) >= 0:
                marks = document.text[at + len(text) :][:3]
                ranges.append((at, at + len(text) + len(marks) - len(marks.lstrip(_CLOSING_MARKS))))
        return replace(document, ignored=tuple(sorted(ranges)))

    def unjudged(self) -> Iterator[tuple[list[int], list[int]]]:
        """For each benchmark, the rows of its empty items, and of those too short to judge."""
        suite = self.suite
        is_empty = np.diff(suite.tokens.offsets[suite.item_segments]) == 0
        is_short = ~is_empty & (np.bincount(self.parts.items, minlength=len(suite)) == 0)
        for benchmark in suite.benchmarks:
            own = slice(benchmark.first_item, benchmark.first_item + len(benchmark.documents))
            yield np.flatnonzero(is_empty[own]).tolist(), np.flatnonzero(is_short[own]).tolist()

    def _graded(self, rows: Rows, pairs: Pairs) -> Features:
        found, stage = self.features(rows, pairs), grader().words
        if not self.rephrased:
            found, pairs = _only(found, pairs, ~is_rephrased(found))
        found["variant"] = with_copies(stage.variant.log_odds(found), found, "variant")
        found, pairs = _only(found, pairs, chance(found["variant"]) >= LEAK_LIMITS.doubt[0])
        if not len(pairs.parts):
            return {}
        found["same"] = with_copies(stage.same.log_odds(found), found, "same")
        names = {*grader().kept_features, *WORDING_FEATURES, "variant", "same"}
        found = {name: found[name] for name in sorted(names)}
        found["row"], found["part"] = pairs.rows, pairs.parts
        found["start"], found["end"] = _bytes(rows, pairs.starts, pairs.ends)
        found["clause_start"], found["clause_end"] = _bytes(rows, *whole_clauses(rows, pairs))
        kept = is_leak(found) | is_in_doubt(found)
        return {name: own[kept] for name, own in found.items()}

    def _strongest(self, matches: list[Match]) -> Match:
        best = max(matches, key=lambda match: match.strength)
        pieces = {m.part: m for m in matches if self.parts.kinds[m.part] == PIECE}
        if not pieces or len(pieces) < _WHOLE_SHARE * self._piece_counts[best.item]:
            return best
        is_exact = len(pieces) == self._piece_counts[best.item]
        is_exact &= all(match.kind == "verbatim" for match in pieces.values())
        return best._replace(
            grade="same",
            confidence=min(match.confidence for match in pieces.values()),
            kind="verbatim" if is_exact else "edited",
            reason=RowReason.WHOLE_TEXT() if is_exact else RowReason.WHOLE_TEXT_EDITED(),
        )


def _only(found: Features, pairs: Pairs, kept: Mask) -> tuple[Features, Pairs]:
    places = np.flatnonzero(kept)
    return {name: column[places] for name, column in found.items()}, pairs.only(places)


def text_hash(text: str) -> str:
    """It stays the same when a row is moved, and from one release to the next."""
    return xxhash.xxh3_64_hexdigest(text.encode(errors="surrogatepass"))


def _encodable(name: DocumentId) -> DocumentId:
    return replace_surrogates(name) if isinstance(name, str) else name


def _bytes(rows: Rows, starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    return rows.tokens.starts[starts], rows.tokens.ends[ends - 1]
