"""The one judge of leaks: candidates, their features, and the grader's verdict.

`screen` needs no model, and runs in any thread or process. `settle` asks the encoder about what is
left in doubt. Neither looks at any row but the one that it judges.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import xxhash

from genx_metric._utils.arrays import Integers, Mask, blocks, joined
from genx_metric._version import __version__
from genx_metric.detection.leaks.alignment import Side, find_windows, weigh_overlaps
from genx_metric.detection.leaks.candidates import ChainIndex, CodeSearch, Pairs, StemSearch
from genx_metric.detection.leaks.features import Rows, features, order_features, whole_clauses
from genx_metric.detection.leaks.grader import (
    Features,
    SecondOpinion,
    chance,
    chances,
    doubts,
    grader,
    is_leak,
    is_promising,
    is_same,
    needs_encoder,
    with_copies,
)
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.suite import PIECE, Benchmark, Parts, Suite
from genx_metric.detection.leaks.tokens import Tokens, tokenize
from genx_metric.detection.reasons import ItemPart, Reason, RowReason, SharedWords
from genx_metric.encoders import Encoder
from genx_metric.inputs import DocumentId
from genx_metric.kernels.hash_table import HashTable
from genx_metric.kernels.texts import Texts
from genx_metric.results.decontamination import GradedBy, Leak
from genx_metric.results.documents import CopyKind, Grade
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.excerpts import excerpt
from genx_metric.text.words import LocatedWords, content_words

_PAIRS_AT_ONCE = 4096
_QUOTED_BYTES = 400
_NAMED_WORDS, _NAMED_LETTERS = 3, 20
_WORDING_FEATURES = (
    *("item_tokens", "longest_run", "item_token_disorder", "row_token_disorder"),
    *("code_share", "options_near", "item_lost_numbers", "row_lost_numbers"),
)
"""Those that give a leak its kind and its reason."""


class Screened(NamedTuple):
    """The pairs that may leak, by their words. Without any, even `columns` is empty."""

    columns: Features
    """Some features, the log-odds, `row`, `part`, and the window's `start` and `end` in bytes."""
    windows: list[str]
    clauses: list[str]
    """The windows with the rest of their clauses."""


class LeakMatch(NamedTuple):
    """A row, and an item of the suite that it leaks."""

    row: int
    item: int
    grade: Grade
    confidence: float
    kind: CopyKind
    reason: Reason
    part: int
    evidence: str
    candidate: int | None = None
    """Its position in `Screened`, unless only an override has found it."""
    doubt: float = 0.0
    is_near_miss: bool = False
    """It gets neither grade, and is kept only for an override or a judge to give it one."""
    graded_by: GradedBy = "genx"

    @property
    def strength(self) -> tuple[bool, bool, float]:
        return self.grade == "same", self.kind == "verbatim", self.confidence


class RowPlace(NamedTuple):
    """Which training row a leak is in. `Leak` describes the fields."""

    file: str | None
    row: int
    corpus_row: int
    id: DocumentId
    hash: str


