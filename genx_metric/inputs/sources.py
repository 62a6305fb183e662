"""Telling what kind of source was given."""

import os
from collections.abc import Sequence
from pathlib import Path

from genx_metric.errors import InputError
from genx_metric.inputs.archives import archive_shards, is_archive
from genx_metric.inputs.column_names import Role
from genx_metric.inputs.compression import COMPRESSION_ENDINGS
from genx_metric.inputs.files import File
from genx_metric.inputs.folders import folder_shards
from genx_metric.inputs.formats import file_format
from genx_metric.inputs.globs import find_paths
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.missing_shards import warn_of_missing_shards
from genx_metric.inputs.shards import Shards, Source
from genx_metric.inputs.streams import compression_of
from genx_metric.inputs.table import Table

_LISTED = (os.PathLike, File, Source)


def open_table(source: object, role: Role, limits: Limits) -> Table:
    if isinstance(source, Table):
        return source
    return find_source(source, role.name, limits).table(role, limits)


def find_source(source: object, what: str, limits: Limits) -> Source:
    """The files that a path, a glob or a list of paths stands for now. Errors call it `what`."""
    if isinstance(source, Source):
        return source
    if isinstance(source, str | os.PathLike | File):
        return _find_all([source], what, limits)
    if not (isinstance(source, list | tuple) and source and isinstance(source[0], _LISTED)):
        return Source(f"the {what}", [Shards("", "object", content=source)])
    if others := [item for item in source if not isinstance(item, _LISTED)]:
        raise InputError(
            f"The list for the {what} holds paths and also {others[0]!r:.60}. Give only texts, "
            "or make every path a pathlib.Path."
        )
    return _find_all(source, what, limits)


def file_shards(file: File, limits: Limits) -> Shards:
    if is_archive(file):
        return archive_shards(file, limits)
    name = file.endings.name
    if file.is_piped:  # In a cleaned folder, it needs the endings that it came without.
        compression = compression_of(file)
        packed = next((end for end, kind in COMPRESSION_ENDINGS.items() if kind == compression), "")
        ending = file_format(file).replace("text", "txt")
        name = f"{name.partition('.')[0].replace(' ', '-')}.{ending}{packed}"
    return Shards(file.name, "file", {name: file}, file.path)


def _find_all(
    items: Sequence[str | os.PathLike[str] | File | Source], what: str, limits: Limits
) -> Source:
    parts: list[Shards] = []
    seen: set[tuple[Path, str]] = set()
    starts: list[Path] = []
    is_several = len(items) > 1
    for item in items:
        if isinstance(item, File | Source):
            parts += item.parts if isinstance(item, Source) else [file_shards(item, limits)]
            continue
        paths, start = find_paths(item, what)
        is_several |= start is not None
        starts += [start] if start else []
        for path in paths:
            # Two globs may match one file. Links count apart: a cache may store two shards as one.
            if (key := (path.parent.resolve(), path.name)) not in seen:
                seen.add(key)
                starts.append(path.parent)
                is_folder = path.is_dir()
                parts.append(
                    folder_shards(path) if is_folder else file_shards(File.at(path), limits)
                )
    if not is_several:
        return Source(parts[0].name, parts)
    name = parts[0].name + (f" and {len(parts) - 1:,} more" if len(parts) > 1 else "")
    warn_of_missing_shards(name, [part.name for part in parts if part.kind in ("file", "zip")])
    root = Path(os.path.commonpath(list(map(os.path.abspath, starts)))) if starts else None
    return Source(name, parts, root)
