"""The benchmarks that can be given by name. Their facts are in `catalogue.toml`."""

import difflib
import re
import tomllib
from collections.abc import Collection, Mapping
from functools import cache
from importlib.resources import files

import msgspec

_SUGGESTIONS = 3


class BenchmarkEntry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where a benchmark lies on the Hub, and which fields make an item.

    A field may be a path, such as "choices.text". Without `question`, the fields are told from
    their names, as those of any file are.
    """

    area: str = ""
    dataset: str = ""
    configs: tuple[str, ...] = ()
    """Their items are joined in this order. With none, the default one is read."""
    split: str | None = None
    revision: str | None = None
    gated: bool = False
    passage: str | None = None
    """What the question is about."""
    question: str | None = None
    """A text, or a list of a user's turns."""
    options: tuple[str, ...] = ()
    """The right one and the wrong ones alike, in a list or in a field each."""
    answer: tuple[str, ...] = ()
    """An answer or solution in words or code."""
    label: str | None = None
    """An answer that is an option's letter or index, a number or a name. It is not looked for."""
    lm_eval: str | None = None
    """A glob of the task files of lm-evaluation-harness that the entry is checked against."""
    unchecked: tuple[str, ...] = ()
    """The fields, or "configs", that those files do not confirm."""

    @property
    def text_fields(self) -> tuple[str, ...]:
        """The fields that are looked for, in an item's order."""
        return tuple(filter(None, (self.passage, self.question, *self.options, *self.answer)))


@cache
def catalogue() -> Mapping[str, BenchmarkEntry]:
    """The entries by name."""
    text = files(__package__).joinpath("catalogue.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, BenchmarkEntry])


def find_entry(text: str) -> BenchmarkEntry | None:
    """The entry for "NAME" or "NAME:CONFIG", in any case and with any hyphens or underscores.

    >>> find_entry("MATH-500").dataset, find_entry("mgsm:de").configs, find_entry("quiz")
    ('HuggingFaceH4/MATH-500', ('de',), None)
    """
    name, _, config = text.partition(":")
    entry = next((own for key, own in catalogue().items() if _plain(key) == _plain(name)), None)
    if entry is None or not config:
        return entry
    config = next((own for own in entry.configs if _plain(own) == _plain(config)), config)
    return msgspec.structs.replace(entry, configs=(config,))


def entry_of_task(task: str, columns: Collection[str]) -> BenchmarkEntry | None:
    """The entry whose name is a part of an evaluation task's, and whose fields its items have.

    >>> entry_of_task("hendrycks_math_algebra", ["problem", "solution", "answer"]).answer
    ('solution',)
    """
    for name in sorted(catalogue(), key=len, reverse=True):
        entry = catalogue()[name]
        has_fields = all(field.partition(".")[0] in columns for field in entry.text_fields)
        if has_fields and _spaced(name) in _spaced(task):
            return entry
    return None


def suggestion(text: str) -> str:
    """What to tell a user whose name is not in the catalogue.

    >>> suggestion("arc")
    'Did you mean arc_challenge or arc_easy? `genx benchmarks` lists the names.'
    """
    wanted, names = _plain(text.partition(":")[0]), {_plain(name): name for name in catalogue()}
    near = [
        key
        for key, name in names.items()
        if len(wanted) > 2 and (key.startswith(wanted) or _spaced(name) in _spaced(text))
    ]
    near += [key for key, name in names.items() if wanted == _plain_dataset(name)]
    near = [*dict.fromkeys(near)] or difflib.get_close_matches(wanted, names, cutoff=0.7)
    listing = "`genx benchmarks` lists the names."
    shown = " or ".join(names[key] for key in near[:_SUGGESTIONS])
    return f"Did you mean {shown}? {listing}" if near else listing


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower().replace("+", "plus"))


def _plain_dataset(name: str) -> str:
    return _plain(catalogue()[name].dataset.partition("/")[2])


def _spaced(name: str) -> str:
    return f" {' '.join(re.findall('[a-z]+|[0-9]+', name.lower()))} "
