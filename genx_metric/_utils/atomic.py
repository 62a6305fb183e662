"""Writing a file or a folder so that readers see all of it or none of it."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from genx_metric.errors import StorageError

# "genx" in hexadecimal, so that no other program's temporary file is taken for ours.
_DRAFT_PREFIX = ".67656e78"
_DRAFTS = f"{_DRAFT_PREFIX}{'[0-9a-f]' * 24}.tmp"


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, follow_link: bool = True) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block ends without error.

    A file that is there passes on its permissions. A symbolic link stays, and its target is
    written, unless `follow_link` is false.
    """
    with _writing(path):
        given = Path(path).expanduser()
        target = Path(os.path.realpath(given)) if follow_link else given
        if target.exists() and not target.is_file():
            raise OSError("it is a folder or a device, not a file")
        with _draft(target, is_folder=False) as draft:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _inherit(target, draft)
            draft.replace(target)


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give an empty folder that takes the place of `path` only if the block ends without error.

    A folder that is there passes on its permissions and those of its files, and is deleted.
    """
    with _writing(path):
        target = Path(os.path.realpath(Path(path).expanduser()))
        with _draft(target, is_folder=True) as draft:
            yield draft
            for written in (*draft.rglob("*"), draft):
                if written.is_file():
                    with written.open("rb+") as file:
                        os.fsync(file.fileno())
                _inherit(target / written.relative_to(draft), written)
            # A folder cannot be renamed over one that holds files.
            with _draft(target, is_folder=True) as aside:
                try:
                    if target.exists():
                        target.rename(aside / "old")
                    draft.rename(target)
                finally:
                    if not target.exists() and (aside / "old").exists():
                        (aside / "old").rename(target)


def is_draft(path: Path) -> bool:
    """Whether a writer left this behind, so that the next one in its folder will remove it."""
    return path.match(_DRAFTS)


@contextmanager
def _writing(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a path that you can write to, on a disk with room."
        ) from error


@contextmanager
def _draft(target: Path, *, is_folder: bool) -> Iterator[Path]:
    """A hidden file or folder beside the target, locked so that others see it is in use."""
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(target.parent)
    # What replaces a private file must not be readable while it is written.
    mode = (0o777 if is_folder else 0o666) & (0o700 if target.exists() else 0o777)
    while True:
        draft = target.parent / f"{_DRAFT_PREFIX}{secrets.token_hex(12)}.tmp"
        with ExitStack() as stack:
            stack.callback(_remove, draft)
            (draft.mkdir if is_folder else draft.touch)(mode)
            with suppress(OSError):  # Some file systems have no locks.
                stack.enter_context(_locked(draft, wait=True))
            if draft.exists():  # Another writer may have removed it just before it was locked.
                yield draft
                return


def _remove_abandoned(folder: Path) -> None:
    """Remove the drafts of writers that were killed, whose locks ended with them."""
    for draft in folder.glob(_DRAFTS):
        with suppress(OSError), _locked(draft, wait=False):
            _remove(draft)


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[None]:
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


def _inherit(old: Path, new: Path) -> None:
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
