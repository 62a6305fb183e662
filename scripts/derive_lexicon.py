"""Write the leak matcher's tables of stock phrases and of near-synonyms. Refit the grader after.

python -m scripts.derive_lexicon

A stock phrase is a run of four stems, or a window of code's tokens, that many rows of the public
training sets in ../shared/data have. No benchmark is read. Only 32-bit hashes and counts are kept.
A stem's vector is the default encoder's for its commonest word, cut to its principal components.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import wordfreq
from numpy.typing import NDArray

from benchmarks.leak_labels import names, rows
from genx_metric.detection.leaks.lexicon import DATA, phrase_hashes, short_hashes
from genx_metric.detection.leaks.tokens import CLAUSE, NAME, WORD, tokenize
from genx_metric.encoders.default import DefaultEncoder
from genx_metric.inputs import read_documents
from genx_metric.kernels.skeletons import skeletons
from genx_metric.kernels.texts import Texts

LEAST_ROWS = 20
STEM_COUNT = 12_000
DIMENSIONS = 48
PROSE = "mix/wikipedia", "mix/c4", "mix/lima", "mix/dolly", "tuning/alpaca"
STRETCH = 150
"""A stem repeats if it stands twice in so many tokens."""


def training_texts(files: Iterable[str]) -> Iterator[Texts]:
    for name in files:
        yield Texts.of(sorted({d.text for d in read_documents(rows(name), turns="all")}))


def phrases() -> tuple[NDArray[np.uint32], NDArray[np.uint16]]:
    found = []
    for texts in training_texts([*names("mix"), "tuning/alpaca"]):
        tokens = tokenize(texts)
        owners = np.repeat(np.arange(len(texts)), np.diff(tokens.offsets))
        code = skeletons(texts)
        coders = np.repeat(np.arange(len(texts)), np.diff(code.offsets))
        is_code = np.array(["return " in texts.text(row) for row in range(len(texts))])[coders]
        for hashes, own in (
            (phrase_hashes(tokens.stems, owners), owners),
            (code.hashes[is_code], coders[is_code]),
        ):
            pairs = np.unique(own << 32 | short_hashes(hashes))
            found.append(pairs.astype(np.uint32))
    hashes, counts = np.unique(np.concatenate(found), return_counts=True)
    kept = (counts >= LEAST_ROWS) & (hashes > 0)
    return hashes[kept], np.minimum(counts[kept], 2**16 - 1).astype(np.uint16)


def vectors() -> tuple[NDArray[np.uint32], NDArray[np.int8]]:
    words = [w for w in wordfreq.top_n_list("en", 30_000) if w.isascii() and w.isalpha()]
    tokens = tokenize(Texts.of(words))
    firsts = np.unique(short_hashes(tokens.stems), return_index=True)[1]
    chosen = np.sort(firsts[tokens.kinds[firsts] == WORD])[:STEM_COUNT]
    found = DefaultEncoder("cpu").encode([words[n] for n in chosen])
    found -= found.mean(axis=0)
    found = found @ np.linalg.svd(found, full_matrices=False)[2][:DIMENSIONS].T
    found *= 127 / np.linalg.norm(found, axis=1, keepdims=True)
    return short_hashes(tokens.stems)[chosen], np.rint(found).astype(np.int8)


def habits(stems: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """In percent: how often each stem is a name, and how much more than by chance it repeats."""
    order, sums = np.argsort(stems), np.zeros((4, len(stems)))
    for texts in training_texts(PROSE):
        tokens = tokenize(texts)
        own = short_hashes(tokens.stems)
        rows = order[stems[order].searchsorted(own) % len(stems)]
        known = np.flatnonzero(stems[rows] == own)
        inside = known[tokens.breaks[known] < CLAUSE]
        seen, counts = np.unique(known // STRETCH << 16 | rows[known], return_counts=True)
        some = rows[inside], rows[inside[tokens.kinds[inside] == NAME]], seen, seen[counts > 1]
        sums += [np.bincount(chosen & 2**16 - 1, minlength=len(stems)) for chosen in some]
    uses, named, stretches, repeats = sums
    by_chance = stretches / stretches.max()
    shares = (named + 1) / (uses + 3), (repeats + 1.5) / (stretches + 5) - by_chance
    return np.rint(100 * np.clip(np.stack(shares, axis=1), 0, 1)).astype(np.uint8)


def main() -> None:
    (hashes, counts), (stems, matrix) = phrases(), vectors()
    np.savez_compressed(
        path := DATA / "lexicon.npz",
        phrases=hashes,
        phrase_counts=counts,
        stems=stems,
        vectors=matrix,
        habits=habits(stems),
    )
    print(f"{len(hashes):,} phrases and {len(stems):,} stems in {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
