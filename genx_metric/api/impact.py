"""A model's benchmark scores on the items that leaked, beside those on the clean ones."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.notes import Note, NoteKind, collecting_notes, note
from genx_metric._utils.progress import Progress
from genx_metric.api.benchmarks import task_source
from genx_metric.api.decontamination import decontaminate
from genx_metric.api.types import Texts
from genx_metric.config.options import Device
from genx_metric.detection.leaks.overrides import OverrideSource
from genx_metric.encoders import EncoderLike
from genx_metric.errors import InputError
from genx_metric.inputs import Document, Unread, option_names, read_documents
from genx_metric.inputs.columns import ColumnNames
from genx_metric.inputs.eval_logs import Evaluation, LoggedTask, ScoreName
from genx_metric.inputs.fields import Turns
from genx_metric.inputs.scored_items import read_evaluation
from genx_metric.results.aggregates import Aggregate, aggregate, agrees
from genx_metric.results.decontamination import BenchmarkLeaks
from genx_metric.results.impact import (
    Difference,
    Group,
    GroupScore,
    Impact,
    TaskLeaks,
    outcome_of,
)
from genx_metric.results.wording import counted, listed

_ITEM_OPTION = "`item_column` (--column)"


class _Metric(NamedTuple):
    """One metric of a task, or of a group's items in the order of its subtasks."""

    task: str
    name: ScoreName
    subtasks: Sequence[str]
    aggregate: Aggregate


def leak_impact(
    samples: Texts | Mapping[str, object],
    corpus: Texts,
    *,
    metrics: Collection[str] | None = None,
    item_column: ColumnNames | None = None,
    item_id_column: str | None = None,
    rephrased: bool = True,
    translated: bool = False,
    overrides: OverrideSource | None = None,
    column: ColumnNames | None = None,
    id_column: str | None = None,
    turns: Turns = "all",
    encoder: EncoderLike | None = None,
    device: "Device | None" = None,
    workers: int | None = None,
    ray: str | None = None,
    cache: bool = True,
    progress: Progress = True,
) -> Impact:
    """Score an evaluation's clean, leaked and variant items apart.

    A difference is no proof of cause, since the items that leaked may be easier.

    Args:
        samples: One model's logs from `lm_eval --log_samples` or `lighteval --save-details`, as a
            file, a folder or a glob; what `lm_eval.simple_evaluate` returned; or any table with
            an item's columns and a `score` in each row, and perhaps a `task`.
        corpus: The rows that the model was trained on, as `decontaminate` takes them.
        metrics: The metrics to give, which in a table are columns. By default, all.
        item_column, item_id_column: What is read of an item. By default, its whole record.
        rephrased, translated, overrides, column, id_column, turns: As for `decontaminate`, which
            finds the leaks. An override holds where its item was read with the same text.
        encoder, device, workers, ray, cache, progress: Likewise.

    Returns:
        Each task's scores by group of items, and the differences, with 95% intervals.

    >>> quiz = [
    ...     {"question": "In chess, which piece cannot move backwards?", "score": 1},
    ...     {"question": "Which river runs through Vienna and Budapest?", "score": 0},
    ... ]
    >>> found = leak_impact(quiz, [quiz[0]["question"]], rephrased=False)
    >>> [(score.group, score.value) for score in found.scores if score.item_count]
    [('all', 0.5), ('clean', 0.0), ('same', 1.0)]
    """
    metrics = [metrics] if isinstance(metrics, str) else metrics
    with collecting_notes():
        evaluation = read_evaluation(samples, metrics, keep_outputs=item_column is not None)
        measured = _metrics(evaluation, metrics)
        items = {task.name: _items(task, item_column, item_id_column) for task in evaluation.tasks}
        found = decontaminate(
            corpus,
            items,
            rephrased=rephrased,
            translated=translated,
            overrides=overrides,
            column=column,
            id_column=id_column,
            turns=turns,
            encoder=encoder,
            device=device,
            workers=workers,
            ray=ray,
            cache=cache,
            progress=progress,
        )
    grades = dict(zip(items, map(_grades, found.benchmarks), strict=True))
    tasks = [_task_leaks(name, own, grades[name]) for name, own in items.items()]
    for group in evaluation.groups:
        count = sum(len(items[name]) for name in group.tasks)
        tasks.append(TaskLeaks(group.name, count, (), (), (), group.tasks))
    compared = [
        _compare(own, np.concatenate([grades[n] for n in own.subtasks])) for own in measured
    ]
    return Impact(
        tuple(tasks),
        tuple(score for scores, _ in compared for score in scores),
        tuple(difference for _, difference in compared),
        found.row_count,
        rephrased,
        found.signature,
        found.notes,
        found.overrides,
        translated,
    )


