"""The items and scores of an evaluation: lm-evaluation-harness's samples, or LightEval's details.

A log has a row for each item and filter, with the few-shot prompt and the model's output beside the
item. Only the item is taken, once. The results file that the tool wrote beside the log, if it is
there, gives the model, the groups of subtasks and the scores that the tool itself reported.
"""

import glob
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from genx_metric._utils.locations import Place, Url, is_hub_name
from genx_metric._utils.notes import Note, collecting_notes, note, warning_mode
from genx_metric.errors import InputError
from genx_metric.inputs.columns import listed
from genx_metric.inputs.files import File, head_of, reading
from genx_metric.inputs.formats import file_format, file_table, named_format
from genx_metric.inputs.limits import DEFAULT_LIMITS
from genx_metric.inputs.nested import from_printed, is_number
from genx_metric.inputs.shards import archive_shards, is_archive, natural_order
from genx_metric.inputs.sources import find_places
from genx_metric.inputs.table import Row

NO_FILTER = "none"
"""What lm-evaluation-harness calls the filter of a task that has none."""

_LOG_NAME = re.compile(r"(?:samples|details)_(.+)_(\d{4}-\d\d-\d\dT[\d.-]*\d)\.\w+(?:\.\w+)?")
_BESIDE_LOGS = re.compile(r".*_\d{4}-\d\d-\d\dT[\d.-]+json|results\.json|(?i:readme\.\w+)")
_NOT_METRICS = frozenset(
    {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
    | {"doc_hash", "prompt_hash", "target_hash"}
)
_LIGHTEVAL_COLUMNS = (
    *("doc", "metric"),
    *("example", "instruction", "choices", "gold", "gold_index", "metrics"),  # in earlier releases
)
_OPTION_LETTER = re.compile(r"\(?[A-Za-z][.)]?")
_SUBSET = re.compile(r":[^|]*")

Record = dict[str, Any]
ScoreName = tuple[str, str]
"""A filter and a metric."""


class Sample(NamedTuple):
    """One row of a log."""

    item: Record
    filter: str
    values: Mapping[str, object]
    """By metric: a score, or what the tool makes a whole task's score from."""


@dataclass
class LoggedTask:
    """A task's distinct items, and what each scored."""

    name: str
    items: list[Record] = field(default_factory=list)
    values: dict[ScoreName, dict[int, list[object]]] = field(default_factory=dict)
    """By an item's position, a value for each time that it was scored."""
    reported: Mapping[ScoreName, float] = field(default_factory=dict)
    """The whole task's scores, as the tool gave them."""
    is_lm_eval: bool = False
    _positions: dict[str, int] = field(default_factory=dict, repr=False)

    def add(self, sample: Sample) -> None:
        position = self._positions.setdefault(repr(sample.item), len(self.items))
        if position == len(self.items):
            self.items.append(sample.item)
        for metric, value in sample.values.items():
            own = self.values.setdefault((sample.filter, metric), {})
            own.setdefault(position, []).append(value)


class TaskGroup(NamedTuple):
    """Subtasks that the tool reports as one, such as MMLU's subjects."""

    name: str
    tasks: tuple[str, ...]
    reported: Mapping[ScoreName, float]


class Evaluation(NamedTuple):
    tasks: Sequence[LoggedTask]
    groups: Sequence[TaskGroup] = ()


class _Log(NamedTuple):
    """One run of one task."""

    task: str
    date: str
    folder: str
    rows: Callable[[], Iterable[Row]]
    results: Mapping[str, Any]
    """The tool's results file, or nothing."""


def has_logs(source: object) -> bool:
    """Whether a file, a folder or a glob holds a log of either tool."""
    return any(map(_is_log, _files(source)))


def logged_items(source: object) -> dict[str, list[Record]] | None:
    """By task, each item that any run in these files has, once. None if they are no logs."""
    if not (logs := _file_logs(source)):
        return None
    tasks = {log.task: LoggedTask(log.task) for log in logs}
    for log in logs:
        for row in log.rows():
            tasks[log.task].add(_sample(row)._replace(values={}))
    for log in {log.task: log for log in logs}.values():
        _note_limit(log, len(tasks[log.task].items))
    return {name: task.items for name, task in tasks.items()}


def read_logs(source: object) -> Evaluation | None:
    """The latest run of each task in one model's logs. None if `source` has no log.

    It is a file, a folder, a glob, a list of them, or what `lm_eval.simple_evaluate` returned.
    """
    if not (logs := _file_logs(source) or _returned_logs(source)):
        return None
    runs: dict[str, list[_Log]] = defaultdict(list)
    for log in logs:
        runs[log.task].append(log)
    _refuse_several_models(logs, runs.values())
    if repeated := [name for name, own in runs.items() if own[1:]]:
        names = ", ".join(repeated[:3]) + " and others" * (len(repeated) > 3)
        finding = f"Of several runs of {names}, only the latest was read."
        note(Note(finding, "unread", "To read another, name its file."))
    latest = {name: own[-1] for name, own in runs.items()}
    return Evaluation([*map(_task, latest.values())], _groups(latest))


def is_log_row(row: object) -> bool:
    """Whether a row, or a list of its columns, is one that either tool writes."""
    names = set(row) if isinstance(row, Mapping | list) else set()
    return (
        names >= {"doc_id", "doc", "filtered_resps"}
        or names >= {"doc", "metric", "model_response"}
        or names >= {"example", "metrics", "num_effective_few_shots"}
    )


def _task(log: _Log) -> LoggedTask:
    task = LoggedTask(log.task, reported=_reported(log.results, log.task))
    for row in log.rows():
        task.add(_sample(row))
        task.is_lm_eval = "doc_id" in row.value
    _note_limit(log, len(task.items))
    return task


def _sample(row: Row) -> Sample:
    cells = row.value
    try:
        if "doc_id" in cells:
            return _lm_eval_sample(cells)
        if "doc" in cells:
            return Sample(_lighteval_item(cells["doc"]), NO_FILTER, dict(cells["metric"] or {}))
        doc = {name: from_printed(cells.get(name)) for name in ("choices", "gold", "gold_index")}
        doc |= {"query": cells["example"], "instruction": cells.get("instruction")}
        return Sample(_lighteval_item(doc), NO_FILTER, dict(from_printed(cells["metrics"])))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{row.place} is no row of an evaluation log, as those before it are. "
            "Give the file as lm-evaluation-harness or LightEval wrote it."
        ) from error


