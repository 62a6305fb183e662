"""GenX: how much of a text generator's output is copied from its training data, and from where."""

from importlib import import_module
from typing import TYPE_CHECKING

from genx_metric import _hook
from genx_metric._version import __version__

# Each name is imported when first used, so that no one waits for evaluate or torch without need.
_EXPORTS = {
    "api.analysis": "analyze",
    "api.comparison": "Comparison Estimate compare",
    "api.contamination": "find_contamination",
    "api.duplicates": "find_duplicates",
    "api.index": "Index",
    "api.types": "Texts",
    "config": "AnalysisOptions",
    "errors": "EncoderError GenxError GenxWarning InputError MissingDependencyError StorageError",
    "integrations.metric": "load",
    "integrations.trainer": "GenxCallback make_compute_metrics",
    "results.documents": "Baseline CopiedSpan Neighbor ScoredDocument Sentence Source",
    "results.report": "Report",
    "results.screening": "Overlap Screening",
    "text.alignment": "Alignment Token",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if TYPE_CHECKING:  # A type checker sees the real names, and no others.
    from genx_metric.api.analysis import analyze
    from genx_metric.api.comparison import Comparison, Estimate, compare
    from genx_metric.api.contamination import find_contamination
    from genx_metric.api.duplicates import find_duplicates
    from genx_metric.api.index import Index
    from genx_metric.api.types import Texts
    from genx_metric.config import AnalysisOptions
    from genx_metric.errors import (
        EncoderError,
        GenxError,
        GenxWarning,
        InputError,
        MissingDependencyError,
        StorageError,
    )
    from genx_metric.integrations.metric import load
    from genx_metric.integrations.trainer import GenxCallback, make_compute_metrics
    from genx_metric.results.documents import (
        Baseline,
        CopiedSpan,
        Neighbor,
        ScoredDocument,
        Sentence,
        Source,
    )
    from genx_metric.results.report import Report
    from genx_metric.results.screening import Overlap, Screening
    from genx_metric.text.alignment import Alignment, Token
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = [
    "Alignment",
    "AnalysisOptions",
    "Baseline",
    "Comparison",
    "CopiedSpan",
    "EncoderError",
    "Estimate",
    "GenxCallback",
    "GenxError",
    "GenxWarning",
    "Index",
    "InputError",
    "MissingDependencyError",
    "Neighbor",
    "Overlap",
    "Report",
    "ScoredDocument",
    "Screening",
    "Sentence",
    "Source",
    "StorageError",
    "Texts",
    "Token",
    "__version__",
    "analyze",
    "compare",
    "find_contamination",
    "find_duplicates",
    "load",
    "make_compute_metrics",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})


_hook.install()
