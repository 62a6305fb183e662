"""A JSON array of any size, an item at a time."""

from collections.abc import Iterator
from json import JSONDecodeError

from genx_metric.errors import InputError
from genx_metric.inputs.decoding import TextFile
from genx_metric.inputs.formats.json_values import Parsed, decode, invalid, line_ends, skip_space

# Cut off, a number still parses, and a word or an escape fails a few characters before the cut.
_MARGIN_CHARS = 32


class ArrayReader:
    """One pass over the array that a file starts with."""

    def __init__(self, file: TextFile) -> None:
        self._file, self._pieces = file, file.pieces()
        self._text, self._at, self._is_all_read = "", 0, False
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the file's end."""
        self._move_to(skip_space(self._text, self._at))
        while self._at == len(self._text) and not self._is_all_read:
            self._read_more()
            self._move_to(skip_space(self._text, self._at))
        return self._text[self._at : self._at + 1]

    def items(self) -> Iterator[Parsed]:
        """Each item, with the line that it starts on."""
        self._take("[")
        if self.peek() == "]":
            self._take("]")
            return
        yield self._item()
        while self._take(",]") == ",":
            yield self._item()

    def _take(self, marks: str) -> str:
        mark = self.peek()
        if not mark or mark not in marks:
            expected = f"Expecting {' or '.join(map(repr, marks))}"
            raise self._invalid(JSONDecodeError(expected, self._text, self._at))
        self._at += 1
        return mark

    def _item(self) -> Parsed:
        self.peek()
        line, source, limits = self.line, self._file.source, self._file.limits
        while True:
            try:
                value, end = decode(self._text, self._at, source, line, limits, above=1)
            except InputError:
                raise
            except ValueError as error:
                is_open = getattr(error, "msg", "").startswith("Unterminated string")
                if not self._may_go_on(len(self._text) if is_open else getattr(error, "pos", None)):
                    raise self._invalid(error) from error
            else:
                if not self._may_go_on(end):
                    self._move_to(end)
                    return Parsed(value, line)
            if len(self._text) - self._at > limits.line_chars + _MARGIN_CHARS:
                raise InputError(
                    f"{source}, line {line}: this item of the array is longer than the limit of "
                    f"{limits.line_chars:,} characters. Check its quotes, or split it."
                )
            self._read_more()

    def _may_go_on(self, position: int | None) -> bool:
        is_near_end = position is not None and position > len(self._text) - _MARGIN_CHARS
        return is_near_end and not self._is_all_read

    def _read_more(self) -> None:
        """At least double what is left, so that a long item is not parsed again for each piece."""
        parts = [self._text[self._at :]]
        missing = len(parts[0])
        while missing >= 0 and not self._is_all_read:
            parts.append(next(self._pieces, ""))
            missing -= len(parts[-1])
            self._is_all_read = not parts[-1]
        self._text, self._at = "".join(parts), 0

    def _move_to(self, position: int) -> None:
        self.line += line_ends(self._text, self._at, position)
        self._at = position

    def _invalid(self, error: ValueError) -> InputError:
        return invalid(error, self._text, self._at, self._file.source, self.line)