def _items(task: LoggedTask, column: ColumnNames | None, id_column: str | None) -> list[Document]:
    """They are decoded later, with any benchmark's."""
    unread = Unread()
    try:
        with option_names(test=(_ITEM_OPTION, "`item_id_column` (--id-column)")):
            found = read_documents(
                task.items if column or id_column else task_source(task.name, task.items),
                role="test",
                column=column,
                id_column=id_column,
                turns="all",
                decode=False,
                unread=unread,
            )
            documents = list(found)
    except InputError as error:
        raise InputError(f"In the items of {task.name}: {error}") from error
    what = f"the items of {task.name}"
    kind: NoteKind = "excluded" if column else "unread"
    if left := unread.note(what, all_turns="", column_option=_ITEM_OPTION, kind=kind):
        note(left, quiet=column is not None)
    return documents


def _metrics(evaluation: Evaluation, wanted: Collection[str] | None) -> list[_Metric]:
    """Those that can be computed for any subset of the items. The others get a note."""
    tasks = {task.name: task for task in evaluation.tasks}
    known = list(dict.fromkeys(metric for task in tasks.values() for _, metric in task.values))
    if unknown := [name for name in wanted or () if name not in known]:
        raise InputError(f"No task has the metric {unknown[0]!r}. Name one of: {', '.join(known)}.")
    found: list[_Metric] = []
    lacking: dict[str, dict[str, None]] = {}
    for task in tasks.values():
        for name in (name for name in task.values if not wanted or name[1] in wanted):
            if own := _aggregate([task], name, task.reported.get(name)):
                found.append(_Metric(task.name, name, [task.name], own))
                _note_unscored(task.name, name[1], own)
            else:
                lacking.setdefault(name[1], {})[task.name] = None
    if not found:
        raise InputError(
            f"No score can be computed for part of the items from {listed(known) or 'these logs'}, "
            "since it is no mean of their own values, or they have none. Give a table with a "
            "column named score, whose mean is wanted."
        )
    for metric, names in lacking.items():
        finding = (
            f"The metric {metric} of {listed(list(names))} was left out, because its score cannot "
            "be reproduced from the values of single items."
        )
        note(Note(finding, "unread"))
    return [*found, *_group_metrics(evaluation, found)]


def _group_metrics(evaluation: Evaluation, measured: Sequence[_Metric]) -> Iterator[_Metric]:
    """Those that all of a group's subtasks have, over all their items."""
    tasks, has = {task.name: task for task in evaluation.tasks}, {own[:2] for own in measured}
    for group in evaluation.groups:
        members = [tasks[name] for name in group.tasks]
        for name in (n for n in members[0].values if all((t, n) in has for t in group.tasks)):
            if not (own := _aggregate(members, name, None)):
                continue
            yield _Metric(group.name, name, group.tasks, own)
            if name in group.reported and not agrees(own.value, group.reported[name]):
                finding = (
                    f"In {group.name}, each item counts alike here, so {name[1]} is "
                    f"{own.value:.4g} where the evaluation, which weighs them otherwise, reported "
                    f"{group.reported[name]:.4g}."
                )
                note(Note(finding, "caveat"), quiet=True)


def _aggregate(
    tasks: Sequence[LoggedTask], name: ScoreName, reported: float | None
) -> Aggregate | None:
    values = [task.values[name].get(at, ()) for task in tasks for at in range(len(task.items))]
    return aggregate(name[1], values, reported, has_logarithms=tasks[0].is_lm_eval)


def _note_unscored(task: str, metric: str, found: Aggregate) -> None:
    if count := int(np.isnan(found.terms[:, 0]).sum()):
        finding = f"In {task}, {metric} leaves out {counted(count, 'item')} without a value."
        note(Note(finding, "unread"))


def _grades(found: BenchmarkLeaks) -> NDArray[np.str_]:
    """Each item's group, or "unjudged"."""
    grades = np.full(found.item_count, "clean", "U8")
    grades[[*found.too_short_rows, *found.empty_rows]] = "unjudged"
    grades[list(found.leaked_rows)] = "variant"
    grades[list(found.same_rows)] = "same"
    return grades


def _task_leaks(name: str, items: Sequence[Document], grades: NDArray[np.str_]) -> TaskLeaks:
    same, variants, unjudged = (
        tuple(items[row].id for row in np.flatnonzero(grades == grade).tolist())
        for grade in ("same", "variant", "unjudged")
    )
    return TaskLeaks(name, len(items), same, variants, unjudged)


def _compare(metric: _Metric, grades: NDArray[np.str_]) -> tuple[list[GroupScore], Difference]:
    groups: dict[Group, Aggregate] = {
        group: metric.aggregate.of((grades == group) | (group == "all"))
        for group in get_args(Group)
    }
    scores = [
        GroupScore(metric.task, *metric.name, group, len(own.terms), own.value, *own.interval())
        for group, own in groups.items()
    ]
    same, clean = groups["same"], groups["clean"]
    counts = len(same.terms), len(clean.terms)
    low, high = same.difference_interval(clean) if all(counts) else (math.nan, math.nan)
    outcome = outcome_of(*counts, low, high)
    return scores, Difference(
        metric.task, *metric.name, same.value - clean.value, low, high, outcome
    )
