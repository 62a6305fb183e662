"""Whether one window of a training row leaks one item by its wording.

The rules are those of `find_contamination`. A row is deleted on the strength of one pair, so a
short question must also stand there as a question, or with its options.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq, Levenshtein

from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import Match, NearSentence, SentenceMatch
from genx_metric.detection.aligned_words import shared_words
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.detection.item_words import ItemWords, content_words, size, true_runs
from genx_metric.detection.items import Item, Probe, outline, place_of
from genx_metric.detection.templates import reads_as_instruction
from genx_metric.detection.wording import Wording
from genx_metric.inputs import Document
from genx_metric.results.documents import CopyKind
from genx_metric.scan.decontamination.benchmark import Benchmark
from genx_metric.scan.decontamination.view import Passage, PassageView, shared_runs, word_numbers
from genx_metric.scan.words import hash_words
from genx_metric.text.sentences import SplitText
from genx_metric.text.tokens import Span, symbols

_THRESHOLDS = Thresholds()
_WORD_FOR_WORD = "Its {} stands there word for word ({} words)."
_QUESTION_MARK = re.compile(r"\W{0,3}?[?？؟]")
_PHRASE_WEIGHT, _SENTENCE_WEIGHT = 3.5, 5.5
"""Amid other text, lighter words than the first are no evidence. Up to the second they may be a set
phrase, such as the name of a law, which the corpus then shows."""
_PHRASE_ROWS = 4
_HEADING_WORDS = 2
_WORDS_BETWEEN = 2
"""Such as an option's letter."""
_SHORT_WORDS = 24
_EDITED_SHARE = 0.72
"""What a short question must keep of its weight, or it asks about something else."""
_ONE_EDIT_WEIGHT = 3.3
_OPTION_SHARE, _ASKED_SHARE = 0.7, 0.55
_TELLING_WEIGHT = 7.0
"""Options whose distinct words have this weight need only half as much of their question."""
_GAP_WORDS = 5
"""With so many words in a row missing, a copy is of only a part of the item."""


class Evidence(NamedTuple):
    """Why a row leaks an item. The strongest sorts first."""

    boilerplate_from: int
    """If not 0, this is boilerplate once the corpus has it in so many different surroundings."""
    weakness: float
    kind: CopyKind
    reason: str
    span: Span
    """The item's characters that it is about."""

    @property
    def copy_score(self) -> float:
        """From 1 for a whole question word for word, down towards 0.5."""
        return 0.5 + 0.5 / (1 + self.weakness)


Finding = tuple[int, Evidence]
"""An item, counted through all the benchmarks, and the evidence that it has leaked."""


class _Parts(NamedTuple):
    """An item's words, those of its question with any template, and those of each option."""

    whole: ItemWords
    asked: ItemWords
    options: list[ItemWords]

    @classmethod
    def of(cls, document: Document) -> "_Parts":
        parts, whole = outline(document), ItemWords.of(document.text)
        fields = whole.within((field.start, field.end) for field in parts.question)
        options = [option for span in parts.options if (option := whole.within([span]))]
        return cls(whole, fields.without([*parts.options, *parts.labels]), options)


def judge_pair(benchmark: Benchmark, row: int, text: str) -> Evidence | None:
    """The strongest evidence that a text leaks an item, if there is any."""
    question, count = benchmark.plain_question(row)
    if question and question in text:  # Most leaks are such, and the item need not be taken apart.
        return Evidence(0, 0.0, "verbatim", _WORD_FOR_WORD.format("question", count), (0, 0))
    item, window = benchmark.item(row), ItemWords.of(text)
    found = []
    for number, probe in enumerate(item.probes):
        if (number or not item.is_short) and _may_hold(probe, window):
            pair = _Pair(benchmark, probe, window)
            if evidence := pair.verbatim() if pair.is_whole else pair.edited():
                found.append(_as_further_part(item, probe, evidence) if number else evidence)
                if not found[-1].boilerplate_from:
                    return found[-1]
    if item.probes and not item.is_short:
        parts = _Parts.of(item.document)
        found += filter(
            None, (rule(benchmark, item, parts, window) for rule in (_with_options, _as_asked))
        )
    return min(found, default=None)


def _may_hold(probe: Probe, window: ItemWords) -> bool:
    """Whether a window has enough of a probe's words for any rule. Most fail this quick test."""
    words, there = [word for piece in probe.pieces for word in piece.words], set(window.words)
    return sum(word in there for word in words) >= min(
        0.55 * len(words), _THRESHOLDS.long_span_words
    )


