"""How much one visitor may ask of the app."""

import sys
from dataclasses import dataclass

from genx_metric.inputs import DEFAULT_LIMITS, Limits

CHARACTERS_PER_SENTENCE = 400
"""This many characters count as a sentence, so text without full stops is limited too."""
REMEDY = "Send less, or run GenX on your own machine: genx explore --no-limits"


@dataclass(frozen=True, kw_only=True)
class AppLimits:
    """The limits on one visitor's requests. The defaults suit a public machine with two cores.

    A document counts as at least one sentence, and as at least one for every 400 characters.
    `LIFTED` has no limit on size or time, and keeps those on waiting jobs and on visitors.

    >>> AppLimits(corpus_sentences=50_000).waiting_jobs
    8
    """

    upload_bytes: int = 10 * 2**20
    """One file, or all the text of one request."""
    unpacked_bytes: int = 20 * 2**20
    """One file, once it is unpacked."""
    stored_bytes: int = 2**30
    """All visitors' uploads together."""
    document_chars: int = 100_000
    corpus_sentences: int = 20_000
    prediction_sentences: int = 2_000
    """The baseline and a test set have the same limit."""
    reference_sentences: int = 10_000
    waiting_jobs: int = 8
    """In each of the two queues."""
    job_seconds: float = 600
    visitors: int = 32
    """How many visitors' last index and report stay in memory, with LRU eviction."""
    kept_seconds: float = 1800
    """How long an upload, an index or a report is kept after its last use."""

    @property
    def reader(self) -> Limits:
        """The same limits, for the reader of files."""
        return Limits(
            document_chars=min(self.document_chars, DEFAULT_LIMITS.document_chars),
            unpacked_bytes=min(self.unpacked_bytes, DEFAULT_LIMITS.unpacked_bytes),
            loaded_bytes=min(self.unpacked_bytes, DEFAULT_LIMITS.loaded_bytes),
        )

    def sentences(self, role: str) -> int:
        """How many sentences a source may have in this role."""
        own = {"corpus": self.corpus_sentences, "references": self.reference_sentences}
        return own.get(role, self.prediction_sentences)

    @property
    def statement(self) -> str:
        """The limits in words, for the page."""
        kept = (
            "Other visitors cannot see your texts, which are deleted "
            f"{duration(self.kept_seconds)} after their last use."
        )
        if self == LIFTED:
            return f"The limits on size are lifted. {kept}"
        return (
            f"Limits: {mebibytes(self.upload_bytes)} a file ({mebibytes(self.unpacked_bytes)} "
            f"unpacked); {self.corpus_sentences:,} sentences of corpus or training data, "
            f"{self.prediction_sentences:,} each of predictions, baseline and test set, "
            f"{self.reference_sentences:,} of references; {self.document_chars:,} characters a "
            f"document; {duration(self.job_seconds)} a job; a queue of {self.waiting_jobs}. "
            f"{kept}"
        )


def mebibytes(size: int) -> str:
    return f"{round(size / 2**20, 2):g} MiB"


def duration(seconds: float) -> str:
    return f"{seconds / 3600:g} hours" if seconds >= 7200 else f"{seconds / 60:g} minutes"


PUBLIC = AppLimits()
LIFTED = AppLimits(
    upload_bytes=sys.maxsize,
    unpacked_bytes=sys.maxsize,
    stored_bytes=sys.maxsize,
    document_chars=sys.maxsize,
    corpus_sentences=sys.maxsize,
    prediction_sentences=sys.maxsize,
    reference_sentences=sys.maxsize,
    job_seconds=sys.maxsize,
    kept_seconds=24 * 3600,
)
