# forward
from genx_metric.scan.reading.pieces import PieceOptions as Division  # noqa: F401  # forward
