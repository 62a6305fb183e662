"""A plain table of items and their scores, as an evaluation.

A row has an item's columns and one score or more, and may have a `task` and a `filter`. In a long
table, `metric` names the row's one score. Rows with the same item are its repeated trials.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.inputs.column_names import get_role, name_words, normal_name
from genx_metric.inputs.columns import listed
from genx_metric.inputs.eval_logs import (
    NO_FILTER,
    Evaluation,
    LoggedTask,
    Sample,
    as_score,
    read_logs,
)
from genx_metric.inputs.limits import DEFAULT_LIMITS
from genx_metric.inputs.nested import is_prose, leaves, plain
from genx_metric.inputs.records import is_missing
from genx_metric.inputs.sources import find_source
from genx_metric.inputs.table import Row

_SCORE_NAME = re.compile(
    r"(.*_)?(scores?|acc|accuracy|correct|match|em|f1|pass|passed|reward|resolved|success)"
    r"|acc_\w+|pass(@|_at_)\d+|rouge\w*|meteor|bleu|chrf|(\w+_)?perplexity|ppl"
)
_MODEL_WORDS = frozenset(
    {"model", "pred", "predicted", "prediction", "generated", "generation", "extracted", "parsed"}
)
_TRIAL_NAMES = ("trial", "seed", "run", "epoch", "attempt", "repeat", "sample_idx", "sample_id")


def read_evaluation(
    source: object, metrics: Collection[str] | None = None, *, keep_outputs: bool = False
) -> Evaluation:
    """Read either tool's logs, or else a table of items and scores.

    Args:
        source: Logs as `read_logs` takes them, or any table.
        metrics: A table's columns of scores. By default, those that are named like one.
        keep_outputs: Whether the items' columns will be named, so that a table keeps those that
            look like a model's output, and may have items that look like labels.
    """
    if logs := read_logs(source):
        return logs
    found = find_source(source, "scored items", DEFAULT_LIMITS)
    rows = [
        row
        for part in found.table(get_role("test"), DEFAULT_LIMITS).parts()
        for row in part.all_rows()
    ]
    if not rows or not all(isinstance(row.value, Mapping) for row in rows):
        raise _no_scores(found.name, [])
    if logs := read_logs({"task": [row.value for row in rows]}):
        return logs
    columns = list(dict.fromkeys(name for row in rows for name in row.value))
    special = {normal_name(name): name for name in columns}
    scores = _score_columns(found.name, columns, metrics, is_long="metric" in special)
    outputs = [] if keep_outputs else _output_columns([n for n in columns if n not in scores])
    labels = _label_columns(found.name, rows, special)
    apart = {*scores, *outputs, *labels.values(), *(special.get(name) for name in _TRIAL_NAMES)}
    stem = "task" if found.parts[0].kind == "object" else PurePath(found.name).name.split(".")[0]
    tasks: dict[str, LoggedTask] = {}
    for row in rows:
        cells = {name: plain(value) for name, value in row.value.items()}
        own = {role: str(cells[n]) for role, n in labels.items() if not _is_blank(cells.get(n))}
        values = {own.get("metric", n): _number(cells.get(n), n, row.place) for n in scores}
        item = {name: value for name, value in cells.items() if name not in apart}
        task = tasks.setdefault(name := own.get("task", stem or "task"), LoggedTask(name))
        task.add(Sample(item, own.get("filter", NO_FILTER), values))
    if not keep_outputs:
        for task in tasks.values():
            _check_has_text(found.name, task)
    return Evaluation(list(tasks.values()))


def _check_has_text(source: str, task: LoggedTask) -> None:
    """Ids such as "gsm8k-test-17" are in no corpus, so all their items would pass as clean."""
    texts = [*leaves(task.items)]
    if texts and not any(map(is_prose, texts)):
        raise InputError(
            f"In {source}, the rows of {task.name} have only ids or labels, and no item's "
            "text to look for. Add a column with each question. If these are the items, name "
            "their columns with `item_column` (--column)."
        )


def _score_columns(
    source: str, columns: Sequence[str], metrics: Collection[str] | None, *, is_long: bool
) -> list[str]:
    if is_long:
        found = [name for name in columns if normal_name(name) in ("score", "value")][:1]
    elif metrics:
        if missing := [name for name in metrics if name not in columns]:
            raise InputError(
                f"{source} has no column {listed(missing)} to take scores from. "
                f"Its columns are {listed(columns)}."
            )
        found = list(metrics)
    else:
        found = [name for name in columns if _SCORE_NAME.fullmatch(normal_name(name))]
    if not found:
        raise _no_scores(source, columns)
    return found


def _no_scores(source: str, columns: Sequence[str]) -> InputError:
    has = f" Its columns are {listed(columns)}." if columns else ""
    return InputError(
        f"No scores of single items were found in {source}.{has} Give the logs of `lm_eval "
        "--log_samples` or `lighteval --save-details`, or a table with a row for each item and a "
        "column named score. For other columns, name them with `metrics` (--metrics)."
    )


def _output_columns(columns: Sequence[str]) -> list[str]:
    """A model's answer is no part of the item: that the corpus has it shows no leak."""
    usual = set(get_role("predictions").usual_names[0])
    usual -= {"hypothesis"} if "premise" in map(normal_name, columns) else set()
    found = [n for n in columns if normal_name(n) in usual or _MODEL_WORDS & {*name_words(n)}]
    if shown := [name for name in found if normal_name(name) != "model"]:
        names = " and ".join(f"the column {name!r}" for name in shown)
        finding = f"The model's output was taken to be in {names}, which is no part of an item."
        advice = "If it is, name the items' columns with `item_column` (--column)."
        note(Note(finding, "caveat", advice), quiet=True)
    return found


def _label_columns(source: str, rows: Sequence[Row], special: Mapping[str, str]) -> dict[str, str]:
    """The columns that say of which task, filter and metric a row is."""

    def distinct(name: str) -> set[str]:
        return {str(row.value.get(special[name])) for row in rows} if name in special else set()

    if len(models := distinct("model") or distinct("model_name")) > 1:
        raise InputError(
            f"{source} has the scores of several models: {listed(sorted(models))}. Keep the rows "
            "of the one that was trained on this corpus."
        )
    labels = {role: special[role] for role in ("filter", "metric") if role in special}
    for name in ("task", "task_name", "benchmark"):
        # A column named `task` may as well hold each item's own text, which no table should show.
        if (names := distinct(name)) and all(len(own.split()) <= 4 for own in names):
            return labels | {"task": special[name]}
    return labels


def _is_blank(value: object) -> bool:
    return is_missing(value) or (isinstance(value, str) and not value.strip())


def _number(value: object, column: str, place: str) -> float | None:
    """A score, which a CSV file has as text."""
    if _is_blank(value):
        return None
    if not isinstance(score := as_score(str(value)), float):
        raise InputError(
            f"{place}: the score in {column!r} is no number. Write a number, true or false, or "
            "name the columns of scores with `metrics` (--metrics)."
        )
    return score
