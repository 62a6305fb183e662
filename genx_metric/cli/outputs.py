"""What several commands do with their results."""

import argparse
import math
import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Protocol

from genx_metric.cli.arguments import paths_in_use
from genx_metric.cli.notes import announce
from genx_metric.cli.terminal import tell
from genx_metric.errors import InputError
from genx_metric.inputs.guard import guard_output, guard_replaced_folder
from genx_metric.results.decision import DEFAULT_CONFIDENCE, Decision
from genx_metric.results.report import Report, had_corpus
from genx_metric.results.summary import Counts
from genx_metric.text.secrets import mask_secrets

_STATUSES = {"pass": 0, "fail": 1, "inconclusive": 3}


class _Decides(Protocol):
    """A result whose rate can be tested against a limit."""

    def decide(self, max_rate: float, confidence: float) -> Decision: ...


def check_outputs(args: argparse.Namespace) -> None:
    """Refuse an output that cannot be written, or that is an input or another output."""
    if getattr(args, "confidence", None) is not None and args.fail_above is None:
        raise InputError("--confidence needs a limit to test. Add one, such as --fail-above 0.01.")
    if getattr(args, "redact", False) and args.html is None:
        raise InputError("--redact is for the --html page. Add --html FILE.")
    in_use = paths_in_use(args)
    for flag in ("html", "save", "csv", "clean", "output"):
        if (output := getattr(args, flag, None)) is None:
            continue
        is_folder = flag in ("clean", "output") and _is_folder(output)
        guard_output(output, in_use, name=f"--{flag}", is_folder=is_folder)
        if is_folder:
            guard_replaced_folder(Path(output), in_use, name=f"--{flag}")
        in_use.append(output)


def _is_folder(output: str) -> bool:
    return os.path.isdir(os.path.expanduser(output))  # noqa: PTH111, PTH112 (pathlib would raise)


def write_report(args: argparse.Namespace, report: Report) -> None:
    """The files that `--save`, `--html` and `--csv` ask for."""
    to_html = partial(
        report.to_html,
        redact=getattr(args, "redact", False),
        max_rate=getattr(args, "fail_above", None),
        confidence=getattr(args, "confidence", None) or DEFAULT_CONFIDENCE,
    )
    for flag, write in (("save", report.save), ("html", to_html), ("csv", report.to_csv)):
        if path := getattr(args, flag, None):
            write(path)
            tell(f"Wrote {path}")


def report_json(args: argparse.Namespace, report: Report) -> dict[str, object]:
    """What `--json` prints of a report. It quotes no prediction and no source."""
    baseline, decision = report.baseline, _decision(args, report)
    return {
        "scores": report.scores,
        "signature": report.signature,
        "counts": counts_json(report),
        "intervals": report.intervals,
        "baseline": baseline
        and {
            "origin": baseline.origin,
            "count": len(baseline.memorized),
            "scores": baseline.scores,
            "cutoffs": dict(baseline.cutoffs),
        },
        "notes": notes_json(report),
        "decision": decision and asdict(decision) | {"reason": mask_secrets(decision.reason)},
    }


def counts_json(report: Report) -> dict[str, int]:
    """A report's counts. Without a corpus, none speaks of verdicts."""
    counts = asdict(Counts.of(report.documents))
    return counts if had_corpus(report) else {n: counts[n] for n in ("predictions", "empty")}


def notes_json(report: Report) -> list[str]:
    """A report's notes, with secrets masked."""
    return [mask_secrets(note) for note in report.notes]


def _decision(args: argparse.Namespace, report: _Decides | None) -> Decision | None:
    if report is None or getattr(args, "fail_above", None) is None:
        return None
    return report.decide(args.fail_above, getattr(args, "confidence", None) or DEFAULT_CONFIDENCE)


def gate(args: argparse.Namespace, rate: float, report: _Decides | None = None) -> int:
    """The exit status that `--fail-above` asks for.

    With a report, `--confidence` decides. Without that flag, a pass on too few texts is announced.
    """
    decision = _decision(args, report)
    if decision and getattr(args, "confidence", None):
        announce(decision.outcome, decision.reason)
        return _STATUSES[decision.outcome]
    status = _plain_gate(args, rate)
    if decision and not status and decision.outcome != "pass":
        announce(
            "WARNING",
            f"--fail-above passed, but these texts cannot support an all-clear. {decision.reason} "
            f"With --confidence {DEFAULT_CONFIDENCE}, this exits with status "
            f"{_STATUSES[decision.outcome]}.",
        )
    return status


def _plain_gate(args: argparse.Namespace, rate: float) -> int:
    if args.fail_above is not None and math.isnan(rate):
        raise InputError(
            "--fail-above has no rate to test, because no document has a word. "
            "Check the input, and name its text column with --column."
        )
    if args.fail_above is None or rate <= args.fail_above:
        return 0
    tell(f"genx: the rate {rate:.4g} is above the limit of {args.fail_above:g}")
    return 1
