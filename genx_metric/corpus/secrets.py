"""An inverted index from the hashes of secrets' normal forms to the documents that contain them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers
from genx_metric.corpus.strings import text_hash
from genx_metric.text.secrets import find_secrets, key_start, normal_form


def pack_secrets(texts: Iterable[str]) -> Arrays:
    """The arrays for some documents, unsorted."""
    pairs = [
        (text_hash(form), row) for row, text in enumerate(texts) for form in sorted({*_forms(text)})
    ]
    hashes, rows = np.array(pairs, np.uint64).reshape(-1, 2).T
    return {"secret_hashes": hashes, "secret_documents": rows.astype(np.int64)}


def _forms(text: str) -> Iterator[str]:
    for secret in find_secrets(text):
        yield (form := normal_form(text, secret))
        if secret.kind == "key" and (start := key_start(form)):
            yield start


def merge_secrets(parts: Sequence[Arrays], first_rows: Sequence[int]) -> Arrays:
    """The sorted arrays for all the parts' documents."""
    hashes = np.concatenate([part["secret_hashes"] for part in parts])
    shifted = zip(parts, first_rows, strict=False)
    rows = np.concatenate([part["secret_documents"] + first for part, first in shifted])
    order = np.lexsort((rows, hashes))
    return {"secret_hashes": hashes[order], "secret_documents": rows[order]}


def documents_with_secret(arrays: Arrays, form: str) -> Integers:
    """The documents that contain a secret with this normal form."""
    hashes, wanted = arrays["secret_hashes"], np.uint64(text_hash(form))
    found = slice(hashes.searchsorted(wanted), hashes.searchsorted(wanted, "right"))
    return arrays["secret_documents"][found]
