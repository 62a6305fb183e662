"""A file's bytes, decompressed within the limits, and library errors turned into ours."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from genx_metric.errors import GenxError, InputError
from genx_metric.inputs.compression import DAMAGE, compression_in, decompressing
from genx_metric.inputs.files import File
from genx_metric.inputs.limits import Limits

CHUNK_BYTES = 2**20
_DAMAGE: tuple[type[Exception], ...] = (EOFError, UnicodeError, zipfile.BadZipFile, *DAMAGE)


@contextmanager
def reading(source: File | Path | str, kind: str, *also: type[Exception]) -> Iterator[None]:
    """Report a failure to read `source` as an `InputError`."""
    kinds: tuple[type[Exception], ...] = (OSError, *_DAMAGE, *also)
    try:
        yield
    except GenxError:
        raise
    except kinds as error:
        if isinstance(error, PermissionError | FileNotFoundError):
            raise InputError(
                f"Cannot read {error.filename or source}: {error.strerror or error}. "
                "Check that it is there and that you may read it."
            ) from error
        raise InputError(
            f"Cannot read {source} as {kind} ({str(error).strip()[:200]!r}). "
            "It may be damaged or cut short: save or download it again."
        ) from error


def compression_of(file: File) -> str | None:
    with reading(file, "a file"), file.open() as stored:
        return compression_in(stored.read(10))


def stored_chunks(file: File) -> Iterator[bytes]:
    """The bytes as they are stored, compressed or not."""
    with reading(file, "a file"), file.open() as stored:
        while chunk := stored.read(CHUNK_BYTES):
            yield chunk


def head_of(file: File) -> bytes:
    """The first unpacked bytes."""
    with _unpacked(file) as (_, stream):
        return stream.read(CHUNK_BYTES)


def checked_chunks(
    file: File, limits: Limits, advance: Callable[[int], object] | None = None
) -> Iterator[bytes]:
    """The unpacked bytes, refused as soon as they pass a limit. `advance` counts stored bytes."""
    size = position = 0
    with _unpacked(file) as (stored, stream):
        check_size(file, file.stored_size(), limits.unpacked_bytes, limits)
        while chunk := stream.read(CHUNK_BYTES):
            size += len(chunk)
            check_size(file, size, limits.unpacked_bytes, limits)
            packed, position = stored.tell() - position, stored.tell()
            if len(chunk) == CHUNK_BYTES > packed * limits.expansion and not file.is_measured:
                _measure(file, limits)
            if advance:
                advance(packed)
            yield chunk


def seekable(file: File, limits: Limits) -> IO[bytes]:
    """An open file for a library that seeks. A compressed one is unpacked into memory."""
    if file.archive is None and compression_of(file) is None:
        return file.open()
    buffer = io.BytesIO()
    for chunk in checked_chunks(file, limits):
        buffer.write(chunk)
        check_size(file, buffer.tell(), limits.loaded_bytes, limits)
    buffer.seek(0)
    return buffer


def check_size(file: File, size: int, most: int, limits: Limits, *, packed: bool = True) -> None:
    most = min(most, limits.unpacked_bytes)
    if size > most:
        raise InputError(
            f"{file} holds more than the limit of {most:,} bytes, unpacked. "
            "Split it into smaller files."
        )
    if packed and limits.expands_too_far(size, file.stored_size()):
        raise InputError(
            f"{file} unpacks to more than {limits.expansion:,} times its size, which is the "
            "limit. If it is what you expect, save it without compression."
        )
    if file.archive:
        total = file.archive.count(file.name, size)
        check_size(file.archive.file, total, limits.unpacked_bytes, limits, packed=packed)


def _measure(file: File, limits: Limits) -> None:
    """Unpack a file that swells like a bomb to its end, before millions of rows are made of it."""
    size = 0
    with _unpacked(file) as (_, stream):
        while chunk := stream.read(CHUNK_BYTES):
            size += len(chunk)
            check_size(file, size, limits.unpacked_bytes, limits)
    file.is_measured = True


@contextmanager
def _unpacked(file: File) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The stored bytes, and the stream that unpacks them."""
    compression = compression_of(file)
    with (
        reading(file, f"{compression} data" if compression else "text"),
        file.open() as stored,
        decompressing(stored, compression) as stream,
    ):
        yield stored, stream
