"""Benchmarks by name and in suites, from a server in the Hub's place. Items are model-written."""

import json
import pickle
from pathlib import Path

import datasets
import pandas as pd
import pytest

from genx_metric import LeakMatcher, decontaminate, find_contamination
from genx_metric.api.benchmark_list import benchmark_sources
from genx_metric.api.benchmarks import read_benchmarks
from genx_metric.detection.leaks.items import segments
from genx_metric.errors import GenxWarning, InputError
from genx_metric.inputs.catalogue import catalogue
from tests.hub import TOKEN, serving_hub
from tests.support import ROOT

TANK = "A cistern holds 640 litres and loses 16 litres an hour through a crack. When is it empty?"
BEES = "Odile keeps 14 hives, and each gives 23 jars of heather honey. How many jars can she sell?"
FERRY = "Eine Fähre bringt stündlich 37 Fahrräder zur Insel. Wie viele bringt sie in neun Stunden?"
STORY = (
    "The lighthouse keeper rowed to the mainland at dawn, bought paraffin and oranges, and was "
    "seen arguing with the harbour master about an unpaid mooring fee before the storm came in."
)
WRONG = (
    "The precipitate dissolves again because the excess ammonia binds the copper ions in a deep "
    "blue tetraammine complex that stays in solution at room temperature for several days."
)
RUN = "decontaminate rows.txt --wording-only --quiet --no-cache"


def sums(*questions):
    return [{"question": question, "answer": "#### 40"} for question in questions]


@pytest.fixture
def hub(genx, monkeypatch, tmp_path_factory):
    Path("rows.txt").write_text(f"{TANK}\nThe boats came in at noon.\n{BEES}\n{FERRY}\n", "utf-8")
    with serving_hub(monkeypatch, tmp_path_factory.mktemp("hub")) as server:
        server.first = server.push(
            "openai/gsm8k", {"main": {"train": sums(BEES), "test": sums(TANK)}}
        )
        yield server


@pytest.fixture
def found(genx):
    return lambda flags: json.loads(genx(f"{RUN} {flags} --json").out)


def leaks(result):
    return [(leak["benchmark"], leak["item_id"], leak["row"]) for leak in result["leaks"]]


def items(against):
    [read] = read_benchmarks(benchmark_sources(against, {}), decode=True).values()
    return read.documents


def parts(item):
    return [(segment.role.name.lower(), segment.text) for segment in segments(item)]


def test_the_command_lists_the_catalogue(genx):
    lines = genx("benchmarks").out.splitlines()
    assert [line.split()[0] for line in lines[1 : 1 + len(catalogue())]] == list(catalogue())
    listed = {own["name"]: own for own in json.loads(genx("benchmarks --json").out)["benchmarks"]}
    assert listed["arc_easy"]["options"] == ["choices.text"] and listed["gpqa"]["gated"]


def test_a_name_reads_the_test_split_and_records_its_revision(genx, hub, found):
    result = found("--against gsm8k")
    assert leaks(result) == [("gsm8k", 0, 0)]
    [on_the_german_row] = result["notes"]
    assert "--translated" in on_the_german_row
    origin = {
        "dataset": "openai/gsm8k",
        "configs": ["main"],
        "split": "test",
        "revision": hub.first,
    }
    assert result["benchmarks"][0]["origin"] == origin
    assert not any("/resolve/" in path and "train" in path for path in hub.requests)
    assert (
        f"openai/gsm8k (main, test) at revision {hub.first[:12]}"
        in genx(f"{RUN} --against gsm8k").out
    )


def test_an_item_has_one_hash_by_name_by_address_and_in_a_file(hub, found):
    pd.DataFrame(sums(TANK)).to_csv("copy.csv", index=False)
    result = found("--against a=GSM8K --against b=hf://openai/gsm8k:main@test --against copy.csv")
    assert len(result["leaks"]) == 3 and len({own["item_hash"] for own in result["leaks"]}) == 1
    revisions = [own["origin"] and own["origin"]["revision"] for own in result["benchmarks"]]
    assert revisions == [hub.first, hub.first, None]


