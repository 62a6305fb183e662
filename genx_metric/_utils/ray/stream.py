"""`map` on a cluster: one Ray Data pipeline, fed through a queue while its results are read.

A data set for each window of jobs would leave the cluster idle between windows, and would load a
GPU's model again for each. Jobs are kept here until their results are in, so a pipeline that Ray
cannot repair is replaced by a new one.
"""

import asyncio
import pickle
import socket
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from itertools import islice
from typing import Any

from genx_metric._utils.cores import limit_cores
from genx_metric._version import __version__
from genx_metric.errors import GenxError, InputError, MissingDependencyError

Work = Callable[[Any], Any]
Numbered = tuple[int, bytes]

_JOBS_A_WORKER = 3
"""One in hand, one on its way, and one done that waits for a slower one before it."""
_ATTEMPTS = 3
_FRUITLESS_PIPELINES = 2

_loaded: dict[str, Work] = {}
"""On a worker: the latest work, with any model that it holds."""


def cluster_map(work: Work, jobs: Iterator[Any], *, gpus: int = 0) -> Generator[Any, None, None]:
    """The results in the jobs' order, from a task a core or from an actor on each of `gpus`."""
    import ray

    reference = ray.put(_pack(work))
    numbered = enumerate(jobs)
    waiting: dict[int, bytes] = {}
    done: dict[int, bytes] = {}
    given = failures = 0

    def more() -> list[Numbered]:
        # Counted each time, because nodes come and go.
        workers = max(1, gpus or int(ray.cluster_resources().get("CPU", 0)))
        room = max(0, _JOBS_A_WORKER * workers - len(waiting) - len(done))
        found = [(number, pickle.dumps(job)) for number, job in islice(numbered, room)]
        waiting.update(found)
        return found

    more()
    while waiting:
        try:
            with _pipeline(reference, gpus) as (send, results):
                send(list(waiting.items()))
                for number, result in results:
                    if waiting.pop(number, None) is not None:
                        done[number], failures = result, 0
                    while given in done:
                        yield _unpack(done.pop(given))
                        given += 1
                    send(more())
                    if not waiting:
                        break
        except _PipelineError as error:
            if (failures := failures + 1) == _FRUITLESS_PIPELINES:
                raise GenxError(
                    "Ray's workers keep dying, or none is free. They may be out of memory, or the "
                    "encoder may crash them: see the logs in Ray's session folder. "
                    "Then run the build again, and it goes on from its last shard."
                ) from error.__cause__


class _PipelineError(Exception):
    """Ray has given up on a pipeline."""


@contextmanager
def _pipeline(
    work: Any, gpus: int
) -> Iterator[tuple[Callable[[list[Numbered]], object], Iterator[Numbered]]]:
    """A function that takes numbered jobs, and the numbered results as they finish."""
    import pyarrow
    import ray

    node = ray.get_runtime_context().get_node_id()
    here = {"num_cpus": 0, "label_selector": {"ray.io/node-id": node}}
    queue = ray.remote(**here)(_queue_class()).remote()
    run = _task(work, queue)

    def feed(_: Any) -> Iterator[Any]:
        ray.get(queue.attempt.remote("feed", 1))  # What an earlier feed took is gone.
        while True:
            job = ray.get(queue.get.remote())
            column = pyarrow.array([job[1]], pyarrow.large_binary())
            yield pyarrow.table({"number": [job[0]], "job": column})

    class OnGpu:
        def __call__(self, batch: Any) -> Any:
            return run(batch)

    def results() -> Generator[Numbered, None, None]:
        try:
            for batch in dataset.iter_batches(**each, prefetch_batches=0):
                yield batch["number"][0].as_py(), batch["result"][0].as_py()
        except Exception as error:  # Ray Data's errors have no common base.
            raise _PipelineError from error

    each = {"batch_size": 1, "batch_format": "pyarrow"}
    with ray.data.DataContext.current(_settings()):
        dataset = ray.data.from_blocks([pyarrow.table({"start": [0]})])
        dataset = dataset.map_batches(feed, **each, **here)
        if gpus:  # A task's process may get another GPU next time, which CUDA cannot follow.
            pool = ray.data.ActorPoolStrategy(size=gpus, max_tasks_in_flight_per_actor=2)
            dataset = dataset.map_batches(OnGpu, **each, compute=pool, num_gpus=1)
        else:
            dataset = dataset.map_batches(run, **each, num_cpus=1)
    try:
        with closing(results()) as found:
            yield queue.put.remote, found
    finally:
        ray.kill(queue)


