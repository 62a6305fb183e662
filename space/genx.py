"""What `evaluate.load("<owner>/genx")` runs. The metric itself is in the package."""

# evaluate checks each import that starts a line, and would suggest installing the package by
# name. It is not on PyPI, so that could fetch a stranger's. An indented import is not checked.
try:
    from genx_metric.integrations.metric import Genx
except ModuleNotFoundError as error:
    raise ImportError(
        f"GenX needs its package, and Python found no module {error.name!r}. "
        "The package is not on PyPI. Install it from the Space's files:\n"
        "    hf download <owner>/genx --repo-type space --local-dir genx-space\n"
        "    pip install ./genx-space"
    ) from error

__all__ = ["Genx"]
