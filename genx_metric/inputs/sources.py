"""Telling what was given as an input: an object, a path, a glob, or a list of paths."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from genx_metric.errors import InputError
from genx_metric.inputs.column_names import Role
from genx_metric.inputs.compression import COMPRESSION_ENDINGS
from genx_metric.inputs.files import File, compression_of
from genx_metric.inputs.formats import file_format
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.shards import (
    Shards,
    Source,
    archive_shards,
    folder_shards,
    is_archive,
    natural_order,
    note_missing_shards,
)
from genx_metric.inputs.side_files import without_side_files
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


def find_again(source: Source, limits: Limits) -> Source:
    """The files that the source's paths and globs stand for now."""
    return _find_all(source.given, "input", limits) if source.given else source


def expand_glob(pattern: Path) -> tuple[list[Path], Path]:
    """The matches in natural order, and the folder that the pattern starts from."""
    # A folder that really has brackets in its name is no pattern.
    start = next(folder for folder in pattern.parents if folder.is_dir())
    # Unlike Path.glob, this leaves out hidden files, as a shell does.
    names = glob.glob(str(pattern.relative_to(start)), root_dir=start, recursive=True)  # noqa: PTH207
    paths = [start / name for name in sorted(set(names), key=natural_order)]
    if "**" in pattern.parts:  # It matches a folder and also the files in it.
        holders = {folder for path in paths for folder in path.parents}
        paths = [p for p in paths if not p.is_dir() or (p not in holders and any(p.glob("[!.]*")))]
    return paths, start


def _file_shards(file: File, limits: Limits) -> Shards:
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
            parts += item.parts if isinstance(item, Source) else [_file_shards(item, limits)]
            continue
        paths, start = _expand_path(item, what)
        is_several |= start is not None
        starts += [start] if start else []
        for path in paths:
            # Two globs may match one file. Links count apart: a cache may store two shards as one.
            if (key := (path.parent.resolve(), path.name)) not in seen:
                seen.add(key)
                starts.append(path.parent)
                is_folder = path.is_dir()
                parts.append(
                    folder_shards(path) if is_folder else _file_shards(File.at(path), limits)
                )
    if not is_several:
        return Source(parts[0].name, parts, given=items)
    parts = _data_parts(parts, f"The {what}")
    name = parts[0].name + (f" and {len(parts) - 1:,} more" if len(parts) > 1 else "")
    note_missing_shards(name, [part.name for part in parts if part.kind in ("file", "zip")])
    root = Path(os.path.commonpath(list(map(os.path.abspath, starts)))) if starts else None
    return Source(name, parts, root, items)


def _data_parts(parts: list[Shards], name: str) -> list[Shards]:
    """Without the side files that a glob has matched, which may have been the shell's."""
    files = {p.name: file for p in parts if p.kind == "file" for file in p.files.values()}
    top = os.path.commonprefix([*files]).rpartition("/")  # noqa: RUF071
    kept = set(without_side_files(name, [*files], files.__getitem__, top[0] + top[1]))
    return [part for part in parts if part.kind != "file" or part.name in kept] or parts


def _expand_path(source: str | os.PathLike[str], what: str) -> tuple[list[Path], Path | None]:
    """The paths that `source` names, and for a glob, the folder that it starts from.

    The error for none tells a missing file from a bare text.
    """
    given, is_glob = os.fspath(source), False
    try:
        path = Path(given).expanduser()
        if given and path.exists():
            return [path], None
        if is_glob := glob.escape(given) != given:
            paths, start = expand_glob(path)
            if paths:
                return paths, start
    except PermissionError as error:
        raise InputError(
            f"Cannot read {given}: {error.strerror}. Check its permissions."
        ) from error
    except (OSError, ValueError, RuntimeError):
        pass  # Too long or too odd for a file name, as a text often is.
    if not isinstance(source, str) or _looks_like_path(given):
        raise InputError(
            f"There is no file or folder {'that matches ' * is_glob}{given!r} for the {what}. "
            f"Check the path; a relative one starts from {Path.cwd()}."
        )
    shown = given if len(given) <= 60 else given[:57] + "..."
    raise InputError(
        f"Expected a list of texts or a path for the {what}, but got the single string {shown!r}, "
        "which is no file or folder. Check the path, or put one text in a list: [text]."
    )


def _looks_like_path(text: str) -> bool:
    if len(text) > 1000 or not text.isprintable():
        return False
    _, dot, ending = text.rpartition(".")
    has_ending = bool(dot) and ending.isalnum() and len(ending) <= 7
    return has_ending or (" " not in text and any(mark in text for mark in "/\\*"))
