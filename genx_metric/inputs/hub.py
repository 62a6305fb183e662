"""Data sets of the Hugging Face Hub, and local folders that are laid out like them."""

import os
import posixpath
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import msgspec
import xxhash

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.locations import HUB_PREFIX, Url, locate
from genx_metric._utils.notes import Note, note
from genx_metric.errors import GenxError, InputError
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.columns import listed
from genx_metric.inputs.files import File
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
_COMMIT = re.compile(r"[0-9a-f]{40}")
_CONFIGS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class HubOrigin:
    """What was read of a Hub data set.

    >>> print(HubOrigin("openai/gsm8k", ("main",), "test", "0123456789abcdef" * 2 + "01234567"))
    openai/gsm8k (main, test) at revision 0123456789ab
    """

    dataset: str
    configs: tuple[str, ...]
    """Empty for the default one."""
    split: str
    revision: str | None
    """The commit's hash. A local folder has none."""

    def __str__(self) -> str:
        many = len(self.configs) > _CONFIGS_SHOWN
        configs = [f"{len(self.configs)} configurations"] if many else self.configs
        at = f"at revision {self.revision[:12]}" if self.revision else "from a local copy"
        return f"{self.dataset} ({', '.join([*configs, self.split])}) {at}"


@dataclass(frozen=True, slots=True)
class HubSource(Source):
    """A source that knows where on the Hub it came from, if it did."""

    origin: HubOrigin | None = None


class _Downloads(msgspec.Struct):
    """Where the files of one request lie, so that it can be answered without the Hub."""

    origin: HubOrigin
    places: dict[str, dict[str, str]]
    """By each piece of the split, its files' addresses and local paths."""


def split_hub_name(text: str) -> tuple[str, str | None, str | None]:
    """The data set, configuration and split in "hf://OWNER/NAME:CONFIG@SPLIT"."""
    dataset, _, split = text.removeprefix(HUB_PREFIX).partition("@")
    name, _, config = dataset.partition(":")
    return name, config or None, split or None


def open_hub_name(name: str | os.PathLike[str], *, stream: bool = False) -> HubSource:
    """Open "hf://OWNER/NAME:CONFIG@SPLIT"."""
    dataset, config, split = split_hub_name(os.fspath(locate(name)))
    return open_hub_dataset(dataset, config=config, split=split, stream=stream)


def open_hub_dataset(
    name: str,
    *,
    config: str | None = None,
    split: str | None = None,
    revision: str | None = None,
    stream: bool = False,
) -> HubSource:
    """One split of a Hub data set, or of a local folder laid out like one.

    Its files are downloaded and read like any others, because `datasets` guesses at quotes and
    types. `split` may be a slice, such as "train[:1000]", and may be left out only if there is a
    single split. With `stream`, the files are fetched as they are read, and nothing is stored.
    What was downloaded before is used if it is the commit that `revision` names, or if the Hub
    cannot be reached.
    """
    import datasets

    record = _record_path(name, config, split, revision)
    earlier = None if stream else _earlier_downloads(record)
    if earlier and earlier.origin.revision == revision:
        return _downloaded_source(earlier)
    with _loading(name):
        try:
            builder = datasets.load_dataset_builder(name, config, revision=revision)
        except (FileNotFoundError, ValueError, RuntimeError):  # The Hub has answered.
            raise
        except Exception:
            if earlier is None:
                raise
            finding = f"The Hub cannot be reached, so {name} is read as it was last downloaded."
            note(Note(finding, "run"))
            return _downloaded_source(earlier)
        splits = {str(key): urls for key, urls in (builder.config.data_files or {}).items()}
        if split is None and len(splits) > 1:
            raise InputError(
                f"The data set {name!r} has the splits {listed(list(splits))}. "
                "Name the one to read."
            )
        spec = "+".join(splits or ["train"]) if split in (None, "all") else str(split)
        origin = HubOrigin(name, (config,) if config else (), spec, _commit(builder, revision))
        parts, downloads = [], _Downloads(origin, {})
        for piece in map(str.strip, spec.split("+")):
            key = piece.partition("[")[0]
            if splits and key not in splits:
                raise ValueError(f"its splits are {listed(list(splits))}, not {key!r}")
            urls = splits.get(key, [])
            if _is_plain(builder, urls):
                places = urls if stream else datasets.DownloadManager().download(list(urls))
                downloads.places[piece] = dict(zip(map(str, urls), map(str, places), strict=True))
                parts.append(_shards(name, piece, downloads.places[piece]))
            else:
                note_missing_shards(shown := f"{name}@{piece}", urls)
                content = _load(builder, origin, piece, stream and "[" not in piece)
                parts.append(Shards(shown, "object", content=content))
    if origin.revision and not stream and len(downloads.places) == len(parts):
        with suppress(OSError, GenxError):  # Without the record, the next run asks the Hub.
            for path in {record, _record_path(name, config, split, origin.revision)}:
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path) as file:
                    file.write(msgspec.json.encode(downloads))
    return HubSource(name, parts, origin=origin)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except GenxError:
        raise
    except Exception as error:  # The Hub, the network and each format raise their own kinds.
        raise InputError(_failure(name, str(error).strip().rstrip("."))) from error


