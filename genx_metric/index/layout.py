"""Which arrays an index has, in today's format and in the earlier ones."""

from typing import Any

import numpy as np

from genx_metric._utils.arrays import Arrays
from genx_metric.backends import BackendName
from genx_metric.backends.tfidf import tfidf_arrays
from genx_metric.corpus.strings import StringList

FORMAT_VERSION = 3
_FORMAT_2_THRESHOLDS = "bb9a0cd6"

_Group = dict[str, tuple[str, tuple[str | int, ...]]]
_TABLES: _Group = {
    "presplit": ("b", ("documents",)),
    "places": ("i", ("places", 6)),
    "sentence_places": ("i", ("places",)),
    "words": ("u", ("words",)),
    "suffixes": ("i", ("words",)),
    "sentence_hashes": ("u", ("sentences",)),
    "vocabulary_hashes": ("u", ("vocabulary",)),
    **{
        f"{name}_bytes": ("u", (name + " bytes",))
        for name in ("id", "text", "sentence", "vocabulary")
    },
}
"""Each array's kind of number, and its shape. A name stands for the same size wherever it is."""
_VECTORS: _Group = {"vectors": ("f", ("encoded", "dimensions"))}
_IVF: _Group = {
    "list_rotation": ("f", ("axes", "dimensions")),
    "list_centroids": ("f", ("lists", "axes")),
    "list_codebook": ("f", ("groups", 16, "width")),
    "list_numbers": ("u", ("sentences",)),
    "list_codes": ("u", ("sentences", "code bytes")),
    "list_projections": ("f", ("sentences", "projections")),
}
_SKETCH: _Group = {
    "sketch_table": ("f", ("pieces", "dimensions")),
    "word_pieces": ("i", ("word pieces",)),
}
_BY_BACKEND: dict[BackendName, _Group] = {
    "sketch-ivf": _VECTORS | _SKETCH | _IVF,
    "sketch": _VECTORS | _SKETCH,
    "ivf": _VECTORS | _IVF | {"list_effort": ("f", (2,)), "list_recall": ("f", (1,))},
    "exact": _VECTORS,
    "tfidf": {
        "term_hashes": ("u", ("terms",)),
        "term_frequencies": ("u", ("terms",)),
        "tfidf_terms": ("u", ("weights",)),
        "tfidf_weights": ("f", ("weights",)),
    },
}
_OFFSETS = {
    "id_offsets": ("documents", 1, "id bytes"),
    "text_offsets": ("documents", 1, "text bytes"),
    "sentence_offsets": ("sentences", 1, "sentence bytes"),
    "vocabulary_offsets": ("vocabulary", 1, "vocabulary bytes"),
    "document_place_offsets": ("documents", 1, "places"),
    "sentence_place_offsets": ("sentences", 1, "places"),
    "document_word_offsets": ("documents", 1, "words"),
    "word_suffix_offsets": ("vocabulary", 2, "words"),
    "tfidf_offsets": ("sentences", 1, "weights"),
    "word_piece_offsets": ("vocabulary", 2, "word pieces"),
}
"""What each array of offsets has a row for, how many more rows it has, and where it ends."""


def upgrade(arrays: Arrays, about: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    """An index of any format as today's, in memory."""
    if "search" not in about:  # Format 1 has its suffixes in one part, and no TF-IDF weights.
        weights = {} if "vectors" in arrays else tfidf_arrays(StringList(arrays, "sentence"))
        arrays = {**arrays, **weights, "part_offsets": np.array([0, len(arrays["words"])])}
        about = {**about, "search": "auto"}
    if "backend" not in about:  # Format 2 names no back end, and its baselines no thresholds.
        fits = (name for name, group in _BY_BACKEND.items() if group.keys() <= arrays.keys())
        backend = next(fits, None)
        baselines = {_with_thresholds(key): found for key, found in about["baselines"].items()}
        encoder = None if backend == "tfidf" else about["encoder"]
        about = {**about, "backend": backend, "encoder": encoder, "baselines": baselines}
    return arrays, about


def _with_thresholds(key: str) -> str:
    matching, bar, search = key.partition("|search:")
    return f"{bar[1:]}{search}{bar[:1]}{matching}|thresholds:{_FORMAT_2_THRESHOLDS}"


def fit_together(arrays: Arrays, backend: BackendName) -> bool:
    """Whether arrays are one index's, by their types and shapes. A missing one is a KeyError."""
    sizes: dict[str | int, int] = {}
    for name, (kind, shape) in (_TABLES | _BY_BACKEND[backend]).items():
        array = arrays[name]
        if array.dtype.kind != kind or array.ndim != len(shape):
            return False
        for meaning, size in zip(shape, array.shape, strict=True):
            if size != sizes.setdefault(meaning, meaning if isinstance(meaning, int) else size):
                return False
    for name, (rows, more, end) in _OFFSETS.items():
        if end in sizes and not _are_offsets(arrays[name], sizes[rows] + more, sizes[end]):
            return False
    groups = sizes.get("groups")
    if groups and (groups * sizes["width"], groups) != (sizes["axes"], 2 * sizes["code bytes"]):
        return False
    parts, count = arrays["part_offsets"], sizes["sentences"]
    encoded = (1 if "pieces" in sizes else count) <= sizes.get("encoded", count) <= count
    return encoded and _are_offsets(parts, parts.size, sizes["words"])


def _are_offsets(array: Any, length: int, end: int) -> bool:
    return array.dtype.kind == "i" and array.shape == (length,) and array[-1:].tolist() == [end]
