"""The file of the rows that de-duplication drops, each with what it repeats."""

import base64
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.locations import locate
from genx_metric.errors import InputError
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.compression import COMPRESSION_ENDINGS, compressing
from genx_metric.inputs.formats import named_format
from genx_metric.inputs.guard import (
    InputChecksums,
    guard_output,
    guard_replaced_folder,
    names_folder,
)
from genx_metric.inputs.limits import DEFAULT_LIMITS
from genx_metric.inputs.nested import plain
from genx_metric.inputs.objects import is_repeatable
from genx_metric.inputs.records import is_missing
from genx_metric.inputs.sources import find_source
from genx_metric.inputs.writing import CleanCopy, quiet
from genx_metric.results.screening import Overlap

_FIELDS = ("row", "id", "source_row", "source_id", "in_against", "kind", "reason")


class DroppedRows:
    """Make it before the corpus is read: it refuses a file that cannot be written.

    A name that does not end in .jsonl gets the rows alone, as any copy of the corpus is written.
    """

    def __init__(self, output: str | os.PathLike[str], corpus: object, against: object) -> None:
        self._output, self._copy = output, None
        with quiet():
            self._source = find_source(corpus, "corpus", DEFAULT_LIMITS)
            parts = [
                *self._source.parts,
                *find_source(against, "existing set", DEFAULT_LIMITS).parts,
            ]
        if not all(is_repeatable(part.content) for part in self._source.parts):
            raise InputError(
                "The corpus is an iterator, which cannot be read again for its dropped rows. "
                "Pass a list, a data set or files, or leave `dropped` out."
            )
        in_use, name = [part.path for part in parts if part.path], PurePath(locate(output).name)
        guard_output(output, in_use, name="`dropped`", is_folder=names_folder(output))
        if named_format(name) != "jsonl":
            guard_replaced_folder(output, in_use, name="`dropped`")
            self._copy = CleanCopy(corpus, output)
        self._compression = COMPRESSION_ENDINGS.get(name.suffix.lower())
        self._checksums = InputChecksums(self._source, DEFAULT_LIMITS)

    def write(self, overlaps: Sequence[Overlap], texts: Iterable[tuple[str, str]]) -> None:
        """`texts` has each overlap's own text and its source's, as they were compared."""
        if self._copy:
            self._copy.write([overlap.row for overlap in overlaps])
            return
        with (
            quiet(),
            atomic_write(self._output) as file,
            compressing(file, self._compression) as stream,
        ):
            for overlap, (text, source_text), record in zip(
                overlaps, texts, self._records(overlaps), strict=False
            ):
                line = {name: getattr(overlap, name) for name in _FIELDS}
                line |= {"text": text, "source_text": source_text, "record": _as_json(record)}
                # A lone surrogate becomes the escape that JSON has for it.
                stream.write(
                    f"{json.dumps(line, ensure_ascii=False)}\n".encode(errors="backslashreplace")
                )
            self._checksums.check()

    def _records(self, overlaps: Sequence[Overlap]) -> Iterator[object]:
        wanted = {overlap.row for overlap in overlaps}
        tables = self._source.table(get_role("corpus"), DEFAULT_LIMITS).parts()
        rows = enumerate(row for table in tables for row in table.all_rows())
        return (row.value for number, row in rows if number in wanted)


def _as_json(value: Any) -> Any:
    """Bytes become Base64, and other values that JSON lacks their text."""
    value = plain(value)
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_as_json, value)]
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if is_missing(value):
        return None
    is_infinite = isinstance(value, float) and abs(value) == float("inf")
    return value if isinstance(value, str | int | float) and not is_infinite else str(value)
