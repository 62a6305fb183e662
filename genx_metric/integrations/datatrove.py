"""A datatrove step that drops benchmark leaks."""

from genx_metric.api.leak_matcher import LeakMatcher
from genx_metric.config.options import require
from genx_metric.errors import missing_extra

try:
    from datatrove.data import Document
    from datatrove.pipeline.filters.base_filter import BaseFilter
    from datatrove.pipeline.writers.disk_base import DiskWriter
except ImportError as error:
    raise missing_extra("LeakFilter", "datatrove") from error

__all__ = ["LeakFilter"]

_Outcome = bool | tuple[bool, str]


class LeakFilter(BaseFilter):
    """Drops the documents that a `LeakMatcher` would not keep.

    datatrove moves a row's other columns, such as an answer or a chat, into `metadata`. They are
    read too, under their own names, so a document is graded as `decontaminate` grades its row.

    Args:
        matcher: The benchmarks and the options.
        exclusion_writer: Saves the dropped documents. Their metadata gains `genx_leaks`, with the
            benchmark, item, grade and hashes of each, and `filter_reason`, which is the surest
            grade: "same" or "variant". The step's statistics count the two apart.
        batch_size: How many documents are graded at once.

    >>> quiz = ["A tank holds 60 litres and loses 4 litres an hour. When is it empty?"]
    >>> step = LeakFilter(LeakMatcher({"quiz": quiz}, rephrased=False))
    >>> [kept.id for kept in step.run([Document(quiz[0], "a"), Document("It rained.", "b")])]
    ['b']
    """

    name = "GenX leaks"

    def __init__(
        self,
        matcher: LeakMatcher,
        exclusion_writer: DiskWriter | None = None,
        batch_size: int = 1000,
    ) -> None:
        wanted = 'a LeakMatcher, such as LeakMatcher(["gsm8k"])'
        require(isinstance(matcher, LeakMatcher), "matcher", matcher, wanted)
        super().__init__(exclusion_writer, batch_size)
        self.matcher = matcher

    def filter(self, doc: Document) -> _Outcome:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Document]) -> list[_Outcome]:
        rows = [*map(_row, batch)]
        outcomes: list[_Outcome] = [*self.matcher.keep(rows)]
        for number in [number for number, is_kept in enumerate(outcomes) if not is_kept]:
            leaks = self.matcher.find(rows[number])
            batch[number].metadata["genx_leaks"] = [
                {name: getattr(leak, name) for name in _LEAK_FIELDS} for leak in leaks
            ]
            is_same = any(leak.grade == "same" for leak in leaks)
            outcomes[number] = False, "same" if is_same else "variant"
        return outcomes


_LEAK_FIELDS = ("benchmark", "item_row", "grade", "confidence", "item_hash", "row_hash")
"""Enough for an override, and no text of the benchmark."""
_ADDED = {"file_path", "filter_reason", "genx_leaks"}
"""What datatrove and this step put in the metadata, which is no part of the row."""


def _row(document: Document) -> dict[str, object]:
    others = {name: value for name, value in document.metadata.items() if name not in _ADDED}
    return {**others, "text": document.text}