def test_python_takes_names_too(hub):
    Path("suite.toml").write_text('against = ["gsm8k"]')
    for against in ("gsm8k", ["gsm8k"], {"gsm8k": "gsm8k#question"}, Path("suite.toml")):
        [own] = decontaminate([BEES, TANK], against, rephrased=False, progress=False).benchmarks
        assert (own.name, own.same_row_count, own.origin.revision) == ("gsm8k", 1, hub.first)
    matcher = pickle.loads(pickle.dumps(LeakMatcher(["gsm8k"], rephrased=False)))
    assert matcher.keep([BEES, TANK]) == [True, False]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:A corpus of one document")
def test_a_test_set_goes_by_name_and_is_cleaned_as_its_own_rows(hub, genx):
    result = find_contamination(
        "gsm8k", pd.DataFrame({"own": [TANK]}), column="own", encoder="tfidf"
    )
    assert (result.same_items, result.origin.revision) == (1, hub.first)
    rows = {"de": FERRY, "en": STORY}
    configs = catalogue()["mgsm"].configs
    tests = {
        own: {"test": [{"question": rows.get(own, TANK), "answer_number": 7}]} for own in configs
    }
    commit = hub.push("juletxara/mgsm", tests)
    line = "contamination mgsm --corpus rows.txt --encoder tfidf --clean clean.jsonl --json"
    assert json.loads(genx(line).out)["origin"]["revision"] == commit
    assert json.loads(Path("clean.jsonl").read_text()) == {"question": STORY, "answer_number": 7}
    genx(line.replace("clean.jsonl", "clean"))
    counts = [len(pd.read_parquet(path)) for path in sorted(Path("clean").rglob("*.parquet"))]
    assert counts == [own == "en" for own in configs]


def test_a_file_of_that_name_wins(hub, found):
    Path("gsm8k").write_text(BEES)
    result = found("--against gsm8k")
    assert leaks(result) == [("gsm8k", 0, 2)] and result["benchmarks"][0]["origin"] is None
    assert items({"mine": "gsm8k"})[0].text == BEES and not hub.requests


def test_a_new_commit_is_read_unless_a_suite_pins_the_old(hub, found, genx):
    found("--against gsm8k")
    second = hub.push("openai/gsm8k", {"main": {"test": sums(BEES)}})
    Path("suite.toml").write_text(f'[gsm8k]\nrevision = "{hub.first}"')
    result = found("--against new=gsm8k --suite suite.toml")
    assert leaks(result) == [("gsm8k", 0, 0), ("new", 0, 2)]
    assert [own["origin"]["revision"] for own in result["benchmarks"]] == [hub.first, second]
    Path("suite.toml").write_text('[gsm8k]\nrevision = "v9"')
    assert "'v9' doesn't exist" in genx(f"{RUN} --suite suite.toml", 2).err


def test_what_was_downloaded_is_read_without_the_hub(hub, genx, found, monkeypatch):
    online = found("--against gsm8k")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    hub.requests.clear()
    offline = genx(f"{RUN} --against gsm8k --json")
    assert json.loads(offline.out) == online and "last downloaded" in offline.err
    assert "your connection" in genx(f"{RUN} --against mbpp", 2).err and not hub.requests


def test_every_configuration_is_read_unless_one_is_named(hub, found, genx):
    rows = {"de": FERRY, "en": TANK}
    test = lambda config: [{"question": rows.get(config, STORY), "answer_number": 7}]  # noqa: E731
    hub.push("juletxara/mgsm", {own: {"test": test(own)} for own in catalogue()["mgsm"].configs})
    result = found("--against mgsm --against mgsm:de")
    assert leaks(result) == [("mgsm", "en/0", 0), ("mgsm", "de/0", 3), ("mgsm:de", 0, 3)]
    assert [own["items"] for own in result["benchmarks"]] == [11, 1]
    assert "'bn', 'de'" in genx(f"{RUN} --against mgsm:xx", 2).err


