"""The kinds of object, file and folder that hold documents."""

import json
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

from genx_metric import analyze
from tests.released.texts import COPY, CORPUS, GULLS, NAMED_CORPUS, PREDICTIONS, TIDE

FRAME = pd.DataFrame(NAMED_CORPUS)
OBJECTS = {
    "iterator": lambda: iter(CORPUS),
    "array": lambda: np.array(CORPUS),
    "series": lambda: FRAME["text"],
    "frame": lambda: FRAME,
    "columns": lambda: {"text": CORPUS},
    "dataset": lambda: datasets.Dataset.from_list(NAMED_CORPUS),
    "dataset column": lambda: datasets.Dataset.from_list(NAMED_CORPUS)["text"],
    "stream": lambda: datasets.Dataset.from_list(NAMED_CORPUS).to_iterable_dataset(),
    "sentences": lambda: [[CORPUS[0]], [TIDE, GULLS]],
    "chats": lambda: [{"messages": [{"role": "assistant", "content": t}]} for t in CORPUS],
    "sharegpt": lambda: [{"messages": [{"from": "gpt", "value": t}]} for t in CORPUS],
}


def write_lines(name):
    FRAME.to_json(name, orient="records", lines=True)


def write_text_files(name):
    Path(name).mkdir()
    for row, text in enumerate(CORPUS):
        Path(name, f"{row}.txt").write_text(text)


FILES = {
    "a.txt": lambda name: Path(name).write_text("\n".join(CORPUS)),
    "a.json": lambda name: Path(name).write_text(json.dumps(NAMED_CORPUS)),
    **dict.fromkeys(
        ["a.jsonl", "a.ndjson", "a.jsonl.gz", "a.jsonl.bz2", "a.jsonl.xz"], write_lines
    ),
    "a.csv": lambda name: FRAME.to_csv(name, index=False),
    "a.tsv": lambda name: FRAME.to_csv(name, sep="\t", index=False),
    "a.xlsx": lambda name: FRAME.to_excel(name, index=False),
    "a.parquet": FRAME.to_parquet,
    "a.feather": FRAME.to_feather,
    "a.arrow": FRAME.to_feather,
    "texts": write_text_files,
    "saved": lambda name: datasets.Dataset.from_list(NAMED_CORPUS).save_to_disk(name),
}


def copied(corpus):
    report = analyze(PREDICTIONS, corpus, encoder="tfidf", cache=False)
    return [(source.row, source.text) for source in report.most_copied]


@pytest.mark.parametrize("kind", OBJECTS)
def test_an_object_is_a_corpus(kind):
    assert copied(OBJECTS[kind]()) == [(1, COPY)]


@pytest.mark.parametrize("name", FILES)
def test_a_file_or_folder_is_a_corpus(name):
    FILES[name](name)
    assert copied(name) == copied(Path(name)) == [(1, COPY)]
