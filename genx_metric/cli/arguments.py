"""The parser of a command, the flags that several share, and the options that they become."""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any, Self

from genx_metric._utils.locations import HUB_PREFIX, locate
from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric.cli.sources import FORMATS, source
from genx_metric.errors import InputError
from genx_metric.text.secret_patterns import checked_patterns, masking

SOURCE_HELP = (
    "a file, a folder, a zip archive or a glob, also as a URL such as s3://BUCKET/PATH, "
    "- for standard input, "
    f"or a Hub data set as {HUB_PREFIX}OWNER/NAME[:CONFIG][@SPLIT]"
)

_QUOTE_GLOBS = (
    "Put a glob in quotes, as in --corpus 'shards/*.jsonl', or name the command's own files before "
    "the flags."
)
_SAME_NAME = (
    *("encoder", "language", "device", "cache", "progress", "k", "tie_tolerance", "ties"),
    *("min_span", "ignore_common", "partial", "metrics", "style", "bleu_tokenizer"),
    *("search", "sketch", "turns", "reasoning", "text_type", "false_alarm_rate", "use_stemmer"),
    "secret_patterns",
)


class CommandParser(argparse.ArgumentParser):
    """The parser of one command. A flag is taken once unless its action gathers values."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name in (None, "store"):
            self.register("action", name, _Once)
        self.register("action", argparse.BooleanOptionalAction, _YesOrNo)

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """Take the files that a shell has made of `--corpus shards/*` as corpora too."""
        words = list(sys.argv[1:] if args is None else args)
        found, extras = super().parse_known_args(words, namespace)
        following = _after_corpus(words)
        if extras and extras == [words[at] for at in following]:
            flagged = [f"--corpus={w}" if at in following else w for at, w in enumerate(words)]
            return super().parse_known_args(flagged, namespace)
        if extras and all(map(_is_name, extras)):
            self.error(
                f"cannot tell which input these belong to: {' '.join(extras[:3])}. {_QUOTE_GLOBS}"
            )
        # Where a command takes any number of files, nothing is left over to show a glob.
        if following and "models" in found:
            first, names = words[following[0] - 1], " ".join(words[at] for at in following[:3])
            if _are_shards(first, words[following[0]]):
                self.error(f"cannot tell which input these belong to: {names}. {_QUOTE_GLOBS}")
            finding = f"The files after --corpus {first} are taken as predictions: {names}."
            note(Note(finding, kind="run", advice=_QUOTE_GLOBS))
        return found, extras


def _after_corpus(words: Sequence[str]) -> list[int]:
    """The positions of the names that follow the value of a `--corpus`."""
    starts = [at + 2 for at, word in enumerate(words) if word == "--corpus"]
    runs = (takewhile(lambda at: _is_name(words[at]), range(s, len(words))) for s in starts)
    return [at for run in runs for at in run]


def _are_shards(first: str, second: str) -> bool:
    """Whether two names differ only in their numbers, as those from `--corpus shards/*` do.

    It is a guess, and all that it can do is refuse. Without it, only the first shard is the corpus:
    against 400 ACL abstracts in four shards, 100 verbatim copies had a distinctiveness of 0.67 in
    place of 0.00 (`--encoder tfidf`). Other names get a warning, since models may stand there.
    """
    return re.sub(r"[0-9]+", "0", first) == re.sub(r"[0-9]+", "0", second)


def _is_name(word: str) -> bool:
    return word == "-" or not word.startswith("-")


class _Once(argparse.Action):
    """Stores a value, and refuses a different one for the same option."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if vars(namespace).setdefault("_given", {}).setdefault(self.dest, values) != values:
            raise argparse.ArgumentError(self, "it was given twice, differently. Give it once.")
        setattr(namespace, self.dest, values)


class _YesOrNo(argparse.BooleanOptionalAction):
    """`--flag` and `--no-flag`, but not both."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        value = not str(option_string).startswith("--no-")
        _Once(self.option_strings, self.dest)(parser, namespace, value)


class _Names(argparse.Action):
    """Joins repeated values with commas: `--column a --column b` is `--column a,b`."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        names = vars(namespace).setdefault("_given", {}).setdefault(self.dest, {})
        names[values] = None
        setattr(namespace, self.dest, ",".join(names))


