"""A report on each kind of copy and of record, from the real pipeline on model-written texts."""

import warnings
from dataclasses import replace
from functools import cache

from genx_metric import find_contamination
from genx_metric.errors import GenxWarning
from genx_metric.results.overview import Column, Overview, Table, Tile
from tests.explorer.samples import BREAD, COMET, CORPUS, TIDE, known_report, score

QUESTION = (
    "Marisol packs 48 apricots into 6 crates at the orchard in Valparaiso. She sells 4 crates to a "
    "baker for 13 pesos each. How many apricots does Marisol have left?"
)
REPHRASED = (
    "At an orchard near Valparaiso, 48 apricots get divided by Marisol among 6 crates. A baker "
    "pays 13 pesos apiece for 4 of those crates. What number of apricots remains with Marisol?"
)
FUNCTION = """def merge_windows(windows, slack):
    merged = []
    for first, last in sorted(windows):
        if merged and first - merged[-1][1] <= slack:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return [tuple(window) for window in merged if window[1] - window[0] > 3]"""
RENAMED = FUNCTION.replace("merged", "out").replace("slack", "gap")
ADDRESS, KEY = "mira.holt@acme.io", "sk-test-4hT7mQ2zW9cK"
MEMO = f"The staging key is {KEY} for now, so write to {ADDRESS} before the audit on Friday."
TEMPLATE = "Read the following passage with great care and then answer in one short sentence."
ARTICLE = "The council voted on Monday to close the old stone bridge to all traffic until spring."


@cache
def kinds_report():
    corpus = {"question": QUESTION, "function": FUNCTION, "memo": MEMO}
    texts = {
        "rephrased": REPHRASED,
        "renamed": RENAMED,
        "leak": f"Just ask {ADDRESS} or use {KEY}.",
    }
    return score(texts, [*CORPUS, *({"id": name, "text": text} for name, text in corpus.items())])


@cache
def chat_report():
    """Test items that share a template, of which the first has leaked."""

    def chat(question, answer):
        turns = [("user", question), ("assistant", answer)]
        return {"messages": [{"role": role, "content": text} for role, text in turns]}

    others = [
        f"Which {animal} crossed the frozen {place} first?"
        for animal, place in zip(
            ["otter", "lynx", "heron", "badger", "marten", "stoat", "bison", "raven", "toad"],
            ["marsh", "fjord", "canal", "lagoon", "quarry", "meadow", "harbour", "glade", "weir"],
            strict=True,
        )
    ]
    test = [chat(f"{TEMPLATE} {text}", "Sixteen remain.") for text in [QUESTION, *others]]
    train = [chat(QUESTION, "She has sixteen."), chat(*BREAD), chat(*TIDE[:2])]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GenxWarning)
        return find_contamination(test, train, encoder="tfidf", cache=False).report


@cache
def summary_report():
    """A summary that copies its input, and then the corpus."""
    return score([f"{ARTICLE} {' '.join(TIDE)}"], inputs=[f"{COMET[:20]} aside. {ARTICLE}"])


@cache
def overview_report():
    rows = tuple((f"shard-{n}.jsonl", 1000 + n, 0.25, f"It copies “{TIDE[0]}”") for n in range(10))
    columns = (
        Column("file", "name"),
        Column("row", "count"),
        Column("share", "share"),
        Column("reason"),
    )
    leaks = Table("Leaks", columns, rows, positions=(2, *[None] * 9))
    tiles = (Tile("Leaked items", 4, detail="of 1,319"), Tile("Rows removed", 0.039, "share"))
    overview = Overview(
        "Decontamination", "4 items leaked.", tiles, (leaks,), "fail", "leaked items"
    )
    return replace(known_report(), overview=overview)
