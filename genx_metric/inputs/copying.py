"""Copying a source's kept rows into an open file or an empty folder.

A mirror has the source's files again, under their own names and in their own formats. Otherwise
all the rows are merged into one file of JSON Lines or Parquet.
"""

import os
import zipfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import count, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO

from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.inputs import formats
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.columns import listed
from genx_metric.inputs.compression import compressing
from genx_metric.inputs.files import File, compression_of, stored_chunks
from genx_metric.inputs.formats import arrow, excel
from genx_metric.inputs.formats.json_file import dump
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import is_a
from genx_metric.inputs.shards import Shards, Source

_BATCH_ROWS = 1000
_REMEDY = "Name a folder as the output, which keeps each file's format"


def write_file(
    file: File, keep: Keep, output: IO[bytes], limits: Limits, compression: str | None
) -> None:
    """Write a file in its own format, with the rows for whose numbers `keep` is true."""
    with compressing(output, compression) as stream:
        formats.MODULES[formats.file_format(file)].write(file, keep, stream, limits)


def check_file(file: File, limits: Limits) -> None:
    """Raise now what `write_file` would raise about the file's format and types."""
    if formats.MODULES[formats.file_format(file)] is arrow:
        arrow.check_writable(file, limits)


def can_stay_as_it_is(file: File, limits: Limits) -> bool:
    """Whether a file that loses no row may be copied byte for byte."""
    is_arrow = formats.MODULES[formats.file_format(file)] is arrow
    return not (is_arrow and arrow.may_hold_unused_text(file, limits))


def check_mirror(source: Source, limits: Limits) -> set[str]:
    """Refuse a source that cannot be written as a folder, or give the names that it would hold."""
    names: Counter[str] = Counter()
    has_fetched = False
    for part, place in _places(source):
        if part.kind == "object" and not is_a(part.content, "datasets", "Dataset"):
            raise InputError(f"The rows of {source.name} have no files. End the name in .jsonl.")
        for name, file in part.files.items():
            if not _is_inside(name):
                raise InputError(f"{file} would lie outside the output. End the name in .jsonl.")
            # A look at every file at a URL would fetch small ones once more.
            if not (part.are_documents or (file.url and has_fetched)) and part.content is None:
                check_file(file, limits)
                has_fetched |= bool(file.url)
        is_one = part.content is not None or _stays_packed(source, part)
        names.update([str(place)] if is_one else (str(place / name) for name in part.files))
    if repeated := [name for name, times in names.items() if times > 1]:
        raise InputError(
            f"Two of the inputs would be written as {repeated[0]}. "
            "Name each once, or end the output's name in .jsonl."
        )
    return set(names)


def note_losses(source: Source, output_kind: str, limits: Limits) -> None:
    """Note what a copy will lack beside the dropped rows, or will hold without its being read."""
    for part in source.parts:
        is_packed = output_kind == "zip" or (
            output_kind == "folder" and _stays_packed(source, part)
        )
        copied = [*_copied_others(part)] if is_packed else []
        if copied:
            finding = f"The copy of {part.name} has {listed(copied)} unchanged and unchecked."
            note(Note(finding, "caveat"), quiet=True)
        if lost := [name for name in part.others if name not in copied]:
            advice = "" if is_packed else "To keep such files, clean the archive into a .zip."
            note(Note(f"The copy of {part.name} lacks {listed(lost)}.", "caveat", advice))
        for file in part.files.values():
            is_workbook = formats.named_format(file.endings) == "xlsx"
            if is_workbook and (kinds := excel.uncopied_content(file, limits)):
                finding = (
                    f"If rows go, the copy of {file} keeps its cells' values, and loses its "
                    f"{', '.join(kinds)}."
                )
                note(Note(finding, "caveat"))


def file_names(source: Source) -> list[PurePosixPath] | None:
    """Each file's name in the mirror. None if an archive stays packed."""
    if any(_stays_packed(source, part) for part in source.parts):
        return None
    return [place / name for part, place in _places(source) for name in part.files]


def write_mirror(source: Source, keep: Keep, folder: Path, limits: Limits) -> None:
    """Fill a folder with the source's files. `keep` is asked with numbers that run through them."""
    numbers = count()
    for part, place in _places(source):
        is_kept = running(part, keep, numbers)
        if part.content is not None:
            _save_dataset(part, is_kept, folder / place, limits)
        elif _stays_packed(source, part):
            with _create(folder, str(place)) as output:
                write_archive(part, is_kept, output, limits)
        else:
            _write_files(part, is_kept, partial(_create, folder / place), limits)


def write_archive(part: Shards, keep: Keep, output: IO[bytes], limits: Limits) -> None:
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        create = partial(archive.open, mode="w", force_zip64=True)
        _write_files(part, keep, create, limits)
        for name, file in _copied_others(part).items():
            with create(name) as copy:
                copy.writelines(stored_chunks(file))


def running(part: Shards, keep: Keep, numbers: Iterator[int]) -> Keep:
    """`keep` for each of a part's files, whose rows take their numbers from `numbers`."""
    own = count()
    return lambda _: (part.rows is None or next(own) in part.rows) and keep(next(numbers))