class PairFinder:
    """From rows to the pairs of a part and a window that are worth grading."""

    def __init__(self, suite: Suite, *, rephrased: bool) -> None:
        self.suite, self.parts = suite, suite.parts
        self._stems, self._code = StemSearch(suite, rephrased=rephrased), CodeSearch(suite)
        self._benchmarks = suite.item_benchmarks[suite.parts.items]

    def rows(self, texts: Texts) -> Rows:
        tokens = tokenize(texts)
        return Rows(texts, tokens, self.suite.vocabulary.find(tokens.stems))

    def chains(self, rows: Rows) -> tuple[Pairs, Features]:
        """The candidates by their stems, and a few features that cost little."""
        chains, found = self._stems.find(rows.tokens)
        item, row = self._side(chains), Side(rows.ids, *whole_clauses(rows, chains))
        sums = np.empty((3, len(chains.parts)), np.float32)
        weights, benchmarks = self.suite.stem_weights, self._benchmarks[chains.parts]
        weigh_overlaps(item, self.suite.weights, row, benchmarks, weights, self._zeros(), sums)
        shared, item_weight, row_weight = sums
        return chains, found | {
            "part_kind": self.parts.kinds[chains.parts],
            "shared_weight": shared,
            "item_share": shared / item_weight,
            "row_share": shared / row_weight,
            "dice": 2 * shared / (item_weight + row_weight),
            "item_tokens": item.ends - item.starts,
        }

    def windows(self, rows: Rows, chains: Pairs) -> Pairs:
        """The best window around each of some chains, and those with an item's code.

        A chain that is longer than its part may hold a variant and a copy, so it gets two.
        """
        own, count = self._side(chains), len(chains.parts)
        longest = own.ends - own.starts + LEAK_LIMITS.chain_slack
        long = np.flatnonzero(chains.ends - chains.starts > longest)
        offsets, pairs = rows.tokens.offsets, chains.only(np.append(np.arange(count), long))
        find_windows(
            self._side(pairs),
            Side(rows.ids, pairs.starts, pairs.ends),
            np.stack([offsets[pairs.rows], offsets[pairs.rows + 1]], axis=1),
            self._benchmarks[pairs.parts],
            self.suite.stem_weights,
            np.arange(len(pairs.parts)) >= count,
            self._zeros(),
        )
        both = zip(pairs, self._code.find(rows.texts, rows.tokens), strict=True)
        pairs = Pairs._make(map(np.concatenate, both))
        return _with_code(pairs, self.parts.items[pairs.parts])

    def _side(self, pairs: Pairs) -> Side:
        return Side(self.suite.ids, self.parts.starts[pairs.parts], self.parts.ends[pairs.parts])

    def _zeros(self) -> np.ndarray:
        return np.zeros(self.suite.stem_weights.shape[1], np.int32)


def _with_code(pairs: Pairs, items: Integers) -> Pairs:
    """Each distinct pair once, with the most that its row has of its item's code."""
    if pairs.code_shares.any():
        groups = pairs.rows << 32 | items
        order = np.lexsort((pairs.code_weights, pairs.code_shares, groups))
        best = order[groups[order].searchsorted(groups, "right") - 1]
        pairs = pairs._replace(
            code_shares=pairs.code_shares[best], code_weights=pairs.code_weights[best]
        )
    windows = pairs.starts << 32 | pairs.ends
    order = np.lexsort((pairs.parts, windows))
    is_new = np.diff(windows[order], prepend=-1) | np.diff(pairs.parts[order], prepend=-1)
    return pairs.only(order[is_new != 0])


