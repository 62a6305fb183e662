"""The main job on the ACL corpus, each step beside its peer in one run.

    python -m benchmarks.speed [--peer-sentences N] [--index DIR]
    python -m benchmarks.speed --abstracts 600     only a small build, in which fixed costs count

It exits with 1 if a target is missed. Each measurement runs in a new process.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import check, in_new_process, timed
from genx_metric import Index, analyze
from genx_metric.encoders import resolve_encoder
from genx_metric.encoders.default import DEFAULT_INFO
from genx_metric.text.sentences import split_text
from tests.support import shared_path, shared_rows


def build(folder):
    """Seconds for the whole build, its peak bytes, and its number of sentences."""
    seconds, index = timed(Index.build, shared_path("acl/train.jsonl.gz"), device="cpu")
    index.save(folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return seconds, peak, index.sentence_count


def build_without_encoding(folder):
    """Seconds for all the rest of a build: an upper bound on what spans and the baseline add."""
    corpus = Index.load(folder)._corpus
    rows = {sentence: row for row, sentence in enumerate(corpus.tables.sentences)}
    vectors = corpus.arrays["vectors"]

    def look_up(sentences):
        return vectors[[rows.get(sentence, 0) for sentence in sentences]]

    return timed(Index.build, shared_path("acl/train.jsonl.gz"), encoder=look_up)[0]


def sentences_of(rows):
    window = resolve_encoder(None).window
    splits = (split_text(row["text"], window=window) for row in rows)
    return sorted({s.key for split in splits for s in split.segments if s.key})


def peer_model():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(DEFAULT_INFO.name, revision=DEFAULT_INFO.revision, device="cpu")


def peer(count, seed, folder=None):
    """Sentences a second of a plain encode, and its least cosine with an index's vectors."""
    sentences = sentences_of(shared_rows("acl/train"))
    sentences = random.Random(seed).sample(sentences, min(count or len(sentences), len(sentences)))
    model = peer_model()
    model.encode(sentences[:64])
    seconds, vectors = timed(model.encode, sentences)
    if folder is None:
        return len(sentences) / seconds, None
    corpus = Index.load(folder)._corpus
    indexed = corpus.arrays["vectors"][corpus.tables.sentences.find(sentences)]
    return len(sentences) / seconds, float((vectors * indexed).sum(axis=1).min())


def small_build(count):
    texts = [row["text"] for row in shared_rows("acl/train")[:count]]
    return timed(Index.build, texts, device="cpu", progress=False)[0]


def small_peer(count):
    """Seconds to encode the same abstracts' sentences, with the model loaded and warm."""
    model, sentences = peer_model(), sentences_of(shared_rows("acl/train")[:count])
    model.encode(sentences[:64])
    return timed(model.encode, sentences)[0]


def measure_small_build(count, rounds=3):
    runs = [
        [in_new_process(own, count) for own in (small_peer, small_build)] for _ in range(rounds)
    ]
    theirs, ours = map(statistics.median, zip(*runs, strict=True))
    return check(
        f"{count} abstracts", f"{theirs:.1f} s over {ours:.1f} s", theirs / ours, (">=", 1.4)
    )


def score(folder, rounds=3):
    """Median seconds to encode 600 documents' sentences and to score them, taken in turns."""
    index, encoder = Index.load(folder, device="cpu"), resolve_encoder(None, "cpu")
    texts = [row["text"] for row in shared_rows("acl/test")[:600]]
    splits = [split_text(text, window=encoder.window) for text in texts]
    sentences = [segment.key for split in splits for segment in split.segments if segment.key]
    analyze(texts[:5], index)
    encoding, scoring = [], []
    for _ in range(rounds):
        encoding.append(timed(encoder.encode, sentences)[0])
        seconds, report = timed(analyze, texts, index)
        scoring.append(seconds)
    return statistics.median(encoding), statistics.median(scoring), report.scores


def python_seconds(*args, rounds=5):
    options = {"check": True, "capture_output": True}
    runs = [timed(subprocess.run, [sys.executable, *args], **options)[0] for _ in range(rounds)]
    return statistics.median(runs)


def measure_build(folder, peer_sentences):
    # A shared machine's speed drifts, so the peer runs both before and after.
    before, _ = in_new_process(peer, peer_sentences, 0)
    seconds, peak, count = in_new_process(build, folder)
    after, cosine = in_new_process(peer, peer_sentences, 1, folder)
    rate = (before + after) / 2
    print(f"peer: {before:.1f} sentences a second before, {after:.1f} after")
    rest = in_new_process(build_without_encoding, folder)
    rates = f"{count:,} sentences in {seconds:.0f} s, {count / seconds:.1f}/s over {rate:.1f}/s"
    yield check("build", rates, count / seconds / rate, (">=", 1.8))
    yield check("vectors", "least cosine", cosine, (">=", 0.9999))
    yield check("memory", "peak GB", peak / 1e9, ("<=", 1.5))
    detail = f"{rest:.1f} s over {seconds - rest:.0f} s"
    yield check("all but encoding", detail, rest / (seconds - rest), ("<=", 0.1))


def measure_scoring(folder, scratch):
    encoding, scoring, scores = in_new_process(score, folder)
    print("scores:", json.dumps(scores))
    detail = f"{scoring:.2f} s over {encoding:.2f} s"
    yield check("600 documents", detail, scoring / encoding, ("<=", 1.4))
    one = scratch / "one.jsonl"
    one.write_text(json.dumps(shared_rows("acl/test")[0]))
    command = python_seconds("-m", "genx_metric", "score", one, "--corpus", folder)
    importing = python_seconds("-c", "import sentence_transformers", rounds=3)
    detail = f"{command:.2f} s over {importing:.2f} s"
    yield check("one document", detail, command / importing, ("<=", 1 / 3))
    demo = python_seconds("-m", "genx_metric", "demo", "--no-cache", rounds=3)
    yield check("demo", "seconds", demo, ("<=", 20))
    line = (Path(__file__).parents[1] / "genx_metric" / "_hook.pth").read_text()
    code = (
        f"import os, time\nstart = time.perf_counter()\n{line}\nprint(time.perf_counter() - start)"
    )
    runs = [subprocess.check_output([sys.executable, "-S", "-c", code]) for _ in range(21)]
    yield check("import hook", "ms", 1000 * statistics.median(map(float, runs)), ("<=", 10))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--peer-sentences", type=int, help="time the peer on a random sample")
    parser.add_argument("--index", type=Path, help="where the index is kept; if there, not rebuilt")
    parser.add_argument("--abstracts", type=int, help="time only a build of so many")
    args = parser.parse_args()
    if args.abstracts:
        return not measure_small_build(args.abstracts)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.index or Path(scratch, "index")
        met = [] if folder.exists() else list(measure_build(folder, args.peer_sentences))
        met += measure_scoring(folder, Path(scratch))
    return not all(met)


if __name__ == "__main__":
    raise SystemExit(int(main()))
