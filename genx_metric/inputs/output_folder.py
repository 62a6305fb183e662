"""Filling a folder a file at a time, so that it passes for complete only when it is.

A folder that is being filled holds a marker, which the reader refuses. Its name is in plain sight,
so that people see it, and so that programs which read all of a folder as Parquet fail.

An earlier copy stays as it is while the new files gather in a hidden stage. Then, under a marker,
all the old files go before the first new one moves in.

Each run has a marker of its own. It stops if the output has changed since it began, or if another
marker is locked; an unlocked one is taken for a killed run's, and removed. Object stores have no
locks, so a run also checks after each file that its marker is still there. If not, it may have
spoilt another run's output, so it puts the marker back and stops.
"""

import os
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from genx_metric._utils.atomic import (
    atomic_folder,
    atomic_upload,
    atomic_write,
    inherit,
    is_draft,
    is_locked,
    locked,
    remove_abandoned,
    scratch,
    writing,
)
from genx_metric._utils.locations import Place, Url, real_place, version_of
from genx_metric.errors import GenxError, InputError, StorageError
from genx_metric.runtime.executor import Executor

_MARKER = "GENX-INCOMPLETE-"
_MARKER_TEXT = (
    b"GenX has not finished writing this folder. Do not use it while this file is here.\n"
)
_STAGE = ".genx-next"
_STAGED = ".part"
_REQUESTS_AT_ONCE = 8

Listing = Mapping[str, str | None]
"""The files below a folder, with their versions."""


def refuse_incomplete(folder: object, names: Iterable[str]) -> None:
    """Raise if one of the names of a folder's files is a marker."""
    if marker := next(filter(_is_marker, names), None):
        raise InputError(
            f"{folder} is incomplete, as its file {marker} shows: GenX is still writing it, or "
            "was stopped. Wait for that run, or run its command again."
        )


def refuse_inside_incomplete(folders: Iterable[Place]) -> None:
    """Raise if one of the folders, or one above them, is being filled."""
    real = {real_place(folder) for folder in set(folders)}
    for folder in tuple(real):
        real.update(folder.parents)
    for folder in real:
        names: list[str] = []
        with suppress(OSError, GenxError):  # Those above may be closed to this user.
            if isinstance(folder, Path):
                names = [path.name for path in folder.glob(f"{_MARKER}*")]
            elif not folder.is_web:
                names = [*folder.glob(f"{_MARKER}*")]
        refuse_incomplete(folder, names)


def written_meanwhile(output: object) -> StorageError:
    return StorageError(
        f"Another run is writing {output}, or has written it since this one began. Give each run "
        "an output of its own, or run this one again when the other is done."
    )


@dataclass(frozen=True, slots=True)
class Filling:
    """Where the files are written, and those that a stopped run has left there."""

    folder: Place
    ending: str
    left: Collection[str]
    marker: Place

    def place_of(self, name: str) -> Place:
        return self.folder / (name + self.ending)

    def has(self, name: str) -> bool:
        return name + self.ending in self.left

    def keep_only(self, names: Iterable[str]) -> None:
        """Delete the other files that were left."""
        gone = set(self.left) - {name + self.ending for name in names}
        _for_each(self.folder, lambda name: (self.folder / name).unlink(), gone)

    def check(self) -> None:
        """Raise if another run has taken over."""
        if not self.marker.exists():
            raise written_meanwhile(self.folder)


