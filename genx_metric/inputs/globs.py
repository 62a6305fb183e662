"""The files and folders that a path or a glob names."""

import glob
import os
import re
from pathlib import Path

from genx_metric.errors import InputError


def find_paths(source: str | os.PathLike[str], what: str) -> tuple[list[Path], Path | None]:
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


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Puts 2.txt before 10.txt, so that numbered predictions line up with their references."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _looks_like_path(text: str) -> bool:
    if len(text) > 1000 or not text.isprintable():
        return False
    _, dot, ending = text.rpartition(".")
    has_ending = bool(dot) and ending.isalnum() and len(ending) <= 7
    return has_ending or (" " not in text and any(mark in text for mark in "/\\*"))
