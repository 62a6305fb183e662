"""The one reader and the one writer: lists, frames, data sets and files to documents, and back."""

from genx_metric.inputs.column_names import option_names
from genx_metric.inputs.documents import (
    Document,
    DocumentId,
    list_columns,
    read_documents,
    read_references,
)
from genx_metric.inputs.fields import Field, Turns
from genx_metric.inputs.hub import open_hub_dataset
from genx_metric.inputs.limits import DEFAULT_LIMITS, Limits
from genx_metric.inputs.unread import Unread
from genx_metric.inputs.writing import write_rows

__all__ = [
    "DEFAULT_LIMITS",
    "Document",
    "DocumentId",
    "Field",
    "Limits",
    "Turns",
    "Unread",
    "list_columns",
    "open_hub_dataset",
    "option_names",
    "read_documents",
    "read_references",
    "write_rows",
]
