"""One array of a saved index: a NumPy file that is named by its checksum."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.envelope import damaged
from genx_metric.errors import StorageError

REMEDY = "Build it again with Index.build and save, or with `genx index`."
ARRAY_FILE = re.compile(r"[a-z_]+\.[0-9a-f]{16}\.npy")

ALWAYS_CHECKED_BYTES = 2**26
_STAMPS = ".genx-checked.json"


def checksum(array: NDArray[Any]) -> str:
    """A digest of an array's type, shape and content."""
    digest = xxhash.xxh3_64(f"{array.dtype.str} {array.shape}".encode())
    digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def filename(name: str, digest: str) -> str:
    """The name of an array's file."""
    return f"{name}.{digest}.npy"


class ArrayFiles:
    """The arrays in one folder.

    Reading gigabytes at every opening would take too long. So a large file that has passed its
    check gets a stamp, and is checked again only once it has been written to, copied or replaced.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._old: Any = {}
        with suppress(OSError, ValueError, TypeError, RecursionError):
            self._old = dict(json.loads((folder / _STAMPS).read_bytes()))
        self._stamps: dict[str, list[int]] = {}

    def read(self, name: str, digest: str) -> NDArray[Any]:
        """An array, checked and memory-mapped."""
        file = filename(name, digest)
        if not ARRAY_FILE.fullmatch(file):
            raise damaged("index", self._folder, "its manifest is malformed", REMEDY)
        try:
            stamp = _stamp(self._folder / file)
            array = np.asarray(np.load(self._folder / file, mmap_mode="r", allow_pickle=False))
        except Exception as error:  # NumPy passes on the errors of the parsers of its header.
            raise damaged("index", self._folder, f"{file} is missing or cut off", REMEDY) from error
        large = array.nbytes > ALWAYS_CHECKED_BYTES
        stamped = large and self._old.get(file) == stamp
        if not (array.flags.c_contiguous and (stamped or checksum(array) == digest)):
            raise damaged("index", self._folder, f"{file} has changed", REMEDY)
        if large:
            self._stamps[file] = stamp
        return array

    def write(self, name: str, array: NDArray[Any], *, link: bool) -> str:
        """Save an array unless it is there already, and give its checksum.

        With `link`, a file that the array maps is shared, so that a disk need not hold two copies.
        """
        digest = checksum(array)
        path = self._folder / filename(name, digest)
        with suppress(StorageError):
            self.read(name, digest)
            return digest
        if not (link and _link(array, path)):
            with atomic_write(path, follow_link=False) as file:
                np.save(file, array, allow_pickle=False)
        if array.nbytes > ALWAYS_CHECKED_BYTES:
            self._stamps[path.name] = _stamp(path)
        return digest

    def keep_stamps(self) -> None:
        """Note which large files are known to be whole, if the folder can be written to."""
        if self._stamps != self._old:
            with (
                suppress(StorageError),
                atomic_write(self._folder / _STAMPS, follow_link=False) as file,
            ):
                file.write(json.dumps(self._stamps).encode())


def _link(array: NDArray[Any], path: Path) -> bool:
    whole = array.base
    if not (isinstance(whole, np.memmap) and whole.filename and whole.shape == array.shape):
        return False
    try:
        with Path(whole.filename).open("r+b") as file:
            os.fsync(file.fileno())
        os.link(whole.filename, path)
    except OSError:  # Not every file system has links.
        return False
    return True


def _stamp(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_size, found.st_mtime_ns, found.st_ino]
