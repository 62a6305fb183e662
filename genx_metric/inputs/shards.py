"""The files that a folder or a zip archive holds, and their rows as one table.

A folder is a saved data set, the shards of a table, or a document a file. Subfolders are included,
and hidden files and side files are skipped. An archive is read like a folder, without being
unpacked.
"""

import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

from genx_metric._utils.locations import Place, real_place
from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.inputs.column_names import Role, normal_name
from genx_metric.inputs.columns import listed
from genx_metric.inputs.files import ArchiveSize, File, check_size, reading
from genx_metric.inputs.formats import file_table, named_format, saved_index_error
from genx_metric.inputs.formats.text import TextFile
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import object_table
from genx_metric.inputs.output_folder import refuse_incomplete
from genx_metric.inputs.side_files import without_side_files
from genx_metric.inputs.table import Row, Table

_NOT_DATA = re.compile(
    r"\.|~\$|(__MACOSX|__pycache__|_SUCCESS|Thumbs\.db|desktop\.ini|dataset_infos?\.json)$",
    re.IGNORECASE,
)
_SPLITS = "(train|test|validation|valid|val|dev)"
_SPLIT_IN_SHARD_NAME = re.compile(rf"(?<![a-z]){_SPLITS}(?![a-z])")
# "night-train.txt" may be a story; only "train.txt" and "train/" name a split.
_SPLIT_IN_TEXT_NAME = re.compile(rf"(?:^|/){_SPLITS}[/.]")
# Python unpacks the other methods without a bound on memory, or not at all.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED = 1
_SAVED_DATASET_NAMES = {"dataset_dict.json", "state.json"}
_ZIP_ERRORS = (NotImplementedError, ValueError, OverflowError)
_NUMBERED_SHARD = re.compile(r"(.*?)(?<![0-9])([0-9]+)[-_]of[-_]([0-9]+)[^/]*")


@dataclass(frozen=True, slots=True)
class Shards:
    """What one name stands for. Its files have the same columns."""

    name: str
    kind: Literal["file", "folder", "zip", "hub", "object"]
    files: Mapping[str, File] = field(default_factory=dict)
    """By their paths inside it, in the order of reading."""
    path: Place | None = None
    are_documents: bool = False
    """Each file is one row."""
    content: object = None
    """The data set or other object that gives the rows, if the files do not."""
    rows: range | None = None
    """The rows that are wanted, if not all."""
    others: Mapping[str, Callable[[], File]] = field(default_factory=dict)
    """An archive's members that give no rows, but for the hidden ones."""

    def table(self, role: Role, limits: Limits) -> Table:
        if self.kind == "object" or self.content is not None:
            return object_table(self.content, role, self.name or None)
        if self.are_documents:
            return Table(self.name, lambda _: self._documents(limits), ["id", "text"])
        openers = [partial(file_table, file, limits, role) for file in self.files.values()]
        whole = replace(_joined(self.name, openers), is_folder=self.kind == "folder")
        if self.kind == "hub":  # On the Hub, a table's first line is its header.
            whole = replace(whole, header_is_assumed=False)
        if (rows := self.rows) is None:
            return whole
        return replace(whole, read=lambda wanted: islice(whole.read(wanted), rows.start, rows.stop))

    def _documents(self, limits: Limits) -> Iterator[Row]:
        for name, file in self.files.items():
            text = TextFile.inspect(file, limits).whole(limits.document_chars)
            yield Row({"id": name, "text": text}, file.name)


@dataclass(frozen=True, slots=True)
class Source:
    """All that was given as one input."""

    name: str
    parts: Sequence[Shards]
    root: Place | None = None
    """For a list or a glob, the folder that holds all its paths."""
    given: Sequence[Any] = ()
    """The paths and globs from which the parts were found, and can be found again."""

    def table(self, role: Role, limits: Limits) -> Table:
        openers = [partial(part.table, role, limits) for part in self.parts]
        if len(openers) == 1:
            return openers[0]()
        return replace(_joined(self.name, openers), open_parts=openers, is_folder=False)


