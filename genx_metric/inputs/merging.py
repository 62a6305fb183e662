"""Writing the rows of several files, or of a data set, as one file of JSON Lines or Parquet."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

from genx_metric.errors import InputError
from genx_metric.inputs import formats
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.formats import arrow
from genx_metric.inputs.formats.json_file import dump
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import is_a
from genx_metric.inputs.shards import Shards, Source

_BATCH_ROWS = 1000
_REMEDY = "Name a folder as the output, which keeps each file's format"


def check_json_lines(source: Source, limits: Limits) -> None:
    for part in source.parts:
        for schema in filter(None, _stored_schemas(part, limits)):
            if unfit := [field for field in schema if not arrow.fits_json(field.type)]:
                raise InputError(
                    f"{part.name or source.name}: JSON cannot hold the column {unfit[0].name!r}, "
                    f"of type {unfit[0].type}. {_REMEDY}, or end the name in .parquet."
                )


def write_json_lines(source: Source, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    for number, row in enumerate(source.table(get_role("corpus"), limits).all_rows()):
        if keep(number):
            try:
                output.write((dump(row.value) + "\n").encode())
            except TypeError as error:
                raise InputError(
                    f"{row.place}: JSON cannot hold this row ({error}). {_REMEDY}."
                ) from error


def common_schema(source: Source, limits: Limits) -> Any:
    """The Arrow schema of all the rows, or an `InputError` if there is none."""
    import pyarrow

    schemas = []
    try:
        for part in source.parts:
            stored = _stored_schemas(part, limits)
            if part.kind == "hub" and None in stored:
                found = [pyarrow.schema(pyarrow.array(r).type) for r in _records(part, limits)]
                stored = [pyarrow.unify_schemas(found, promote_options="permissive")]
            schemas += stored
    except (pyarrow.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"The rows of {source.name} do not fit one Parquet file ({error}). {_REMEDY}."
        ) from error
    if any(schema is None or schema != schemas[0] for schema in schemas):
        raise InputError(
            f"The rows of {source.name} do not all have the same Arrow types, which one Parquet "
            "file needs. End the name in .jsonl, or name a folder."
        )
    return schemas[0]


def write_parquet(source: Source, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    schema = common_schema(source, limits)
    batches = (batch for part in source.parts for batch in _batches(part, schema, limits))
    arrow.write_parquet(schema, batches, keep, output)


def _stored_schemas(part: Shards, limits: Limits) -> list[Any]:
    """The schema of a data set or of each file; None where the format has no types."""
    if is_a(part.content, "datasets", "Dataset"):
        return [_as_arrow(part)[:0].schema]
    if part.are_documents or not part.files:
        return [None]
    return [
        arrow.read_schema(file, limits)
        if formats.MODULES[formats.file_format(file)] is arrow
        else None
        for file in part.files.values()
    ]


def _batches(part: Shards, schema: Any, limits: Limits) -> Iterator[Any]:
    import pyarrow

    if part.content is not None:
        yield from _as_arrow(part).iter(batch_size=_BATCH_ROWS)
    elif None in _stored_schemas(part, limits):
        for records in _records(part, limits):
            yield pyarrow.RecordBatch.from_pylist(records, schema)
    else:
        start = 0
        for file in part.files.values():
            for batch in arrow.read_batches(file, limits):
                rows = range(start + len(batch)) if part.rows is None else part.rows
                yield batch[max(rows.start - start, 0) : max(rows.stop - start, 0)]
                start += len(batch)


def _as_arrow(part: Shards) -> Any:
    dataset: Any = part.content
    return dataset.with_format("arrow")


def _records(part: Shards, limits: Limits) -> Iterator[list[object]]:
    rows = iter(part.table(get_role("corpus"), limits).all_rows())
    while records := [row.value for row in islice(rows, _BATCH_ROWS)]:
        yield records
