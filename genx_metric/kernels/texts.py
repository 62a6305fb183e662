"""Texts in one buffer, laid out as an Arrow `large_string` array is."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from genx_metric.kernels.native import Bytes, Int64s, padded


@dataclass(frozen=True, slots=True)
class Texts:
    data: Bytes
    """UTF-8, in which a lone surrogate has three bytes. More bytes may follow the last text."""
    offsets: Int64s

    @staticmethod
    def of(texts: Iterable[str]) -> "Texts":
        encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
        offsets = np.fromiter(accumulate(map(len, encoded), initial=0), np.int64, len(encoded) + 1)
        return Texts(padded(*encoded), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def text(self, row: int) -> str:
        return self.between(self.offsets.item(row), self.offsets.item(row + 1))

    def between(self, start: int, end: int) -> str:
        """The text of a range of bytes."""
        return str(self.data.data[start:end], "utf-8", "surrogatepass")
