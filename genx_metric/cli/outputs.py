"""What a command does with its result: the files, what it prints, and the exit status."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from rich.console import Console

from genx_metric.cli.arguments import secret_patterns
from genx_metric.cli.gates import Check, badge
from genx_metric.cli.sources import paths_in_use
from genx_metric.cli.streams import print_json, tell, tell_notes
from genx_metric.cli.terminal import open_console, show_overview, show_signature
from genx_metric.errors import InputError
from genx_metric.inputs.guard import guard_output, guard_replaced_folder, names_folder
from genx_metric.results.decision import DEFAULT_CONFIDENCE, Decision
from genx_metric.results.export import as_json
from genx_metric.results.overview import Overview
from genx_metric.results.report import Report, write_page
from genx_metric.results.wording import counted
from genx_metric.text.secret_patterns import masking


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
    for flag in ("html", "save", "csv", "clean", "output", "dropped"):
        if (output := getattr(args, flag, None)) is None:
            continue
        is_folder = flag in ("clean", "output", "dropped") and names_folder(output)
        guard_output(output, in_use, name=f"--{flag}", is_folder=is_folder)
        if is_folder:
            guard_replaced_folder(output, in_use, name=f"--{flag}")
        in_use.append(output)


def write_report(
    args: argparse.Namespace, report: Report, checks: Sequence[Check | None] = ()
) -> None:
    """Write the files that `--save`, `--html` and `--csv` ask for. `checks` set the badge."""
    to_html = partial(
        write_page,
        {"predictions": report},
        redact=getattr(args, "redact", False),
        max_rate=getattr(args, "fail_above", None),
        confidence=getattr(args, "confidence", None) or DEFAULT_CONFIDENCE,
        badge=badge(checks),
    )
    for flag, write in (("save", report.save), ("html", to_html), ("csv", report.to_csv)):
        if path := getattr(args, flag, None):
            write(path)
            tell(f"Wrote {path}")


def tell_rows(count: int, output: object) -> None:
    """Say how many rows a cleaned copy has."""
    tell(f"Wrote {counted(count, 'row')} to {output}")


def show(
    args: argparse.Namespace,
    overview: Overview,
    decision: Decision | None = None,
    *,
    row_count: int | None = None,
    more: Callable[[Console], None] | None = None,
) -> None:
    """Print any result as JSON or for a person, and then its notes on standard error.

    Args:
        args: The command's flags.
        overview, decision: The result's overview, and what `decide` gave for it.
        row_count: How many rows of each table of findings a person sees. By default, all.
        more: Prints the command's own part, before the signature.
    """
    with masking(secret_patterns(args)):
        if args.json:
            print_json(as_json(overview, decision))
        else:
            console = open_console()
            show_overview(console, overview, row_count)
            if more:
                more(console)
            show_signature(console, overview.signature)
        tell_notes(overview.notes)
        parts = overview.parts
        for note in dict.fromkeys(note for part in parts.values() for note in part.notes):
            names = [name for name, part in parts.items() if note in part.notes]
            tell_notes([note], ", ".join(names) if len(names) < len(parts) else "")


def decide(args: argparse.Namespace, result: _Decides) -> Decision | None:
    """Test a result against `--fail-above`, if that was given."""
    if args.fail_above is None:
        return None
    return result.decide(args.fail_above, args.confidence or DEFAULT_CONFIDENCE)
