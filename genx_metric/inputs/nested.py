"""Looking into values that hold others: lists, dicts, and the strings that they were saved as."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import regex

_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
PRINTED_STRINGS = re.compile(rf"\[\s*+(?:{_QUOTED}\s*+,?\s*+)*+\]")
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
LETTER = re.compile(r"[^\W\d_]")
_SAMPLE_CHARS = 400


def plain(value: Any) -> Any:
    """Python's own value for that of NumPy, pandas, torch or Arrow."""
    if isinstance(value, str | list | dict):
        return value
    for method in ("tolist", "as_py"):
        if hasattr(value, method) and not isinstance(value, memoryview):
            return getattr(value, method)()
    return value


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value == value


def is_vector(items: Sequence[Any]) -> bool:
    """Whether a list has numbers and nothing that could hold text."""
    if not (items and is_number(items[0])):
        return False
    return not any(issubclass(kind, str | list | Mapping) for kind in set(map(type, items)))


def from_json(value: Any) -> Any:
    """The list or dict that a string holds as JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def from_printed(value: Any) -> Any:
    """Like `from_json`, but also for what Python or NumPy printed into a CSV cell."""
    value = from_json(value)
    if not (isinstance(value, str) and value[:1] + value[-1:] in ("[]", "{}")):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            # NumPy prints no commas, and Python would join its strings into one.
            if PRINTED_STRINGS.fullmatch(value):
                return [ast.literal_eval(item) for item in re.findall(_QUOTED, value)]
            found = ast.literal_eval(value)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value
    return found if isinstance(found, list | dict) else value


def leaves(value: Any) -> Iterator[str]:
    """Every string and number inside a value, without the keys."""
    value = plain(value)
    if isinstance(value, str):
        if value:
            yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    elif isinstance(value, bool) or is_number(value):
        yield json.dumps(value)


def is_prose(text: str, words: int = 4) -> bool:
    """Tell running text from a label, an id, a date or a URL, by its number of words.

    A sentence's closing mark counts as two, and a character of a script without spaces as half.

    >>> [is_prose(text) for text in ("Who won?", "high school biology", "https://a.org/b")]
    [True, False, False]
    """
    sample = text[:_SAMPLE_CHARS]
    count: float = len(sample.split(None, words)) + 2 * text.endswith((".", "?", "!", "。", "？"))
    if count < words and not sample.isascii():
        count += len(UNSPACED.findall(sample)) / 2
    return count >= words and LETTER.search(text) is not None
