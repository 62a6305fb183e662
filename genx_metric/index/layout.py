"""The index's format: which arrays it has, and how an earlier version is upgraded in memory.

Version 1 has texts, sentences, words, one suffix array and vectors. Version 2 adds the choice of
search, suffix arrays in parts, IVF indexes, sketches and TF-IDF weights. Version 3 adds the back
end's name, `turns`, the build's notes, records' fields, code and secrets, the added batches and the
encoder's prefix and settings, and folds half-width kana. Version 4 adds the notes' kinds, and
`text_rules`, without which the arrays of code and secrets are made again.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, joined
from genx_metric._utils.envelope import upgrade_note
from genx_metric.backends import BackendName
from genx_metric.backends.ivf import pack_ivf
from genx_metric.backends.sketch import Sketches, pack_sketches
from genx_metric.corpus.strings import StringList
from genx_metric.corpus.tables import CorpusTables, pack_corpus
from genx_metric.corpus.words import part_offsets, sort_suffixes
from genx_metric.index.encoding import weigh_terms
from genx_metric.inputs import Document
from genx_metric.runtime.journal import Workspace
from genx_metric.text.cleaning import has_kana_variants
from genx_metric.text.sentences import WORD_WINDOW, Segment, SplitText, split_text

FORMAT_VERSION = 4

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
_BACKEND_ARRAYS: dict[BackendName, _Group] = {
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

_KANA_BYTES = re.compile(rb"\xe3[\x81-\x83]")


def checksum(array: NDArray[Any]) -> str:
    """A digest of an array's type, shape and content."""
    digest = xxhash.xxh3_64(f"{array.dtype.str} {array.shape}".encode())
    digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def fit_together(arrays: Arrays, backend: BackendName) -> bool:
    """Whether arrays are one index's, by their types and shapes. A missing one is a KeyError."""
    sizes: dict[str | int, int] = {}
    optional = _CODE_AND_SECRETS if _CODE_AND_SECRETS.keys() & arrays.keys() else {}
    for name, (kind, shape) in (_TABLES | _BACKEND_ARRAYS[backend] | optional).items():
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


def upgrade(arrays: Arrays, about: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    """Bring the arrays and the manifest of an index up to date. Its files stay as they are."""
    if "search" not in about:  # Format 1 has its suffixes in one part, and no TF-IDF weights.
        weights = {} if "vectors" in arrays else weigh_terms(arrays, Workspace(), "")
        arrays = {**arrays, **weights, "part_offsets": np.array([0, len(arrays["words"])])}
        about = {**about, "search": "auto"}
    if "backend" not in about:  # Format 2 names no back end, and its baselines no thresholds.
        fits = [name for name, group in _BACKEND_ARRAYS.items() if group.keys() <= arrays.keys()]
        encoder = None if fits[0] == "tfidf" else about["encoder"]
        about = {**about, "backend": fits[0], "encoder": encoder, "baselines": {}}
        no_fields = np.zeros(len(arrays["presplit"]) + 1, np.int64)
        arrays = {**arrays, "field_bytes": np.zeros(0, np.uint8), "field_offsets": no_fields}
        # The vocabulary is small, and rules out most corpora without a look at their text.
        has_kana = _KANA_BYTES.search(arrays["vocabulary_bytes"].data)
        if has_kana and any(map(has_kana_variants, StringList(arrays, "text"))):
            arrays = _with_todays_words(arrays, fits[0])
    if any(isinstance(saved, str) for saved in about.get("notes", ())):  # Format 3 has their text.
        notes = map(upgrade_note, msgspec.convert(about["notes"], list[str]))
        about = {**about, "notes": [(own.finding, own.kind, own.advice) for own in notes]}
    return arrays, about


def _with_todays_words(arrays: Arrays, backend: BackendName) -> Arrays:
    """Cut and fold the words again. The sentences, their order and their vectors stay."""
    arrays = {**arrays, **pack_corpus(_refolded(CorpusTables(arrays)))}
    offsets = part_offsets(arrays["document_word_offsets"])
    suffixes = [sort_suffixes(words) for words in np.split(arrays["words"], offsets[1:-1])]
    arrays = {**arrays, "part_offsets": offsets, "suffixes": np.concatenate(suffixes)}
    if backend == "tfidf":
        return {**arrays, **weigh_terms(arrays, Workspace(), "")}
    if backend in ("sketch", "sketch-ivf"):  # Pieces of a few letters serve any encoder.
        arrays = {**arrays, **joined(pack_sketches(arrays, WORD_WINDOW))}
    return {**arrays, **joined(pack_ivf(Sketches(arrays)))} if backend == "sketch-ivf" else arrays


def _refolded(tables: CorpusTables) -> Iterator[tuple[Document, SplitText]]:
    for row, document in enumerate(tables.documents()):
        whole = split_text(document.text, ())
        starts = [start for start, _ in whole.word_spans]
        segments = [
            Segment(a, b, bisect_left(starts, a), bisect_left(starts, b), tables.sentences[key])
            for key, _, a, b, _, _ in tables.occurrences_in(row)
        ]
        yield document, replace(whole, presplit=document.sentences is not None, segments=segments)
