"""Inverted indexes from the hashes of code's windows, and of secrets, to their documents.

| array | holds |
| --- | --- |
| `code_hashes` | each document's distinct windows, sorted by hash and then by its digest |
| `code_documents` | the row for each of those |
| `code_digests` | for every row, a hash of its text; 0 if it has no code |
| `code_lexer` | `lexer_digest()` when they were made |
| `secret_hashes` | the normal forms of each document's secrets, and its keys' starts, sorted |
| `secret_documents` | the row for each of those |
| `text_rules` | `TEXT_RULES` when all these were made |
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, offsets_of, ranges
from genx_metric.corpus.strings import hash_ranges, text_hash
from genx_metric.corpus.words import Allowed
from genx_metric.text import TEXT_RULES
from genx_metric.text.code import CodeBlock, TextType, find_code
from genx_metric.text.secret_patterns import SecretPatterns
from genx_metric.text.secrets import find_secrets, key_start, normal_form, pattern_matches

_ROWS_A_WINDOW = 32
"""How many documents are looked at for one window, however many hold it. They are in the order of
their texts' hashes, so the corpus's order does not matter."""
_WIDENED = 4
"""For so many windows whose first documents are all not allowed, the others are read too."""
_WINDOWS_AT_ONCE = 2**22
_PROBES = (
    'import os\n@cached\nasync def f(a, *b, c=0x1F) -> int:\n    """Doc."""\n    # note\n'
    "    with open(a, mode=r'\\d') as d:\n        return [f'{e!r:>{c}} g' for e in d if e // 2.0]",
    "const f = async (a, {b}) => {\n  // note\n  if (/[a/]+/g.test(a)) return `c ${b / 2}`;\n"
    "  return new Map([[null, {d: typeof a?.e}]]); /* note */\n};",
    "public static <T> int f(List<T> a) throws E {\n  for (T b : a) g(c -> b.h('i', 1L));\n}",
    "#include <a.h>\nstatic size_t f(struct b *c) {\n  while (c->d--) e += sizeof(*c) >> 1;\n}",
    "SELECT a.b, COUNT(*) AS c -- note\nFROM d a WHERE e LIKE 'f''g' /* note */ GROUP BY 1;",
    "def f():\n  return and or not is in if else elif for while try except yield lambda None True "
    "match case type async await print() len() zip() aiter() ValueError ExceptionGroup",
    "function f() {\n  var let const class enum int bool struct union goto switch of using this "
    "static final super null undefined Object Promise JSON parseInt() fetch();\n}",
)


@dataclass(frozen=True)
class WindowHits:
    """What the corpus has of one block's windows."""

    frequencies: Integers
    """For each window, how many allowed documents hold it. Under a mask, many are estimated."""
    positions: Integers
    documents: Integers
    """Pairs of a window's position and a document that holds it, in the order of positions."""
    digests: Integers
    """For each pair, a number that breaks ties among documents whatever their order."""
    skipped: Integers
    """Positions of windows whose first documents are not allowed, and whose others went unseen."""


@cache
def lexer_digest() -> int:
    """A hash of the windows of some probes. It changes if a new Pygments reads them otherwise."""
    return text_hash(str([b.windows.tolist() for probe in _PROBES for b in find_code(probe)]))


