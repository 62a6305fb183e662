"""The rows of a corpus as a scan's job gets them."""

from collections.abc import Callable
from dataclasses import dataclass

from genx_metric.inputs.documents import Document
from genx_metric.kernels.texts import Texts

BATCH_BYTES = 2**20
"""A batch and its words' hashes stay in the processor's cache from one kernel to the next."""


@dataclass(frozen=True, slots=True)
class Batch(Texts):
    """Rows that follow one another in a piece of a corpus."""

    first_row: int
    """Counted from the piece's start."""
    document: Callable[[int], Document]
    """Reads one of the batch's rows in full, with its id and its fields."""


class PieceRow(int):
    """The id of a row that has none of its own, until the rows before its piece are counted."""
