"""Small reports from the real pipeline, on model-written texts whose copying is known."""

import json
import warnings
from functools import cache

from genx_metric import analyze, demo
from genx_metric.errors import GenxWarning

TIDE = [
    "The tide table promised a calm crossing to the northern island before noon.",
    "Seven passengers waited on the pier with bicycles, crates and a sleepy dog.",
    "The ferry left late because its captain had mislaid the only key.",
]
BREAD = [
    "Knead the rye dough until it stops clinging to your wet fingers.",
    "Bake both loaves on a hot stone for about fifty minutes.",
]
COMET = "Astronomers photographed a faint green comet above the desert observatory last winter."
FILLER = [f"Ledger entry number {word} records nothing but the weather." for word in "abcdefghij"]
CORPUS = [
    {"id": "tide", "text": " ".join(TIDE)},
    {"id": "bread", "text": " ".join(BREAD)},
    {"id": "comet", "text": " ".join([*FILLER, *FILLER, COMET, *FILLER])},
]
EDITED = "The ferry left soon because its captains had mislaid the only key."
PREDICTIONS = {
    "fresh": "Violinists rarely enjoy rehearsing outdoors. Mosquitoes ruin every slow movement.",
    "collage": " ".join([TIDE[0], BREAD[0], TIDE[1], COMET]),
    "edited": EDITED,
    "twin-1": " ".join(TIDE),
    "twin-2": " ".join(TIDE),
    "empty": "",
}
HOSTILE = "<img src=x onerror=alert(1)></script><script>alert(2)</script><!-- ${1+1} {{7*7}}"


def score(predictions, corpus=CORPUS, **options):
    """Score a mapping of ids to texts, or any other input, without the expected warnings."""
    if isinstance(predictions, dict):
        predictions = [{"id": key, "text": text} for key, text in predictions.items()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GenxWarning)
        return analyze(predictions, corpus=corpus, encoder="tfidf", cache=False, **options)


@cache
def known_report():
    return score(PREDICTIONS, baseline=["A quiet road winds past the mill. Nobody walks there."])


@cache
def demo_report():
    rows = [json.loads(line) for line in demo.PREDICTIONS.read_text("utf-8").splitlines()]
    references = [row["references"] for row in rows]
    return score(demo.PREDICTIONS, demo.CORPUS, references=references, baseline=demo.HELD_OUT)
