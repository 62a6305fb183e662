"""What several commands do with their results."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import asdict, astuple
from typing import Any

from genx_metric.cli.terminal import counted, open_console, print_json, table, tell
from genx_metric.cli.views import show_signature
from genx_metric.errors import InputError
from genx_metric.inputs.guard import guard_output
from genx_metric.results.report import Report
from genx_metric.results.screening import Screening


def check_outputs(args: argparse.Namespace, inputs: list[str | None]) -> None:
    """Refuse an output that cannot be written, or that is an input or another output."""
    in_use = [name for name in inputs if name]
    for flag in ("html", "save", "csv", "clean", "output"):
        if (output := getattr(args, flag, None)) is not None:
            guard_output(output, in_use, name=f"--{flag}")
            in_use.append(output)


def write_report(args: argparse.Namespace, report: Report) -> None:
    """The files that `--save`, `--html` and `--csv` ask for."""
    for flag, write in (("save", report.save), ("html", report.to_html), ("csv", report.to_csv)):
        if path := getattr(args, flag, None):
            write(path)
            tell(f"Wrote {path}")


def write_clean_rows(source: Any, screening: Screening, path: Any) -> None:
    """The input without its overlapping rows."""
    from genx_metric.inputs import write_rows

    rows = screening.clean_rows
    write_rows(source, rows, path)
    tell(f"Wrote {counted(len(rows), 'row')} to {path}")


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
