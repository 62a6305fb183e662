from genx_metric.runtime.journal import Workspace  # noqa: F401  # forward
