"""Sketch mode: how soon the first report comes, and how its error grows with the corpus.

    python -m benchmarks.sketch speed FOLDER
    python -m benchmarks.sketch error FOLDER [--up-to SENTENCES]

Beyond the 102,601 sentences of the ACL abstracts, the text is synthetic. All vectors are the
default model's. `error` encodes the whole of its largest corpus once, and keeps that in FOLDER.
"""

import argparse
import random
import shutil
from itertools import chain
from pathlib import Path

import numpy as np

from benchmarks import synthetic
from benchmarks.measuring import acl_predictions, check, distances, in_new_process, timed
from genx_metric import Index, analyze
from genx_metric.encoders.default import DEFAULT_INFO, DefaultEncoder
from genx_metric.index.building import BuildConfig
from genx_metric.index.encoding import known_vectors
from genx_metric.inputs import read_documents
from tests.support import shared_rows

ACL_SENTENCES = 102_601


def texts(size):
    real = [row["text"] for row in shared_rows("acl/train")]
    if size <= ACL_SENTENCES:
        return real[: round(len(real) * size / ACL_SENTENCES)]
    return chain(real, synthetic.documents(size - ACL_SENTENCES, seed=0))


def first_report(corpus, folder):
    building, index = timed(Index.build, corpus, output=folder, sketch=True, device="cpu")
    scoring, _ = timed(analyze, acl_predictions(), index)
    again, _ = timed(analyze, acl_predictions(), folder, device="cpu")
    return building, scoring, again, index.sentence_count


def peer(folder, seed, count=10_000):
    """Sentences a second of a plain encode, on a random sample of an index's sentences."""
    from sentence_transformers import SentenceTransformer

    sentences = Index.load(folder)._corpus.tables.sentences
    sample = [sentences[row] for row in random.Random(seed).sample(range(len(sentences)), count)]
    model = SentenceTransformer(DEFAULT_INFO.name, revision=DEFAULT_INFO.revision, device="cpu")
    model.encode(sample[:64])
    return count / timed(model.encode, sample)[0]


def speed(folder, size):
    corpus = synthetic.write_corpus(folder / "sketched.jsonl", texts(size))
    shutil.rmtree(output := folder / "sketched", ignore_errors=True)
    building, scoring, again, count = in_new_process(first_report, corpus, output)
    rates = [in_new_process(peer, output, seed) for seed in (0, 1)]
    disk = sum(file.stat().st_size for file in output.iterdir()) / 1e9
    print(f"{count:,} sentences: build {building:.0f} s, report {scoring:.0f} s, {disk:.2f} GB")
    print(f"the same report again: {again:.0f} s; peer: {rates[0]:.0f}, {rates[1]:.0f} a second")
    everything = count / np.mean(rates)
    detail = f"{everything:.0f} s, extrapolated, over {building + scoring:.0f} s"
    yield check("first report", detail, everything / (building + scoring), (">=", 15))


def remembering(index):
    """The default encoder, which takes the vectors that an index has instead of making them."""
    real, extra = DefaultEncoder("cpu"), {}

    def embed(sentences, advance):
        rows = index._corpus.tables.sentences.find(sentences)
        known = dict(zip(sentences, known_vectors(index._corpus, rows), strict=True))
        if new := [s for s, vector in known.items() if vector is None and s not in extra]:
            extra.update(zip(new, real.embed(new, advance), strict=True))
        return np.array([extra[s] if known[s] is None else known[s] for s in sentences])

    encoder = DefaultEncoder("cpu")
    encoder.embed = embed
    return encoder


def error(folder, largest):
    if not (folder / f"full-{largest}" / "genx-index.json").exists():
        Index.build(texts(largest), output=folder / f"full-{largest}", device="cpu")
    encoder = remembering(Index.load(folder / f"full-{largest}"))
    for size in sorted(
        n for n in {25_000, 50_000, ACL_SENTENCES, 300_000, largest} if n <= largest
    ):
        reports = []
        for options in ({"search": "exact"}, {"sketch": True}):
            index = Index._make(
                read_documents(texts(size)), BuildConfig(encoder, "en", **options), None
            )
            reports.append(analyze(acl_predictions(), index))
        (exact, found), near = map(distances, reports), distances(reports[0]) < 0.1
        right = found <= exact + 1e-6
        gap = {name: reports[1].scores[name] - value for name, value in reports[0].scores.items()}
        print(
            f"{index.sentence_count:,} sentences: {right.mean():.1%} of the nearest found, and "
            f"{right[near].sum()} of the {near.sum()} closer than 0.1; "
            + ", ".join(f"{name} {value:+.4f}" for name, value in gap.items()),
            flush=True,
        )
        if size == ACL_SENTENCES:
            wider = analyze(acl_predictions(), index, k=30).scores["distinctiveness"]
            print(f"with k=30: {wider - reports[0].scores['distinctiveness']:+.4f}")
            yield check(
                "ACL", "error of distinctiveness", abs(gap["distinctiveness"]), ("<=", 0.01)
            )
            yield check("ACL", "share of the close found", right[near].mean(), (">=", 0.99))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=("speed", "error"))
    parser.add_argument("folder", type=Path, help="where corpora and indexes are kept")
    parser.add_argument("--up-to", type=int, default=1_000_000, metavar="SENTENCES")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    return not all(list({"speed": speed, "error": error}[args.part](args.folder, args.up_to)))


if __name__ == "__main__":
    raise SystemExit(int(main()))
