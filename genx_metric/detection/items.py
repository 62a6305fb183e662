"""What to look for of each test item: its question, and apart from that its answers and turns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.detection.item_limits import ItemLimits
from genx_metric.detection.item_words import (
    ItemWords,
    complement,
    content_words,
    is_distinctive,
    size,
)
from genx_metric.detection.templates import CorpusWording, Sharing, find_templates
from genx_metric.inputs import Document
from genx_metric.inputs.fields import SEPARATOR, Field
from genx_metric.text.tokens import Span, symbols

_OPTION_LETTER = re.compile(r"(?<!\S)\(?([A-Ja-j])[.):](?=\s)")
_LABEL = re.compile(
    r"^[# ]{0,5}(?:question|problem|q|options|choices|instruction|input) ?\d{0,4}:"
    r"|\b(?:answer|a|solution|response|output):\s{0,9}\Z",
    re.IGNORECASE | re.MULTILINE,
)
_QUESTION_NAME = re.compile("question|query|problem", re.IGNORECASE)
_PASSAGE_NAME = re.compile("passage|paragraph|context|article|story", re.IGNORECASE)


class Probe(NamedTuple):
    """Runs of words that are a leak if one corpus document has them all."""

    what: str
    pieces: list[ItemWords]


@dataclass(frozen=True)
class Item:
    """A test record, taken apart. Ranges are of characters."""

    document: Document
    question: list[Span]
    """What is judged first. Of a plain text, that is all but its template."""
    rest: list[Span]
    """Its long answers and later turns, which are judged apart so as not to dilute it."""
    template: list[Span]
    probes: list[Probe]
    is_short: bool
    """Whether those are too few and too ordinary for a match to mean anything."""


class Outline(NamedTuple):
    """Where a record's parts lie. Labels are such as "Question:" and the options' letters."""

    question: list[Field]
    options: list[Span]
    labels: list[Span]
    later: list[Field]


class _Parts(NamedTuple):
    whole: ItemWords
    question: list[Field]
    options: list[Span]
    labels: list[Span]
    later: list[Field]

    def asked(self) -> ItemWords:
        fields = self.whole.within(map(_range, self.question))
        return fields.without([*self.options, *self.labels])


def read_items(
    documents: Sequence[Document],
    limits: ItemLimits,
    look_up: Callable[[Sequence[ItemWords]], Iterable[CorpusWording] | None],
    count_documents: Callable[[ItemWords], int],
    sharing: Sharing | None = None,
) -> list[Item]:
    """Take test records apart. The two functions say what the corpus has of some wording.

    With `sharing`, the records may be only some of their test set.
    """
    records = [_Parts(ItemWords.of(document.text), *outline(document)) for document in documents]
    asked = [record.asked() for record in records]
    further = _further_fields(records, asked, count_documents, limits)
    rests = [r.whole.within(map(_range, own)) for r, own in zip(records, further, strict=True)]
    templates = [find_templates(side, limits, look_up(side), sharing) for side in (asked, rests)]
    return [
        _item(document, record, question, fields, [*first, *second], limits)
        for document, record, question, fields, first, second in zip(
            documents, records, asked, further, *templates, strict=True
        )
    ]


def place_of(
    piece: ItemWords, numbers: Integers, source: ItemWords, words: Integers
) -> Span | None:
    """Where a document has a run. "2 + 2" is not "2 * 2", though their words are the same."""
    signs = symbols(piece.masked[slice(*piece.span)])
    for start in np.flatnonzero(words[: len(source)] == numbers[0]).tolist():
        if np.array_equal(words[start : start + len(numbers)], numbers):
            span = source.part(start, start + len(numbers)).span
            if symbols(source.masked[slice(*span)]) == signs:
                return span
    return None


def _range(field: Field) -> Span:
    return field.start, field.end


def outline(document: Document, *, with_labels: bool = True) -> Outline:
    """Find a record's parts without reading its words."""
    text = document.text
    fields = list(document.fields or [Field("", 0, len(text), "prompt")])
    others = [field for field in fields if field.role != "options"]
    asking = dropwhile(lambda field: field.role != "prompt", others)
    question = list(takewhile(lambda field: field.role == "prompt", asking)) or others
    later = [field for field in others if field not in question]
    options = [span for f in fields if f.role == "options" for span in _listed_options(text, f)]
    labels: list[Span] = []
    if question and document.sentences is None:
        start, end = question[0].start, question[-1].end
        if with_labels:
            labels = [found.span() for found in _LABEL.finditer(text, start, end)]
        if not options and (lettered := _lettered_options(text, start, end)):
            labels += [letter for letter, _ in lettered]
            options = [option for _, option in lettered]
            # Such a list may be the body of a plain text, so it must not go unchecked.
            later.insert(0, Field("list", options[0][0], options[-1][1], "options"))
    return Outline(question, options, labels, later)


def _listed_options(text: str, field: Field) -> Iterator[Span]:
    start = field.start
    for option in text[field.start : field.end].split(SEPARATOR):
        letter = _OPTION_LETTER.match(option)
        yield start + (letter.end() if letter else 0), start + len(option)
        start += len(option) + len(SEPARATOR)


