"""The search for translations, beside a `Matcher`. It runs in any thread or process."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from genx_metric._utils.arrays import blocks
from genx_metric.config.options import require
from genx_metric.detection.leaks.matcher import LeakMatch, Matcher
from genx_metric.detection.reasons import ItemPart, RowReason
from genx_metric.detection.translations import grader
from genx_metric.detection.translations.candidates import Candidate, CandidateFinder
from genx_metric.detection.translations.grader import Encoded, PairFeatures, TranslationGrader
from genx_metric.detection.translations.languages import language_name
from genx_metric.detection.translations.limits import TRANSLATION_LIMITS as LIMITS
from genx_metric.encoders.minilm import multilingual
from genx_metric.kernels.texts import Texts
from genx_metric.runtime.executor import raise_if_stopped

_Measured = tuple[Candidate, PairFeatures]

_PAIRS_AT_ONCE = 256
_REMEMBERED = 2000
"""Encoded texts, of about 60 KB each."""


class Translation(NamedTuple):
    """A window of a row that may be an item in another language."""

    row: int
    item: int
    part: int
    part_kind: int
    start: int
    """In bytes, among all the rows that were searched."""
    text: str
    language: str
    has_other_numbers: bool
    variant: float
    same: float
    """The chances of being at least a variant, and of being the same."""
    is_leak: bool

    @property
    def is_same(self) -> bool:
        return self.is_leak and self.same >= LIMITS.same_chance


class TranslationSearch:
    """Finds the translations of a matcher's items. Threads may share it, and it can be pickled."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher, self._finder = matcher, CandidateFinder(matcher.suite)
        self._encoded, self._lock = OrderedDict[str, Encoded](), threading.Lock()

    def __str__(self) -> str:
        """For a signature, a digest of the model, the tables and the limits."""
        return grader.translation_grader().digest

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._matcher,)

    def find(self, texts: Texts) -> list[Translation]:
        """The leaks and the near misses in some rows."""
        fitted, pairs = grader.translation_grader(), self._finder.find(texts)
        measured = [*self._measured(sorted(pairs, key=lambda pair: pair.start))]
        return [*graded(fitted, (self._best_window(own, texts) for own in measured))]

    def _measured(self, pairs: Iterable[Candidate]) -> Iterator[_Measured]:
        """The pairs that pass the screen, with all their features."""
        screen = grader.translation_grader().screen
        every = (
            (pair, grader.word_features(pair)) for pair in pairs if grader.may_pass(screen, pair)
        )
        kept = [own for own in every if grader.is_promising(screen, own[1])]
        for block in blocks(len(kept), _PAIRS_AT_ONCE):
            raise_if_stopped()
            own = self._encode(
                t for pair, _ in kept[block] for t in (pair.original.text, pair.text)
            )
            for pair, words in kept[block]:
                yield pair, grader.encoded_features(words, own[pair.original.text], own[pair.text])

    def _best_window(self, first: _Measured, texts: Texts) -> _Measured:
        """The dictionary may have taken a sentence too many or too few, which the encoder shows."""
        fitted, (pair, features), (low, high) = (
            grader.translation_grader(),
            first,
            LIMITS.retry_chances,
        )
        odds = fitted.variant.log_odds(features)
        same = grader.chance(odds) * grader.chance(fitted.same.log_odds(features))
        is_sure = same >= high and not features["changed_numbers"] and grader.ends_alike(pair)
        if is_sure or grader.chance(odds) < low:
            return first
        best = self._best_of(first, [(pair.start, end) for end in pair.ends], texts)
        end = pair.start + len(best[0].text.encode(errors="surrogatepass"))
        return self._best_of(best, [(start, end) for start in pair.starts], texts)

    def _best_of(self, first: _Measured, spans: list[tuple[int, int]], texts: Texts) -> _Measured:
        def fit(own: _Measured) -> float:
            bonus = LIMITS.retry_log_odds * (own is first)
            bonus += LIMITS.ending_log_odds * grader.ends_alike(own[0])
            return grader.translation_grader().variant.log_odds(own[1]) + bonus

        others = self._measured(
            first[0]._replace(start=start, text=text, length=grader.length_of(text))
            for start, end in spans
            if (text := texts.between(start, end).rstrip())
        )
        return max([first, *others], key=fit)

    def _encode(self, texts: Iterable[str]) -> dict[str, Encoded]:
        wanted = dict.fromkeys(texts)
        with self._lock:
            found = {text: self._encoded.pop(text) for text in wanted if text in self._encoded}
            self._encoded |= found
        if new := [text for text in wanted if text not in found]:
            found.update(zip(new, grader.encode(new), strict=True))
        with self._lock:
            self._encoded |= found
            while len(self._encoded) > _REMEMBERED:
                self._encoded.popitem(last=False)
        return found


