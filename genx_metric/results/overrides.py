"""How much of a result rests on overrides and on a judge, and not on GenX's own grades."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from genx_metric.results.wording import counted


@dataclass(frozen=True, slots=True)
class OverrideCounts:
    """Counts of distinct pairs of an item's text and a row's text."""

    given: int
    """Those that have an override, with the judge's new answers."""
    applied: int
    """Those whose item is in a benchmark, and whose row is in the corpus."""
    changed: int
    """Those of `applied` that GenX grades otherwise."""
    by_judge: int
    """Those of `applied` that a judge graded, in this run or an earlier one."""


@dataclass(frozen=True, slots=True)
class JudgeCounts:
    """What a judge did in one run, in distinct pairs."""

    name: str
    limit: int
    doubtful: int
    """Those that were in doubt, and had no override."""
    asked: int
    answered: int
    unanswered: int
    """Those of `asked` that got no grade, and keep GenX's."""


def override_sentences(overrides: OverrideCounts | None, judge: JudgeCounts | None) -> list[str]:
    """Say how many overrides were applied, and how many pairs a judge graded."""
    return [*_applied(overrides), *_judged(judge)]


def override_data(overrides: OverrideCounts | None, judge: JudgeCounts | None) -> dict[str, object]:
    """Give the keys of the JSON."""
    return {"overrides": overrides and asdict(overrides), "judge": judge and asdict(judge)}


def _applied(counts: OverrideCounts | None) -> Iterator[str]:
    if counts and counts.given:
        judged = f" ({counts.by_judge:,} from a judge)" if counts.by_judge else ""
        changed = f", and {counts.changed:,} changed GenX's grade" if counts.applied else ""
        yield f"{counts.applied:,} of {counted(counts.given, 'override')} applied{judged}{changed}."


def _judged(counts: JudgeCounts | None) -> Iterator[str]:
    if counts:
        doubtful = counted(counts.doubtful, "pair")
        yield f"The judge graded {counts.answered:,} of {doubtful} in doubt."
