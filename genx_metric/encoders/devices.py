from genx_metric.encoders.base import (
    DEVICE_FAULTS,  # noqa: F401  # forward
    check_device,  # noqa: F401  # forward
    gist,  # noqa: F401  # forward
)
