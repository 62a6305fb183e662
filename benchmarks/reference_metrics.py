"""Times BLEU, ROUGE and METEOR against the libraries behind evaluate's three modules.

    python -m benchmarks.reference_metrics

It needs the `test` extra, ../shared/data and Debian's wordnet-base, and exits with 1 if a first
call is less than three times as fast as the libraries.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from genx_metric.reference import REFERENCE_METRICS, score_references
from tests.reference import peers
from tests.support import shared_rows

TARGET_RATIO = 3
ABSTRACT_COUNT = 200


def e2e():
    rows = shared_rows("e2e/tgen")
    return [row["prediction"] for row in rows], [row["references"] for row in rows]


def abstracts(sentence_end=". "):
    texts = [row["text"].replace(". ", sentence_end) for row in shared_rows("acl/test")]
    return texts[:ABSTRACT_COUNT], [[text] for text in texts[-ABSTRACT_COUNT:]]


WORKLOADS = {
    "E2E": e2e,
    "ACL abstracts": abstracts,
    "ACL abstracts, a sentence a line": partial(abstracts, ".\n"),
}


def genx(predictions, references):
    score_references(predictions, references, metrics=REFERENCE_METRICS["huggingface"])


def libraries(predictions, references):
    for metric in (peers.bleu, peers.rouge, peers.meteor):
        metric(predictions, references)


def time_calls(score, workload, call_count):
    """The seconds of each call, after one tiny call that pays for imports and WordNet."""
    rows = WORKLOADS[workload]()
    score(["warm"], [["up"]])
    seconds = []
    for _ in range(call_count):
        start = time.perf_counter()
        score(*rows)
        seconds.append(time.perf_counter() - start)
    return seconds


def main():
    ratios = []
    print("| texts | libraries | GenX, first call | GenX, same references again |")
    print("| --- | --- | --- | --- |")
    # A process for each measurement, so that none profits from another's caches.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for workload in WORKLOADS:
            (peer,) = pool.submit(time_calls, libraries, workload, 1).result()
            ours = pool.submit(time_calls, genx, workload, 2).result()
            cells = " | ".join(f"{seconds:.2f} s ({peer / seconds:.1f}x)" for seconds in ours)
            print(f"| {workload} | {peer:.2f} s | {cells} |", flush=True)
            ratios.append(peer / ours[0])
    return int(min(ratios) < TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
