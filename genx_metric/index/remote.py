"""An index at a URL. Its arrays are memory-mapped, so it is built and read in the cache folder.

Arrays are named by their checksums, so only those that the other side lacks are copied. As on disk,
the manifest comes last.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from genx_metric._utils.atomic import atomic_upload, atomic_write, writing
from genx_metric._utils.locations import Url, locate
from genx_metric.errors import StorageError
from genx_metric.index.folders import cache_folder, folder_lock, output_lock
from genx_metric.index.shards import key_of
from genx_metric.index.storage import (
    MANIFEST,
    array_names,
    check_destination,
    read_index,
    refuse_other_files,
)
from genx_metric.inputs.files import File, stored_chunks
from genx_metric.inputs.guard import guard_output
from genx_metric.inputs.output_folder import written_meanwhile


def local_folder(path: str | os.PathLike[str]) -> Path:
    """An index's own folder, or that of its copy."""
    place = locate(path)
    return cache_folder() / key_of("url", str(place)) if isinstance(place, Url) else place


def index_lock(path: str | os.PathLike[str]) -> AbstractContextManager[None]:
    """Be the only one on this machine who writes an index."""
    lock = folder_lock if isinstance(locate(path), Url) else output_lock
    return lock(check_destination(local_folder(path)))


@contextmanager
def opening(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a folder on this machine that has the index."""
    folder = local_folder(path).expanduser()
    if isinstance(url := locate(path), Path):
        yield folder
        return
    with writing(folder), folder_lock(folder):
        if (manifest := _manifest(url)) is None:
            raise StorageError(f"There is no saved index at {url}. Build one with `genx index`.")
        _download(url, folder, manifest)
        yield folder


@contextmanager
def saving(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a folder on this machine to save an index in. It has the one that will be replaced."""
    if not (isinstance(path, str | os.PathLike) and isinstance(url := locate(path), Url)):
        yield check_destination(path)
        return
    guard_output(url, [], is_folder=True)
    folder = local_folder(url)
    with index_lock(url):
        present, before = url.files() if url.exists() else {}, _manifest(url)
        refuse_other_files(url, present)
        (folder / MANIFEST).unlink(missing_ok=True)
        whole = set()
        with suppress(StorageError):  # A damaged index is replaced too.
            whole = _download(url, folder, before) if before else set()
        yield folder
        names = array_names((folder / MANIFEST).read_bytes(), folder)
        for name in names - (whole & present.keys()):
            atomic_upload(folder / name, url / name)
        if _manifest(url) != before:
            raise written_meanwhile(url)
        atomic_upload(folder / MANIFEST, url / MANIFEST)
        for name in whole - names:
            with suppress(FileNotFoundError):
                (url / name).unlink()


def _manifest(url: Url) -> bytes | None:
    with suppress(FileNotFoundError):
        return (url / MANIFEST).read_bytes()
    return None


def _download(url: Url, folder: Path, manifest: bytes) -> set[str]:
    """Make the folder a whole copy, and give the names of its arrays."""
    names = array_names(manifest, url)
    for stale in folder.glob("*.npy"):
        if stale.name not in names:
            stale.unlink()
    for name in names:
        if not (folder / name).exists() and (url / name).exists():
            with atomic_write(folder / name) as file:
                file.writelines(stored_chunks(File.at(url / name)))
    with atomic_write(folder / MANIFEST) as file:
        file.write(manifest)
    try:
        read_index(folder)
    except StorageError as error:
        for name in (MANIFEST, *names):  # The next run fetches them again.
            (folder / name).unlink(missing_ok=True)
        raise StorageError(str(error).replace(str(folder), str(url))) from error
    return names
