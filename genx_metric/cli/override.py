"""Give a pair of an item and a training row a grade, such as a leak that GenX missed."""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING

from genx_metric._utils.locations import locate
from genx_metric.cli import arguments, sources
from genx_metric.cli.decontaminate import add_inputs
from genx_metric.cli.streams import printable, tell
from genx_metric.errors import InputError

if TYPE_CHECKING:
    from genx_metric.inputs import Document

_SHOWN_CHARS = 300


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Read the rows and the benchmark with the flags that you decontaminate with."
    add_inputs(parser)
    group = parser.add_argument_group("the pair")
    group.add_argument("--benchmark", metavar="NAME", help="the item's, if there are several")
    for noun, whole in (("item", "its benchmark"), ("row", "CORPUS")):
        either = group.add_mutually_exclusive_group(required=True)
        help_text = f"the {noun}'s position in {whole}, from 0"
        either.add_argument(f"--{noun}", type=arguments.count, metavar="N", help=help_text)
        either.add_argument(f"--{noun}-id", metavar="ID", help="or its id")
    group.add_argument(
        "--grade", choices=("same", "variant", "none"), default="same", help="default: same"
    )
    group.add_argument(
        "--overrides", type=locate, required=True, metavar="FILE", help="the file to append it to"
    )


def run(args: argparse.Namespace) -> int:
    from genx_metric.detection.leaks.overrides import append_overrides, new_override, read_overrides
    from genx_metric.inputs import read_documents
    from genx_metric.inputs.guard import guard_output
    from genx_metric.text.secrets import mask_secrets

    guard_output(args.overrides, sources.paths_in_use(args), name="--overrides")
    read_overrides(args.overrides, missing_ok=True)  # Any other kind of file stays as it is.
    with arguments.flag_names(args):
        name, items = _benchmark(args)
        item = _pick(items, args.item, args.item_id, "item", f"The benchmark {name}")
        rows = read_documents(
            sources.source(args.corpus, stream=True),
            column=args.column,
            id_column=args.id_column,
            turns=args.turns,
        )
        row = _pick(rows, args.row, args.row_id, "row", "The corpus")
    append_overrides(args.overrides.expanduser(), [new_override(name, item, row, args.grade)])
    for label, document in (("Item", item), ("Row", row)):
        text = mask_secrets(document.text)
        print(f"{label}: {printable(text[:_SHOWN_CHARS])}{'...' * (len(text) > _SHOWN_CHARS)}")
    tell(f"Added the grade {args.grade} to {args.overrides}")
    return 0


def _benchmark(args: argparse.Namespace) -> tuple[str, list["Document"]]:
    from genx_metric.api.benchmark_list import benchmark_sources
    from genx_metric.api.benchmarks import read_benchmarks

    named = benchmark_sources(sources.benchmarks(args), {})
    name = args.benchmark or (next(iter(named)) if len(named) == 1 else "")
    if name not in named:
        raise InputError(f"Say with --benchmark which has the item: {', '.join(named)}.")
    return name, read_benchmarks({name: named[name]}, decode=args.turns == "all")[name].documents


def _pick(
    documents: Iterable["Document"], position: int | None, name: str | None, noun: str, whole: str
) -> "Document":
    """The document at a position, or the one with an id."""
    count, found = 0, {}
    for count, document in enumerate(documents, 1):
        if count - 1 == position:
            return document
        if str(document.id) == name:
            found[document.text] = document
    if position is not None:
        raise InputError(f"{whole} has no {noun} {position}. Its {count:,} are counted from 0.")
    if len(found) != 1:
        raise InputError(
            f"{whole} has {len(found) or 'no'} {noun}s with the id {name!r}. "
            f"Check the id, or give the position with --{noun}."
        )
    return found.popitem()[1]
