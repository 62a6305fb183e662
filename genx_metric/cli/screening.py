"""What `contamination` and `dedupe` do with their results."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import asdict, astuple

from genx_metric.cli.terminal import counted, open_console, print_json, table, tell
from genx_metric.cli.views import show_signature
from genx_metric.inputs.writing import CleanCopy
from genx_metric.results.screening import Screening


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
