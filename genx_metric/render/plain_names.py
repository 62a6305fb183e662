"""Which ids and labels are plainly neither text nor a secret, and what stands in for the others.

An id is plain if it is short and numbered, as "17", "HumanEval/12" and "run 2" are. A bare word is
plain only among ids that all are, since titles and names come in one word too. A label, such as a
model's, a benchmark's or a file's, may be longer. Neither may be part of a secret or a phrase of
the texts. UUIDs and digests are not plain, as keys look the same.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from genx_metric.results.documents import ScoredDocument, Source
from genx_metric.results.report import Report
from genx_metric.results.review import PairSide
from genx_metric.text.secrets import secrets_to_mask

_ID = re.compile(r"(?=.{1,32}\Z)[\w./:#-]+(?: \d+)?", re.ASCII)
_LABEL = re.compile(r"(?=.{1,80}\Z)[\w./:#+=,'()-]+(?: [\w./:#+=,'()-]+){0,2}")
_COLUMN = re.compile(r"""(["'])[A-Za-z]{1,12}(?:[_.-][A-Za-z]{1,12})?\1""")
_LETTERS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]")
"""A word, also in camel case. Beyond ASCII, each letter counts as one."""
_MOST_ID_WORDS, _MOST_LABEL_WORDS, _MOST_UNNUMBERED_WORDS, _LONGEST_WORD = 3, 8, 5, 14
_MOST_DIGITS = 7
"""Phone, account and social security numbers have more."""
_BY_CHANCE = 5
"""An id of up to so many characters may stand in a text by chance."""
_QUOTED_BY_CHANCE = 0.2
"""If a greater share of the longer ids do, the ids are words of the texts."""


class PlainNames:
    """The ids and labels of some reports, as a redacted page has them."""

    def __init__(self, reports: Sequence[Report]) -> None:
        holders = [*chain.from_iterable(map(id_holders, reports))]
        documents = [document for report in reports for document in report.documents]
        beside = (text for d in documents for text in (d.prompt, d.input, *d.references) if text)
        self._texts = {*(holder.text for holder in holders), *beside}
        self.recited = {secret.text for d in documents for secret in d.known_secrets}
        """The secrets that may need a label or a prompt to be told from other words."""
        found = (text[a:b] for text in self._texts for a, b, _ in secrets_to_mask(text))
        secrets = {secret.casefold() for secret in chain(self.recited, found)}
        self._secret = secrets | {part for own in secrets for part in re.findall(r"\w{6,}", own)}
        quoted = {str(h.id) for h in holders if _quotes(str(h.id), h.text)}
        listed = chain.from_iterable(map(_listed_ids, reports))
        ids = {*(str(holder.id) for holder in holders), *listed}
        self._plain_ids = (formed := set(filter(self._has_plain_form, ids))) - quoted
        if formed != ids or len(quoted) > _QUOTED_BY_CHANCE * len(ids):
            self._plain_ids = {name for name in self._plain_ids if re.search(r"\d", name)}
        self.shown: set[str] = set()
        """Each id and label that was found plain, and each stand-in."""
        self.hidden_labels: dict[str, str] = {}
        self._label_words: set[str] = set()
        self._numbers: dict[str, int] = {}

    def id(self, given: object, row: int | None = None) -> str:
        """Give a plain id, or else its row. Where that is not known, ids are numbered."""
        name = str(given)
        if name not in self._plain_ids:
            number = self._numbers.setdefault(name, len(self._numbers) + 1) if row is None else 0
            name = f"hidden id {number}" if number else f"row {row}"
        self.shown.add(name)
        return name

    def label(self, name: str, noun: str = "name") -> str:
        """Give a plain label, or else its noun with a number."""
        if name and name not in self._label_words and not self._is_plain_label(name):
            name = self.hidden_labels.setdefault(name, f"{noun} {len(self.hidden_labels) + 1}")
        self.shown.add(name)
        self._label_words |= {name, *name.split()}
        return name

    def is_name(self, word: str) -> bool:
        """Whether a word of a sentence is a plain label, or a column's name in quotation marks."""
        bare = word.strip("().,:;")
        if _COLUMN.fullmatch(bare):
            return not self.is_secret(bare[1:-1])
        return bare in self._label_words

    def is_secret(self, name: str) -> bool:
        """Whether a name has a secret, or a telling part of one that the texts have."""
        folded = name.casefold()
        parts = [folded, *re.findall(r"\w+", folded)]
        return not self._secret.isdisjoint(parts) or bool(secrets_to_mask(name))

    def is_quoted(self, phrase: str) -> bool:
        """Whether one of the texts has a phrase, whatever its case and punctuation."""
        return _spaced(phrase) in self._haystack

    @cached_property
    def _haystack(self) -> str:
        return _spaced(" ".join(self._texts))

    def _has_plain_form(self, name: str) -> bool:
        words, digit_count = _LETTERS.findall(name), sum(map(str.isdigit, name))
        return (
            bool(_ID.fullmatch(name))
            and digit_count <= _MOST_DIGITS
            and len(words) <= (_MOST_ID_WORDS if digit_count else 1)
            and all(len(word) <= _LONGEST_WORD for word in words)
            and not self.is_secret(name)
        )

    def _is_plain_label(self, name: str) -> bool:
        stem = re.sub(r"(?:\.[a-z]{2,7})+\Z", "", name)
        words, is_numbered = _LETTERS.findall(stem), bool(re.search(r"\d", name))
        is_phrase = len(words) > 1 and (" " in name or not is_numbered)
        return (
            bool(_LABEL.fullmatch(name))
            and len(words) <= (_MOST_LABEL_WORDS if is_numbered else _MOST_UNNUMBERED_WORDS)
            and all(len(word) <= _LONGEST_WORD for word in words)
            and not re.search(r"\d{9}|[\da-f]{16}|[\da-f]{8}-[\da-f]{4}-", name)
            and not self.is_secret(name)
            and not (is_phrase and self.is_quoted(stem))
        )


def id_holders(report: Report) -> Iterable[ScoredDocument | Source | PairSide]:
    """What the page lists: a review's items and rows, or else the documents and their sources."""
    return report.review.sides if report.review else [*report.documents, *report.sources.values()]


def _listed_ids(report: Report) -> Iterator[str]:
    for table in report.overview.tables if report.overview else ():
        for row in table.with_columns(lambda column: column.kind == "id").rows:
            yield from map(str, row)


def _quotes(name: str, text: str) -> bool:
    """Whether an id is its text or stands in it. A row's number may be the answer to a sum."""
    if len(name) <= _BY_CHANCE:
        return name == text.strip() and not name.isdigit()
    return bool(_ID.fullmatch(name)) and _spaced(name) in _spaced(text)


def _spaced(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text.casefold()).strip()
