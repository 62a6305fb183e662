"""Score a small bundled example, or find its benchmark leaks."""

import argparse
from typing import TYPE_CHECKING, cast

from genx_metric.cli import arguments
from genx_metric.cli.streams import tell, tell_notes
from genx_metric.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from genx_metric.api.types import Texts
    from genx_metric.results.report import Report

_NEXT = (
    ("see this in a browser", "genx demo --html demo.html"),
    ("see how benchmark leaks are found", "genx demo leaks"),
    ("try your own texts in an app", "genx explore"),
    ("score generations", "genx score generations.txt --corpus train.jsonl"),
    ("clean a training set", "genx decontaminate train/ --against gsm8k --output clean/"),
    ("audit a model", "genx extract MODEL --corpus train.jsonl"),
)
_NEXT_FOR_LEAKS = (
    ("review these in a browser", "genx demo {example} --html leaks.html"),
    ("see what --translated finds", "genx demo translations"),
    ("list benchmarks by name", "genx benchmarks"),
    ("clean a training set", "genx decontaminate train/ --against gsm8k --output clean/"),
    ("see what leaks did to scores", "genx impact eval_logs/ --corpus train/"),
    ("put --json results on a card", "genx card leaks.json impact.json"),
)
_LEAK_FLAGS = ("encoder", "turns", "language", "device", "cache", "progress")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "example",
        nargs="?",
        choices=("copies", "leaks", "translations"),
        default="copies",
        help="copies in generations (default), a benchmark's leaks in training chats, or "
        "translated leaks, which need a model of 480 MB",
    )
    arguments.add_encoding(parser)
    arguments.add_output(parser)


def run(args: argparse.Namespace) -> int:
    from genx_metric.cli import outputs
    from genx_metric.demo import demo_reports

    outputs.check_outputs(args)
    if args.example != "copies":
        return _run_leaks(args)
    reports = demo_reports(**arguments.options(args))
    written = next(iter(reports.values()))
    if args.save:
        written.save(args.save)
        tell(f"Wrote {args.save}")
    if args.html:
        from genx_metric.render import write_html

        write_html(reports, args.html, redact=args.redact, max_rate=written.decide().max_rate)
        tell(f"Wrote {args.html}")
    if args.json:
        outputs.show(args, written.describe())
    else:
        tell_notes(written.notes)
        _show(reports)
    return 0


def _run_leaks(args: argparse.Namespace) -> int:
    from genx_metric import demo
    from genx_metric.api.decontamination import decontaminate
    from genx_metric.cli import outputs, terminal
    from genx_metric.inputs.files import File

    options = arguments.options(args)
    if others := [name for name in options if name not in _LEAK_FLAGS]:
        raise InputError(f"Leaks are found without an index, so leave --{others[0]} out.")
    translated = args.example == "translations"
    path = demo.TRANSLATED_CHATS if translated else demo.CHATS
    chats = cast("Texts", File.at(path, path.name))
    result = decontaminate(chats, {"demo": demo.BENCHMARK}, translated=translated, **options)
    outputs.write_report(args, result.report)

    def show_next(console: "Console") -> None:
        terminal.heading(console, "Next")
        rows = [
            (aim, line.format(example=args.example))
            for aim, line in _NEXT_FOR_LEAKS
            if not line.endswith(args.example)
        ]
        console.print(terminal.table(["to", "run"], rows))

    if not args.json:
        tell("A benchmark of word problems against training chats, all model-written.\n")
    outputs.show(args, result.describe(), more=show_next)
    return 0


def _show(reports: "dict[str, Report]") -> None:
    from genx_metric.cli import evidence, terminal

    written, *_, mixed = reports.values()
    console = terminal.open_console()
    console.print(
        f"{len(written.documents)} predictions, written by a model to show five ways of copying "
        "or not, against a small corpus of model-written fiction and chats.\n"
    )
    terminal.show_overview(console, written.describe(), row_count=0)
    decision = written.decide()
    terminal.heading(console, f"Decision: {decision.outcome}")
    console.print(decision.reason)

    # Each id is the way in which it was written, and a number.
    ways = {str(d.id).rpartition("-")[0]: d for d in reversed(written.documents)}
    terminal.heading(console, "One prediction written in each way")
    rows = [(d.id, d.kind or "not memorized", d.reason) for d in reversed(ways.values())]
    console.print(terminal.table(["id", "kind", "why"], rows))
    title = "An edited copy, a rephrased question, renamed code and a recited secret"
    evidence.show_documents(console, title, mixed, mixed.documents)

    terminal.heading(console, "Real generations of distilgpt2, fine-tuned on this fiction")
    epochs = {name: own.describe() for name, own in reports.items() if name.startswith("epoch")}
    terminal.show_parts(console, epochs)
    terminal.heading(console, "Next")
    console.print(terminal.table(["to", "run"], _NEXT))
