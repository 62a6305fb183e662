"""An argument parser that drops no repeated flag."""

import argparse
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any


class Once(argparse.Action):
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


class YesOrNo(argparse.BooleanOptionalAction):
    """`--flag` and `--no-flag`, but not both."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        value = not str(option_string).startswith("--no-")
        Once(self.option_strings, self.dest)(parser, namespace, value)


class Names(argparse.Action):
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


class CommandParser(argparse.ArgumentParser):
    """The parser of one command. A flag is taken once unless its action gathers values."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name in (None, "store"):
            self.register("action", name, Once)
        self.register("action", argparse.BooleanOptionalAction, YesOrNo)

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """Take the files that a shell has made of `--corpus shards/*` as corpora too."""
        words = list(sys.argv[1:] if args is None else args)
        found, extras = super().parse_known_args(words, namespace)
        following = _after_corpus(words)
        if extras and extras == [words[at] for at in following]:
            flagged = [f"--corpus={w}" if at in following else w for at, w in enumerate(words)]
            return super().parse_known_args(flagged, namespace)
        # Where a command takes any number of files, nothing is left over to show a glob.
        has_sibling = any(_shape(words[at]) == _shape(words[at - 1]) for at in following[:1])
        if (extras and all(map(_is_name, extras))) or (has_sibling and "models" in found):
            unclear = " ".join((extras or [words[at] for at in following])[:3])
            self.error(
                f"cannot tell which input these belong to: {unclear}. Put a glob in quotes, as in "
                "--corpus 'shards/*.jsonl', or name the command's own files before the flags."
            )
        return found, extras


def _after_corpus(words: Sequence[str]) -> list[int]:
    """The positions of the names that follow the value of a `--corpus`."""
    starts = [at + 2 for at, word in enumerate(words) if word == "--corpus"]
    runs = (takewhile(lambda at: _is_name(words[at]), range(s, len(words))) for s in starts)
    return [at for run in runs for at in run]


def _is_name(word: str) -> bool:
    return word == "-" or not word.startswith("-")


def _shape(name: str) -> str:
    return re.sub(r"[0-9]+", "0", name)
