"""Reading benchmarks: from files, objects, the Hub, and the logs of an evaluation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import msgspec

from genx_metric._utils.locations import is_hub_name
from genx_metric._utils.notes import Note, note
from genx_metric.api.benchmark_list import BenchmarkSource, BenchmarkSources, listed_entry
from genx_metric.api.types import Texts
from genx_metric.errors import InputError
from genx_metric.inputs import DEFAULT_LIMITS, Document, Unread, option_names, read_documents
from genx_metric.inputs.benchmark_items import open_entry, with_fields
from genx_metric.inputs.catalogue import entry_of_task
from genx_metric.inputs.columns import ColumnNames, if_present
from genx_metric.inputs.eval_logs import Record, has_logs, logged_items
from genx_metric.inputs.hub import HubOrigin, HubSource, open_hub_name
from genx_metric.inputs.sources import find_source

_COLUMN_OPTION = "FILE#COLUMN,COLUMN"


class BenchmarkItems(NamedTuple):
    documents: list[Document]
    origin: HubOrigin | None


def read_benchmarks(sources: BenchmarkSources, *, decode: bool) -> dict[str, BenchmarkItems]:
    """Read each benchmark's items, and note what of them is left out."""
    return {name: _read(name, source, decode) for name, source in sources.items()}


def open_test_set(test: Any, columns: ColumnNames | None = None) -> Texts:
    """Download a test set that is named in the catalogue or on the Hub, and no other."""
    if is_hub_name(test):
        return cast(Texts, open_hub_name(test))
    entry = listed_entry(test) if isinstance(test, str) else None
    opened: Any = _opened(BenchmarkSource(None, columns, entry)) if entry else test
    return opened


def logged_test_set(test: object, columns: ColumnNames | None, *, decode: bool) -> list[Document]:
    """The items of a test set that is an evaluation's log, each once. Any other has none here."""
    return _read("test", BenchmarkSource(test, columns), decode).documents if has_logs(test) else []


def origin_of(source: object) -> HubOrigin | None:
    """What an opened source is on the Hub, if it came from there."""
    return source.origin if isinstance(source, HubSource) else None


def task_source(task: str, records: Sequence[Record]) -> object:
    """A logged task's items, to be read as those of its benchmark in the catalogue are.

    So an item has one text and one hash, whether it comes from the Hub or from a log.
    """
    entry = entry_of_task(task, records[0]) if records else None
    return with_fields(find_source(records, task, DEFAULT_LIMITS), entry) if entry else records


def _read(name: str, source: BenchmarkSource, decode: bool) -> BenchmarkItems:
    unread, column = Unread(), source.columns
    read = partial(_documents, decode=decode, unread=unread)
    try:
        with option_names(test=(_COLUMN_OPTION, "a column named id")):
            tasks = logged_items(source.content)
            opened = None if tasks else _opened(source)
            documents = _logged(tasks, source, read) if tasks else read(opened, column)
    except InputError as error:
        raise InputError(f"In the benchmark {name}: {error}") from error
    if not documents:
        raise InputError(f"The benchmark {name} has no rows. Pass one item or more.")
    if tasks and len(tasks) > 1:
        finding = f"The benchmark {name} joins {len(tasks):,} tasks, whose own rates may be higher."
        advice = "For a rate or a limit of each, give its log by itself."
        note(Note(finding, "caveat", advice), quiet=True)
    what = f"the benchmark {name}"
    message = unread.note(what, all_turns="", column_option=_COLUMN_OPTION)
    if message and column:
        named = column if isinstance(column, str) else ",".join(column)
        note(
            Note(f"Of {what}, only the chosen text was looked for: {named}.", kind="excluded"),
            quiet=True,
        )
    elif message:
        note(message)
    return BenchmarkItems(documents, origin_of(opened))


def _logged(
    tasks: Mapping[str, Sequence[Record]],
    source: BenchmarkSource,
    read: Callable[[object, ColumnNames | None], list[Document]],
) -> list[Document]:
    """A log's items. One that two tasks pose, as with two ways of prompting, counts once."""
    given = source.columns.split(",") if isinstance(source.columns, str) else source.columns
    columns = [name.removeprefix("doc.") for name in given] if given else None
    if columns and not all(if_present([*own[0]], columns) for own in tasks.values() if own):
        # They are the log's own columns, which repeat for each filter.
        return [*{own.text: own for own in reversed(read(source.content, given))}.values()][::-1]
    items: dict[tuple[object, str], Document] = {}
    for task, records in tasks.items():
        is_chosen = columns or source.entry
        own = _opened(source._replace(content=records)) if is_chosen else task_source(task, records)
        for item in read(own, columns):
            named = replace(item, id=f"{task}/{item.id}") if len(tasks) > 1 else item
            items.setdefault((item.id, item.text), named)
    return [*items.values()]


def _opened(source: BenchmarkSource) -> object:
    if (entry := source.entry) is None:
        return source.content
    if source.columns:  # They are read in place of the entry's fields.
        entry = msgspec.structs.replace(entry, question=None)
    if source.content is None:
        return open_entry(entry)
    if not entry.question:
        return source.content
    return with_fields(find_source(source.content, "test", DEFAULT_LIMITS), entry)


def _documents(
    source: object, column: ColumnNames | None, decode: bool, unread: Unread
) -> list[Document]:
    return list(
        read_documents(
            source, role="test", column=column, turns="all", decode=decode, unread=unread
        )
    )
