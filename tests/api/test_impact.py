import json
import math
import random
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sacrebleu
from scipy.stats import binomtest
from sklearn.metrics import f1_score, matthews_corrcoef

from genx_metric import GenxWarning, InputError, decontaminate, leak_impact
from genx_metric.inputs.eval_logs import logged_items
from genx_metric.results.aggregates import aggregate
from tests.samples.eval_logs.make_logs import CRAFTS, EXAMPLES, NATURE, SUMS
from tests.support import ROOT

LOGS = ROOT / "tests" / "samples" / "eval_logs"
VARIANT = SUMS[3][0].replace("8 riders", "11 riders").replace("6 stops", "9 stops")
CORPUS = [SUMS[0][0], SUMS[1][0], VARIANT, NATURE[1][0], CRAFTS[0][0], *(q for q, _ in EXAMPLES)]

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")


def impact(samples, corpus=CORPUS, **options):
    return leak_impact(samples, corpus, rephrased=False, cache=False, progress=False, **options)


def figures(found, task, metric, filter="none"):
    own = [s for s in found.scores if (s.task, s.metric, s.filter) == (task, metric, filter)]
    return {s.group: (s.item_count, s.value) for s in own if s.item_count}


def log_of(folder, task):
    [path] = Path(folder).rglob(f"*s_{task}_2*")
    return path


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def results_of(folder):
    [path] = Path(folder).rglob("results_*.json")
    return path, json.loads(path.read_text())


@pytest.fixture(scope="module")
def harness():
    with warnings.catch_warnings(action="ignore", category=GenxWarning):
        return impact(LOGS / "lm_eval")


@pytest.fixture
def logs(tmp_path):
    """A copy of the harness's folder for one model."""
    return Path(shutil.copytree(log_of(LOGS / "lm_eval", "sums").parent, tmp_path / "dummy"))


def test_an_item_counts_once_whatever_the_filters_and_few_shot_examples(harness):
    assert EXAMPLES[0][0] in log_of(LOGS / "lm_eval", "sums").read_text()
    strict = {"all": (7, 2 / 7), "clean": (3, 0), "same": (2, 1), "variant": (1, 0)}
    assert figures(harness, "sums", "exact_match", "strict") == strict
    assert figures(harness, "sums", "exact_match", "flexible")["clean"] == (3, 1 / 3)


def test_an_item_that_cannot_be_judged_is_not_called_clean(harness):
    [task] = [own for own in harness.tasks if own.task == "sums"]
    assert (task.same_ids, task.variant_ids, task.unjudged_ids) == ((0, 1), (3,), (6,))
    assert "could not be judged" in harness.summary and "see the notes" in harness.summary
    assert "| not judged | 1 |" in harness.to_markdown()
    assert "clean" not in figures(impact([{"question": "", "score": 1}]), "task", "score")


def test_every_score_of_all_items_is_the_one_that_the_harness_reported(harness):
    _, results = results_of(LOGS / "lm_eval")
    reported = {
        (task, *key.split(",")): value
        for task, own in results["results"].items()
        for key, value in own.items()
        if "," in key and "stderr" not in key
    }
    ours = {(s.task, s.metric, s.filter): s.value for s in harness.scores if s.group == "all"}
    assert len(reported) == 16 and {key: ours[key] for key in reported} == pytest.approx(reported)


def test_perplexity_and_bleu_of_a_subset_are_no_means(harness):
    rows = rows_of(log_of(LOGS / "lm_eval", "prose"))[1:]
    total, words = np.sum([row["word_perplexity"] for row in rows], axis=0)
    clean = figures(harness, "prose", "word_perplexity")["clean"]
    assert clean == (2, pytest.approx(math.exp(-total / words)))
    pairs = [r["bleu"] for r in rows_of(log_of(LOGS / "lm_eval", "echo")) if r["doc_id"] != 1]
    bleu = sacrebleu.corpus_bleu([said for _, said in pairs], [[gold for gold, _ in pairs]]).score
    assert bleu > 0 and figures(harness, "echo", "bleu")["clean"] == (3, pytest.approx(bleu))


@pytest.mark.parametrize("average", ["binary", "macro", "weighted", "micro"])
def test_f1_and_mcc_are_scikit_learns(average):
    gold, said = np.random.default_rng(1).integers(2 if average == "binary" else 4, size=(2, 60))
    values, half = [[pair] for pair in zip(gold, said, strict=True)], np.arange(60) < 30
    f1 = aggregate("f1", values, f1_score(gold, said, average=average))
    assert f1.of(half).value == pytest.approx(f1_score(gold[:30], said[:30], average=average))
    assert aggregate("mcc", values).value == pytest.approx(matthews_corrcoef(gold, said))


def test_truths_for_each_instruction_are_pooled():
    assert aggregate("inst_level_strict_acc", [[[True, True, False]], [[False]]]).value == 0.5