class Matcher:
    """Some benchmarks, ready to be set beside any rows. Threads may share it.

    `item_texts` are for the hashes, if the suite has only a part of what was read.
    """

    def __init__(self, suite: Suite, *, rephrased: bool, item_texts: Sequence[str] = ()) -> None:
        self.parts, self.rephrased = suite.parts, rephrased
        self._finder = PairFinder(suite, rephrased=rephrased)
        pieces = self.parts.items[self.parts.kinds == PIECE]
        self._piece_counts = np.bincount(pieces, minlength=len(suite))
        self.item_hashes = [*map(text_hash, item_texts or map(suite.item_text, range(len(suite))))]

    @property
    def suite(self) -> Suite:
        return self._finder.suite

    def candidate_digest(self, item_hash: str, row_hash: str) -> str:
        """Of all that decides whether `screen` keeps a pair."""
        settings = __version__, grader().digest, self.suite.digest, self.rephrased
        return xxhash.xxh32_hexdigest(repr((settings, item_hash, row_hash)).encode())

    def second_opinion(self, encoder: Encoder | None) -> SecondOpinion | None:
        """None if the grader was not fitted on this encoder's cosines."""
        stage = encoder and self.rephrased and grader().encoders.get(encoder.info.name)
        return SecondOpinion(encoder.rough(), stage) if encoder and stage else None

    def screen(self, texts: Texts) -> Screened:
        """Find and grade the pairs that some rows make with the items, without an encoder."""
        rows = self._finder.rows(texts)
        chains, found = self._finder.chains(rows)
        pairs = self._finder.windows(rows, chains.only(is_promising(grader().screen, found)))
        chunks = (pairs.only(block) for block in blocks(len(pairs.parts), _PAIRS_AT_ONCE))
        found = dict(joined(filter(None, (self._graded(rows, chunk) for chunk in chunks))))

        def cut(start: str, end: str) -> list[str]:
            return (
                [*map(texts.between, found[start].tolist(), found[end].tolist())] if found else []
            )

        return Screened(found, cut("start", "end"), cut("clause_start", "clause_end"))

    def settle(
        self, screened: Screened, opinion: SecondOpinion | None, *, near_misses: bool = False
    ) -> list[LeakMatch]:
        """One match for each row and item that leak, or on request nearly do, in their order."""
        if not (found := self.with_opinion([screened], opinion, near_misses=near_misses)):
            return []
        (variant, same), are_same = chances(found), is_same(found)
        are_leaks, doubt = is_leak(found), doubts(found)
        matches = defaultdict[tuple[int, int], list[LeakMatch]](list)
        for n in np.flatnonzero(are_leaks | near_misses).tolist():
            part, row, window = found["part"].item(n), found["row"].item(n), screened.windows[n]
            item, text = self.parts.items.item(part), self.suite.part_text(part)
            own = {name: found[name].item(n) for name in _WORDING_FEATURES}
            kind, reason = _kind_and_reason(own, self.parts.kinds.item(part), text, window)
            confidence = round((same if are_same[n] else variant).item(n), 3)
            grade: Grade = "same" if are_same[n] else "variant"
            match = LeakMatch(row, item, grade, confidence, kind, reason, part, window, n)
            matches[row, item].append(
                match._replace(doubt=round(doubt.item(n), 3), is_near_miss=not are_leaks[n])
            )
        return [self._strongest(matches[key]) for key in sorted(matches)]

    def with_opinion(
        self, several: Sequence[Screened], opinion: SecondOpinion | None, *, near_misses: bool
    ) -> Features:
        """Their columns end to end, with what the encoder adds to the pairs in doubt."""
        found = dict(joined(own.columns for own in several))
        if found and opinion and len(asked := np.flatnonzero(needs_encoder(found))):
            clauses = [clause for own in several for clause in own.clauses]
            texts = [(self.suite.part_text(found["part"][n]), clauses[n]) for n in asked]
            return opinion.applied(found, asked, texts, near_misses=near_misses)
        return found

    def leak(self, match: LeakMatch, place: RowPlace) -> Leak:
        """A match as a result has it."""
        benchmark, row = self.suite.locate(match.item)
        start = match.evidence.encode(errors="replace")[:_QUOTED_BYTES].decode(errors="ignore")
        evidence = excerpt(match.evidence, 0, len(start)).encode(errors="replace").decode()
        return Leak(
            benchmark.name,
            row,
            file=place.file,
            row=place.row,
            corpus_row=place.corpus_row,
            kind=match.kind,
            reason=replace_surrogates(str(match.reason)),
            evidence=evidence,
            item_id=_encodable(benchmark.documents[row].id),
            grade=match.grade,
            confidence=match.confidence,
            row_id=_encodable(place.id),
            item_hash=self.item_hashes[match.item],
            row_hash=place.hash,
            doubt=match.doubt,
            graded_by=match.graded_by,
        )

    def _graded(self, rows: Rows, pairs: Pairs) -> Features:
        if not self.rephrased:
            pairs = pairs.only(~_is_rephrased(order_features(self.suite, rows, pairs)))
        found, stage = features(self.suite, rows, pairs), grader().words
        found["variant"] = with_copies(stage.variant.log_odds(found), found, "variant")
        found, pairs = _only(found, pairs, chance(found["variant"]) >= LEAK_LIMITS.doubt[0])
        if not len(pairs.parts):
            return {}
        found["same"] = with_copies(stage.same.log_odds(found), found, "same")
        names = {*grader().kept_features, *_WORDING_FEATURES, "variant", "same"}
        found = {name: found[name] for name in sorted(names)}
        found["row"], found["part"] = pairs.rows, pairs.parts
        found["start"], found["end"] = _bytes(rows, pairs.starts, pairs.ends)
        found["clause_start"], found["clause_end"] = _bytes(rows, *whole_clauses(rows, pairs))
        kept = is_leak(found) | needs_encoder(found)
        return {name: own[kept] for name, own in found.items()}

    def _strongest(self, matches: list[LeakMatch]) -> LeakMatch:
        if not (leaks := [match for match in matches if not match.is_near_miss]):
            return max(matches, key=lambda match: match.doubt)
        best = max(leaks, key=lambda match: match.strength)
        pieces = {m.part: m for m in leaks if self.parts.kinds[m.part] == PIECE}
        if not pieces or len(pieces) < LEAK_LIMITS.whole_share * self._piece_counts[best.item]:
            return best
        is_exact = len(pieces) == self._piece_counts.item(best.item)
        is_exact &= all(match.kind == "verbatim" for match in pieces.values())
        confidence = min(match.confidence for match in pieces.values())
        return best._replace(
            grade="same",
            confidence=confidence,
            doubt=round(1 - confidence, 3),
            kind="verbatim" if is_exact else "edited",
            reason=RowReason.WHOLE_TEXT() if is_exact else RowReason.WHOLE_TEXT_EDITED(),
        )