def _lm_eval_sample(cells: Mapping[str, Any]) -> Sample:
    # The number is the id, since a data set's own may be missing or repeated.
    item = {**cells["doc"], "id": cells["doc_id"]}
    names = cells.get("metrics") or [name for name in cells if name not in _NOT_METRICS]
    return Sample(item, str(cells.get("filter", NO_FILTER)), {n: as_score(cells[n]) for n in names})


def as_score(value: object) -> object:
    """The number that a string stands for, as in a CSV file, or where NumPy's was logged."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float({"true": 1, "false": 0}.get(value.strip().lower(), value))
    return value


def _lighteval_item(doc: Mapping[str, Any]) -> Record:
    """LightEval keeps an item only as it was posed, and its answer among the choices."""
    query = doc.get("original_query") or doc["query"] or ""
    item = {"question": query.removeprefix(doc.get("instruction") or "").strip() or query}
    choices = [str(choice).strip() for choice in doc.get("choices") or doc.get("gold") or ()]
    gold = doc.get("gold_index")
    are_answers = not gold and not doc.get("choices")
    if are_answers or len(choices) <= (len(gold) if isinstance(gold, list) else 1):
        item["answer"] = "\n\n".join(choices)
    elif not all(map(_OPTION_LETTER.fullmatch, choices)):  # Otherwise the question has them.
        item["choices"] = choices
    return item | ({"id": doc["id"]} if doc.get("id") else {})


def _reported(results: Mapping[str, Any], task: str) -> dict[ScoreName, float]:
    scores = _part(results, "results", task) or _part(results, "results", task.replace("|", ":"))
    names = {key: key.rpartition(",") for key, value in scores.items() if is_number(value)}
    return {
        (last, first) if first else (NO_FILTER, last): scores[key]
        for key, (first, _, last) in names.items()
    }


def _part(results: object, *keys: str) -> Mapping[str, Any]:
    """A mapping inside a results file, whose keys differ between tools and their versions."""
    for key in keys:
        results = results.get(key) if isinstance(results, Mapping) else None
    return results if isinstance(results, Mapping) else {}


def _note_limit(log: _Log, count: int) -> None:
    total = _part(log.results, "n-samples", log.task).get("original")
    if isinstance(total, int) and count < total:
        finding = f"The log of {log.task} has only {count:,} of its {total:,} items."
    elif count == _part(log.results, "config_general").get("max_samples"):
        finding = f"The run of {log.task} was limited to {count:,} items."
    else:
        return
    note(Note(finding, "unread", "The others were not looked for."))


def _groups(latest: Mapping[str, _Log]) -> list[TaskGroup]:
    """The groups whose subtasks were all read from one run."""
    runs = {(log.folder, log.date): log.results for log in latest.values()}
    groups = []
    for run, results in runs.items():
        own = [name for name, log in latest.items() if (log.folder, log.date) == run]
        members = _part(results, "group_subtasks")
        found = {name: (name, _leaves(name, members, ())) for name in members if members[name]}
        for name in (name for name in own if "|" in name and ":" in name):
            _, tasks = found.setdefault(_SUBSET.sub("", name), (_SUBSET.sub(":_average", name), []))
            tasks.append(name)
        groups += [
            TaskGroup(name, tuple(dict.fromkeys(tasks)), _reported(results, key))
            for name, (key, tasks) in found.items()
            if tasks[1:] and set(tasks) <= set(own) and name not in latest
        ]
    return groups


def _leaves(name: str, members: Mapping[str, Any], above: tuple[str, ...]) -> list[str]:
    if name in above or not isinstance(own := members.get(name), list) or not own:
        return [name]
    return [leaf for member in own for leaf in _leaves(str(member), members, (*above, name))]


def _refuse_several_models(logs: Sequence[_Log], runs: Iterable[Sequence[_Log]]) -> None:
    """Where no results file names the model, a task's runs in two folders may be two models'."""
    folders = {_model(log): log.folder for log in logs if _model(log)}
    for own in runs:
        if len(folders) < 2 and not all(map(_model, own)):
            folders = {log.folder: log.folder for log in own}
    if len(folders) > 1:
        raise InputError(
            f"These logs are of several models, in {', '.join(sorted({*folders.values()})[:3])}. "
            "Name the folder or the files of the one that was trained on this corpus."
        )


def _model(log: _Log) -> str:
    name = log.results.get("model_name") or _part(log.results, "config_general").get("model_name")
    return str(name or "")


def _returned_logs(source: object) -> list[_Log]:
    """Those in `simple_evaluate`'s value, or in its key "samples"."""
    if not isinstance(source, Mapping):
        return []
    if "results" in source and "samples" not in source:
        raise InputError("These results have no samples. Evaluate with log_samples=True.")
    samples, results = _part(source, "samples") or source, source if "samples" in source else {}
    if not all(isinstance(own, list) and own and is_log_row(own[0]) for own in samples.values()):
        return []
    rows = {t: [Row(v, f"{t}, row {n}") for n, v in enumerate(own)] for t, own in samples.items()}
    return [_Log(str(task), "", "", own.copy, results) for task, own in rows.items()]


