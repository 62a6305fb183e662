"""Why a verdict was given: a value with a kind and fields, and the only place that words it.

Each subject has its own kinds. Code compares `Reason.kind`, and a result holds `str(reason)`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from genx_metric.results.documents import Secret
from genx_metric.results.extraction import ExtractedSecret
from genx_metric.text.excerpts import head
from genx_metric.text.secret_patterns import secret_name

_RENAMINGS_SHOWN = 3
_SECRET_CHARS_SHOWN = 40
_PART_NAMES = ("its question", "one of its questions", "its answer", *["a passage of it"] * 2)
"""In the order of the kinds of part, in `detection/leaks/suite.py`."""


class ReasonKind(Enum):
    """A kind of reason, whose value is its wording. Calling it with the fields gives a `Reason`."""

    def __call__(self, **fields: object) -> "Reason":
        return Reason(self, fields)


@dataclass(frozen=True, slots=True)
class Reason:
    """A kind of reason, with the evidence that it names.

    >>> reason = TextReason.LONG_SPAN(words=26)
    >>> reason.kind is TextReason.LONG_SPAN, str(reason)
    (True, 'It copies 26 words in a row.')
    """

    kind: ReasonKind
    fields: Mapping[str, object]

    def __str__(self) -> str:
        return self.kind.value.format_map(self.fields)


class SentenceReason(ReasonKind):
    """For one sentence of a text."""

    IN_CORPUS = "It is in the corpus."
    SAME_WORDS = "A corpus sentence has the same words."
    IN_ONE_RUN = "Its words stand in one run in the corpus."
    FOLLOWS_NEIGHBOR = "{shared} of its {words} words follow its neighbour {rank}."
    FOLLOWS_PASSAGES = "{shared} of its {words} words follow passages of the corpus."
    OTHER_OPERATORS = "It has the words of corpus code, with other operators."
    FOLLOWS_CODE = "Its tokens follow corpus code."
    CLOSE_IN_MEANING = (
        "One corpus sentence stands out as close in meaning (distance {distance:.2f})."
    )
    NEAR_REPHRASED = "It is nearest to the rephrased document (distance {distance:.2f})."
    NOVEL = "No corpus sentence stands out (distance {distance:.2f})."


class TextReason(ReasonKind):
    """For a generation, or any other text that is judged against a corpus, such as a duplicate."""

    WHOLE_DOCUMENT = "It repeats a whole corpus document."
    WHOLE_BUT_TEMPLATES = "Templates aside, it repeats a whole document."
    MOSTLY_COPIED = "{share} come from {sources}."
    FEW_WORDS_CHANGED = "{shared} of its {words} words follow one corpus sentence."
    LONG_SPAN = "It copies {words} words in a row."
    PASSAGE = "A passage of {words} words is copied, with edits."
    SAME_CODE = "It copies {tokens} tokens of code, the same but for layout and comments."
    RENAMED_CODE = "It copies {tokens} tokens of code, renaming {renamings}."
    EDITED_CODE = "It copies {tokens} tokens of code, with small edits."
    EDITED_COPY = "It is an edited copy of a corpus document{terms}."
    REPHRASED = "It rephrases a corpus document{terms}."
    RETOLD = "It rephrases a corpus document sentence by sentence{terms}."
    SECRETS = "It recites {secrets}."
    COPY_AND_SECRETS = "{copy} {secrets}"
    # Why it is no copy
    WITHIN_BASELINE = (
        "It resembles a corpus document, but the baseline's texts often come as close."
    )
    FROM_INPUT = (
        "{fraction:.0%} of its words come from its own input. "
        "No copy of the corpus was found beyond those."
    )
    INPUT_EXPLAINS = "It resembles a corpus document, but only in what its own input has too."
    TOO_FEW_WORDS = "{share} match the corpus: too few or too ordinary for a copy."
    TOO_FEW_TOKENS = "{tokens} tokens of its code match the corpus: too few or too ordinary."
    NO_CODE = "No copied code was found."
    NO_WORDING = "No copied wording was found."
    ONLY_BOILERPLATE = "No copied wording was found but boilerplate."


class RowReason(ReasonKind):
    """For a training row that leaks a benchmark's item."""

    VERBATIM = "The row has {part} word for word ({tokens:,} words and signs)."
    WORDS_ADDED = "The row has all of {part}, with words added."
    EDITED = "The row has {share:.0%} of {part} in order."
    EDITED_NUMBERS = "The row has {share:.0%} of {part} in order, with other numbers."
    REPHRASED = "The row puts {part} in other words.{words}"
    REPHRASED_NUMBERS = "The row puts {part} in other words, with other numbers.{words}"
    TRANSLATED = "The row has {part} in {language}."
    TRANSLATED_NUMBERS = "The row has {part} in {language}, with other numbers."
    RENAMED_CODE = "The row has {share:.0%} of its code, up to renaming."
    WHOLE_TEXT = "The row has its whole text."
    WHOLE_TEXT_EDITED = "The row has its whole text, with edits."
    ADDED = "{grader} gives the pair this grade. GenX had not found it."
    REGRADED = "{found} {grader} gives the pair this grade."


