import io
import itertools
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from genx_metric.inputs import Document, list_columns, option_names, read_documents

TEXTS = ["NA", "", " two\nlines\x00\u2028\x0c. "]
COLUMNS = {"id": ["007", "b", "b"], "label": [1, 2, 3], "text": TEXTS}


def dataset():
    return datasets.Dataset.from_dict(COLUMNS)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TEXTS,
        lambda: iter(TEXTS),
        lambda: np.array(TEXTS),
        lambda: pd.Series(TEXTS, index=[9, 8, 7]),
        lambda: pa.chunked_array([TEXTS]),
        lambda: dataset()["text"],
        lambda: {"anything": TEXTS},
    ],
)
def test_bare_texts_are_unchanged_and_numbered_from_first_row(make, pairs):
    found = pairs(make(), first_row=5)
    assert found == list(enumerate(TEXTS, 5))
    assert {type(text) for _, text in found} == {str}


@pytest.mark.parametrize(
    "make",
    [
        lambda: COLUMNS,
        lambda: pd.DataFrame(COLUMNS),
        lambda: pd.DataFrame(COLUMNS).set_index("id"),
        lambda: pd.DataFrame(COLUMNS).to_dict("records"),
        lambda: pd.DataFrame(COLUMNS).itertuples(index=False),
        lambda: pa.table(COLUMNS),
        dataset,
        lambda: dataset().with_format("numpy"),
        lambda: dataset().with_transform(lambda batch: batch),
        lambda: dataset().to_iterable_dataset(),
    ],
)
def test_tables_give_their_texts_ids_and_columns(make, pairs):
    assert pairs(make()) == list(zip(COLUMNS["id"], TEXTS, strict=True))
    assert list_columns(make()) == list(COLUMNS)


def test_numeric_ids_are_plain_ints(pairs):
    for ids in (np.array([4, 5]), np.array([4.0, 5.0])):
        found = pairs({"key": ids, "text": ["a", "b"]}, id_column="key")
        assert [(type(name), name) for name, _ in found] == [(int, 4), (int, 5)]


def test_lists_are_split_documents_and_documents_pass_through():
    own = Document("x", "\ud800")
    found = list(read_documents([[" a ", "", "b"], own, [], np.array(["c", "d"])]))
    assert found == [
        Document(0, " a   b", (" a ", "", "b")),
        own,
        Document(2, "", ()),
        Document(3, "c d", ("c", "d")),
    ]


def test_an_endless_source_streams():
    assert next(read_documents(itertools.repeat("a"))) == Document(0, "a")


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (None, "None"),
        (float("nan"), "NaN"),
        (pd.NA, "NaN"),
        (3, "a number"),
        (b"x", "Decode them"),
        ([1, 2], "token ids. Decode"),
        (np.array([[1, 2]]), "token ids. Decode"),
        (["a", None], "a list that holds None"),
        ([["a"]], "nested list"),
        (Path("a.txt"), "a list of their own"),
    ],
)
def test_what_is_not_text_is_refused_with_its_row(value, words, refusal):
    message = refusal(["fine", value], role="predictions")
    assert "predictions, row 1" in message
    assert words in message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (None, "got None"),
        (b"text", "bytes"),
        ("One generated sentence.", "single string"),
        ("word " * 5000, "single string"),
        ("a\0b", "single string"),
        ("", "single string"),
        ("data/train.jsonl", "no file or folder 'data/train.jsonl'"),
        (Path("absent"), "no file or folder 'absent'"),
        ({"a", "b"}, "a set"),
        (io.StringIO("a"), "Pass its path"),
        ({"text": "one"}, "single row in a list"),
        ({"a": "one"}.items(), "texts by id"),
        ({"id": [1], "text": ["a", "b"]}, "differ in length"),
        ({"input_ids": [[1]], "attention_mask": [[1]]}, "token ids"),
        ([{"text": "a"}, {"txt": "b"}], "row 1: there is no column 'text'"),
        ([{"id": None, "text": "a"}], "the id is missing"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "any of 'text', 'text'"),
    ],
    ids=itertools.count(),
)
def test_unusable_sources_are_refused_with_the_cause(source, words, refusal):
    assert words in refusal(source, role="predictions")


def test_a_dataset_dict_names_its_splits(refusal):
    assert "'train', 'test'" in refusal(datasets.DatasetDict(train=dataset(), test=dataset()))


def test_the_role_orders_the_usual_names(texts):
    rows = [{"Prompt": "p", " Text ": "t", "Generated Text": "g"}]
    found = [texts(rows, role=role)[0] for role in ("corpus", "predictions", "prompts")]
    assert found == ["t", "g", "p"]
    assert texts(rows, column="generated_text") == ["g"]


def test_errors_list_the_columns_and_name_the_callers_option(refusal):
    rows = [{"article": "a", "body": "b"}]
    assert "'article', 'body'. Choose one with column=" in refusal(rows)
    assert "prediction_column=" in refusal(rows, role="predictions")
    assert "column=" not in refusal(rows, role="baseline")
    with option_names(corpus=("--corpus-column", "--corpus-id-column")):
        assert "--corpus-column" in refusal(rows)
        assert "--corpus-id-column" in refusal(rows, column="article", id_column="key")
    assert "--" not in refusal(rows)


def test_an_id_column_is_never_ignored(refusal):
    assert "no column 'key'" in refusal(["a"], id_column="key")


def test_chats_give_the_assistants_turns_and_prompts_the_others(texts, refusal):
    turns = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "42"},
        {"role": "assistant", "content": "One."},
        {"role": "assistant", "content": [{"type": "image"}, {"type": "text", "text": "Two."}]},
    ]
    assert texts([{"messages": turns}]) == texts([turns]) == ["One.\n\nTwo."]
    assert texts([{"messages": turns}], role="prompts") == ["Hi"]
    share = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes."}]
    assert texts([{"conversations": share}]) == texts([{"conversations": str(share)}]) == ["Yes."]
    assert "'narrator'" in refusal([[{"role": "narrator", "content": "x"}]])


def test_light_formats_import_no_heavy_library(save):
    files = [save("a.txt", "x"), save("a.jsonl", '"x"'), save("a.json", '["x"]')]
    files.append(save("a.csv", "text\nx"))
    code = (
        "import sys; from genx_metric.inputs import read_documents\n"
        "print([d.text for s in [['x'], *sys.argv[1:]] for d in read_documents(s)],"
        " {'pandas', 'pyarrow', 'datasets', 'openpyxl'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, *files], text=True)
    assert output.strip() == f"{['x'] * 5} set()"
