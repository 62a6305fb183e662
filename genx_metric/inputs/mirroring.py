"""Writing files again under their own names and in their own formats, less some rows."""

import os
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, Any

from genx_metric.errors import InputError
from genx_metric.inputs import formats
from genx_metric.inputs.compression import compressing
from genx_metric.inputs.files import File, compression_of, stored_chunks
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import is_a
from genx_metric.inputs.shards import Shards, Source


def write_file(
    file: File, keep: Keep, output: IO[bytes], limits: Limits, compression: str | None
) -> None:
    """Write a file in its own format, with the rows for whose numbers `keep` is true."""
    with compressing(output, compression) as stream:
        formats.MODULES[formats.file_format(file)].write(file, keep, stream, limits)


def check_file(file: File, limits: Limits) -> None:
    """Raise now what `write_file` would raise about the file's format and types."""
    if formats.MODULES[formats.file_format(file)] is formats.arrow:
        formats.arrow.check_writable(file, limits)


def check_mirror(source: Source, limits: Limits) -> set[str]:
    """Refuse a source that cannot be written as a folder, or give the names that it would hold."""
    names: Counter[str] = Counter()
    for part, place in _places(source):
        if part.kind == "object" and not is_a(part.content, "datasets", "Dataset"):
            raise InputError(f"The rows of {source.name} have no files. End the name in .jsonl.")
        for name, file in part.files.items():
            if ".." in PurePosixPath(name).parts or ":" in PurePosixPath(name).parts[0][1:2]:
                raise InputError(f"{file} would lie outside the output. End the name in .jsonl.")
            if not part.are_documents and part.content is None:
                check_file(file, limits)
        is_one = part.content is not None or _stays_packed(source, part)
        names.update([str(place)] if is_one else (str(place / name) for name in part.files))
    if repeated := [name for name, times in names.items() if times > 1]:
        raise InputError(
            f"Two of the inputs would be written as {repeated[0]}. "
            "Name each once, or end the output's name in .jsonl."
        )
    return set(names)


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
            _save_dataset(part, is_kept, folder / place)
        elif _stays_packed(source, part):
            with _create(folder, str(place)) as output:
                write_archive(part, is_kept, output, limits)
        else:
            _write_files(part, is_kept, partial(_create, folder / place), limits)


def write_archive(part: Shards, keep: Keep, output: IO[bytes], limits: Limits) -> None:
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        create = partial(archive.open, mode="w", force_zip64=True)
        _write_files(part, keep, create, limits)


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


def _save_dataset(part: Shards, keep: Keep, folder: Path) -> None:
    import datasets

    dataset: Any = part.content
    kept = dataset.select([row for row in range(len(dataset)) if keep(row)], keep_in_memory=True)
    split = next((name.partition("/")[0] for name in part.files if "/" in name), None)
    shards = None if len(kept) else 1  # With no shard, an empty data set could not be loaded.
    if split and "dataset_dict.json" in part.files:
        datasets.DatasetDict({split: kept}).save_to_disk(str(folder), num_shards={split: shards})
    else:
        kept.save_to_disk(str(folder), num_shards=shards)
