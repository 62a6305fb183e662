"""BLEU as evaluate defines it: case-sensitive, and against the shortest reference's length.

As there, a blank reference beside others is the shortest, and turns off its row's brevity penalty.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import regex

from genx_metric._utils.notes import Note
from genx_metric.errors import InputError, MissingDependencyError
from genx_metric.reference.base import REFERENCES, MetricColumn, Row, clipped_matches, count_ngrams
from genx_metric.reference.keywords import EvaluateKeywords, Tokenizer

_TOKENIZERS = ("13a", "intl", "zh", "char", "none", "ja-mecab", "ko-mecab")
_DOWNLOADING_TOKENIZERS = ("spm", "flores101", "flores200", "spBLEU-1K")
_SPLITS_AT_SPACES = ("13a", "intl", "none", "ko-mecab")

_UNSPACED_SCRIPTS = {
    "Chinese": r"\p{Han}",
    "Japanese": r"[\p{Hiragana}\p{Katakana}]",
    "Thai": r"\p{Thai}",
    "Lao": r"\p{Lao}",
    "Khmer": r"\p{Khmer}",
    "Burmese": r"\p{Myanmar}",
}
_CHARACTERS = {language: regex.compile(script) for language, script in _UNSPACED_SCRIPTS.items()}
_UNSPACED_LETTER = regex.compile(rf"[[{''.join(_UNSPACED_SCRIPTS.values())}]&&\p{{L}}]", regex.V1)
_SHARE_OF_LETTERS = 0.2
"""A text is in a script without spaces if this share of its letters is."""
_LETTERS_A_WORD = 4.5
"""Above this it is unsplit. Tokenized text has about two letters to a word, or four in Thai."""
_SHARE_OF_TEXTS = 0.05
"""The note is given once this share of the predictions and references is unsplit."""
_SHARE_OF_KANA = 0.1
"""With more kana than this for each Han character, the texts are Japanese."""
_OPTION = "bleu_tokenizer={0!r} (--bleu-tokenizer {0})"


class _BleuCounts(NamedTuple):
    matches: list[int]
    predicted_length: int
    reference_length: int


def check_tokenizer_name(name: str) -> None:
    """Accept only sacrebleu's tokenizers that work offline."""
    if name in _TOKENIZERS:
        return
    problem = "would download a model" if name in _DOWNLOADING_TOKENIZERS else "is unknown"
    raise InputError(
        f"The BLEU tokenizer {name!r} {problem}. Choose from: {', '.join(_TOKENIZERS)}. "
        "With 'none', you can tokenize the texts yourself."
    )


@cache
def load_tokenizer(name: str) -> Callable[[str], str]:
    """sacrebleu's tokenizer of that name, which puts spaces between tokens."""
    from sacrebleu import BLEU

    try:
        return BLEU(tokenize=name).tokenizer
    except RuntimeError as error:
        language = name.removesuffix("-mecab")
        raise MissingDependencyError(
            f"The BLEU tokenizer {name!r} needs MeCab and its dictionary. "
            f'Run: pip install "sacrebleu[{language}]"'
        ) from error


def score_bleu(rows: Sequence[Row], tokenizer: str, keywords: EvaluateKeywords) -> MetricColumn:
    """BLEU of the counts pooled over all rows, and of each row alone."""
    spaced, orders = load_tokenizer(tokenizer), range(1, keywords.max_order + 1)
    of_prediction = keywords.tokenizer or (lambda text: spaced(text).split())
    of_reference = keywords.tokenizer or (lambda text: REFERENCES.get(spaced, text).split())
    counts = [_count(row, of_prediction, of_reference, orders) for row in rows]
    return MetricColumn(_bleu(counts, keywords), [_bleu([row], keywords) for row in counts])


def _count(
    row: Row, of_prediction: Tokenizer, of_reference: Tokenizer, orders: range
) -> _BleuCounts:
    predicted, references = of_prediction(row[0]), [*map(of_reference, row[1])]
    matches = [clipped_matches(count_ngrams(predicted, n), references, n) for n in orders]
    return _BleuCounts(matches, len(predicted), min(map(len, references)))


def _bleu(counts: Sequence[_BleuCounts], keywords: EvaluateKeywords) -> float:
    from sacrebleu import BLEU

    # evaluate's smoothing adds one to every order's counts, where sacrebleu's spares the first.
    orders, added = range(1, keywords.max_order + 1), int(keywords.smooth)
    result = BLEU.compute_bleu(
        correct=[added + sum(row.matches[n - 1] for row in counts) for n in orders],
        total=[added + sum(max(row.predicted_length - n + 1, 0) for row in counts) for n in orders],
        sys_len=sum(row.predicted_length for row in counts),
        ref_len=sum(row.reference_length for row in counts),
        smooth_method="none",
        max_ngram_order=keywords.max_order,
    )
    return result.score / 100


def bleu_script_note(texts: Iterable[str], tokenizer: str = "13a") -> Note | None:
    """Say which tokenizer to pass, if this one cannot split the texts into words.

    `texts` are the predictions and their references. In a script without spaces, a whole sentence
    counts as one word, so identical texts can score 0. That value is kept, as it is evaluate's.

    >>> bleu_script_note(["今天天气很好。"]).advice
    "Pass bleu_tokenizer='zh' (--bleu-tokenizer zh)."
    """
    if tokenizer not in (*_SPLITS_AT_SPACES, "zh"):
        return None
    total = unsplit = 0
    characters: Counter[str] = Counter()
    for text in texts:
        total += 1
        if not text.isascii() and _is_unsplit(text):
            unsplit += 1
            characters.update({key: len(find.findall(text)) for key, find in _CHARACTERS.items()})
    if not unsplit or unsplit < _SHARE_OF_TEXTS * total:
        return None
    if characters["Japanese"] > _SHARE_OF_KANA * characters["Chinese"]:
        characters["Japanese"] += characters.pop("Chinese")
    [(language, _)] = characters.most_common(1)
    if (language, tokenizer) == ("Chinese", "zh"):
        return None
    remedy = _OPTION.format("zh" if language == "Chinese" else "char")
    if language == "Japanese":
        remedy = f"{_OPTION.format('ja-mecab')}, or {remedy} without MeCab"
    return Note(
        f"BLEU is too low: {unsplit:,} of {total:,} texts are in {language} or another script "
        f"without spaces, which the tokenizer {tokenizer!r} does not split into words.",
        kind="caveat",
        advice=f"Pass {remedy}.",
    )


def _is_unsplit(text: str) -> bool:
    counts = [count for word in text.split() if (count := len(_UNSPACED_LETTER.findall(word)))]
    if not counts or sum(counts) < _SHARE_OF_LETTERS * sum(map(str.isalpha, text)):
        return False
    return len(text.split()) == 1 or sum(counts) > _LETTERS_A_WORD * len(counts)
