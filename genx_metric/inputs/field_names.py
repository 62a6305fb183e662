# ruff: noqa: I001  # forward
from genx_metric.inputs.column_names import meaning  # noqa: F401  # forward
from genx_metric.inputs.column_names import name_words  # noqa: F401  # forward
