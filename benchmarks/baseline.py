"""How `copying_z` behaves on samples of unseen human text, which copy nothing.

    python -m benchmarks.baseline [INDEX]

INDEX is a saved index of the ACL training split. Without it, one is built and cached.
"""

import sys

import numpy as np

from genx_metric import analyze
from genx_metric.results.statistics import mann_whitney_z
from tests.support import shared_path

SAMPLES = 1000


def main():
    corpus = sys.argv[1] if sys.argv[1:] else shared_path("acl/train.jsonl.gz")
    report = analyze(shared_path("acl/test.jsonl.gz"), corpus)
    print(report.summary, report.scores)
    unseen = [value for value in report.values("distinctiveness") if value is not None]
    random, alarms = np.random.default_rng(0), 0
    for size in (20, 100, 600):
        samples = (random.choice(unseen, size, replace=False) for _ in range(SAMPLES))
        z = np.array([mann_whitney_z(s, report.baseline.distinctiveness) for s in samples])
        low, high = np.percentile(z, [2.5, 97.5])
        print(f"{size} documents: 95% from {low:.1f} to {high:.1f}, {(z < -3).sum()} below -3")
        alarms += (z < -3).sum()
    return alarms > 0.01 * 3 * SAMPLES


if __name__ == "__main__":
    raise SystemExit(int(main()))
