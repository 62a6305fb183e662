"""How many planted copies GenX flags, beside three single methods, and how much unseen text.

    python -m benchmarks.verdicts [--split validation]

The rules were tuned with `--split validation`; the default, `test`, has other unseen abstracts and
other copies. The single methods' thresholds are always set on the validation split, as loosely as
flagging 2% of it allows. The first run encodes the ACL corpus twice, by sentence and by document.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np

from benchmarks.planted import plant
from genx_metric import analyze
from genx_metric.text.sentences import split_text
from tests.support import shared_rows

COPIES = 300
FALSE_ALARM_LIMIT = 0.02
RECALL_TARGET = 0.95
PARAPHRASES = Path(__file__).parent / "data" / "paraphrases.jsonl"
"""Model-written abstracts, which join the corpus, and a model-written paraphrase of each."""


def texts(split):
    return [row["text"] for row in shared_rows(f"acl/{split}")]


def ngrams(text):
    words = re.findall(r"\w+", text.lower())
    return {hash(tuple(words[i : i + 13])) for i in range(len(words) - 12)}


def measure(documents, corpus, corpus_ngrams):
    report = analyze(documents, corpus, metrics=["memorized_rate"])
    whole = analyze([[text] for text in documents], [[text] for text in corpus], k=1)
    return {
        "GenX": np.array(report.values("memorized_rate"), float) == 1,
        "13-gram": np.array([not corpus_ngrams.isdisjoint(ngrams(text)) for text in documents]),
        "sentence distance": np.array(report.values("distinctiveness"), float),
        "document vector": np.array(whole.values("distinctiveness"), float),
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    split = parser.parse_args().split
    pairs = [json.loads(line) for line in PARAPHRASES.read_text(encoding="utf-8").splitlines()]
    train, unseen = texts("train"), texts(split)
    corpus = train + [pair["original"] for pair in pairs]
    corpus_ngrams = set().union(*map(ngrams, corpus))
    copies = plant(train, unseen, COPIES, seed=1 if split == "validation" else 2)
    sentences = [s.key for text in unseen[:400] for s in split_text(text).segments if s.key]
    rows = {
        **copies,
        "paraphrase": [pair["paraphrase"] for pair in pairs][split == "test" :: 2],
        "unseen abstracts": unseen,
        "unseen sentences alone": sentences,
    }
    tuning = measure(texts("validation"), corpus, corpus_ngrams)
    limits = {
        method: np.nanquantile(values, FALSE_ALARM_LIMIT)
        for method, values in tuning.items()
        if values.dtype == float
    }
    print("thresholds:", {method: round(float(limit), 3) for method, limit in limits.items()})
    print("| text | count |", " | ".join(tuning), "|")
    rates = {}
    for name, documents in rows.items():
        found = measure(documents, corpus, corpus_ngrams)
        flagged = {m: v < limits[m] if m in limits else v for m, v in found.items()}
        rates[name] = flagged["GenX"].mean()
        cells = " | ".join(f"{flags.mean():.1%}" for flags in flagged.values())
        print(f"| {name} | {len(documents):,} | {cells} |", flush=True)
    recall = min(rates[name] for name in copies if name != "one sentence alone")
    return recall < RECALL_TARGET or rates["unseen abstracts"] > FALSE_ALARM_LIMIT


if __name__ == "__main__":
    raise SystemExit(int(main()))
