from genx_metric.runtime.cores import (
    core_count,  # noqa: F401  # forward
    limit_cores,  # noqa: F401  # forward
)
