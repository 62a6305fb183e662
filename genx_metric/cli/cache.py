"""List or clear the cache of indexes and prepared benchmarks."""

import argparse
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from genx_metric.cli.streams import print_json, printable
from genx_metric.errors import InputError, StorageError

if TYPE_CHECKING:
    from genx_metric.index.cache import CacheEntry

_KEY_SHOWN = 8


def configure(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--clear", nargs="*", metavar="KEY", help="remove the entries with these keys, or all"
    )
    action.add_argument(
        "--prune",
        metavar="SIZE",
        help="remove the least recently used entries until the rest fit in SIZE, such as 5GB",
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )


def run(args: argparse.Namespace) -> int:
    from genx_metric.index import cache
    from genx_metric.index.folders import cache_folder

    limit, removed = cache.size_limit(), None
    if args.prune is not None:
        removed = cache.prune(cache.parse_size(args.prune, "--prune"))
    elif args.clear is not None:
        removed = _clear(cache.cache_entries(), args.clear)
    entries = cache.cache_entries()
    if not args.json:
        _show(entries, removed, str(cache_folder()), limit)
        return 0
    about = {"folder": str(cache_folder()), "byte_limit": limit}
    keys = [entry.folder.name for entry in removed or ()]
    print_json(about | {"entries": [*map(_as_json, entries)], "removed": keys})
    return 0


def _clear(entries: list["CacheEntry"], keys: Sequence[str]) -> list["CacheEntry"]:
    chosen = [] if keys else entries
    for key in keys:
        if len(found := [e for e in entries if key and e.folder.name.startswith(key)]) != 1:
            count = "More than one entry" if found else "No entry"
            raise InputError(f"{count} of the cache has the key {key!r}. `genx cache` lists them.")
        chosen += [entry for entry in found if entry not in chosen]
    if left := [entry.folder for entry in chosen if not entry.remove()]:
        raise StorageError(
            f"Removed {len(chosen) - len(left)} of {len(chosen)} entries. {left[0]} is in "
            "use, or cannot be deleted. Wait for the run that uses it, or check its permissions."
        )
    return chosen


def _as_json(entry: "CacheEntry") -> dict[str, object]:
    documents, encoder = entry.describe()
    used = datetime.fromtimestamp(entry.last_used).astimezone().isoformat(timespec="seconds")
    about = {"key": entry.folder.name, "byte_count": entry.byte_count, "last_used": used}
    return about | {"document_count": documents, "encoder": encoder}


def _show(
    entries: list["CacheEntry"], removed: list["CacheEntry"] | None, folder: str, limit: int
) -> None:
    from genx_metric.cli.terminal import open_console, table
    from genx_metric.index.cache import format_size

    def amount(some: list["CacheEntry"]) -> str:
        size = format_size(sum(entry.byte_count for entry in some))
        return f"{len(some):,} {'entry' if len(some) == 1 else 'entries'} ({size})"

    def row(entry: "CacheEntry") -> list[str]:
        documents, encoder = entry.describe()
        return [
            entry.folder.name[:_KEY_SHOWN],
            format_size(entry.byte_count),
            "" if documents is None else f"{documents:,}",
            encoder or "(unfinished)",
            f"{datetime.fromtimestamp(entry.last_used):%Y-%m-%d %H:%M}",
        ]

    console = open_console()
    if removed is not None:
        console.print(f"Removed {amount(removed)}.")
    summary = f"{folder} holds {amount(entries)}. Its limit is {format_size(limit)}."
    console.print(printable(summary), soft_wrap=True)
    if entries:
        console.print()
        headings = ["key", "size", "documents", "encoder", "last used"]
        console.print(table(headings, map(row, entries), numeric=(1, 2)))
