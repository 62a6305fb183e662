"""Who does a build's two long jobs: this machine, or a cluster behind the same two methods."""

from collections.abc import Iterator, Sequence
from functools import partial

from genx_metric._utils.arrays import Arrays
from genx_metric._utils.processes import in_processes
from genx_metric.corpus.tables import pack_corpus
from genx_metric.encoders.base import Advance, Encoder, Vectors
from genx_metric.inputs import Document
from genx_metric.text.sentences import Window, split_text


def split_shard(documents: Sequence[Document], language: str, window: Window) -> Arrays:
    """Some documents as a corpus of their own."""
    return pack_corpus(
        (d, split_text(d.text, d.sentences, language=language, window=window)) for d in documents
    )


class Workers:
    """This machine's cores. Both methods give one result a job, in order, and hold few at once."""

    def split(
        self, shards: Iterator[list[Document]], language: str, window: Window
    ) -> Iterator[Arrays]:
        """What `split_shard` gives for each list of documents."""
        return in_processes(partial(split_shard, language=language, window=window), shards)

    def encode(
        self, blocks: Iterator[list[str]], encoder: Encoder, advance: Advance
    ) -> Iterator[Vectors]:
        """What `encoder.encode` gives for each block. No block is empty."""
        return (encoder.encode(block, advance) for block in blocks)
