"""Where an input or an output lies: at a path on this machine, or at an fsspec URL.

`locate` tells them apart. A `Url` has the few methods of `Path` that GenX needs, and raises
`FileNotFoundError` or else an error of ours that names the cause and the remedy.
"""

import errno
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Self

from genx_metric.errors import (
    GenxError,
    InputError,
    MissingDependencyError,
    StorageError,
    missing_extra,
)

HUB_PREFIX = "hf://"

_URL = re.compile(r"((?:\w+::)*([a-z][a-z0-9+.-]+):/)(/?)(.*?)(::.*)?", re.IGNORECASE | re.DOTALL)
_HUB_FILES = re.compile(r"(datasets|buckets|models|spaces)/[^/]+/[^/]")
_SECRET = re.compile(
    r"(?<=://)([^/:@]*:)[^/@]+(?=@)|([?&][\w-]*(?:sig|token|key|credential)[\w-]*=)[^&]+", re.I
)
_WEB = ("http", "https")
_EXTRAS = {"s3": "s3", "s3a": "s3"}
_ALIASES = {"s3a": "s3", "gcs": "gs", "abfs": "az", "abfss": "az", "ssh": "sftp"}
_BUCKETS = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "oss")
_VERSION_KEYS = (
    *("ETag", "etag", "blob_id", "xet_hash"),
    *("mtime", "modify", "last_modified", "Last-Modified", "created"),
)
_AWS_REMEDY = (
    "Check the credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in AWS_PROFILE, and "
    "the address in AWS_ENDPOINT_URL if the store is not Amazon's. For a public bucket, set "
    "FSSPEC_S3_ANON=true."
)
_REMEDIES = {
    "s3": _AWS_REMEDY,
    "s3a": _AWS_REMEDY,
    "hf": "Check your connection. For a private or gated data set, accept its terms, and log in "
    "with `hf auth login` or set HF_TOKEN.",
}


@dataclass(frozen=True)
class Url:
    """A file or folder that fsspec reaches. Printed, it shows no password and no signature."""

    start: str
    """The protocol, as in "s3://"."""
    path: str
    end: str = ""
    """A query, or the rest of a chain, as in "::s3://bucket/a.zip"."""
    known: Mapping[str, Any] | None = field(default=None, compare=False)
    """What the store said of it, so that it need not be asked again."""

    def __fspath__(self) -> str:
        return self.start + self.path + self.end

    def __str__(self) -> str:
        return _SECRET.sub(r"\1\2...", os.fspath(self))

    def __repr__(self) -> str:
        return f"Url({str(self)!r})"

    def __truediv__(self, name: str | PurePosixPath) -> Self:
        """In a bucket, "a//b" and "a/./b" are other folders than "a/b", so they stay."""
        path, name = self.path, posixpath.normpath(name)
        joined = path if name == "." else posixpath.join(path, name)
        return self._at(posixpath.normpath(joined) if name.startswith("..") else joined)

    @property
    def protocol(self) -> str:
        return self.start.removesuffix("://").rpartition("::")[2]

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Self:
        """A bucket or a host is its own parent."""
        return self._at(posixpath.dirname(self.path) or self.path)

    @property
    def parents(self) -> list[Self]:
        return [] if self.parent == self else [self.parent, *self.parent.parents]

    @property
    def is_web(self) -> bool:
        """A web server has single files, and takes none."""
        return self.protocol in _WEB

    @property
    def is_in_bucket(self) -> bool:
        """An object store shows an upload only once it is whole."""
        return self.protocol in _BUCKETS

    def expanduser(self) -> Self:
        return self

    def absolute(self) -> Self:
        return self

    def is_relative_to(self, other: object) -> bool:
        """One store may go by several protocols, as "s3a" and "simplecache::s3" are "s3"."""
        return isinstance(other, Url) and other._address in [
            own._address for own in (self, *self.parents)
        ]

    def asked(self, *, afresh: bool = True) -> Self:
        """The same, with what the store says of it."""
        with self._reaching() as (store, path):
            if afresh:
                store.invalidate_cache()
            return replace(self, known=store.info(path))

    def exists(self) -> bool:
        return self._kind() is not None

    def is_dir(self) -> bool:
        return self._kind() == "directory"

    def is_file(self) -> bool:
        return self._kind() not in (None, "directory")

    @property
    def size(self) -> int | None:
        """None if a web server does not say."""
        return self._info().get("size")

    @property
    def version(self) -> str | None:
        """It changes with the content. None if the store has no such mark."""
        info = self._info()
        return next((f"{info['size']} {info[key]}" for key in _VERSION_KEYS if info.get(key)), None)

    def files(self) -> dict[str, Self]:
        """Every file below a folder, by its path inside it."""
        with self._reaching() as (store, path):
            store.invalidate_cache()
            found = self._below(path, store.find(path, detail=True))
        return {name: url for name, url in found.items() if url.is_file()}

    def glob(self, pattern: str) -> dict[str, Self]:
        """The files and folders below a folder that match, by their paths inside it."""
        with self._reaching() as (store, path):
            store.invalidate_cache()
            return self._below(path, store.glob(f"{path.rstrip('/')}/{pattern}", detail=True))

    def read_bytes(self) -> bytes:
        with self._reaching() as (store, path):
            store.invalidate_cache()
            return store.cat_file(path)

    def read_ranges(self, starts: Sequence[int], ends: Sequence[int]) -> list[bytes]:
        """All at once, where the store can."""
        with self._reaching() as (store, path):
            if not store.async_impl:  # These open the file for a range, and would read ahead.
                spans = zip(starts, ends, strict=True)
                return [store.cat_file(path, *span, cache_type="none") for span in spans]
            found = store.cat_ranges([path] * len(starts), list(starts), list(ends))
            if errors := [part for part in found if isinstance(part, BaseException)]:
                raise errors[0]
            return found

    def upload(self, file: Path) -> None:
        with self._reaching(writes=True) as (store, path):
            if not self.is_in_bucket:  # There it would make a bucket of a mistyped name.
                store.makedirs(posixpath.dirname(path), exist_ok=True)
            store.put_file(str(file), path)

    def replace(self, target: "Url") -> None:
        """Move a file within its store."""
        with target._reaching(writes=True) as (store, path):
            if self.is_in_bucket:  # `mv` would take brackets for a pattern.
                store.cp_file(self._store[1], path)
                store.rm_file(self._store[1])
            else:
                store.makedirs(posixpath.dirname(path), exist_ok=True)
                store.mv(self._store[1], path)

    def unlink(self) -> None:
        with self._reaching(writes=True) as (store, path):
            store.rm_file(path)

    def remove_folder(self) -> None:
        with self._reaching(writes=True) as (store, path):
            store.rm(path, recursive=True)

    @property
    def _address(self) -> tuple[str, str, str]:
        return _ALIASES.get(self.protocol, self.protocol), posixpath.normpath(self.path), self.end

    def _at(self, path: str, known: Mapping[str, Any] | None = None) -> Self:
        return replace(self, path=path, known=known)

    def _info(self) -> Mapping[str, Any]:
        return self.known or self.asked().known or {}

    def _kind(self) -> str | None:
        try:
            return self._info()["type"]
        except FileNotFoundError:
            return None

    def _below(self, path: str, found: Mapping[str, Mapping[str, Any]]) -> dict[str, Self]:
        """A name that ends in a slash only stands for an empty folder."""
        above = len(f"{path.strip('/')}/".lstrip("/"))
        names = {key.lstrip("/")[above:]: info for key, info in found.items()}
        return {
            name: self._at(posixpath.join(self.path, "") + name, info)
            for name, info in names.items()
            if name and not name.endswith("/")
        }

    @cached_property
    def _store(self) -> tuple[Any, str]:
        from fsspec.core import url_to_fs

        try:
            return url_to_fs(os.fspath(self))
        except ImportError as error:
            if extra := _EXTRAS.get(self.protocol):
                raise missing_extra(str(self), extra) from error
            raise MissingDependencyError(f"{self} needs another package: {error}.") from error

    @contextmanager
    def _reaching(self, *, writes: bool = False) -> Iterator[tuple[Any, str]]:
        """Give the file system, and the path in it."""
        try:
            yield self._store
        except (GenxError, MemoryError):
            raise
        except Exception as error:  # Each store's library has errors of its own.
            # fsspec calls every failure of a web server a missing file.
            cause = (self.is_web and error.__cause__) or error
            if isinstance(cause, FileNotFoundError) or getattr(cause, "status", None) == 404:
                raise FileNotFoundError(errno.ENOENT, "It does not exist", str(self)) from error
            said = _SECRET.sub(r"\1\2...", str(cause)).strip().rstrip(".") or type(cause).__name__
            remedy = _REMEDIES.get(self.protocol, "Check the URL, your connection and credentials.")
            kind, verb = (StorageError, "write") if writes else (InputError, "reach")
            raise kind(f"Cannot {verb} {self}: {said}. {remedy}") from error


