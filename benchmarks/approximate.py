"""Approximate against exact search on the ACL abstracts, with the default model.

python -m benchmarks.approximate FOLDER
"""

import argparse
import statistics
from pathlib import Path

from benchmarks.measuring import acl_index, acl_predictions, check, distances, timed
from genx_metric import analyze
from genx_metric.backends.base import Search
from genx_metric.text.sentences import split_text

MODES = ("exact", "approximate")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, help="where corpora and indexes are kept")
    index, texts = acl_index(parser.parse_args().folder), acl_predictions()
    exact, approximate = (analyze(texts, index, search=mode) for mode in MODES)
    corpus = index._corpus
    splits = (split_text(text, window=corpus.encoder.window) for text in texts)
    queries = corpus.encoder.encode([s.key for split in splits for s in split.segments if s.key])
    seconds = {mode: [] for mode in MODES}
    for _ in range(7):
        for mode in MODES:
            search = corpus.backend(mode).search
            seconds[mode].append(timed(search, Search(10, 1e-5), queries, [()] * len(queries))[0])
    slow, fast = map(statistics.median, seconds.values())
    print(f"its own measure of recall: {corpus.backend('approximate').recall}")
    recall = (distances(approximate) <= distances(exact) + 1e-6).mean()
    error = abs(approximate.scores["distinctiveness"] - exact.scores["distinctiveness"])
    met = [
        check("recall@1", f"of {len(queries):,} sentences", recall, (">=", 0.98)),
        check("distinctiveness", "error", error, ("<=", 0.001)),
        check("search", f"{slow:.2f} s over {fast:.2f} s", slow / fast, (">=", 5)),
    ]
    return not all(met)


if __name__ == "__main__":
    raise SystemExit(int(main()))