def check_translated(translated: object) -> None:
    """Check the option, and download its model now, before any long work."""
    require(translated in (True, False), "translated", translated, "True or False")
    if translated:
        multilingual.download()


def graded(fitted: TranslationGrader, pairs: Iterable[_Measured]) -> Iterator[Translation]:
    """Of a benchmark's items that resemble one another, only the best for a window is the same."""
    rivals = defaultdict[tuple[int, int], list[tuple[Candidate, float, float]]](list)
    for pair, features in pairs:
        variant = grader.chance(fitted.variant.log_odds(features))
        if variant >= LIMITS.near_miss_chance:
            rivals[pair.row, pair.original.group].append(
                (pair, variant, fitted.same.log_odds(features))
            )
    for own in rivals.values():
        changed = [grader.agreement(pair).has_changed for pair, *_ in own]
        best = defaultdict[int, float](lambda: -100.0)
        for (pair, _, odds), has_changed in zip(own, changed, strict=True):
            if pair.original.is_question and not has_changed:
                best[pair.start] = max(best[pair.start], odds)
        for (pair, variant, odds), has_changed in zip(own, changed, strict=True):
            original, same = pair.original, variant * grader.chance(odds)
            if has_changed or not original.is_question:
                same = 0
            elif odds < best[pair.start] - LIMITS.rival_log_odds:
                same *= grader.chance(odds - best[pair.start])
            place = pair.row, original.item, original.part, original.kind, pair.start
            least = LIMITS.weak_chance if grader.is_weak(pair) else LIMITS.variant_chance
            chances = round(variant, 3), round(same, 3), variant >= least
            yield Translation(*place, pair.text, pair.language, has_changed, *chances)


def with_translations(
    matches: list[LeakMatch],
    found: Sequence[Translation],
    first_candidate: int = 0,
    *,
    near_misses: bool,
) -> list[LeakMatch]:
    """Still one match for each row and item, in their order: that of the higher grade.

    At an equal grade, a translation explains more than some shared numbers and names do.
    """

    def rank(match: LeakMatch) -> tuple[bool, bool, bool, bool, float]:
        is_same, chance = (
            match.grade == "same",
            match.doubt if match.is_near_miss else match.confidence,
        )
        kinds = match.kind == "verbatim", match.kind == "translated"
        return not match.is_near_miss, is_same, *kinds, chance

    if not found:
        return matches
    best = {(match.row, match.item): match for match in matches}
    for number, own in enumerate(found, first_candidate):
        if own.is_leak or near_misses:
            match = _match(own, number)
            best[own.row, own.item] = max(best.get((own.row, own.item), match), match, key=rank)
    return [best[key] for key in sorted(best)]


def _match(found: Translation, candidate: int) -> LeakMatch:
    why = RowReason.TRANSLATED_NUMBERS if found.has_other_numbers else RowReason.TRANSLATED
    right = found.same if found.is_same else found.variant - found.same
    return LeakMatch(
        found.row,
        found.item,
        "same" if found.is_same else "variant",
        found.same if found.is_same else found.variant,
        "translated",
        why(part=ItemPart(found.part_kind), language=language_name(found.language)),
        found.part,
        found.text,
        candidate,
        doubt=round(1 - right if found.is_leak else found.variant, 3),
        is_near_miss=not found.is_leak,
    )