def test_a_group_pools_its_subtasks_and_stands_for_them(harness):
    assert [count for count, _ in figures(harness, "quiz", "acc").values()] == [7, 5, 2]
    assert not figures(harness, "quiz", "mcc")
    assert "| quiz | acc |" in harness.to_markdown() and "| crafts" not in harness.to_markdown()


def test_a_metric_that_the_tool_computed_otherwise_is_left_out(logs):
    path, results = results_of(logs)
    results["results"]["nature"]["acc_norm,none"] += 0.1
    results["results"]["quiz"]["acc,none"] = 0.987
    path.write_text(json.dumps(results))
    found = impact(logs)
    assert not figures(found, "nature", "acc_norm") and not figures(found, "quiz", "acc_norm")
    assert any("acc_norm of nature was left out" in note for note in found.notes)
    assert any("reported 0.987" in note for note in found.notes)


def test_a_log_needs_no_results_file(logs, harness):
    results_of(logs)[0].unlink()
    found = impact(logs)
    for names in (("last_word", "perplexity"), ("echo", "chrf"), ("nature", "brier_score")):
        assert figures(found, *names) == figures(harness, *names) != {}


def test_of_repeated_runs_the_latest_is_scored_and_all_give_items(logs):
    rows = [row | {"exact_match": 1} for row in rows_of(log_of(logs, "sums")) if row["doc_id"] < 2]
    later = logs / "samples_sums_2999-01-01T00-00-00.000001.jsonl"
    later.write_text("\n".join(map(json.dumps, rows)))
    found = impact(logs, metrics=["exact_match"])
    assert figures(found, "sums", "exact_match", "strict") == {"all": (2, 1), "same": (2, 1)}
    assert any("only the latest" in note for note in found.notes)
    assert [item["question"] for item in logged_items(logs)["sums"]] == [q for q, _ in SUMS]


def test_two_models_are_not_mixed(logs):
    other = Path(shutil.copytree(logs, logs.parent / "other"))
    path, results = results_of(other)
    path.write_text(json.dumps(results | {"model_name": "other"}))
    with pytest.raises(InputError, match="several models"):
        impact(logs.parent)
    path.unlink()
    with pytest.raises(InputError, match="several models"):
        impact(logs.parent)


def test_a_table_beside_the_logs_is_not_passed_over_in_silence(logs, harness):
    (logs / "quiz.csv").write_text("question,score\nWhy?,1")
    [new] = set(impact(logs).notes) - set(harness.notes)
    assert new.kind == "unread" and "quiz.csv" in new


def test_a_limited_run_says_so(logs):
    path, results = results_of(logs)
    results["n-samples"]["sums"]["original"] = 1319
    path.write_text(json.dumps(results))
    assert any("only 7 of its 1,319 items" in note for note in impact(logs).notes)


@pytest.mark.parametrize("keep", [0, 0.7])
def test_a_log_that_is_cut_off_is_refused(logs, keep):
    path = log_of(logs, "sums")
    path.write_text(path.read_text()[: int(keep * len(path.read_text())) | bool(keep)])
    with pytest.raises(InputError, match="samples_sums"):
        impact(logs)


def test_the_harness_s_own_value_is_read(harness):
    rows = rows_of(log_of(LOGS / "lm_eval", "sums"))
    names = "sums", "exact_match", "strict"
    for given in ({"results": {}, "samples": {"sums": rows}}, {"sums": rows}):
        assert figures(impact(given), *names) == figures(harness, *names)
    with pytest.raises(InputError, match="log_samples"):
        impact({"results": {}})


def test_overrides_from_a_cleaning_move_an_item_between_groups():
    quiz = [{"question": question, "answer": answer} for question, answer in SUMS]
    first = decontaminate(CORPUS, {"sums": quiz}, rephrased=False, cache=False).leaks[0]
    marks = [{"item_hash": first.item_hash, "row_hash": first.row_hash, "grade": "none"}]
    found = impact(log_of(LOGS / "lm_eval", "sums"), overrides=marks)
    assert figures(found, "sums", "exact_match", "strict")["clean"] == (4, 1 / 4)
    assert "1 of 1 override applied" in found.summary


def test_lighteval_s_details_are_read(tmp_path):
    shutil.unpack_archive(LOGS / "lighteval.zip", tmp_path)
    found = impact(tmp_path)
    expected = {"all": (7, 3 / 7), "clean": (3, 1 / 3), "same": (2, 1), "variant": (1, 0)}
    assert figures(found, "sums|2", "em") == expected
    assert [count for count, _ in figures(found, "quiz|0", "acc").values()] == [7, 5, 2]
    reported = results_of(tmp_path)[1]["results"]
    for task, metric in (("quiz:crafts|0", "mcc"), ("quiz:nature|0", "acc")):
        assert figures(found, task, metric)["all"][1] == pytest.approx(reported[task][metric])
    assert "village quiz" not in str(items := logged_items(LOGS / "lighteval.zip"))
    assert [len(own) for own in items.values()] == [3, 4, 7]
    # LightEval averages its subtasks, and its chrF of 100 is not that of its outputs.
    assert "reported 0.5833" in str(found.notes) and "chrf of sums|2 was left" in str(found.notes)


