"""Fits the weights of the rephrasing score, and writes genx_metric/config/rephrasing_weights.py.

    python -m scripts.fit_rephrasing FOLDER [--encoders default tfidf multilingual] [--check]

It needs the `test` extra and ../shared/data. FOLDER keeps indexes and vectors for the next run.
For each labelled set it prints what the rules find when that set is left out of the fit, before
any cutoff from a baseline. With --check it writes nothing, and fails if the weights would change.
"""

import argparse
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from benchmarks import labelled
from benchmarks.caching import ENCODERS, cached_encoder
from genx_metric._utils.progress import reporting
from genx_metric.api.index import open_corpus
from genx_metric.config import rephrasing_weights
from genx_metric.config.options import Options
from genx_metric.detection.aligned_words import likeliest_sources
from genx_metric.detection.passages import StemmedText
from genx_metric.detection.rephrasing import LEXICAL
from genx_metric.detection.wording import Wording
from genx_metric.index.view import IndexView
from genx_metric.inputs import read_documents

_WORDS = ("evidence_margin", "stems_margin", "same_numbers", "new_numbers", "fragment")
_CODE = ("is_code", "code_margin")
_LEXICAL_FEATURES = (*_WORDS, *_CODE, "order", "long")
_DENSE_FEATURES = (*_WORDS, *_CODE, "cosine", "reverse_cosine", "crowding")

_CLASS_WEIGHT = 200
"""What each set's leaks weigh together, so that a large set does not decide alone."""
_MOST_ROW_WEIGHT = 4
_CLEAN_WEIGHTS = {"acl": 6.0, "acl sentences": 6.0}
"""A large corpus offers the most chance likenesses, and so its clean texts weigh more."""
_CLEAN_WEIGHT = 1.25
_INVERSE_PENALTY = 0.3
_LEAST_SCALE = 0.1
"""Or a feature that hardly varies, as those of code do in prose, would get a wild weight."""
_HEADER = (
    '"""The rephrasing score\'s weights, by encoder. scripts/fit_rephrasing.py writes them."""\n'
)

Floats = NDArray[np.float64]


class Query(NamedTuple):
    features: Floats
    """A row for each passage."""
    source: int | None
    """Which of them is in the labelled source."""
    leaked: bool
    copies_wording: bool


def labelled_sets(encoder: str) -> Iterator[tuple[str, labelled.Labelled]]:
    """The five leak sets, and clean texts of three more kinds."""
    yield from ((name, labelled.leak_set(name)) for name in labelled.LEAKS)
    yield "mmlu", labelled.unseen_questions()
    train, validation = labelled.texts("acl/train"), labelled.texts("acl/validation")
    if encoder == "multilingual":  # It takes four times as long to encode a sentence.
        train, validation = train[:2000], validation[:400]
    half = len(validation) // 2
    yield "acl", labelled.unseen("acl", train, validation[:half])
    sentences = labelled.sentences_of(validation[half : half + 3 * half // 10])
    yield "acl sentences", labelled.unseen("acl", train, sentences)


def measure(
    data: labelled.Labelled, encoder: Any, folder: Path, names: Sequence[str]
) -> list[Query]:
    """The features of each query beside its likeliest sources, as a verdict would see them."""
    options = Options()
    view, limits = (
        IndexView(open_corpus(data.index(encoder, folder), options), options),
        options.thresholds,
    )
    matches, queries = view.match(view.split_all([*read_documents(data.queries)])), []
    for whole, label in zip(matches, data.sources, strict=True):
        if not whole.sentences:
            continue
        nearest = [
            s._replace(neighbors=s.neighbors[: limits.neighbor_count]) for s in whole.sentences
        ]
        match = replace(whole, sentences=nearest)
        sources = likeliest_sources(match, view, limits)
        wording = Wording(match, view, sources, limits)
        rules = wording.exact_duplicate, wording.mostly_copied, wording.long_span, wording.passage
        text = StemmedText(match, wording.weights)
        if passages := text.compare(view, sources, vectors="cosine" in names):
            features = np.array([[own.features[name] for name in names] for own in passages])
            source = next((i for i, own in enumerate(passages) if own.row == label), None)
            copies = any(rule().kind for rule in rules)
            queries.append(Query(features, source, label is not None, copies))
    return queries


def fit(sets: Mapping[str, list[Query]]) -> tuple[Floats, float]:
    """Sources against each clean query's likeliest passage, which is chosen anew in each round."""
    weights = np.eye(next(iter(sets.values()))[0].features.shape[1])[0]
    for _ in range(3):
        rows, labels, shares = [], [], []
        for name, queries in sets.items():
            leaks = [q.features[q.source] for q in queries if q.source is not None]
            others = (q.features for q in queries if not (q.leaked or q.copies_wording))
            clean = [features[(features @ weights).argmax()] for features in others]
            for found, factor in ((leaks, 1.0), (clean, _CLEAN_WEIGHTS.get(name, _CLEAN_WEIGHT))):
                rows += found
                labels += [found is leaks] * len(found)
                shares += [
                    factor * min(_MOST_ROW_WEIGHT, _CLASS_WEIGHT / len(found)) for _ in found
                ]
        mean, scale = np.mean(rows, axis=0), np.maximum(np.std(rows, axis=0), _LEAST_SCALE)
        model = LogisticRegression(C=_INVERSE_PENALTY, tol=1e-8, max_iter=1000)
        model.fit((np.array(rows) - mean) / scale, labels, sample_weight=shares)
        weights = model.coef_[0] / scale
    return weights, float(model.intercept_[0] - mean @ weights)


def print_left_out(sets: Mapping[str, list[Query]]) -> None:
    for name in labelled.LEAKS:
        weights, bias = fit({other: own for other, own in sets.items() if other != name})
        queries = sets[name]
        flags = np.array(
            [q.copies_wording or (q.features @ weights).max() >= -bias for q in queries]
        )
        leaked = np.array([query.leaked for query in queries])
        print(f"  without {name}: {flags[leaked].mean():.0%} / {flags[~leaked].mean():.1%}")


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoders", nargs="+", choices=ENCODERS, default=[*ENCODERS])
    parser.add_argument("--check", action="store_true")
    args, fitted = parser.parse_args(), dict(rephrasing_weights.WEIGHTS)
    warnings.simplefilter("ignore")
    for name in args.encoders:
        encoder = cached_encoder(name, args.folder)
        key, names = (
            (LEXICAL, _LEXICAL_FEATURES)
            if name == "tfidf"
            else (encoder.info.name, _DENSE_FEATURES)
        )
        with reporting(False):
            sets = {
                own: measure(data, encoder, args.folder / name, names)
                for own, data in labelled_sets(name)
            }
        print(name)
        print_left_out(sets)
        weights, bias = fit(sets)
        fitted[key] = {
            n: round(float(w), 2) for n, w in zip(("bias", *names), (bias, *weights), strict=True)
        }
    if args.check:
        return fitted != rephrasing_weights.WEIGHTS
    table = json.dumps(dict(sorted(fitted.items())), indent=4).replace("\n    }", ",\n    }")
    source = f"{_HEADER}\nWEIGHTS: dict[str, dict[str, float]] = {table[:-2]},\n}}\n"
    Path(rephrasing_weights.__file__).write_text(source, "utf-8")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
