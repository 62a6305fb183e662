"""Text files: their encoding, their lines, and the format that has a document a line.

In hard-wrapped prose, a document is a paragraph.

Text may be UTF-8, UTF-16, UTF-32 with a byte-order mark, or Windows-1252, which is noted. Lines end
in LF, CR LF or CR. In plain text that has LFs, a lone CR is part of the document.
"""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, Self

from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.inputs.files import File, checked_chunks, head_of
from genx_metric.inputs.formats.wrapped import SAMPLE_CHARS, Wrapping, find_wrapping, paragraphs
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.table import Row, Table

BOM = "\ufeff"
# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKED = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
_KEEP_SURROGATES = "surrogatepass"
_NOT_TEXT = re.compile(rb"%PDF-\d|\xd0\xcf\x11\xe0|\x93NUMPY|\x89PNG|\xff\xd8\xff")
_ASCII = bytes(range(128))
Keep = Callable[[int], bool]
"""Says whether a row stays. Writers ask once for every row, in order."""


@dataclass(slots=True)
class TextFile:
    source: File
    limits: Limits
    encoding: str
    """It turns from UTF-8 to Windows-1252 when reading comes to bytes that show it."""
    has_bom: bool

    @classmethod
    def inspect(cls, source: File, limits: Limits) -> Self:
        """Tell the encoding from the file's start."""
        head = head_of(source)
        if head.startswith(b"PK\x03\x04") or head[257:263] in (b"ustar\0", b"ustar "):
            raise InputError(
                f"{source} is an archive, not text. Unpack it, or save its texts as .txt, .jsonl "
                "or .csv."
            )
        if _NOT_TEXT.match(head):
            raise InputError(
                f"{source} is a binary file, not text. Save its texts as .txt, .jsonl or .csv."
            )
        marked = next((name for name in _MARKED if head.startswith(BOM.encode(name))), None)
        file = cls(source, limits, marked or _unmarked_utf16(head) or "utf-8", bool(marked))
        file.head(1)  # So that bytes which are no text are not blamed on the format.
        return file

    def has_line_feed(self) -> bool:
        return any("\n" in piece for piece in self.pieces())

    def wrapping(self) -> Wrapping | None:
        """How the text is wrapped, if that is certain. A doubt is noted too."""
        if (found := find_wrapping(self.head(SAMPLE_CHARS))) is None:
            return None
        prose = f"prose wrapped at about {found.width} columns"
        if found.is_certain:
            finding = f"{self.source} is {prose}, so each paragraph was read as one row."
            note(Note(finding, "caveat", "If each line is a row, save them as JSON Lines."))
            return found
        finding = f"{self.source} may be {prose}, and text that spans lines was not checked."
        advice = "Put each paragraph on one line, or save its rows as JSON Lines."
        note(Note(finding, "unread", advice))
        return None

    def lines(self, newline: str = "") -> Iterator[str]:
        """Lines with their ends: LF, CR LF and CR, or only LF if that is `newline`."""
        most, number, length = self.limits.line_chars, 0, 0
        ends = newline or ("\n", "\r")
        unfinished: list[str] = []
        for piece in self.pieces():
            for line in io.StringIO(piece, newline):
                length += len(line)
                if length > most and length - len(line) + len(line.rstrip("\r\n")) > most:
                    raise InputError(
                        f"{self.source}, line {number + 1}: the line is longer than the limit of "
                        f"{most:,} characters. Put each document on a line of its own."
                    )
                unfinished.append(line)
                if line.endswith(ends):
                    yield "".join(unfinished)
                    number, length, unfinished = number + 1, 0, []
        if unfinished:
            yield "".join(unfinished)

    def head(self, chars: int) -> str:
        return next(self.pieces(), "")[:chars]

    def pieces(self) -> Iterator[str]:
        """The text in pieces, none of which is empty or ends between a CR and its LF."""
        decoder = codecs.getincrementaldecoder(self.encoding)(_KEEP_SURROGATES)
        skipped, line_feeds, held = int(self.has_bom), 0, ""
        for chunk in chain(checked_chunks(self.source, self.limits), [b""]):
            try:
                text = decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                self._turn_western(error, line_feeds)
                text = (decoder.getstate()[0] + chunk).decode(self.encoding)
                decoder = codecs.getincrementaldecoder(self.encoding)(_KEEP_SURROGATES)
            line_feeds += text.count("\n")
            text, skipped = held + text[skipped:], 0
            held = "\r" if chunk and text.endswith("\r") else ""
            if text := text.removesuffix(held):
                yield text

    def whole(self, most_chars: int) -> str:
        pieces, length = [], 0
        for piece in self.pieces():
            pieces.append(piece)
            length += len(piece)
            if length > most_chars:
                raise InputError(
                    f"{self.source} is read in one piece, and is longer than the limit of "
                    f"{most_chars:,} characters. Split it, or save it as JSON Lines."
                )
        return "".join(pieces)

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, _KEEP_SURROGATES)

    def _turn_western(self, error: UnicodeDecodeError, line_feeds: int) -> None:
        if self.encoding == "cp1252" and error.encoding == "utf-8":
            return  # Another pass over the file came here first.
        if self.has_bom or self.encoding != "utf-8" or not _is_western(self.source, self.limits):
            line_feeds += error.object[: error.start].decode(self.encoding, "replace").count("\n")
            raise InputError(
                f"{self.source}, line {line_feeds + 1}: these bytes are not "
                f"{self.encoding.upper()}, and the file is damaged or in an encoding that cannot "
                "be told. Save it as UTF-8."
            ) from error
        finding = f"{self.source} is not UTF-8 and was read as Windows-1252."
        note(Note(finding, "caveat", "If it is not, save as UTF-8."))
        self.encoding = "cp1252"