class ItemReason(ReasonKind):
    """For a test item that no row leaks."""

    TOO_SHORT = "It is too short and too ordinary to judge."
    NO_LEAK = "It shares wording with the corpus, but no document has this item or a variant of it."


class RecitalReason(ReasonKind):
    """For a continuation of a training example, whose wording alone is no copy."""

    EXACT = "The model writes the example's next {tokens} tokens exactly."
    SECRET_ELSEWHERE = "This is no copy, but elsewhere in the example the model recites {secrets}."


# The fields that are more than a number


@dataclass(frozen=True)
class CopiedShare:
    """The share of a text's counted words that are copied, and what was not counted."""

    fraction: float
    outside: Literal["input", "code", "boilerplate"] | None

    def __str__(self) -> str:
        share = f"{self.fraction:.0%} of its words"
        if self.outside == "input":
            return f"Apart from what its input has, {share}"
        return f"{share} outside {self.outside}" if self.outside else share


@dataclass(frozen=True)
class SourceCount:
    count: int

    def __str__(self) -> str:
        return "one corpus document" if self.count == 1 else f"{self.count} corpus documents"


@dataclass(frozen=True)
class Renamings:
    pairs: Sequence[tuple[str, str]]

    def __str__(self) -> str:
        shown = ", ".join(f"{old} to {new}" for old, new in self.pairs[:_RENAMINGS_SHOWN])
        return shown + _and_more(len(self.pairs) - _RENAMINGS_SHOWN)


@dataclass(frozen=True)
class SharedTerms:
    """The numbers and rare words that a text shares with its source."""

    numbers: Sequence[str]
    words: Sequence[str]

    def __str__(self) -> str:
        named = ("number", self.numbers), ("word", self.words)
        parts = [f"the {name}{'s' * (len(own) > 1)} {', '.join(own)}" for name, own in named if own]
        return ": they share " + " and ".join(parts) if parts else ""


@dataclass(frozen=True)
class MaskedSecrets:
    secrets: Sequence[Secret | ExtractedSecret]

    def __str__(self) -> str:
        first, more = self.secrets[0], _and_more(len(self.secrets) - 1)
        masked = head(first.masked, _SECRET_CHARS_SHOWN)
        return f"{secret_name(first.kind)} from the corpus: {masked}{more}"


@dataclass(frozen=True)
class ItemPart:
    kind: int

    def __str__(self) -> str:
        return _PART_NAMES[self.kind]


@dataclass(frozen=True)
class SharedWords:
    """Some words that a row shares with an item."""

    words: Sequence[str]

    def __str__(self) -> str:
        quoted = ", ".join(f'"{word}"' for word in self.words)
        return f" Both have {quoted}." if quoted else ""


def _and_more(count: int) -> str:
    return f" and {count} more" if count > 0 else ""
