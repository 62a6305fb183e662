"""Fit the grader of translations on ../shared/data/pairs, and validate it by leaving languages out.

    python -m scripts.fit_translation_grader FOLDER

The pairs are the candidates that the shortlist finds. A translation is the same as its own item, a
variant of that item with other numbers, and neither for an unrelated one. SVAMP's problems that
share a story are left out of the fit for "at least a variant". The encoder's features take about
ten minutes, and are kept in FOLDER.
"""

import argparse
import json
import shelve
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.leak_labels import rows
from benchmarks.translation_cases import ordinary_rows, overlap, parallel, with_other_numbers
from genx_metric._utils.arrays import blocks
from genx_metric.detection.leaks.suite import Suite
from genx_metric.detection.translations import grader
from genx_metric.detection.translations.candidates import Candidate, CandidateFinder
from genx_metric.detection.translations.dictionary import DATA
from genx_metric.detection.translations.grader import PairFeatures, Regression, TranslationGrader
from genx_metric.detection.translations.search import graded
from genx_metric.inputs import read_documents
from genx_metric.kernels.texts import Texts

OTHER_BENCHMARKS = "gsm8k", "truthfulqa", "arc_challenge"
SHARED_STORY = 0.25
"""SVAMP's problems with such an `overlap` may be variants of one another."""
SAME_FEATURES = "cosine", "matched", "matched_gap", "worst", "length_gap", "odd_numbers", "is_weak"


class Example(NamedTuple):
    source: str
    language: str
    label: str
    """ "same", "variant", "none", or "related" for a problem with the same story."""
    pair: Candidate
    features: PairFeatures


def finder(named: dict[str, Sequence[object]]) -> CandidateFinder:
    return CandidateFinder(
        Suite({name: [*read_documents(own, turns="all")] for name, own in named.items()})
    )


def examples() -> Iterator[Example]:
    others = finder({name: rows(f"benchmarks/{name}") for name in OTHER_BENCHMARKS})
    for source in ("msvamp", "xquad"):
        items, translations = parallel(source)
        changed = [with_other_numbers(item, seed) for seed, item in enumerate(items)]
        own, variants = finder({source: items}), finder({source: changed})
        for language, translated in translations.items():
            texts, labelled = Texts.of(translated), list[tuple[str, Candidate]]()
            for pair in own.find(texts):
                item, original = items[pair.original.item], items[pair.row]
                is_related = overlap(item, original) >= (
                    SHARED_STORY if source == "msvamp" else 0.8
                )
                label = "same" if item == original else "related" if is_related else "none"
                labelled.append((label, pair))
            labelled += [
                ("variant", pair)
                for pair in variants.find(texts)
                if pair.original.item == pair.row and changed[pair.row] != items[pair.row]
            ]
            labelled += [("none", pair) for pair in others.find(texts)]
            for label, pair in labelled:
                yield Example(source, language, label, pair, grader.word_features(pair))
    for pair in others.find(Texts.of(ordinary_rows()[::2])):
        yield Example("ordinary", "zh", "none", pair, grader.word_features(pair))


def with_encoder(found: Sequence[Example], folder: Path) -> Iterator[Example]:
    folder.mkdir(parents=True, exist_ok=True)
    with shelve.open(str(folder / "encoded")) as kept:
        for block in blocks(len(found), 1000):
            wanted = {t for own in found[block] for t in (own.pair.original.text, own.pair.text)}
            new = [text for text in wanted if text not in kept]
            kept.update(zip(new, grader.encode(new) if new else (), strict=True))
            known = {text: kept[text] for text in wanted}
            for own in found[block]:
                sides = known[own.pair.original.text], known[own.pair.text]
                yield own._replace(features=grader.encoded_features(own.features, *sides))


def regression(
    found: Sequence[Example], positive: set[str], names: Sequence[str] | None = None
) -> Regression:
    names = names or [name for name in found[0].features if name != "is_cheap"]
    matrix = np.array([[own.features[name] for name in names] for own in found])
    means, scales = matrix.mean(axis=0), matrix.std(axis=0) + 1e-9
    model = LogisticRegression(C=0.3, max_iter=1000)
    model.fit((matrix - means) / scales, [own.label in positive for own in found])
    weights = model.coef_[0] / scales
    intercept = round(float(model.intercept_[0] - weights @ means), 3)
    return Regression(intercept, dict(zip(names, weights.round(3).tolist(), strict=True)))


def fit_screen(found: Sequence[Example]) -> Regression:
    return regression([own for own in found if own.label != "related"], {"same", "variant"})


def fit(screen: Regression, encoded: Sequence[Example]) -> TranslationGrader:
    variant = regression([own for own in encoded if own.label != "related"], {"same", "variant"})
    alike = [
        own
        for own in encoded
        if variant.log_odds(own.features) > 0 and not grader.agreement(own.pair).has_changed
    ]
    return TranslationGrader(screen, variant, regression(alike, {"same"}, SAME_FEATURES), "")


def validate(found: Sequence[Example], encoded: Sequence[Example]) -> None:
    """Print each language's rates under a grader that has not seen that language.

    A false alarm is for another of the pairs' own items, or for one of `OTHER_BENCHMARKS`.
    """
    print("source    language   found    same variant   false")
    for language in sorted({own.language for own in found}):
        screen = fit_screen([own for own in found[::5] if own.language != language])
        fitted = fit(screen, [own for own in encoded if own.language != language])
        groups = defaultdict[tuple[str, str], list[tuple[Candidate, PairFeatures]]](list)
        for own in encoded:
            if own.language == language and grader.is_promising(screen, own.features):
                groups[own.source, own.label].append((own.pair, own.features))
        for source in sorted({source for source, _ in groups} - {"ordinary"}):
            same, variants, none = (
                [own for own in graded(fitted, groups[source, label]) if own.is_leak]
                for label in ("same", "variant", "none")
            )
            kinds = (
                same,
                [t for t in same if t.is_same],
                [t for t in variants if not t.is_same],
                none,
            )
            shares = (len({t.row for t in own}) / len(parallel(source).items) for own in kinds)
            print(f"{source:<9} {language:<8}", *(f"{share:7.1%}" for share in shares), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    found = [*examples()]
    screen = fit_screen(found)
    promising = [own for own in found if grader.is_promising(screen, own.features)]
    encoded = [*with_encoder(promising, parser.parse_args().folder)]
    *stages, _ = fit(screen, encoded)
    saved = {
        name: own._asdict() for name, own in zip(TranslationGrader._fields, stages, strict=False)
    }
    (DATA / "grader.json").write_text(json.dumps(saved, indent=1) + "\n")
    validate(found, encoded)


if __name__ == "__main__":
    main()
