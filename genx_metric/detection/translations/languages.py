"""Telling languages apart with CLD2, and the note on rows in another language than a benchmark's.

CLD2 is imported in 3 ms, and names no language for most code, maths and very short texts.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import pycld2
import regex

from genx_metric._utils.notes import Note, note
from genx_metric.detection.leaks.suite import Suite
from genx_metric.detection.translations.limits import TRANSLATION_LIMITS as LIMITS
from genx_metric.kernels.texts import Texts
from genx_metric.results.wording import listed

ENGLISH = "en"

_ISO_CODES = {"zh-Hant": "zh", "iw": "he", "jw": "jv", "tl": "fil", "sco": ENGLISH}
_NAMES = {_ISO_CODES.get(code, code): name.title() for name, code in reversed(pycld2.LANGUAGES)}
_NAMES |= {"zh": "Chinese", ENGLISH: "English"}
_REFUSED = regex.compile(r"[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]")
_NOT_PROSE = regex.compile(
    r"(?<![!-~])(?=[!-~]*?(?:[_\\{}=<>/$^|@#\[]|[a-z][(A-Z]|[a-z]\.[a-z]))[!-~]+|\b[A-Za-z]\b"
)
"""Identifiers, formulas, addresses and lone letters."""
_NAME = regex.compile(r"(?<=\w )\p{Lu}\w*")
_SCRIPTS = {
    code: regex.compile(rf"\p{{{script}}}{{3}}")
    for code, script in {"ru": "Cyrillic", "ar": "Arabic", "hi": "Devanagari"}.items()
}
"""For the scripts that several languages share, the one to assume where CLD2 cannot tell."""
_NAMED_LANGUAGES = 3
_GOLDEN = 0.6180339887

_ENCODED = frozenset(
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr "  # noqa: SIM905
    "ms my nl nn no pl pt ro ru sk sl sq sr bs sv th tr uk ur vi zh".split()
)
"""The languages that the multilingual encoder was trained on, and those that are all but these."""


def language_name(code: str) -> str:
    return _NAMES.get(code, code)


def likeliest_language(text: str) -> str | None:
    """The best guess at a text's language, however short it is.

    >>> likeliest_language("Wer ist Tesla?"), likeliest_language("12 + 7")
    ('de', None)
    """
    found = next(iter(_shares(text, best_effort=True)), None)
    if found == ENGLISH:  # English names outweigh a short question's own words.
        found = next(iter(_shares(_NAME.sub("", text), best_effort=True)), found)
    return found or next((code for code, script in _SCRIPTS.items() if script.search(text)), None)


def languages_in(text: str) -> list[str]:
    """The languages that a fair part of a text is surely in. Code and maths are in none.

    >>> languages_in("Die Boote kamen um zwölf Uhr zurück, als die Flut schon wieder fiel.")
    ['de']
    >>> languages_in("for (int i = 0; i < len(xs); i++) { acc_sum += xs[i] * dt; }")
    []
    """
    found = _shares(text, best_effort=False)
    if found.keys() - {ENGLISH}:
        found = _shares(_NOT_PROSE.sub(" ", text), best_effort=False)
    least = max(LIMITS.language_bytes, LIMITS.language_share * sum(found.values()))
    return [code for code, size in found.items() if size >= least]


def may_have_another(text: str, languages: Sequence[str]) -> bool:
    """Whether some of a text may be in another language than one of these."""
    found = {*_shares(text, best_effort=True)}
    if found <= {ENGLISH}:
        found = {likeliest_language(text) or ""} - {""}
    return any(own != other for own in found for other in languages)


def is_known(language: str) -> bool:
    """Whether the multilingual encoder has learnt a language."""
    return language in _ENCODED


def _shares(text: str, *, best_effort: bool) -> dict[str, float]:
    """The bytes of letters in each of up to three languages, from the most to the fewest."""
    try:
        is_reliable, size, found = pycld2.detect(text, isPlainText=True, bestEffort=best_effort)
    except (pycld2.error, ValueError):
        return _shares(_REFUSED.sub(" ", text), best_effort=best_effort)
    return {
        _ISO_CODES.get(code, code): size * percent / 100
        for _, code, percent, _ in found
        if (is_reliable or best_effort) and code != "un" and not code.startswith("xx")
    }


def benchmark_languages(texts: Sequence[str]) -> list[str]:
    """The languages of some items, the commonest first. Without any clue, that is English."""
    sample = [
        text[: LIMITS.sampled_chars] for text in texts[:: len(texts) // LIMITS.sampled_items + 1]
    ]
    counts = Counter(code for text in sample for code in languages_in(text)[:1])
    least = LIMITS.real_share * len(sample)
    found = [code for code, count in counts.most_common() if count >= least]
    return found or languages_in(" ".join(sample))[:1] or [ENGLISH]


def sample_languages(texts: Texts, corpus_bytes: int | None) -> dict[str, float]:
    """About how many of some rows have each language, from their share of a corpus's sample.

    The golden ratio spreads it, so that rows whose languages take turns cannot fool it.
    """
    size, found = len(texts), Counter[str]()
    share = (texts.offsets.item(-1) - texts.offsets.item(0)) / (corpus_bytes or 1)
    count = math.ceil(LIMITS.sampled_rows * (min(1, share) if corpus_bytes else 0.25))
    rows = range(size) if size <= count else [int(n * _GOLDEN % 1 * size) for n in range(count)]
    for row in rows:
        start, end = texts.offsets[row : row + 2].tolist()
        start = max(start, (start + end) // 2 - LIMITS.sampled_chars)
        data = texts.data[start : min(end, start + 2 * LIMITS.sampled_chars)].tobytes()
        found.update(languages_in(data.decode(errors="ignore")))
    return {code: number * size / len(rows) for code, number in found.items()}


def note_languages(
    suite: Suite, rows: Mapping[str, float], row_count: int, *, translated: bool
) -> None:
    """Say if a real share of the rows may hold translations that were not found.

    `rows` has about how many are in each language.
    """
    others: dict[tuple[tuple[str, ...], bool], list[str]] = {}
    for benchmark in suite.benchmarks:
        own = benchmark_languages([document.text for document in benchmark.documents])
        foreign = [code for code in rows if own != [code]]
        if translated:
            foreign = [code for code in foreign if not all(map(is_known, [code, *own]))]
        foreign.sort(key=lambda code: (-rows[code], code))
        if foreign and sum(rows[code] for code in foreign) >= LIMITS.real_share * row_count:
            is_mixed = len(own) > 1 and not translated
            key = tuple(own if is_mixed else foreign), is_mixed
            others.setdefault(key, []).append(benchmark.name)
    for (codes, is_mixed), names in others.items():
        if is_mixed:
            mostly = listed([*map(language_name, codes[:_NAMED_LANGUAGES])])
            finding = f"The items of {listed(names)} are in several languages ({mostly}), and "
        else:
            share = min(1, sum(rows[code] for code in codes) / row_count)
            shown = [code for code in codes if rows[code] >= rows[codes[0]] / 10]
            mostly = listed([*map(language_name, shown[:_NAMED_LANGUAGES])])
            finding = (
                f"About {share:.0%} of the training rows have text in another language "
                f"(mostly {mostly}) than the items of {listed(names)}, and "
            )
        if translated:
            finding += "the encoder is weak in one of the two, so many translations are missed."
            note(Note(finding, "excluded"))
        else:
            advice = "Pass translated=True (--translated) to look for them."
            note(Note(f"{finding}translations were not looked for.", "excluded", advice))
