"""Telling what was given as an input: an object, a path or URL, a glob, or a list of them."""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from genx_metric._utils.locations import HUB_PREFIX, Place, Url, is_hub_name, locate, real_place
from genx_metric._utils.notes import Note, note
from genx_metric.errors import GenxError, InputError
from genx_metric.inputs.column_names import Role
from genx_metric.inputs.compression import COMPRESSION_ENDINGS
from genx_metric.inputs.files import File, compression_of
from genx_metric.inputs.formats import file_format, named_format
from genx_metric.inputs.hub import open_hub_name
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.output_folder import refuse_inside_incomplete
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
from genx_metric.text.excerpts import shortened

_LISTED = (os.PathLike, File, Source)


def open_table(source: object, role: Role, limits: Limits) -> Table:
    if isinstance(source, Table):
        return source
    return find_source(source, role.name, limits).table(role, limits)


def find_source(source: object, what: str, limits: Limits, *, stream: bool = False) -> Source:
    """The files that a path, a glob or a list of paths stands for now. Errors call it `what`.

    With `stream`, a Hub data set is not downloaded first.
    """
    source = _opened(source, stream)
    if isinstance(source, Source):
        return source
    if isinstance(source, str | os.PathLike | File):
        return _find_all([source], what, limits)
    if not (isinstance(source, list | tuple) and source and isinstance(source[0], _LISTED)):
        _note_paths_as_texts(source, what)
        return Source(f"the {what}", [Shards("", "object", content=source)])
    if others := [item for item in source if not isinstance(item, _LISTED)]:
        raise InputError(
            f"The list for the {what} holds paths and also {shortened(repr(others[0]), 60)}. "
            "Give only texts, or make every path a pathlib.Path."
        )
    return _find_all([_opened(item, stream) for item in source], what, limits)


def find_again(source: Source, limits: Limits) -> Source:
    """The files that the source's paths and globs stand for now."""
    return _find_all(source.given, "input", limits) if source.given else source


def find_places(name: str | os.PathLike[str]) -> tuple[list[Place], Place | None]:
    """The paths that a name matches, and for a glob, the folder that it starts from."""
    path = locate(name).expanduser()
    if isinstance(path, Url):
        with suppress(FileNotFoundError):
            return [path.asked()], None
        with suppress(FileNotFoundError):
            return _expand_url(path) if is_glob(path) else ([], None)
    elif os.fspath(name) and path.exists():
        return [path], None
    elif is_glob(path):
        paths, start = _expand_glob(path)
        return [*paths], start
    return [], None


def is_glob(path: Place) -> bool:
    if isinstance(path, Url):
        return not path.is_web and glob.has_magic(path.path)
    return glob.has_magic(str(path))


def _expand_url(pattern: Url) -> tuple[list[Place], Url]:
    start = next((folder for folder in pattern.parents if not is_glob(folder)), pattern.parent)
    rest = pattern.path.removeprefix(start.path).lstrip("/") if start != pattern else pattern.path
    found = start.glob(rest)
    # As on disk, a hidden name must be asked for, and "**" gives files in place of their folders.
    names = [name for name in found if f"/{name}".count("/.") <= f"/{rest}".count("/.")]
    names = [name for name in names if not ("**" in rest and found[name].is_dir())]
    return [found[name] for name in sorted(names, key=natural_order)], start


def _expand_glob(pattern: Path) -> tuple[list[Path], Path]:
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


def _note_paths_as_texts(source: object, what: str) -> None:
    """Other libraries take a list of strings for files, and a clean result would mislead."""
    if isinstance(source, list | tuple | set) and source and all(map(_names_data, source)):
        finding = f"The paths or URLs in the list for the {what} were read as texts, not opened."
        note(Note(finding, "unread", "To open them, make each a pathlib.Path, or give a glob."))


