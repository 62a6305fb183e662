"""A file's bytes, decompressed, and library errors turned into ours."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from genx_metric.errors import GenxError, InputError
from genx_metric.inputs.limits import Limits

COMPRESSION_ENDINGS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".bz2": "bz2",
    ".xz": "xz",
}
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
}
_CHUNK_BYTES = 2**20


@contextmanager
def reading(path: Path, kind: str, *also: type[Exception]) -> Iterator[None]:
    """Report a failure to read `path` as an `InputError`."""
    kinds: tuple[type[Exception], ...]
    kinds = (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, *also)
    try:
        yield
    except GenxError:
        raise
    except kinds as error:
        if isinstance(error, PermissionError | FileNotFoundError):
            raise InputError(
                f"Cannot read {error.filename or path}: {error.strerror or error}. "
                "Check that it is there and that you may read it."
            ) from error
        raise InputError(
            f"Cannot read {path} as {kind} ({str(error).strip()[:200]!r}). "
            "It may be damaged or cut short: save or download it again."
        ) from error


def compression_of(path: Path) -> str | None:
    """Told from the first bytes, because browsers unpack downloads and keep their names."""
    if path.exists() and not path.is_file():
        raise InputError(
            f"{path} is a pipe or a device, which can be read only once. Save it to a file first."
        )
    with reading(path, "a file"), path.open("rb") as file:
        head = file.read(10)
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head)), None)


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    compression = compression_of(path)
    with (
        reading(path, f"{compression} data" if compression else "text"),
        path.open("rb") as file,
        compressed(file, compression, "rb") as stream,
    ):
        yield stream


def compressed(file: Any, compression: str | None, mode: str) -> Any:
    """`file` behind a compressor or decompressor. Closing that leaves `file` open."""
    if compression == "gzip":
        return gzip.GzipFile("", mode, compresslevel=6, fileobj=file, mtime=0)
    if compression in ("bz2", "xz"):
        return (bz2 if compression == "bz2" else lzma).open(file, mode)
    if compression == "zstd":
        import pyarrow

        kind = pyarrow.CompressedInputStream if mode == "rb" else pyarrow.CompressedOutputStream
        return kind(_Borrowed(file), "zstd")
    return io.BufferedReader(_Borrowed(file)) if mode == "rb" else _Borrowed(file)


def checked_chunks(path: Path, limits: Limits) -> Iterator[bytes]:
    """The unpacked bytes, refused as soon as they pass a limit."""
    size = 0
    with unpacked(path) as stream:
        check_size(path, path.stat().st_size, limits.unpacked_bytes, limits)
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            check_size(path, size, limits.unpacked_bytes, limits)
            yield chunk


def seekable(path: Path, limits: Limits) -> Any:
    """An open file for a library that seeks. A compressed one is unpacked into memory."""
    if compression_of(path) is None:
        return path.open("rb")
    buffer = io.BytesIO()
    for chunk in checked_chunks(path, limits):
        buffer.write(chunk)
        check_size(path, buffer.tell(), limits.loaded_bytes, limits)
    buffer.seek(0)
    return buffer


def check_size(path: Path, size: int, most: int, limits: Limits, *, packed: bool = True) -> None:
    most = min(most, limits.unpacked_bytes)
    if size > most:
        raise InputError(
            f"{path} holds more than the limit of {most:,} bytes, unpacked. "
            "Split it into smaller files."
        )
    if packed and limits.expands_too_far(size, path.stat().st_size):
        raise InputError(
            f"{path} unpacks to more than {limits.expansion:,} times its size, which is the "
            "limit. If it is what you expect, save it without compression."
        )


class _Borrowed(io.RawIOBase):
    """A view of a file that does not close it."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return self._file.readable()

    def writable(self) -> bool:
        return self._file.writable()

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(buffer)

    def write(self, data: Any) -> int:
        return self._file.write(data)