def test_lighteval_s_earlier_columns_and_its_perplexity_are_read():
    rows = [
        {
            "example": f"Solve it. {question}",
            "instruction": "Solve it. ",
            "full_prompt": f"{EXAMPLES[0][0]} {question}",
            "num_effective_few_shots": 1,
            "gold": str([answer]),
            "metrics": str({"word_perplexity": {"logprobs": -6.0, "weights": words}}),
        }
        for (question, answer), words in ((SUMS[0], 1), (SUMS[4], 3))
    ]
    found = figures(impact(rows), "task", "word_perplexity")
    assert found["all"] == (2, pytest.approx(math.exp(3))) and found["clean"][0] == 1


def test_other_files_are_no_logs(tmp_path):
    (tmp_path / "quiz.jsonl").write_text(json.dumps({"doc_id": 1, "doc": "A text."}))
    for source in (tmp_path, tmp_path / "quiz.jsonl", tmp_path / "none", iter("a"), ["A text."]):
        assert logged_items(source) is None


def riddles(count):
    """Questions of made-up words, none of them like another."""
    draw = random.Random(0)
    words = ("".join(draw.choices("bdfgklmnprstaeiou", k=7)) for _ in range(12 * count))
    return [" ".join(own) + "?" for own in zip(*[words] * 12, strict=True)]


@pytest.mark.parametrize(
    ("leaked", "right", "outcome", "wording"),
    [
        (20, 20, "higher", "score higher"),
        (20, 0, "lower", "score lower"),
        (40, 20, "unclear", "no clear difference"),
        (20, 12, "too_few", "too few to tell"),
        (9, 9, "too_few", "too few to tell"),
    ],
)
def test_a_difference_is_claimed_only_on_enough_items(leaked, right, outcome, wording):
    questions = riddles(200)
    scores = [n < right if n < leaked else n % 2 == 1 for n in range(200)]
    found = impact(pd.DataFrame({"question": questions, "correct": scores}), questions[:leaked])
    frame = found.to_pandas().set_index("group")
    exact = binomtest(right, leaked).proportion_ci(method="wilson")

    assert list(frame) == ["task", "filter", "metric", "item_count", "value", "low", "high"]
    assert frame["item_count"].tolist() == [200, 200 - leaked, leaked, 0]
    assert (frame.low["same"], frame.high["same"]) == pytest.approx(tuple(exact))
    assert found.differences[0].outcome == outcome and wording in found.summary
    assert found.to_markdown().count("no proof of cause") == 1


def test_the_interval_of_a_mean_is_about_that_of_its_standard_error():
    values = np.random.default_rng(0).normal(5, 2, 400)
    reach = 1.96 * values.std() / 20
    found = aggregate("reward", values[:, None].tolist())
    assert found.interval() == pytest.approx(values.mean() + np.array([-reach, reach]), abs=0.02)
    both = reach * math.sqrt(2)
    assert found.difference_interval(found) == pytest.approx((-both, both), abs=0.03)


def test_a_table_s_outputs_are_no_items_and_its_trials_count_once(tmp_path):
    rows = [
        {"task": "sums", "question": question, "response": CORPUS[-1], "score": score}
        for question, scores in ((SUMS[0][0], "1 0"), (SUMS[4][0], "TRUE true"), (SUMS[5][0], " "))
        for score in scores.split(" ")
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "scores.csv", index=False)
    found = impact(tmp_path / "scores.csv")
    assert figures(found, "sums", "score") == {"all": (2, 0.75), "clean": (1, 1), "same": (1, 0.5)}
    assert any("1 item without a value" in note for note in found.notes)


def test_a_long_table_keeps_its_metrics_apart():
    rows = [{"question": SUMS[0][0], "metric": name, "value": n} for n, name in enumerate("ab")]
    assert [figures(impact(rows), "task", name)["same"] for name in "ab"] == [(1, 0), (1, 1)]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"answer": 3}], {}, "No scores of single items"),
        ([{"score": "good"}], {}, "is no number"),
        ([{"score": 1}], {"metrics": ["grade"]}, "no column 'grade'"),
        ([{"perplexity": 12.5}], {}, "no mean"),
        ([{"score": 1, "model": name} for name in "ab"], {}, "several models"),
    ],
)
def test_a_table_without_usable_scores_is_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        impact([{"question": SUMS[0][0]} | row for row in rows], **options)


def test_a_table_of_ids_without_their_text_is_not_called_clean():
    rows = [{"item": f"sums-test-{n}", "topic": "school sums", "score": n % 2} for n in range(12)]
    with pytest.raises(InputError, match="only ids or labels"):
        leak_impact(rows, ["The boats came in."], rephrased=False)
    named = leak_impact(rows, ["The boats came in."], item_column="item", rephrased=False)
    assert named.tasks[0].item_count == 12
