"""Repeated flags, globs and pipes."""

import argparse
import gzip
import io
import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

from genx_metric.api import duplicates
from genx_metric.cli import _parser, arguments
from tests.cli.samples import CORPUS, FAST, PREDICTIONS

FRAME = pd.DataFrame({"mail": PREDICTIONS})
LINES = FRAME.to_json(orient="records", lines=True).encode()


@pytest.fixture
def shards(genx):
    Path("shards").mkdir()
    for number, texts in enumerate([CORPUS[:1], CORPUS[1:]]):
        Path(f"shards/{number}.txt").write_text("\n".join(texts), encoding="utf-8")


@pytest.fixture
def pipe_in(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def leaks(printed):
    return [(found["row"], found["source_row"]) for found in json.loads(printed.out)["overlaps"]]


@pytest.mark.parametrize(
    "corpus",
    ["shards/0.txt --corpus shards/1.txt", "shards/*.txt", "shards/0.txt shards/1.txt"],
)
def test_every_corpus_is_read(genx, shards, corpus):
    printed = genx(f"contamination out.txt --corpus {corpus} --encoder tfidf --json")
    assert leaks(printed) == [(0, 0), (2, 1)]


def test_no_flag_of_any_command_loses_a_repeated_value(capsys):
    parser = _parser()
    required = {"demo": [], "explore": [], "index": ["x", "-o", "1"], "cache": []}
    required |= {"decontaminate": ["x", "--against", "1"], "extract": ["x", "--corpus", "1"]}
    required |= {"impact": ["x", "--corpus", "1"], "benchmarks": []}
    required["override"] = ["x", "--overrides", "1", "--item", "1", "--row", "1"]
    (commands,) = parser._subparsers._group_actions
    for name, command in commands.choices.items():
        for action in command._actions:
            if not action.option_strings or action.nargs == 0 or action.dest == "secret_patterns":
                continue
            values = ["0.9", "0.8"] if action.dest == "confidence" else action.choices or "10"
            flag, (first, second) = action.option_strings[0], [*values][:2]
            others = required.get(name, ["x"])
            if (rival := flag.removesuffix("-id")) in others:
                others = others[: others.index(rival)] + others[others.index(rival) + 2 :]
            line = [name, *others, flag, first, flag]
            parser.parse_args([*line, first])
            try:
                value = getattr(parser.parse_args([*line, second]), action.dest)
            except SystemExit:
                assert "given twice" in capsys.readouterr().err
            else:
                assert value in ([first, second], f"{first},{second}"), (name, flag)


def test_secret_patterns_are_gathered_by_name(genx):
    flags = ["--secret-pattern", "a=x=1", "--secret-pattern", "b=y"]
    assert _parser().parse_args(["score", "x", *flags]).secret_patterns == {"a": "x=1", "b": "y"}
    assert "named 'a'" in genx("score x --secret-pattern a=x --secret-pattern a=y", 2).err


def test_repeated_metrics_are_each_taken_once():
    args = _parser().parse_args(["score", "x", "--metrics", "bleu,rouge", "--metrics", "bleu"])
    assert arguments.options(args) == {"metrics": ["bleu", "rouge"]}
    assert arguments.options(argparse.Namespace()) == {}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score --corpus shards/0.txt shards/1.txt out.txt", "Put a glob in quotes"),
        ("compare --corpus shards/0.txt shards/1.txt out.txt train.txt", "Put a glob in quotes"),
        ("score out.txt --references shards/0.txt shards/1.txt", "Put a glob in quotes"),
        ("compare out.txt train.txt --paired --no-paired", "given twice"),
        ("score out.txt --corpus shards/*.csv", "that matches 'shards/*.csv'"),
        ("score - --corpus -", "standard input is named twice"),
        ("score out.txt --corpus - --corpus /dev/stdin", "standard input is named twice"),
        ("score out.txt --corpus train.txt --corpus -", "Nothing came from standard input"),
        (f"score out.txt {FAST} --stdin-format csv", "is for - and for pipes"),
        ("score out.txt --corpus shards/*.txt --csv shards/1.txt", "would overwrite"),
        ("score out.txt --corpus train.txt shards/1.txt --csv shards/1.txt", "would overwrite"),
        ("score out.txt --corpus hf://shards --csv shards/1.txt", "inside shards"),
        ("dedupe shards/0.txt shards/1.txt -o shards", "in use here"),
        ("contamination *.txt --corpus shards/1.txt --clean shards", "in use here"),
        ("dedupe shards -o kept.csv", "or name a folder"),
    ],
)
def test_unclear_or_harmful_lines_are_refused(genx, shards, pipe_in, line, message):
    pipe_in(b"")
    assert message in genx(line, 2).err


@pytest.mark.slow
def test_compare_warns_that_the_files_after_the_corpus_are_models(genx, shards):
    printed = genx("compare --corpus train.txt shards/1.txt out.txt --encoder tfidf --json")
    assert list(json.loads(printed.out)["scores"]) == ["shards/1.txt", "out.txt"]
    assert "as predictions: shards/1.txt out.txt. Put a glob in quotes" in printed.err
    assert "glob" not in genx(f"compare shards/1.txt out.txt {FAST}").err


@pytest.mark.parametrize(
    ("data", "flags", "ending"),
    [
        ("\n".join(PREDICTIONS).encode(), "", "txt"),
        (LINES, "", "jsonl"),
        (gzip.compress(LINES), "", "jsonl.gz"),
        (FRAME.to_parquet(), "", "parquet"),
        (FRAME.to_csv(index=False).encode(), "--stdin-format csv --column mail", "csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_standard_input_is_read_and_cleaned(genx, pipe_in, data, flags, ending):
    pipe_in(data)
    line = f"contamination - {FAST} {flags} --json"
    assert leaks(genx(f"{line} --clean clean.{ending}")) == [(0, 0), (2, 1)]
    pipe_in(Path(f"clean.{ending}").read_bytes())
    assert "0 of 1 document" in genx(line.removesuffix("--json")).out


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="there is no process substitution")
def test_a_substituted_process_is_read_whole(genx):
    reader, writer = os.pipe()
    os.write(writer, Path("out.txt").read_bytes())
    os.close(writer)
    scores = json.loads(genx(f"compare out.txt /dev/fd/{reader} {FAST} --json").out)["scores"]
    os.close(reader)
    assert scores["out.txt"] == scores[f"/dev/fd/{reader}"]


def test_several_files_are_cleaned_into_a_folder(genx, pipe_in):
    pipe_in(gzip.compress(b"Nobody saw the comet."))
    genx("dedupe train.txt out.txt - -o kept --encoder tfidf")
    assert gzip.decompress(Path("kept/standard-input.txt.gz").read_bytes()).endswith(b"comet.")
    assert Path("kept/train.txt").read_bytes() == Path("train.txt").read_bytes()
    assert Path("kept/out.txt").read_text(encoding="utf-8") == PREDICTIONS[1] + "\n"


def test_an_input_that_changes_during_the_work_is_not_cleaned(genx, monkeypatch):
    def find_then_change(*given, find=duplicates.find_duplicates, **options):
        found = find(*given, **options)
        Path("out.txt").write_text("\n".join(reversed(PREDICTIONS)), encoding="utf-8")
        return found

    monkeypatch.setattr(duplicates, "find_duplicates", find_then_change)
    assert "out.txt has changed" in genx("dedupe out.txt -o kept.txt --encoder tfidf", 2).err
    assert not Path("kept.txt").exists()
