"""Opening an index of an earlier format: it is upgraded in memory, and its files stay."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from genx_metric._utils.arrays import Arrays, joined
from genx_metric.backends import BackendName
from genx_metric.backends.ivf_index import pack_ivf
from genx_metric.backends.sketch_table import Sketches, pack_sketches
from genx_metric.backends.tfidf import tfidf_arrays
from genx_metric.corpus.strings import StringList
from genx_metric.corpus.suffixes import part_offsets, sort_suffixes
from genx_metric.corpus.tables import CorpusTables, pack_corpus
from genx_metric.index.layout import BACKEND_ARRAYS
from genx_metric.inputs import Document
from genx_metric.text.cleaning import has_kana_variants
from genx_metric.text.sentences import WORD_WINDOW, Segment, SplitText, split_text

_KANA_BYTES = re.compile(rb"\xe3[\x81-\x83]")


def upgrade(arrays: Arrays, about: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and the manifest of an index of any format, as today's."""
    if "search" not in about:  # Format 1 has its suffixes in one part, and no TF-IDF weights.
        weights = {} if "vectors" in arrays else tfidf_arrays(StringList(arrays, "sentence"))
        arrays = {**arrays, **weights, "part_offsets": np.array([0, len(arrays["words"])])}
        about = {**about, "search": "auto"}
    if "backend" not in about:  # Format 2 names no back end, and its baselines no thresholds.
        fits = [name for name, group in BACKEND_ARRAYS.items() if group.keys() <= arrays.keys()]
        encoder = None if fits[0] == "tfidf" else about["encoder"]
        about = {**about, "backend": fits[0], "encoder": encoder, "baselines": {}}
        no_fields = np.zeros(len(arrays["presplit"]) + 1, np.int64)
        arrays = {**arrays, "field_bytes": np.zeros(0, np.uint8), "field_offsets": no_fields}
        # The vocabulary is small, and rules out most corpora without a look at their text.
        has_kana = _KANA_BYTES.search(arrays["vocabulary_bytes"].data)
        if has_kana and any(map(has_kana_variants, StringList(arrays, "text"))):
            arrays = _with_todays_words(arrays, fits[0])
    return arrays, about


def _with_todays_words(arrays: Arrays, backend: BackendName) -> Arrays:
    """Cut and fold the words again. The sentences, their order and their vectors stay."""
    arrays = {**arrays, **pack_corpus(_refolded(CorpusTables(arrays)))}
    offsets = part_offsets(arrays["document_word_offsets"])
    suffixes = [sort_suffixes(words) for words in np.split(arrays["words"], offsets[1:-1])]
    arrays = {**arrays, "part_offsets": offsets, "suffixes": np.concatenate(suffixes)}
    if backend == "tfidf":
        return {**arrays, **tfidf_arrays(StringList(arrays, "sentence"))}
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
