"""GenX: how much of a text generator's output is copied from its training data, and from where."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from genx_metric import _hook
from genx_metric._version import __version__
from genx_metric.errors import (
    EncoderError,
    GenxError,
    GenxWarning,
    InputError,
    MissingDependencyError,
    StorageError,
)

if TYPE_CHECKING:
    from genx_metric.api.analysis import analyze
    from genx_metric.api.comparison import compare
    from genx_metric.api.contamination import find_contamination
    from genx_metric.api.duplicates import find_duplicates
    from genx_metric.api.index import Index
    from genx_metric.integrations.metric import load
    from genx_metric.integrations.trainer import GenxCallback, make_compute_metrics
    from genx_metric.results.report import Report

__all__ = [
    "EncoderError",
    "GenxCallback",
    "GenxError",
    "GenxWarning",
    "Index",
    "InputError",
    "MissingDependencyError",
    "Report",
    "StorageError",
    "__version__",
    "analyze",
    "compare",
    "find_contamination",
    "find_duplicates",
    "load",
    "make_compute_metrics",
]

# Each is imported when first used, so that no one waits for evaluate or torch without need.
_LAZY = {
    "GenxCallback": "integrations.trainer",
    "Index": "api.index",
    "Report": "results.report",
    "analyze": "api.analysis",
    "compare": "api.comparison",
    "find_contamination": "api.contamination",
    "find_duplicates": "api.duplicates",
    "load": "integrations.metric",
    "make_compute_metrics": "integrations.trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


_hook.install()
