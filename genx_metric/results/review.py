"""The pairs of a benchmark item and a training row, with the texts that a reviewer needs."""

from dataclasses import dataclass, field

from genx_metric.inputs import DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.results.documents import CopyKind, Grade
from genx_metric.text.tokens import Span


@dataclass(frozen=True, slots=True)
class PairSide:
    """A benchmark item, or a training row."""

    origin: str
    """The item's benchmark, or the row's file. It is empty for a corpus that is no file."""
    row: int
    """Within that origin, from 0."""
    id: DocumentId
    hash: str
    text: str = field(default="", repr=False)
    fields: tuple[Field, ...] = field(default=(), repr=False)
    ignored: tuple[Span, ...] = field(default=(), repr=False)
    """Ranges of `text` that were not judged, such as a template."""
    cut: tuple[int, int] | None = (0, 0)
    """How many characters a long row has before and after `text`. None if the row was not kept,
    and `text` is only the leak's evidence."""


@dataclass(frozen=True, slots=True)
class ReviewPair:
    """A pair that was graded. `item` and `row` are positions in `Review.sides`."""

    item: int
    row: int
    item_span: Span
    row_span: Span
    """The ranges of the two texts that the grade rests on."""
    grade: Grade
    doubt: float
    """The fitted chance that the grade is too high or too low."""
    kind: CopyKind
    reason: str
    is_overridden: bool = False


@dataclass(frozen=True, slots=True)
class Review:
    """What the review page lists."""

    pairs: tuple[ReviewPair, ...] = field(repr=False)
    """The doubtful first, and those that an override settles last."""
    sides: tuple[PairSide, ...] = field(repr=False)
    overrides: tuple[str, ...] = field(default=(), repr=False)
    """The run's overrides as lines of JSON, whether they applied or not."""
    omitted_count: int = 0
    """How many further pairs the result has."""

    def __post_init__(self) -> None:
        if any(at not in range(len(self.sides)) for p in self.pairs for at in (p.item, p.row)):
            raise ValueError("A pair names an item or a row that the review lacks.")
