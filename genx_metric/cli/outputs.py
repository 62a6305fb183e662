"""What several commands do with their results."""

import argparse
import math
import os
from pathlib import Path

from genx_metric.cli.arguments import paths_in_use
from genx_metric.cli.terminal import tell
from genx_metric.errors import InputError
from genx_metric.inputs.guard import guard_output, guard_replaced_folder
from genx_metric.results.report import Report


def check_outputs(args: argparse.Namespace) -> None:
    """Refuse an output that cannot be written, or that is an input or another output."""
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
    for flag, write in (("save", report.save), ("html", report.to_html), ("csv", report.to_csv)):
        if path := getattr(args, flag, None):
            write(path)
            tell(f"Wrote {path}")


def gate(args: argparse.Namespace, rate: float) -> int:
    """The exit status that `--fail-above` asks for."""
    if args.fail_above is not None and math.isnan(rate):
        raise InputError(
            "--fail-above has no rate to test, because no document has a word. "
            "Check the input, and name its text column with --column."
        )
    if args.fail_above is None or rate <= args.fail_above:
        return 0
    tell(f"genx: the rate {rate:.4g} is above the limit of {args.fail_above:g}")
    return 1
