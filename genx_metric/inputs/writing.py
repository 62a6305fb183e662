"""Writing a source again with only some of its rows."""

import os
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO

from genx_metric._utils.atomic import atomic_write
from genx_metric.errors import GenxWarning, InputError
from genx_metric.inputs import formats
from genx_metric.inputs.folders import saved_dataset
from genx_metric.inputs.formats.arrow import write_parquet
from genx_metric.inputs.formats.json_values import dump
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.guard import guard_output
from genx_metric.inputs.limits import DEFAULT_LIMITS, Limits
from genx_metric.inputs.objects import is_a
from genx_metric.inputs.roles import get_role
from genx_metric.inputs.sources import existing_path, open_table
from genx_metric.inputs.streams import COMPRESSION_ENDINGS, compressed, compression_of


def check_output(source_path: object, output_path: str | os.PathLike[str]) -> None:
    """Raise now what `write_rows` would raise about these paths."""
    source = _resolve(source_path)
    guard_output(output_path, [source] if isinstance(source, Path) else [])
    output = Path(output_path).expanduser()
    named = formats.named_format(output)
    if isinstance(source, Path) and source.is_file():
        actual = formats.file_format(source)
        is_foreign = formats.format_ending(output) in formats.UNSUPPORTED_ENDINGS
        if is_foreign or named not in (None, actual, formats.named_format(source)):
            raise InputError(
                f"The rows of {source} are written in its own format, but {output.name} names "
                f"another. End the name in {formats.format_ending(source) or '.txt'}."
            )
    elif named != "jsonl" and not (named == "parquet" and _dataset(source) is not None):
        raise InputError(
            f"The rows of a folder or data set are written to one file, which {output.name} "
            "cannot be. End the name in .jsonl or .jsonl.gz, or for a data set in .parquet."
        )


def write_rows(
    source_path: object,
    keep: Collection[int],
    output_path: str | os.PathLike[str],
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> None:
    """Write the rows numbered in `keep`, from 0, in their order and with all their columns.

    A file keeps its format. A folder or a data set, which may be given as an object, becomes
    JSON Lines; a data set also Parquet. The output appears whole or not at all.
    """
    check_output(source_path, output_path)
    output, source = Path(output_path).expanduser(), _resolve(source_path)
    unseen = set(keep)

    def is_kept(row: int) -> bool:
        wanted = row in unseen
        unseen.discard(row)
        return wanted

    # The caller has read the source, and heard its warnings then.
    with (
        warnings.catch_warnings(action="ignore", category=GenxWarning),
        atomic_write(output) as file,
    ):
        with compressed(file, _compression(source, output), "wb") as stream:
            _write(source, is_kept, stream, formats.named_format(output), limits)
        if unseen:
            raise InputError(
                f"There is no row {min(unseen):,} to keep. Rows count from 0; "
                "if the input has changed since it was read, run again."
            )


def _resolve(source: object) -> object:
    return existing_path(source, "input") if isinstance(source, str | os.PathLike) else source


def _dataset(source: object) -> Any:
    if isinstance(source, Path):
        return saved_dataset(source)
    return source if is_a(source, "datasets", "Dataset") else None


def _compression(source: object, output: Path) -> str | None:
    """What the output's name says, or the input's own if the name says nothing."""
    named = COMPRESSION_ENDINGS.get(output.suffix.lower())
    if named or formats.named_format(output) or not isinstance(source, Path):
        return named
    return compression_of(source)


def _write(source: object, keep: Keep, output: BinaryIO, named: str | None, limits: Limits) -> None:
    if isinstance(source, Path) and source.is_file():
        formats.MODULES[formats.file_format(source)].write(source, keep, output, limits)
    elif named == "parquet":
        dataset = _dataset(source).with_format("arrow")
        write_parquet(dataset[:0].schema, dataset.iter(batch_size=1000), keep, output)
    else:
        for number, row in enumerate(open_table(source, get_role("corpus"), limits).all_rows()):
            if keep(number):
                output.write(_json_line(row.value, row.place))


def _json_line(value: object, place: str) -> bytes:
    try:
        return (dump(value) + "\n").encode()
    except TypeError as error:
        raise InputError(
            f"{place}: JSON cannot hold this row ({error}). Write a data set to .parquet, "
            "or give a folder's files one at a time."
        ) from error
