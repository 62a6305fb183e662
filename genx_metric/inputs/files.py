"""A file to read, wherever it lies: on disk, in a zip archive, or copied from a pipe."""

import io
import shutil
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, Self

from genx_metric.errors import InputError, StorageError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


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
    archive: "Tally | None" = None
    is_piped: bool = False
    is_measured: bool = False
    """It is known to unpack within the limits."""

    def __str__(self) -> str:
        return self.name

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> Self:
        """A file on disk. `name` stands in for a path that says nothing, as in a cache."""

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
class Tally:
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
