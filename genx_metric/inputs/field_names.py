"""What the name of a column, or of a key inside one, says about its part in a record."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["prompt", "text", "unknown", "chat", "options", "calls", "answer", "system", "meta"]

# Within a kind, columns are joined in the order of these words.
_LAST_WORDS: dict[Kind, str] = {
    "prompt": "instruction context ctx passage paragraph premise prompt problem question query "
    "stem goal input",
    "text": "text content document doc body abstract article story sentence summary statement",
    "chat": "history message conversation dialog dialogue chat turn",
    "options": "choice option ending distractor candidate",
    "answer": "reasoning thinking thought rationale cot solution explanation answer output "
    "completion response reply assistant chosen rejected prediction pred generation generated "
    "hypothesis hypotheses",
    "meta": "id uid uuid guid idx ind index key hash sha hexsha url uri link path file filename "
    "label class category categories tag type kind split subset subject topic domain source "
    "dataset license licence lang language author name speaker role model generator version date "
    "time timestamp year at score rating rank level difficulty sentiment count length len size "
    "start end offset token mask embedding vector image audio video meta metadata format status",
}
_WHOLE_NAMES: dict[Kind, str] = {
    "options": "a b c d e opa opb opc opd sol",
    "calls": "tool_call tool_calls function_call function_calls arguments",
    "answer": "code ground_truth",
    "system": "system system_prompt system_message system_instruction sys_prompt developer "
    "tools functions",
    "meta": "finish_reason stop_reason entry_point pixel_values from",
}
# Alone, these are as often a user name or a class label.
_HINTS: dict[Kind, str] = {
    "prompt": "user human src q",
    "answer": "target tgt reference ref gold bot gpt",
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Meaning(NamedTuple):
    kind: Kind
    is_text: bool
    """Whether any string under this name is text. Otherwise only prose is."""
    rank: int = 1000


def _meanings(names: dict[Kind, str], *, is_text: bool = True) -> dict[str, Meaning]:
    return {
        word: Meaning(kind, is_text and kind != "meta", rank)
        for kind, words in names.items()
        for rank, word in enumerate(words.split(), 0 if names is _LAST_WORDS else 100)
    }


_BY_WORD = _meanings(_LAST_WORDS) | _meanings(_HINTS, is_text=False)
_BY_NAME = _meanings(_WHOLE_NAMES)
_UNKNOWN = Meaning("unknown", False)


@lru_cache(maxsize=4096)
def meaning(name: object) -> Meaning:
    """Judge a name by its words, so that names which no list has are understood too.

    >>> [meaning(name).kind for name in ("Correct Answer", "question_text", "questionId", "hint")]
    ['answer', 'prompt', 'meta', 'unknown']
    """
    words = name_words(name)
    if whole := _BY_NAME.get("_".join(words)):
        return whole
    if len(words) > 1 and len(words[-1]) == 1:  # As in "option_a".
        words.pop()
    *before, last = [_word_meaning(word) for word in words] or [_UNKNOWN]
    if before and words[0] in ("is", "has", "num", "n"):
        return _BY_WORD["meta"]
    if last.kind in ("text", "unknown"):
        for found in reversed(before):
            if found.kind in ("prompt", "options", "answer"):
                return found._replace(is_text=last.is_text)
    return last


def name_words(name: object) -> list[str]:
    return [word.lower() for word in _WORD.findall(str(name))]


def _word_meaning(word: str) -> Meaning:
    return _BY_WORD.get(word) or _BY_WORD.get(word.removesuffix("s"), _UNKNOWN)
