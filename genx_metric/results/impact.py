"""How a model scores on the benchmark items that leaked, and on those that did not."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Literal

from genx_metric.inputs.eval_logs import NO_FILTER
from genx_metric.results.decontamination import GRADES, looked_for
from genx_metric.results.export import as_markdown, encodable
from genx_metric.results.overrides import OverrideCounts, override_sentences
from genx_metric.results.overview import Cell, Column, Overview, Table
from genx_metric.results.wording import counted, decimal, listed, qualified

if TYPE_CHECKING:
    import pandas as pd

Group = Literal["all", "clean", "same", "variant"]
Outcome = Literal["higher", "lower", "unclear", "too_few", "no_leaks"]

FEWEST_TO_DIFFER = 10
"""With fewer leaked or clean items, no difference is claimed."""
FEWEST_TO_AGREE = 30
"""With fewer, an interval that spans 0 is so wide that it says nothing."""

_GROUP_LABELS = {"all": "all", "clean": "clean", "same": "leaked", "variant": "variant"}
_OUTCOME_LABELS = {
    "higher": "higher",
    "lower": "lower",
    "unclear": "no clear difference",
    "too_few": "too few to tell",
}
_NAMES = Column("Task", "name"), Column("Metric", "name")


@dataclass(frozen=True, slots=True)
class TaskLeaks:
    """Which of the items of a task are not clean, by the ids that its log gives them."""

    task: str
    item_count: int
    same_ids: tuple[str | int, ...]
    variant_ids: tuple[str | int, ...]
    unjudged_ids: tuple[str | int, ...]
    """The items that are empty or too short. They are in "all", and in no other group."""
    subtasks: tuple[str, ...] = ()
    """For a group of tasks, those whose items it pools. Only they list ids."""


@dataclass(frozen=True, slots=True)
class GroupScore:
    """One score of some of a task's items, with its 95% interval. NaN where there is none."""

    task: str
    filter: str
    metric: str
    group: Group
    item_count: int
    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Difference:
    """A score on the leaked items less that on the clean ones, with its 95% interval."""

    task: str
    filter: str
    metric: str
    value: float
    low: float
    high: float
    outcome: Outcome


def outcome_of(leaked_count: int, clean_count: int, low: float, high: float) -> Outcome:
    """Say what a difference's interval shows."""
    fewer = min(leaked_count, clean_count)
    if not leaked_count:
        return "no_leaks"
    if fewer >= FEWEST_TO_DIFFER and (low > 0 or high < 0):
        return "higher" if low > 0 else "lower"
    return "unclear" if fewer >= FEWEST_TO_AGREE else "too_few"


