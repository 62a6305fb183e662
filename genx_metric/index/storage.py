"""Saving and opening an index: NumPy arrays named by their checksums, and a manifest of them.

Replacing the manifest is the one step that changes what the folder holds, so a reader sees the old
index or the new one, whenever a writer stops.
"""

import json
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeGuard

import msgspec
import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.envelope import damaged, seal, unseal
from genx_metric._utils.locations import Place, Url, is_hub_name, locate
from genx_metric._utils.notes import Note, NoteKind
from genx_metric.backends import BackendName
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.config.options import Options, SearchOption
from genx_metric.encoders import EncoderInfo
from genx_metric.errors import EncoderError, StorageError
from genx_metric.index.baseline import corpus_baseline
from genx_metric.index.corpus import IndexedCorpus, IndexEncoder
from genx_metric.index.layout import FORMAT_VERSION, checksum, fit_together, upgrade
from genx_metric.inputs.fields import Turns
from genx_metric.results.storage import baseline_from_json

MANIFEST = "genx-index.json"
BUILD_FOLDER = ".genx-build"

Digests = Mapping[str, str]
"""The checksums of an index's arrays, which tell it from any other."""

_REMEDY = "Build it again with Index.build and save, or with `genx index`."
_ARRAY_FILE = re.compile(r"[a-z_]+\.[0-9a-f]{16}\.npy")
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, msgspec.ValidationError)
_LOCK = ".genx-index.lock"
_OWN_FILE = re.compile(
    rf"{_ARRAY_FILE.pattern}|\.[0-9a-f]{{32}}\.tmp|kept\.[0-9a-f]{{16}}\.sqlite(-journal)?"
)

ALWAYS_CHECKED_BYTES = 2**26
"""A larger file is checked once, and again if its size, time or inode differs from its stamp."""
_STAMPS = ".genx-checked.json"


class _Manifest(msgspec.Struct):
    fingerprint: str
    language: str
    search: SearchOption
    backend: BackendName
    encoder: EncoderInfo | None
    turns: Turns | None = None
    notes: tuple[tuple[str, NoteKind, str], ...] = ()
    """Each one's finding, kind and advice."""
    additions: tuple[str, ...] = ()
    is_decoded: bool = False


def is_index_folder(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether something names a saved index, whole or not."""
    if not isinstance(source, str | os.PathLike):
        return False
    if isinstance(place := locate(source), Url):
        return not (place.is_web or is_hub_name(place)) and (place / MANIFEST).exists()
    try:
        names = (path.name for path in place.expanduser().iterdir())
        return any(
            name in (MANIFEST, BUILD_FOLDER) or _ARRAY_FILE.fullmatch(name) for name in names
        )
    except (OSError, ValueError, RuntimeError):
        return False


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Refuse a folder that an index cannot be saved in, or that holds other things."""
    if not (isinstance(path, str | os.PathLike) and isinstance(folder := locate(path), Path)):
        raise StorageError(f"Cannot save an index in {str(path)!r:.80}. Name a folder.")
    folder = folder.expanduser().absolute()
    try:
        existing = next(p for p in (folder, *folder.parents) if p.exists())
        names = [file.name for file in existing.iterdir() if existing is folder]
        if not os.access(existing, os.W_OK):
            raise PermissionError(f"{existing} is read-only")
    except OSError as error:
        raise _unwritable(folder, error) from error
    refuse_other_files(folder, names)
    return folder


def refuse_other_files(folder: Place, names: Collection[str]) -> None:
    """Raise if a folder with these files has no index, and is not empty."""
    if MANIFEST not in names and not all(_OWN_FILE.fullmatch(n) or n[0] == "." for n in names):
        raise StorageError(f"{folder} holds other files. Save the index in a new or empty folder.")


def array_names(manifest: bytes, folder: Place) -> set[str]:
    """The files that a manifest lists."""
    about = unseal("index", FORMAT_VERSION, manifest, folder, _REMEDY)
    with suppress(*_MALFORMED):
        names = {_filename(*pair) for pair in about["arrays"].items()}
        if all(map(_ARRAY_FILE.fullmatch, names)):
            return names
    raise damaged("index", folder, "its manifest is malformed", _REMEDY)


def write_index(path: str | os.PathLike[str], corpus: IndexedCorpus, *, link: bool) -> Digests:
    """Save an index in the place of any that is there. `link` is for the files of its own build."""
    from filelock import FileLock

    folder = check_destination(path)
    # An index of an earlier format lacks these, and would make them again at every opening.
    arrays = {**corpus.arrays, **corpus.code_and_secrets()}
    if not corpus.baselines:
        with suppress(EncoderError):  # A sketch's needs the encoder, and saving must not.
            corpus_baseline(corpus, Options())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK):
            files = ArrayFiles(folder)
            digests = {name: files.write(name, a, link=link) for name, a in arrays.items()}
            about = {
                "fingerprint": corpus.fingerprint,
                "language": corpus.language,
                "encoder": corpus.encoder_info and asdict(corpus.encoder_info),
                "backend": corpus.backend_name,
                "search": corpus.search,
                "turns": corpus.turns,
                "notes": [(own.finding, own.kind, own.advice) for own in corpus.notes],
                "additions": corpus.additions,
                "is_decoded": corpus.is_decoded,
                "baselines": {key: own and asdict(own) for key, own in corpus.baselines.items()},
                "arrays": digests,
            }
            with atomic_write(folder / MANIFEST, follow_link=False) as file:
                file.write(seal("index", FORMAT_VERSION, about))
            files.keep_stamps()
            wanted = [_filename(*pair) for pair in digests.items()]
            if kept := _vector_cache_file(folder, digests):
                corpus.vector_cache.move_to(kept)
                wanted.append(kept.name)
            for stale in folder.iterdir():
                if _OWN_FILE.fullmatch(stale.name) and not stale.name.startswith(tuple(wanted)):
                    with suppress(OSError):  # Windows keeps a file that is still mapped.
                        stale.unlink()
    except OSError as error:
        raise _unwritable(folder, error) from error
    return digests