def _lettered_options(text: str, start: int, end: int) -> list[tuple[Span, Span]]:
    """The last list that runs A, B, C in a question's text: each letter, and its option."""
    letters: list[re.Match[str]] = []
    for found in _OPTION_LETTER.finditer(text, start, end):
        is_own_line = found.start() == start or text[found.start() - 1] == "\n"
        if found[1].islower() and not is_own_line:  # As in prose that lists "(a) this, (b) that".
            continue
        if found[1] in "Aa" and not _LABEL.match(text, found.start(), end):
            letters = [found]
        elif letters and ord(found[1]) == ord(letters[-1][1]) + 1:
            letters.append(found)
    if len(letters) < 2:
        return []
    line_end = text.find("\n", letters[-1].end() + 1, end)
    label = _LABEL.search(text, letters[-1].end(), end)
    last = min(end if line_end < 0 else line_end, label.start() if label else end)
    # A list amid a long text, or one whose entries are paragraphs, holds no options.
    body = text[letters[0].start() : last]
    if end - last > last - start or body.count("\n") > 2 * len(letters):
        return []
    ends = [*(letter.start() for letter in letters[1:]), last]
    return [(a.span(), (a.end(), stop)) for a, stop in zip(letters, ends, strict=True)]


def _further_fields(
    records: Sequence[_Parts],
    asked: Sequence[ItemWords],
    count_documents: Callable[[ItemWords], int],
    limits: ItemLimits,
) -> list[list[Field]]:
    """Each record's answers and later turns that could identify it, which stock replies do not."""
    later = [[(f, record.whole.within([_range(f)])) for f in record.later] for record in records]
    pairs = {
        (hash(tuple(wording.words)), question)
        for own, question in zip(later, (hash(tuple(a.words)) for a in asked), strict=True)
        for _, wording in own
    }
    questions = Counter(words for words, _ in pairs)

    def identifies(field: Field, wording: ItemWords) -> bool:
        if questions[hash(tuple(wording.words))] >= limits.least_records:
            return False
        if field.role == "prompt":
            return is_distinctive(wording.words, limits)
        least = limits.stock_words if field.role == "options" else limits.answer_words
        if (length := size(wording.words)) < least:
            return False
        return length >= limits.stock_words or count_documents(wording) < limits.least_records

    return [[field for field, wording in own if identifies(field, wording)] for own in later]


def _item(
    document: Document,
    record: _Parts,
    asked: ItemWords,
    further: list[Field],
    template: list[Span],
    limits: ItemLimits,
) -> Item:
    whole, length = record.whole, len(document.text)

    def less(ranges: Iterable[Span], left_out: Iterable[Span]) -> list[Span]:
        return complement([*complement(ranges, length), *left_out], length)

    passages = [_range(field) for field in record.question if _PASSAGE_NAME.search(field.name)]
    # Pre-split sentences are scored as they were given, so nothing can be left out of one.
    template = less(template, passages) if document.sentences is None else []
    question = less(map(_range, record.question), [*template, *record.labels, *record.options])
    pieces = _pieces(asked, question, limits)
    what = "question" if len(document.fields) > 1 or record.options else "text"
    # A generic question takes in what follows it, until there is something to know it by.
    additions = [
        record.options,
        *([_range(field)] for field in record.later if field.role != "options"),
    ]
    for ranges in filter(None, additions):
        if is_distinctive([word for piece in pieces for word in piece.words], limits):
            break
        ranges = less(ranges, template)
        question += ranges
        pieces += [piece for span in ranges if (piece := whole.within([span]))]
        what = "question, with what follows it,"
    words = [word for piece in pieces for word in piece.words]
    is_long = not record.options and size(words) >= limits.whole_words
    is_short = not (is_distinctive(words, limits) or (is_long and (len(pieces) == 1)))
    is_short = is_short and size(words) < limits.answer_words
    probes = [Probe(f"{what} outside the template" if template else what, pieces)] if pieces else []
    rest = less(map(_range, further), [*template, *question])
    named = [f for f in record.question if len(record.question) > 1 and is_question(f)]
    for field in [*named, *further]:
        own = less([_range(field)], [*template, *record.labels, *record.options])
        if size(content_words(whole.within(own).words)) >= limits.turn_content_words:
            probes.append(Probe(field.name, _pieces(whole.within([_range(field)]), own, limits)))
    if not whole.within(rest):
        rest = []
    return Item(document, question, rest, template, probes, is_short)


def is_question(field: Field) -> bool:
    """Whether a field beside a passage asks the question, which is a leak without the passage."""
    return _QUESTION_NAME.search(field.name) is not None


def _pieces(text: ItemWords, own: Iterable[Span], limits: ItemLimits) -> list[ItemWords]:
    """The runs of own words. A template's slot is too little alone, and takes its whole clause."""
    starts = {span: position for position, span in enumerate(text.spans)}
    ranges = []
    for run in filter(None, (text.within([span]) for span in own)):
        start = starts[run.spans[0]]
        end = start + len(run)
        if size(run.words) < limits.whole_words or not is_distinctive(run.words, limits):
            touched = [(a, b) for a, b in text.clauses if a < end and start < b]
            start, end = touched[0][0], touched[-1][1]
        ranges.append((start, end))
    merged = complement(complement(ranges, len(text)), len(text))
    # Labels and options lie between some words that are neighbours here.
    cuts = {a for (_, b), (a, _) in pairwise(ranges) if a == b}
    return [
        text.part(a, b)
        for start, end in merged
        for a, b in pairwise([start, *sorted(c for c in cuts if start < c < end), end])
    ]
