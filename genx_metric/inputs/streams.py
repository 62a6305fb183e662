# ruff: noqa: I001  # forward
from genx_metric.inputs.files import compression_of  # noqa: F401  # forward
from genx_metric.inputs.files import reading  # noqa: F401  # forward
