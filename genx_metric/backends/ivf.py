"""Approximate search: an inverted file (IVF-PQ) names candidates, and their true vectors decide.

Only plain arrays are saved, and FAISS's index is put together from them. So an index does not
depend on the version of FAISS that made it, and FAISS parses no file.
"""

import math
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, Integers, blocks, joined, offsets_of, ranges
from genx_metric._utils.cores import core_count
from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric._utils.progress import step
from genx_metric.backends.base import Encode, Found, Hit, Rows, Search, SearchMode, hits_of, largest
from genx_metric.backends.exact import ExactBackend, Matrix, measure
from genx_metric.encoders.base import Vectors
from genx_metric.runtime.executor import in_threads

_WANTED_RECALL = 0.985
"""The effort is raised until so many of the sample's nearest other sentences are found."""
_LOW_RECALL = 0.95
"""Below this, the build warns, and every result that the search gives has a note."""
_EFFORTS = [(1 / 8, 48), (5 / 32, 64), (7 / 32, 80), (5 / 16, 128), (1 / 2, 384), (1.0, 1024)]
"""The share of the inverted lists that is searched, and how many candidates are measured."""
_RECALL_SAMPLE = 1000
_FEW_ROWS = 2**13
"""So few allowed rows are searched exactly."""
_MOST_CANDIDATES = 2**14
_CACHED_CELLS = 2**18

_TRAINING_PER_LIST = 40
_CODEBOOK_TRAINING = 8192
_BITS = 4
_PROJECTIONS = 4
_BLOCK_SIZE = 2**13


def pack_ivf(vectors: Matrix) -> Iterator[Arrays]:
    """Chunks of the arrays of `_IvfIndex`. The first rows train them: they lie in hash order."""
    import faiss

    def compress(block: slice) -> Arrays:
        faiss.omp_set_num_threads(1)  # for this thread alone
        turned = _products(vectors[block], trained["list_rotation"])
        _, lists = faiss.knn(turned, trained["list_centroids"], 1, faiss.METRIC_INNER_PRODUCT)
        return {
            "list_numbers": lists[:, 0].astype(np.uint16),
            "list_codes": quantizer.compute_codes(turned),
            "list_projections": _projections(turned),
        }

    with step("Compressing", len(vectors), "vectors") as advance:
        yield (trained := _train(vectors))
        quantizer = _quantizer(trained["list_codebook"])
        for chunk in in_threads(compress, blocks(len(vectors), _BLOCK_SIZE)):
            yield chunk
            advance(len(chunk["list_codes"]))


