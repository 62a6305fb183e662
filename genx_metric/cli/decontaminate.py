"""Remove the training rows that leak a benchmark's items."""

import argparse
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from genx_metric._utils.locations import Place, is_hub_name, locate, real_place
from genx_metric.cli import arguments, judge, sources
from genx_metric.cli.streams import tell
from genx_metric.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from genx_metric.cli.gates import Check
    from genx_metric.results.decontamination import Decontamination

_LEAKS_SHOWN = 10


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """Add the corpus and the benchmarks, with the flags that decide what is read of them."""
    parser.add_argument("corpus", nargs="+", metavar="CORPUS", help=arguments.SOURCE_HELP)
    arguments.add_columns(parser, "the training rows (default: whole records)")
    parser.add_argument(
        "--turns",
        choices=("all", "user", "assistant"),
        default="all",
        help="the side of chats and records to read (default: all)",
    )
    sources.add_benchmarks(parser)


def configure(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    group = parser.add_argument_group("matching")
    group.add_argument(
        "--wording-only", action="store_true", help="look for no rephrasings, and load no model"
    )
    arguments.add_translated(group)
    arguments.add_drop(group, "rows")
    group.add_argument("--encoder", metavar="MODEL", help="for doubtful pairs, as for genx score")
    group.add_argument("--language", metavar="CODE", default="en", help="for splitting sentences")
    group.add_argument("--device", help="cpu, cuda, cuda:1..., for an --encoder of your choice")
    judge.add_flags(parser)
    group = parser.add_argument_group("running")
    group.add_argument("--workers", type=int, metavar="N", help="cores to use (default: all)")
    group.add_argument("--ray", metavar="ADDRESS", help="scan on this Ray cluster")
    group.add_argument("--quiet", action="store_true", help="show no progress bars")
    group.add_argument("--no-cache", action="store_true", help="keep nothing in the cache")
    group = parser.add_argument_group("output")
    group.add_argument(
        "--output",
        "-o",
        metavar="PATH",
        help="write the other rows to a folder or file, in the input's names and formats",
    )
    for flag, what in (
        ("--leaks", "the leaks with their evidence, as JSON Lines (default: beside the output)"),
        ("--table", "a Markdown table for a model card"),
        ("--html", "a page for reviewing the leaks"),
    ):
        group.add_argument(flag, type=locate, metavar="FILE", help=f"write {what}")
    group.add_argument(
        "--redact",
        action="store_true",
        help="leave all text out of the --html page, so that it is safe to forward",
    )
    group.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    group.add_argument(
        "--fail-above",
        type=arguments.parse_rate,
        metavar="RATE",
        help="exit with status 1 if more than this share (0 to 1) of any benchmark's items has "
        "leaked into CORPUS, variants aside, and else with 3 if text was left unread",
    )


def run(args: argparse.Namespace) -> int:
    from genx_metric._utils.atomic import atomic_write
    from genx_metric.api.decontamination import decontaminate
    from genx_metric.cli import gates
    from genx_metric.cli.outputs import tell_rows, write_report
    from genx_metric.results.wording import counted

    _check_outputs(args)
    with arguments.flag_names(args):
        against = sources.benchmarks(args)
        result = decontaminate(
            sources.source(args.corpus, stream=True),
            against,
            args.output,
            rephrased=not args.wording_only,
            translated=args.translated,
            drop=args.drop,
            **judge.options(args),
            column=args.column,
            id_column=args.id_column,
            turns=args.turns,
            encoder=args.encoder,
            language=args.language,
            device=args.device,
            workers=args.workers,
            ray=args.ray,
            cache=not args.no_cache,
            progress=not args.quiet,
        )
    check = None if args.fail_above is None else _check(result, args.fail_above)
    if result.output:
        tell_rows(result.row_count - result.dropped_count, args.output)
    if leaks := args.leaks or (result.output and _beside(result.output, result.output.is_dir())):
        result.write_leaks(leaks)
        tell(f"Wrote {counted(len(result.leaks), 'pair')} to {leaks}")
    if args.table:
        with atomic_write(args.table) as file:
            file.write(result.to_markdown().encode())
        tell(f"Wrote {args.table}")
    if args.html:
        write_report(args, result.report, [check])
    _show(args, result, leaks, check)
    return gates.exit_status([check])


def _check(result: "Decontamination", max_rate: float) -> "Check":
    """Test each benchmark's `same_rate`. Its items are all counted, so there is no interval."""
    from genx_metric.cli import gates
    from genx_metric.results.wording import counted, listed, unread_notes

    limit = f"the limit of {100 * max_rate:g}%"
    above = [
        f"{own.name} ({own.same_items:,} of {counted(own.judged_count, 'item')})"
        for own in result.benchmarks
        if (own.same_rate or 0) > max_rate
    ]
    if above:
        return gates.Check("fail", f"The leaks in the input are above {limit} for {listed(above)}.")
    if unjudged := [own.name for own in result.benchmarks if not own.judged_count]:
        reason = (
            f"--fail-above has no rate to test for {listed(unjudged)}, where no item could be "
            "judged. Check the items, and name their columns as FILE#COLUMN,COLUMN."
        )
        return gates.Check("inconclusive", reason, "error")
    within = f"Every benchmark's leaks are within {limit}"
    if gaps := gates.unread(result.notes):
        reason = f"{within}, but only for the text that was read, which is no pass."
        return gates.Check("inconclusive", " ".join([reason, *gaps]))
    left_out = [note.finding for note in unread_notes(result.notes)]
    left_out += ["Rephrasings were not looked for."] * (not result.rephrased)
    if left_out:
        reason = " ".join([f"{within}, but only for what was checked.", *left_out])
        return gates.Check("pass", reason, "warning")
    return gates.Check("pass", f"{within}.")


def _beside(output: Place, is_folder: bool) -> Place:
    """The list quotes the benchmarks, so it must not pass for a shard in a file's folder."""
    folder = output
    if isinstance(output, Path):
        folder = Path(os.path.abspath(output.expanduser()))  # noqa: PTH100 (links stay)
    elif not output.parents or is_hub_name(output.parent):
        raise InputError(f"Nothing can lie beside {output}, as the leaks would. Add --leaks FILE.")
    return folder.parent / (folder.name + (".leaks.jsonl" if is_folder else ".leaks"))


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse, before the long work, a file that is an input, another output, or in the output."""
    from genx_metric.inputs.guard import guard_output

    if args.redact and not args.html:
        raise InputError("--redact is for the --html page. Add --html FILE.")
    in_use = sources.paths_in_use(args)
    files = {"--leaks": args.leaks, "--table": args.table, "--html": args.html}
    if args.output and not args.leaks:
        for is_folder in (True, False):
            guard_output(_beside(locate(args.output), is_folder), in_use, name="The list of leaks")
    for flag, path in files.items():
        if path is None:
            continue
        guard_output(path, in_use, name=flag)
        if args.output and real_place(path).is_relative_to(real_place(args.output)):
            raise InputError(
                f"{flag} would write {path} into the output, where it would be trained on. "
                "Choose a path outside it."
            )
        in_use.append(path)


def _show(
    args: argparse.Namespace,
    result: "Decontamination",
    leaks_file: Place | None,
    check: "Check | None",
) -> None:
    from genx_metric.cli import outputs
    from genx_metric.text.secrets import mask_secrets

    def point_to_the_rest(console: "Console") -> None:
        if len(result.leaks) > _LEAKS_SHOWN:
            console.print("--leaks FILE lists them all, and --html shows them.")

    decision = check and {
        "outcome": check.outcome,
        "reason": mask_secrets(check.reason),
        "max_rate": args.fail_above,
    }
    own, more = result.describe(), {"leaks_file": leaks_file and str(leaks_file)}
    overview = replace(own, data=lambda: {**own.data(), **more, "decision": decision})
    outputs.show(args, overview, row_count=_LEAKS_SHOWN, more=point_to_the_rest)