MATCHER_CLASSES = (
    *(PairFinder, StemSearch, CodeSearch, ChainIndex, Suite),
    *(Benchmark, Parts, Tokens, Texts, HashTable),
)
"""Those that a `Matcher` is made of, for a `Codec` to save it."""


def _only(found: Features, pairs: Pairs, kept: Mask) -> tuple[Features, Pairs]:
    places = np.flatnonzero(kept)
    return {name: column[places] for name, column in found.items()}, pairs.only(places)


def text_hash(text: str) -> str:
    """It stays the same when a row is moved, and from one release to the next."""
    return xxhash.xxh3_64_hexdigest(text.encode(errors="surrogatepass"))


def text_hashes(texts: Texts) -> list[str]:
    """`text_hash` of each text, straight from its bytes."""
    data, spans = texts.data.data, pairwise(texts.offsets.tolist())
    return [xxhash.xxh3_64_hexdigest(data[start:end]) for start, end in spans]


def _encodable(name: DocumentId) -> DocumentId:
    return replace_surrogates(name) if isinstance(name, str) else name


def _bytes(rows: Rows, starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    return rows.tokens.starts[starts], rows.tokens.ends[ends - 1]


def _is_rephrased(found: Mapping[str, Any]) -> Any:
    """For one pair or for many, whether it keeps too little for an edited copy: of its words in
    order, of its options, or of its code."""
    kept = 1 - np.minimum(found["item_token_disorder"], 2 * found["row_token_disorder"] + 0.3)
    kept = np.maximum(kept, found["options_near"])
    is_edited = np.maximum(kept, found["code_share"]) >= LEAK_LIMITS.edited_share
    return ~is_edited & (found["longest_run"] < LEAK_LIMITS.edited_run)


def _kind_and_reason(
    found: Mapping[str, float], part_kind: int, text: str, window: str
) -> tuple[CopyKind, Reason]:
    """How a window's wording relates to its part's. This decides no grade."""
    part, count = ItemPart(part_kind), int(found["item_tokens"])
    if found["longest_run"] == count:
        return "verbatim", RowReason.VERBATIM(part=part, tokens=count)
    has_new_numbers = found["item_lost_numbers"] and found["row_lost_numbers"]
    if _is_rephrased(found):
        why = RowReason.REPHRASED_NUMBERS if has_new_numbers else RowReason.REPHRASED
        return "rephrased", why(part=part, words=_shared_words(text, window))
    kept = 1 - found["item_token_disorder"]
    if found["code_share"] > max(kept, LEAK_LIMITS.edited_share):
        return "edited", RowReason.RENAMED_CODE(share=found["code_share"])
    if kept == 1:
        return "edited", RowReason.WORDS_ADDED(part=part)
    why = RowReason.EDITED_NUMBERS if has_new_numbers else RowReason.EDITED
    return "edited", why(part=part, share=min(kept, 0.99))


def _shared_words(text: str, window: str) -> SharedWords:
    """The longest words that both have. None of them can be a key or a phone number."""
    own, others = LocatedWords.of(text), set(content_words(LocatedWords.of(window).words))
    found = {
        word: text[start:end]
        for word, (start, end) in zip(own.words, own.spans, strict=True)
        if word in others and word.isalpha() and 1 < len(word) <= _NAMED_LETTERS
    }
    return SharedWords(sorted(found.values(), key=len, reverse=True)[:_NAMED_WORDS])