def _list_count(size: int) -> int:
    """Sorting a vector costs a product with each list, so their number has a ceiling."""
    return max(1, min(size // 100, 1024), min(size // 8192, 16384))


def _train(vectors: Matrix) -> Arrays:
    import faiss

    count = _list_count(len(vectors))
    sample = vectors[: max(count * _TRAINING_PER_LIST, _CODEBOOK_TRAINING)]
    width = 4 if sample.shape[1] >= 256 else 2
    rotation = _rotation(sample[:_CODEBOOK_TRAINING], width)
    sample, dimensions = _products(sample, rotation), len(rotation)
    options = {"spherical": True, "min_points_per_centroid": 1, "max_points_per_centroid": 2**14}
    means: Any = faiss.Kmeans(dimensions, count, niter=8, **options)
    (codebook,) = in_threads(partial(_codebook, width=width), [sample])
    means.train(sample)
    return {"list_rotation": rotation, "list_centroids": means.centroids, "list_codebook": codebook}


def _codebook(sample: Vectors, width: int) -> Vectors:
    import faiss

    faiss.omp_set_num_threads(1)  # Its thousands of tiny steps would only wait for each other.
    dimensions = sample.shape[1]
    quantizer = faiss.ProductQuantizer(dimensions, dimensions // width, _BITS)
    quantizer.cp.min_points_per_centroid = 1
    quantizer.train(np.resize(sample, (min(_CODEBOOK_TRAINING, len(sample) + 16), dimensions)))
    return faiss.vector_to_array(quantizer.centroids).reshape(-1, 2**_BITS, width)


def _rotation(sample: Vectors, width: int) -> Vectors:
    """Principal axes, dealt out so that each group of `width` has a like share of the variance."""
    centred = (sample - sample.mean(axis=0)).astype(np.float64)
    axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1]
    axes = np.pad(axes, ((0, -len(axes) % (2 * width)), (0, 0)))
    order = np.arange(len(axes)).reshape(width, -1)
    order[1:] = order[1:, ::-1].copy()
    return axes[order.T.ravel()].astype(np.float32)


def _products(vectors: Vectors, others: Vectors) -> Vectors:
    """`vectors @ others.T`, by FAISS, which unlike NumPy can be held to the calling thread."""
    import faiss

    transform = faiss.LinearTransform(others.shape[1], len(others))
    faiss.copy_array_to_vector(others.ravel(), transform.A)
    transform.is_trained = True
    return transform.apply(vectors)


def _projections(turned: Vectors) -> Vectors:
    return np.ascontiguousarray(turned[:, : 4 * _PROJECTIONS : 4])


def _quantizer(codebook: Vectors) -> Any:
    import faiss

    groups, _, width = codebook.shape
    quantizer = faiss.ProductQuantizer(groups * width, groups, _BITS)
    faiss.copy_array_to_vector(codebook.ravel(), quantizer.centroids)
    return quantizer


class _IvfIndex:
    """Searches in the arrays of `pack_ivf`."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._rotation, self._centroids = arrays["list_rotation"], arrays["list_centroids"]
        numbers = arrays["list_numbers"]
        self._members = np.argsort(numbers, kind="stable")
        self._offsets = offsets_of(np.bincount(numbers, minlength=len(self._centroids)))

    @cached_property
    def index(self) -> Any:
        """FAISS's index, which takes 56 bytes a vector of 384 dimensions."""
        import faiss

        count, dimensions = self._centroids.shape
        centroids, quantizer = (
            faiss.IndexFlatIP(dimensions),
            _quantizer(self._arrays["list_codebook"]),
        )
        centroids.add(self._centroids)
        shape = dimensions, count, quantizer.M, _BITS
        plain: Any = faiss.IndexIVFPQ(centroids, *shape, faiss.METRIC_INNER_PRODUCT)
        plain.by_residual, plain.pq, plain.is_trained = False, quantizer, True
        for number in np.flatnonzero(np.diff(self._offsets)).tolist():
            rows = self._members[self._offsets[number] : self._offsets[number + 1]]
            codes = self._arrays["list_codes"].take(rows, axis=0)
            plain.invlists.add_entries(number, len(rows), *map(faiss.swig_ptr, (rows, codes)))
        plain.ntotal = len(self._members)
        packed: Any = faiss.IndexIVFPQFastScan(plain)
        packed.referenced_objects, packed.orig_invlists = [centroids], None
        return packed

    def candidates(
        self, queries: Vectors, count: int, share: float, allowed: NDArray[np.uint8] | None
    ) -> Integers:
        """Each query's likeliest rows in a share of the lists; -1 where those have too few.

        `allowed` has a bit for each row, least significant first.
        """
        import faiss

        faiss.omp_set_num_threads(1)  # for this thread alone
        options = faiss.SearchParametersIVF()
        options.nprobe = math.ceil(share * len(self._centroids))
        if allowed is not None:
            selector = faiss.IDSelectorBitmap(len(allowed), faiss.swig_ptr(allowed))
            options.sel = selector
        return self.index.search(_products(queries, self._rotation), count, params=options)[1]

    def within(self, queries: Vectors, radius: float) -> Iterator[Integers]:
        """For each query, rows that include, for certain, all within a Euclidean distance.

        Such a vector's product with any centroid or axis is within `radius` of the query's. So its
        list's centroid is at most twice that behind the query's best.
        """
        radius += 1e-4
        for block in blocks(len(queries), 256):
            turned = _products(queries[block], self._rotation)
            for products, own in zip(
                _products(turned, self._centroids), _projections(turned), strict=True
            ):
                lists = np.flatnonzero(products >= products.max() - 2 * radius)
                rows = self._members[ranges(self._offsets[lists], self._offsets[lists + 1])[1]]
                for axis, value in zip(self._arrays["list_projections"].T, own, strict=True):
                    rows = rows[np.abs(axis[rows] - value) <= radius]
                yield rows


class IvfBackend(ExactBackend):
    """Finds most queries' nearest sentences, with their true cosines."""

    mode: SearchMode = "approximate"

    def __init__(self, vectors: Matrix, arrays: Arrays, encode: Encode | None = None) -> None:
        super().__init__(vectors, encode)
        self._arrays = arrays
        self.effort: Any = arrays.get("list_effort", _EFFORTS[1])
        self.recall = arrays["list_recall"].item() if "list_recall" in arrays else None

    @cached_property
    def ivf(self) -> _IvfIndex:
        """The vectors, compressed."""
        return _IvfIndex(self._arrays)

    def top(self, queries: Vectors, count: int, among: Integers | None = None) -> Found:
        share, wanted = float(self.effort[0]), max(int(self.effort[1]), 2 * count)
        size = len(self._vectors if among is None else among)
        if wanted > min(size, _MOST_CANDIDATES) or (among is not None and size <= _FEW_ROWS):
            return super().top(queries, count, among)
        allowed = None
        if among is not None:
            mask = np.zeros(len(self._vectors), bool)
            mask[among] = True
            allowed = np.packbits(mask, bitorder="little")

        def search(part: slice) -> None:
            found = ivf.candidates(queries[part], wanted, share, allowed)
            rows[part], cosines[part] = self._rerank(queries[part], found, count)

        rows, cosines = np.empty((len(queries), count), np.int64), np.empty((len(queries), count))
        ivf = self.ivf
        _ = ivf.index  # once, before the threads share it
        with _random_access(self._vectors):
            list(in_threads(search, blocks(len(queries), math.ceil(len(queries) / core_count()))))
        if len(short := np.flatnonzero((rows < 0).any(axis=1))):
            rows[short], cosines[short] = super().top(queries[short], count, among)
        return rows, cosines

    def _rerank(self, queries: Vectors, candidates: Integers, count: int) -> Found:
        rows, cosines = np.empty((len(queries), count), np.int64), np.empty((len(queries), count))
        for block in blocks(len(queries), _CACHED_CELLS // candidates.shape[1] // queries.shape[1]):
            found = candidates[block]
            near = self._vectors[np.maximum(found, 0)]
            rough = np.einsum("qd,qkd->qk", queries[block], near)
            best, _ = largest(np.where(found < 0, -np.inf, rough), count)
            chosen = np.arange(len(found))[:, None], best
            rows[block], cosines[block] = found[chosen], measure(queries[block], near[chosen])
        return rows, cosines

    def search(self, search: Search, queries: Vectors, same: Rows) -> list[list[Hit]]:
        """It is exact about what ties with a sentence that the corpus has."""
        results = super().search(search, queries, same)
        tolerance, among, hidden = search.tie_tolerance, search.among, search.hidden
        copies = [n for n, hits in enumerate(results) if hits and hits[0].distance <= tolerance]
        # Their ties are within twice the tolerance, and a cosine distance is half a squared one.
        around = self.ivf.within(queries[copies], math.sqrt(4 * tolerance + 1e-6))
        for number, rows in zip(copies, around, strict=True):
            if among is not None:
                rows = rows[among.take(among.searchsorted(rows), mode="clip") == rows]
            hits, skipped = results[number], hidden[number] if hidden else ()
            rows = rows[np.isin(rows, [hit.sentence for hit in hits], invert=True)]
            for block in blocks(len(rows), _FEW_ROWS):
                cosines = measure(queries[number, None], self.stored(rows[block])[None])[0]
                tied = 1 - cosines <= 2 * tolerance
                hits += hits_of(rows[block][tied], cosines[tied], (), skipped)
            results[number] = self.best(search, hits, same[number])
        return results


def ivf_arrays(vectors: Vectors) -> Arrays:
    """In memory, what a corpus that was built for exact search lacks."""
    lists = joined(pack_ivf(vectors))
    return {**lists, **joined(tune(vectors, lists))}


def tune(vectors: Vectors, arrays: Arrays) -> Iterator[Arrays]:
    """Find the least effort that gets enough of a sample's nearest neighbours, and its recall.

    The last rows are a random sample, and had no part in training any but the smallest lists.
    """

    def nearest_other(backend: ExactBackend) -> Any:
        found, cosines = backend.top(queries, min(2, len(vectors)))
        return np.where(found == rows[:, None], -1, cosines).max(axis=1)

    rows = np.arange(max(0, len(vectors) - _RECALL_SAMPLE), len(vectors))
    queries, backend = vectors[rows], IvfBackend(vectors, arrays)
    with step("Measuring recall", len(rows), "sentences") as advance:
        truth = nearest_other(ExactBackend(vectors))
        advance(len(rows))
    for effort in _EFFORTS:
        backend.effort = effort
        if (recall := np.mean(nearest_other(backend) >= truth - 1e-6)) >= _WANTED_RECALL:
            break
    if found := recall_note(float(recall)):
        with collecting_notes():  # The index does not keep it: an exact search has no need.
            note(found)
    yield {"list_effort": np.array(backend.effort), "list_recall": np.array([recall])}


def recall_note(recall: float | None) -> Note | None:
    """What to tell the user of a search that misses too many nearest neighbours."""
    if recall is None or recall >= _LOW_RECALL:
        return None
    finding = (
        f"The approximate search finds the nearest neighbour of only {recall:.0%} of this "
        "corpus's sentences, so distances may be too high."
    )
    return Note(finding, "caveat", 'Pass search="exact" to be sure.')


@contextmanager
def _random_access(vectors: Any) -> Iterator[None]:
    """Keep the system from reading far ahead of each single vector in a mapped file."""
    mapping = getattr(getattr(vectors, "base", None), "_mmap", None)
    if mapping is None or not hasattr(mmap, "MADV_RANDOM"):
        yield
        return
    mapping.madvise(mmap.MADV_RANDOM)
    try:
        yield
    finally:
        mapping.madvise(mmap.MADV_NORMAL)
