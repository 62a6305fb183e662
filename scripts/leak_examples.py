"""The features and targets of `benchmarks.leak_cases`, which the leak grader is fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.leak_cases import cases, pages
from benchmarks.leak_labels import FOLDS, Pair, rows
from benchmarks.leak_plantings import Case
from genx_metric._utils.arrays import Integers, blocks, joined
from genx_metric.detection.leaks.features import features, whole_clauses
from genx_metric.detection.leaks.grader import Features
from genx_metric.detection.leaks.matcher import PairFinder
from genx_metric.detection.leaks.suite import Suite
from genx_metric.inputs import Document, read_documents
from genx_metric.kernels.texts import Texts

_ROWS_AT_ONCE = 500
_UNLABELLED = 6000
"""So many pairs are drawn from a case whose other pairs are known to be none."""


@dataclass
class Examples:
    """An example is a part of an item and a window. A pair of an item and a row has several."""

    features: Features
    targets: Features
    weights: NDArray[Any]
    folds: Integers
    texts: list[tuple[str, str]]
    pairs: Integers
    """Positions in `labels`."""
    chains: Features
    chain_pairs: Integers
    labels: list[tuple[str, Pair | None, str]]
    """Each pair's case, its place if it was labelled by reading, and its label."""


def _read(records: Sequence[Any], role: str) -> list[Document]:
    """Apart, since a case mixes the layouts of many files."""
    return [next(read_documents([record], role=role, turns="all")) for record in records]


def _finder(case: Case) -> PairFinder:
    named = {n: [*read_documents(own, role="test", turns="all")] for n, own in case.against.items()}
    return PairFinder(Suite(named), rephrased=True)


def _batches(records: Sequence[Any]) -> Iterator[tuple[int, Texts]]:
    for block in blocks(len(records), _ROWS_AT_ONCE):
        yield block.start, Texts.of(own.text for own in _read(records[block], "corpus"))


def collect() -> Examples:
    labels: list[tuple[str, Pair | None, str]] = []
    about: list[tuple[int, float]] = []
    chunks, chain_chunks, texts = [], [], list[tuple[str, str]]()
    for case in cases():
        finder, numbers = _finder(case), {}
        firsts = {benchmark.name: benchmark.first_item for benchmark in finder.suite.benchmarks}
        for (name, item, row), (label, fold) in case.labels.items():
            numbers[firsts[name] + item, row] = len(labels)
            labels.append((case.name, case.places[row] if case.places else None, label))
            about.append((fold, case.weight * case.row_weights.get(row, 1)))
        for first, batch in _batches(case.rows):
            read = finder.rows(batch)
            chains, cheap = finder.chains(read)
            keys = [
                *zip(
                    finder.parts.items[chains.parts].tolist(),
                    (chains.rows + first).tolist(),
                    strict=True,
                )
            ]
            count = case.rest_is_none * min(
                _UNLABELLED * len(batch) // len(case.rows), 10 * len(batch)
            )
            for key in (
                keys[n] for n in np.argsort(-cheap["dice"], kind="stable")[: 4 * count : 4]
            ):
                if numbers.setdefault(key, len(labels)) == len(labels):
                    labels.append((f"{case.name}, other pairs", None, "none"))
                    about.append((key[0] % len(FOLDS), min(case.weight, 1)))
            own = np.array([numbers.get(key, -1) for key in keys], np.int64)
            chain_chunks.append({n: v[own >= 0] for n, v in (cheap | {"pair": own}).items()})
            pairs = finder.windows(read, chains.only(own >= 0))
            places = zip(
                finder.parts.items[pairs.parts].tolist(),
                (pairs.rows + first).tolist(),
                strict=True,
            )
            own = np.array([numbers.get(key, -1) for key in places], np.int64)
            if len((pairs := pairs.only(own >= 0)).parts):
                chunks.append(features(finder.suite, read, pairs) | {"pair": own[own >= 0]})
                starts, ends = whole_clauses(read, pairs)
                windows = map(batch.between, read.tokens.starts[starts], read.tokens.ends[ends - 1])
                texts += zip(map(finder.suite.part_text, pairs.parts), windows, strict=True)
    found, cheap = dict(joined(chunks)), dict(joined(chain_chunks))
    own, chain_pairs = found.pop("pair"), cheap.pop("pair")
    folds, weights = np.array(about)[own].T
    targets = _targets(found, own, np.array([label for *_, label in labels])[own])
    return Examples(
        found, targets, weights, folds.astype(int), texts, own, cheap, chain_pairs, labels
    )


def _targets(features: Features, pairs: Integers, labels: NDArray[np.str_]) -> Features:
    """A pair's label is owed to its likest part, and to any that is copied. Others' are NaN."""
    is_answer, is_passage = features["is_answer"], features["is_passage"]
    likeness = 0.7 * features["code_share"] * is_answer + 0.15 * ~(is_answer | is_passage)
    likeness -= (2 * features["item_unlike_share"] + features["row_unlike_share"]) / 3
    likeness[is_answer & (labels != "same")] = -np.inf
    best = np.full(pairs.max() + 1, -np.inf)
    np.maximum.at(best, pairs, likeness)
    is_cause = np.isfinite(likeness) & (
        (likeness == best[pairs]) | (features["item_disorder"] < 0.05)
    )
    variant = np.select([labels == "none", is_cause], [0, 1], np.nan)
    cases = [is_passage, np.isin(labels, ("none", "variant")), is_cause & (labels == "same")]
    return {"variant": variant, "same": np.select(cases, [np.nan, 0, 1], np.nan)}


def background() -> Features:
    """Chains in pages and instruction rows, of which hardly any is a leak."""
    case = pages()
    finder = _finder(case)
    batches = _batches([*case.rows[::4], *rows("tuning/alpaca")[::20]])
    return dict(joined(finder.chains(finder.rows(batch))[1] for _, batch in batches))
