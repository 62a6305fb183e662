"""Telling what kind of source was given."""

import os
from pathlib import Path

from genx_metric.errors import InputError
from genx_metric.inputs.folders import folder_table
from genx_metric.inputs.formats import file_table
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import object_table
from genx_metric.inputs.roles import Role
from genx_metric.inputs.table import Table


def open_table(source: object, role: Role, limits: Limits) -> Table:
    if not isinstance(source, str | os.PathLike):
        return object_table(source, role)
    path = existing_path(source, role.name)
    return folder_table(path, role, limits) if path.is_dir() else file_table(path, limits)


def existing_path(source: str | os.PathLike[str], what: str) -> Path:
    """The path that `source` names, or the error that tells a missing file from a bare text."""
    given = os.fspath(source)
    try:
        path = Path(given).expanduser()
        if given and path.exists():
            return path
    except PermissionError as error:
        raise InputError(
            f"Cannot read {given}: {error.strerror}. Check its permissions."
        ) from error
    except (OSError, ValueError, RuntimeError):
        pass  # Too long or too odd for a file name, as a text often is.
    if not isinstance(source, str) or _looks_like_path(given):
        raise InputError(
            f"There is no file or folder {given!r} for the {what}. Check the path; "
            f"a relative one starts from {Path.cwd()}."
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
    return has_ending or (" " not in text and ("/" in text or "\\" in text))
