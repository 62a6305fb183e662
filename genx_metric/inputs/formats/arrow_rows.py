"""Choosing rows of Arrow batches, so that no byte of the other rows stays behind.

Arrow's own `filter` shares what it can with its input: a dictionary's values, and the buffers
behind string views and list views. A file that is written from its result holds them all.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import xxhash

from genx_metric._utils.arrays import Integers, Mask, offsets_of, ranges
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.nested import is_prose
from genx_metric.runtime.executor import raise_if_stopped

_Label = TypeVar("_Label")
_Path = tuple[object, ...]
"""A column's name, and the way to one of the arrays inside it."""
_Recode = Callable[[_Path, Any], Any]
"""Gives what to write for a dictionary array whose indices are those of the chosen rows."""
ReadBatches = Callable[[Sequence[str] | None], Iterable[tuple[_Label, Any]]]
"""Gives some or all columns in batches, each with a label such as its row group."""

_PLAIN_OF_VIEW = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def kept_batches(
    schema: Any, read: ReadBatches[_Label], keep: Keep
) -> Iterator[tuple[_Label, Any]]:
    """The batches that have a kept row, less their other rows. `keep` is asked once, in order.

    Dictionaries of texts are read in a pass of their own. So all batches lose the same values,
    and the rest stay in their order, which pandas takes for that of the categories.
    """
    dictionaries, start = _Dictionaries(), 0
    if columns := _coded_columns(schema):
        keep = dictionaries.survey(read(columns), keep)
    for label, batch in read(None):
        raise_if_stopped()
        rows = np.flatnonzero(_mask(keep, start, len(batch)))
        start += len(batch)
        if len(rows):
            arrays = _take_columns(batch, rows, dictionaries.pruned)
            yield label, type(batch).from_arrays(arrays, schema=batch.schema)


def may_hold_unused_text(schema: Any, read: ReadBatches[Any], *, stores_views: bool) -> bool:
    """Whether a file's bytes may have text that none of its rows has, such as another shard's."""
    if stores_views and any(map(_is_view, _types_in(pa.struct(schema)))):
        return True
    dictionaries = _Dictionaries()
    if columns := _coded_columns(schema):
        dictionaries.survey(read(columns), lambda _: True)
    return dictionaries.lose_values()


def without_views(kind: Any) -> Any:
    """The same type with plain strings and bytes in place of their views."""
    fields = [kind.field(n) for n in range(kind.num_fields)]
    fields = [field.with_type(without_views(field.type)) for field in fields]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type, keys_sorted=kind.keys_sorted)
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], getattr(kind, "list_size", -1))
    if pa.types.is_large_list(kind):
        return pa.large_list(fields[0])
    return _plain_of_view(kind) or kind


def nests_dictionary(schema: Any) -> bool:
    """Whether a dictionary lies inside a column's list, struct or map."""
    inner = (kind for field in schema for kind in [*_types_in(field.type)][1:])
    return any(map(pa.types.is_dictionary, inner))


class _Values(NamedTuple):
    """A dictionary's values, and a hash of each."""

    array: Any
    hashes: Integers


class _Dictionaries:
    """Which values the dictionaries keep: those of kept rows, and labels that no row has.

    A sentence that no row has goes, since the shards of one frame each hold all its categories.
    """

    def __init__(self) -> None:
        self._kept, self._dropped = (
            defaultdict[_Path, set[int]](set),
            defaultdict[_Path, set[int]](set),
        )
        self._no_labels = defaultdict[_Path, set[int]](set)
        self._latest: dict[_Path, _Values] = {}
        self._pruned: dict[_Path, tuple[_Values, Any, Integers]] = {}

    def survey(self, batches: Iterable[tuple[object, Any]], keep: Keep) -> Keep:
        """Note which rows use each value, and give `keep` again, to be asked a second time."""
        answers = bytearray()
        for _, batch in batches:
            mask = _mask(keep, len(answers), len(batch))
            answers += mask.tobytes()
            _take_columns(batch, np.flatnonzero(mask), self._noting(self._kept))
            _take_columns(batch, np.flatnonzero(~mask), self._noting(self._dropped))
        return lambda row: bool(answers[row])

    def lose_values(self) -> bool:
        return any(own - self._kept[path] for path, own in self._no_labels.items())

    def pruned(self, path: _Path, array: Any) -> Any:
        values = self._values(path, array.dictionary)
        if path not in self._pruned or self._pruned[path][0] is not values:
            kept, dropped, no_labels = self._kept[path], self._dropped[path], self._no_labels[path]
            hashes = values.hashes.tolist()
            stays = np.array(
                [h in kept or not (h in dropped or h in no_labels) for h in hashes], bool
            )
            staying = _take(values.array, np.flatnonzero(stays), (*path, 0), self.pruned)
            self._pruned[path] = values, staying, stays.cumsum() - 1
        _, staying, codes = self._pruned[path]
        indices = pa.array(codes).take(array.indices).cast(array.type.index_type)
        return pa.DictionaryArray.from_arrays(indices, staying, ordered=array.type.ordered)

    def _noting(self, used: defaultdict[_Path, set[int]]) -> _Recode:
        def note(path: _Path, array: Any) -> Any:
            codes = array.indices.drop_null().unique().to_numpy().astype(np.int64)
            used[path].update(self._values(path, array.dictionary).hashes[codes].tolist())
            _take(array.dictionary, codes, (*path, 0), note)
            return array

        return note

    def _values(self, path: _Path, array: Any) -> _Values:
        """From batch to batch a dictionary mostly stays as it is, or grows."""
        known = self._latest.get(path)
        if known is None or not array[: len(known.array)].equals(known.array):
            known = _Values(array[:0], np.zeros(0, np.uint64))
        elif len(known.array) == len(array):
            return known
        new = array[len(known.array) :].to_pylist()
        hashes = [xxhash.xxh3_64_intdigest(repr(value).encode()) for value in new]
        pairs = zip(hashes, new, strict=True)
        self._no_labels[path].update(own for own, value in pairs if not _is_label(value))
        self._latest[path] = _Values(array, np.append(known.hashes, np.array(hashes, np.uint64)))
        return self._latest[path]


