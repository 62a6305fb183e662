import csv
import gzip
import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from genx_metric import Report, analyze
from tests.cli.samples import CORPUS, FAST, HELD_OUT, PREDICTIONS


@pytest.mark.slow
def test_the_demo_shows_scores_meanings_alignments_and_real_generations(genx):
    out = genx("demo --html demo.html").out
    for part in ("80% of generations are memorized", "0 means copied", "^^^", "meteor", "epoch 7"):
        assert part in out
    page = Path("demo.html").read_text(encoding="utf-8")
    assert "epoch 1 of distilgpt2" in page and '"comparable":true' in page


@pytest.mark.slow
def test_json_is_one_object_with_the_librarys_scores(genx):
    report = analyze(PREDICTIONS, CORPUS, encoder="tfidf")
    expected = {"scores": report.scores, "signature": report.signature}
    out = genx(f"score out.txt {FAST} --json --save r.json --csv r.csv --html r.html").out
    found = json.loads(out)
    assert {key: found[key] for key in expected} == expected
    assert found["intervals"] == {name: list(ends) for name, ends in report.intervals.items()}
    assert (found["counts"]["judged"], found["counts"]["memorized"]) == (3, 2)
    assert (found["baseline"]["origin"], found["baseline"]["count"]) == ("corpus", 60)
    assert (found["notes"], found["decision"]) == ([], None)
    assert Report.load("r.json") == report
    assert len(pd.read_csv("r.csv")) == 3


def test_undefined_scores_are_null_and_the_warning_goes_to_standard_error(genx):
    Path("blank.txt").write_text("\n\n")
    printed = genx(f"score blank.txt {FAST} --json")
    assert json.loads(printed.out)["scores"]["distinctiveness"] is None
    assert printed.err.startswith("genx: warning: No prediction has a word")


def test_the_readable_output_aligns_the_most_copied_with_its_source(genx):
    Path("one.txt").write_text("Sixty goats escaped from a hillside farms near Innsbruck.")
    lines = genx(f"score one.txt {FAST}").out.splitlines()
    at = next(i for i, line in enumerate(lines) if line.startswith("  generated"))
    assert [line[:63] for line in lines[at : at + 3]] == [
        "  generated  Sixty goats escaped from a hillside farms near Inn",
        "  source     Forty goats escaped from a hillside farm  near Inn",
        "             ^^^^^                               ~~~~~         ",
    ]


def test_texts_and_ids_stay_text_in_the_terminal(genx):
    text = "[bold red]Goats[/] \x1b[2J\x9b0m ran :smile: \u202eoff \ud800 far over the hills."
    Path("odd.jsonl").write_text(json.dumps({"id": "[/x]\x1b]0;title\x07", "text": text}))
    for command in ("score", "contamination"):
        out = genx(f"{command} odd.jsonl --corpus odd.jsonl --encoder tfidf").out
        assert not set(out) & set("\x1b\x9b\x07\u202e\ud800")
        assert "[/x]\\x1b]0;title\\x07" in out


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.parquet", "t.json", "t.jsonl.gz"])
def test_a_saved_index_of_any_format_scores_as_the_texts_do(genx, name):
    frame = pd.DataFrame({"label": "x", "mail": CORPUS})
    if "json" in name:
        frame.to_json(name, orient="records", lines="jsonl" in name)
    elif "parquet" in name:
        frame.to_parquet(name)
    else:
        frame.to_csv(name, sep="\t" if "tsv" in name else ",", index=False)
    assert "60 documents" in genx(f"index {name} --column mail --output ix --encoder tfidf").out
    assert genx("score out.txt --corpus ix --json").out == genx(f"score out.txt {FAST} --json").out


@pytest.mark.slow
def test_a_data_set_is_read_with_its_split(genx):
    Path("data").mkdir()
    pd.DataFrame({"text": CORPUS}).to_parquet("data/train.parquet")
    pd.DataFrame({"text": PREDICTIONS}).to_parquet("data/test.parquet")
    out = genx("score hf://data@test --corpus hf://data@train --encoder tfidf --json").out
    assert out == genx(f"score out.txt {FAST} --json").out


def test_files_of_references_are_joined_and_need_no_corpus(genx):
    Path("r1.txt").write_text("\n".join([CORPUS[0], CORPUS[2], CORPUS[1] + " And more words."]))
    Path("r2.txt").write_text(f"\n{HELD_OUT[0]}\n\n")
    out = genx("score out.txt --references r1.txt --references r2.txt --metrics bleu,meteor --json")
    references = [CORPUS[0], [CORPUS[2], HELD_OUT[0]], CORPUS[1] + " And more words."]
    expected = analyze(PREDICTIONS, references=references, metrics=["bleu", "meteor"]).scores
    assert json.loads(out.out)["scores"] == expected


