import json
import pickle
from dataclasses import astuple

import datasets
import pytest

from genx_metric import (
    GenxWarning,
    Index,
    InputError,
    LeakMatcher,
    decontaminate,
    find_contamination,
)
from genx_metric.detection.leaks.matcher import Matcher
from genx_metric.scan import running
from tests.leak_samples import COPY, GERMAN, ITEMS, VARIANT
from tests.support import made_up_texts

QUIZ = {"quiz": ITEMS}
ROWS = [COPY, VARIANT, GERMAN, *made_up_texts(5, seed=1)]
EXPECTED = {(2, VARIANT): "same", (7, GERMAN): "same"}


@pytest.fixture(scope="module")
def marks():
    """They clear a leak, raise a variant, and add a translation, which no stage proposes."""
    matcher = LeakMatcher(QUIZ, rephrased=False)
    assert [[k.grade for k in matcher.find(row)] for row in ROWS[:3]] == [["same"], ["variant"], []]
    return [
        matcher.override("quiz", 0, COPY, "none"),
        matcher.override("quiz", 2, VARIANT),
        matcher.override("quiz", 7, GERMAN),
    ]


def write_lines(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def clean(rows, against=QUIZ, output=None, **options):
    return decontaminate(rows, against, output, rephrased=False, **options)


def grades(result, rows):
    return {(leak.item_row, rows[leak.corpus_row]): leak.grade for leak in result.leaks}


def test_overrides_change_the_rows_the_counts_and_the_table(marks, tmp_path):
    other_week = marks[0] | {"row_hash": "0" * 16}
    confirmed = LeakMatcher(QUIZ, rephrased=False).override("quiz", 1, ROWS[3], "none")
    corpus = write_lines(tmp_path / "in.jsonl", [{"text": row} for row in ROWS])
    result = clean(corpus, output=tmp_path / "out.jsonl", overrides=[*marks, other_week, confirmed])
    assert grades(result, ROWS) == EXPECTED
    kept = [json.loads(line)["text"] for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert kept == [COPY, *ROWS[3:]]
    assert astuple(result.overrides) == (5, 4, 3, 0)
    assert [(k.graded_by, k.doubt, k.confidence) for k in result.leaks] == [("override", 0, 1)] * 2
    table = result.to_markdown()
    assert "| Overrides |" in table and "| quiz | 8 | 0 | 2 (25.00%) | 2 | 0 | 0 | 4 |" in table
    assert "4 of 5 overrides applied, and 3 changed GenX's grade." in table
    assert "verrides" not in clean(ROWS).to_markdown()
    result.to_html(tmp_path / "page.html")


def test_they_hold_on_other_shards_in_another_order_and_under_other_names(marks, tmp_path):
    rows = [*ROWS[::-1], GERMAN]
    for number in range(3):
        own = [{"id": f"r{number}", "content": row} for row in rows[3 * number :][:3]]
        write_lines(tmp_path / "shards" / f"{number}.jsonl", own)
    file = write_lines(tmp_path / "overrides.jsonl", marks[::-1])
    result = clean(tmp_path / "shards", {"renamed": ITEMS[::-1]}, overrides=file, workers=2)
    assert grades(result, rows) == {(5, VARIANT): "same", (0, GERMAN): "same"}
    assert (result.dropped_count, result.overrides.applied) == (3, 3)
    digests = {own.signature.split("|")[-1] for own in (result, clean(ROWS, overrides=marks))}
    assert len(digests) == 1 and clean(ROWS, overrides=marks[1:]).signature[-8:] not in min(digests)


def test_the_last_line_for_a_pair_wins_and_a_file_may_come_from_windows(marks, tmp_path):
    lines = [marks[0], marks[0] | {"grade": "variant", "note": "on second thoughts"}]
    text = "\r\n\r\n".join(map(json.dumps, lines))
    (file := tmp_path / "overrides.jsonl").write_text(text, "utf-8-sig")
    assert grades(clean([COPY], overrides=file), [COPY]) == {(0, COPY): "variant"}


@pytest.mark.slow
def test_a_pickled_matcher_keeps_them_when_their_file_is_gone(marks, tmp_path):
    file = write_lines(tmp_path / "overrides.jsonl", marks)
    matcher = LeakMatcher(QUIZ, rephrased=False, overrides=file)
    file.unlink()
    assert [leak.grade for leak in pickle.loads(pickle.dumps(matcher)).find(GERMAN)] == ["same"]
    kept = datasets.Dataset.from_dict({"text": ROWS}).filter(matcher.keep, batched=True, num_proc=2)
    assert list(kept["text"]) == [COPY, *ROWS[3:]]
    assert matcher.signature == clean(ROWS, overrides=marks).signature


@pytest.mark.slow
def test_worker_processes_find_an_added_row(marks, tmp_path, monkeypatch):
    kinds, map_steps = [], running.Executor.map_steps
    monkeypatch.setattr(running, "_WORTH_PROCESSES", 1)
    monkeypatch.setattr(running, "_slow_share", lambda task: 1)
    monkeypatch.setattr(
        running.Executor, "map_steps", lambda own, *a: kinds.append(own.kind) or map_steps(own, *a)
    )
    for number, row in enumerate(ROWS):
        write_lines(tmp_path / "shards" / f"{number}.jsonl", [{"text": row}])
    assert grades(clean(tmp_path / "shards", overrides=marks, workers=2), ROWS) == EXPECTED
    assert "processes" in kinds


@pytest.mark.parametrize(("before", "rescanned"), [(3, 500), (2, 1500)])
def test_a_resumed_scan_has_them_even_if_one_is_new(
    marks, tmp_path, monkeypatch, before, rescanned
):
    rows = [*ROWS, *made_up_texts(1500 - len(ROWS), seed=9)]
    for number in range(3):
        own = [{"text": row} for row in rows[500 * number :][:500]]
        write_lines(tmp_path / "shards" / f"{number}.jsonl", own)

    def stop(name, done, total):
        if name == "Scanning" and done > 0.8 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clean(tmp_path / "shards", overrides=marks[:before], workers=1, progress=stop)
    scanned, screen = [], Matcher.screen
    monkeypatch.setattr(Matcher, "screen", lambda own, b: scanned.append(len(b)) or screen(own, b))
    result = clean(tmp_path / "shards", overrides=marks, workers=1)
    assert (grades(result, rows), result.overrides.applied) == (EXPECTED, 3)
    assert sum(scanned) == rescanned


@pytest.mark.parametrize("how", ["scan", "exact", "index"])
def test_contamination_takes_the_same_overrides(marks, how, tmp_path):
    corpus, options = ROWS, {"encoder": "tfidf", "search": how, "cache": False}
    if how == "index":
        corpus, options = Index.build(ROWS, encoder="tfidf", turns="all"), {}
    found = find_contamination(ITEMS, corpus, overrides=marks, **options)
    assert {(o.row, ROWS[o.source_row]): o.grade for o in found.overlaps} == EXPECTED
    hashes = [(mark["item_hash"], mark["row_hash"]) for mark in marks[1:]]
    assert [(o.item_hash, o.row_hash) for o in found.overlaps] == hashes
    assert (found.clean_rows, found.overrides.applied) == ([0, 1, 3, 4, 5, 6], 3)
    assert found.report.scores["memorized_rate"] == found.same_rate == 0.25
    assert "override" in found.report.documents[7].reason
    found.report.to_html(tmp_path / "page.html")


@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_an_item_that_is_too_short_counts_as_judged_once_a_leak_of_it_is_added():
    items, rows = ["What is it?"], ["A riddle: What is it?", COPY]
    added = [LeakMatcher({"quiz": items}, rephrased=False).override("quiz", 0, rows[0])]
    result = clean(rows, {"quiz": items}, overrides=added)
    assert (result.benchmarks[0].same_rate, result.leaks[0].kind) == (1, "verbatim")
    assert result.report is not None
    found = find_contamination(items, rows, overrides=added, encoder="tfidf", cache=False)
    assert (found.same_rate, found.too_short_count) == (1, 0)


def test_the_hash_of_a_record_is_the_same_in_a_scan_as_for_one_row(tmp_path):
    turns = [("system", "Be brief."), ("user", GERMAN + " \ud83d &amp;"), ("assistant", "13")]
    chats = [
        {"messages": [{"role": role, "content": f"{text} {n}"} for role, text in turns]}
        for n in range(4)
    ]
    chats[3]["messages"][1]["content"] = " ".join(made_up_texts(60, seed=2))
    matcher = LeakMatcher(QUIZ, rephrased=False)
    added = [matcher.override("quiz", 7, chat, "variant") for chat in chats[1:]]
    result = clean(write_lines(tmp_path / "chats.jsonl", chats), overrides=added)
    assert [(leak.row, leak.grade) for leak in result.leaks] == [(n, "variant") for n in (1, 2, 3)]


def test_overrides_of_other_items_are_noted(marks):
    with pytest.warns(GenxWarning, match="overrides"):
        result = clean(ROWS, benchmark_columns={"quiz": "question"}, overrides=marks)
    assert "0 of 3 overrides applied." in result.summary


GOOD = {"item_hash": "a" * 16, "row_hash": "b" * 16, "grade": "same"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"item_hash": "aa', "is not JSON. Delete it"),
        ("[" * 100_000, "is not JSON"),
        ("[1]", "is not an object"),
        (json.dumps(GOOD | {"grade": "leak"}), "has the grade 'leak'. It needs \"same\""),
        (json.dumps(GOOD | {"grade": ["same"]}), "has the grade"),
        (json.dumps(GOOD | {"row_hash": 12}), "has the row_hash 12. It needs 16"),
        (json.dumps({"row_hash": "b" * 16, "grade": "none"}), "has no item_hash.*genx override"),
    ],
    ids=range(7),
)
def test_a_bad_line_names_its_number_and_the_remedy(tmp_path, line, message):
    (file := tmp_path / "overrides.jsonl").write_text(f"{json.dumps(GOOD)}\n\n{line}\n")
    with pytest.raises(InputError, match=f"overrides.jsonl, line 3 {message}"):
        clean(ROWS, overrides=file)


def test_what_is_no_overrides_is_refused_and_no_output_replaces_them(tmp_path):
    for given, message in [("none.jsonl", "Cannot read"), (GOOD, "a list of"), ([3], r"\[0\]")]:
        with pytest.raises(InputError, match=message):
            LeakMatcher(QUIZ, rephrased=False, overrides=given)
    file = write_lines(tmp_path / "overrides.jsonl", [GOOD])
    with pytest.raises(InputError, match="would overwrite"):
        clean(write_lines(tmp_path / "in.jsonl", [{"text": COPY}]), output=file, overrides=file)
    with pytest.raises(InputError, match="from 0 to 7"):
        LeakMatcher(QUIZ, rephrased=False).override("quiz", 8, COPY)


def test_an_item_keeps_its_hash_when_its_common_text_is_overlooked():
    footer = " Sent from the harbour office, where all enquiries are answered within ten days."
    rows = [COPY, *(row + footer for row in made_up_texts(12, seed=5))]
    items = [ITEMS[0]["question"] + footer]
    added = LeakMatcher({"quiz": items}, rephrased=False).override("quiz", 0, COPY, "variant")
    options = {"encoder": "tfidf", "cache": False, "ignore_common": True}
    [overlap] = find_contamination(items, rows, overrides=[added], **options).overlaps
    assert (overlap.grade, overlap.item_hash) == ("variant", added["item_hash"])
