"""Refusing an output that would harm an input, cannot be written, or is of a changed input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import xxhash

from genx_metric._utils.locations import Place, Url, is_hub_name, locate, real_place
from genx_metric.errors import GenxError, InputError, StorageError
from genx_metric.inputs.files import File, stored_chunks
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.shards import Source
from genx_metric.inputs.sources import find_again, find_places, is_glob
from genx_metric.runtime.executor import Executor, raise_if_stopped


class InputChecksums:
    """The checksums of a source's files, to tell later if one has changed, come or gone.

    A size and a time would miss a file that was rewritten with both kept. An archive is hashed as
    it is stored, and a file at a URL goes by its store's mark, such as an ETag. Hashing a cached
    file of 95 MB three times took 0.08 s, of the 7.1 s for decontaminating it by wording.
    """

    def __init__(self, source: Source, limits: Limits) -> None:
        self._source, self._limits = source, limits
        self._known = _checksums(source)

    def check(self) -> None:
        """Look for the source's files again, and hash them all."""
        now = _checksums(find_again(self._source, self._limits))
        if differences := now.items() ^ self._known.items():
            raise _changed(min(name for name, _ in differences))

    def check_remote(self) -> None:
        """Ask for the marks of the files at URLs again, which `check_file` does not."""
        if any(isinstance(part.path, Url) for part in self._source.parts):
            self.check()

    def check_file(self, file: File) -> None:
        """Hash one file on disk again. An archive's member was checked by its CRC."""
        if file.path and not file.archive and _checksum(file) != self._known[file.name]:
            raise _changed(file.name)


def guard_output(
    output: str | os.PathLike[str],
    in_use: Iterable[str | os.PathLike[str]],
    *,
    name: str = "The output",
    is_folder: bool = False,
) -> None:
    """Check an output against the files, folders and globs in use. Errors call it `name`."""
    try:
        path = locate(output).expanduser()
        for other in _expanded(in_use, like=path):
            _refuse_overlap(path, other, name)
        obstacle = (
            _obstacle(path, is_folder) if isinstance(path, Path) else _url_obstacle(path, is_folder)
        )
    except (OSError, RuntimeError) as error:
        obstacle = str(error)
    if obstacle:
        shown = place if isinstance(place := locate(output), Url) else output
        raise StorageError(f"{name} cannot write {shown}: {obstacle}. Choose another path.")


def guard_replaced_folder(
    output: str | os.PathLike[str],
    in_use: Iterable[str | os.PathLike[str]],
    *,
    name: str = "The output",
) -> None:
    """Refuse to replace a folder that holds one of the files or folders in use."""
    folder = real_place(output)
    for other in _expanded(in_use, like=folder):
        for path in (other, *other.rglob("*")) if isinstance(other, Path) else (other,):
            places = real_place(path), real_place(path.parent) / path.name
            if any(place.is_relative_to(folder) for place in places):
                raise InputError(
                    f"{name} would replace {locate(output)} with {path} in it, which is in use "
                    "here. Choose another folder."
                )


def names_folder(name: str | os.PathLike[str]) -> bool:
    """Whether an output is a folder now. What else is wrong with it, `guard_output` tells."""
    try:
        return locate(name).expanduser().is_dir()
    except (OSError, RuntimeError):
        return False


def _expanded(names: Iterable[str | os.PathLike[str]], *, like: Place) -> Iterator[Place]:
    """The URLs among them, or else the paths, with what the globs match."""
    for name in names:
        if isinstance(path := locate(name).expanduser(), Url) == isinstance(like, Url):
            yield path
            if is_glob(path) and not is_hub_name(path):
                with suppress(OSError, ValueError):  # Reading reports it.
                    yield from find_places(path)[0]


def _refuse_overlap(output: Place, other: Place, name: str) -> None:
    if _same_file(output, other):
        raise InputError(
            f"{name} would overwrite {output}, which is in use here as {other}. "
            "Choose another path."
        )
    if _is_inside(output, other):
        raise InputError(
            f"{name} would write {output} inside {other}, which is in use here. "
            "Choose a path outside that folder."
        )


def _is_inside(output: Place, folder: Place) -> bool:
    """Whether the output would replace a file of the folder, or be read with it next time."""
    if isinstance(output, Url) or isinstance(folder, Url):
        return output.is_relative_to(folder)
    if not (os.access(folder, os.F_OK) and folder.is_dir()):
        return False
    # The output may be a link into the folder, a link in it to a file elsewhere, or the file
    # elsewhere that one of its links names.
    beside = Path(os.path.realpath(output.parent), output.name)
    above = {*beside.parents, *Path(os.path.realpath(output)).parents}
    if any(_same_file(parent, folder) for parent in above):
        return True
    return output.exists() and any(_same_file(output, path) for path in folder.rglob("*"))


def _same_file(first: Place, second: Place) -> bool:
    if isinstance(first, Url) or isinstance(second, Url):
        return first.is_relative_to(second) and second.is_relative_to(first)
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _url_obstacle(output: Url, is_folder: bool) -> str | None:
    """Asking the store also shows a missing package or credential."""
    if output.is_web:
        return "a web server takes no files"
    if is_hub_name(output):
        return "files on the Hub are named as hf://datasets/OWNER/NAME/PATH"
    with suppress(FileNotFoundError):
        if output.asked().is_dir() == is_folder:
            return None
        return "it is a file, not a folder" if is_folder else "it is a folder, not a file"
    bucket = [output, *output.parents][-1]
    with suppress(GenxError):  # Credentials may reach only one folder of a bucket.
        if output.is_in_bucket and not bucket.exists():
            return f"there is no bucket {bucket}"
    return None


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


def _checksums(source: Source) -> dict[str, object]:
    files = (file for part in source.parts for file in part.files.values())
    stored = list(dict.fromkeys(file.archive.file if file.archive else file for file in files))
    checksums = list(Executor.threads().map(_checksum, stored))
    return {file.name: checksum for file, checksum in zip(stored, checksums, strict=True)}


def _checksum(file: File) -> object:
    if file.path is None:  # It is remote, or our own copy of a pipe.
        return file.stored_size(), file.url and file.url.version
    digest = xxhash.xxh3_128()
    for chunk in stored_chunks(file):
        raise_if_stopped()
        digest.update(chunk)
    return digest.intdigest()


def _changed(name: str) -> InputError:
    return InputError(
        f"{name} has changed since it was read, so the wrong rows might be kept. "
        "Nothing was written for it. Run again when nothing else is writing to the input."
    )
