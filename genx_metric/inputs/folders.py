"""A folder as one table: a saved data set, shards of a table, or a document a file."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from genx_metric.errors import InputError, warn
from genx_metric.inputs.columns import listed
from genx_metric.inputs.decoding import TextFile
from genx_metric.inputs.formats import file_table, named_format, saved_index_error
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import object_table
from genx_metric.inputs.roles import Role, normal_name
from genx_metric.inputs.streams import reading
from genx_metric.inputs.table import Row, Table

_NOT_DATA = re.compile(
    r"\.|~\$|(__MACOSX|__pycache__|_SUCCESS|Thumbs\.db|desktop\.ini|dataset_infos?\.json)$",
    re.IGNORECASE,
)
_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)
_SPLITS = "(train|test|validation|valid|val|dev)"
_SPLIT_IN_SHARD_NAME = re.compile(rf"(?<![a-z]){_SPLITS}(?![a-z])")
# "night-train.txt" may be a story; only "train.txt" and "train/" name a split.
_SPLIT_IN_TEXT_NAME = re.compile(rf"(?:^|/){_SPLITS}[/.]")


def folder_table(folder: Path, role: Role, limits: Limits) -> Table:
    if (dataset := saved_dataset(folder)) is not None:
        return object_table(dataset, role, str(folder))
    if (folder / "genx-index.json").is_file():
        raise saved_index_error(folder)
    names = _data_files(folder)
    texts = [name for name in names if named_format(Path(name)) == "text"]
    if texts and len(texts) < len(names):
        tables = sorted(set(names) - set(texts))
        raise InputError(
            f"{folder} holds both text files ({listed(texts[:3])}) and tables "
            f"({listed(tables[:3])}). Name one file, or keep one kind in the folder."
        )
    _refuse_several_splits(folder, names, _SPLIT_IN_TEXT_NAME if texts else _SPLIT_IN_SHARD_NAME)
    if len(texts) == 1:
        warn(f"{folder / texts[0]} was read as one document. Name the file to read one a line.")
    if texts:
        return Table(str(folder), lambda _: _text_rows(folder, texts, limits), ["id", "text"])
    return _shards_table(folder, names, limits)


def saved_dataset(folder: Path) -> Any:
    """The data set that `save_to_disk` wrote there, or None."""
    has_splits = (folder / "dataset_dict.json").is_file()
    if not (has_splits or all((folder / n).is_file() for n in ("state.json", "dataset_info.json"))):
        return None
    import datasets

    with reading(folder, "a saved data set", Exception):
        dataset = datasets.load_from_disk(str(folder.resolve()))
    if not has_splits:
        return dataset
    if len(dataset) == 1:
        return next(iter(dataset.values()))
    raise InputError(
        f"{folder} has the splits {listed(list(dataset))}. "
        f"Name the folder of one, such as {folder / next(iter(dataset), 'train')}."
    )


def _data_files(folder: Path) -> list[str]:
    with reading(folder, "a folder"):
        found = [path.relative_to(folder).as_posix() for path in _walk(folder, set())]
    found = sorted((n for n in found if not _ABOUT_THE_DATA.fullmatch(n)), key=_natural_order)
    others = [name for name in found if not named_format(Path(name))]
    if len(others) == len(found):
        raise InputError(
            f"{folder} holds no text files or tables. Put .txt, .md, .jsonl, .json, .csv, .tsv, "
            ".parquet or .xlsx files in it, or name one file."
        )
    if others:
        warn(
            f"{folder}: left out {len(others):,} files that are not text files or tables by their "
            f"endings, such as {listed(others[:3])}."
        )
    return [name for name in found if named_format(Path(name))]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Every file below, following links but entering no folder twice."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if _NOT_DATA.match(path.name):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            yield from _walk(path, seen)


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """Puts 2.txt before 10.txt, so that numbered predictions line up with their references."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _refuse_several_splits(folder: Path, names: Sequence[str], pattern: re.Pattern[str]) -> None:
    splits = {match[1]: name for name in names if (match := pattern.search(name.lower()))}
    if len(splits) > 1:
        raise InputError(
            f"{folder} holds several splits ({listed(list(splits.values()))}), which would be read "
            "as one. Name one file, or a folder with only one split."
        )


def _text_rows(folder: Path, names: Sequence[str], limits: Limits) -> Iterator[Row]:
    for name in names:
        text = TextFile.inspect(folder / name, limits).whole(limits.document_chars)
        yield Row({"id": name, "text": text}, os.fspath(folder / name))


def _shards_table(folder: Path, names: Sequence[str], limits: Limits) -> Table:
    first = file_table(folder / names[0], limits)

    def read(wanted: Sequence[str]) -> Iterator[Row]:
        yield from first.read(wanted)
        # Asked for everything, a later shard also gives the columns that the first one lacks.
        everything = list(wanted) == list(first.columns or ())
        keys = set(map(normal_name, wanted))
        for name in names[1:]:
            shard = file_table(folder / name, limits)
            columns = shard.columns or ()
            shared = [column for column in columns if normal_name(column) in keys]
            yield from shard.read(columns if everything or not shared else shared)

    return replace(first, name=str(folder), read=read)
