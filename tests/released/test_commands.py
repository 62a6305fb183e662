"""The commands that score, index and screen, with their flags, JSON and exit statuses."""

import io
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import datasets
import pandas as pd
import pytest

from genx_metric import Index, Report, __version__, analyze
from tests.released.texts import (
    COPY,
    COPYING_SCORES,
    CORPUS,
    DECISION_FIELDS,
    DOCUMENT_COLUMNS,
    ECHOING,
    ESTIMATE_FIELDS,
    HUMAN,
    ODD_CORPUS,
    ODD_PREDICTIONS,
    OVERLAP_FIELDS,
    PREDICTIONS,
    PROMPTS,
    REFERENCE_SCORES,
    UNRELATED,
    is_page,
    signature_parts,
)

FAST = "--encoder tfidf"
LINES = {
    "demo": "demo",
    "score": "score out.txt --corpus train.txt",
    "compare": "compare out.txt human.txt --corpus train.txt",
    "contamination": "contamination out.txt --corpus train.txt",
    "dedupe": "dedupe twice.txt",
}
SCORE, COMPARE, CONTAMINATION, DEDUPE = (f"{line} {FAST}" for line in list(LINES.values())[1:])
ODD = (
    "--column said --id-column tag --corpus odd-train.csv --corpus-column mail "
    f"--corpus-id-column key {FAST}"
)


@pytest.fixture(autouse=True)
def files(own_folder):
    texts = {"train": CORPUS, "out": PREDICTIONS, "human": HUMAN, "twice": [*CORPUS, COPY]}
    for name, lines in {**texts, "echoing": ECHOING, "prompts": PROMPTS, "blank": ["..."]}.items():
        Path(f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))
    tables = {"train": ODD_CORPUS, "out": ODD_PREDICTIONS, "more": ODD_PREDICTIONS[::-1]}
    for name, rows in {**tables, "twice": [*ODD_CORPUS, {**ODD_CORPUS[1], "key": "b"}]}.items():
        pd.DataFrame(rows).to_csv(f"odd-{name}.csv", index=False)


@pytest.fixture
def settings(answer):
    return lambda line: signature_parts(answer(line)["signature"])


def test_version_and_help_are_printed(genx):
    assert genx("--version").out.strip() == f"genx {__version__}"
    for flag in ("-h", "--help"):
        commands = [*LINES, "index", "explore", "cache", "decontaminate", "extract"]
        listing = genx(flag).out
        assert all(command in listing for command in commands)
        assert all(f"genx {command}" in genx(f"{command} {flag}").out for command in commands)


@pytest.mark.slow
@pytest.mark.parametrize("command", LINES)
def test_a_command_prints_its_findings(genx, command):
    printed = genx(f"{LINES[command]} {FAST}").out
    assert ("1 of " if command in ("contamination", "dedupe") else "memorized") in printed


@pytest.mark.slow
@pytest.mark.parametrize("command", LINES)
def test_the_flags_for_indexing_work_in_each_command(settings, command, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", str(Path("cache").resolve()))
    flags = f"{FAST} --language de --device cpu --search exact --quiet --no-cache"
    parts = settings(f"{LINES[command]} {flags}")
    assert (parts["language"], parts["search"]) == ("de", "exact")
    assert "tfidf" in parts["encoder"]
    assert not any(path.is_file() for path in Path("cache").rglob("*"))


@pytest.mark.slow
@pytest.mark.parametrize("command", list(LINES)[1:])
@pytest.mark.parametrize("search", ["auto", "exact", "approximate"])
def test_search_overrules_the_indexs_own(settings, command, search, approximate_index):
    line = f"{LINES[command].rpartition(' ')[0]} '{approximate_index}' --search {search}"
    assert settings(line)["search"] == search.replace("auto", "approximate")


@pytest.mark.parametrize("command", ["score", "compare", "contamination"])
def test_sketch_makes_a_sketch(settings, command):
    assert settings(f"{LINES[command]} --sketch")["search"] == "sketch"


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--search auto --sketch", "--search approximate"])
def test_the_demo_takes_them_too_and_tfidf_is_always_exact(settings, flags):
    assert settings(f"demo {FAST} {flags}")["search"] == "exact"


@pytest.mark.parametrize("line", [SCORE, COMPARE, CONTAMINATION, DEDUPE])
def test_the_flags_for_matching_reach_the_signature(settings, line):
    parts = settings(f"{line} --min-span 5 --ignore-common")
    assert (parts["min_span"], parts["ignore_common"]) == ("5", "True")


@pytest.mark.slow
@pytest.mark.parametrize("line", [SCORE, COMPARE])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--k 3 --ties first --partial paper", {"k": "3", "ties": "first", "partial": "paper"}),
        ("-k 4 --ties cover --partial strict", {"k": "4", "ties": "cover", "partial": "strict"}),
        (
            "--tie-tolerance 0.01 --baseline human.txt",
            {"tie_tolerance": "0.01", "baseline": "given"},
        ),
        ("--references out.txt --style huggingface --bleu-tokenizer zh", {"bleu_tokenizer": "zh"}),
        ("--references out.txt --style coco --metrics bleu,rouge", {"style": "coco"}),
    ],
)
def test_the_flags_for_scoring_reach_the_signature(settings, line, flags, expected):
    assert settings(f"{line} {flags}").items() >= expected.items()


