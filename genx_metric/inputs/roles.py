# ruff: noqa: I001  # forward
from genx_metric.inputs.column_names import get_role  # noqa: F401  # forward
from genx_metric.inputs.column_names import is_reference_name  # noqa: F401  # forward
from genx_metric.inputs.column_names import normal_name  # noqa: F401  # forward
