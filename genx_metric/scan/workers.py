from collections.abc import Iterator  # forward
from contextlib import contextmanager  # forward
from typing import Any  # forward

from genx_metric.runtime.executor import Executor  # forward


class Workers:  # forward
    def __init__(self, count: int | None) -> None:  # forward
        self.count, self.map = (pool := Executor.threads(count)).count, pool.map_steps  # forward


@contextmanager  # forward
def open_workers(count: int | None, *_: Any) -> Iterator[Workers]:  # forward
    yield Workers(count)  # forward
