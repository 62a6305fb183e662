"""An index's folder: NumPy arrays named by their content, and a manifest that lists them.

Replacing the manifest is the one step that changes what the folder holds, so a reader sees the old
index or the new one, whenever a writer stops.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric.atomic import atomic_write
from genx_metric.errors import StorageError
from genx_metric.formats import damaged, seal, unseal
from genx_metric.search.strings import Arrays

FORMAT_VERSION = 1
MANIFEST = "genx-index.json"
REMEDY = "Build it again with Index.build and save, or with `genx index`."

_LOCK = ".genx-index.lock"
_OWN_FILE = re.compile(r"[a-z_]+\.[0-9a-f]{16}\.npy|\.[0-9a-f]{32}\.tmp")


def is_index_folder(source: object) -> bool:
    """Whether something names a saved index, whole or not."""
    if not isinstance(source, str | os.PathLike):
        return False
    try:
        names = (path.name for path in Path(source).expanduser().iterdir())
        return any(name == MANIFEST or (name.endswith(".npy") and _own(name)) for name in names)
    except (OSError, ValueError, RuntimeError):
        return False


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Refuse a folder that an index cannot be saved in, or that holds other things."""
    folder = Path(path).expanduser()
    try:
        existing = next(p for p in (folder, *folder.absolute().parents) if p.exists())
        names = [file.name for file in existing.iterdir() if existing is folder]
        if not os.access(existing, os.W_OK):
            raise PermissionError(f"{existing} is read-only")
    except OSError as error:
        raise _unwritable(folder, error) from error
    if MANIFEST not in names and not all(_own(name) or name.startswith(".") for name in names):
        raise StorageError(f"{folder} holds other files. Save the index in a new or empty folder.")
    return folder


def write_index(path: str | os.PathLike[str], arrays: Arrays, about: Mapping[str, Any]) -> None:
    """Save arrays and their description, in the place of any index that is there."""
    from filelock import FileLock

    folder = check_destination(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK):
            digests = {name: _digest(array) for name, array in arrays.items()}
            for name, array in arrays.items():
                _write_array(folder / _filename(name, digests[name]), array, digests[name])
            with atomic_write(folder / MANIFEST) as file:
                file.write(seal("index", FORMAT_VERSION, {**about, "arrays": digests}))
            wanted = {_filename(*pair) for pair in digests.items()}
            for stale in folder.iterdir():
                if _own(stale.name) and stale.name not in wanted:
                    with suppress(OSError):  # Windows keeps a file that is still mapped.
                        stale.unlink()
    except OSError as error:
        raise _unwritable(folder, error) from error


def read_index(path: str | os.PathLike[str]) -> tuple[Arrays, dict[str, Any]]:
    """Memory-map a saved index's arrays, having checked every byte, and give its description."""
    folder = Path(path).expanduser()
    while True:
        manifest = _read_manifest(folder)
        about = unseal("index", FORMAT_VERSION, manifest, folder, REMEDY)
        try:
            return {
                n: _read_array(folder, n, digest) for n, digest in about["arrays"].items()
            }, about
        except (KeyError, TypeError, AttributeError) as error:
            raise damaged("index", folder, "its manifest is malformed", REMEDY) from error
        except StorageError:
            if _read_manifest(folder) == manifest:  # Otherwise a writer has just replaced it.
                raise


def _read_manifest(folder: Path) -> bytes:
    try:
        return (folder / MANIFEST).read_bytes()
    except (OSError, ValueError) as error:
        raise StorageError(
            f"There is no saved index at {folder}: {MANIFEST} cannot be read. {REMEDY}"
        ) from error


def _write_array(path: Path, array: NDArray[Any], digest: str) -> None:
    with suppress(StorageError):
        _read_array(path.parent, path.name.split(".")[0], digest)
        return
    with atomic_write(path) as file:
        np.save(file, array, allow_pickle=False)


def _read_array(folder: Path, name: str, digest: str) -> NDArray[Any]:
    filename = _filename(name, digest)
    if not _own(filename):
        raise damaged("index", folder, "its manifest is malformed", REMEDY)
    try:
        array = np.asarray(np.load(folder / filename, mmap_mode="r", allow_pickle=False))
    except Exception as error:  # NumPy passes on the errors of the parsers that read its header.
        raise damaged("index", folder, f"{filename} is missing or cut off", REMEDY) from error
    if not array.flags.c_contiguous or _digest(array) != digest:
        raise damaged("index", folder, f"{filename} has changed", REMEDY)
    return array


def _digest(array: NDArray[Any]) -> str:
    digest = xxhash.xxh3_64(f"{array.dtype.str} {array.shape}".encode())
    digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _filename(name: str, digest: str) -> str:
    return f"{name}.{digest}.npy"


def _own(filename: str) -> bool:
    return _OWN_FILE.fullmatch(filename) is not None


def _unwritable(folder: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot save an index in {folder}: {error.strerror or error}. "
        "Choose a folder that you can write to, on a disk with room."
    )
