from genx_metric.scan.checkpoint import Checkpoint as Journal  # noqa: F401  # forward
