"""What `--fail-above` and `--fail-on-secrets` make of a result: one outcome, which sets both the
exit status and the page's badge."""

import argparse
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from genx_metric.cli.streams import announce
from genx_metric.errors import InputError
from genx_metric.results.decision import DEFAULT_CONFIDENCE, Decision
from genx_metric.results.wording import HOW_TO_EXCLUDE, counted, unread_gaps

Outcome = Literal["pass", "fail", "inconclusive"]

_STATUSES = {"fail": 1, "inconclusive": 3, "pass": 0}
"""The worst first."""


class Check(NamedTuple):
    """What one flag found."""

    outcome: Outcome
    reason: str
    told_as: Literal["outcome", "warning", "error", "nothing"] = "outcome"
    """How standard error gives the reason. An error is bad input."""


def rate_check(args: argparse.Namespace, rate: float, decision: Decision | None) -> Check | None:
    """Test `--fail-above`: by the decision with `--confidence`, and else by the observed rate."""
    if decision is None:
        return None
    if args.confidence:
        return Check(decision.outcome, decision.reason)
    if math.isnan(rate):
        reason = (
            "--fail-above has no rate to test, because no document has a word. "
            "Check the input, and name its text column with --column."
        )
        return Check("inconclusive", reason, "error")
    if rate > args.fail_above:
        return Check("fail", f"The rate {rate:.4g} is above the limit of {args.fail_above:g}.")
    if decision.outcome == "pass":
        return Check("pass", decision.reason, "nothing")
    reason = (
        f"--fail-above passed, but these texts cannot support an all-clear. {decision.reason} "
        f"With --confidence {DEFAULT_CONFIDENCE}, this exits with status "
        f"{_STATUSES[decision.outcome]}."
    )
    return Check("pass", reason, "warning")


def secrets_check(args: argparse.Namespace, count: int, gaps: Sequence[str]) -> Check | None:
    """Test `--fail-on-secrets`, or warn of secrets beside `--fail-above` alone.

    Args:
        args: The command's flags.
        count: How many distinct secrets were recited.
        gaps: Where secrets could not be looked for, each in a sentence or more.
    """
    recited = f"The model recites {counted(count, 'secret')}."
    if not args.fail_on_secrets:
        is_overlooked = count and args.fail_above is not None
        reason = f"{recited} To fail on that, add --fail-on-secrets."
        return Check("pass", reason, "warning") if is_overlooked else None
    if count:
        return Check("fail", recited)
    if gaps:
        reason = f"No recited secret was found, but not all could be looked for. {' '.join(gaps)}"
        return Check("inconclusive", reason)
    return Check("pass", "No recited secret was found in the text that was read.")


def unread(notes: Sequence[str]) -> list[str]:
    """The gaps for `secrets_check` in what was read."""
    gaps = [gap.finding for gap in unread_gaps(notes)]
    return [*gaps, HOW_TO_EXCLUDE] if gaps else []


def badge(checks: Sequence[Check | None]) -> tuple[Outcome, str] | None:
    """The worst outcome, with the reasons for it. None if no flag asked for one."""
    made = [check for check in checks if check]
    if not made:
        return None
    worst = min((check.outcome for check in made), key=list(_STATUSES).index)
    return worst, " ".join(check.reason for check in made if check.outcome == worst)


def exit_status(checks: Sequence[Check | None]) -> int:
    """Give the reasons for the worst outcome on standard error, and return its status."""
    if (found := badge(checks)) is None:
        return 0
    for outcome, reason, told_as in filter(None, checks):
        if told_as == "error":
            raise InputError(reason)
        if told_as != "nothing" and (outcome != "pass" or found[0] == "pass"):
            announce("WARNING" if told_as == "warning" else outcome, reason)
    return _STATUSES[found[0]]