@pytest.mark.parametrize(
    ("name", "row", "ending", "expected"),
    [
        (
            "arc_easy",
            {"question": TANK, "choices": {"text": ["Soon", "Never"], "label": ["A", "B"]}}
            | {"answerKey": "B"},
            "parquet",
            [("question", TANK), ("option", "Soon"), ("option", "Never")],
        ),
        (
            "mmlu",
            {"question": TANK, "subject": "physics", "choices": ["4", "40"], "answer": 1},
            "parquet",
            [("question", TANK), ("option", "4"), ("option", "40")],
        ),
        (
            "mmmlu:DE_DE",
            {"Question": FERRY, "A": "None", "B": "007", "C": "[1, 2]", "D": "333", "Answer": "D"},
            "csv",
            [("question", FERRY), *(("option", own) for own in ("None", "007", "[1, 2]", "333"))],
        ),
        (
            "musr",
            {"narrative": STORY, "question": "Who lied?", "choices": "['Ada', 'Bo']"},
            "csv",
            [("passage", STORY), ("question", "Who lied?"), ("option", "Ada"), ("option", "Bo")],
        ),
        (
            "bbh:snarks",
            {"input": "Which is sarcastic?\n(A) Lovely sleet\n(B) Cold sleet", "target": "(A)"},
            "parquet",
            [
                ("question", "Which is sarcastic?"),
                ("option", "Lovely sleet"),
                ("option", "Cold sleet"),
            ],
        ),
        (
            "hellaswag",
            {"ctx": STORY, "ctx_a": STORY, "endings": ["He paid.", "He flew."], "label": "0"},
            "parquet",
            [("question", STORY), ("option", "He paid."), ("option", "He flew.")],
        ),
        (
            "mbpp",
            {"text": BEES, "code": "x = 14 * 23", "test_list": ["assert x"], "task_id": 11},
            "parquet",
            [("question", BEES), ("answer", "assert x"), ("answer", "x = 14 * 23")],
        ),
        ("mt_bench", {"prompt": [TANK, BEES]}, "parquet", [("question", TANK), ("turn", BEES)]),
    ],
)
def test_an_item_is_taken_apart_as_its_entry_says(hub, name, row, ending, expected):
    entry = benchmark_sources(name, {})[name].entry
    splits = {split: [row] for split in entry.split.split("+")}
    hub.push(entry.dataset, dict.fromkeys(entry.configs or ["default"], splits), ending)
    read = items(name)
    assert [[(role, text.strip()) for role, text in parts(own)] for own in read] == [
        expected
    ] * len(splits)
    assert len({own.id for own in read}) == len(splits)


def test_a_gated_data_set_asks_for_a_login_and_its_wrong_answers_leak_nothing(
    hub, genx, found, monkeypatch
):
    row = {"Question": TANK, "Correct Answer": "After 40 hours", "Explanation": "Divide 640 by 16."}
    row |= {f"Incorrect Answer {n}": own for n, own in enumerate([WRONG, "Never", "At once"], 1)}
    row |= {"Pre-Revision Question": BEES}
    hub.push("Idavidrein/gpqa", {"gpqa_diamond": {"train": [row]}}, "csv")
    hub.gated.add("Idavidrein/gpqa")
    error = genx(f"{RUN} --against gpqa_diamond", 2).err
    assert "is gated. Accept its terms" in error and "hf auth login" in error
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    Path("rows.txt").write_text(f"{WRONG}\n{BEES}\n{TANK}")
    assert leaks(found("--against gpqa_diamond")) == [("gpqa_diamond", 0, 2)]


def test_a_loading_script_is_named_as_the_cause(hub, genx):
    hub.push("someone/old", {}, **{"old.py": "raise SystemExit"})
    assert "needs a loading script" in genx(f"{RUN} --against hf://someone/old@test", 2).err