@pytest.mark.parametrize("command", ["score", "contamination"])
def test_fail_above_is_a_gate(genx, command):
    assert "above the limit" in genx(f"{command} out.txt {FAST} --fail-above 0.5", 1).err
    genx(f"{command} out.txt {FAST} --fail-above 70%")


def test_a_cleaned_split_keeps_its_columns_and_comes_out_clean(genx):
    rows = [["id", "text", "zip"], *([f"0{i}", t, "007"] for i, t in enumerate(PREDICTIONS))]
    with Path("test.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    found = json.loads(genx(f"contamination test.csv {FAST} --clean clean.csv --json").out)
    assert [(o["id"], o["source_id"]) for o in found["overlaps"]] == [("00", 0), ("02", 1)]
    with Path("clean.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [rows[0], rows[2]]
    assert "0 of 1 document" in genx(f"contamination clean.csv {FAST} --fail-above 0").out


def test_dedupe_lists_each_dropped_row_with_the_kept_one(genx):
    lines = [
        json.dumps({"id": f"d{i}", "text": t, "n": i})
        for i, t in enumerate([*CORPUS[:2], *PREDICTIONS])
    ]
    Path("all.jsonl").write_text("\n".join(lines) + "\n")
    out = genx("dedupe all.jsonl --output kept.jsonl.gz --encoder tfidf").out
    assert [line.split()[:4] for line in out.splitlines()[3:5]] == [
        ["2", "d2", "0", "d0"],
        ["4", "d4", "1", "d1"],
    ]
    kept = gzip.decompress(Path("kept.jsonl.gz").read_bytes()).decode().splitlines()
    assert kept == [lines[0], lines[1], lines[3]]


@pytest.mark.slow
def test_compare_takes_predictions_and_saved_reports(genx):
    Path("human.txt").write_text("\n".join(HELD_OUT), encoding="utf-8")
    genx(f"score train.txt {FAST} --save copier.json.gz")
    out = genx(f"compare human.txt copier.json.gz {FAST} --html both.html").out
    assert "<0.001" in out and "0.940 to 1.000" in out
    found = json.loads(genx(f"compare human.txt train.txt {FAST} --json").out)
    assert [scores["memorized_rate"] for scores in found["scores"].values()] == [0, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score out.txt", "Add --corpus"),
        (f"score missing.txt {FAST}", "no file or folder 'missing.txt'"),
        (f"score two.csv {FAST}", "--column"),
        ("score out.txt --corpus two.csv", "--corpus-column"),
        (f"score out.txt {FAST} --references train.txt", "3 predictions and 60"),
        (f"score out.txt {FAST} --references out.txt --references train.txt", "differ in their"),
        (f"score out.txt {FAST} --fail-above 5", "write 0.05 or 5%"),
        (f"score out.txt {FAST} --fail-above 0 --metrics diversity", "memorized_rate"),
        (f"score out.txt {FAST} --confidence 0.95", "such as --fail-above"),
        (f"score out.txt {FAST} --fail-above 0.1 --confidence 95", "write 0.95 or 95%"),
        (f"score out.txt {FAST} --fail-above 0.1 --confidence 0.05", "write 0.95 or 95%"),
        (f"score out.txt {FAST} --k 0", "1 or more"),
        (f"score out.txt {FAST} --save train.txt", "would overwrite"),
        (f"score out.txt {FAST} --html out.txt/a/r.html", "cannot write"),
        (f"score out.txt {FAST} --csv {'x' * 300}", "cannot write"),
        (f"score out.txt {FAST} --csv r --save r", "would overwrite"),
        ("index train.txt --output out.txt", "cannot write"),
        (f"contamination out.txt {FAST} --clean ./out.txt", "would overwrite"),
        (f"contamination out.txt {FAST} --clean train.txt", "would overwrite"),
        ("dedupe train.txt --output link.txt", "would overwrite"),
        ("index train.txt --output .", "holds other files"),
        (f"compare out.txt {FAST}", "two or more"),
        ("", "COMMAND"),
    ],
)
def test_bad_input_exits_with_2_names_the_remedy_and_changes_no_file(genx, line, message):
    Path("two.csv").write_text("left,right\na cat,a dog\n")
    Path("link.txt").symlink_to("train.txt")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = genx(line, 2)
    assert message in printed.err and not printed.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.slow
def test_a_long_build_shows_the_time_left_and_ctrl_c_leaves_no_index(tmp_path):
    texts = (f"{number} {CORPUS[number % 60]}".replace(".", ",") for number in range(10_000))
    (tmp_path / "big.txt").write_text("\n".join(texts), encoding="utf-8")
    command = [sys.executable, "-m", "genx_metric", "index", "big.txt", "--output", "ix"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        # A shell that runs the tests in the background has them ignore the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        seen = b""
        while b"/10000 [" not in seen.partition(b"Encoding")[2] or b"<" not in seen:
            seen += (more := process.stderr.read1())
            assert more, seen
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    # Only the hidden work stays, for the next run to go on from.
    assert [path.name for path in (tmp_path / "ix").iterdir() if path.name[0] != "."] == []


@pytest.mark.parametrize(
    "line",
    [
        "contamination out.txt --corpus docs --clean docs/a.txt",
        "score docs --corpus train.txt --save docs/new/r.json",
        "score out.txt --corpus docs --csv link.txt",
        "score out.txt --corpus docs --csv hard.txt",
        "score out.txt --corpus docs --save elsewhere.txt",
        "index docs -o docs/index",
    ],
)
def test_no_output_goes_inside_an_input_folder(genx, line):
    Path("docs").mkdir()
    Path("docs/a.txt").write_text("A cat.")
    Path("link.txt").symlink_to("docs/a.txt")
    Path("hard.txt").hardlink_to("docs/a.txt")
    Path("elsewhere.txt").write_text("A cat.")
    Path("docs/b.txt").symlink_to("../elsewhere.txt")
    assert "inside docs" in genx(f"{line} --encoder tfidf", 2).err
    assert [path.read_text() for path in Path("docs").iterdir()] == ["A cat."] * 2


def test_the_gate_refuses_blank_input_and_tests_the_rate_that_is_shown(genx):
    Path("blank.txt").write_text("\n\n")
    for command in ("score", "contamination"):
        assert "no rate to test" in genx(f"{command} blank.txt {FAST} --fail-above 1", 2).err
    Path("gaps.txt").write_text(f"{CORPUS[0]}\n\n\n{CORPUS[0]}\n", encoding="utf-8")
    out = genx(f"contamination gaps.txt {FAST} --fail-above 0.9", 1).out
    assert "2 of 2 documents (100.0%)" in out and "2 empty rows" in out
    out = genx("dedupe gaps.txt --encoder tfidf").out
    assert "1 of 2 documents (50.0%)" in out and "2 empty rows" in out


@pytest.mark.slow
def test_a_closed_pipe_is_not_a_failed_gate(genx):
    command = [sys.executable, "-m", "genx_metric", "dedupe", "out.txt", "--encoder", "tfidf"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 141


def test_contamination_reads_the_same_columns_in_the_corpus(genx):
    for name, texts in (("a.csv", PREDICTIONS), ("b.csv", CORPUS[:3])):
        pd.DataFrame({"key": list("xyz"), "body_x": texts, "body_y": "-"}).to_csv(name, index=False)
    line = "contamination a.csv --column body_x --id-column key --encoder tfidf --json --corpus"
    for corpus, sources in (("b.csv", ["x", "y"]), ("train.txt", [0, 1])):
        found = json.loads(genx(f"{line} {corpus}").out)
        assert [overlap["source_id"] for overlap in found["overlaps"]] == sources


@pytest.mark.slow
def test_saved_files_and_hub_names_in_the_wrong_place_are_named(genx):
    for _ in range(2):
        genx("index train.txt -o ix --encoder tfidf")
    genx("score out.txt --corpus ix --save r.json")
    genx("score out.txt --corpus ix --save r.json.gz")
    assert "ix is a saved GenX index" in genx("index ix -o other", 2).err
    assert "is a saved GenX report" in genx("score r.json.gz --corpus ix", 2).err
    assert "hf://owner/name@train" in genx("score out.txt --corpus owner/name", 2).err
    assert "do not apply: corpus, k" in genx("compare r.json r.json.gz --corpus ix -k 2").err
    assert not genx("compare r.json r.json.gz").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "search", "line"),
    [
        ("--search approximate", "approximate", "recall of 100.0%"),
        ("--sketch", "sketch", "sketch:"),
    ],
)
def test_an_index_keeps_its_way_of_searching_as_it_is_added_to(genx, flag, search, line):
    Path("first.txt").write_text("\n".join(CORPUS[1:4]), encoding="utf-8")
    assert line in genx(f"index first.txt -o ix {flag}").out
    assert "6 documents" in genx("index out.txt -o ix --add").out
    found = json.loads(genx("score out.txt --corpus ix --json").out)
    assert found["scores"]["distinctiveness"] == 0 and f"|search:{search}|" in found["signature"]
    assert f"|search:{search}|" in genx(f"score out.txt --corpus first.txt {flag} --json").out
    assert "Leave out --s" in genx(f"index out.txt -o ix --add {flag}", 2).err
    assert "no index in other" in genx("index out.txt -o other --add", 2).err


@pytest.mark.parametrize("flag", ["", "--json"])
def test_dedupe_says_once_that_a_false_alarm_rate_has_no_effect(genx, flag):
    line = f"dedupe out.txt --wording-only {flag}"
    assert genx(f"{line} --false-alarm-rate 0.05").err.count("rate` has no effect") == 1
    assert "alarm" not in genx(line).err
    assert "--false-alarm-rate RATE has no effect" in " ".join(genx("dedupe --help").out.split())
