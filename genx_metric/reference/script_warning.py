"""The note for BLEU on text without spaces, where a whole sentence counts as one word."""

from collections import Counter
from collections.abc import Iterable

import regex

_SCRIPTS = {
    "Chinese": r"\p{Han}",
    "Japanese": r"[\p{Hiragana}\p{Katakana}]",
    "Thai": r"\p{Thai}",
    "Lao": r"\p{Lao}",
    "Khmer": r"\p{Khmer}",
    "Burmese": r"\p{Myanmar}",
}
_CHARACTERS = {language: regex.compile(pattern) for language, pattern in _SCRIPTS.items()}
_LETTER = regex.compile(rf"[[{''.join(_SCRIPTS.values())}]&&\p{{L}}]", regex.V1)
_SPLITS_AT_SPACES = ("13a", "intl", "none", "ko-mecab")
# Text that was tokenized beforehand has about two letters to a word, or four in Thai.
_LETTERS_A_WORD = 4.5
_SHARE_OF_LETTERS = 0.2
_SHARE_OF_TEXTS = 0.05
_SHARE_OF_KANA = 0.1
_OPTION = "bleu_tokenizer={0!r} (--bleu-tokenizer {0})"


def bleu_script_note(texts: Iterable[str], tokenizer: str = "13a") -> str | None:
    """Say which tokenizer to pass, if this one cannot split the texts into words.

    `texts` are the predictions and their references.

    >>> bleu_script_note(["今天天气很好。"]).rpartition(". ")[2]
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
    return (
        f"BLEU is too low: {unsplit:,} of {total:,} texts are in {language} or another script "
        f"without spaces, which the tokenizer {tokenizer!r} does not split into words. "
        f"Pass {remedy}."
    )


def _is_unsplit(text: str) -> bool:
    counts = [count for word in text.split() if (count := len(_LETTER.findall(word)))]
    if not counts or sum(counts) < _SHARE_OF_LETTERS * sum(map(str.isalpha, text)):
        return False
    return len(text.split()) == 1 or sum(counts) > _LETTERS_A_WORD * len(counts)