def read_index(path: str | os.PathLike[str]) -> tuple[IndexedCorpus, Digests]:
    """Check and memory-map a saved index of any version."""
    folder = Path(path).expanduser()
    while True:
        manifest = _read_manifest(folder)
        about = unseal("index", FORMAT_VERSION, manifest, folder, _REMEDY)
        try:
            return _open(folder, about)
        except StorageError:
            if _read_manifest(folder) == manifest:  # Otherwise a writer has just replaced it.
                raise
        except _MALFORMED as error:
            raise damaged("index", folder, "its manifest is malformed", _REMEDY) from error


def _open(folder: Path, about: dict[str, Any]) -> tuple[IndexedCorpus, Digests]:
    files, digests = ArrayFiles(folder), about["arrays"]
    arrays, about = upgrade({name: files.read(name, d) for name, d in digests.items()}, about)
    files.keep_stamps()
    saved = msgspec.convert(about, _Manifest)
    if not fit_together(arrays, saved.backend) or (saved.backend == "tfidf") == bool(saved.encoder):
        raise damaged("index", folder, "its arrays do not fit together", _REMEDY)
    return IndexedCorpus(
        arrays,
        saved.fingerprint,
        saved.language,
        saved.search,
        saved.backend,
        IndexEncoder(saved.encoder, arrays) if saved.encoder else None,
        VectorCache(_vector_cache_file(folder, digests)),
        {key: baseline_from_json(found) for key, found in about["baselines"].items()},
        saved.turns,
        tuple(Note(*parts) for parts in saved.notes),
        saved.additions,
        saved.is_decoded,
    ), digests


def _vector_cache_file(folder: Path, digests: Digests) -> Path | None:
    """Named after the sample's vectors, so that another encoder's are never taken for these."""
    if "sketch_table" not in digests:
        return None
    return folder.absolute() / f"kept.{digests['vectors']}.sqlite"


def _read_manifest(folder: Path) -> bytes:
    try:
        return (folder / MANIFEST).read_bytes()
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and os.access(folder / BUILD_FOLDER, os.F_OK):
            raise StorageError(
                f"The index at {folder} is not finished. Wait for its build, or if that has "
                "stopped, run it again: it goes on from its last shard."
            ) from error
        raise StorageError(
            f"There is no saved index at {folder}: {MANIFEST} cannot be read. {_REMEDY}"
        ) from error


def _unwritable(folder: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot save an index in {folder}: {error.strerror or error}. "
        "Choose a folder that you can write to, on a disk with room."
    )


def _filename(name: str, digest: str) -> str:
    """The name of an array's file."""
    return f"{name}.{digest}.npy"


class ArrayFiles:
    """Reads and writes the arrays in one folder.

    Reading gigabytes at every opening would take too long. So a large file that has passed its
    check gets a stamp, and is checked again only once it has been written to, copied or replaced.
    Delete the stamps' file to have every byte checked. A read-only copy is checked every time.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._old: Any = {}
        with suppress(OSError, ValueError, TypeError, RecursionError):
            self._old = dict(json.loads((folder / _STAMPS).read_bytes()))
        self._stamps: dict[str, list[int]] = {}

    def read(self, name: str, digest: str) -> NDArray[Any]:
        """An array, checked and memory-mapped."""
        file = _filename(name, digest)
        if not _ARRAY_FILE.fullmatch(file):
            raise damaged("index", self._folder, "its manifest is malformed", _REMEDY)
        try:
            stamp = _stamp(self._folder / file)
            array = np.asarray(np.load(self._folder / file, mmap_mode="r", allow_pickle=False))
        except Exception as error:  # NumPy passes on the errors of the parsers of its header.
            raise damaged(
                "index", self._folder, f"{file} is missing or cut off", _REMEDY
            ) from error
        large = array.nbytes > ALWAYS_CHECKED_BYTES
        stamped = large and self._old.get(file) == stamp
        if not (array.flags.c_contiguous and (stamped or checksum(array) == digest)):
            raise damaged("index", self._folder, f"{file} has changed", _REMEDY)
        if large:
            self._stamps[file] = stamp
        return array

    def write(self, name: str, array: NDArray[Any], *, link: bool) -> str:
        """Save an array unless it is there already, and give its checksum.

        With `link`, a file that the array maps is shared, so that a disk need not hold two copies.
        """
        digest = checksum(array)
        path = self._folder / _filename(name, digest)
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
