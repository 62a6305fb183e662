"""GenX and semhash on one job: which ACL test abstracts overlap the training split.

    pip install semhash && python -m benchmarks.against_semhash

Both get GenX's own build of the default model, so only their methods differ.
"""

from semhash import SemHash

from benchmarks.measuring import timed
from benchmarks.planted import plant
from genx_metric import Index, analyze
from genx_metric.encoders import resolve_encoder
from tests.support import shared_rows

COPIES = 100
THRESHOLDS = (0.9, 0.8)
"""semhash's default, and a looser one."""


def main():
    train, test = ([row["text"] for row in shared_rows(f"acl/{n}")] for n in ("train", "test"))
    encoder = resolve_encoder(None, "cpu")
    peer_building, peer = timed(SemHash.from_records, train, model=encoder)
    building, index = timed(Index.build, train, device="cpu")
    peer_checking, _ = timed(peer.deduplicate, test)
    checking, _ = timed(analyze, test, index)
    print(f"index: GenX {building:.0f} s, semhash {peer_building:.0f} s")
    print(f"check: GenX {checking:.0f} s, semhash {peer_checking:.0f} s")
    print("| text | count | GenX |", *(f"semhash at {t} (both) |" for t in THRESHOLDS))
    for name, texts in {"test split": test, **plant(train, test, COPIES, seed=2)}.items():
        documents = analyze(texts, index).documents
        ours = {row for row, document in enumerate(documents) if document.memorized}
        scores = {d.record: d.score for d in peer.deduplicate(texts, min(THRESHOLDS)).filtered}
        theirs = [{r for r, x in enumerate(texts) if scores.get(x, 0) >= t} for t in THRESHOLDS]
        cells = (f"{len(rows)} ({len(rows & ours)}) |" for rows in theirs)
        print(f"| {name} | {len(texts):,} | {len(ours)} |", *cells, flush=True)
        if texts is test:
            print("rows that only semhash flags:", sorted(theirs[0] - ours))
            print("only GenX:", [(row, documents[row].reason) for row in sorted(ours - theirs[0])])


if __name__ == "__main__":
    main()
