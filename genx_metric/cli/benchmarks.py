"""List the benchmarks that --against takes by name."""

import argparse
from typing import TYPE_CHECKING

from genx_metric.cli.streams import print_json

if TYPE_CHECKING:
    from genx_metric.inputs.catalogue import BenchmarkEntry


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object, which has the fields too"
    )


def run(args: argparse.Namespace) -> int:
    import msgspec

    from genx_metric.cli.terminal import open_console, table
    from genx_metric.inputs.catalogue import catalogue

    entries = catalogue().items()
    if args.json:
        listed = [{"name": name, **msgspec.to_builtins(entry)} for name, entry in entries]
        print_json({"benchmarks": listed})
        return 0
    console = open_console()
    headings = "name", "area", "data set", "configuration", "split"
    console.print(table(headings, [_row(name, entry) for name, entry in entries]))
    console.print()
    console.print("NAME:CONFIG reads one configuration, as in mgsm:de. --json lists them all.")
    console.print("A gated data set needs its terms accepted on the Hub, and `hf auth login`.")
    return 0


def _row(name: str, entry: "BenchmarkEntry") -> tuple[str, ...]:
    configs, splits = (
        f"all {len(names)}" if names[1:] else "".join(names)
        for names in (entry.configs, (entry.split or "").split("+"))
    )
    return name, entry.area, entry.dataset + " (gated)" * entry.gated, configs, splits
