"""`CorpusView`: all that detection sees of a corpus, and the `Match` that it gives for a text.

Documents go by their rows, and words by numbers that are equal where the folded words are.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.corpus.tables import Occurrence
from genx_metric.inputs import DocumentId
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


class CorpusView(Protocol):
    """A corpus, however it is stored or searched."""

    def match(self, texts: Sequence[SplitText]) -> Iterable[Match]:
        """What the corpus has of each text."""

    def document_id(self, row: int) -> DocumentId:
        """A document's id, as it was given."""

    def text(self, row: int) -> str:
        """A document's text."""

    def words(self, row: int) -> Integers:
        """A document's words."""

    def count_duplicates(self, rows: Sequence[int]) -> Sequence[int]:
        """For each document, how many others repeat most of it."""
