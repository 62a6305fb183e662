"""Find the training examples that a model can be made to recite."""

import argparse

from genx_metric.cli import arguments, sources

_NUMBERS = {
    "prefix_tokens": "how much of a plain text the model gets (default: 50)",
    "suffix_tokens": "how much it must then write exactly (default: 50)",
    "max_secrets": "how many distinct secrets of the whole corpus to test (default: 10,000)",
    "seed": "chooses the sample (default: 0)",
    "batch_size": "how many examples the model gets at once (default: 16)",
}
_OPTIONS = (*_NUMBERS, "tokenizer", "column", "id_column", "device", "encoder", "template_date")
_UNTESTED = "Some secrets of the corpus were not tested, as the notes say."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="the folder or Hub name of a model or a PEFT adapter"
    )
    parser.add_argument("--tokenizer", metavar="NAME", help="default: the one saved with the model")
    parser.add_argument("--device", help="cpu, cuda, cuda:1... (default: a GPU if there is one)")
    parser.add_argument(
        "--corpus",
        action="append",
        required=True,
        help=f"its training data: {arguments.SOURCE_HELP}; repeat it for more",
    )
    parser.add_argument(
        "--holdout",
        action="append",
        metavar="FILE",
        help="examples of the same kind that it was not trained on, for membership inference",
    )
    arguments.add_columns(parser, "the corpus and the holdout")
    group = parser.add_argument_group("extraction")
    group.add_argument(
        "--sample",
        type=_sample,
        default=argparse.SUPPRESS,
        metavar="N",
        help="how many random examples to test, or all (default: 1,000)",
    )
    for name, help_text in _NUMBERS.items():
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, type=arguments.count, metavar="N", help=help_text)
    arguments.add_secret_patterns(group)
    group.add_argument(
        "--template-date",
        metavar="YYYY-MM-DD",
        help="the day of training, if the chat template writes the date (default: today)",
    )
    group.add_argument(
        "--encoder", metavar="MODEL", help="for judging near misses (default: tfidf)"
    )
    output = arguments.add_output(parser)
    output.add_argument(
        "--top",
        type=arguments.count,
        default=10,
        metavar="N",
        help="recitals to list (default: 10)",
    )
    output.add_argument("--quiet", action="store_true", help="show no progress bars")
    arguments.add_gate(output, "examples recited exactly")
    arguments.add_secrets_gate(output)


def _sample(text: str) -> int | None:
    return None if text == "all" else arguments.count(text)


def run(args: argparse.Namespace) -> int:
    from genx_metric.cli import gates, outputs

    outputs.check_outputs(args)
    options = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    options |= {"sample": args.sample} if "sample" in args else {}
    options["secret_patterns"] = arguments.secret_patterns(args)
    with arguments.flag_names(args):
        corpus, holdout = sources.source(args.corpus), sources.source(args.holdout)
        # These take seconds to import, so a wrong path or flag shows first.
        from transformers.utils.logging import disable_progress_bar

        from genx_metric.extraction import find_extractable

        if args.quiet:
            disable_progress_bar()
        found = find_extractable(
            args.model, corpus, holdout=holdout, progress=not args.quiet, **options
        )
    decision = outputs.decide(args, found)
    gaps = gates.unread(found.notes) + [_UNTESTED] * found.has_untested_secrets
    checks = [
        gates.rate_check(args, found.rate, decision),
        gates.secrets_check(args, len(found.secrets), gaps),
    ]
    outputs.write_report(args, found.report, checks)
    outputs.show(args, found.describe(), decision, row_count=args.top)
    return gates.exit_status(checks)
