"""What the index cache holds, and keeping that under a size limit by LRU eviction."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from genx_metric._utils.progress import notify
from genx_metric.errors import InputError
from genx_metric.index.folders import BUILDS, SCANS, cache_folder, lock_file
from genx_metric.index.storage import MANIFEST, is_index_folder

DEFAULT_LIMIT = "20GB"

_KEY = re.compile(r"[0-9a-f]{32}")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?")


@dataclass(frozen=True)
class CacheEntry:
    """A cached index, or the work of a build or a scan that has not finished."""

    folder: Path
    byte_count: int
    last_used: float
    """In seconds since the epoch."""

    def describe(self) -> tuple[int | None, str | None]:
        """How many documents it has, and its encoder. Both are None unless it is a whole index."""
        with suppress(OSError, ValueError, LookupError, TypeError, EOFError):
            about = json.loads((self.folder / MANIFEST).read_bytes())["content"]
            rows = np.load(self.folder / f"presplit.{about['arrays']['presplit']}.npy", "r")
            return len(rows), about["encoder"]["name"] if about["encoder"] else "tfidf"
        return None, None

    def remove(self) -> bool:
        """Delete it, unless a build is at work in it. A reader keeps the files that it maps."""
        from filelock import FileLock

        with suppress(OSError, NotImplementedError), FileLock(lock_file(self.folder), timeout=0):
            (self.folder / MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(self.folder)
        return not self.folder.exists()


def cache_entries() -> list[CacheEntry]:
    """The entries, the most recently used first. Whatever else is in the folder is none."""
    found = []
    for folder in _entry_folders():
        with suppress(OSError):  # Another process may be removing it.
            files = {(s := path.lstat()).st_ino: s for path in folder.rglob("*") if path.is_file()}
            used = max(stat.st_mtime for stat in (folder.stat(), *files.values()))
            found.append(CacheEntry(folder, sum(stat.st_size for stat in files.values()), used))
    return sorted(found, key=lambda entry: -entry.last_used)


def _entry_folders() -> Iterator[Path]:
    for parent in (root := cache_folder(), root / BUILDS, root / SCANS):
        with suppress(OSError):
            for path in parent.iterdir():
                is_named = _KEY.fullmatch(path.name) and path.is_dir() and not path.is_symlink()
                is_work = parent.name == SCANS or (path / "shards").is_dir()
                if is_named and ((parent != root and is_work) or is_index_folder(path)):
                    yield path


def mark_used(key: str) -> None:
    """Note that an entry was used now, if it is there and can be written to."""
    with suppress(OSError):
        os.utime(cache_folder() / key)


def prune(limit: int, keep: str | None = None) -> list[CacheEntry]:
    """Remove the least recently used entries, but for `keep`, until the rest fit. Gives those."""
    entries, removed = cache_entries(), []
    total = sum(entry.byte_count for entry in entries)
    for entry in reversed(entries):
        if total > limit and entry.folder.name != keep and entry.remove():
            total -= entry.byte_count
            removed.append(entry)
    if removed and keep:
        freed = format_size(sum(entry.byte_count for entry in removed))
        notify(
            f"Removed {freed} of the least recently used indexes from the cache. Its limit is "
            f"{format_size(limit)}; set GENX_CACHE_SIZE to change that."
        )
    return removed


def size_limit() -> int:
    """The most bytes that the cache is to hold."""
    return parse_size(os.environ.get("GENX_CACHE_SIZE") or DEFAULT_LIMIT, "GENX_CACHE_SIZE")


def parse_size(text: str, name: str) -> int:
    """A size in bytes. `name` says where it was given.

    >>> parse_size("1.5GB", "size"), parse_size("2 KiB", "size"), parse_size("70", "size")
    (1500000000, 2048, 70)
    """
    if not (found := _SIZE.fullmatch(text.strip().lower())):
        raise InputError(f"{name} is {text!r}. It must be a size, such as 500MB or 20GB.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


def format_size(byte_count: int) -> str:
    """A size for people to read."""
    from rich.filesize import decimal

    return decimal(byte_count)
