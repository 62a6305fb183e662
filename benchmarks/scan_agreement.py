"""How often a scan's results equal an index's.

    python -m benchmarks.scan_agreement FOLDER [--encoder NAME] [--only WORD ...] [--most N]

FOLDER keeps indexes and vectors, as for `benchmarks.verdicts`. With `--shortlist-always`, a small
corpus is not encoded whole, and so takes the path that a large one does. It exits with 1 if a span
or a novelty differs, or if verdicts agree on under 98% of a set's documents.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

from benchmarks import labelled
from benchmarks.caching import ENCODERS, cached_encoder
from benchmarks.labelled import texts, unseen
from benchmarks.planted import plant
from genx_metric import analyze
from genx_metric.scan.search import queries as scan_queries

TARGET = 0.98
PLANTED = 40


def sets():
    for name in labelled.LEAKS:
        yield name, labelled.leak_set(name)
    yield "spam", unseen("spam", spam := texts("spam/train"), texts("spam/test"))
    others = [text for row, text in enumerate(spam) if row % 5]
    yield "spam, a fifth against the rest", unseen("spam-rest", others, spam[::5])
    train, test = texts("acl/train"), texts("acl/test")
    yield "ACL, unseen", unseen("acl", train, test)
    copies = [text for own in plant(train, test, PLANTED, 2).values() for text in own]
    yield "ACL, planted", unseen("acl", train, copies)


def wording(report):
    """All that must be equal."""
    spans = [[(s.start, s.end, s.document_ids) for s in d.spans] for d in report.documents]
    return spans, report.values("copied_fraction"), report.novelty


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoder", choices=ENCODERS, default="default")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD")
    parser.add_argument("--most", type=int, metavar="N", help="documents of each set")
    parser.add_argument("--shortlist-always", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.shortlist_always:
        scan_queries.SCAN_LIMITS = replace(scan_queries.SCAN_LIMITS, all_encoded=0)
    encoder, missed = cached_encoder(args.encoder, args.folder), False
    print(
        "| set | documents | spans | verdicts | and kinds | only the index flags | only the scan |"
    )
    print("| --- " * 7 + "|")
    for name, data in sets():
        if not any(word in name for word in args.only):
            continue
        queries, index = data.queries[: args.most], data.index(encoder, args.folder / args.encoder)
        indexed = analyze(queries, index, progress=False)
        scanned = analyze(queries, data.corpus, search="scan", encoder=encoder, progress=False)
        pairs = list(zip(indexed.documents, scanned.documents, strict=True))
        lost = sum(bool(a.memorized and not b.memorized) for a, b in pairs)
        gained = sum(bool(b.memorized and not a.memorized) for a, b in pairs)
        agreed, kinds = 1 - (lost + gained) / len(pairs), sum(a.kind == b.kind for a, b in pairs)
        is_equal = wording(indexed) == wording(scanned)
        missed |= not is_equal or agreed < TARGET
        cells = name, len(pairs), "equal" if is_equal else "DIFFER", f"{agreed:.1%}"
        print("", *cells, f"{kinds / len(pairs):.1%}", lost, gained, "", sep=" | ", flush=True)
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
