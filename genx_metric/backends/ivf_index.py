"""An inverted file with product quantization (IVF-PQ), which names a query's likely neighbours.

Only plain arrays are saved, and FAISS's index is put together from them. So an index does not
depend on the version of FAISS that made it, and FAISS parses no file.
"""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, Integers, blocks, offsets_of, ranges
from genx_metric._utils.progress import step
from genx_metric.backends.exact import Matrix
from genx_metric.encoders.base import Vectors
from genx_metric.runtime.executor import in_threads

_TRAINING_PER_LIST = 40
_CODEBOOK_TRAINING = 8192
_BITS = 4
_PROJECTIONS = 4
_BLOCK_SIZE = 2**13


def pack_ivf(vectors: Matrix) -> Iterator[Arrays]:
    """Chunks of the arrays of `IvfIndex`. The first rows train them: they lie in hash order."""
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


class IvfIndex:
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