def later_columns(first: Table, wanted: Sequence[str], shard: Table) -> Sequence[str]:
    """What to read of a later shard, when `wanted` is read of the first."""
    # Asked for everything, a later shard also gives the columns that the first one lacks.
    everything = list(wanted) == list(first.columns or ())
    keys, columns = set(map(normal_name, wanted)), shard.columns or ()
    shared = [column for column in columns if normal_name(column) in keys]
    return columns if everything or not shared else shared


def folder_shards(folder: Place) -> Shards:
    with reading(folder, "a folder"):
        # The second is there from the start of a build.
        if any((folder / name).exists() for name in ("genx-index.json", ".genx-build")):
            raise saved_index_error(folder)
        found = _files_in(folder)
    refuse_incomplete(folder, found)
    dataset = _saved_dataset(folder) if found.keys() & _SAVED_DATASET_NAMES else None
    names = [*found]
    if dataset is None:
        names = _data_names(str(folder), names, lambda name: File.at(found[name]))
    files = {name: File.at(found[name]) for name in names}
    are_documents = dataset is None and _holds_documents(str(folder), names)
    if are_documents and len(names) == 1:
        finding = f"{folder / names[0]} was read as one document."
        note(Note(finding, "caveat", "Name the file to read one a line."))
    return Shards(str(folder), "folder", files, folder, are_documents, dataset)


def is_archive(file: File) -> bool:
    if file.endings.suffix.lower() == ".zip":
        return True
    if not file.is_piped:
        return False
    with reading(file, "a zip archive", *_ZIP_ERRORS), file.open() as stored:
        is_zip = stored.read(4) == b"PK\x03\x04"
        return is_zip and "xl/workbook.xml" not in zipfile.ZipFile(stored).namelist()


def archive_shards(file: File, limits: Limits) -> Shards:
    with reading(file, "a zip archive", *_ZIP_ERRORS):
        # Given a path, ZipFile closes the file when its last member is let go.
        archive = zipfile.ZipFile(file.path if file.path and file.path.is_file() else file.open())
    entries: dict[str, zipfile.ZipInfo] = {}
    for entry in archive.infolist():
        path = PurePosixPath(entry.filename.replace("\\", "/").lstrip("/"))
        if entry.filename.endswith(("/", "\\")) or any(map(_is_skipped, set(path.parts) - {".."})):
            continue
        if entries.setdefault(str(path), entry) is not entry:
            raise InputError(f"{file} holds two files named {path}. Pack them under two names.")
    for name in [name for name in entries if PurePosixPath(name).name == "state.json"]:
        if name.removesuffix("state.json") + "dataset_info.json" in archive.namelist():
            del entries[name]  # It describes a saved data set, whose rows are in the Arrow files.
    refuse_incomplete(file, entries)
    # Zipping a folder puts its name before every file's.
    tops = {name.partition("/")[0] + "/" for name in entries}
    total = ArchiveSize(file)

    def member(name: str) -> File:
        return _member(archive, entries[name], name, total, limits)

    names = _data_names(file.name, list(entries), member, tops.pop() if len(tops) == 1 else "")
    files = {name: member(name) for name in names}
    # A lone text file is read as it would be from .gz, since there is no other way to name it.
    are_documents = _holds_documents(file.name, names) and len(names) > 1
    others = {name: partial(member, name) for name in entries if name not in files}
    return Shards(file.name, "zip", files, file.place, are_documents, others=others)


def note_missing_shards(source: str, names: Iterable[str]) -> None:
    """Note it if names such as train-00000-of-00002.parquet promise more files than there are."""
    sets: dict[tuple[str, str], set[int]] = defaultdict(set)
    for found in filter(None, map(_NUMBERED_SHARD.fullmatch, names)):
        sets[found[1], found[3]].add(int(found[2]))
    for (prefix, total), numbers in sets.items():
        if len(numbers) < int(total) and max(numbers) <= int(total):
            finding = (
                f"{source}: only {len(numbers):,} of the {int(total):,} shards "
                f"{prefix}*-of-{total} were read."
            )
            note(Note(finding, "unread", "Add the others, or the result holds for these alone."))


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Puts 2.txt before 10.txt, so that numbered predictions line up with their references."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _joined(name: str, openers: Sequence[Callable[[], Table]]) -> Table:
    first = openers[0]()

    def read(wanted: Sequence[str]) -> Iterable[Row]:
        yield from first.read(wanted)
        for open_shard in openers[1:]:
            shard = open_shard()
            yield from shard.read(later_columns(first, wanted, shard))

    return replace(first, name=name, read=read)


