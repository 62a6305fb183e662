"""Refusing, before the long work, an output that would harm an input or cannot be written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from genx_metric.errors import InputError, StorageError
from genx_metric.inputs.sources import expand_glob


def guard_output(
    output: str | os.PathLike[str],
    in_use: Iterable[str | os.PathLike[str]],
    *,
    name: str = "The output",
    is_folder: bool = False,
) -> None:
    """Check an output against the files, folders and globs in use. Errors call it `name`."""
    try:
        path = Path(output).expanduser()
        for other in _expanded(in_use):
            _refuse_overlap(path, other, name)
        obstacle = _obstacle(path, is_folder)
    except (OSError, RuntimeError) as error:
        obstacle = str(error)
    if obstacle:
        raise StorageError(f"{name} cannot write {output}: {obstacle}. Choose another path.")


def guard_replaced_folder(
    output: Path, in_use: Iterable[str | os.PathLike[str]], *, name: str = "The output"
) -> None:
    """Refuse to replace a folder that holds one of the files or folders in use."""
    folder = Path(os.path.realpath(output.expanduser()))
    for other in _expanded(in_use):
        for path in (other, *other.rglob("*")):
            places = os.path.realpath(path), Path(os.path.realpath(path.parent), path.name)
            if any(Path(place).is_relative_to(folder) for place in places):
                raise InputError(
                    f"{name} would replace {output} with {path} in it, which is in use here. "
                    "Choose another folder."
                )


def _expanded(names: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    for name in names:
        path = Path(name).expanduser()
        yield path
        if not os.access(path, os.F_OK):
            with suppress(OSError, ValueError):  # Reading reports it.
                yield from expand_glob(path)[0]


def _refuse_overlap(output: Path, other: Path, name: str) -> None:
    if _same_file(output, other):
        raise InputError(
            f"{name} would overwrite {output}, which is in use here as {other}. "
            "Choose another path."
        )
    if os.access(other, os.F_OK) and other.is_dir() and _is_inside(output, other):
        raise InputError(
            f"{name} would write {output} inside {other}, which is in use here. "
            "Choose a path outside that folder."
        )


def _is_inside(output: Path, folder: Path) -> bool:
    """Whether the output would replace a file of the folder, or be read with it next time."""
    # The output may be a link into the folder, a link in it to a file elsewhere, or the file
    # elsewhere that one of its links names.
    beside = Path(os.path.realpath(output.parent), output.name)
    above = {*beside.parents, *Path(os.path.realpath(output)).parents}
    if any(_same_file(parent, folder) for parent in above):
        return True
    return output.exists() and any(_same_file(output, path) for path in folder.rglob("*"))


def _same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _obstacle(output: Path, is_folder: bool) -> str | None:
    if output.exists():
        if is_folder:
            return None if _is_writable_folder(output) else "it is no folder that you can write to"
        if not output.is_file():
            return "it is a folder or a device, not a file"
    target = Path(os.path.realpath(output))
    if target.is_symlink():
        return "it is a link that leads back to itself"
    parent = next(folder for folder in target.parents if os.path.lexists(folder))
    return None if _is_writable_folder(parent) else f"{parent} is no folder that you can write to"


def _is_writable_folder(path: Path) -> bool:
    return path.is_dir() and os.access(path, os.W_OK)