Place = Path | Url


def locate(name: str | os.PathLike[str]) -> Place:
    """The path or URL that a name stands for. `Path` drops one of a URL's slashes, which is mended.

    >>> print(locate(Path("s3://bucket/clean/")), locate("file:///data/a.txt"), locate("a:/b"))
    s3://bucket/clean /data/a.txt a:/b
    """
    if isinstance(name, Url):
        return name
    if not (found := _URL.fullmatch(os.fspath(name))):
        return Path(name)
    start, protocol, slash, path, end = found.groups("")
    if protocol in ("file", "local") and not end:
        return Path(path if slash else f"/{path}")
    if not slash:
        from fsspec import available_protocols, registry

        if protocol.lower() not in (*available_protocols(), *registry):
            return Path(name)
    if protocol.lower() in _WEB:
        path, mark, query = (path + end).partition("?")
        return Url(f"{start.lower()}/", path, mark + query)
    return Url(f"{start.lower()}/", path.rstrip("/") or path, end)


def real_place(name: str | os.PathLike[str]) -> Place:
    """With `~` and links followed."""
    place = locate(name)
    return place if isinstance(place, Url) else Path(os.path.realpath(place.expanduser()))


def is_hub_name(name: object) -> bool:
    """Whether it is "hf://OWNER/NAME:CONFIG@SPLIT", and not the URL of files on the Hub.

    >>> is_hub_name("hf://openai/gsm8k:main@test"), is_hub_name("hf://datasets/openai/gsm8k/main")
    (True, False)
    """
    url = locate(name) if isinstance(name, str | os.PathLike) else None
    return isinstance(url, Url) and url.start == HUB_PREFIX and not _HUB_FILES.match(url.path)


def suits_threads(place: Place | None) -> bool:
    """Whether several threads may use its store, as they may not one connection to a server."""
    return isinstance(place, Path) or (place is not None and place.is_in_bucket)


def version_of(place: Place) -> str | None:
    """A mark that changes whenever a file is written."""
    if isinstance(place, Url):
        return place.version
    status = place.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
