"""What is known of words and phrases apart from any benchmark or corpus.

Words' frequencies come from wordfreq. The tables in `data/` are made by `scripts.derive_lexicon`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers
from genx_metric.detection.leaks.tokens import tokenize
from genx_metric.detection.sharing import covering
from genx_metric.kernels.hash_table import Hashes, HashTable, number_of
from genx_metric.kernels.native import get, inlined
from genx_metric.kernels.texts import Texts
from genx_metric.text.words import LocatedWords, language_of

Floats = NDArray[np.float32]

DATA = Path(__file__).parent / "data"
PHRASE_TOKENS = 4
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_RARE_HABITS = 0.6, 0.4
_SAMPLED_TEXTS, _SAMPLED_CHARS = 200, 400
_LEAST_LANGUAGE_SHARE = 0.03


class Lexicon(NamedTuple):
    phrases: HashTable
    phrase_counts: Floats
    """In how many rows of public training sets a stock phrase or an idiom of code stands."""
    stems: HashTable
    vectors: NDArray[np.int8]
    """For common English stems, vectors of length 127 that are near for near-synonyms."""
    habits: Floats
    """For those stems, the share of uses as a name, and their burstiness: a text's subject
    repeats in it, and a word such as "considered" does not."""


@cache
def lexicon() -> Lexicon:
    """Each array ends with a row for what a table lacks."""
    with np.load(DATA / "lexicon.npz") as saved:
        counts, vectors = np.append(saved["phrase_counts"], 0), saved["vectors"]
        return Lexicon(
            HashTable.of(_widened(saved["phrases"])),
            counts.astype(np.float32),
            HashTable.of(_widened(saved["stems"])),
            np.pad(vectors, ((0, 1), (0, 0))),
            np.append(saved["habits"] / 100, [_RARE_HABITS], axis=0).astype(np.float32),
        )


def short_hashes(hashes: Hashes) -> NDArray[np.uint32]:
    """As the tables keep them."""
    return (hashes >> np.uint64(32)).astype(np.uint32)


def _widened(short: NDArray[np.uint32]) -> Hashes:
    return short.astype(np.uint64) << np.uint64(32) | np.uint64(1)


@inlined
def entry_of(table: HashTable, key: int) -> int:
    """For kernels, the row of a stem or phrase in the arrays of a `Lexicon`, or -1."""
    return number_of(table, key >> 32 << 32 | 1)


@inlined
def phrase_hash(stems: Hashes, start: int) -> int:
    """For kernels, one of the `phrase_hashes`."""
    value = np.uint64(0)
    for shift in range(PHRASE_TOKENS):
        value = (value + np.uint64(get(stems, start + shift))) * _MULTIPLIER
    return int(np.int64(value))


def stock_counts(hashes: Hashes) -> Floats:
    """The `Lexicon.phrase_counts` of some `phrase_hashes` or windows of code."""
    return lexicon().phrase_counts[lexicon().phrases.find(_widened(short_hashes(hashes)))]


def phrase_hashes(stems: Hashes, owners: Integers) -> Hashes:
    """The n-gram that starts at each token, or 0 if its text ends before it does."""
    hashes, count = np.zeros(len(stems), np.uint64), max(0, len(stems) - PHRASE_TOKENS + 1)
    for shift in range(PHRASE_TOKENS):
        hashes[:count] = (hashes[:count] + stems[shift : shift + count]) * _MULTIPLIER
    hashes[:count] *= owners[:count] == owners[PHRASE_TOKENS - 1 :]
    return hashes


def stock_levels(stems: Hashes, owners: Integers) -> Floats:
    """For each token, the count of the commonest stock phrase that it is in."""
    counts = stock_counts(phrase_hashes(stems, owners)).astype(np.int32)
    return covering(counts, PHRASE_TOKENS).astype(np.float32)


@cache
def stem_frequencies(language: str) -> tuple[Hashes, Floats]:
    """A language's common stems, and their shares of its running text."""
    import wordfreq

    words = wordfreq.get_frequency_dict(language, "small")
    tokens = tokenize(Texts.of(words))
    shares = np.repeat(np.fromiter(words.values(), float), np.diff(tokens.offsets))
    stems, groups = np.unique(tokens.stems, return_inverse=True)
    return stems, np.bincount(groups, shares).astype(np.float32)


def languages_of(texts: Sequence[str]) -> Iterable[str]:
    """English, and the other languages that some of the texts are in, if wordfreq has them."""
    import wordfreq

    sample = texts[:: len(texts) // _SAMPLED_TEXTS + 1]
    found = Counter(language_of(LocatedWords.of(text[:_SAMPLED_CHARS]).words) for text in sample)
    common = {code for code, n in found.items() if n >= _LEAST_LANGUAGE_SHARE * len(sample)}
    return sorted({"en", *(common & wordfreq.available_languages("small").keys())})