class _Patterns(argparse.Action):
    """Gathers `NAME=REGEX` values into a dict."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        name, sign, pattern = str(values).partition("=")
        known = getattr(namespace, self.dest) or {}
        if not sign:
            raise argparse.ArgumentError(self, r"write NAME=REGEX, as in 'ticket=TCK-\d{8}'")
        if known.get(name, pattern) != pattern:
            raise argparse.ArgumentError(self, f"two patterns are named {name!r}. Rename one.")
        try:
            setattr(namespace, self.dest, checked_patterns({**known, name: pattern}))
        except InputError as error:
            raise argparse.ArgumentError(self, str(error)) from error


class _FileAndColumn(str):
    """The file of a `FILE#COLUMN`, which knows its column. A file's own name may have a `#`."""

    column: str | None

    def __new__(cls, value: str) -> Self:
        from genx_metric.api.benchmark_list import split_columns

        name, column = split_columns(value)
        self = super().__new__(cls, name)
        self.column = column
        return self


def add_columns(parser: argparse.ArgumentParser, what: str) -> None:
    """Add the flags for the text and id columns of a command's main input."""
    parser.add_argument(
        "--column", action=_Names, metavar="NAME", help=f"the text column of {what}"
    )
    parser.add_argument("--id-column", metavar="NAME", help=f"the id column of {what}")
    parser.add_argument(
        "--stdin-format",
        choices=FORMATS,
        metavar="FORMAT",
        help=f"the format of - and of pipes: {', '.join(FORMATS)} (default: by the content)",
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """Add the flag for what the model was given."""
    help_text = "articles or passages, a row a prediction; what they explain is not memorized"
    parser.add_argument("--inputs", type=_FileAndColumn, metavar="FILE[#COLUMN]", help=help_text)


def add_corpus(parser: argparse.ArgumentParser) -> None:
    """Add the corpus of a command whose main input is something else."""
    group = parser.add_argument_group("corpus")
    group.add_argument(
        "--corpus",
        action="append",
        help=f"the training texts: a saved index, {SOURCE_HELP}; repeat it for more",
    )
    group.add_argument("--corpus-column", action=_Names, metavar="NAME", help="its text column")
    group.add_argument("--corpus-id-column", metavar="NAME", help="its id column")


def add_encoding(
    parser: argparse.ArgumentParser, *, cache: bool = True, sketch: bool = True, scan: bool = False
) -> Any:
    """Add the flags for how a corpus is indexed, or scanned."""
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


def add_matching(parser: argparse.ArgumentParser, *, has_baseline: bool = True) -> Any:
    """Add the flags for what counts as a copy."""
    group = parser.add_argument_group("matching")
    group.add_argument(
        "--min-span", type=int, metavar="WORDS", help="the shortest copied span (default: 8)"
    )
    group.add_argument(
        "--text-type", choices=("auto", "prose", "code"), help="what the texts are (default: auto)"
    )
    group.add_argument(
        "--false-alarm-rate",
        type=parse_rate,
        metavar="RATE",
        help="the share of the baseline that may be flagged as inexact copies (default: 0.01)"
        if has_baseline
        else "has no effect here, since there is no baseline to hold to it",
    )
    help_text = "in verdicts, overlook boilerplate that stands in over 10 corpus documents"
    _add_switch(group, "--ignore-common", "ignore_common", True, help_text)
    return group


def add_scoring(parser: argparse.ArgumentParser) -> None:
    """Add the further inputs and options of `score` and `compare`."""
    group = add_matching(parser)
    add_secret_patterns(group)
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
        type=_FileAndColumn,
        metavar="FILE[#COLUMN]",
        help="gold texts, paired by id or by row, for BLEU, ROUGE and METEOR; repeat it for more",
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
    """Add the flags for where results go."""
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    if html:
        group.add_argument(
            "--html", type=locate, metavar="FILE", help="write the explorer as a file"
        )
        group.add_argument(
            "--redact",
            action="store_true",
            help="leave all text out of the --html page, so that it is safe to forward",
        )
    if save:
        group.add_argument("--save", type=locate, metavar="FILE", help="save the report as JSON")
    return group


def add_drop(group: argparse._ActionsContainer, noun: str) -> None:
    """Add `--drop`, which chooses the grades that a cleaned copy lacks."""
    group.add_argument(
        "--drop",
        choices=("all", "same"),
        default="all",
        help=f"the {noun} to leave out: all that are found (the default), or only those graded "
        "same, which keeps the variants",
    )


def add_translated(group: argparse._ActionsContainer) -> None:
    """Add `--translated`, for a command that looks for leaks."""
    group.add_argument(
        "--translated",
        action="store_true",
        help="look for the items in other languages too, with a multilingual model of 480 MB",
    )


def add_secret_patterns(group: Any) -> None:
    """Add `--secret-pattern`, which becomes the option `secret_patterns`."""
    group.add_argument(
        "--secret-pattern",
        dest="secret_patterns",
        action=_Patterns,
        metavar="NAME=REGEX",
        help="a kind of secret of your own, to look for and to mask; repeat it for more",
    )


def add_secrets_gate(group: Any) -> None:
    """Add `--fail-on-secrets`, which `gates.secrets_check` tests."""
    group.add_argument(
        "--fail-on-secrets",
        action="store_true",
        help="exit with status 1 if a secret is recited, and 3 if not all could be looked for",
    )


def add_gate(group: Any, what: str) -> None:
    """Add `--fail-above` and `--confidence`, which `gates.rate_check` tests."""
    help_text = f"exit with status 1 if the share of {what} is above this (0 to 1)"
    group.add_argument("--fail-above", type=parse_rate, metavar="RATE", help=help_text)
    group.add_argument(
        "--confidence",
        type=_confidence,
        metavar="LEVEL",
        help="pass or fail only with this confidence, such as 0.95, and exit with status 3 "
        "if there are too few texts to tell, or text was left unread that you did not exclude",
    )


def count(text: str) -> int:
    """Parse a whole number of 0 or more."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def parse_rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = -1
    if not 0 <= rate <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate: write 0.05 or 5% for 5 in 100")
    return rate


def _confidence(text: str) -> float:
    with suppress(argparse.ArgumentTypeError):
        if 0.5 <= (level := parse_rate(text)) < 1:
            return level
    raise argparse.ArgumentTypeError(f"{text!r} is not from 0.5 to below 1: write 0.95 or 95%")


def _add_switch(group: Any, flag: str, name: str, value: bool, help_text: str) -> None:
    group.add_argument(flag, dest=name, action="store_const", const=value, help=help_text)


def options(args: argparse.Namespace) -> dict[str, Any]:
    """Collect the library's options, for the flags that were given."""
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
    """Have the reader's errors name this command's flags, and mask its `--secret-pattern`s."""
    from genx_metric.inputs import option_names
    from genx_metric.text.secrets import mask_secrets

    main = "--column", "--id-column"
    corpus = ("--corpus-column", "--corpus-id-column") if "corpus_column" in args else main
    # A Hub data set is opened before the library's call, and its notes belong to the result.
    beside = {role: (f"--{role} FILE#COLUMN", None) for role in ("references", "inputs")}
    with (
        option_names(predictions=main, test=main, corpus=corpus, **beside),
        collecting_notes(),
        masking(secret_patterns(args)),
    ):
        try:
            yield
        except InputError as error:  # It is printed after the block, and may quote a row.
            error.args = (mask_secrets(str(error)),)
            raise


def secret_patterns(args: argparse.Namespace) -> dict[str, str]:
    """The command's `--secret-pattern`s, if it takes any."""
    return getattr(args, "secret_patterns", None) or {}


def references_and_inputs(args: argparse.Namespace) -> tuple[Any, Any]:
    """Open `--references` and `--inputs`, each with its column."""
    from genx_metric.api.pairing import NamedSource

    def named(file: _FileAndColumn) -> NamedSource:
        return NamedSource(str(file), source(str(file)), file.column)

    return args.references and [*map(named, args.references)], args.inputs and named(args.inputs)


def corpus(args: argparse.Namespace) -> Any:
    """Open `--corpus`, which only reference metrics can do without."""
    from genx_metric.config.options import Options

    if args.corpus is None and Options.parse(options(args)).needs_corpus:
        alone = " For BLEU, ROUGE and METEOR alone, add --metrics bleu,rouge,meteor."
        raise InputError(
            "GenX needs the training texts to compare with. Add --corpus FILE, or the folder of "
            "an index." + (alone if "references" in args else "")
        )
    return source(args.corpus, stream=getattr(args, "search", None) == "scan")
