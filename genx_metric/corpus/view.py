"""`CorpusView`: all that detection sees of a corpus, and the `Match` that it gives for a text.

Documents go by their rows, and words by numbers that are equal where the folded words are.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.corpus.code_and_secrets import WindowHits
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.words import Allowed
from genx_metric.encoders.base import Vectors
from genx_metric.inputs import DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.text.code import CodeBlock
from genx_metric.text.sentences import SplitText


class Run(NamedTuple):
    """A maximal run of a text's words that corpus documents have, and its start in the first."""

    start: int
    end: int
    documents: tuple[int, ...]
    source_start: int
    candidates: Sequence[int]
    """Those of the documents that a verdict must weigh. A view may leave out redundant ones."""


class NearSentence(NamedTuple):
    """A corpus sentence near one of a text's."""

    distance: float
    words: list[int]
    occurrences: Mapping[int, Occurrence]
    """By document, in the corpus's order, where it first stands."""
    candidates: Sequence[int]
    """As in `Run`."""
    tied: bool
    """Whether it is as near as the nearest, and has anything in common with the sentence."""


class SentenceMatch(NamedTuple):
    """A scored sentence's range of words, and its nearest corpus sentences, nearest first."""

    start: int
    end: int
    in_corpus: bool
    neighbors: Sequence[NearSentence]


@dataclass(frozen=True)
class Match:
    """What a corpus has of one text."""

    text: str
    words: list[int]
    rarities: NDArray[np.float64]
    """From 0 to 1, how rare each word is in the corpus."""
    sentences: Sequence[SentenceMatch]
    """Empty if there is no sentence to score, or nothing to compare one with."""
    runs: Sequence[Run] = ()
    same_words: Sequence[int] = ()
    """The corpus documents that have exactly these words."""
    depths: Integers | None = None
    """From each word on, the length of the longest n-gram that the corpus has, up to 10."""
    boilerplate: Mask | None = None
    """Words that the document's verdict is to overlook."""
    vectors: Vectors | None = None
    """A row for each sentence, unless the corpus has no dense vectors."""
    code: Sequence[CodeBlock] = ()
    code_hits: Sequence[WindowHits] = ()
    """For each block of code, the corpus documents that share windows of its tokens."""
    allowed: Allowed = None
    """The corpus documents that were searched, if not all."""

    @property
    def is_code(self) -> bool:
        """Whether most of the text is code."""
        return bool(self.code) and 2 * sum(len(b.code) for b in self.code) >= len(self.text.strip())


class Excerpt(NamedTuple):
    """Whole sentences of a corpus document, to compare a text with."""

    words: list[str]
    rarities: NDArray[np.float64]
    sentences: Sequence[tuple[int, int]]
    """Ranges of `words`."""
    vectors: Vectors | None
    field_words: float
    """About how many words the document has, or in a record the field that most of these lie in."""


class CorpusView(Protocol):
    """A corpus, however it is stored or searched. A subclass need define only the first four."""

    encoder_name: str = ""
    """The model behind the vectors, whose scale the rephrasing score must know."""

    def match(self, texts: Sequence[SplitText]) -> Iterable[Match]:
        """What the corpus has of each text."""

    def document_id(self, row: int) -> DocumentId:
        """A document's id, as it was given."""

    def text(self, row: int) -> str:
        """A document's text."""

    def words(self, row: int) -> Integers:
        """A document's words."""

    def fields(self, row: int) -> tuple[Field, ...]:
        """Where a record's columns or turns lie in its text."""
        return ()

    def excerpt(self, row: int, word_start: int, word_end: int, *, vectors: bool) -> Excerpt | None:
        """The sentences that reach into a range of a document's words."""
        return None

    def near_duplicates(self, rows: Sequence[int]) -> Sequence[Sequence[int]]:
        """For each document, the others that repeat most of it."""
        return [()] * len(rows)

    def find_secret(self, secret: str, normal_form: str) -> tuple[Sequence[int], float]:
        """The documents that contain a secret in any spelling, and their share of the corpus."""
        return (), 0.0
