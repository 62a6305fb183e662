"""Data sets named on the command line."""

import posixpath
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any

from genx_metric.errors import GenxError, InputError
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.columns import listed
from genx_metric.inputs.files import File, open_ranges
from genx_metric.inputs.formats import named_format
from genx_metric.inputs.limits import DEFAULT_LIMITS
from genx_metric.inputs.shards import (
    Shards,
    Source,
    archive_shards,
    is_archive,
    note_missing_shards,
)

if TYPE_CHECKING:
    from datasets import DatasetBuilder

_PLAIN_BUILDERS = ("csv", "json", "parquet", "arrow")
_HARMLESS_OPTIONS = ("name", "version", "description", "data_dir", "data_files", "features")


def open_hub_dataset(
    name: str, *, config: str | None = None, split: str | None = None, stream: bool = False
) -> Source:
    """One split of a Hub data set, or of a local folder laid out like one.

    Its files are downloaded and read like any others, because `datasets` guesses at quotes and
    types. `split` may be a slice, such as "train[:1000]", and may be left out only if there is a
    single split. With `stream`, the files are fetched as they are read, and nothing is stored.
    """
    import datasets

    with _loading(name):
        builder = datasets.load_dataset_builder(name, config)
        splits = {str(key): urls for key, urls in (builder.config.data_files or {}).items()}
        if split is None and len(splits) > 1:
            raise InputError(
                f"The data set {name!r} has the splits {listed(list(splits))}. "
                "Name the one to read."
            )
        spec = "+".join(splits or ["train"]) if split in (None, "all") else str(split)
        parts = []
        for piece in map(str.strip, spec.split("+")):
            key, shown = piece.partition("[")[0], f"{name}@{piece}"
            if splits and key not in splits:
                raise ValueError(f"its splits are {listed(list(splits))}, not {key!r}")
            urls = splits.get(key, [])
            note_missing_shards(shown, urls)
            if _is_plain(builder, urls):
                parts.append(_sliced(Shards(shown, "hub", _files(urls, stream)), piece))
            else:
                content = _load(builder, name, config, piece, stream and "[" not in piece)
                parts.append(Shards(shown, "object", content=content))
    return Source(name, parts)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except GenxError:
        raise
    except Exception as error:  # The Hub, the network and each format raise their own kinds.
        raise InputError(
            f"Cannot load the data set {name!r}: {str(error).strip().rstrip('.')}. Check its name, "
            "configuration and split, and your connection; for a private one, run `hf auth login`."
        ) from error


def _is_plain(builder: "DatasetBuilder", urls: list[str]) -> bool:
    """Whether the files are tables that we read, with no options for them in the card."""
    if builder.name not in _PLAIN_BUILDERS:
        return False
    usual = type(builder.config)()
    options = {
        field.name: value
        for field in fields(usual)
        if field.name not in _HARMLESS_OPTIONS
        and (value := getattr(builder.config, field.name)) != getattr(usual, field.name)
    }
    is_known = all(named_format(PurePosixPath(url)) or url.endswith(".zip") for url in urls)
    return is_known and options in ({}, {"sep": "\t"})


def _files(urls: list[str], stream: bool) -> dict[str, File]:
    import datasets

    above = posixpath.commonpath([posixpath.dirname(url) for url in urls])
    files: dict[str, File] = {}
    places = urls if stream else datasets.DownloadManager().download(list(urls))
    for url, place in zip(urls, places, strict=True):
        file = _remote_file(url) if "://" in place else File.at(Path(place), url)
        name = posixpath.relpath(url, above)
        if is_archive(file):
            members = archive_shards(file, DEFAULT_LIMITS).files
            files |= {f"{name.removesuffix('.zip')}/{n}": member for n, member in members.items()}
        else:
            files[name] = file
    return files


def _remote_file(url: str) -> File:
    from datasets.utils.file_utils import xgetsize

    size = xgetsize(url)

    def read(start: int, count: int) -> bytes:
        with _loading(url):
            handle = _opened(url)
            handle.seek(start)
            return handle.read(count)

    return File(url, partial(open_ranges, read, size), lambda: size, PurePosixPath(url))


@lru_cache(maxsize=1)
def _opened(url: str) -> IO[bytes]:
    """One handle for all readers, so that the looks at a file's start share one request."""
    from datasets.utils.file_utils import xopen

    return xopen(url, "rb")


def _sliced(shards: Shards, split: str) -> Shards:
    import datasets

    if "[" not in split:
        return shards
    instruction = datasets.ReadInstruction.from_spec(split)
    count = sys.maxsize
    if {"%", "-"} & set(split.partition("[")[2]):  # Only these need a pass over all the files.
        table = shards.table(get_role("corpus"), DEFAULT_LIMITS)
        count = sum(1 for _ in table.read((table.columns or ())[:1]))
    (bounds,) = instruction.to_absolute({split.partition("[")[0]: count})
    return replace(shards, rows=range(bounds.from_, bounds.to))


def _load(
    builder: "DatasetBuilder", name: str, config: str | None, split: str, stream: bool
) -> Any:
    import datasets

    dataset = datasets.load_dataset(name, config, split=split, streaming=stream)
    if builder.name != "csv":
        return dataset
    # `datasets` has guessed the cells' types, which makes 7 of "007" and nothing of "NA".
    columns = dataset.column_names or list(next(iter(dataset), ()))
    return datasets.load_dataset(
        name,
        config,
        split=split,
        streaming=stream,
        features=datasets.Features(dict.fromkeys(columns, datasets.Value("string"))),
        na_filter=False,
        skip_blank_lines=len(columns) > 1,
    )