def test_a_field_that_the_data_set_lacks_is_never_passed_over(hub):
    hub.push("openai/gsm8k", {"main": {"test": [{"question": TANK}]}})
    with pytest.warns(GenxWarning, match="'answer', so those answers were not looked for"):
        result = decontaminate([BEES], "gsm8k", rephrased=False, progress=False)
    assert result.describe().outcome == "inconclusive"
    hub.push("openai/gsm8k", {"main": {"test": [{"problem": TANK, "answer": "40"}]}})
    with pytest.raises(InputError, match=r"no field 'question'\. Its columns are 'problem'"):
        items("gsm8k")


def test_an_unknown_name_gets_a_suggestion_before_any_download(hub, genx):
    assert "Did you mean mbpp?" in genx(f"{RUN} --against gsm8k --against mbbp", 2).err
    assert "--against gsm8k" in genx(RUN, 2).err and not hub.requests
    with pytest.raises(InputError, match="Did you mean gsm8k"):
        LeakMatcher({"sums": "gsm8"})


def test_a_suite_lists_names_files_and_entries_of_its_own(hub, genx, found):
    Path("evals").mkdir()
    pd.DataFrame(sums(BEES)).to_csv("evals/quiz.csv", index=False)
    pd.DataFrame([{"a": "Ja", "b": "Nein", "story": FERRY}]).to_csv("evals/odd.csv", index=False)
    hub.push("someone/exam", {"default": {"dev": [{"label": BEES, "text": TANK}]}})
    Path("evals/suite.toml").write_text("""
        against = ["gsm8k", "ours=quiz.csv#question"]
        [odd]
        path = "odd.csv"
        question = "story"
        options = ["a", "b"]
        [exam]
        dataset = "someone/exam"
        question = "label"
    """)
    result = found("--suite evals/suite.toml --against gsm8k")
    assert leaks(result) == [("gsm8k", 0, 0), ("ours", 0, 2), ("exam", 0, 2), ("odd", 0, 3)]
    assert result["benchmarks"][2]["fields"]["options"] == ["a", "b"]
    for file in ("suite.toml", "odd.csv"):
        assert "overwrite" in genx(f"{RUN} --suite evals/suite.toml --leaks evals/{file}", 2).err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "lists no benchmark"),
        ("against = [gsm8k]", "line 1, column 12"),
        ('against = "gsm8k"', "must be a list"),
        ('benchmarks = ["gsm8k"]', 'against = ["gsm8k"]'),
        ("[gms8k]", "Did you mean gsm8k"),
        ('[gsm8k]\nsplitt = "test"', "has the key 'splitt'"),
        ("[gsm8k]\nsplit = 3", "$.split"),
        ('[ours]\npath = "out.txt"\nsplit = "test"', "The path of [ours]"),
        ('[ours]\npath = "out.txt"\nanswer = "a"', "no question"),
        ('[ours]\npath = "out.txt"\nquestion = "a"', "plain text"),
        ('against = ["gsm8k"]\n[gsm8k]\nsplit = "train"', "Two benchmarks are named gsm8k"),
    ],
)
def test_a_bad_suite_is_refused_with_its_fault(genx, content, message):
    Path("suite.toml").write_text(content)
    assert message in genx("decontaminate train.txt --wording-only --suite suite.toml", 2).err