def _failure(name: str, said: str) -> str:
    """It goes by the words, because `datasets` hides the Hub's own errors behind general ones."""
    if re.search(r"\bgated (dataset|repo)", said):
        return (
            f"The data set {name!r} is gated. Accept its terms at "
            f"https://huggingface.co/datasets/{name}, and then log in with `hf auth login`, or "
            "set HF_TOKEN."
        )
    if "scripts are no longer supported" in said:
        return (
            f"The data set {name!r} needs a loading script, and `datasets` no longer runs those. "
            "Name a copy of it that has Parquet or JSON files, or download its file and name that."
        )
    return (
        f"Cannot load the data set {name!r}: {said}. Check its name, configuration and split, and "
        "your connection; for a private one, run `hf auth login`."
    )


def _commit(builder: "DatasetBuilder", wanted: str | None) -> str | None:
    """Without the Hub, `datasets` takes whichever revision it has cached."""
    found = builder.hash if builder.repo_id and _COMMIT.fullmatch(builder.hash or "") else None
    if wanted and _COMMIT.fullmatch(wanted) and found != wanted:
        raise ValueError(f"only a local copy was found, and not the revision {wanted}")
    return found


def _record_path(*request: str | None) -> Path:
    import datasets

    digest = xxhash.xxh3_128_hexdigest(ascii((datasets.config.HF_ENDPOINT, request)).encode())
    return Path(datasets.config.HF_DATASETS_CACHE, "genx", f"{digest}.json")


def _earlier_downloads(record: Path) -> _Downloads | None:
    with suppress(OSError, msgspec.DecodeError):
        found = msgspec.json.decode(record.read_bytes(), type=_Downloads)
        if all(Path(place).is_file() for own in found.places.values() for place in own.values()):
            return found
    return None


def _downloaded_source(downloads: _Downloads) -> HubSource:
    name = downloads.origin.dataset
    with _loading(name):
        parts = [_shards(name, piece, places) for piece, places in downloads.places.items()]
    return HubSource(name, parts, origin=downloads.origin)


def _shards(name: str, piece: str, places: Mapping[str, str]) -> Shards:
    note_missing_shards(shown := f"{name}@{piece}", places)
    return _sliced(Shards(shown, "hub", _files(places)), piece)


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


def _files(places: Mapping[str, str]) -> dict[str, File]:
    above = posixpath.commonpath([posixpath.dirname(url) for url in places])
    files: dict[str, File] = {}
    for url, place in places.items():
        found = locate(place)
        # The Hub's addresses name a commit, so one listing serves a whole folder.
        file = File.at(found.asked(afresh=False) if isinstance(found, Url) else found, url)
        name = posixpath.relpath(url, above)
        if is_archive(file):
            members = archive_shards(file, DEFAULT_LIMITS).files
            files |= {f"{name.removesuffix('.zip')}/{n}": member for n, member in members.items()}
        else:
            files[name] = file
    return files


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


def _load(builder: "DatasetBuilder", origin: HubOrigin, split: str, stream: bool) -> Any:
    import datasets

    load = partial(
        datasets.load_dataset,
        origin.dataset,
        *origin.configs,
        split=split,
        revision=origin.revision,
        streaming=stream,
    )
    dataset = load()
    if builder.name != "csv":
        return dataset
    # `datasets` has guessed the cells' types, which makes 7 of "007" and nothing of "NA".
    columns = dataset.column_names or list(next(iter(dataset), ()))
    return load(
        features=datasets.Features(dict.fromkeys(columns, datasets.Value("string"))),
        na_filter=False,
        skip_blank_lines=len(columns) > 1,
    )
