"""Which benchmarks were asked for: in `against`, after `--against`, or in a suite file.

Nothing is downloaded or read here but suites, so a wrong name fails before any long work.
"""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from genx_metric._utils.locations import Place, Url, is_hub_name, locate
from genx_metric.api.types import Location, Texts
from genx_metric.errors import InputError
from genx_metric.inputs.catalogue import BenchmarkEntry, find_entry, suggestion
from genx_metric.inputs.columns import ColumnNames, listed
from genx_metric.inputs.files import reading
from genx_metric.inputs.hub import split_hub_name
from genx_metric.text.cleaning import replace_surrogates

Against = Mapping[str, Texts] | Iterable[Location] | Location
"""Benchmarks under names of one's own; or catalogue names, "NAME=FILE" and paths of suites."""

_BARE_NAME = re.compile(r"[\w+-]{1,60}(:[\w.-]+)?")
_LISTS = ("configs", "options", "answer")
_FIELD_KEYS = ("passage", "question", "options", "answer", "label")
_HUB_KEYS = ("dataset", "configs", "split", "revision")
_EXAMPLES = (
    'against=["gsm8k", "mbpp"] or against={"quiz": items, "exam": "exam.jsonl#question,choices"}'
)


class BenchmarkSource(NamedTuple):
    """One benchmark, not yet read."""

    content: object = None
    """Its path or its items, or None if it is on the Hub."""
    columns: ColumnNames | None = None
    entry: BenchmarkEntry | None = None
    """Its place on the Hub, or its fields, or both."""
    suite: Place | None = None
    """The file that listed it."""


BenchmarkSources = dict[str, BenchmarkSource]


def benchmark_sources(against: object, columns: Mapping[str, ColumnNames]) -> BenchmarkSources:
    """Check `against`, and tell its paths, catalogue names and Hub data sets apart."""
    if isinstance(against, Mapping):
        named = [(name, _source(value)) for name, value in against.items()]
    else:
        named = [pair for value in _values(against) for pair in _listed(value)]
    if not named:
        raise InputError(f"`against` must name one benchmark or more, as in {_EXAMPLES}.")
    sources = by_name(named)
    for name, own in columns.items():
        if (key := replace_surrogates(str(name))) not in sources:
            raise InputError(f"`benchmark_columns` names {name!r}, which is not in `against`.")
        sources[key] = sources[key]._replace(columns=own)
    return sources


def benchmark_paths(sources: BenchmarkSources) -> list[Place]:
    """The files, folders and globs that the benchmarks come from, which no output may touch."""
    paths = [path for own in sources.values() for path in (own.content, own.suite)]
    folders = [own.entry.dataset for own in sources.values() if own.entry]
    paths += [Path(folder) for folder in folders if folder and _exists(folder)]
    return [path for path in paths if isinstance(path, Place)]


def by_name(named: Iterable[tuple[object, BenchmarkSource]]) -> BenchmarkSources:
    """A benchmark that is listed twice counts once. Two may not share a name."""
    sources: BenchmarkSources = {}
    for name, source in named:
        if not (isinstance(name, str) and name.strip()):
            raise InputError(
                f"A benchmark in `against` is named {name!r}. Give it a name in words."
            )
        first = sources.setdefault(replace_surrogates(name), source)
        if first is not source and first[:3] != source[:3]:
            raise InputError(f"Two benchmarks are named {name}. Give each its own: NAME=FILE.")
    return sources


def named_source(value: str, folder: Place | None = None) -> tuple[str, BenchmarkSource]:
    """Read "[NAME=]SOURCE[#COLUMNS]". Without a name, a file has its own up to the first dot.

    Relative paths start from `folder`.
    """
    whole, _ = split_columns(value, folder)
    name, mark, text = whole.partition("=")
    if not mark or "://" in name or _exists(whole, folder):
        is_listed = not _exists(whole, folder) and find_entry(whole)
        name, text = whole if is_listed else locate(whole).name.split(".")[0] or whole, whole
    else:
        value = value.partition("=")[2]
    if not (name and text):
        raise InputError(
            f"A benchmark is given as {whole!r}. Write it as NAME=FILE, as in mmlu=mmlu.jsonl, or "
            "as a name from `genx benchmarks`."
        )
    return name, _written_source(value, folder)


def read_suite(path: Location) -> list[tuple[str, BenchmarkSource]]:
    """The benchmarks of a TOML file, whose relative paths start from its folder.

    Its list `against` has what `--against` takes. Each table is one more benchmark, with the keys
    of a catalogue entry or a `path`. What a table leaves out comes from the entry of its name.
    """
    file = locate(path).expanduser()
    with reading(file, "a suite", UnicodeError):
        text = file.read_bytes().decode("utf-8-sig")
    try:
        tables = tomllib.loads(text)
        values = tables.pop("against", [])
        if not (isinstance(values, list) and all(isinstance(value, str) for value in values)):
            raise InputError('`against` must be a list of texts, such as ["gsm8k", "mbpp"].')
        named = [named_source(value, file.parent) for value in values]
        named += [(name, _table_source(name, own, file.parent)) for name, own in tables.items()]
        if not named:
            raise InputError('It lists no benchmark. Add a line such as against = ["gsm8k"].')
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The suite {file} is no valid TOML: {error}. Correct it.") from error
    except InputError as error:
        raise InputError(f"In the suite {file}: {error}") from error
    return [(name, source._replace(suite=file)) for name, source in named]


