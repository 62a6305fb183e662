"""Fits the weights of the rephrasing score, and writes genx_metric/config/rephrasing_weights.py.

    python -m scripts.fit_rephrasing FOLDER [--encoders default tfidf multilingual] [--check]

It needs the `test` extra and ../shared/data. FOLDER keeps indexes and vectors for the next run.
For each labelled set it prints what the rules find when that set is left out of the fit, before
any cutoff from a baseline. Code has one set, of which each quarter is left out in turn.
With --check it writes nothing, and fails if the weights would change.

Found / false alarms with the set left out. The features were chosen while looking at these sets, so
expect a little less on new data.

               default      multilingual  TF-IDF
    gsm8k      98% / 1.5%   97% / 1.5%    82% / 1.5%
    pan        92% / 0%     90% / 0%      75% / 0%
    onestop    96% / 0%     96% / 0%      97% / 0%
    clough     95% / 0%     95% / 0%      95% / 0%
    humaneval  77% / 7.3%
"""

import argparse
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from genx_metric.detection.rephrasing import CODE, LEXICAL, StemmedText
from genx_metric.detection.verdicts import with_nearest
from genx_metric.detection.wording import Wording
from genx_metric.index.view import IndexView
from genx_metric.inputs import read_documents

_PROSE = [name for name in labelled.LEAKS if name != "humaneval"]
_WORDS = (
    "evidence_margin",
    "stems_margin",
    "same_numbers",
    "new_numbers",
    "lost_numbers",
    "fragment",
)
_CODE_FEATURES = ("evidence_margin", "code_margin", "order")
_LEXICAL_FEATURES = (*_WORDS, "order", "long")
_DENSE_FEATURES = (*_WORDS, "cosine_margin", "reverse_cosine", "retold", "crowding")

_CLASS_WEIGHT = 200
"""What each set's leaks weigh together, so that a large set does not decide alone."""
_MOST_ROW_WEIGHT = 4
_CLEAN_WEIGHTS = {"acl": 6.0, "acl sentences": 6.0, "mmlu": 2.0, "humaneval": 1.25}
"""A large corpus offers the most chance likenesses, and so its clean texts weigh more.
Some of the clean questions and functions have real near-copies, and so they weigh less."""
_CLEAN_WEIGHT = 3.0
_INVERSE_PENALTY = 0.3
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
    """The four leak sets of prose, free paraphrases, and clean texts of three more kinds."""
    yield from ((name, labelled.leak_set(name)) for name in _PROSE)
    yield "mmlu", labelled.unseen_questions()
    train, validation = labelled.texts("acl/train"), labelled.texts("acl/validation")
    if encoder == "multilingual":  # It takes four times as long to encode a sentence.
        train, validation = train[:2000], validation[:400]
    if encoder != "tfidf":  # They keep too few words for it to learn from.
        yield "paraphrases", labelled.paraphrases(train)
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
        match = with_nearest(whole, limits.neighbor_count)
        sources = likeliest_sources(match, view, limits)
        wording = Wording(match, view, sources, limits)
        rules = wording.exact_duplicate, wording.mostly_copied, wording.long_span, wording.passage
        text = StemmedText(match, wording.weights)
        if passages := text.compare(view, sources, vectors="cosine_margin" in names):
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
        mean, scale = np.mean(rows, axis=0), np.std(rows, axis=0)
        model = LogisticRegression(C=_INVERSE_PENALTY, tol=1e-8, max_iter=1000)
        model.fit((np.array(rows) - mean) / scale, labels, sample_weight=shares)
        weights = model.coef_[0] / scale
    return weights, float(model.intercept_[0] - mean @ weights)


def print_left_out(
    name: str, folds: Iterable[tuple[Mapping[str, list[Query]], list[Query]]]
) -> None:
    """What is found, and the false alarms, in queries that had no part in the fit."""
    flags, leaked = [], []
    for others, queries in folds:
        weights, bias = fit(others)
        flags += [q.copies_wording or (q.features @ weights).max() >= -bias for q in queries]
        leaked += [query.leaked for query in queries]
    found, alarms = (
        np.mean(np.compress(np.equal(leaked, label), flags)) for label in (True, False)
    )
    print(f"  {name}, left out: {found:.0%} / {alarms:.1%}")


def named(sets: Mapping[str, list[Query]], names: Sequence[str]) -> dict[str, float]:
    weights, bias = fit(sets)
    return {n: round(float(w), 2) for n, w in zip(("bias", *names), (bias, *weights), strict=True)}


def fit_prose(name: str, folder: Path) -> dict[str, dict[str, float]]:
    encoder, is_dense = cached_encoder(name, folder), name != "tfidf"
    names = _DENSE_FEATURES if is_dense else _LEXICAL_FEATURES
    sets = {own: measure(data, encoder, folder / name, names) for own, data in labelled_sets(name)}
    for own in _PROSE:
        print_left_out(own, [({n: found for n, found in sets.items() if n != own}, sets[own])])
    return {encoder.info.name if is_dense else LEXICAL: named(sets, names)}


def fit_code(folder: Path) -> dict[str, dict[str, float]]:
    data, encoder = labelled.leak_set("humaneval"), cached_encoder("default", folder)
    queries = measure(data, encoder, folder / "default", _CODE_FEATURES)
    size = len(queries) // 4
    quarters = (slice(start, start + size) for start in range(0, len(queries), size))
    folds = (({"humaneval": queries[: q.start] + queries[q.stop :]}, queries[q]) for q in quarters)
    print_left_out("humaneval", folds)
    return {CODE: named({"humaneval": queries}, _CODE_FEATURES)}


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoders", nargs="+", choices=ENCODERS, default=[*ENCODERS])
    parser.add_argument("--check", action="store_true")
    args, fitted = parser.parse_args(), dict(rephrasing_weights.WEIGHTS)
    warnings.simplefilter("ignore")
    with reporting(False):
        for name in args.encoders:
            print(name)
            fitted |= fit_prose(name, args.folder)
            fitted |= fit_code(args.folder) if name == "default" else {}
    if args.check:
        return fitted != rephrasing_weights.WEIGHTS
    table = json.dumps(dict(sorted(fitted.items())), indent=4).replace("\n    }", ",\n    }")
    source = f"{_HEADER}\nWEIGHTS: dict[str, dict[str, float]] = {table[:-2]},\n}}\n"
    Path(rephrasing_weights.__file__).write_text(source, "utf-8")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