def read(source: File, limits: Limits, *, by_line: bool = False) -> Table:
    file = TextFile.inspect(source, limits)
    return Table(str(source), lambda _: _line_rows(file) if by_line else _rows(file))


def write(source: File, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    file = TextFile.inspect(source, limits)
    copy_lines(file, _rows(file), keep, output, _line_end(file))


def copy_lines(
    file: TextFile, rows: Iterable[Row], keep: Keep, output: BinaryIO, newline: str = ""
) -> None:
    """Copy a file byte for byte, but for the lines of the rows that go."""
    dropped = {line for number, row in enumerate(rows) if not keep(number) for line in row.lines}
    # Reading the rows has settled the encoding.
    output.write(file.encode(BOM * file.has_bom))
    for number, line in enumerate(file.lines(newline), 1):
        if number not in dropped:
            output.write(file.encode(line))


def _unmarked_utf16(head: bytes) -> str | None:
    """UTF-16 shows as zeros in every other byte, at least in its spaces and line ends."""
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if len(head) % 2 or max(even, odd) < max(3, len(head) / 25, 8 * min(even, odd)):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _is_western(source: File, limits: Limits) -> bool:
    """Whether a file that is not UTF-8 looks like Windows-1252: accents scattered among ASCII."""
    high = as_utf8 = in_runs = 0
    for chunk in checked_chunks(source, limits):
        if re.search(rb"[\x00\x81\x8d\x8f\x90\x9d]", chunk):
            return False
        high += len(chunk.translate(None, _ASCII))
        as_utf8 += len(chunk.decode("utf-8", "ignore").encode().translate(None, _ASCII))
        in_runs += sum(map(len, re.findall(rb"[\x80-\xff]{4,}", chunk)))
    return 4 * max(as_utf8, in_runs) < high


def _line_end(file: TextFile) -> str:
    # Models emit stray carriage returns, and ending a line at one would shift every later row.
    return "\n" if file.has_line_feed() else ""


def _rows(file: TextFile) -> Iterator[Row]:
    if (wrapping := file.wrapping()) is None:
        yield from _line_rows(file)
        return
    for text, lines in paragraphs(file.lines(_line_end(file)), wrapping):
        yield Row(text, f"{file.source}, line {lines[0]}", lines)


def _line_rows(file: TextFile) -> Iterator[Row]:
    is_noted = False
    for number, line in enumerate(file.lines(_line_end(file)), 1):
        text, place = line.rstrip("\r\n"), f"{file.source}, line {number}"
        if "\r" in text and not is_noted:
            is_noted = True
            finding = f"{place}: a carriage return inside the line was kept as part of its text."
            advice = "If it should end a document, save the file with one kind of line end."
            note(Note(finding, "caveat", advice))
        yield Row(text, place, range(number, number + 1))
