"""A zip archive, read like a folder without being unpacked."""

import zipfile
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from genx_metric.errors import InputError
from genx_metric.inputs.files import File, Tally
from genx_metric.inputs.folders import data_names, holds_documents, is_skipped
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.shards import Shards
from genx_metric.inputs.streams import check_size, reading

# Python unpacks the other methods without a bound on memory, or not at all.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED = 1
_ERRORS = (NotImplementedError, ValueError, OverflowError)


def is_archive(file: File) -> bool:
    if file.endings.suffix.lower() == ".zip":
        return True
    if not file.is_piped:
        return False
    with reading(file, "a zip archive", *_ERRORS), file.open() as stored:
        is_zip = stored.read(4) == b"PK\x03\x04"
        return is_zip and "xl/workbook.xml" not in zipfile.ZipFile(stored).namelist()


def archive_shards(file: File, limits: Limits) -> Shards:
    with reading(file, "a zip archive", *_ERRORS):
        # Given a path, ZipFile closes the file when its last member is let go.
        archive = zipfile.ZipFile(file.path if file.path and file.path.is_file() else file.open())
    entries: dict[str, zipfile.ZipInfo] = {}
    for entry in archive.infolist():
        path = PurePosixPath(entry.filename.replace("\\", "/").lstrip("/"))
        if entry.filename.endswith(("/", "\\")) or any(map(is_skipped, set(path.parts) - {".."})):
            continue
        if entries.setdefault(str(path), entry) is not entry:
            raise InputError(f"{file} holds two files named {path}. Pack them under two names.")
    for name in [name for name in entries if PurePosixPath(name).name == "state.json"]:
        if name.removesuffix("state.json") + "dataset_info.json" in archive.namelist():
            del entries[name]  # It describes a saved data set, whose rows are in the Arrow files.
    # Zipping a folder puts its name before every file's.
    tops = {name.partition("/")[0] + "/" for name in entries}
    names = data_names(file.name, list(entries), top=tops.pop() if len(tops) == 1 else "")
    tally = Tally(file)
    files = {name: _member(archive, entries[name], name, tally, limits) for name in names}
    # A lone text file is read as it would be from .gz, since there is no other way to name it.
    are_documents = holds_documents(file.name, names) and len(names) > 1
    return Shards(file.name, "zip", files, file.path, are_documents)


def _member(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, tally: Tally, limits: Limits
) -> File:
    shown = f"{tally.file}/{name}"
    if entry.flag_bits & _ENCRYPTED or entry.compress_type not in _METHODS:
        raise InputError(
            f"{shown} is encrypted, or packed with another method than Deflate. "
            "Unpack the archive, and name its folder."
        )
    opener = partial(_open, archive, entry, shown)
    file = File(shown, opener, lambda: entry.compress_size, PurePosixPath(name), archive=tally)
    # Reading stops at the stated size, so that a false one cannot hide a bomb.
    check_size(file, entry.file_size, limits.unpacked_bytes, limits)
    return file


def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str) -> IO[bytes]:
    with reading(name, "part of a zip archive", *_ERRORS):
        return archive.open(entry)
