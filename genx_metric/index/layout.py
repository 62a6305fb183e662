"""Which arrays an index has."""

from typing import Any

from genx_metric._utils.arrays import Arrays
from genx_metric.backends import BackendName

FORMAT_VERSION = 3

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
        for name in ("id", "text", "field", "sentence", "vocabulary")
    },
}
"""Each array's kind of number, and its shape. A name stands for the same size wherever it is."""
_CODE_AND_SECRETS: _Group = {
    "code_hashes": ("u", ("windows",)),
    "code_documents": ("u", ("windows",)),
    "code_digests": ("u", ("documents",)),
    "code_lexer": ("u", ("lexers",)),
    "secret_hashes": ("u", ("secrets",)),
    "secret_documents": ("i", ("secrets",)),
}
"""An upgraded index lacks these. They are made when a prediction needs them, or it is saved."""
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
BACKEND_ARRAYS: dict[BackendName, _Group] = {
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
    "field_offsets": ("documents", 1, "field bytes"),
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


def fit_together(arrays: Arrays, backend: BackendName) -> bool:
    """Whether arrays are one index's, by their types and shapes. A missing one is a KeyError."""
    sizes: dict[str | int, int] = {}
    optional = _CODE_AND_SECRETS if _CODE_AND_SECRETS.keys() & arrays.keys() else {}
    for name, (kind, shape) in (_TABLES | BACKEND_ARRAYS[backend] | optional).items():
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
