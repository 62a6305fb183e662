"""Which folder a build works in, who else may use it, and what is left of it afterwards."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from genx_metric._utils.locations import Url, locate
from genx_metric._utils.progress import notify
from genx_metric.errors import InputError, StorageError
from genx_metric.index.shards import Shard, key_of
from genx_metric.index.storage import BUILD_FOLDER
from genx_metric.runtime.journal import Workspace

SMALL_BASE = 2**20
"""An addition of one shard to an index of less text than this, in bytes, is built in memory."""

BUILDS = "builds"
"""The cache's folder for unfinished builds that have no output."""
SCANS = "scans"
"""The cache's folder for the journals of unfinished scans."""
MATCHERS = "matchers"
"""The cache's folder for benchmarks that are prepared for the leak matcher."""

_ADD_FOLDER = ".genx-add"
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)
_RESUME = "The finished shards are kept: make room, and run the same build again to go on."


def cache_folder() -> Path:
    """`GENX_CACHE`, or a folder beside the other Hugging Face caches."""
    if chosen := os.environ.get("GENX_CACHE"):
        if isinstance(folder := locate(chosen), Url):
            raise InputError(f"GENX_CACHE is {folder}. Set it to a folder on this machine.")
        return folder.expanduser()
    from huggingface_hub.constants import HF_HOME

    return Path(HF_HOME) / "genx"


@contextmanager
def workspace_for(
    shards: Iterator[Shard], key: str | None, output: Path | None, base_size: int | None = None
) -> Iterator[tuple[Iterator[Shard], Workspace]]:
    """The shards again, and where to build them, or to add them to `base_size` bytes of text.

    A small corpus is built in memory. A larger one is built in the `output`, or else in the cache
    if there is a `key` to find it by again, or else in a temporary folder. The arrays that are
    mapped from there outlive their files' names.
    """
    first = list(islice(shards, 2))
    shards, small = chain(first, shards), len(first) < 2 and (base_size or 0) < SMALL_BASE
    with ExitStack() as stack:
        folder = None
        if output and (not small or output.exists()):
            stack.enter_context(output_lock(output))
            # An addition leaves the work of a stopped build alone.
            name = BUILD_FOLDER if base_size is None else _ADD_FOLDER
            folder = stack.enter_context(_resumable(output / name))
        elif not small and key and (builds := _builds_folder()):
            folder = builds / key_of(key, first[0].key)
            stack.enter_context(_resumable(folder, lock=True))
        elif not small:
            folder = stack.enter_context(_temporary())
        yield shards, Workspace(None if small else folder)


@contextmanager
def output_lock(output: Path) -> Iterator[None]:
    """Be the only one who builds in, or adds to, an index's folder. It may be taken twice."""
    with ExitStack() as stack:
        with _explained(output, _RESUME):
            stack.enter_context(folder_lock(output / BUILD_FOLDER))
        yield


def _builds_folder() -> Path | None:
    with suppress(OSError):
        (builds := cache_folder().absolute() / BUILDS).mkdir(parents=True, exist_ok=True)
        return builds if os.access(builds, os.W_OK) else None
    return None


@contextmanager
def _resumable(folder: Path, *, lock: bool = False) -> Iterator[Path]:
    with _explained(folder, _RESUME), folder_lock(folder) if lock else nullcontext():
        try:
            yield folder
        except InputError:  # Bad input is mended before the next run, and splitting is soon redone.
            if not (folder / "vectors").exists():
                shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)  # Windows keeps a file that is still mapped.


@contextmanager
def _temporary() -> Iterator[Path]:
    with (
        TemporaryDirectory(prefix="genx-", ignore_cleanup_errors=True) as name,
        _explained(Path(name), "Set TMPDIR to a folder with room, or use `genx index`."),
    ):
        yield Path(name)


@contextmanager
def _explained(folder: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # An encoder or a data set may raise an OSError of its own, as when a connection breaks.
        named = error.filename is not None and str(error.filename).startswith(str(folder))
        if not (named or error.errno in _DISK_FAULTS):
            raise
        if error.errno not in _DISK_FAULTS:
            remedy = "Choose a folder that you can write to, and leave it in place meanwhile."
        raise StorageError(
            f"Cannot write the index's shards in {folder}: {error.strerror or error}. {remedy}"
        ) from error


def lock_file(folder: Path) -> Path:
    """The file that whoever builds in a folder holds a lock on."""
    return folder.absolute().with_name(folder.name + ".lock")


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Wait until no other process builds in a folder."""
    from filelock import FileLock, Timeout

    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file(folder), is_singleton=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(timeout=2))
        except Timeout:
            notify(f"Waiting for another process that is at work in {folder.parent}")
            stack.enter_context(lock.acquire())
        yield
