"""Where a build keeps what it has made: in memory, or in a folder from which it can resume."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import xxhash

from genx_metric._utils.arrays import Arrays, joined
from genx_metric._utils.progress import notify
from genx_metric.index.journal import Journal

Job = TypeVar("Job")


@dataclass(frozen=True)
class Stage:
    """What one stage of a build made."""

    arrays: Arrays
    rows: list[dict[str, int]]
    """How many rows each shard gave to each array."""
    key: str
    """A digest of the shards' keys."""

    def shards(self) -> Iterator[Arrays]:
        """Each shard's own rows."""
        ends = dict.fromkeys(self.arrays, 0)
        for counts in self.rows:
            for name, count in counts.items():
                ends[name] += count
            yield {n: self.arrays[n][ends[n] - count : ends[n]] for n, count in counts.items()}


class Workspace:
    """Runs a build's stages. A key must cover all that the result of its job depends on."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._resumed = False

    def run(
        self,
        name: str,
        jobs: Iterable[tuple[str, Job]],
        work: Callable[[Iterator[Job]], Iterable[Arrays]],
        trusts: Callable[[Job, Arrays], bool] | None = None,
    ) -> Stage:
        """Have `work` make a shard for each job, in order, from the first that is not done yet.

        `trusts` may refuse what an earlier run made, by its first shard.
        """
        journal = self._journal(name)
        jobs, digest, waiting = iter(jobs), xxhash.xxh3_128(), deque[str]()

        def handed_out(jobs: Iterable[tuple[str, Job]]) -> Iterator[Job]:
            for key, job in jobs:
                waiting.append(key)
                yield job

        for key, job in jobs:
            if not journal.skips(key, partial(trusts, job) if trusts else None):
                for arrays in work(handed_out(chain([(key, job)], jobs))):
                    journal.write(arrays)
                    journal.commit(waiting[0])
                    digest.update(waiting.popleft().encode())
                break
            if not self._resumed:
                notify(f"Resuming the unfinished work in {self._folder}")
            trusts, self._resumed = None, True
            digest.update(key.encode())
        return Stage(*journal.finish(), digest.hexdigest())

    def once(self, name: str, key: str, chunks: Iterable[Arrays]) -> Arrays:
        """Join chunks into arrays. A generator of them is not started if that is already done."""
        journal = self._journal(name)
        if not journal.skips(key):
            for arrays in chunks:
                journal.write(arrays)
            journal.commit(key)
        return journal.finish()[0]

    def _journal(self, name: str) -> "Journal | _Memory":
        return _Memory() if self._folder is None else Journal(self._folder / name)


class _Memory:
    """A `Journal` that starts empty and writes nothing."""

    def __init__(self) -> None:
        self._chunks: list[Arrays] = []
        self._rows: list[dict[str, int]] = [{}]

    def skips(self, key: str, trusts: object = None) -> bool:
        return False

    def write(self, arrays: Arrays) -> None:
        self._chunks.append(arrays)
        for name, array in arrays.items():
            self._rows[-1][name] = self._rows[-1].get(name, 0) + len(array)

    def commit(self, key: str) -> None:
        self._rows.append({})

    def finish(self) -> tuple[Arrays, list[dict[str, int]]]:
        return joined(self._chunks), self._rows[:-1]
