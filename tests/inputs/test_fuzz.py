"""Damaged files and odd values give rows or one of GenX's own errors, and nothing else."""

import gzip
import io
import json
import lzma
import os
import random
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

from genx_metric.errors import GenxError
from genx_metric.inputs import list_columns, read_documents, read_references, write_rows

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.errors.GenxWarning")

ROUNDS = int(os.environ.get("GENX_FUZZ_ROUNDS", "60"))
FRAME = pd.DataFrame({"id": [1, 2], "text": ['Café, "a"\nb', "c"], "refs": [["a", "b"], ["c"]]})
PIECES = [bytes([byte]) for byte in b'"\\,;\t\r\n\0[]{}:\xff\xe9'] + [b"\xef\xbb\xbf", b"9" * 5000]


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


SAMPLES = {
    "a.txt": lambda: "one\nCafé\n\nlast".encode(),
    "wide.txt": lambda: "one\nCafé\n\nlast".encode("utf-16"),
    "a.csv": lambda: FRAME.to_csv().encode(),
    "a.tsv": lambda: FRAME.to_csv(sep="\t", index=False).encode(),
    "a.json": lambda: FRAME.to_json().encode(),
    "array.json": lambda: FRAME.to_json(orient="records", indent=1).encode(),
    "a.jsonl": lambda: FRAME.to_json(orient="records", lines=True).encode(),
    "a.csv.gz": lambda: gzip.compress(FRAME.to_csv().encode(), mtime=0),
    "a.csv.zst": lambda: pa.compress(FRAME.to_csv().encode(), "zstd", asbytes=True),
    "a.csv.xz": lambda: lzma.compress(FRAME.to_csv().encode()),
    "a.zip": lambda: saved(
        lambda file: FRAME.to_csv(file, compression={"method": "zip", "archive_name": "a.csv"})
    ),
    "a.parquet": FRAME.to_parquet,
    "a.feather": lambda: saved(FRAME.to_feather),
    "a.xlsx": lambda: saved(FRAME.to_excel),
}


def damage(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        piece = rng.choice([rng.choice(PIECES), rng.randbytes(1), b""])
        data = data[:at] + piece + data[at + rng.choice([0, 1, 1, 1, 1, 5, len(data)]) :]
    return data


def exercise(source, output=None):
    for read in (read_references, list_columns):
        with suppress(GenxError):
            read(source)
    with suppress(GenxError):
        documents = list(read_documents(source))
        assert all(type(d.text) is str and type(d.id) in (str, int) for d in documents)
        if output:
            write_rows(source, range(0, len(documents), 2), output)


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files_raise_only_our_errors(name, save, tmp_path):
    rng, sample = random.Random(name), SAMPLES[name]()
    assert list(read_documents(save(name, sample)))
    for _ in range(ROUNDS):
        exercise(save(name, damage(sample, rng)), tmp_path / f"out-{name}")


WORDS = st.sampled_from(
    [
        *("id", "text", "messages", "role", "content", "assistant", "from", "value", "data"),
        *("columns", "index", "ref1", "references", "sentences", "", "['\\x']", "[{", "[{]"),
    ]
)
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=12,
)


@pytest.mark.slow
@settings(derandomize=True, max_examples=4 * ROUNDS, deadline=None, database=None)
@given(VALUES)
def test_any_nested_value_raises_only_our_errors(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value.json"
    path.write_text(json.dumps(value))
    exercise(path, path.with_stem("kept"))
    exercise([value])
    if not isinstance(value, str):
        exercise(value)
