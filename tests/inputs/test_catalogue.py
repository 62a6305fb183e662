"""The catalogue's facts, against the task files of lm-evaluation-harness."""

import ast
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from genx_metric.inputs.catalogue import catalogue, entry_of_task, find_entry, suggestion
from tests.support import require

COVERED = [name for name, entry in catalogue().items() if entry.lm_eval]
USING_FIELDS = ("doc_to_text", "doc_to_target", "doc_to_choice", "process_docs")


class TaskLoader(yaml.SafeLoader):
    pass


class Function(str):
    pass


TaskLoader.add_constructor("!function", lambda _, node: Function(node.value))


@cache
def task_in(path):
    own = yaml.load(path.read_text("utf-8"), TaskLoader)
    return (task_in(path.parent / own["include"]) if "include" in own else {}) | own


def fields_used(path):
    """The names in a task's templates, and the keys that its functions look up in a row."""
    used = set()
    for value in map(task_in(path).get, USING_FIELDS):
        if isinstance(value, Function):
            module = path.with_name(f"{value.partition('.')[0]}.py").read_text("utf-8")
            keys = (n.slice for n in ast.walk(ast.parse(module)) if isinstance(n, ast.Subscript))
            used |= {key.value for key in keys if isinstance(key, ast.Constant)}
        elif isinstance(value, str):
            code = " ".join(re.findall(r"\{[{%](.*?)[}%]\}", value, re.DOTALL)) or value
            for name in re.findall(r"[\w.]+", re.sub(r"\['(\w+)'\]", r".\1", code)):
                steps = name.split(".")
                used |= {".".join(steps[:end]) for end in range(1, len(steps) + 1)}
    return used


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("name", COVERED)
def test_an_entry_says_what_the_harness_says(name):
    package, entry = find_spec("lm_eval"), catalogue()[name]
    require(package, "lm-eval is not installed")
    paths = sorted(Path(package.origin).with_name("tasks").glob(entry.lm_eval))
    tasks = [task_in(path) for path in paths]
    # Some of its files still have this organization's earlier name.
    named = {task["dataset_path"].replace("CohereForAI/", "CohereLabs/") for task in tasks}
    assert named == {entry.dataset}
    configs = {task.get("dataset_name") for task in tasks} - {None}
    assert (configs == set(entry.configs)) != ("configs" in entry.unchecked)
    splits = {task.get("test_split") or task["validation_split"] for task in tasks}
    assert splits == set(entry.split.split("+"))
    assert not any("trust_remote_code" in task.get("dataset_kwargs", ()) for task in tasks)
    unconfirmed = {*entry.text_fields, entry.label} - {None} - fields_used(paths[0])
    assert unconfirmed == set(entry.unchecked) - {"configs"}


def test_the_data_file_names_the_entries_that_nothing_checks():
    text = Path(find_spec("genx_metric.inputs").origin).with_name("catalogue.toml").read_text()
    named = re.search(r"has no task for (.*), so", text)[1]
    assert set(re.split(", | and ", named)) == catalogue().keys() - set(COVERED)


def test_every_entry_is_complete_and_goes_by_its_own_name():
    for name, entry in catalogue().items():
        assert entry.area and entry.dataset.count("/") == 1 and entry.split and entry.question
        assert find_entry(name) is entry is find_entry(name.upper().replace("_", "-"))
    assert find_entry("HumanEval+") is catalogue()["humaneval_plus"]
    assert find_entry("mmmlu:de-de").configs == ("DE_DE",)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("gsm8", "gsm8k"),
        ("gms8k", "gsm8k"),
        ("helaswag", "hellaswag"),
        ("aime", "aime24 or aime25"),
        ("aime2024", "aime24"),
        ("gsm8k_cot", "gsm8k"),
        ("hendrycks_math", "math"),
    ],
)
def test_a_near_miss_gets_the_name_that_was_meant(typed, meant):
    assert suggestion(typed).startswith(f"Did you mean {meant}?")


def test_a_far_miss_gets_no_guess():
    assert "Did you mean" not in suggestion("quiz")


def test_a_task_is_known_by_whole_words_and_its_fields():
    assert entry_of_task("mmlu_pro_law", ["question", "options"]) is catalogue()["mmlu_pro"]
    assert entry_of_task("mmlu_law", ["question", "choices"]) is catalogue()["mmlu"]
    assert entry_of_task("gsm8k_cot", ["problem"]) is None
    assert entry_of_task("athletics", ["question", "answer"]) is None
