"""Finding the Trainer's parts that it does not pass to callbacks or to `compute_metrics`."""

import inspect
from typing import Any


def calling(kind: type) -> Any:
    """The nearest object of this class whose method led to the present call, or None."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if isinstance(owner := frame.f_locals.get("self"), kind):
            return owner
    return None
