"""Which arrays an index has, in today's format and in the earlier one."""

from typing import Any

import numpy as np

from genx_metric.backends.tfidf import tfidf_arrays
from genx_metric.corpus.strings import Arrays, StringList

FORMAT_VERSION = 2

_Shape = tuple[str | int, ...]
_TABLES: dict[str, tuple[str, _Shape]] = {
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
_OPTIONAL: list[dict[str, tuple[str, _Shape]]] = [
    {"vectors": ("f", ("encoded", "dimensions"))},
    {
        "list_rotation": ("f", ("axes", "dimensions")),
        "list_centroids": ("f", ("lists", "axes")),
        "list_codebook": ("f", ("groups", 16, "width")),
        "list_numbers": ("u", ("sentences",)),
        "list_codes": ("u", ("sentences", "code bytes")),
        "list_projections": ("f", ("sentences", "projections")),
    },
    {
        "term_hashes": ("u", ("terms",)),
        "term_frequencies": ("u", ("terms",)),
        "tfidf_terms": ("u", ("weights",)),
        "tfidf_weights": ("f", ("weights",)),
    },
    {"list_effort": ("f", (2,)), "list_recall": ("f", (1,))},
    {"sketch_table": ("f", ("pieces", "dimensions")), "word_pieces": ("i", ("word pieces",))},
]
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
    """Format 1 has its suffixes in one part, no choice of search, and no TF-IDF weights."""
    if "search" in about:
        return arrays, about
    parts = np.array([0, len(arrays["words"])])
    weights = {} if "vectors" in arrays else tfidf_arrays(StringList(arrays, "sentence"))
    return {**arrays, **weights, "part_offsets": parts}, {**about, "search": "auto"}


def fit_together(arrays: Arrays, dense: bool) -> bool:
    """Whether arrays are one index's, by their types and shapes. A missing one is a KeyError."""
    sizes: dict[str | int, int] = {}
    for group in (_TABLES, *(group for group in _OPTIONAL if group.keys() & arrays.keys())):
        for name, (kind, shape) in group.items():
            array = arrays[name]
            if array.dtype.kind != kind or array.ndim != len(shape):
                return False
            for meaning, size in zip(shape, array.shape, strict=True):
                if size != sizes.setdefault(meaning, meaning if isinstance(meaning, int) else size):
                    return False
    for name, (rows, more, end) in _OFFSETS.items():
        if end in sizes and not _are_offsets(arrays[name], sizes[rows] + more, sizes[end]):
            return False
    if dense == ("terms" in sizes):
        return False
    groups = sizes.get("groups")
    if groups and (groups * sizes["width"], groups) != (sizes["axes"], 2 * sizes["code bytes"]):
        return False
    parts, count = arrays["part_offsets"], sizes["sentences"]
    least, most = (1, count) if "pieces" in sizes else (dense * count,) * 2
    return least <= sizes.get("encoded", 0) <= most and _are_offsets(
        parts, parts.size, sizes["words"]
    )


def _are_offsets(array: Any, length: int, end: int) -> bool:
    return array.dtype.kind == "i" and array.shape == (length,) and array[-1:].tolist() == [end]
