"""Writing a file or a folder so that readers see all of it or none of it."""

import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path, PurePath
from typing import BinaryIO

from genx_metric._utils.locations import Url, locate
from genx_metric.errors import GenxError, StorageError

# "genx" in hexadecimal, so that no other program's temporary file is taken for ours.
_DRAFT_PREFIX = ".67656e78"
_DRAFTS = f"{_DRAFT_PREFIX}{'[0-9a-f]' * 24}.tmp"


@contextmanager
def atomic_write(
    path: str | os.PathLike[str], *, follow_link: bool = True, tidy: bool = True
) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block ends without error.

    A file that is there passes on its permissions. A symbolic link stays, and its target is
    written, unless `follow_link` is false. For a URL, the file is made here and then uploaded.
    Whoever writes many files in one folder turns `tidy` off, and calls `remove_abandoned` once.
    """
    if isinstance(place := locate(path), Url):
        with scratch(is_folder=False) as draft:
            with draft.open("wb") as file:
                yield file
            atomic_upload(draft, place)
        return
    with writing(path):
        given = place.expanduser()
        target = Path(os.path.realpath(given)) if follow_link else given
        if target.exists() and not target.is_file():
            raise OSError("it is a folder or a device, not a file")
        if tidy:
            remove_abandoned(target.parent)
        with _draft(target, is_folder=False) as draft:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            inherit(target, draft)
            draft.replace(target)


def atomic_upload(file: Path, url: Url) -> None:
    """Copy a file to a URL, where it has its final name only once it is whole."""
    with writing(url):
        if url.is_web:
            raise StorageError(f"Cannot write {url}: a web server takes no files. Name a bucket.")
        if url.is_in_bucket:
            url.upload(file)
            return
        draft = url.parent / _draft_name()
        try:
            draft.upload(file)
            draft.replace(url)
        except BaseException:
            with suppress(OSError, GenxError):
                draft.unlink()
            raise


@contextmanager
def scratch(*, is_folder: bool) -> Iterator[Path]:
    """A private temporary file or folder. If the run is killed, the next one removes it."""
    folder = Path(tempfile.gettempdir())
    try:
        _tidy_once(folder)
        with _draft(folder / "upload", is_folder=is_folder, is_private=True) as draft:
            yield draft
    except OSError as error:
        raise StorageError(
            f"Cannot prepare an upload in {folder}: {error.strerror or error}. "
            "Set TMPDIR to a folder with room."
        ) from error


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Give an empty folder that takes the place of `path` only if the block ends without error.

    A folder that is there passes on its permissions and those of its files, and is deleted.
    """
    with writing(path):
        target = Path(os.path.realpath(path.expanduser()))
        remove_abandoned(target.parent)
        with _draft(target, is_folder=True) as draft:
            yield draft
            for written in (*draft.rglob("*"), draft):
                if written.is_file():
                    with written.open("rb+") as file:
                        os.fsync(file.fileno())
                inherit(target / written.relative_to(draft), written)
            # A folder cannot be renamed over one that holds files.
            with _draft(target, is_folder=True) as aside:
                try:
                    if target.exists():
                        target.rename(aside / "old")
                    draft.rename(target)
                finally:
                    if not target.exists() and (aside / "old").exists():
                        (aside / "old").rename(target)


def is_draft(path: str | PurePath) -> bool:
    """Whether a writer left this behind, so that the next one in its folder will remove it."""
    return _DRAFT_PREFIX in str(path) and PurePath(path).match(_DRAFTS)


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report a failure to write `path` as a `StorageError`."""
    try:
        yield
    except OSError as error:
        remedy = "Choose a path that you can write to, on a disk with room."
        if isinstance(locate(path), Url):
            remedy = "Check the name of its bucket or host."
        raise StorageError(f"Cannot write {path}: {error.strerror or error}. {remedy}") from error


def _draft_name() -> str:
    return f"{_DRAFT_PREFIX}{secrets.token_hex(12)}.tmp"


@contextmanager
def _draft(target: Path, *, is_folder: bool, is_private: bool = False) -> Iterator[Path]:
    """A hidden file or folder beside the target, locked so that others see it is in use."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # What replaces a private file must not be readable while it is written.
    mode = (0o777 if is_folder else 0o666) & (0o700 if is_private or target.exists() else 0o777)
    while True:
        draft = target.parent / _draft_name()
        with ExitStack() as stack:
            stack.callback(_remove, draft)
            (draft.mkdir if is_folder else draft.touch)(mode)
            with suppress(OSError):  # Some file systems have no locks.
                stack.enter_context(locked(draft, wait=True))
            if draft.exists():  # Another writer may have removed it just before it was locked.
                yield draft
                return


def remove_abandoned(folder: Path) -> None:
    """Remove the drafts of writers that were killed, whose locks ended with them."""
    for draft in folder.glob(_DRAFTS):
        with suppress(OSError), locked(draft, wait=False):
            _remove(draft)


_tidy_once = cache(remove_abandoned)


def is_locked(path: Path) -> bool:
    """Whether a living process holds a lock on it."""
    try:
        with locked(path, wait=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Hold a lock that ends with the process, or raise an `OSError`."""
    if sys.platform == "win32":
        raise OSError("Windows has no flock")
    import fcntl

    # NFS locks only what is open for writing.
    access = os.O_RDONLY if path.is_dir() else os.O_RDWR
    descriptor = os.open(path, access | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def _remove(draft: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def inherit(old: Path, new: Path) -> None:
    """Give `new` the mode of `old`, and its group and owner where that is allowed."""
    try:
        status = old.stat()
    except FileNotFoundError:
        return
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):  # FAT and some network mounts have no modes.
        new.chmod(stat.S_IMODE(status.st_mode))