def _is_label(value: object) -> bool:
    return isinstance(value, str) and not is_prose(value)


def _mask(keep: Keep, start: int, count: int) -> Mask:
    return np.fromiter(map(keep, range(start, start + count)), bool, count)


def _coded_columns(schema: Any) -> list[str]:
    return [field.name for field in schema if any(map(_is_coded_text, _types_in(field.type)))]


def _types_in(kind: Any) -> Iterator[Any]:
    """A type and all those inside it."""
    yield kind
    if isinstance(kind, pa.BaseExtensionType):
        yield from _types_in(kind.storage_type)
    elif pa.types.is_dictionary(kind):
        yield from _types_in(kind.value_type)
    else:
        yield from chain.from_iterable(
            _types_in(kind.field(n).type) for n in range(kind.num_fields)
        )


def _plain_of_view(kind: Any) -> Any:
    return next((plain for view, plain in _PLAIN_OF_VIEW.items() if kind == view), None)


def _is_list_view(kind: Any) -> bool:
    return pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind)


def _is_view(kind: Any) -> bool:
    return _is_list_view(kind) or _plain_of_view(kind) is not None


def _is_coded_text(kind: Any) -> bool:
    if not pa.types.is_dictionary(kind):
        return False
    return any("string" in name or "binary" in name for name in map(str, _types_in(kind)))


def _needs_rebuilding(kind: Any) -> bool:
    """Whether Arrow's `take` keeps the other rows' values, or fails."""
    return _is_view(kind) or _is_coded_text(kind) or pa.types.is_run_end_encoded(kind)


def _take_columns(batch: Any, rows: Integers, recode: _Recode) -> list[Any]:
    columns = zip(batch.schema.names, batch.columns, strict=True)
    return [_take(column, rows, (name,), recode) for name, column in columns]


def _take(array: Any, rows: Integers, path: _Path, recode: _Recode) -> Any:
    kind, types = array.type, pa.types

    def inner(child: Any, own: Integers, number: int = 0) -> Any:
        return _take(child, own, (*path, number), recode)

    if not any(map(_needs_rebuilding, _types_in(kind))):
        return array.take(rows)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, inner(array.storage, rows))
    if plain := _plain_of_view(kind):
        return array.cast(plain).take(rows).cast(kind)
    if types.is_dictionary(kind):
        return recode(path, array.take(rows))
    if types.is_run_end_encoded(kind):
        runs = array.run_ends.to_numpy().searchsorted(rows + array.offset, "right")
        ends = np.flatnonzero(np.diff(runs, append=-1))
        run_ends, values = pa.array(ends + 1, kind.run_end_type), inner(array.values, runs[ends])
        return pa.RunEndEncodedArray.from_buffers(kind, len(rows), [None], 0, 0, [run_ends, values])
    if types.is_union(kind):
        buffers, children = _union_parts(array, rows, inner)
    else:
        is_valid = array.is_valid().to_numpy(zero_copy_only=False)[rows]
        buffers = [pa.py_buffer(np.packbits(is_valid, bitorder="little"))]
        if types.is_struct(kind):
            children = [inner(array.field(n), rows, n) for n in range(kind.num_fields)]
        else:
            items, layout = _list_parts(array, rows, is_valid)
            buffers, children = [*buffers, *layout], [inner(array.values, items)]
    return pa.Array.from_buffers(kind, len(rows), buffers, children=children)


def _list_parts(array: Any, rows: Integers, is_valid: Mask) -> tuple[Integers, list[Any]]:
    """Which of a list or map array's values some rows have, and the buffers that lay them out."""
    if pa.types.is_fixed_size_list(array.type):
        starts = (rows + array.offset) * array.type.list_size
        return ranges(starts, starts + array.type.list_size)[1], []
    offsets, is_view = array.offsets.to_numpy(), _is_list_view(array.type)
    sizes = (array.sizes.to_numpy() if is_view else np.diff(offsets))[rows] * is_valid
    layout = [offsets_of(sizes), *[sizes] * is_view]
    buffers = [pa.py_buffer(own.astype(offsets.dtype)) for own in layout]
    return ranges(offsets[rows], offsets[rows] + sizes)[1], buffers


def _union_parts(
    array: Any, rows: Integers, inner: Callable[[Any, Integers, int], Any]
) -> tuple[list[Any], list[Any]]:
    """The buffers and children for some rows of a union."""
    kind, stored, at = array.type, array.buffers(), rows + array.offset
    codes = np.frombuffer(stored[1] or b"", np.int8)[at]
    buffers, children = [None, pa.py_buffer(codes)], []
    if kind.mode == "sparse":
        return buffers, [inner(array.field(n), rows, n) for n in range(kind.num_fields)]
    places, offsets = np.frombuffer(stored[2] or b"", np.int32)[at], np.zeros(len(rows), np.int32)
    for number, code in enumerate(kind.type_codes):
        own = codes == code
        offsets[own] = np.arange(own.sum())
        children.append(inner(array.field(number), places[own].astype(np.int64), number))
    return [*buffers, pa.py_buffer(offsets)], children