def _queue_class() -> type:
    """What Ray runs is defined inside functions: it travels by value, and so needs no GenX."""

    class Queue:
        def __init__(self) -> None:
            self._jobs: asyncio.Queue[Numbered] = asyncio.Queue()
            self._attempts: Counter[object] = Counter()

        async def put(self, jobs: list[Numbered]) -> None:
            for job in jobs:
                self._jobs.put_nowait(job)

        async def get(self) -> Numbered:
            return await self._jobs.get()

        async def attempt(self, name: object, most: int) -> None:
            """Ray Data would retry a job that crashes its workers for ever."""
            self._attempts[name] += 1
            if self._attempts[name] > most:
                raise RuntimeError(f"Job {name} has lost its worker {most} times.")

    return Queue


def _settings() -> Any:
    import ray.data

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of its defaults
        context = ray.data.DataContext()
    context.target_max_block_size = 1  # Each job is passed on at once, as a block of its own.
    # The window of jobs bounds the pipeline. With budgets, the claim that a killed build leaves on
    # the cluster would stall the next for minutes.
    context.op_resource_reservation_enabled = False
    context.downstream_capacity_backpressure_ratio = None
    context._max_num_blocks_in_streaming_gen_buffer = None  # or the feed gives two jobs a poll
    context.enable_progress_bars = context.print_on_execution_start = False
    return context


def _task(work: Any, queue: Any) -> Callable[[Any], Any]:
    wanted = _versions()

    def run(batch: Any) -> Any:
        import pyarrow
        import ray

        ray.get(queue.attempt.remote(batch["number"][0].as_py(), _ATTEMPTS))
        try:
            from genx_metric._utils.ray import stream

            found = stream._versions()
        except ImportError as error:
            found = f"no usable GenX ({error})"
        if found == wanted:
            answer = stream._serve(work, batch["job"][0].as_py())
        else:
            fault = f"The Ray worker on {socket.gethostname()} has {found}. It needs {wanted}."
            answer = pickle.dumps(("unfit", fault))
        column = pyarrow.array([answer], pyarrow.large_binary())
        return pyarrow.table({"number": batch["number"], "result": column})

    return run


def _versions() -> str:
    return f"GenX {__version__} with sentencex {version('sentencex')}"


def _pack(work: Work) -> bytes:
    from ray import cloudpickle

    try:
        return cloudpickle.dumps(work)
    except Exception as error:  # An object's own methods may raise anything.
        raise InputError(
            f"The encoder cannot be sent to Ray's workers ({error}). Pass a model's name, or a "
            "function that opens its files and connections when it is first called."
        ) from error


def _serve(work: Any, job: bytes) -> bytes:
    """On a worker. Errors travel as results, so that Ray neither wraps nor retries them."""
    import ray
    from ray import cloudpickle

    packed = None if work.hex() in _loaded else ray.get(work)
    try:
        if packed is not None:
            _loaded.clear()
            _loaded[work.hex()] = _load(packed)
        with limit_cores(1):
            return pickle.dumps(("done", _loaded[work.hex()](pickle.loads(job))))
    except Exception as error:
        if not isinstance(error, GenxError):
            error.add_note(f"On a Ray worker:\n{traceback.format_exc()}")
        try:
            pickle.loads(answer := cloudpickle.dumps(("failed", error)))
        except Exception:  # Many exceptions cannot be made again from their arguments.
            return pickle.dumps(("failed", GenxError(f"A Ray worker failed with {error!r}.")))
        return answer


def _load(packed: bytes) -> Work:
    try:
        return pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise MissingDependencyError(
            f"A Ray worker cannot load the encoder ({error}). Install its code on every node, or "
            "define it in the script that you run, which Ray sends along."
        ) from error


def _unpack(answer: bytes) -> Any:
    outcome, value = pickle.loads(answer)
    if outcome == "unfit":
        raise MissingDependencyError(
            f"{value} Text must be split the same way everywhere: install those versions on "
            "every node, in the environment that runs `ray start`."
        )
    if outcome == "failed":
        raise value
    return value