def _places(source: Source) -> Iterator[tuple[Shards, PurePosixPath]]:
    """Each part with the folder that its files go in, or its own name if it is an archive."""
    for part in source.parts:
        if source.root and part.path:
            place = PurePosixPath(Path(os.path.relpath(part.path, source.root)).as_posix())
            yield part, place.parent if part.kind == "file" else place
        elif len(source.parts) == 1 or part.kind == "file":
            yield part, PurePosixPath()
        else:
            name = PurePosixPath(part.name).name
            yield part, PurePosixPath(name + ".zip" * (part.kind == "zip"))


def _copied_others(part: Shards) -> dict[str, File]:
    """An archive's unread members, but for those that cannot be unpacked, or not safely."""
    files = {}
    for name in filter(_is_inside, part.others):
        with suppress(InputError):
            files[name] = part.others[name]()
    return files


def _is_inside(name: str) -> bool:
    return {"..", "/"}.isdisjoint(PurePosixPath(name).parts) and name[1:2] != ":"


def _stays_packed(source: Source, part: Shards) -> bool:
    return part.kind == "zip" and (len(source.parts) > 1 or source.root is not None)


def _write_files(
    part: Shards,
    keep: Keep,
    create: Callable[[str], AbstractContextManager[IO[bytes]]],
    limits: Limits,
) -> None:
    for name, file in part.files.items():
        if not part.are_documents:
            with create(name) as output:
                write_file(file, keep, output, limits, compression_of(file))
        elif keep(0):
            with create(name) as output:
                output.writelines(stored_chunks(file))


def _create(folder: Path, name: str) -> IO[bytes]:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return (folder / name).open("xb")


def _save_dataset(part: Shards, keep: Keep, folder: Path, limits: Limits) -> None:
    import datasets

    dataset: Any = part.content
    kept = dataset.select([row for row in range(len(dataset)) if keep(row)], keep_in_memory=True)
    split = next((name.partition("/")[0] for name in part.files if "/" in name), None)
    shards = None if len(kept) else 1  # With no shard, an empty data set could not be loaded.
    if split and "dataset_dict.json" in part.files:
        datasets.DatasetDict({split: kept}).save_to_disk(str(folder), num_shards={split: shards})
    else:
        kept.save_to_disk(str(folder), num_shards=shards)
    # It saves slices of the source's buffers, which reach into the dropped rows.
    for path in [*folder.rglob("data-*.arrow")]:
        sliced = path.replace(path.with_suffix(".sliced"))
        with path.open("xb") as output:
            arrow.write(File.at(sliced), lambda _: True, output, limits)
        sliced.unlink()


def check_json_lines(source: Source, limits: Limits) -> None:
    for part in source.parts:
        for schema in filter(None, _stored_schemas(part, limits, arrow.read_schema)):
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
    """Merge the rows. If the first file is Parquet, the output is stored as that is."""
    from genx_metric.inputs.formats import arrow_rows, parquet_writing

    schema, first = common_schema(source, limits), source.parts[0]
    like = None
    if first.content is None and None not in _stored_schemas(first, limits):
        like = arrow.parquet_footer_of(next(iter(first.files.values())), limits)
    batches = arrow_rows.kept_batches(schema, partial(_batches, source, schema, limits), keep)
    parquet_writing.write_parquet(schema, batches, output, like)


def _stored_schemas(
    part: Shards, limits: Limits, read: Callable[[File, Limits], Any] = arrow.stored_schema
) -> list[Any]:
    """The schema of a data set or of each file; None where the format has no types."""
    if is_a(part.content, "datasets", "Dataset"):
        return [_as_arrow(part)[:0].schema]
    if part.are_documents or not part.files:
        return [None]
    return [
        read(file, limits) if formats.MODULES[formats.file_format(file)] is arrow else None
        for file in part.files.values()
    ]


def _batches(
    source: Source, schema: Any, limits: Limits, columns: Sequence[str] | None
) -> Iterator[tuple[Hashable, Any]]:
    """The batches of all the parts. Those of Parquet files come with their file and row group."""
    import pyarrow

    for part in source.parts:
        if part.content is not None:
            tables = _as_arrow(part).iter(batch_size=_BATCH_ROWS)
            yield from ((None, batch) for table in tables for batch in table.to_batches())
        elif None in _stored_schemas(part, limits):
            for records in _records(part, limits):
                yield None, pyarrow.RecordBatch.from_pylist(records, schema)
        else:
            start = 0
            for file in part.files.values():
                for label, batch in arrow.stored_batches(file, limits, columns):
                    rows = range(start + len(batch)) if part.rows is None else part.rows
                    group = (file.name, label) if isinstance(label, int) else None
                    yield group, batch[max(rows.start - start, 0) : max(rows.stop - start, 0)]
                    start += len(batch)


def _as_arrow(part: Shards) -> Any:
    dataset: Any = part.content
    return dataset.with_format("arrow")


def _records(part: Shards, limits: Limits) -> Iterator[list[object]]:
    rows = iter(part.table(get_role("corpus"), limits).all_rows())
    while records := [row.value for row in islice(rows, _BATCH_ROWS)]:
        yield records
