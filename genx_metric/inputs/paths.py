# ruff: noqa: I001  # forward
from genx_metric.inputs.columns import ColumnNames  # noqa: F401  # forward
from genx_metric.inputs.columns import find_paths  # noqa: F401  # forward