def _is_skipped(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that programs leave beside data."""
    return bool(_NOT_DATA.match(name))


def _data_names(
    folder: str, found: Sequence[str], file_of: Callable[[str], File], top: str = ""
) -> list[str]:
    """The text files and tables among a folder's files, in order. `top` starts all the names."""
    found = without_side_files(folder, found, file_of, top)
    found.sort(key=natural_order)
    others = [name for name in found if not named_format(Path(name))]
    if len(others) == len(found):
        raise InputError(
            f"{folder} holds no text files or tables. Put .txt, .md, .jsonl, .json, .csv, .tsv, "
            ".parquet or .xlsx files in it, or name one file."
        )
    if others:
        finding = (
            f"{folder}: left out {len(others):,} files that are not text files or tables by their "
            f"endings, such as {listed(others[:3])}."
        )
        note(Note(finding, "unread"))
    names = [name for name in found if named_format(Path(name))]
    note_missing_shards(folder, names)
    return names


def _holds_documents(folder: str, names: Sequence[str]) -> bool:
    """Whether the files are texts and not tables. Both kinds, or several splits, are refused."""
    texts = [name for name in names if named_format(Path(name)) == "text"]
    if texts and len(texts) < len(names):
        tables = sorted(set(names) - set(texts))
        raise InputError(
            f"{folder} holds both text files ({listed(texts[:3])}) and tables "
            f"({listed(tables[:3])}). Name one file, or keep one kind in the folder."
        )
    _refuse_several_splits(folder, names, _SPLIT_IN_TEXT_NAME if texts else _SPLIT_IN_SHARD_NAME)
    return bool(texts)


def _saved_dataset(folder: Place) -> Any:
    """The data set that `save_to_disk` wrote there, or None."""
    has_splits = (folder / "dataset_dict.json").is_file()
    if not (has_splits or all((folder / n).is_file() for n in ("state.json", "dataset_info.json"))):
        return None
    import datasets

    with reading(folder, "a saved data set", Exception):
        dataset = datasets.load_from_disk(os.fspath(real_place(folder)))
    if not has_splits:
        return dataset
    if len(dataset) == 1:
        return next(iter(dataset.values()))
    raise InputError(
        f"{folder} has the splits {listed(list(dataset))}. "
        f"Name the folder of one, such as {folder / next(iter(dataset), 'train')}."
    )


def _files_in(folder: Place) -> dict[str, Place]:
    """By their paths inside it, less those that are skipped."""
    if isinstance(folder, Path):
        return {path.relative_to(folder).as_posix(): path for path in _walk(folder, set())}
    found = folder.files().items()
    return {name: url for name, url in found if not any(map(_is_skipped, name.split("/")))}


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Every file below, following links but entering no folder twice."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if _is_skipped(path.name):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            yield from _walk(path, seen)


def _refuse_several_splits(folder: str, names: Sequence[str], pattern: re.Pattern[str]) -> None:
    splits = {match[1]: name for name in names if (match := pattern.search(name.lower()))}
    if len(splits) > 1:
        raise InputError(
            f"{folder} holds several splits ({listed(list(splits.values()))}), which would be read "
            "as one. Name one file, a glob, or a folder with only one split."
        )


def _member(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, total: ArchiveSize, limits: Limits
) -> File:
    shown = f"{total.file}/{name}"
    if entry.flag_bits & _ENCRYPTED or entry.compress_type not in _ZIP_METHODS:
        raise InputError(
            f"{shown} is encrypted, or packed with another method than Deflate. "
            "Unpack the archive, and name its folder."
        )
    opener = partial(_open, archive, entry, shown)
    file = File(shown, opener, lambda: entry.compress_size, PurePosixPath(name), archive=total)
    # Reading stops at the stated size, so that a false one cannot hide a bomb.
    check_size(file, entry.file_size, limits.unpacked_bytes, limits)
    return file


def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str) -> IO[bytes]:
    with reading(name, "part of a zip archive", *_ZIP_ERRORS):
        return archive.open(entry)
