"""What `contamination` and `dedupe` do with their results."""

import argparse
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from rich.table import Table

from genx_metric.cli.terminal import counted, open_console, print_json, printable, table, tell
from genx_metric.cli.views import show_signature
from genx_metric.inputs.writing import CleanCopy
from genx_metric.results.screening import Overlap, Screening

_ROWS_SHOWN = 10


def write_clean_rows(copy: CleanCopy, screening: Screening) -> None:
    """The input without its overlapping rows."""
    rows = screening.clean_rows
    copy.write(rows)
    tell(f"Wrote {counted(len(rows), 'row')} to {copy.output}")


def show_screening(
    args: argparse.Namespace,
    screening: Screening,
    finding: str,
    headings: Sequence[str],
    more_json: Mapping[str, object] | None = None,
) -> None:
    """Each overlap with its source. `finding` says what the overlapping documents do."""
    if args.json:
        scores = screening.report.scores if screening.report else {"duplicate_rate": screening.rate}
        overlaps = [asdict(overlap) for overlap in screening.overlaps]
        found = {"scores": scores, "signature": screening.signature, "overlaps": overlaps}
        short = {"too_short_count": screening.too_short_count}
        left = {**short, "too_short_rows": screening.too_short_rows, "notes": screening.notes}
        print_json({**found, **left, **(more_json or {})})
        return
    console = open_console()
    empty = screening.empty_count
    total = counted(screening.judged_count, "document")
    share = "" if math.isnan(screening.rate) else f" ({screening.rate:.1%})"
    console.print(f"{len(screening.overlaps):,} of {total}{share} {finding}.", style="bold")
    if screening.fields:
        if screening.overlaps:
            leaked, variants = screening.same_items, screening.variant_items
            console.print(f"Leaked: {leaked:,}. With only a variant there: {variants:,}.")
        console.print(fields_line("the test set", screening.fields), soft_wrap=True)
    if empty:
        console.print(f"Not counted: {counted(empty, 'empty row')}.")
    if rows := screening.too_short_rows:
        listed = ", ".join(map(str, rows[:_ROWS_SHOWN])) + ", ..." * (len(rows) > _ROWS_SHOWN)
        console.print(f"Not counted: {counted(len(rows), 'row')} too short to judge ({listed}).")
    if screening.overlaps:
        console.print()
        console.print(_overlap_table(screening.overlaps, headings))
    for message in screening.notes:
        console.print()
        console.print(printable(f"Note: {message}"), soft_wrap=True)
    show_signature(console, screening.signature)


def fields_line(name: str, fields: Mapping[str, Sequence[str]]) -> str:
    """What was taken as a benchmark's question, options and answer."""
    taken = (f"{role} from {', '.join(names)}" for role, names in fields.items() if names)
    return printable(f"In {name}: {'; '.join(taken) or 'no text'}.")


def _overlap_table(overlaps: Sequence[Overlap], headings: Sequence[str]) -> Table:
    """`headings` name the rows and ids. Fields get a column only where a source is a record."""
    in_field = ["in"] if any(overlap.source_field for overlap in overlaps) else []
    graded = ["grade"] if overlaps[0].grade else []
    rows = (
        [
            o.row,
            o.id,
            o.source_row,
            o.source_id,
            *[o.source_field or ""] * len(in_field),
            *[o.grade] * len(graded),
            o.kind,
            o.reason,
        ]
        for o in overlaps
    )
    return table([*headings, *in_field, *graded, "kind", "reason"], rows, numeric=(0, 2))
