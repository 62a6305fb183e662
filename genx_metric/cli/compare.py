"""Compare models or checkpoints, with intervals and significance tests."""

import argparse
from itertools import cycle
from typing import Any

from genx_metric._utils.locations import locate
from genx_metric.cli import arguments, sources
from genx_metric.cli.streams import tell
from genx_metric.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models",
        nargs="+",
        metavar="PREDICTIONS",
        help="two or more files of predictions, or saved reports; each is tested against the first",
    )
    arguments.add_columns(parser, "the predictions")
    parser.add_argument(
        "--prompts",
        action="append",
        metavar="FILE",
        help="the prompts of all models, or repeated, of each; the same prompts pair the tests",
    )
    parser.add_argument(
        "--paired",
        action=argparse.BooleanOptionalAction,
        help="whether every file answers the same inputs, by id or by row (default: told from the "
        "prompts or references)",
    )
    arguments.add_inputs(parser)
    arguments.add_corpus(parser)
    arguments.add_encoding(parser, scan=True)
    arguments.add_scoring(parser)
    arguments.add_output(parser, save=False)


def run(args: argparse.Namespace) -> int:
    from genx_metric.api.comparison import compare
    from genx_metric.cli import outputs

    if len(args.models) < 2 or len(set(args.models)) < len(args.models):
        raise InputError("Name two or more different files: genx compare A B --corpus CORPUS")
    outputs.check_outputs(args)
    with arguments.flag_names(args):
        comparison = compare(_reports(args), paired=args.paired)
    if args.html:
        comparison.to_html(args.html, redact=args.redact)
        tell(f"Wrote {args.html}")
    outputs.show(args, comparison.describe())
    return 0


def _reports(args: argparse.Namespace) -> dict[str, Any]:
    from genx_metric.api.comparison import note_unused
    from genx_metric.api.pipeline import Given, Pipeline
    from genx_metric.results.report import Report
    from genx_metric.results.storage import is_report_file

    prompts = args.prompts or [None]
    if len(prompts) not in (1, len(args.models)):
        raise InputError("Give --prompts once for all the models, or once for each.")
    files = [name for name in args.models if not sources.is_pipe(name)]
    saved = {name: Report.load(name) for name in files if is_report_file(locate(name))}
    if len(saved) == len(args.models):
        inputs = ("corpus", "references", "prompts", "inputs", "baseline")
        note_unused({name: getattr(args, name) for name in inputs} | arguments.options(args))
        return saved
    bound = {"corpus": arguments.corpus(args), "baseline": sources.source(args.baseline)}
    pipeline = Pipeline(arguments.options(args) | bound)
    references, given = arguments.references_and_inputs(args)
    sets = [
        Given(sources.source(name), references, sources.source(own), given)
        for name, own in zip(args.models, cycle(prompts))
        if name not in saved
    ]
    scored = iter(pipeline.run_together(sets))
    return {name: saved.get(name) or next(scored) for name in args.models}
