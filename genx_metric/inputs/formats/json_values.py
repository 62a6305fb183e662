"""Parsing and printing JSON without changing any value."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from genx_metric.errors import InputError
from genx_metric.inputs.files import File
from genx_metric.inputs.limits import Limits

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


class WrittenFloat(float):
    """A number that remembers its spelling, so that the ids 1.10 and 1.1 stay apart."""

    __slots__ = ("written",)
    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written
        return number


class Parsed(NamedTuple):
    value: Any
    line: int


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {key[:60]!r} is repeated in one object")
    return result


_DECODER = json.JSONDecoder(parse_float=WrittenFloat, object_pairs_hook=_object, strict=False)


def parse_values(text: str, source: File | str, line: int, limits: Limits) -> Iterator[Parsed]:
    """The JSON values that follow one another in `text`, which starts on `line`."""
    start = end = 0
    while (following := skip_space(text, end)) < len(text):
        line += line_ends(text, start, following)
        start = following
        try:
            value, end = decode(text, start, source, line, limits)
        except InputError:
            raise
        except ValueError as error:
            raise invalid(error, text, start, source, line) from error
        yield Parsed(value, line)


def skip_space(text: str, start: int) -> int:
    return _SPACE.match(text, start).end()  # type: ignore[union-attr]


def decode(
    text: str, start: int, source: File | str, line: int, limits: Limits, *, above: int = 0
) -> tuple[Any, int]:
    """The value at `start`, which has `above` levels around it, and its end.

    What is not JSON raises a `ValueError` for `invalid` to describe.
    """
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise _too_deep(source, line, limits) from None
    brackets = text.count("[", start, end) + text.count("{", start, end)
    if above + brackets > limits.json_depth and _is_deeper(value, limits.json_depth - above):
        raise _too_deep(source, line, limits)
    return value, end


def invalid(error: ValueError, text: str, start: int, source: File | str, line: int) -> InputError:
    """The error for a broken value that begins at `start`, on `line`."""
    position = min(getattr(error, "pos", start), len(text.rstrip()))
    near = text[max(position - 20, 0) : position + 20]
    return InputError(
        f"{source}, line {line + line_ends(text, start, position)}: this is not valid JSON "
        f"({getattr(error, 'msg', error)}, near {near!r}). Mend or remove the row."
    )


def dump(value: Any) -> str:
    """JSON with numbers as they were written. Raises `TypeError` for what JSON cannot hold."""
    if isinstance(value, WrittenFloat):
        return value.written
    if isinstance(value, dict):
        return "{" + ", ".join(f"{dump(str(k))}: {dump(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(dump, value)) + "]"
    # Lone surrogates become escapes, because UTF-8 cannot hold them.
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()


def line_ends(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) or text.count("\r", start, end)


def _is_deeper(value: Any, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    return any(isinstance(item, dict | list) for item in level)


def _too_deep(source: File | str, line: int, limits: Limits) -> InputError:
    return InputError(
        f"{source}, line {line}: the JSON is nested deeper than the limit of {limits.json_depth} "
        "levels. Save only the texts and their ids."
    )