@dataclass(frozen=True, repr=False)
class Impact:
    """The result of `leak_impact`."""

    tasks: tuple[TaskLeaks, ...]
    scores: tuple[GroupScore, ...]
    differences: tuple[Difference, ...]
    row_count: int
    """How many training rows were read."""
    rephrased: bool
    signature: str
    notes: tuple[str, ...]
    """What was left unread or unjudged, and whatever else bears on trusting the result."""
    overrides: OverrideCounts | None = None
    """How many overrides were given and applied, if any were given."""
    translated: bool = False

    def __repr__(self) -> str:
        return f"<Impact: {self.summary}>"

    @property
    def summary(self) -> str:
        """The finding, and whatever would make it mislead if it stood alone."""
        return qualified(self._findings(), self.notes)

    def to_pandas(self) -> "pd.DataFrame":
        """Make a table with a row for each task, filter, metric and group of items."""
        import pandas as pd

        rows = [encodable(asdict(score)) for score in self.scores]
        return pd.DataFrame(rows, columns=[column.name for column in fields(GroupScore)])

    def to_markdown(self) -> str:
        """Write the tables for a model card, with the method and the notes under them."""
        return as_markdown(self.describe())

    def describe(self) -> Overview:
        """Give the overview that every view of this result is made from."""
        within = self._subtasks()
        tops = [own for own in self.differences if own.task not in within]
        below = [own for own in self.differences if own.task in within]
        tables = (
            _score_table(score for score in self.scores if score.task not in within),
            _difference_table("Leaked minus clean", tops, "totals"),
            _difference_table("Leaked minus clean, by subtask", below, "findings"),
        )
        method, unchecked = looked_for(rephrased=self.rephrased, translated=self.translated)
        return Overview(
            "Impact of leaks on scores",
            self.summary,
            tables=tuple(table for table in tables if table.rows),
            method=f"{GRADES} Each interval holds by itself, with no correction for their number. "
            + method,
            notes=self.notes,
            signature=self.signature,
            data=self._data,
            unchecked=unchecked,
        )

    def _subtasks(self) -> set[str]:
        """The tasks and groups that a larger group has. Totals leave them out."""
        groups = {own.task: set(own.subtasks) for own in self.tasks if own.subtasks}
        inner = {name for name, own in groups.items() if any(own < o for o in groups.values())}
        return inner.union(*groups.values())

    def _findings(self) -> Iterator[str]:
        same = sum(len(own.same_ids) for own in self.tasks)
        variants = sum(len(own.variant_ids) for own in self.tasks)
        unjudged = sum(len(own.unjudged_ids) for own in self.tasks)
        judged = sum(own.item_count for own in self.tasks if not own.subtasks) - unjudged
        items, rows = counted(judged, "item"), f"a corpus of {counted(self.row_count, 'row')}"
        if not judged:
            yield "No item could be judged, so nothing is known about leaks."
            return
        if same:
            yield f"{same:,} of {items} {'has' if same == 1 else 'have'} leaked into {rows}."
        else:
            yield f"No leak of {items} was found in {rows}."
        if variants:
            yield f"It has a variant of {variants:,}{' more' * bool(same)}."
        if unjudged:
            yield f"{counted(unjudged, 'more item')} could not be judged."
        yield from self._comparisons()
        if same or variants:
            yield "A difference is no proof of cause, since the items that leaked may be easier."
        yield from override_sentences(self.overrides, None)
        if not self.rephrased:
            yield "Rephrasings were not looked for."

    def _comparisons(self) -> Iterator[str]:
        outcomes: dict[str, list[Outcome]] = {}
        within = self._subtasks()
        for own in (own for own in self.differences if own.task not in within):
            outcomes.setdefault(own.task, []).append(own.outcome)
        by_finding: dict[str, list[str]] = {}
        for task, found in outcomes.items():
            if finding := _comparison(found):
                by_finding.setdefault(finding, []).append(task)
        yield from (f"In {listed(tasks)}, {finding}." for finding, tasks in by_finding.items())

    def _data(self) -> dict[str, object]:
        return {
            "summary": self.summary,
            "row_count": self.row_count,
            "rephrased": self.rephrased,
            "translated": self.translated,
            "overrides": self.overrides and asdict(self.overrides),
            "tasks": [asdict(own) for own in self.tasks],
            "scores": [asdict(own) for own in self.scores],
            "differences": [asdict(own) for own in self.differences],
        }


def _comparison(outcomes: Sequence[Outcome]) -> str:
    """What a task's metrics show together."""
    if clear := [own for own in outcomes if own in ("higher", "lower")]:
        how = clear[0] if len(set(clear)) == 1 else "differently"
        some = f" by {len(clear)} of {len(outcomes)} metrics" * (len(clear) < len(outcomes))
        return f"leaked items score {how} than clean ones{some}"
    if "unclear" in outcomes:
        return "leaked and clean items show no clear difference"
    return "the leaked or the clean items are too few to tell" * ("too_few" in outcomes)


def _metric(own: GroupScore | Difference) -> str:
    return own.metric if own.filter == NO_FILTER else f"{own.metric}, {own.filter}"


def _figure(value: float) -> str:
    """A weak model's perplexity can have dozens of digits."""
    return f"{value:.3g}" if abs(value) >= 1e6 else decimal(value)


def _interval(own: GroupScore | Difference) -> str:
    return "" if math.isnan(own.low) else f"{_figure(own.low)} to {_figure(own.high)}"


def _score_table(scores: Iterable[GroupScore]) -> Table:
    columns = (
        *(*_NAMES, Column("Items", "name"), Column("Count", "count")),
        *(Column("Score", "number"), Column("95% interval", "number")),
    )
    blocks: dict[tuple[str, str], list[GroupScore]] = {}
    for score in scores:
        blocks.setdefault((score.task, _metric(score)), []).append(score)
    rows: list[tuple[Cell, ...]] = []
    for names, (whole, *parts) in blocks.items():
        for own in (whole, *(own for own in parts if own.item_count)):
            figures = own.item_count, _figure(own.value), _interval(own)
            rows.append(
                (*(names if own is whole else ("", "")), _GROUP_LABELS[own.group], *figures)
            )
        if unjudged := whole.item_count - sum(own.item_count for own in parts):
            rows.append(("", "", "not judged", unjudged, "", ""))
    return Table("Scores", columns, tuple(rows), kind="totals")


def _difference_table(
    title: str, differences: Iterable[Difference], kind: Literal["totals", "findings"]
) -> Table:
    columns = (
        *(*_NAMES, Column("Difference", "number"), Column("95% interval", "number")),
        Column("Leaked items score", "name"),
    )
    rows = tuple(
        (own.task, _metric(own), _figure(own.value), _interval(own), _OUTCOME_LABELS[own.outcome])
        for own in differences
        if own.outcome != "no_leaks"
    )
    return Table(title, columns, rows, kind=kind)
