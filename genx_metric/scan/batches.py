# ruff: noqa: I001  # forward
from genx_metric.scan.reading.batches import BATCH_BYTES  # noqa: F401  # forward
from genx_metric.scan.reading.batches import Batch  # noqa: F401  # forward
from genx_metric.scan.reading.batches import PieceRow  # noqa: F401  # forward
