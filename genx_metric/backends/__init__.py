"""Nearest-neighbour search over a corpus's sentences. The only importer of FAISS."""

from typing import Literal

from genx_metric._utils.arrays import Arrays
from genx_metric.backends.base import Backend, Encode
from genx_metric.backends.exact import ExactBackend
from genx_metric.backends.ivf import IvfBackend, ivf_arrays
from genx_metric.backends.sketch import SketchBackend
from genx_metric.backends.tfidf import TfidfBackend
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.config.options import NO_EXACT_SKETCH, SearchOption
from genx_metric.corpus.strings import StringList
from genx_metric.errors import InputError

BackendName = Literal["exact", "ivf", "sketch", "sketch-ivf", "tfidf"]


def open_backend(
    built: BackendName,
    search: SearchOption,
    arrays: Arrays,
    encode: Encode | None,
    cache: VectorCache,
) -> Backend:
    """The back end for an index's arrays. `search` may overrule the one that it was built for."""
    if built == "tfidf":
        return TfidfBackend(arrays, StringList(arrays, "sentence"))
    assert encode is not None
    if built in ("sketch", "sketch-ivf"):
        if search == "exact":
            raise InputError(NO_EXACT_SKETCH)
        return SketchBackend(arrays, encode, cache, ivf=built == "sketch-ivf")
    vectors = arrays["vectors"]
    if search == "exact" or (search, built) == ("auto", "exact"):
        return ExactBackend(vectors, encode)
    return IvfBackend(vectors, arrays if built == "ivf" else ivf_arrays(vectors), encode)