@pytest.mark.slow
def test_the_demo_writes_its_files(answer):
    scores = answer(f"demo {FAST} --html demo.html --save demo.json")["scores"]
    assert scores.keys() >= COPYING_SCORES | REFERENCE_SCORES
    assert Report.load("demo.json").scores == scores
    assert is_page(Path("demo.html"))


def test_score_reads_columns_and_writes_its_files(answer):
    printed = answer(f"score odd-out.csv {ODD} --html r.html --save r.json --csv r.csv")
    report = Report.load("r.json")
    assert (printed["scores"], printed["signature"]) == (report.scores, report.signature)
    assert printed["scores"].keys() >= COPYING_SCORES
    assert [(d.id, d.source_id) for d in report.documents] == [("a", None), ("b", "tide")]
    assert set(pd.read_csv("r.csv")) >= DOCUMENT_COLUMNS
    assert is_page(Path("r.html"))


def test_score_takes_prompts_off_and_joins_references_without_a_corpus(answer):
    line = "score echoing.txt --prompts prompts.txt --references human.txt --references out.txt"
    assert answer(f"{line} --metrics bleu,rouge1")["scores"] == {"bleu": 1, "rouge1": 1}


def test_top_is_the_number_of_copies_shown(genx):
    assert "herring" in genx(f"{SCORE} --top 1").out
    assert len(genx(f"{SCORE} --top 0").out) < len(genx(f"{SCORE} --top 1").out)


def test_an_undefined_score_is_null(answer):
    assert answer(f"score blank.txt --corpus train.txt {FAST}")["scores"]["diversity"] is None


