"""gzip, zstd, bzip2 and xz, as streams."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import IO, TYPE_CHECKING, BinaryIO, Protocol, cast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

try:
    from isal import igzip, igzip_lib
except ImportError:  # ISA-L is built for x86 and ARM only.
    igzip = igzip_lib = None  # type: ignore[assignment]

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

COMPRESSION_ENDINGS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".bz2": "bz2",
    ".xz": "xz",
}
# The stubs of isal declare its error class as an instance.
_ISAL_ERRORS = cast("list[type[Exception]]", [igzip_lib.IsalError] if igzip else [])
DAMAGE: tuple[type[Exception], ...] = (zlib.error, lzma.LZMAError, zstd.ZstdError, *_ISAL_ERRORS)
"""What decompressors raise, besides `OSError` and `EOFError`."""
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
}
_PACKED_BYTES = 2**13
_USUAL_EXPANSION = 16
_WINDOW = zstd.DecompressionParameter.window_log_max


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


_DECOMPRESSORS: dict[str, Callable[[], _Decompressor]] = {
    "gzip": lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
    "bz2": bz2.BZ2Decompressor,
    "xz": lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ),
    # The largest window, which `zstd --long=31` needs.
    "zstd": lambda: zstd.ZstdDecompressor(options={_WINDOW: _WINDOW.bounds()[1]}),
}


def compression_in(head: bytes) -> str | None:
    """Told from the first bytes, because browsers unpack downloads and keep their names."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head)), None)


def decompressing(file: IO[bytes], compression: str | None) -> IO[bytes]:
    """`file` behind a decompressor."""
    if compression == "gzip" and not igzip:
        return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    return io.BufferedReader(_Streams(file, _DECOMPRESSORS[compression])) if compression else file


def compressing(file: IO[bytes], compression: str | None) -> AbstractContextManager[BinaryIO]:
    """`file` behind a compressor. Leaving the context leaves `file` open."""
    stream: object = nullcontext(file)
    if compression == "gzip":
        stream = gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
    elif compression == "zstd":
        stream = zstd.open(file, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
    elif compression:
        stream = (bz2.BZ2File if compression == "bz2" else lzma.LZMAFile)(file, "wb")
    return cast(AbstractContextManager[BinaryIO], stream)


def compress(data: bytes, compression: str) -> bytes:
    """One whole stream, which may follow others in a file. The GIL is released meanwhile."""
    if compression == "gzip" and igzip:  # Ten times as fast as zlib's level 6, an eighth larger.
        return igzip.compress(data, 2, mtime=0)
    with compressing(packed := io.BytesIO(), compression) as stream:
        stream.write(data)
    return packed.getvalue()


class _Streams(io.RawIOBase):
    """Every stream of a file, with zeros allowed between them and nothing else.

    `bz2.open` and `lzma.open` stop without a word at padding or at a damaged later stream.
    """

    def __init__(self, file: IO[bytes], new: Callable[[], _Decompressor]) -> None:
        self._file, self._new, self._stream = file, new, new()
        self._read = self._unpacked = self._most_wanted = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view, data = memoryview(buffer), b""
        self._most_wanted = max(self._most_wanted, len(view))
        while not data:
            packed = b""
            if self._stream.eof:
                if not (packed := self._after_padding()):
                    return 0
                self._stream = self._new()
            elif self._stream.needs_input and not (packed := self._more()):
                raise EOFError("the file ends inside a compressed stream")
            data = self._stream.decompress(packed, len(view))
        view[: len(data)] = data
        self._unpacked += len(data)
        return len(data)

    def _more(self) -> bytes:
        """Little is read ahead of data that swells, so that the position shows a bomb early."""
        is_usual = self._unpacked < _USUAL_EXPANSION * self._read
        packed = self._file.read(
            max(_PACKED_BYTES, is_usual * self._most_wanted // _USUAL_EXPANSION)
        )
        # Halved, so that the latest data counts most.
        self._read, self._unpacked = self._read // 2 + len(packed), self._unpacked // 2
        return packed

    def _after_padding(self) -> bytes:
        packed = self._stream.unused_data.lstrip(b"\0")
        while not packed and (more := self._file.read(_PACKED_BYTES)):
            packed = more.lstrip(b"\0")
        return packed