def _file_logs(source: object) -> list[_Log]:
    """In the order of the tasks' names, and then of the runs."""
    files = {file.name: file for file in _files(source)}
    results = cache(_results_file)
    logs = [_file_log(file, results) for file in files.values() if _is_log(file)]
    if logs:
        _note_other_files([file for file in files.values() if not _is_log(file)])
    return sorted(logs, key=lambda log: (natural_order(log.task), log.date))


def _note_other_files(files: Sequence[File]) -> None:
    """Beside logs, a table may be a benchmark that its user takes to be checked."""
    for file in files:
        if _LOG_NAME.fullmatch(file.endings.name):
            raise InputError(
                f"{file} is named as a log, but is empty or damaged. Evaluate that task again, or "
                "remove the file."
            )
    names = [file.endings.name for file in files if named_format(file.endings)]
    if names := [name for name in names if not _BESIDE_LOGS.fullmatch(name)]:
        finding = "Beside the evaluation's logs, other files were not read."
        advice = f"If {listed(names)} should be checked, give each apart from the logs."
        note(Note(finding, "unread", advice))


def _files(source: object) -> Iterator[File]:
    if isinstance(source, File):
        is_zip = is_archive(source)
        yield from archive_shards(source, DEFAULT_LIMITS).files.values() if is_zip else [source]
    elif isinstance(source, list | tuple) and source and isinstance(source[0], os.PathLike | File):
        yield from (file for one in source for file in _files(one))
    elif isinstance(source, str | os.PathLike):
        for path in _paths(source):
            if not path.is_dir():
                # Whoever reads an archive that has no logs gives its notes.
                with collecting_notes(), warning_mode("only_run"):
                    found = list(_files(File.at(path)))
                yield from found
                continue
            with reading(path, "a folder"):
                inside = _inside(path)
            yield from (File.at(inside[name]) for name in sorted(inside))


