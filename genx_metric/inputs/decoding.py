"""A text file's encoding and its lines."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from genx_metric.errors import InputError, warn
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.streams import checked_chunks, unpacked

BOM = "\ufeff"
# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKED = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
_ERRORS = "surrogatepass"
_NOT_TEXT = re.compile(rb"%PDF-\d|PK\x03\x04|\xd0\xcf\x11\xe0|\x93NUMPY|\x89PNG|\xff\xd8\xff")
_ASCII = bytes(range(128))
_PIECE_CHARS = 2**20


@dataclass(frozen=True, slots=True)
class TextFile:
    path: Path
    limits: Limits
    encoding: str
    has_bom: bool
    has_line_feed: bool

    @classmethod
    def inspect(cls, path: Path, limits: Limits) -> Self:
        """Read the file through once, so that damage near its end is found before any work."""
        chunks = checked_chunks(path, limits)
        head = next(chunks, b"")
        if _NOT_TEXT.match(head) or head[257:263] in (b"ustar\0", b"ustar "):
            raise InputError(
                f"{path} is an archive or a binary file, not text. Unpack it, or save its texts "
                "as .txt, .jsonl or .csv."
            )
        marked = next((name for name in _MARKED if head.startswith(BOM.encode(name))), None)
        encoding = marked or _unmarked_utf16(head) or "utf-8"
        decoder = codecs.getincrementaldecoder(encoding)(_ERRORS)
        line_feeds = 0
        try:
            for chunk in chain([head], chunks, [b""]):
                line_feeds += decoder.decode(chunk, final=not chunk).count("\n")
        except UnicodeDecodeError as error:
            line_feeds += error.object[: error.start].decode(encoding, "replace").count("\n")
            if marked or encoding != "utf-8" or not _is_western(path, limits):
                raise InputError(
                    f"{path}, line {line_feeds + 1}: these bytes are not {encoding.upper()}, and "
                    "the file is damaged or in an encoding that cannot be told. Save it as UTF-8."
                ) from error
            warn(f"{path} is not UTF-8 and was read as Windows-1252. If it is not, save as UTF-8.")
            encoding = "cp1252"
            line_feeds = any(b"\n" in chunk for chunk in checked_chunks(path, limits))
        return cls(path, limits, encoding, bool(marked), bool(line_feeds))

    def lines(self, newline: str = "") -> Iterator[str]:
        """Lines with their ends: LF, CR LF and CR, or only `newline` if one is given."""
        most = self.limits.line_chars
        with self._open(newline) as text:
            for number, line in enumerate(iter(lambda: text.readline(most + 2), ""), 1):
                if len(line) > most and len(line.removesuffix("\n").removesuffix("\r")) > most:
                    raise InputError(
                        f"{self.path}, line {number}: the line is longer than the limit of "
                        f"{most:,} characters. Put each document on a line of its own."
                    )
                yield line

    def head(self, chars: int) -> str:
        with self._open("") as text:
            return text.read(chars)

    def pieces(self) -> Iterator[str]:
        with self._open("") as text:
            while piece := text.read(_PIECE_CHARS):
                yield piece

    def whole(self, most_chars: int) -> str:
        pieces, length = [], 0
        for piece in self.pieces():
            pieces.append(piece)
            length += len(piece)
            if length > most_chars:
                raise InputError(
                    f"{self.path} is read in one piece, and is longer than the limit of "
                    f"{most_chars:,} characters. Split it, or save it as JSON Lines."
                )
        return "".join(pieces)

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, _ERRORS)

    @contextmanager
    def _open(self, newline: str) -> Iterator[io.TextIOWrapper]:
        with unpacked(self.path) as stream:
            if self.has_bom:
                stream.read(len(self.encode(BOM)))
            with io.TextIOWrapper(stream, self.encoding, _ERRORS, newline) as text:
                yield text


def _unmarked_utf16(head: bytes) -> str | None:
    """UTF-16 shows as zeros in every other byte, at least in its spaces and line ends."""
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if len(head) % 2 or max(even, odd) < max(3, len(head) / 25, 8 * min(even, odd)):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _is_western(path: Path, limits: Limits) -> bool:
    """Whether a file that is not UTF-8 looks like Windows-1252: accents scattered among ASCII."""
    high = as_utf8 = in_runs = 0
    for chunk in checked_chunks(path, limits):
        if re.search(rb"[\x00\x81\x8d\x8f\x90\x9d]", chunk):
            return False
        high += len(chunk.translate(None, _ASCII))
        as_utf8 += len(chunk.decode("utf-8", "ignore").encode().translate(None, _ASCII))
        in_runs += sum(map(len, re.findall(rb"[\x80-\xff]{4,}", chunk)))
    return 4 * max(as_utf8, in_runs) < high
