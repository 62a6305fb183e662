"""What the public functions take as texts."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from genx_metric.config.options import AnalysisOptions
from genx_metric.inputs import Document

Location = str | os.PathLike[str]
Row = Document | str | Sequence[str] | Mapping[str, object] | Sequence[Mapping[str, object]]
"""A text, a text's sentences, a record with columns, or a chat."""


class Table(Protocol):
    """A frame of pandas or Polars, or an Arrow table."""

    @property
    def columns(self) -> object: ...


class IndexedRows(Protocol):
    """Rows by position, as in a torch `Dataset`."""

    def __getitem__(self, position: int, /) -> Row: ...


Texts = Location | Iterable[Row] | Table | IndexedRows
"""Documents, one a row: a list, a data set, a frame, or the path of a file or folder."""


class BaselineOptions(AnalysisOptions, total=False):
    """The options of `analyze`, and its `baseline`."""

    baseline: Texts | None
