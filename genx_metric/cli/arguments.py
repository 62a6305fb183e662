"""The flags that several commands share, and what they turn into."""

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from genx_metric._utils.notes import collecting_notes
from genx_metric.cli import pipes
from genx_metric.cli.parsing import Names
from genx_metric.errors import InputError

HUB_PREFIX = "hf://"
SOURCE_HELP = (
    "a file, a folder, a zip archive, a glob, - for standard input, "
    f"or a Hub data set as {HUB_PREFIX}OWNER/NAME[:CONFIG][@SPLIT]"
)

_HUB_NAME = re.compile(r"(\w[\w-]*)/\w[\w.-]*(:[\w.-]+)?(@.+)?")
_SAME_NAME = (
    *("encoder", "language", "device", "cache", "progress", "k", "tie_tolerance", "ties"),
    *("min_span", "ignore_common", "partial", "metrics", "style", "bleu_tokenizer"),
    *("search", "sketch", "turns", "reasoning", "text_type", "false_alarm_rate", "use_stemmer"),
)


def add_columns(parser: argparse.ArgumentParser, what: str) -> None:
    """The text and id columns of a command's main input."""
    parser.add_argument("--column", action=Names, metavar="NAME", help=f"the text column of {what}")
    parser.add_argument("--id-column", metavar="NAME", help=f"the id column of {what}")
    parser.add_argument(
        "--stdin-format",
        choices=pipes.FORMATS,
        metavar="FORMAT",
        help=f"the format of - and of pipes: {', '.join(pipes.FORMATS)} (default: by the content)",
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """What the model was given."""
    help_text = "articles or passages, a row a prediction; what they explain is not memorized"
    parser.add_argument("--inputs", metavar="FILE", help=help_text)


def add_corpus(parser: argparse.ArgumentParser) -> None:
    """The corpus of a command whose main input is something else."""
    group = parser.add_argument_group("corpus")
    group.add_argument(
        "--corpus",
        action="append",
        help=f"the training texts: a saved index, {SOURCE_HELP}; repeat it for more",
    )
    group.add_argument("--corpus-column", action=Names, metavar="NAME", help="its text column")
    group.add_argument("--corpus-id-column", metavar="NAME", help="its id column")


def add_encoding(
    parser: argparse.ArgumentParser, *, cache: bool = True, sketch: bool = True, scan: bool = False
) -> Any:
    """How a corpus is indexed, or scanned."""
    group = parser.add_argument_group("indexing")
    group.add_argument(
        "--encoder",
        metavar="MODEL",
        help="a sentence-transformers name or folder, or tfidf (default: all-MiniLM-L6-v2)",
    )
    group.add_argument(
        "--turns",
        choices=("all", "user", "assistant"),
        help="the side of chats and records to read (default: assistant for scoring and indexing, "
        "all for contamination and dedupe)",
    )
    group.add_argument("--language", metavar="CODE", help="for splitting sentences (default: en)")
    group.add_argument("--device", help="cpu, cuda, cuda:1... (default: a GPU if there is one)")
    group.add_argument(
        "--search",
        choices=("auto", "exact", "approximate", *["scan"] * scan),
        help="scan reads a corpus of any size once, and builds no index; "
        * scan
        + "approximate is faster than exact, and finds about 99%% of the nearest sentences "
        "(default: auto, which is exact up to 250,000 sentences)",
    )
    if scan:
        help_text = "how many cores a scan uses (default: all)"
        group.add_argument("--workers", dest="scan_workers", type=int, metavar="N", help=help_text)
        help_text = "scan on a Ray cluster: HOST:PORT, or auto"
        group.add_argument("--ray", dest="scan_ray", metavar="ADDRESS", help=help_text)
    if sketch:
        help_text = "for a large corpus: encode a sample now, and other sentences when needed"
        _add_switch(group, "--sketch", "sketch", True, help_text)
    _add_switch(group, "--quiet", "progress", False, "show no progress bars")
    if cache:
        _add_switch(group, "--no-cache", "cache", False, "neither read nor write the index cache")
    return group


def add_matching(parser: argparse.ArgumentParser) -> Any:
    """What counts as a copy."""
    group = parser.add_argument_group("matching")
    group.add_argument(
        "--min-span", type=int, metavar="WORDS", help="the shortest copied span (default: 8)"
    )
    group.add_argument(
        "--text-type", choices=("auto", "prose", "code"), help="what the texts are (default: auto)"
    )
    group.add_argument(
        "--false-alarm-rate",
        type=_rate,
        metavar="RATE",
        help="the share of the baseline that may be flagged as inexact copies (default: 0.01)",
    )
    help_text = "in verdicts, overlook boilerplate that stands in over 10 corpus documents"
    _add_switch(group, "--ignore-common", "ignore_common", True, help_text)
    return group


def add_scoring(parser: argparse.ArgumentParser) -> None:
    """The further inputs and options of `score` and `compare`."""
    group = add_matching(parser)
    group.add_argument("--k", "-k", type=int, help="neighbours kept for a sentence (default: 10)")
    group.add_argument("--ties", choices=("cover", "first"), help="how tied sources are chosen")
    group.add_argument("--tie-tolerance", type=float, metavar="DISTANCE", help="default: 1e-5")
    group.add_argument("--partial", choices=("strict", "paper"), help="the rule for near tokens")
    group = parser.add_argument_group("scores")
    group.add_argument(
        "--reasoning", choices=("keep", "drop"), help="whether <think> blocks are scored"
    )
    group.add_argument(
        "--baseline",
        action="append",
        metavar="FILE",
        help="human texts that are not in the corpus; repeat it for more",
    )
    group.add_argument(
        "--references",
        action="append",
        metavar="FILE",
        help="gold texts, a row a prediction, for BLEU, ROUGE and METEOR; repeat it for more",
    )
    group.add_argument(
        "--metrics",
        action="extend",
        type=lambda names: names.replace(",", " ").split(),
        metavar="NAME,NAME",
        help="only these scores; bleu, rouge and meteor need no corpus",
    )
    group.add_argument("--style", choices=("huggingface", "coco"), help="whose BLEU, ROUGE, METEOR")
    group.add_argument("--bleu-tokenizer", metavar="NAME", help="13a (default), intl, zh, char...")
    _add_switch(group, "--use-stemmer", "use_stemmer", True, "compare Porter stems in ROUGE")


def add_output(parser: argparse.ArgumentParser, *, html: bool = True, save: bool = True) -> Any:
    """Where results go."""
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    if html:
        group.add_argument("--html", type=Path, metavar="FILE", help="write the explorer as a file")
        group.add_argument(
            "--redact",
            action="store_true",
            help="leave all text out of the --html page, so that it is safe to forward",
        )
    if save:
        group.add_argument("--save", type=Path, metavar="FILE", help="save the report as JSON")
    return group


def add_drop(group: argparse._ActionsContainer, noun: str) -> None:
    group.add_argument(
        "--drop",
        choices=("all", "same"),
        default="all",
        help=f"the {noun} to leave out: all that are found (the default), or only those graded "
        "same, which keeps the variants",
    )


def add_gate(group: Any, what: str, *, confidence: bool = False) -> None:
    """`--fail-above`, and `--confidence` for a command that gives `outputs.gate` its report."""
    help_text = f"exit with status 1 if the share of {what} is above this (0 to 1)"
    group.add_argument("--fail-above", type=_rate, metavar="RATE", help=help_text)
    if confidence:
        group.add_argument(
            "--confidence",
            type=_confidence,
            metavar="LEVEL",
            help="pass or fail only with this confidence, such as 0.95, and exit with status 3 "
            "if there are too few texts to tell",
        )


def count(text: str) -> int:
    """A flag's value that is 0 or more."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = -1
    if not 0 <= rate <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate: write 0.05 or 5% for 5 in 100")
    return rate


def _confidence(text: str) -> float:
    with suppress(argparse.ArgumentTypeError):
        if 0.5 <= (level := _rate(text)) < 1:
            return level
    raise argparse.ArgumentTypeError(f"{text!r} is not from 0.5 to below 1: write 0.95 or 95%")


def _add_switch(group: Any, flag: str, name: str, value: bool, help_text: str) -> None:
    group.add_argument(flag, dest=name, action="store_const", const=value, help=help_text)


def options(args: argparse.Namespace) -> dict[str, Any]:
    """The library's options, for the flags that were given."""
    given = {name: getattr(args, name, None) for name in _SAME_NAME}
    given["metrics"] = given["metrics"] and list(dict.fromkeys(given["metrics"]))
    given |= {name: getattr(args, f"scan_{name}", None) for name in ("workers", "ray")}
    prefix = "corpus_" if "corpus_column" in args else ""
    given |= {name: getattr(args, prefix + name, None) for name in ("column", "id_column")}
    if prefix:
        given |= {"prediction_column": args.column, "prediction_id_column": args.id_column}
    return {name: value for name, value in given.items() if value is not None}


@contextmanager
def flag_names(args: argparse.Namespace) -> Iterator[None]:
    """Have the reader's errors name this command's flags."""
    from genx_metric.inputs import option_names

    main = "--column", "--id-column"
    corpus = ("--corpus-column", "--corpus-id-column") if "corpus_column" in args else main
    # A Hub data set is opened before the library's call, and its notes belong to the result.
    with option_names(predictions=main, test=main, corpus=corpus), collecting_notes():
        yield


def source(names: str | list[str] | None, *, stream: bool = False) -> Any:
    """What an argument names, or a list if it was repeated. A Hub `stream` is not downloaded."""
    if names is None:
        return None
    distinct = dict.fromkeys([names] if isinstance(names, str) else names)
    found = [_source(name, stream) for name in distinct]
    return found if len(found) > 1 else found[0]


def _source(name: str, stream: bool) -> object:
    if pipes.is_pipe(name):
        return pipes.piped_file(name)
    if not name.startswith(HUB_PREFIX):
        _refuse_bare_hub_name(name)
        return Path(name)
    from genx_metric.inputs import open_hub_dataset

    dataset, _, split = name.removeprefix(HUB_PREFIX).partition("@")
    repository, _, config = dataset.partition(":")
    return open_hub_dataset(repository, config=config or None, split=split or None, stream=stream)


def paths_in_use(args: argparse.Namespace) -> list[str | Path]:
    """The paths and globs that a command reads, which no output may touch."""
    paths: list[str | Path] = []
    for name in pipes.input_names(args):
        if name.startswith(HUB_PREFIX):  # It may be a local folder.
            folder = re.split("[:@]", name.removeprefix(HUB_PREFIX))[0]
            paths += [folder] if os.access(folder, os.F_OK) else []
        else:
            paths.append("/dev/stdin" if name == pipes.STDIN else name)
    return paths


def _refuse_bare_hub_name(name: str) -> None:
    from genx_metric.inputs.formats import named_format

    found = _HUB_NAME.fullmatch(name)
    if found and not os.access(found[1], os.F_OK) and not named_format(Path(name)):
        raise InputError(
            f"There is no file or folder {name!r}. Check the path; for a data set on the Hub, "
            f"write {HUB_PREFIX}OWNER/NAME@SPLIT, as in {HUB_PREFIX}{name}"
            + ("" if found[3] else "@train")
        )


def corpus(args: argparse.Namespace) -> Any:
    """`--corpus`, which only reference metrics can do without."""
    from genx_metric.config.options import Options

    if args.corpus is None and Options.parse(options(args)).needs_corpus:
        alone = " For BLEU, ROUGE and METEOR alone, add --metrics bleu,rouge,meteor."
        raise InputError(
            "GenX needs the training texts to compare with. Add --corpus FILE, or the folder of "
            "an index." + (alone if "references" in args else "")
        )
    return source(args.corpus, stream=getattr(args, "search", None) == "scan")


def references(args: argparse.Namespace) -> list[list[str]] | None:
    """The rows of all `--references` files, joined. Blanks only pad a file that has too few."""
    from genx_metric.inputs import read_references

    if not args.references:
        return None
    files = [read_references(source(name)) for name in args.references]
    if len({len(rows) for rows in files}) > 1:
        sizes = ", ".join(f"{n} has {len(r)}" for n, r in zip(args.references, files, strict=True))
        raise InputError(
            f"The files of references differ in their number of rows: {sizes}. "
            "Give each a row for every prediction, blank where it has none."
        )
    joined = ([text for texts in row for text in texts] for row in zip(*files, strict=True))
    return [[text for text in texts if text.strip()] or texts[:1] for texts in joined]