def test_a_data_set_is_named_with_its_configuration_and_split(answer, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    Path("owner/name").mkdir(parents=True)
    pd.DataFrame({"text": CORPUS}).to_parquet("owner/name/train.parquet")
    pd.DataFrame({"text": PREDICTIONS}).to_parquet("owner/name/test.parquet")
    line = f"score hf://owner/name@test --corpus hf://owner/name:default@train {FAST}"
    assert answer(line)["scores"] == answer(SCORE)["scores"]


def test_index_builds_and_adds(genx, answer):
    flags = "--column mail --id-column key --language de --device cpu --search exact --quiet"
    genx(f"index odd-train.csv --output index {FAST} {flags}")
    genx("index odd-out.csv -o index --add --column said --id-column tag")
    report = analyze([UNRELATED, CORPUS[0]], "index")
    assert [document.source_id for document in report.documents] == ["a", "comet"]
    assert signature_parts(report.signature)["language"] == "de"
    assert answer("score out.txt --corpus index")["scores"]["memorized_rate"] == 1


@pytest.mark.parametrize(
    ("flag", "search"),
    [("--search auto", "exact"), ("--search approximate", "approximate"), ("--sketch", "sketch")],
)
def test_index_chooses_its_search(genx, flag, search):
    genx(f"index train.txt -o index {flag}")
    assert Index.load("index").search == search


def test_index_refuses_a_malformed_address_for_ray(genx):
    error = genx(f"index train.txt -o index {FAST} --ray 'no address'", status=2).err
    assert "no address" in error and "Ray" in error


@pytest.mark.slow
def test_compare_gives_scores_by_model_and_estimates(answer):
    printed = answer(f"compare odd-out.csv odd-more.csv {ODD} --html both.html")
    rates = {name: scores["memorized_rate"] for name, scores in printed["scores"].items()}
    assert rates == {"odd-out.csv": 0.5, "odd-more.csv": 0.5}
    assert {estimate["score"] for estimate in printed["estimates"]} >= COPYING_SCORES
    assert all(estimate.keys() >= ESTIMATE_FIELDS for estimate in printed["estimates"])
    assert is_page(Path("both.html"))


@pytest.mark.parametrize(
    ("flags", "paired"),
    [
        ("", False),
        ("--paired", True),
        ("--prompts prompts.txt", True),
        ("--prompts prompts.txt --prompts prompts.txt", True),
        ("--prompts prompts.txt --no-paired", False),
    ],
)
def test_compare_pairs_by_prompts_or_as_told(answer, flags, paired):
    assert any(e["paired"] for e in answer(f"{COMPARE} {flags}")["estimates"]) is paired


@pytest.mark.slow
def test_compare_takes_saved_reports(answer):
    scores = {name: answer(f"{SCORE} --save {name}")["scores"] for name in ("a.json", "b.json.gz")}
    assert answer("compare a.json b.json.gz")["scores"] == scores


def overlaps(printed):
    assert all(overlap.keys() >= OVERLAP_FIELDS for overlap in printed["overlaps"])
    return [(o["row"], o["id"], o["source_row"], o["source_id"]) for o in printed["overlaps"]]


def test_contamination_lists_overlaps_and_writes_the_other_rows(answer):
    printed = answer(f"contamination odd-out.csv {ODD} --clean c.csv --html r.html --save r.json")
    assert overlaps(printed) == [(1, "b", 1, "tide")]
    assert printed["scores"].keys() >= COPYING_SCORES
    assert pd.read_csv("c.csv").to_dict("records") == ODD_PREDICTIONS[:1]
    assert Report.load("r.json").scores["memorized_rate"] == 0.5
    assert is_page(Path("r.html"))


@pytest.mark.parametrize("flag", ["--output", "-o"])
def test_dedupe_lists_overlaps_and_writes_the_kept_rows(answer, flag):
    printed = answer(f"dedupe odd-twice.csv --column mail --id-column key {FAST} {flag} kept.csv")
    assert overlaps(printed) == [(4, "b", 1, "tide")]
    assert printed["scores"]["duplicate_rate"] == 0.2
    assert Path("kept.csv").read_bytes() == Path("odd-train.csv").read_bytes()


@pytest.mark.parametrize("line", [SCORE, CONTAMINATION])
def test_the_status_is_1_above_the_limit(genx, line):
    genx(f"{line} --fail-above 0.5", status=0)
    genx(f"{line} --fail-above 0.49", status=1)
    genx(f"{line} --fail-above 49%", status=1)


@pytest.mark.parametrize(
    "line",
    [
        f"score absent.txt --corpus train.txt {FAST}",
        f"score blank.txt --corpus train.txt {FAST} --fail-above 0.5",
        f"{SCORE} --no-such-flag",
        f"{CONTAMINATION} --clean out.txt",
    ],
)
def test_the_status_is_2_for_bad_input(genx, line):
    assert "error" in genx(line, status=2).err


@pytest.mark.parametrize("line", [SCORE, CONTAMINATION])
@pytest.mark.parametrize(
    ("limit", "outcome", "status"), [(0.99, "pass", 0), (0.01, "fail", 1), (0.5, "inconclusive", 3)]
)
def test_with_confidence_the_status_is_the_decisions(genx, line, limit, outcome, status):
    printed = json.loads(genx(f"{line} --fail-above {limit} --confidence 0.9 --json", status).out)
    decision = printed["decision"]
    assert decision.keys() >= DECISION_FIELDS
    assert (decision["outcome"], decision["confidence"]) == (outcome, 0.9)


@pytest.mark.slow
def test_the_json_of_scores_has_counts_intervals_and_the_baseline(answer):
    printed = answer(f"{SCORE} --baseline human.txt")
    counts = {"predictions": 2, "empty": 0, "judged": 2, "distinct": 2, "memorized": 1}
    assert printed["counts"].items() >= {**counts, "distinct_memorized": 1}.items()
    assert (printed["counts"]["with_secrets"], printed["decision"]) == (0, None)
    assert printed["intervals"]["memorized_rate"] == pytest.approx([0.0945, 0.9055], abs=1e-3)
    assert printed["baseline"].keys() >= {"scores", "cutoffs"}
    assert (printed["baseline"]["origin"], printed["baseline"]["count"]) == ("given", 2)
    assert isinstance(printed["notes"], list)
    assert answer(f"demo {FAST}").keys() >= printed.keys()
    compared = answer(COMPARE)
    assert compared["counts"]["out.txt"].items() >= counts.items()
    assert compared["notes"].keys() == {"out.txt", "human.txt"}


def test_the_json_of_screenings_has_short_rows_and_notes(answer):
    shared = {"too_short_count": 0, "too_short_rows": []}
    leaks, repeats = answer(CONTAMINATION), answer(f"{DEDUPE} --wording-only")
    for printed in (leaks, repeats):
        assert printed.items() >= shared.items() and isinstance(printed["notes"], list)
        assert [(o["kind"], o["source_field"]) for o in printed["overlaps"]] == [("verbatim", None)]
    assert (leaks["counts"]["memorized"], leaks["decision"]) == (1, None)
    assert "memorized_rate" in leaks["intervals"]


@pytest.mark.slow
def test_later_flags_reach_the_signature(settings):
    flags = "--text-type prose --false-alarm-rate 0.05 --reasoning drop --turns all"
    parts = settings(f"{SCORE} {flags} --inputs human.txt --references out.txt --use-stemmer")
    expected = {"text_type": "prose", "false_alarm_rate": "0.05", "reasoning": "drop"}
    assert parts.items() >= {**expected, "inputs": "8", "use_stemmer": "True"}.items()
    assert settings(f"{SCORE} --search scan --workers 1")["search"] == "scan"


def test_dedupe_still_takes_a_false_alarm_rate(answer):
    assert answer(f"{DEDUPE} --false-alarm-rate 0.05")["scores"]["duplicate_rate"] == 0.2


def test_a_corpus_is_several_files_a_glob_or_standard_input(answer, monkeypatch):
    def rate(line):
        return answer(f"score {line} {FAST}")["scores"]["memorized_rate"]

    assert rate("out.txt --corpus human.txt --corpus train.txt") == 0.5
    assert rate("out.txt --corpus 'tr*.txt'") == 0.5
    piped = io.TextIOWrapper(io.BytesIO(json.dumps({"text": COPY}).encode()))
    monkeypatch.setattr(sys, "stdin", piped)
    assert rate("- --stdin-format jsonl --corpus train.txt") == 1


@pytest.mark.slow
@pytest.mark.parametrize("line", [SCORE, COMPARE, CONTAMINATION])
def test_a_redacted_page_quotes_nothing(genx, line):
    genx(f"{line} --html page.html --redact")
    assert is_page(Path("page.html")) and "herring" not in Path("page.html").read_text("utf-8")


def test_the_cache_is_listed_pruned_and_cleared(genx, answer, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", folder := str(Path("cache").resolve()))
    monkeypatch.setenv("GENX_CACHE_SIZE", "500MB")
    for count in (2, 4, 5):
        Path("own.txt").write_text("".join(f"Only this has line {n}.\n" for n in range(count)))
        genx(f"score out.txt --corpus own.txt {FAST}")
    listed = answer("cache")
    assert (listed["folder"], listed["byte_limit"], listed["removed"]) == (folder, 500 * 10**6, [])
    assert sorted(entry["document_count"] for entry in listed["entries"]) == [2, 4, 5]
    first = listed["entries"][0]
    assert first["byte_count"] > 0 and first["last_used"] and "tfidf" in first["encoder"]
    assert "3 entries" in genx("cache").out
    assert answer(f"cache --clear {first['key'][:8]}")["removed"] == [first["key"]]
    assert len(answer("cache --prune 1GB")["entries"]) == 2
    assert answer("cache --clear")["entries"] == []


def test_the_status_is_70_for_a_fault_of_its_own(genx, monkeypatch):
    def fail(text):
        raise ZeroDivisionError

    monkeypatch.setattr(sys.stdout, "write", fail)
    assert "Traceback" in genx(f"{SCORE} --json", status=70).err


def test_the_status_is_130_after_ctrl_c(genx, monkeypatch):
    def interrupt(text):
        raise KeyboardInterrupt

    monkeypatch.setattr(sys.stdout, "write", interrupt)
    genx(f"{SCORE} --json", status=130)


@pytest.mark.slow
def test_the_installed_command_gives_141_when_its_pipe_is_closed():
    command = shutil.which("genx", path=sysconfig.get_path("scripts"))
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        done = subprocess.run([command, *SCORE.split(), "--json"], stdout=pipe, timeout=300)
    assert done.returncode == 141
