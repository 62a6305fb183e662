"""What was found for one prediction: frozen values that views only display.

Offsets count characters (code points) and are half-open. A *row* is a document's position in the
corpus, from 0; unlike an id, it is always unique.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from genx_metric.inputs import DocumentId
from genx_metric.text.alignment import Alignment, PartialRule, align

SentenceKind = Literal["verbatim", "edited", "paraphrased", "novel"]

COMMON_ABOVE = 10
"""Text that stands in more corpus documents than this is common."""


@dataclass(frozen=True, slots=True)
class Neighbor:
    """A corpus sentence near a predicted one."""

    text: str
    distance: float
    """1 minus the cosine of the two sentences' vectors, never below 0."""
    document_ids: tuple[DocumentId, ...]
    """Every corpus document that holds this sentence, in the corpus's order."""
    source_row: int = field(repr=False)
    """The document that `text` is quoted from: the sentence's source, if that holds it."""
    source_start: int = field(repr=False)
    _sentence: str = field(repr=False)
    _partial: PartialRule = field(repr=False)

    @property
    def source_end(self) -> int:
        """Where `text` ends in the document at `source_row`."""
        return self.source_start + len(self.text)

    @property
    def alignment(self) -> Alignment:
        """The predicted sentence and this one, token by token. Computed when asked for."""
        return align(self._sentence, self.text, partial=self._partial)


@dataclass(frozen=True, slots=True)
class Sentence:
    """A predicted sentence. A fragment with no letter or digit has no neighbours or verdict."""

    text: str
    start: int
    end: int
    neighbors: tuple[Neighbor, ...] = field(default=(), repr=False)
    """The nearest distinct corpus sentences, nearest first."""
    source_id: DocumentId | None = None
    """The document chosen among those that hold the nearest neighbour or one tied with it."""
    source_row: int | None = field(default=None, repr=False)
    verdict: SentenceKind | None = None
    reason: str | None = field(default=None, repr=False)

    @property
    def distance(self) -> float | None:
        """The distance to the nearest neighbour."""
        return self.neighbors[0].distance if self.neighbors else None


@dataclass(frozen=True, slots=True)
class CopiedSpan:
    """A maximal run of words that stands in a corpus document. Spans may overlap."""

    start: int
    end: int
    word_count: int
    document_ids: tuple[DocumentId, ...]
    """Every corpus document that holds the whole run, in the corpus's order."""
    source_row: int
    """The first of those documents, which `source_start` and `source_end` point into."""
    source_start: int
    source_end: int
    _document_text: str = field(repr=False)

    @property
    def text(self) -> str:
        """The run as the prediction has it."""
        return self._document_text[self.start : self.end]

    @property
    def document_count(self) -> int:
        """How many corpus documents hold the whole run."""
        return len(self.document_ids)

    @property
    def common(self) -> bool:
        """Whether the run stands in more than 10 corpus documents."""
        return self.document_count > COMMON_ABOVE


@dataclass(frozen=True, slots=True)
class ScoredDocument:
    """A prediction and its scores, which are None where it is empty or had no corpus."""

    id: DocumentId
    text: str
    """The text that was scored: the prediction, less an echoed prompt."""
    distinctiveness: float | None = None
    diversity: float | None = None
    copied_fraction: float | None = None
    memorized: bool | None = None
    reason: str | None = None
    source_id: DocumentId | None = None
    """The corpus document that a memorized prediction takes most from."""
    source_rows: tuple[int, ...] = field(default=(), repr=False)
    """All the corpus documents that a memorized prediction takes from, that one first."""
    exact_cover: bool = field(default=True, repr=False)
    """False if the sources were too entangled for an exact minimum: diversity may be high."""
    sentences: tuple[Sentence, ...] = field(default=(), repr=False)
    spans: tuple[CopiedSpan, ...] = field(default=(), repr=False)
    prompt: str | None = field(default=None, repr=False)
    references: tuple[str, ...] = field(default=(), repr=False)
    reference_scores: Mapping[str, float] = field(default_factory=dict, repr=False)
    """This prediction's own BLEU, ROUGE and METEOR."""

    @property
    def longest_span(self) -> CopiedSpan | None:
        """The copied span with the most words."""
        return max(self.spans, key=lambda span: span.word_count, default=None)


@dataclass(frozen=True, slots=True)
class Source:
    """A corpus document that a report quotes."""

    id: DocumentId
    row: int
    text: str = field(repr=False)
    prediction_count: int
    """How many memorized predictions copy from it."""
    copied_word_count: int
    """How many words those predictions take from it."""
    duplicate_count: int | None
    """How many other corpus documents repeat most of it. None if nothing was copied from it."""


@dataclass(frozen=True, slots=True)
class Baseline:
    """Human documents, scored as the predictions were. The tuples hold a value a document."""

    origin: Literal["given", "corpus"]
    """`corpus`: a sample of the corpus, each document scored against all the others."""
    distinctiveness: tuple[float, ...] = field(repr=False)
    diversity: tuple[float, ...] = field(repr=False)
    copied_fraction: tuple[float, ...] = field(repr=False)
    memorized: tuple[bool, ...] = field(repr=False)
    novelty: Mapping[int, float] = field(repr=False)

    @property
    def scores(self) -> dict[str, float]:
        """The means, under the names that a report's scores have."""
        columns = {
            "distinctiveness": self.distinctiveness,
            "diversity": self.diversity,
            "copied_fraction": self.copied_fraction,
            "memorized_rate": self.memorized,
        }
        return {name: sum(values) / len(values) for name, values in columns.items()}
