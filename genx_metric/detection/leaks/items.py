"""Taking a benchmark's record apart: its question, passage, options, answers and later turns."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import dropwhile, takewhile
from typing import NamedTuple

from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.inputs import Document
from genx_metric.inputs.column_names import is_passage_name, is_test_name, meaning
from genx_metric.inputs.fields import SEPARATOR, Field


class ItemRole(IntEnum):
    QUESTION = 0
    PASSAGE = 1
    """What the question is about. With the question's fields, it makes the whole question."""
    TURN = 2
    """Asks something by itself, as a later turn or the start of a docstring does."""
    OPTION = 3
    ANSWER = 4


class ItemSegment(NamedTuple):
    role: ItemRole
    field: str
    text: str


_LABEL = re.compile(
    r"\A[#\s]{0,5}(?:question|problem|q|instruction|input) ?\d{0,4}:"
    r"|(?:\b(?:answer|a|solution|response|output|options|choices):\s{0,9})+\Z",
    re.IGNORECASE,
)
_LISTED_LETTER = re.compile(r"\(?[A-Ja-j](?:\)|[.:](?=\s))")
_OPTION_LETTER = re.compile(r"(?<!\S)\(?([A-Ja-j])[.):](?=\s)")
_DOCSTRING = re.compile(
    r"^def \w+\(.{0,300}:\s{1,40}(?:import .*\s{1,40})?(\"\"\"|''')((?s:.){1,5000}?)\1",
    re.MULTILINE,
)
_EXAMPLES = re.compile(r">>>|\b(?:for )?examples?\b|\n.*\(.*\) *[=-]", re.IGNORECASE)


def segments(document: Document) -> list[ItemSegment]:
    """Those of the whole question come first, in the order in which one would pose it.

    >>> [(s.role.name, s.text) for s in segments(Document(0, "Q: Why?\\nA. So.\\nB. No."))]
    [('QUESTION', 'Why?'), ('OPTION', 'So.'), ('OPTION', 'No.')]
    """
    # Sentences that came split have lost their line breaks. The length stays.
    text = document.text if document.sentences is None else "\n".join(document.sentences)
    fields = document.fields or (Field("text", 0, len(text), "prompt"),)
    others = [f for f in fields if f.role != "options" and not is_test_name(f.name)]
    question = list(takewhile(_poses, dropwhile(lambda f: not _poses(f), others))) or others[:1]
    if question and _is_turn(question[0].name):
        question = question[:1]
    found = [
        ItemSegment(role, field.name, text[field.start : field.end])
        for role, field in _in_asking_order(question)
    ]
    if len(found) > 1:  # A field may only repeat a piece of another.
        longest = max((segment.text for segment in found), key=len)
        found = [
            own
            for own in found
            if own.text == longest or own.role == ItemRole.QUESTION or own.text not in longest
        ]
    if len(found) == 1:
        found = [found[0]._replace(role=ItemRole.QUESTION)]
    if found:
        has_options = any(field.role == "options" for field in fields)
        found += _split_question(found.pop(), has_options or document.sentences is not None)
    for field in fields:
        own = text[field.start : field.end]
        if field.role == "options":
            found += (
                ItemSegment(ItemRole.OPTION, field.name, option) for option in _listed_options(own)
            )
        elif field not in question:
            asks = field.role == "prompt" and not is_test_name(field.name)
            found.append(ItemSegment(ItemRole.TURN if asks else ItemRole.ANSWER, field.name, own))
    return found


def _poses(field: Field) -> bool:
    return field.role == "prompt" or is_passage_name(field.name) or field.name == "hypothesis"


def _is_turn(name: str) -> bool:
    return name.endswith("]")


def _in_asking_order(fields: list[Field]) -> list[tuple[ItemRole, Field]]:
    """Beside a field that is named as asking, the others are what it asks about."""
    if len(fields) < 2:
        return [(ItemRole.QUESTION, field) for field in fields]
    rest = [field for field in fields if not is_passage_name(field.name)]
    named = [field for field in rest if meaning(field.name).kind == "prompt"]
    inputs = [field for field in named[1:] if "input" in field.name.lower()]
    asking = [field for field in named or rest or fields[:1] if field not in inputs]
    return [
        *((ItemRole.PASSAGE, f) for f in fields if f not in asking and f not in inputs),
        *((ItemRole.QUESTION, field) for field in asking),
        *((ItemRole.PASSAGE, field) for field in inputs),
    ]


def _split_question(whole: ItemSegment, is_plain: bool) -> Iterator[ItemSegment]:
    """A field without its labels, and then any options or solution that stand in its text."""
    text, field = whole.text, whole.field
    docstrings = [*_DOCSTRING.finditer(text)] if "def " in text else []
    if 0 < len(docstrings) <= LEAK_LIMITS.most_docstrings and whole.role == ItemRole.QUESTION:
        last = docstrings[-1]
        yield whole._replace(text=text[: last.end()])
        summary = _EXAMPLES.split(last[2].strip(), maxsplit=1)[0]
        if len(summary.split()) >= LEAK_LIMITS.summary_words:
            yield ItemSegment(ItemRole.TURN, field, summary)
        if text[last.end() :].strip():
            yield ItemSegment(ItemRole.ANSWER, field, text[last.end() :])
        return
    start, options = (len(text), []) if is_plain else _lettered_options(text)
    asked = text[:start]
    yield whole._replace(text=_LABEL.sub("", asked).strip() if ":" in asked else asked)
    yield from (ItemSegment(ItemRole.OPTION, field, option.strip()) for option in options)


def _listed_options(text: str) -> list[str]:
    options = text.split(SEPARATOR)
    letters = [_LISTED_LETTER.match(option) for option in options]
    if not all(letters):
        return options
    return [own[letter.end() :] for own, letter in zip(options, letters, strict=True) if letter]


def _lettered_options(text: str) -> tuple[int, list[str]]:
    """Where the list that runs A, B, C at a question's end starts, and its entries."""
    letters: list[re.Match[str]] = []
    for found in _OPTION_LETTER.finditer(text):
        if found[1].islower() and text[found.start() - 1 : found.start()] != "\n":
            continue  # As in prose that lists "(a) this, (b) that".
        if letters and ord(found[1]) == ord(letters[-1][1]) + 1:
            letters.append(found)
        elif found[1] in "Aa" and not _LABEL.match(text, found.start()):
            letters = [found]
    ends = [*(letter.start() for letter in letters[1:]), len(text)]
    options = [text[letter.end() : end] for letter, end in zip(letters, ends, strict=False)]
    if len(options) < 2 or sum(map(len, options)) > LEAK_LIMITS.option_chars * len(options):
        return len(text), []
    return letters[0].start(), [*options[:-1], _LABEL.sub("", options[-1])]
