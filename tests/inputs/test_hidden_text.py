"""Wherever a row has text, every path reads it or says that it did not."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from genx_metric import LeakMatcher, decontaminate, find_contamination, find_duplicates
from genx_metric.errors import GenxWarning, InputError
from genx_metric.inputs import Unread, read_documents
from tests.scan.reading import assert_as_read, save

ITEM = "Which river runs past the old Tervo mill?"
OTHER = "Bread rises faster in a warm kitchen."
PAGE = "The harbour was quiet, and the boats stayed in all day."
ASKED = {"role": "user", "content": "Look it up for me, please."}


def chat(*turns):
    return {"messages": [ASKED, *turns]}


def gemini(part):
    return {"contents": [{"role": "model", "parts": [{"text": PAGE}, part]}]}


def says(*blocks):
    return chat({"role": "assistant", "content": [*blocks]})


PLACES = {
    "metadata.prompt": lambda t: {"text": PAGE, "metadata": {"prompt": t, "year": 2020}},
    "metadata as JSON": lambda t: {"text": PAGE, "meta": json.dumps({"question": t})},
    "metadata in a record": lambda t: {"doc": {"text": PAGE, "meta": {"query": t}}, "input": "Go."},
    "unknown column": lambda t: {"text": PAGE, "riddle": t},
    "beside a sound": lambda t: {"text": PAGE, "audio": {"path": "a.wav", "sentence": t}},
    "beside a call": lambda t: chat(
        {"role": "assistant", "tool_calls": [{"function": {"name": "find"}, "result": t}]}
    ),
    "label": lambda t: {"text": PAGE, "label": t},
    "system column": lambda t: {"system": t, "output": PAGE},
    "system turn": lambda t: {"messages": [{"role": "system", "content": t}, ASKED]},
    "tool result": lambda t: chat({"role": "tool", "content": {"text": "ok", "body": t}}),
    "listed result": lambda t: chat({"role": "tool", "content": [{"text": "ok", "body": t}]}),
    "result block": lambda t: says({"type": "tool_result", "content": "ok", "details": t}),
    "executableCode": lambda t: gemini({"text": "", "executableCode": {"code": t}}),
    "unknown part": lambda t: gemini({"fileData": {"fileUri": "gs://a/b", "displayName": t}}),
    "cited_text": lambda t: says({"type": "text", "text": PAGE, "citations": [{"cited_text": t}]}),
    "transcript": lambda t: chat(
        {"role": "assistant", "content": None, "audio": {"transcript": t}}
    ),
    "second body": lambda t: chat({"role": "assistant", "content": PAGE, "text": t}),
    "grounding": lambda t: {
        "candidates": [{"content": {"role": "model", "parts": [{"text": PAGE}]}, "found": [t]}]
    },
    "after a number": lambda t: {"output": PAGE, "steps": [1, t]},
}
METADATA = {
    "source": lambda t: {"text": PAGE, "source": t},
    "title": lambda t: {"text": PAGE, "title": t},
    "unknown key": lambda t: {"prompt": "Go on.", "output": PAGE, "metadata": {"seed": t}},
    "named like a time": lambda t: {"text": PAGE, "timeline_source": t},
    "of a call": lambda t: says({"type": "tool_use", "name": "find", "metadata": {"seed": t}}),
    "described sound": lambda t: {"text": PAGE, "audio": json.dumps({"transcript": t})},
    "of a turn": lambda t: chat({"role": "assistant", "content": PAGE, "topic": t}),
}
WITHOUT_A_ROLE = {
    "null role": lambda t: chat({"role": None, "content": t}),
    "numbered role": lambda t: {"messages": [{"role": 1, "content": t}]},
    "foreign turn": lambda t: chat({"speaker": "Ann", "utterance": t}),
    "null turns": lambda t: {"messages": [None, ASKED, None, {"role": "user", "content": t}]},
    "between images": lambda t: {"images": [None, "a.png", None], "texts": [PAGE, None, t]},
}
EVERY = PLACES | METADATA | WITHOUT_A_ROLE


@pytest.fixture(scope="module")
def matcher():
    return LeakMatcher({"quiz": [ITEM]}, rephrased=False)


def clean(corpus, output=None):
    return decontaminate(corpus, {"quiz": [ITEM]}, output, rephrased=False, cache=False)


@pytest.mark.slow
@pytest.mark.parametrize("place", EVERY)
def test_a_leak_is_found_wherever_a_row_has_it(place, matcher, tmp_path):
    rows = [EVERY[place](text) for text in (OTHER, ITEM, "x", OTHER, ITEM)]
    assert matcher.keep(rows) == [True, False, True, True, False]
    assert matcher.keep(pd.DataFrame(rows)) == [True, False, True, True, False]
    names = ["a.jsonl"]
    if all(isinstance(cell, str) for cell in rows[0].values()):
        names += ["a.csv"]
    if place not in (
        "tool result",
        "listed result",
        "after a number",
        "result block",
        "cited_text",
        "of a call",
    ):
        names += ["a.parquet", "a.arrow"]  # Those mix types in one column.
    for name in names:
        save(rows, tmp_path / name)
        documents, unread = assert_as_read(tmp_path / name)
        assert [ITEM in text for text, *_ in documents] == [False, True, False, False, True]
        assert not unread


@pytest.mark.parametrize("place", PLACES)
def test_scoring_reads_such_text_or_says_that_it_did_not(place):
    row, unread = PLACES[place](ITEM), Unread()
    column = "doc.text" if "doc" in row else "candidates" if "candidates" in row else None
    column = "contents" if "contents" in row else column
    [document] = read_documents([row], column=column, unread=unread)
    unread.turns.pop("user", None)
    assert ITEM in document.text or unread


def test_contamination_has_the_rows_and_the_hashes_of_decontamination():
    rows = [EVERY[place](ITEM) for place in ("system turn", "metadata.prompt")]
    for row, leak in zip(rows, clean(rows).leaks, strict=True):
        found = find_contamination([ITEM], [row, PAGE], encoder="tfidf", cache=False)
        assert [overlap.row_hash for overlap in found.overlaps] == [leak.row_hash]


@pytest.mark.filterwarnings("ignore:Part of the corpus")
def test_text_tells_rows_apart_and_metadata_does_not():
    for place in ("metadata.prompt", "system turn", "tool result", "source", "title"):
        rows = [EVERY[place](text) for text in (ITEM, OTHER, ITEM)]
        kept = find_duplicates(rows, wording_only=True).clean_rows
        assert kept == ([0, 1] if place in PLACES else [0]), place


@pytest.mark.parametrize("turns", ["all", "assistant"])
@pytest.mark.parametrize("part", [{"thoughtSignature": "CiQB"}, {"fileData": {"fileUri": "a/b"}}])
def test_a_part_without_text_does_not_stop_the_run(part, turns, texts):
    assert texts([gemini(part)], column="contents", turns=turns) == [PAGE]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
def test_token_ids_beside_a_label_are_no_clean_corpus(name, tmp_path):
    save([{"input_ids": [5, 9, 2], "origin": "web"}] * 3, path := tmp_path / name)
    with pytest.raises(InputError, match="token ids or tokens, in 'input_ids'"):
        clean(path)
    save([{"input_ids": [5, 9, 2], "origin": "the crawl of May 2023"}] * 3, path)
    with pytest.warns(GenxWarning, match="'input_ids' .3 of 3 rows"):
        assert [note.kind for note in clean(path).notes] == ["unread"]
    save([{"input_ids": [5, 9, 2], "text": PAGE}] * 3, path)
    assert not clean(path).notes


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_tokens_are_unread_unless_the_row_has_their_text(name, tmp_path):
    ids, path = [5, 9, 2], tmp_path / name
    for row, unread in [
        ({"input_ids": ids, "answer": "Paris"}, ["input_ids"]),
        ({"input_ids": ids, "system": PAGE}, ["input_ids"]),
        ({"prompt": PAGE, "prompt_ids": ids, "response_ids": ids}, ["response_ids"]),
        ({"prompt": PAGE, "response": OTHER, "input_ids": ids, "response_ids": ids}, []),
        ({"code": "f()", "docstring": PAGE, "docstring_tokens": PAGE.split()}, []),
        ({"messages": [ASKED], "completion_ids": ids}, []),
    ]:
        save([row] * 3, path)
        assert [*assert_as_read(path)[1].columns] == unread
    for row in ({"data": {"input_ids": ids}}, {"input_ids": "5 9 2"}):
        save([{**row, "origin": "web"}] * 3, path)
        with pytest.raises(InputError, match="token ids or tokens"):
            clean(path)


def test_paths_that_are_given_as_strings_get_no_pass(tmp_path):
    save([{"text": ITEM}], path := tmp_path / "my rows.jsonl")
    for paths in (["a.jsonl", "b/c.json.gz"], [str(path)], (str(tmp_path),), {"shards/*"}):
        with pytest.warns(GenxWarning, match="were read as texts"):
            assert "unread" in [note.kind for note in clean(paths).notes]
    assert not clean(["a.jsonl", "The rows are in b.jsonl"]).notes


def test_token_ids_in_a_turn_are_refused(refusal):
    assert "token ids" in refusal([says(5, 9, 2)], turns="all")


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize("columns", [["text"], ["prompt", "output"], ["riddle", "site"]])
def test_a_row_with_a_null_text_is_counted_and_kept(name, columns, tmp_path):
    texts = [None, ITEM, None, PAGE, None]
    rows = [{"id": text and text[:3], **dict.fromkeys(columns, text)} for text in texts]
    save(rows, path := tmp_path / name)
    assert assert_as_read(path)[1].null_rows == 3
    result = clean(path, tmp_path / f"clean-{name}")
    [note] = result.notes
    assert (note.kind, note[:21]) == ("caveat", "In 3 of the 5 rows of")
    kept = read_documents(result.output, turns="all")
    assert [document.text[:3] for document in kept] == ["", "", "The", ""]
    assert find_duplicates(path, wording_only=True).clean_rows == [0, 1, 2, 3, 4]


def test_a_corpus_of_nulls_gets_no_pass(tmp_path):
    table = pa.table({"text": pa.array([None] * 3, pa.string())})
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet")
    with pytest.raises(InputError, match="none of its 3 rows has a word"):
        clean(path)


def test_a_matcher_takes_nulls_and_rows_with_and_without_ids(matcher):
    rows = [{"id": "a", "text": ITEM}, {"text": None}, {"id": None, "text": ITEM}, None, {"id": 4}]
    assert matcher.keep(rows) == [False, True, False, True, True]
    assert matcher.keep(pd.DataFrame({"text": [float("nan"), ITEM]})) == [True, False]
    assert matcher.keep([{"id": 5, "score": 0.5}, {"source": ITEM}]) == [True, False]
    assert matcher.find({"messages": None}) == matcher.find(None) == []
