"""A file's bytes, wherever it lies: on disk, at a URL, in a zip archive, or copied from a pipe.

They are decompressed within the limits, and the libraries' errors become ours.
"""

import io
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, Self, TypeVar

from genx_metric._utils.locations import Place, Url
from genx_metric.errors import GenxError, InputError, StorageError
from genx_metric.inputs.compression import DAMAGE, compression_in, decompressing
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.remote import RemoteBytes

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer
_Item = TypeVar("_Item")
CHUNK_BYTES = 2**20
_DAMAGE: tuple[type[Exception], ...] = (EOFError, UnicodeError, zipfile.BadZipFile, *DAMAGE)


@dataclass(eq=False, slots=True)
class File:
    name: str
    """What messages call it."""
    open: Callable[[], IO[bytes]]
    """Gives its stored bytes from the start, as often as it is called."""
    stored_size: Callable[[], int]
    endings: PurePath
    """A name whose endings tell its format."""
    path: Path | None = None
    archive: "ArchiveSize | None" = None
    is_piped: bool = False
    is_measured: bool = False
    """It is known to unpack within the limits."""
    url: Url | None = None
    head: bytes | None = None
    """Its first chunk, if `holding_head` has kept that."""

    def __str__(self) -> str:
        return self.name

    @property
    def place(self) -> Place | None:
        return self.path or self.url

    @classmethod
    def at(cls, path: Place, name: str | None = None) -> Self:
        """A file on disk or at a URL. `name` stands in for a path that says nothing."""
        if isinstance(path, Url):
            return cls._remote(path, name or str(path))

        def open_file() -> IO[bytes]:
            if path.exists() and not path.is_file():
                raise InputError(
                    f"{path} is a pipe or a device, which can be read only once. "
                    "Save it to a file first."
                )
            return path.open("rb")

        shown = name or str(path)
        return cls(shown, open_file, lambda: path.stat().st_size, PurePath(shown), path)

    @classmethod
    def _remote(cls, url: Url, name: str) -> Self:
        with reading(name, "a file"):
            content = RemoteBytes(url := url if url.known else url.asked())
        open_file, endings = partial(open_ranges, content.read, content.size), PurePath(url.path)
        return cls(name, open_file, lambda: content.size, endings, url=url)

    @classmethod
    def from_pipe(cls, pipe: IO[bytes], name: str, ending: str = "") -> Self:
        """Copy a pipe to a temporary file, which has no name and so cannot be left behind."""
        try:
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            shutil.copyfileobj(pipe, copy)
            copy.flush()
        except OSError as error:
            raise StorageError(
                f"Cannot copy {name} to {tempfile.gettempdir()}: {error.strerror or error}. "
                "Set TMPDIR to a folder with room, or name a file."
            ) from error
        size = copy.tell()

        def read(start: int, count: int) -> bytes:
            copy.seek(start)
            return copy.read(count)

        weakref.finalize(read, copy.close)
        if not size:
            raise InputError(f"Nothing came from {name}. Check the command that writes to it.")
        open_copy = partial(open_ranges, read, size)
        return cls(name, open_copy, lambda: size, PurePath(name + ending), is_piped=True)


@dataclass(slots=True)
class ArchiveSize:
    """What an archive's members unpack to, so that the limits hold for them together."""

    file: File
    total: int = 0
    sizes: dict[str, int] = field(default_factory=dict)

    def count(self, member: str, size: int) -> int:
        """Note that a member has at least this size, and give the total."""
        known = self.sizes.get(member, 0)
        self.sizes[member] = max(size, known)
        self.total += self.sizes[member] - known
        return self.total


class ReadProgress:
    """Follows how far a file has been read, in stored bytes."""

    def __init__(self, file: File) -> None:
        self._stream: IO[bytes] | None = None
        self._size, self._counted = file.stored_size(), 0

        def open_file() -> IO[bytes]:
            self._stream = file.open()
            return self._stream

        self.file = replace(file, open=open_file)

    def advance(self) -> int:
        """The bytes since the last call."""
        stream, before = self._stream, self._counted
        position = self._size if stream is None or stream.closed else stream.tell()
        self._counted = max(before, min(position, self._size))
        return self._counted - before


@contextmanager
def reading(source: File | Place | str, kind: str, *also: type[Exception]) -> Iterator[None]:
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
    if file.head is not None:
        return file.head
    with _unpacked(file) as (_, stream):
        return stream.read(CHUNK_BYTES)


def holding_head(file: File) -> File:
    """The file, for several looks at its start that open and unpack it only once."""
    return replace(file, head=head_of(file))


def checked_chunks(
    file: File, limits: Limits, advance: Callable[[int], object] | None = None
) -> Iterator[bytes]:
    """The unpacked bytes, refused as soon as they pass a limit. `advance` counts stored bytes."""
    if file.head:
        yield file.head
        yield from islice(checked_chunks(replace(file, head=None), limits, advance), 1, None)
        return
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


def grouped(
    items: Iterable[_Item], size_of: Callable[[_Item], int], size: int
) -> Iterator[list[_Item]]:
    """Lists of neighbouring chunks, each of which comes to about `size` bytes."""
    held, total = [], 0
    for item in items:
        held.append(item)
        total += size_of(item)
        if total >= size * 0.9:
            yield held
            held, total = [], 0
    if held:
        yield held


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


def open_ranges(read: Callable[[int, int], bytes], size: int) -> IO[bytes]:
    """A stream over a function that gives so many bytes from a position."""
    return io.BufferedReader(_Cursor(read, size))


class _Cursor(io.RawIOBase):
    """One of several readers of an open file, each with its own position."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if (position := (0, self._position, self._size)[whence] + offset) < 0:
            raise OSError("a position before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        data = self._read(self._position, len(view))
        view[: len(data)] = data
        self._position += len(data)
        return len(data)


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