class OutputFolder:
    """A folder as it is now, which may be filled later unless it has changed by then."""

    def __init__(self, output: Place) -> None:
        self._output, self._folder = output, real_place(output)
        self._stage = self._folder / _STAGE
        if isinstance(self._folder, Path) and can_be_renamed(self._folder):
            self._stage = self._folder.with_name(f".{self._folder.name[:100]}{_STAGE}")
        self._look()

    def _look(self) -> None:
        with writing(self._output):
            self._seen, self._seen_staged = _listing(self._folder), _listing(self._stage)

    @property
    def names(self) -> list[str]:
        """Those of the files that would be replaced."""
        return [name for name in self._seen if not _is_marker(name)]

    def check_unchanged(self) -> None:
        for folder, seen in ((self._folder, self._seen), (self._stage, self._seen_staged)):
            if _differs(folder, _listing(folder), seen):
                raise written_meanwhile(self._output)

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Give an empty folder on this machine, whose files become the output's."""
        if isinstance(self._folder, Path):
            with atomic_folder(self._folder) as draft:
                yield draft
                self.check_unchanged()
            _empty(self._stage)
            self._look()
            return
        with scratch(is_folder=True) as draft:
            yield draft
            names = _listing(draft)
            with self.filling(names, may_resume=False) as filling:

                def upload(name: str) -> None:
                    atomic_upload(draft / name, cast(Url, filling.place_of(name)))
                    filling.check()

                filling.keep_only(())
                _for_each(self._folder, upload, names)

    @contextmanager
    def filling(self, names: Collection[str], *, may_resume: bool) -> Iterator[Filling]:
        """The block must write all these files, and call `keep_only` before the first."""
        with writing(self._output):
            self.check_unchanged()
            if isinstance(self._folder, Path):
                for folder in {(self._folder / name).parent for name in names}:
                    remove_abandoned(folder)
            if not self._seen or any(map(_is_marker, self._seen)):
                with self._marking(self._folder, "", self._seen) as filling:
                    yield filling
                    if self._seen_staged:
                        _empty(self._stage)
            else:
                yield from self._staging(names, may_resume)
            self._look()

    def _staging(self, names: Collection[str], may_resume: bool) -> Iterator[Filling]:
        if isinstance(self._stage, Path):
            self._stage.mkdir(0o700, exist_ok=True)
            for folder in {(self._stage / name).parent for name in names}:
                remove_abandoned(folder)
        try:
            with self._marking(self._stage, _STAGED, self._seen_staged) as stage:
                try:
                    yield stage
                except BaseException:
                    if not may_resume:
                        with suppress(OSError, GenxError):
                            stage.check()
                            _empty(self._stage, but=stage.marker.name)
                    raise
                with self._marking(self._folder, "", self._seen) as filling:
                    if isinstance(self._folder, Path):
                        for name in names:
                            inherit(self._folder / name, Path(stage.place_of(name)))
                    filling.keep_only(())
                    _for_each(self._folder, partial(_move, stage, self._folder), names)
                    stage.check()
        finally:
            _remove_empty_folders(self._stage)

    @contextmanager
    def _marking(self, folder: Place, ending: str, seen: Listing) -> Iterator[Filling]:
        """Of two runs that begin together, at least one sees the other's marker."""
        marker = folder / f"{_MARKER}{secrets.token_hex(8)}"
        with ExitStack() as stack:
            _mark(marker)
            if isinstance(marker, Path):
                with suppress(OSError):  # Some file systems have no locks.
                    stack.enter_context(locked(marker, wait=True))
            found = _listing(folder)
            found.pop(marker.name, None)
            if _differs(folder, found, seen):
                marker.unlink()
                raise written_meanwhile(self._output)
            for name in filter(_is_marker, found):
                (folder / name).unlink()
            try:
                yield Filling(folder, ending, {n for n in found if not _is_marker(n)}, marker)
                if [*filter(_is_marker, _listing(folder))] != [marker.name]:
                    raise written_meanwhile(self._output)
            except BaseException:
                with suppress(OSError, GenxError):
                    if [*(left := _listing(folder))] == [marker.name]:
                        marker.unlink()
                    elif marker.name not in left:
                        _mark(marker)
                raise
            marker.unlink()


def can_be_renamed(folder: Path) -> bool:
    is_fixed = os.path.ismount(folder) or folder == Path.cwd()
    return not is_fixed and os.access(folder.parent, os.W_OK)


def _is_marker(name: str) -> bool:
    return name.rpartition("/")[2].startswith(_MARKER)


def _mark(marker: Place) -> None:
    with atomic_write(marker) as file:
        file.write(_MARKER_TEXT)


def _differs(folder: Place, found: Listing, seen: Listing) -> bool:
    markers = (folder / name for name in found if _is_marker(name))
    return found != seen or any(isinstance(path, Path) and is_locked(path) for path in markers)


def _listing(folder: Place) -> dict[str, str | None]:
    """Without drafts and the stage. A link counts as a file."""
    found: dict[str, str | None] = {}
    if isinstance(folder, Url):
        with suppress(FileNotFoundError):
            found = {name: url.version for name, url in folder.files().items()}
    else:
        for path in folder.rglob("*"):
            with suppress(FileNotFoundError):  # Another run's draft may just have gone.
                if (is_link := path.is_symlink()) or not path.is_dir():
                    name = path.relative_to(folder).as_posix()
                    found[name] = None if is_link else version_of(path)
    return {
        name: version
        for name, version in found.items()
        if not (name.startswith(f"{_STAGE}/") or any(map(is_draft, name.split("/"))))
    }


def _move(stage: Filling, folder: Place, name: str) -> None:
    new, old = stage.place_of(name), folder / name
    if isinstance(new, Url):
        new.replace(cast(Url, old))
    else:
        Path(old).parent.mkdir(parents=True, exist_ok=True)
        new.replace(old)


def _empty(stage: Place, but: str = "") -> None:
    _for_each(stage, lambda name: (stage / name).unlink(), _listing(stage).keys() - {but})
    _remove_empty_folders(stage)


def _remove_empty_folders(stage: Place) -> None:
    if isinstance(stage, Path):
        for folder, _, _ in os.walk(stage, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()
    elif not stage.is_in_bucket:  # A bucket has no empty folders.
        with suppress(OSError, GenxError):
            if not stage.files():
                stage.remove_folder()


def _for_each(folder: Place, action: Callable[[str], object], names: Iterable[str]) -> None:
    is_bucket = isinstance(folder, Url) and folder.is_in_bucket
    list(Executor.threads(_REQUESTS_AT_ONCE if is_bucket else 1).map(action, names))
