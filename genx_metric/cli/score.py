"""Score generations against a training corpus."""

import argparse

from genx_metric._utils.locations import locate
from genx_metric.cli import arguments, sources
from genx_metric.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("predictions", metavar="PREDICTIONS", help=arguments.SOURCE_HELP)
    arguments.add_columns(parser, "the predictions")
    parser.add_argument("--prompts", metavar="FILE", help="left out of the scores where echoed")
    arguments.add_inputs(parser)
    arguments.add_corpus(parser)
    arguments.add_encoding(parser, scan=True)
    arguments.add_scoring(parser)
    output = arguments.add_output(parser)
    output.add_argument(
        "--csv", type=locate, metavar="FILE", help="write a row for each prediction"
    )
    output.add_argument(
        "--top", type=arguments.count, default=3, metavar="N", help="copies to show (default: 3)"
    )
    arguments.add_gate(output, "memorized predictions")
    arguments.add_secrets_gate(output)


def run(args: argparse.Namespace) -> int:
    from genx_metric.api.analysis import analyze
    from genx_metric.cli import evidence, gates, outputs
    from genx_metric.config.options import Options

    options = arguments.options(args)
    if (
        args.fail_above is not None
        and "memorized_rate" not in Options.parse(options).copying_metrics
    ):
        raise InputError("--fail-above tests memorized_rate. Add that to --metrics.")
    if args.fail_on_secrets and not Options.parse(options).needs_corpus:
        raise InputError("--fail-on-secrets needs the corpus. Add secret_rate to --metrics.")
    outputs.check_outputs(args)
    with arguments.flag_names(args):
        references, inputs = arguments.references_and_inputs(args)
        report = analyze(
            sources.source(args.predictions),
            arguments.corpus(args),
            references,
            baseline=sources.source(args.baseline),
            prompts=sources.source(args.prompts),
            inputs=inputs,
            **options,
        )
    decision, shown = outputs.decide(args, report), evidence.most_copied(report, args.top)
    secrets = {secret.text for document in report.documents for secret in document.secrets}
    gaps = gates.unread(report.notes)
    if all(document.memorized is None for document in report.documents):
        gaps.insert(0, "No prediction has a word.")
    checks = [
        gates.rate_check(args, report.scores.get("memorized_rate", 0), decision),
        gates.secrets_check(args, len(secrets), gaps),
    ]
    outputs.write_report(args, report, checks)
    outputs.show(
        args,
        report.describe(),
        decision,
        row_count=args.top,
        more=lambda console: evidence.show_documents(
            console, "Most copied generations", report, shown
        ),
    )
    return gates.exit_status(checks)
