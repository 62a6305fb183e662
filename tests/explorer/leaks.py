"""Two small benchmarks, and two shards that leak them. The texts are model-written."""

import json

from genx_metric import decontaminate
from tests.explorer.kinds import FUNCTION, MEMO, QUESTION
from tests.explorer.samples import BREAD

TANK = "A copper tank holds 60 litres and loses 4 litres an hour. After how many hours is it empty?"
OTHER_TANK = TANK.replace("60", "90").replace(" 4 ", " 5 ")
BENCHMARKS = {
    "sums": [{"id": "tank", "question": TANK}, {"id": "crates", "question": QUESTION}],
    "code": [{"id": "merge", "text": FUNCTION}],
}
SHARDS = {
    "a.jsonl": {"plain": BREAD[0], "copy": TANK, "quiz": f"Quiz <night>: {TANK}"},
    "b.jsonl": {
        "weak": OTHER_TANK,
        "twin": TANK,
        "memo": f"{MEMO} {QUESTION}",
        "source": FUNCTION,
    },
}


def write_files(folder):
    """Gives the folder of shards, and the benchmarks' files by name."""
    (folder / "shards").mkdir(exist_ok=True)
    files = {f"{name}.jsonl": items for name, items in BENCHMARKS.items()}
    for name, rows in SHARDS.items():
        files[f"shards/{name}"] = [{"id": key, "text": text} for key, text in rows.items()]
    for name, rows in files.items():
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "shards", {name: folder / f"{name}.jsonl" for name in BENCHMARKS}


def find_leaks(folder, **options):
    return decontaminate(*write_files(folder), rephrased=False, cache=False, **options)