def _inside(folder: Place) -> Mapping[str, Place]:
    """The files below a folder, less the hidden ones."""
    if isinstance(folder, Url):
        return {name: url for name, url in folder.files().items() if "/." not in f"/{name}"}
    names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207 (no hidden)
    return {name: folder / name for name in names if (folder / name).is_file()}


def _paths(name: str | os.PathLike[str]) -> list[Place]:
    """None if there are none: the reader of tables words that error."""
    with suppress(OSError, ValueError, RuntimeError):
        return [] if is_hub_name(name) else find_places(name)[0]
    return []


def _is_log(file: File) -> bool:
    if not (file.is_piped or named_format(file.endings) in ("jsonl", "json", "parquet")):
        return False
    head = head_of(file)
    if head.startswith(b"PAR1") and file_format(file) == "parquet":
        return is_log_row(list(file_table(file, DEFAULT_LIMITS).columns or ()))
    if b'"doc_id"' not in head:
        return False
    first = next(iter(file_table(file, DEFAULT_LIMITS).all_rows()), None)
    return first is not None and isinstance(first.value, Mapping) and is_log_row(first.value)


def _file_log(file: File, results: Callable[[Place], Mapping[str, Any]]) -> _Log:
    def rows() -> Iterable[Row]:
        table = file_table(file, DEFAULT_LIMITS)
        if "doc_id" in (table.columns or ["doc_id"]):
            return table.all_rows()
        return table.read([name for name in table.columns or () if name in _LIGHTEVAL_COLUMNS])

    named, folder = _LOG_NAME.fullmatch(file.endings.name), (file.url or Path(file.name)).parent
    if not named:
        return _Log(file.endings.name.partition(".")[0], "", str(folder), rows, {})
    task, date = named.groups()
    places = [folder]
    if folder.name == date:  # details/MODEL/DATE/ goes with results/MODEL/.
        folder = folder.parent
        above = [whole := folder.absolute(), *whole.parents]
        starts = [own for own in reversed(above) if own.name == "details"]
        places += [own.parent / "results" / os.path.relpath(whole, own) for own in starts]
    found = (results(place / f"results_{date}.json") for place in places if file.place)
    return _Log(task, date, str(folder), rows, next(filter(None, found), {}))


def _results_file(path: Place) -> Mapping[str, Any]:
    if not path.is_file():
        return {}
    with reading(path, "a results file", ValueError, RecursionError):
        return _part(json.loads(path.read_bytes()))
