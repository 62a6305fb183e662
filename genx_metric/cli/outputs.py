"""What several commands do with their results."""

import argparse
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, astuple
from pathlib import Path

from genx_metric.cli.arguments import paths_in_use
from genx_metric.cli.terminal import counted, open_console, print_json, table, tell
from genx_metric.cli.views import show_signature
from genx_metric.errors import InputError
from genx_metric.inputs.guard import guard_output, guard_replaced_folder
from genx_metric.inputs.writing import CleanCopy
from genx_metric.results.report import Report
from genx_metric.results.screening import Screening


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


def write_clean_rows(copy: CleanCopy, screening: Screening) -> None:
    """The input without its overlapping rows."""
    rows = screening.clean_rows
    copy.write(rows)
    tell(f"Wrote {counted(len(rows), 'row')} to {copy.output}")


def show_screening(
    args: argparse.Namespace, screening: Screening, finding: str, headings: Sequence[str]
) -> None:
    """Each overlap with its source. `finding` says what the overlapping documents do."""
    if args.json:
        scores = screening.report.scores if screening.report else {"duplicate_rate": screening.rate}
        overlaps = [asdict(overlap) for overlap in screening.overlaps]
        print_json({"scores": scores, "signature": screening.signature, "overlaps": overlaps})
        return
    console = open_console()
    empty = screening.empty_count
    total = counted(screening.row_count - empty, "document")
    share = "" if math.isnan(screening.rate) else f" ({screening.rate:.1%})"
    console.print(f"{len(screening.overlaps):,} of {total}{share} {finding}.", style="bold")
    if empty:
        console.print(f"Not counted: {counted(empty, 'empty row')}.")
    if screening.overlaps:
        console.print()
        console.print(table(headings, map(astuple, screening.overlaps), numeric=(0, 2)))
    show_signature(console, screening.signature)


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