class CodeWindows:
    """Searches in the arrays of `pack`."""

    def __init__(self, arrays: Arrays) -> None:
        self._hashes = arrays["code_hashes"]
        self._documents = arrays["code_documents"]
        self._digests = arrays["code_digests"]

    @staticmethod
    def pack(texts: Iterable[str], text_type: TextType = "auto") -> Arrays:
        """The arrays for some documents."""
        windows, rows, digests = [np.zeros(0, np.uint64)], [np.zeros(0, np.uint32)], []
        for row, text in enumerate(texts):
            blocks = find_code(text, text_type)
            digests.append(text_hash(text) if blocks else 0)
            if blocks:
                windows.append(np.unique(np.concatenate([block.windows for block in blocks])))
                rows.append(np.full(len(windows[-1]), row, np.uint32))
        own = np.array(digests, np.uint64)
        return {
            **_in_order(np.concatenate(windows), np.concatenate(rows), own),
            "code_digests": own,
            "code_lexer": np.array([lexer_digest()] if any(digests) else [], np.uint64),
        }

    @staticmethod
    def merge(parts: Sequence[Arrays]) -> Iterator[Arrays]:
        """The arrays of all the parts' documents in turn, in chunks that are laid end to end."""
        parts = parts or [CodeWindows.pack([])]
        offsets = offsets_of(len(part["code_digests"]) for part in parts).tolist()
        digests = np.concatenate([part["code_digests"] for part in parts])
        lexers = np.unique(np.concatenate([part["code_lexer"] for part in parts]))
        yield {"code_digests": digests, "code_lexer": lexers}
        cuts = hash_ranges([part["code_hashes"] for part in parts], _WINDOWS_AT_ONCE)
        for starts, ends in pairwise(cuts):
            pieces = list(zip(parts, map(slice, starts, ends), offsets, strict=False))
            hashes = [part["code_hashes"][own] for part, own, _ in pieces]
            rows = [part["code_documents"][own] + np.uint32(first) for part, own, first in pieces]
            yield _in_order(np.concatenate(hashes), np.concatenate(rows), digests)

    @staticmethod
    def is_current(arrays: Arrays) -> bool:
        """Whether an index has these arrays, made by today's rules and lexer."""
        if not {"code_lexer", "text_rules"} <= arrays.keys():
            return False
        if arrays["text_rules"].tolist() != [TEXT_RULES]:
            return False
        return all(digest == lexer_digest() for digest in arrays["code_lexer"].tolist())

    def look_up(self, block: CodeBlock, allowed: Allowed = None) -> WindowHits:
        """The allowed documents that hold a block's windows, and how common each window is."""
        low = self._hashes.searchsorted(block.windows)
        counts = self._hashes.searchsorted(block.windows, "right") - low
        seen = np.minimum(counts, _ROWS_A_WINDOW)
        positions, places = ranges(low, low + seen)
        skipped = positions[:0]
        if allowed is not None:
            kept = allowed[self._documents[places]]
            positions, places = positions[kept], places[kept]
            found = np.bincount(positions, minlength=len(low))
            # Among many copies of a function, the one that is allowed may lie anywhere.
            missed = np.flatnonzero((found == 0) & (counts > seen))
            missed = missed[np.argsort(counts[missed], kind="stable")]
            skipped = np.sort(missed[_WIDENED:])
            counts, all_counts = found * counts // np.maximum(seen, 1), counts
            for at in missed[:_WIDENED].tolist():
                containing_rows = self._documents[low[at] : low[at] + all_counts[at]]
                more = low[at] + np.flatnonzero(allowed[containing_rows])
                counts[at] = len(more)
                slot = positions.searchsorted(at)
                positions = np.insert(positions, slot, np.full(len(more[:_ROWS_A_WINDOW]), at))
                places = np.insert(places, slot, more[:_ROWS_A_WINDOW])
        documents = self._documents[places]
        return WindowHits(counts, positions, documents, self._digests[documents], skipped)


def _in_order(hashes: Integers, rows: Integers, digests: Integers) -> Arrays:
    order = np.lexsort((rows, digests[rows], hashes))
    return {"code_hashes": hashes[order], "code_documents": rows[order]}


def pack_secrets(texts: Iterable[str], patterns: SecretPatterns | None = None) -> Arrays:
    """The arrays of some documents' secrets, unsorted: the built-in kinds, or else `patterns`."""
    pairs = [
        (text_hash(form), row)
        for row, text in enumerate(texts)
        for form in sorted({*_secret_forms(text, patterns)})
    ]
    hashes, rows = np.array(pairs, np.uint64).reshape(-1, 2).T
    return {"secret_hashes": hashes, "secret_documents": rows.astype(np.int64)}


def _secret_forms(text: str, patterns: SecretPatterns | None) -> Iterator[str]:
    for secret in find_secrets(text) if patterns is None else pattern_matches(text, patterns):
        yield (form := normal_form(text, secret))
        if secret.kind == "key" and (start := key_start(form)):
            yield start


def merge_secrets(parts: Sequence[Arrays], first_rows: Sequence[int]) -> Arrays:
    """The sorted arrays of all the parts' secrets."""
    hashes = np.concatenate([part["secret_hashes"] for part in parts])
    shifted = zip(parts, first_rows, strict=False)
    rows = np.concatenate([part["secret_documents"] + first for part, first in shifted])
    order = np.lexsort((rows, hashes))
    rules = np.array([TEXT_RULES], np.int64)
    return {"secret_hashes": hashes[order], "secret_documents": rows[order], "text_rules": rules}


def documents_with_secret(arrays: Arrays, form: str) -> Integers:
    """The documents that contain a secret with this normal form."""
    hashes, wanted = arrays["secret_hashes"], np.uint64(text_hash(form))
    found = slice(hashes.searchsorted(wanted), hashes.searchsorted(wanted, "right"))
    return arrays["secret_documents"][found]
