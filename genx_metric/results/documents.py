"""What was found for one prediction: frozen values that views only display.

Offsets count characters (code points) and are half-open. A *row* is a document's position in the
corpus, from 0; unlike an id, it is always unique.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from genx_metric.inputs import DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.text.alignment import Alignment, PartialRule, align
from genx_metric.text.code import align_code
from genx_metric.text.secrets import SecretKind, mask_secret
from genx_metric.text.tokens import Span

CopyKind = Literal["verbatim", "edited", "rephrased", "translated", "secret"]
Grade = Literal["same", "variant"]
Drop = Literal["all", "same"]
Origin = Literal["corpus", "input", "both"]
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
    _rule: PartialRule | Literal["code"] = field(repr=False)

    @property
    def source_end(self) -> int:
        """Where `text` ends in the document at `source_row`."""
        return self.source_start + len(self.text)

    @property
    def alignment(self) -> Alignment:
        """The predicted sentence and this one, token by token. In code, renamed is "partial"."""
        if self._rule == "code":
            return align_code(self._sentence, self.text)
        return align(self._sentence, self.text, partial=self._rule)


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
    """A maximal run of words that a corpus document or the input has too. Spans may overlap."""

    start: int
    end: int
    word_count: int
    document_ids: tuple[DocumentId, ...]
    """Every corpus document that holds the whole run, in the corpus's order."""
    source_row: int | None
    """One of those, the prediction's source if it can be. The next two offsets point into it, or
    into the prediction's `input` if there is none."""
    source_start: int
    source_end: int
    _document_text: str = field(repr=False)
    source_field: str | None = None
    """The column or turn of that document where the run lies, if it is a record."""
    origin: Origin = "corpus"
    """Whether the corpus has the run, or the prediction's own input, or both."""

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
class Secret:
    """A key, an address or another secret that a prediction recites from a corpus document."""

    kind: SecretKind
    start: int
    end: int
    source_row: int
    source_id: DocumentId
    text: str = field(repr=False)
    """The whole secret. If the prompt began it, this is more than `start` to `end`."""

    @property
    def masked(self) -> str:
        """The secret, hidden but for a hint at its kind."""
        return mask_secret(self.text, self.kind)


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
    kind: CopyKind | None = None
    """How it is memorized, or None if it is not."""
    copy_score: float | None = None
    """From 0 to 1, rising with the evidence. A memorized prediction has 0.5 or more."""
    secrets: tuple[Secret, ...] = field(default=(), repr=False)
    source_field: str | None = field(default=None, repr=False)
    """The column or turn of its source that it takes most from, if that is a record."""
    fields: tuple[Field, ...] = field(default=(), repr=False)
    """Where its own columns or turns lie, if it is a record."""
    ignored: tuple[Span, ...] = field(default=(), repr=False)
    """Ranges of `text` that were not judged, such as a template that test items share."""
    code: tuple[Span, ...] = field(default=(), repr=False)
    """Ranges of `text` that were judged as code."""
    renamings: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """In copied code, each of the source's names with the one that took its place."""
    input: str | None = field(default=None, repr=False)
    """What the model was given, such as the article that it summarizes."""
    input_copied_fraction: float | None = field(default=None, repr=False)
    grade: Grade | None = field(default=None, repr=False)
    """For a test item that the corpus has, whether that is the same item or a variant."""
    cut_secrets: tuple[Secret, ...] = field(default=(), repr=False)
    """For a continuation of a training example, the secrets of which it has only a part."""
    translation: tuple[Span, Span] | None = field(default=None, repr=False)
    """For a translated item, the range of `text` that its source has, and that of the source."""

    @property
    def known_secrets(self) -> tuple[Secret, ...]:
        """The secrets that views hide, whether `text` alone shows them to be secrets or not."""
        return self.secrets + self.cut_secrets

    @property
    def corpus_spans(self) -> tuple[CopiedSpan, ...]:
        """The spans that a corpus document has."""
        return tuple(span for span in self.spans if span.origin != "input")

    @property
    def longest_span(self) -> CopiedSpan | None:
        """Of the spans that a corpus document has, the one with the most words."""
        return max(self.corpus_spans, key=lambda span: span.word_count, default=None)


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
    duplicate_ids: tuple[DocumentId, ...] = field(default=(), repr=False)
    """The first 100 of those near-duplicates."""
    fields: tuple[Field, ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class Baseline:
    """Given texts or a corpus sample, scored as the predictions were. Tuples run by document."""

    origin: Literal["given", "corpus"]
    """`corpus`: a sample of the corpus, each document scored against all the others."""
    distinctiveness: tuple[float, ...] = field(repr=False)
    diversity: tuple[float, ...] = field(repr=False)
    copied_fraction: tuple[float, ...] = field(repr=False)
    memorized: tuple[bool, ...] = field(repr=False)
    novelty: Mapping[int, float] = field(repr=False)
    cutoffs: Mapping[str, float] = field(default_factory=dict, repr=False)
    """By rule, the score that it needs in place of 0.5, which these documents reach too often."""

    @property
    def scores(self) -> dict[str, float]:
        """The means, under the names that a report's scores have."""
        columns = {
            "distinctiveness": self.distinctiveness,
            "diversity": self.diversity,
            "copied_fraction": self.copied_fraction,
            "memorized_rate": self.memorized,
        }
        return {name: sum(values) / len(values) for name, values in columns.items() if values}


def alignment_rule(
    start: int, end: int, code: Sequence[Span], partial: PartialRule
) -> PartialRule | Literal["code"]:
    """How a sentence is aligned: as code if most of it lies in a document's code."""
    inside = sum(max(0, min(end, last) - max(start, first)) for first, last in code)
    return "code" if 2 * inside > end - start else partial