def listed_entry(text: str, folder: Place | None = None) -> BenchmarkEntry | None:
    """The catalogue's entry of that name, unless a file or folder has it.

    A bare word that is neither is an error, which names the nearest entries.
    """
    if _exists(text, folder) or not _BARE_NAME.fullmatch(text) or text == "-":
        return None
    if entry := find_entry(text):
        return entry
    raise InputError(f"There is no file or folder {text!r}, and no benchmark. {suggestion(text)}")


def _values(against: object) -> list[Location]:
    values: list[Any] = [*against] if isinstance(against, list | tuple) else [against]
    is_named = all(
        isinstance(value, os.PathLike)
        or (isinstance(value, str) and (_is_one_word(value) or _exists(_path_in(value))))
        for value in values
    )
    return values if is_named else []


def _is_one_word(value: str) -> bool:
    """Unlike an item's text, in a list that was passed without a name."""
    return len(value.split()) == 1


def _path_in(value: str) -> str:
    return split_columns(value.partition("=")[2] or value)[0]


def _listed(value: Location) -> Iterator[tuple[str, BenchmarkSource]]:
    text = os.fspath(value)
    if locate(text).name.lower().endswith(".toml"):
        yield from read_suite(value)
    elif isinstance(value, str):
        yield named_source(text)
    else:
        yield locate(text).name.split(".")[0] or text, _source(value)


def _source(value: object) -> BenchmarkSource:
    if isinstance(value, BenchmarkSource):
        return value
    if isinstance(value, str | Url):
        return _written_source(os.fspath(value), None)
    if isinstance(value, os.PathLike):
        path, columns = split_columns(os.fspath(value))
        return BenchmarkSource(locate(path), columns)
    return BenchmarkSource(value)


def _written_source(value: str, folder: Place | None) -> BenchmarkSource:
    text, columns = split_columns(value, folder)
    if is_hub_name(text):
        dataset, config, split = split_hub_name(text)
        entry = BenchmarkEntry(dataset=dataset, configs=(config,) if config else (), split=split)
        return BenchmarkSource(None, columns, entry)
    if found := listed_entry(text, folder):
        return BenchmarkSource(None, columns, found)
    return BenchmarkSource(_path(text, folder), columns)


def _table_source(name: str, table: object, folder: Place) -> BenchmarkSource:
    keys = ("path", *_HUB_KEYS, *_FIELD_KEYS)
    if not isinstance(table, dict):
        raise InputError(
            f'{name!r} is no table. List benchmarks as against = ["gsm8k"], or give each a table, '
            f"such as [gsm8k], with any of the keys {listed(keys)}."
        )
    if unknown := [key for key in table if key not in keys]:
        raise InputError(f"[{name}] has the key {unknown[0]!r}. The keys are {listed(keys)}.")
    own = {k: [v] if k in _LISTS and isinstance(v, str) else v for k, v in table.items()}
    path = own.pop("path", None)
    if path is not None and (not (path and isinstance(path, str)) or own.keys() & _HUB_KEYS):
        raise InputError(f"The path of [{name}] must be a text, without {listed(_HUB_KEYS)}.")
    base = None if path or "dataset" in own else find_entry(name)
    if not (base or path or own.get("dataset")):
        raise InputError(
            f"[{name}] has no path and no dataset, and is no known benchmark. {suggestion(name)}"
        )
    try:
        entry = msgspec.convert((msgspec.to_builtins(base) or {}) | own, BenchmarkEntry)
    except msgspec.ValidationError as error:
        raise InputError(f"In [{name}]: {error}.") from error
    if entry.text_fields and not entry.question:
        raise InputError(f'[{name}] names fields, and no question. Add question = "FIELD".')
    return BenchmarkSource(path and _path(path, folder), None, entry)


def split_columns(name: str, folder: Place | None = None) -> tuple[str, str | None]:
    """A path, and the columns after its "#". A file on disk that has one in its name wins."""
    path, mark, columns = name.rpartition("#")
    if not mark or (isinstance(_path(name, folder), Path) and _exists(name, folder)):
        return name, None
    return path, columns or None


def _path(text: str, folder: Place | None) -> Place:
    if isinstance(place := locate(text), Url) or not folder:
        return place
    text = os.path.expanduser(place)  # noqa: PTH111 (Path raises)
    return Path(text) if Path(text).is_absolute() else folder / text


def _exists(text: str, folder: Place | None = None) -> bool:
    if isinstance(place := _path(text, folder), Url):
        return bool(text) and not is_hub_name(place) and place.exists()
    return bool(text) and os.path.exists(os.path.expanduser(place))  # noqa: PTH110, PTH111