def log_of(task):
    [path] = (ROOT / "tests/samples/eval_logs/lm_eval").rglob(f"samples_{task}_*.jsonl")
    return path, [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("columns", ["", "#question", "#doc.question", "#doc.question,target"])
def test_a_logs_items_count_once_and_its_few_shot_examples_never(genx, found, columns):
    path, rows = log_of("sums")
    questions = [*dict.fromkeys(row["doc"]["question"] for row in rows)]
    example = rows[0]["arguments"]["gen_args_0"]["arg_0"].partition("\n\n")[0].replace("\n", " ")
    assert len(rows) == 2 * len(questions) and not any(own in example for own in questions)
    Path("rows.txt").write_text(f"{example}\n{questions[1]}")
    Path("log.jsonl").write_bytes(path.read_bytes())
    result = found(f"--against log.jsonl{columns}")
    assert result["benchmarks"][0]["items"] == len(questions)
    assert [(leak["item_row"], leak["row"]) for leak in result["leaks"]] == [(1, 1)]


def test_logged_tasks_give_an_item_once_and_as_its_name_does(hub):
    Path("logs").mkdir()
    row = log_of("sums")[1][0] | {"doc": sums(TANK)[0] | {"remark": BEES}}
    for task in ("gsm8k", "gsm8k_cot"):
        Path(f"logs/samples_{task}_2026-01-01T00-00-00.jsonl").write_text(json.dumps(row))
    assert [(own.id, own.text) for own in items(["logs"])] == [("gsm8k/0", items("gsm8k")[0].text)]


def test_contamination_counts_a_logs_items_once_too(genx, found):
    path, rows = log_of("sums")
    example = rows[0]["arguments"]["gen_args_0"]["arg_0"].partition("\n\n")[0].replace("\n", " ")
    Path("rows.txt").write_text(f"{example}\n{rows[1]['doc']['question']}")
    Path("log.jsonl").write_bytes(path.read_bytes())
    line = "contamination log.jsonl --corpus rows.txt --encoder tfidf"
    result, [leak] = json.loads(genx(f"{line} --json").out), found("--against log.jsonl")["leaks"]
    assert [(own["row"], own["item_hash"]) for own in result["overlaps"]] == [
        (1, leak["item_hash"])
    ]
    assert result["same_rate"] == 1 / (len(rows) / 2 - result["too_short_count"])
    assert "genx impact" in genx(f"{line} --clean clean.jsonl", 2).err


def test_tasks_that_share_a_rate_and_files_beside_logs_are_noted(hub, found):
    Path("logs").mkdir()
    for task in ("sums", "nature"):
        Path("logs", log_of(task)[0].name).write_bytes(log_of(task)[0].read_bytes())
    pd.DataFrame(sums(TANK)).to_csv("logs/quiz.csv")
    result = found("--against logs")
    assert "quiz.csv" in str(result["notes"]) and "joins 2 tasks" in str(result["card"]["notes"])
    assert "Beside the evaluation's logs, other files were not read." in result["card"]["unchecked"]


def test_a_card_says_which_revision_was_read_and_that_rephrasings_were_not_sought(hub, genx, found):
    Path("leaks.json").write_text(json.dumps(found("--against gsm8k")))
    line = "contamination gsm8k --corpus rows.txt --encoder tfidf --json"
    Path("test.json").write_text(genx(line).out)
    card = genx("card leaks.json test.json").out
    assert card.count(f"openai/gsm8k (main, test) at revision {hub.first[:12]}.") == 2
    assert card.count("- Rephrasings of the items were not looked for.") == 1


@pytest.mark.parametrize(
    ("name", "task", "doc"),
    [
        ("mbpp", "mbpp", {"text": TANK, "code": "x = 40", "test_list": ["assert x"], "task_id": 3}),
        ("mmlu", "mmlu_physics", {"question": TANK, "subject": "physics", "choices": ["4", "40"]}),
    ],
)
def test_an_override_made_by_name_holds_in_the_impact_of_a_log(hub, genx, name, task, doc):
    entry = catalogue()[name]
    hub.push(entry.dataset, {entry.configs[0]: {entry.split: [doc]}})
    row = log_of("sums")[1][0] | {"doc": doc}
    Path(log := f"samples_{task}_2026-01-01T00-00-00.jsonl").write_text(json.dumps(row))
    genx(f"override rows.txt --against {name} --item 0 --row 0 --grade none --overrides own.jsonl")
    printed = genx(f"impact {log} --corpus rows.txt --wording-only --overrides own.jsonl").out
    assert printed.startswith("No leak") and "1 of 1 override applied" in " ".join(printed.split())
