"""The stage of a build that finds the corpus's code and secrets."""

from collections.abc import Iterator
from functools import partial

from genx_metric._utils.arrays import Arrays, blocks, offsets_of
from genx_metric._utils.progress import step
from genx_metric.corpus.code_windows import CodeWindows
from genx_metric.corpus.secrets import merge_secrets, pack_secrets
from genx_metric.corpus.strings import StringList
from genx_metric.index.shards import SHARD_SIZE, key_of
from genx_metric.index.workspace import Workspace
from genx_metric.runtime.executor import in_processes
from genx_metric.text.code import TextType


def pack_code_and_secrets(
    arrays: Arrays,
    workspace: Workspace,
    key: str = "",
    base: Arrays | None = None,
    text_type: TextType = "auto",
) -> Arrays:
    """The arrays for a corpus. Its first documents may be those of `base`, which has its own."""
    texts, known = (
        StringList(arrays, "text"),
        [base] if base and CodeWindows.is_current(base) else [],
    )
    done = sum(len(part["code_digests"]) for part in known)
    size = SHARD_SIZE * len(texts) // max(1, len(arrays["text_bytes"]))
    rows = [slice(done + b.start, done + b.stop) for b in blocks(len(texts) - done, size)]

    def work(jobs: Iterator[slice]) -> Iterator[Arrays]:
        with step("Finding code and secrets", len(texts) - done, "documents") as advance:
            for found in in_processes(partial(_pack, text_type), map(texts.some, jobs)):
                yield found
                advance(len(found["code_digests"]))

    jobs = ((key_of(key, block.start, block.stop), block) for block in rows)
    parts = [*known, *workspace.run("code-shards", jobs, work).shards()]
    first_rows = offsets_of(len(part["code_digests"]) for part in parts).tolist()
    secrets = merge_secrets(parts, first_rows)
    return {**workspace.once("code", key, CodeWindows.merge(parts)), **secrets}


def _pack(text_type: TextType, texts: list[str]) -> Arrays:
    return {**CodeWindows.pack(texts, text_type), **pack_secrets(texts)}