def _as_asked(
    benchmark: Benchmark, item: Item, parts: _Parts, window: ItemWords
) -> Evidence | None:
    """A question with one content word is no probe, but counts where it is asked."""
    asked = parts.asked
    own = content_words(asked.without(item.template).words)
    if not own or len(item.probes[0].pieces) == 1 or size(asked.words) < ITEM_LIMITS.whole_words:
        return None
    pair = _Pair(benchmark, Probe("question", [asked]), window)
    return pair.verbatim() if pair.is_asked() else None


def _as_further_part(item: Item, probe: Probe, evidence: Evidence) -> Evidence:
    """A short answer that several rows have is a stock reply."""
    start, limits = evidence.span[0], ITEM_LIMITS
    is_asked = any(f.start <= start < f.end and f.role == "prompt" for f in item.document.fields)
    is_short = sum(size(piece.words) for piece in probe.pieces) < limits.stock_words
    least = limits.least_records if is_short and not is_asked else evidence.boilerplate_from
    reason = evidence.reason
    if not reason.startswith("Its "):
        reason = f"Its {probe.what} is there. {reason}"
    return evidence._replace(boilerplate_from=least, weakness=1 + evidence.weakness, reason=reason)


class _Pair:
    def __init__(self, benchmark: Benchmark, probe: Probe, window: ItemWords) -> None:
        self._probe, self._window, pieces = probe, window, probe.pieces
        words = [word for piece in pieces for word in piece.words]
        spans = [span for piece in pieces for span in piece.spans]
        self._own = ItemWords(pieces[0].masked, words, spans)
        # Too few items cannot show a template, so any word that differs may be their own part.
        is_few = benchmark.shared.item_count < ITEM_LIMITS.least_records
        self._gap_words = 1 if is_few else _GAP_WORDS
        self._weights = benchmark.rarities(hash_words(words))
        self._words, self._theirs = word_numbers(words), word_numbers(window.words)

    @cached_property
    def is_whole(self) -> bool:
        """Whether the window has every piece, with the same signs."""
        theirs, pieces = np.array(self._theirs), self._probe.pieces
        return all(
            place_of(p, np.array(word_numbers(p.words)), self._window, theirs) for p in pieces
        )

    def verbatim(self) -> Evidence | None:
        if not self.is_whole:
            return None
        weight, least = self._weights.sum(), 0
        if len(self._probe.pieces) == 1 and weight < _SENTENCE_WEIGHT:
            is_asked = self.is_asked()
            if not is_asked and weight < _PHRASE_WEIGHT:
                return None
            least = 0 if is_asked and len(self._words) > _HEADING_WORDS else _PHRASE_ROWS
        reason = _WORD_FOR_WORD.format(self._probe.what, len(self._own))
        return Evidence(least, 0.0, "verbatim", reason, self._own.span)

    def is_asked(self) -> bool:
        """Whether the words are whole clauses of the window, or end a question there."""
        words, count = self._words, len(self._words)
        starts = {start for start, _ in self._window.clauses}
        is_question = _QUESTION_MARK.match(self._own.masked, self._own.span[1]) is not None
        for _, end in self._window.clauses:
            is_bounded = end - count in starts or (is_question and self._may_ask(end))
            if is_bounded and self._theirs[max(0, end - count) : end] == words:
                return True
        return False

    def _may_ask(self, end: int) -> bool:
        """The window stops at its last word, so a row's closing question mark is not in it."""
        window = self._window
        return end == len(window) or bool(
            _QUESTION_MARK.match(window.masked, window.spans[end - 1][1])
        )

    def edited(self) -> Evidence | None:
        words, theirs = self._words, self._theirs
        is_short = size(self._own.words) < _SHORT_WORDS
        shared = shared_words(words, theirs)
        kept = float(self._weights[shared].sum())
        share = kept / float(self._weights.sum())
        if is_short and share < _EDITED_SHARE and len(shared) < _THRESHOLDS.long_span_words:
            return None
        if is_short and not _has_signs(self._own, self._window):
            return None
        clauses = min(self._clause_runs(), key=self._distance) if is_short else theirs
        wording = self._wording(clauses)
        whole = wording.mostly_copied()
        is_slip = is_short and kept >= _ONE_EDIT_WEIGHT and self._distance(clauses) <= 1
        if whole.kind or (is_short and wording.few_words_changed().kind) or is_slip:
            reason = f"{len(shared)} of its {len(words)} words stand there in order."
            evidence = Evidence(0, 1.001 - share, "edited", reason, self._own.span)
            missing = true_runs(~np.isin(np.arange(len(words)), shared))
            is_part = any(end - start >= self._gap_words for start, end in missing)
            if is_part and reads_as_instruction(self._own, shared, ITEM_LIMITS):
                return evidence._replace(boilerplate_from=ITEM_LIMITS.least_records)
            return evidence
        for part in (wording.passage(), wording.long_span()):
            if part.kind:
                return self._in_part(wording.copied, part.kind, part.reason, 2 - share)
        return None

    def _in_part(
        self, copied: NDArray[np.bool_], kind: CopyKind, reason: str, weakness: float
    ) -> Evidence:
        start, end = max(true_runs(copied), key=lambda run: run[1] - run[0])
        positions, limits = np.flatnonzero(copied).tolist(), ITEM_LIMITS
        least = limits.many_records if len(positions) < limits.passage_words else limits.most_items
        if reads_as_instruction(self._own, positions, limits):
            least = limits.least_records
        reason = reason.replace("It copies", "The row has").replace("in a row", "of it in a run")
        return Evidence(least, weakness, kind, reason, self._own.part(start, end).span)

    def _clause_runs(self) -> Iterator[list[int]]:
        """The window's clauses in a row that have about the probe's length, and the whole."""
        clauses, count = self._window.clauses, len(self._words)
        yield self._theirs
        for start, _ in clauses:
            for _, end in clauses:
                if abs(end - start - count) <= _THRESHOLDS.short_edits:
                    yield self._theirs[start:end]

    def _distance(self, other: list[int]) -> int:
        return Levenshtein.distance(self._words, other)

    def _wording(self, clauses: list[int]) -> Wording:
        """The probe as one sentence, since the window lacks the words that would mark others."""
        words, window = self._words, self._window
        near = [NearSentence(0.0, other, {}, [0], True) for other in (clauses, self._theirs)]
        sentence = SentenceMatch(0, len(words), False, near)
        runs = [*shared_runs(words, self._theirs, 0)]
        match = Match(" ".join(self._own.words), words, self._weights, [sentence], runs)
        split = SplitText(window.masked, True, [], window.words, window.spans, window.masked)
        view = PassageView({0: Passage(0, split)}, lambda own: np.ones(len(own)))
        return Wording(match, view, [0], _THRESHOLDS)