def _names_data(item: object) -> bool:
    if not (isinstance(item, str) and len(item) <= 1000 and any(map(str.isalnum, item))):
        return False
    if "://" in item and isinstance(url := locate(item), Url):
        return bool(url.is_in_bucket or named_format(url) or url.start == HUB_PREFIX)
    is_named = " " not in item and item.isprintable() and bool(named_format(Path(item)))
    return is_named or bool(os.path.exists(item) or ("/*" in item and " " not in item))  # noqa: PTH110


def _opened(item: Any, stream: bool) -> Any:
    return open_hub_name(item, stream=stream) if is_hub_name(item) else item


def _file_shards(file: File, limits: Limits) -> Shards:
    if is_archive(file):
        return archive_shards(file, limits)
    name = file.endings.name
    if file.is_piped:  # In a cleaned folder, it needs the endings that it came without.
        compression = compression_of(file)
        packed = next((end for end, kind in COMPRESSION_ENDINGS.items() if kind == compression), "")
        ending = file_format(file).replace("text", "txt")
        name = f"{name.partition('.')[0].replace(' ', '-')}.{ending}{packed}"
    return Shards(file.name, "file", {name: file}, file.place)


def _find_all(
    items: Sequence[str | os.PathLike[str] | File | Source], what: str, limits: Limits
) -> Source:
    parts: list[Shards] = []
    seen: set[Place] = set()
    starts: list[Place] = []
    real = cache(real_place)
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
            key = path if isinstance(path, Url) else real(path.parent) / path.name
            if key not in seen:
                seen.add(key)
                starts.append(path.parent)
                is_folder = path.is_dir()
                parts.append(
                    folder_shards(path) if is_folder else _file_shards(File.at(path), limits)
                )
    # A shard that is named alone is whole, though its folder may not be.
    folders = starts if is_several or parts[0].kind == "folder" else []
    refuse_inside_incomplete(folders)
    if not is_several:
        return Source(parts[0].name, parts, given=items)
    parts = _data_parts(parts, f"The {what}")
    name = parts[0].name + (f" and {len(parts) - 1:,} more" if len(parts) > 1 else "")
    note_missing_shards(name, [part.name for part in parts if part.kind in ("file", "zip")])
    return Source(name, parts, _common_folder({*starts}), items)


def _common_folder(folders: set[Place]) -> Place | None:
    """None if they lie in several stores."""
    if url := next((folder for folder in folders if isinstance(folder, Url)), None):
        above = {url, *url.parents}.intersection(*({own, *own.parents} for own in folders))
        return max(above, key=lambda folder: len(folder.path), default=None)
    return Path(os.path.commonpath(list(map(os.path.abspath, folders)))) if folders else None


def _data_parts(parts: list[Shards], name: str) -> list[Shards]:
    """Without the side files that a glob has matched, which may have been the shell's."""
    files = {p.name: file for p in parts if p.kind == "file" for file in p.files.values()}
    top = os.path.commonprefix([*files]).rpartition("/")  # noqa: RUF071
    kept = set(without_side_files(name, [*files], files.__getitem__, top[0] + top[1]))
    return [part for part in parts if part.kind != "file" or part.name in kept] or parts


def _expand_path(source: str | os.PathLike[str], what: str) -> tuple[list[Place], Place | None]:
    """As `find_places`. The error for no match tells a missing file from a bare text."""
    given, path = os.fspath(source), locate(source)
    matching = "that matches " * is_glob(path)
    try:
        if (found := find_places(source))[0]:
            return found
    except GenxError:
        raise
    except PermissionError as error:
        raise InputError(
            f"Cannot read {given}: {error.strerror}. Check its permissions."
        ) from error
    except (OSError, ValueError, RuntimeError):
        pass  # Too long or too odd for a file name, as a text often is.
    if isinstance(path, Url):
        raise InputError(
            f"There is no file or folder {matching}{str(path)!r} for the {what}. "
            "Check the URL, and that your credentials may list and read it."
        )
    if not isinstance(source, str) or _looks_like_path(given):
        raise InputError(
            f"There is no file or folder {matching}{given!r} for the {what}. "
            f"Check the path; a relative one starts from {Path.cwd()}."
        )
    shown = shortened(given, 60)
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
