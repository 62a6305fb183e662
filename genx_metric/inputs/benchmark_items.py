"""A benchmark's items, made from the fields that its entry names and from no others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.inputs.catalogue import BenchmarkEntry
from genx_metric.inputs.column_names import Role, is_passage_name, is_test_name
from genx_metric.inputs.columns import ABSENT, ColumnPath, find_paths, listed
from genx_metric.inputs.documents import Document
from genx_metric.inputs.fields import SEPARATOR, FieldRole, Part, join_parts
from genx_metric.inputs.hub import HubSource, open_hub_dataset
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.nested import from_printed, leaves, plain
from genx_metric.inputs.records import cell_id, is_missing
from genx_metric.inputs.shards import Source
from genx_metric.inputs.table import Row, Table

_ID_NAMES = ("id", "task_id")


@dataclass(frozen=True, slots=True)
class ItemSource(HubSource):
    """As a test set, it gives an entry's items. A cleaned copy has the rows themselves."""

    entry: BenchmarkEntry = BenchmarkEntry()  # noqa: RUF009 (It is frozen.)

    def table(self, role: Role, limits: Limits) -> Table:
        if role.name != "test":
            return Source.table(self, role, limits)

        def read(_: Sequence[str]) -> Iterator[Row]:
            for part in self.parts:
                # Each configuration counts its items from 0, as evaluation harnesses do.
                prefix = f"{part.name.partition(':')[2] or part.name}/" if self.parts[1:] else ""
                for row in _items(part.table(role, limits), self.entry, role):
                    own = replace(row.value, id=f"{prefix}{row.value.id}") if prefix else row.value
                    yield row._replace(value=own)

        return Table(self.name, read, is_file=False)


def open_entry(entry: BenchmarkEntry) -> HubSource:
    """Download an entry's configurations, all at one revision."""
    parts, revision = [], entry.revision
    for config in entry.configs or [None]:
        found = open_hub_dataset(entry.dataset, config=config, split=entry.split, revision=revision)
        assert found.origin
        revision = found.origin.revision
        for part in found.parts:
            split = part.name.rpartition("@")[2]
            own = [config] * (len(entry.configs) > 1) + [split] * (len(found.parts) > 1)
            parts.append(replace(part, name=":".join(map(str, [entry.dataset, *own]))))
    assert found.origin
    origin = replace(found.origin, configs=entry.configs)
    return with_fields(HubSource(entry.dataset, parts, origin=origin), entry)


def with_fields(source: Source, entry: BenchmarkEntry) -> HubSource:
    """A source to be read by the entry's fields, if it names any."""
    origin = source.origin if isinstance(source, HubSource) else None
    common = source.name, source.parts, source.root, source.given, origin
    return ItemSource(*common, entry) if entry.question else HubSource(*common)


def _items(table: Table, entry: BenchmarkEntry, role: Role) -> Iterator[Row]:
    names = [*entry.text_fields, *_ID_NAMES]
    wanted = [own.column for own in _paths(table.columns or (), names).values()]
    seen: set[str] = set()
    columns: dict[str, None] = {}
    for number, row in enumerate(table.read([*dict.fromkeys(wanted)] or table.columns or ())):
        if not isinstance(row.value, Mapping):
            raise InputError(f"{row.place}: this is a plain text, without {entry.question!r}.")
        columns |= dict.fromkeys(table.columns or row.value)
        cells = {name: path.get(row) for name, path in _paths([*row.value], names).items()}
        cells = {name: plain(cell) for name, cell in cells.items() if cell is not ABSENT}
        seen.update(cells)
        cells = {name: cell for name, cell in cells.items() if not is_missing(cell)}
        own = next((cells[name] for name in _ID_NAMES if cells.get(name, "") != ""), number)
        text, fields = join_parts([part for part in _parts(cells, entry) if part.text])
        yield row._replace(value=Document(cell_id(own, row.place, role), text, None, fields))
    if columns:
        _check_all_seen(table.name.partition(":")[0], entry, seen, [*columns])


def _paths(columns: Sequence[str], names: Iterable[str]) -> dict[str, ColumnPath]:
    return {name: found[0] for name, found in find_paths(columns, [*names]).items() if found}


def _parts(cells: Mapping[str, Any], entry: BenchmarkEntry) -> Iterator[Part]:
    """An item is taken apart by its fields' names, so one that would mislead gets its role too."""

    def part(name: str, shown: str, role: FieldRole) -> Part:
        return Part(shown, role, SEPARATOR.join(leaves(cells.get(name))))

    if name := entry.passage:
        yield part(name, name if is_passage_name(name) else f"{name} (passage)", "prompt")
    name = entry.question or ""
    shown = "question" if is_test_name(name) or (entry.passage and is_passage_name(name)) else name
    if isinstance(turns := cells.get(name), list):
        yield from (Part(f"{shown}[{n}]", "prompt", turn) for n, turn in enumerate(leaves(turns)))
    else:
        yield part(name, shown, "prompt")
    for name in entry.options:
        # One field holds a list, which a CSV file prints. One of several may only look like it.
        options = cells.get(name) if entry.options[1:] else from_printed(cells.get(name))
        yield Part(name, "options", SEPARATOR.join(leaves(options)))
    for name in entry.answer:
        yield part(name, "answer" if is_passage_name(name) else name, "answer")


def _check_all_seen(what: str, entry: BenchmarkEntry, seen: set[str], columns: list[str]) -> None:
    if not (missing := [name for name in entry.text_fields if name not in seen]):
        return
    finding = f"{what} has no field {listed(missing)}."
    advice = f"Its columns are {listed(columns)}. Name the right ones in a suite file."
    if not set(missing) <= set(entry.answer):
        raise InputError(f"{finding} {advice}")
    note(Note(f"{finding[:-1]}, so those answers were not looked for.", "unread", advice))