def _with_options(
    benchmark: Benchmark, item: Item, parts: _Parts, window: ItemWords
) -> Evidence | None:
    """Options after it, in any order, identify a question that is too short to bear an edit."""
    whole, asked, options = parts
    own = asked.without(item.template) or asked
    if not (options and own):
        return None
    numbers, theirs = word_numbers(own.words), word_numbers(window.words)
    if not (place := fuzz.partial_ratio_alignment(numbers, theirs, score_cutoff=40)):
        return None
    start, end = max(0, place.dest_start - 1), place.dest_end + 1
    shared = shared_words(numbers, theirs[start:end])
    weights = benchmark.rarities(hash_words(own.words))
    share = weights[shared].sum() / weights.sum()
    if share < _ASKED_SHARE / 2 or not _has_signs(own, window):
        return None
    listed = [word for option in options for word in option.words]
    # The question ends at its last word that is there, and a template may stand before the options.
    end = start + shared_words(theirs[start:end], numbers)[-1] + 1
    room = len(asked) - len(own) + len(listed) * 5 // 4 + _WORDS_BETWEEN * (len(options) + 1)
    there = Counter(listed) & Counter(window.words[end : end + room])
    needed, found = (benchmark.rarities(hash_words(w)).sum() for w in (listed, [*there.elements()]))
    present = [LCSseq.similarity(o.words, window.words[end : end + room]) / len(o) for o in options]
    if found < _OPTION_SHARE * needed or sum(present) < _OPTION_SHARE * len(options):
        return None
    if share < _ASKED_SHARE and benchmark.rarities(hash_words([*there])).sum() < _TELLING_WEIGHT:
        return None
    count, total = len(shared) + there.total(), len(own) + len(listed)
    reason = f"Its question stands there with its options ({count} of their {total} words)."
    kind: CopyKind = "verbatim" if count == total else "edited"
    return Evidence(0, 1.001 - count / total, kind, reason, whole.span)


def _has_signs(own: ItemWords, window: ItemWords) -> bool:
    """A formula's letters and numbers stand in any list, so its signs must be there too."""
    if (
        sum(
            len(word) > 2 or not word.isascii()
            for word in content_words(own.words)
            if not word.isdigit()
        )
        > 1
    ):
        return True
    signs = symbols(own.masked[slice(*own.span)])
    return LCSseq.similarity(signs, symbols(window.masked)) >= _EDITED_SHARE * len(signs)
