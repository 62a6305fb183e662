"""The numbers of a text in any language: in any digits, with any separators, or in words.

The words come from CLDR's rules for spelling numbers out. A number may have several readings, as
"1.250" has, and two numbers agree if they share one.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from unicode_rbnf import RbnfEngine

from genx_metric.detection.translations.languages import ENGLISH

_SCALES = 100, 1000, 10**4, 10**5, 10**6, 10**8, 10**9
_WORD = 0.3
_UNSPACED = frozenset({"zh", "ja", "th", "lo", "km", "my"})
_COMPOUNDING = frozenset({"de", "nl", "it", "sv", "fi", "hu"})
"""These write a number's words as one, as in "zweitausendfünfhundert"."""
_LOOKALIKES = (
    r"\b(?:pour|por|per)[ -](?:cent|cien|ciento|cento)\b|(?<=\d\s)cents?\b|百分之|百分比|ร้อยละ"
    r"|千[克米瓦卡焦]|百[货科合]|[三四]角形|(?:星期|礼拜|周)[二三四五六](?![十百千万天次个]|小时)"
    r"|สามารถ|สามี|สามัญ|(?:สาม|สี่)เหลี่ยม|ห้า[มง](?![\u0e30-\u0e3a\u0e47-\u0e4e]|[วห])|เก้าอี้|พันธ"
)
"""Words with a number's word inside, such as those for percent, kilogram, Friday and chair."""
_DIGITS = (
    r"[０-９]{1,3}(?:，[０-９]{3}(?!\d))+|"
    r"\d{1,3}(?:(?:[ \xa0\u202f\u2009'’]|\\,|\{,\})\d{3}(?!\d))+(?:[.,]\d+)?"
    r"|\d{1,30}(?:[.,٫٬．]\d{1,30}){0,9}|(?<![\w.])\.\d{1,30}|[¼-¾⅐-⅞]"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|[1-9]\d{0,2}(?:\.\d{3})+")
_CLOCK = re.compile(r":\d\d| ?(?:Uhr|h\b|h\d|น\.|[時点])")
_LIST_LABEL = re.compile(r"^\W{0,3}\d{1,3}[.)、]\s", re.MULTILINE)
_MULTIPLES = {
    (2, 0.5, 50): (
        "half halves halb halbe halben halber halbes hälfte mitad moitié demi demie metade metà "
        "половина половину половины половиной полчаса 半 ครึ่ง nusu অর্ধেক సగం आधा आधी"
    ),
    (1.5, 0.5): "anderthalb полтора полторы полутора",
    (2,): (
        "twice double doubled doubles doppelt doppelte doppelten zweimal doble dobro doppio "
        "вдвое дважды двое двоих দ্বিগুণ రెట్టింపు दोगुना"
    ),
    (3,): "thrice triple tripled triples dreimal dreifache triplo втрое трижды трое троих",
    (4,): "четверо четверых вчетверо",
    (5,): "пятеро пятерых впятеро",
    (100,): "ciento cento",
}
"""Words that CLDR lacks, and that other languages often write with digits."""
_LOOSE = {
    3: "third thirds drittel tercio tercios tiers треть трети",
    4: "fourth fourths quarter quarters viertel cuarto cuartos quart quarts четверть четверти",
    5: "fifth fifths fünftel",
    10: "tenth tenths zehntel",
    12: "dozen dozens dutzend docena docenas douzaine douzaines дюжина дюжины дюжину โหล ダース",
}
"""Fractions and the dozen, which have other meanings too, or no word in some languages."""


class Number(NamedTuple):
    start: int
    end: int
    readings: frozenset[float]
    is_firm: bool
    """A translation is bound to have it. Not so "one", "a third", or the 1 of "1日" (a day)."""
    is_word: bool = False


class Agreement(NamedTuple):
    """How the numbers of an item and of a row compare."""

    shared: list[tuple[Number, Number]]
    lost: int
    """The item's firm numbers that the row lacks."""
    new: int
    odd: float
    """By how many those two differ, where a word counts less than digits do."""

    @property
    def has_changed(self) -> bool:
        """A number on one side alone may be an idiom there, so it takes one on each."""
        return bool(self.lost and self.new)


def numbers_in(text: str, language: str) -> list[Number]:
    """Find the numbers of a text, in their order.

    >>> [max(n.readings) for n in numbers_in("Zwölf Kisten, ১৫ Eier, 1.000,5 kg", "de")]
    [12.0, 15.0, 1000.5]
    >>> [max(n.readings) for n in numbers_in("他花了8万美元，买了一百二十个。", "zh")]
    [80000.0, 120.0]
    """
    labels = {label.end() - 2 for label in _LIST_LABEL.finditer(text)}
    found, run = list[Number](), list[Number]()
    for own in _parts(text, language):
        own = own._replace(is_firm=own.is_firm and own.end not in labels)
        if run and not _may_join(run[-1], text[run[-1].end : own.start], own, language):
            found += _composed(run, language)
            run = []
        run.append(own)
    return [*found, *_composed(run, language)]


def compare(item: Sequence[Number], row: Sequence[Number]) -> Agreement:
    """Pair the numbers off, the firm ones first. One that only repeats a number counts as lost."""
    own, others, shared = [*item], [*row], []
    for least_firm in (2, 1, 0):
        for number in own[:]:
            for other in others:
                if (
                    number.is_firm + other.is_firm >= least_firm
                    and number.readings & other.readings
                ):
                    shared.append((number, other))
                    own.remove(number)
                    others.remove(other)
                    break
    lost, new = ([_WORD if n.is_word else 1 for n in left if n.is_firm] for left in (own, others))
    return Agreement(shared, len(lost), len(new), abs(sum(lost) - sum(new)))


def _parts(text: str, language: str) -> Iterator[Number]:
    """Each run of digits and each word of a number."""
    pattern, word, words = _vocabulary(language)
    for match in pattern.finditer(text):
        if match["digits"]:
            yield _read(match)
        elif match["words"]:
            for own in word.finditer(text, *match.span()):
                readings, is_firm = words.get(_plain(own[0]), (frozenset([0.0]), False))
                yield Number(*own.span(), readings, is_firm, is_word=True)


def _may_join(first: Number, gap: str, second: Number, language: str) -> bool:
    """Where words have no spaces, one ends a number, unless it sets off digits as in "8 万"."""
    if gap and language in _UNSPACED:
        word = first if first.is_word else second
        if first.is_word == second.is_word or word.readings.isdisjoint(_SCALES):
            return False
    return gap in ("", " ", "-", "\xa0", " and ") and (first.is_word or second.is_word)


def _read(match: re.Match[str]) -> Number:
    if not match[0][-1].isdecimal():
        above, below = map(float, unicodedata.normalize("NFKC", match[0]).split("⁄"))
        return Number(*match.span(), frozenset([above / below, below]), False)
    marks = match[0].translate({0x66B: ".", 0x66C: ",", 0xFF0E: "."}).replace("\\,", "")
    marks = marks.replace("{,}", "")
    text = "".join(str(int(c)) if c.isdecimal() else c for c in marks if c.isdecimal() or c in ".,")
    *whole, last = re.split("[.,]", text)
    values = {float("".join(whole) + "." + last if whole else last)}
    if _GROUPED.fullmatch(text):
        values = {float("".join(whole) + last), *(values if len(whole) == 1 else ())}
    after = match.string[match.end() : match.end() + 1]
    is_idiom = values == {1} and after >= "\u0e00" and after.isalpha()
    if values <= set(range(13, 25)) and _CLOCK.match(match.string, match.end()):
        values.add(max(values) - 12)
    return Number(*match.span(), frozenset(values), values != {0} and not is_idiom)


def _plain(word: str) -> str:
    """Russian writes "ё" or "е" at will, and French a hyphen or a space."""
    return word.lower().replace("ё", "е").replace("-", " ")


def _composed(run: list[Number], language: str) -> Iterator[Number]:
    """Numbers that stand side by side, as in "two hundred five" or "8万", make one if they can."""
    parts, first = list[float](), 0
    for at, number in enumerate([*run, None]):
        value = min(number.readings) if number and len(number.readings) == 1 else None
        if number and at == first:
            parts = [min(number.readings)]
        elif value in (10, *_SCALES) and 0 < parts[-1] < value:
            times = 0.0
            while parts and parts[-1] < value:
                times += parts.pop()
            parts.append(times * value)
        elif value is not None and parts[-1] > value and not parts[-1] % 10 ** len(f"{value:.0f}"):
            parts += [value] if value else []
        elif run:
            own = run[first]
            if at - first > 1:
                scale = min(run[at - 2].readings)
                if language == "zh" and scale in _SCALES and parts[-1] < 10:
                    parts[-1] *= scale / 10  # "两千五" is 2,500, and 2,005 has a "零".
                own = Number(
                    own.start, run[at - 1].end, frozenset([round(sum(parts), 6)]), True, own.is_word
                )
            yield own
            parts, first = [min(number.readings)] if number else [], at


class _Vocabulary(NamedTuple):
    numbers: re.Pattern[str]
    word: re.Pattern[str]
    words: dict[str, tuple[frozenset[float], bool]]
    """Each one's readings, and whether it is firm."""


@cache
def _vocabulary(language: str) -> _Vocabulary:
    words = {
        word: (frozenset(map(float, readings)), True)
        for readings, names in _MULTIPLES.items()
        for word in names.split()
    }
    for value, names in _LOOSE.items():
        words |= dict.fromkeys(names.split(), (frozenset([value, 1 / value, 100 / value]), False))
    words["เอ็ด"] = frozenset([1.0]), False  # The Thai "one" after a ten.
    for word, value in _spelled(language):
        words.setdefault(word, (frozenset([float(value)]), value > 1))
    either = "|".join(map(re.escape, sorted(words, key=len, reverse=True))).replace("е", "[её]")
    whole = either = either.replace(r"\ ", "[ -]")
    if language in _COMPOUNDING:
        whole = rf"(?<![^\W\d])(?:{either}){{1,5}}(?=(?:mal|fach\w{{0,2}})?(?![^\W\d]))"
    elif language not in _UNSPACED:
        whole = rf"(?<![^\W\d])(?:{either})(?![^\W\d])"
    numbers = f"{_LOOKALIKES}|(?P<digits>{_DIGITS})|(?P<words>{whole})"
    return _Vocabulary(re.compile(numbers, re.IGNORECASE), re.compile(either, re.IGNORECASE), words)


def _spelled(language: str) -> Iterator[tuple[str, int]]:
    """The cardinals up to 100, the round ones above, and the words for the powers of ten."""
    if language not in RbnfEngine.get_supported_languages():
        return
    engine = RbnfEngine.for_language(language)

    def spellings(value: int) -> set[str]:
        with suppress(ValueError, KeyError):  # Some languages' rules end early.
            found = engine.format_number(value).text_by_ruleset.items()
            return {
                _plain(re.sub("[\u200b\xad]", "", text))
                for rules, text in found
                if not rules.endswith(("days", "financial"))
            }
        return set()

    is_composed = language in _UNSPACED or language == ENGLISH
    values = [*range(21), *range(30, 100, 10)] if is_composed else range(100)
    for value in (*values, *(() if is_composed else range(100, 1001, 100))):
        yield from ((word, value) for word in spellings(value))
    for scale in _SCALES:
        for times in (1, 2, 5):
            for word in spellings(times * scale):
                rests = [word.removeprefix(own).strip() for own in spellings(times)]
                yield from ((rest, scale) for rest in rests if rest != word and " " not in rest)
