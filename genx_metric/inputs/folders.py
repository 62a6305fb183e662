"""What a folder holds: a saved data set, shards of a table, or a document a file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from genx_metric._utils.notes import note
from genx_metric.errors import InputError, warn
from genx_metric.inputs.columns import listed
from genx_metric.inputs.files import File
from genx_metric.inputs.formats import named_format, saved_index_error
from genx_metric.inputs.globs import natural_order
from genx_metric.inputs.missing_shards import warn_of_missing_shards
from genx_metric.inputs.shards import Shards
from genx_metric.inputs.streams import reading

_NOT_DATA = re.compile(
    r"\.|~\$|(__MACOSX|__pycache__|_SUCCESS|Thumbs\.db|desktop\.ini|dataset_infos?\.json)$",
    re.IGNORECASE,
)
_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)
_SPLITS = "(train|test|validation|valid|val|dev)"
_SPLIT_IN_SHARD_NAME = re.compile(rf"(?<![a-z]){_SPLITS}(?![a-z])")
# "night-train.txt" may be a story; only "train.txt" and "train/" name a split.
_SPLIT_IN_TEXT_NAME = re.compile(rf"(?:^|/){_SPLITS}[/.]")


def folder_shards(folder: Path) -> Shards:
    # The second is there from the start of a build.
    if any((folder / name).exists() for name in ("genx-index.json", ".genx-build")):
        raise saved_index_error(folder)
    dataset = _saved_dataset(folder)
    with reading(folder, "a folder"):
        found = [path.relative_to(folder).as_posix() for path in _walk(folder, set())]
    names = found if dataset is not None else data_names(str(folder), found)
    files = {name: File.at(folder / name) for name in names}
    are_documents = dataset is None and holds_documents(str(folder), names)
    if are_documents and len(names) == 1:
        warn(f"{folder / names[0]} was read as one document. Name the file to read one a line.")
    return Shards(str(folder), "folder", files, folder, are_documents, dataset)


def is_skipped(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that programs leave beside data."""
    return bool(_NOT_DATA.match(name))


def data_names(folder: str, found: Sequence[str], top: str = "") -> list[str]:
    """The text files and tables among a folder's files, in order. `top` starts all the names."""
    found = [name for name in found if not _ABOUT_THE_DATA.fullmatch(name.removeprefix(top))]
    found.sort(key=natural_order)
    others = [name for name in found if not named_format(Path(name))]
    if len(others) == len(found):
        raise InputError(
            f"{folder} holds no text files or tables. Put .txt, .md, .jsonl, .json, .csv, .tsv, "
            ".parquet or .xlsx files in it, or name one file."
        )
    if others:
        note(
            f"{folder}: left out {len(others):,} files that are not text files or tables by their "
            f"endings, such as {listed(others[:3])}."
        )
    names = [name for name in found if named_format(Path(name))]
    warn_of_missing_shards(folder, names)
    return names


def holds_documents(folder: str, names: Sequence[str]) -> bool:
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


def _saved_dataset(folder: Path) -> Any:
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


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Every file below, following links but entering no folder twice."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if is_skipped(path.name):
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
