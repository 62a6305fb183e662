"""The texts that verdicts are fitted and judged on."""

import json
from pathlib import Path
from typing import NamedTuple

from genx_metric import Index
from genx_metric.text.sentences import split_text
from tests.support import shared_rows

LEAKS = ("gsm8k", "pan", "onestop", "humaneval", "clough")


class Labelled(NamedTuple):
    """Queries against a corpus, each with the row that it is derived from, or None."""

    corpus_name: str
    corpus: list[str]
    queries: list[str]
    sources: list[int | None]

    def index(self, encoder, folder):
        """The corpus's index, which is kept in a folder for this encoder."""
        path = folder / self.corpus_name
        if not (path / "genx-index.json").exists():
            Index.build(self.corpus, encoder=encoder, output=path, progress=False)
        return Index.load(path, encoder=encoder)


def texts(name, column="text"):
    return [row[column] for row in shared_rows(name)]


def leak_set(name):
    rows = shared_rows(f"leaks/{name}_queries")
    queries, sources = ([row[key] for row in rows] for key in ("text", "source_row"))
    return Labelled(name, texts(f"leaks/{name}_corpus"), queries, sources)


def unseen(corpus_name, corpus, queries):
    return Labelled(corpus_name, corpus, queries, [None] * len(queries))


def paraphrases(others):
    """Model-written abstracts among some others, and a model-written paraphrase of each."""
    lines = (Path(__file__).parent / "data" / "paraphrases.jsonl").read_text("utf-8").splitlines()
    originals, reworded = (
        [json.loads(n)[key] for n in lines] for key in ("original", "paraphrase")
    )
    corpus = others + originals
    return Labelled("acl-and-paraphrased", corpus, reworded, [*range(len(others), len(corpus))])


def sentences_of(documents):
    return [s.key for text in documents for s in split_text(text).segments if s.key]


def unseen_questions():
    """Every other MMLU question of some stretches, against the rest: other items on one topic."""
    questions = texts("benchmarks/mmlu", "question")
    rows = (row for start in range(1000, 13400, 1000) for row in range(start, start + 200))
    chosen = [*dict.fromkeys(questions[row] for row in rows if len(questions[row].split()) < 80)]
    return unseen("mmlu", chosen[::2], chosen[1::2])
