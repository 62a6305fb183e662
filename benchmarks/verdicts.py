"""What GenX flags in every labelled and planted set, beside two single methods.

    python -m benchmarks.verdicts FOLDER [--split validation] [--encoder NAME] [--only WORD ...]

FOLDER keeps indexes and vectors: the first run encodes the ACL corpus by sentence and by document.
The rules were tuned with `--split validation`; the default, `test`, has other unseen abstracts and
other planted copies. It exits with 1 if a target is missed.
"""

import argparse
import random
import re
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import labelled
from benchmarks.caching import ENCODERS, cached_encoder
from benchmarks.labelled import Labelled, texts, unseen
from benchmarks.planted import plant, with_two_words_replaced
from genx_metric import analyze, demo
from genx_metric._utils.progress import reporting
from tests.support import demo_texts, shared_rows

COPIES = 300
COSINE = 0.9
LEAK_TARGETS = {
    "gsm8k": (0.96, 0.01),
    "pan": (0.90, 0.01),
    "onestop": (0.97, 0.01),
    "humaneval": (0.70, 0.025),
    "clough": (0.92, 0.03),
}


class Row(NamedTuple):
    name: str
    data: Labelled
    least_found: float = 0
    most_alarms: float = 1


def copies(corpus_name, corpus, queries):
    return Labelled(corpus_name, corpus, queries, [0] * len(queries))


def rows(split):
    for name in labelled.LEAKS:
        yield Row(name, labelled.leak_set(name), *LEAK_TARGETS[name])
    yield Row("MMLU, other questions", labelled.unseen_questions())
    train, others = texts("acl/train"), texts(f"acl/{split}")
    paraphrases, seed = labelled.paraphrases(train), 1 + (split == "test")
    acl = paraphrases.corpus_name, paraphrases.corpus
    for name, planted in plant(train, others, COPIES, seed).items():
        yield Row(f"ACL, {name}", copies(*acl, planted), 0.98)
    yield Row("ACL, paraphrase", paraphrases)
    yield Row("ACL, unseen abstracts", unseen(*acl, others), most_alarms=0.015)
    sentences = labelled.sentences_of(others[:400])
    yield Row("ACL, unseen sentences alone", unseen(*acl, sentences), most_alarms=0.02)
    fiction = demo_texts(demo.CORPUS)
    short = with_two_words_replaced(fiction, seed)
    yield Row("demo, 8 to 11 words with two replaced", copies("demo", fiction, short), 0.85)
    yield Row("spam", copies("spam", texts("spam/train"), texts("spam/test")), 90 / 147)
    described = [text for row in shared_rows("e2e/tgen") for text in row["references"]]
    random.Random(0).shuffle(described)
    corpus = described[1200:]
    known = {tuple(words(text)) for text in corpus}
    new = [text for text in described[:1200][seed - 1 :: 2] if tuple(words(text)) not in known]
    yield Row("E2E, unseen descriptions", unseen("e2e", corpus, new), most_alarms=0.05)


def words(text):
    return re.findall(r"\w+", text.lower())


def ngrams(text):
    own = words(text)
    return {hash(tuple(own[i : i + 13])) for i in range(len(own) - 12)}


def cell(flags, data):
    """Found / false alarms, or the one of them that the set has."""
    flags, leaked = np.array(flags, bool), np.array([row is not None for row in data.sources])
    rates = [flags[own].mean() if own.any() else None for own in (leaked, ~leaked)]
    return rates, " / ".join("-" if rate is None else f"{rate:.1%}" for rate in rates)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--encoder", choices=ENCODERS, default="default")
    parser.add_argument("--only", nargs="+", default=[""], help="the rows with one of these words")
    parser.add_argument("--no-peers", action="store_true")
    args, met, corpora = parser.parse_args(), True, {}
    encoder, model = (cached_encoder(name, args.folder) for name in (args.encoder, "default"))
    warnings.simplefilter("ignore")

    @cache
    def prepared(name):
        return set().union(*map(ngrams, corpora[name])), model.encode(corpora[name])

    print("| set | texts | GenX | any 13-word run | document cosine 0.9 | |")
    for name, data, least, most in rows(args.split):
        if not any(word in name for word in args.only):
            continue
        with reporting(False):
            index = data.index(encoder, args.folder / args.encoder)
            report = analyze(data.queries, index, progress=False)
            (found, alarms), ours = cell([d.memorized for d in report.documents], data)
            cells = [ours]
            if not args.no_peers:
                corpora[data.corpus_name] = data.corpus
                runs, vectors = prepared(data.corpus_name)
                cells.append(cell([not runs.isdisjoint(ngrams(q)) for q in data.queries], data)[1])
                cosines = (model.encode(data.queries) @ vectors.T).max(axis=1)
                cells.append(cell(cosines >= COSINE, data)[1])
        reached = (found is None or found >= least) and (alarms is None or alarms <= most)
        met &= reached
        remark = "" if reached else "missed"
        print(f"| {name} | {len(data.queries):,} | {' | '.join(cells)} | {remark} |", flush=True)
        if name == "ACL, unseen abstracts":
            kinds = [s.verdict for d in report.documents for s in d.sentences if s.verdict]
            share = kinds.count("paraphrased") / len(kinds)
            print(f"| ACL, their sentences called paraphrased | {len(kinds):,} | - / {share:.1%} |")
            met &= share < 0.02
    return not met


if __name__ == "__main__":
    raise SystemExit(int(main()))
