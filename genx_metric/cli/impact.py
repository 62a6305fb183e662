"""Score an evaluation's clean and leaked items apart."""

import argparse

from genx_metric._utils.locations import locate
from genx_metric.cli import arguments, sources
from genx_metric.errors import InputError

_SUBTASKS_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "samples",
        nargs="+",
        metavar="LOGS",
        help="one model's logs from lm_eval --log_samples or lighteval --save-details, or a table "
        "of items and scores: a file, a folder, a glob, or - for standard input",
    )
    arguments.add_columns(parser, "the items")
    parser.add_argument(
        "--metrics",
        action="extend",
        type=lambda names: [name.strip() for name in names.split(",")],
        metavar="NAME,NAME",
        help="only these metrics, or a table's columns of scores",
    )
    arguments.add_corpus(parser)
    group = parser.add_argument_group("matching, as in genx decontaminate")
    group.add_argument(
        "--turns",
        choices=("all", "user", "assistant"),
        default="all",
        help="the side of the corpus's chats and records to read (default: all)",
    )
    group.add_argument(
        "--wording-only", action="store_true", help="look for no rephrasings, and load no model"
    )
    arguments.add_translated(group)
    group.add_argument(
        "--overrides", type=locate, metavar="FILE", help="grades that take the place of GenX's"
    )
    group.add_argument("--encoder", metavar="MODEL", help="for doubtful pairs")
    group.add_argument("--device", help="cpu, cuda, cuda:1... (default: a GPU if that pays)")
    group.add_argument("--workers", type=int, metavar="N", help="cores to use (default: all)")
    group.add_argument("--ray", metavar="ADDRESS", help="scan on this Ray cluster")
    group.add_argument("--quiet", action="store_true", help="show no progress bars")
    group.add_argument("--no-cache", action="store_true", help="keep nothing on disk for resuming")
    arguments.add_output(parser, html=False, save=False)


def run(args: argparse.Namespace) -> int:
    from genx_metric.api.impact import leak_impact
    from genx_metric.cli import outputs

    if args.corpus is None:
        raise InputError("GenX needs the rows that the model was trained on. Add --corpus FILE.")
    with arguments.flag_names(args):
        found = leak_impact(
            sources.source(args.samples),
            sources.source(args.corpus, stream=True),
            metrics=args.metrics,
            item_column=args.column,
            item_id_column=args.id_column,
            rephrased=not args.wording_only,
            translated=args.translated,
            overrides=args.overrides,
            column=args.corpus_column,
            id_column=args.corpus_id_column,
            turns=args.turns,
            encoder=args.encoder,
            device=args.device,
            workers=args.workers,
            ray=args.ray,
            cache=not args.no_cache,
            progress=not args.quiet,
        )
    outputs.show(args, found.describe(), row_count=_SUBTASKS_SHOWN)
    return 0
