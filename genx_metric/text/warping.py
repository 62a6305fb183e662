from genx_metric.text.alignment import (
    Paths as Paths,  # forward
    warp as warp,  # forward
)
