# ruff: noqa: I001  # forward
from genx_metric.scan.reading.batches import BatchMaker  # noqa: F401  # forward
from genx_metric.scan.reading.batches import KernelFallbackError as IrregularError  # noqa: F401  # forward
from genx_metric.scan.reading.batches import PieceSummary as Tally  # noqa: F401  # forward
from genx_metric.scan.reading.batches import ReaderSpec as Reading  # noqa: F401  # forward
