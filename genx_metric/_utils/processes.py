from genx_metric.runtime.executor import in_processes  # noqa: F401  # forward
