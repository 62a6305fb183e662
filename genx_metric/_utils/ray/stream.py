"""`map` on a Ray cluster: a task for each job, or an actor on each GPU."""

import pickle
import socket
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from genx_metric._utils.cores import limit_cores
from genx_metric._version import __version__
from genx_metric.errors import GenxError, InputError, MissingDependencyError

if TYPE_CHECKING:
    from ray import ObjectRef
    from ray.actor import ActorHandle

Job = TypeVar("Job")
Result = TypeVar("Result")
Work = Callable[[Any], Any]

_JOBS_PER_WORKER = 3
"""One running, one being sent, and one finished that waits for an earlier one."""
_CALLS_PER_ACTOR = 2
_ATTEMPTS = 6

_loaded: dict[str, Work] = {}
"""On a worker: the latest work, with any model that it holds."""


def cluster_map(
    work: Callable[[Job], Result], jobs: Iterator[Job], *, gpus: int = 0
) -> Generator[Result, None, None]:
    """Yield the results in the jobs' order, reading only a few jobs ahead for each worker."""
    import ray

    window: deque[_Call] = deque()
    with closing(_Pool(work, gpus)) as pool:
        while True:
            # Counted each time, because nodes come and go.
            workers = max(1, gpus or int(ray.cluster_resources().get("CPU", 0)))
            for job in islice(jobs, max(0, _JOBS_PER_WORKER * workers - len(window))):
                window.append(_Call(pickle.dumps(job)))
                pool.submit(window[-1])
            if not window:
                return
            while (answer := window[0].answer) is None:
                pool.wait()
            window.popleft()
            yield _unpack(answer)


@dataclass
class _Call:
    job: bytes
    answer: bytes | None = None
    failures: int = 0


class _Pool:
    """Runs calls on the cluster, and runs them again if their worker dies.

    GPUs need actors: a task's process may get another GPU next time, which CUDA cannot follow.
    Ray's own retries would hold a call for its dead actor while other GPUs are free.
    """

    def __init__(self, work: Work, gpus: int) -> None:
        import ray

        run = _remote_function()

        class GpuWorker:
            def ready(self) -> None: ...

            def run(self, work: "list[ObjectRef]", job: bytes) -> bytes:
                return run(work, job)

        self._work = [ray.put(_pack(work))]  # In a list, or Ray would fetch it for every job.
        self._task = ray.remote(num_cpus=1, max_retries=0)(run)
        actor_class = ray.remote(num_gpus=1, max_restarts=-1)(GpuWorker)
        self._actors = [actor_class.remote() for _ in range(gpus)]
        self._free: deque[ActorHandle] = deque()
        self._unsent: deque[_Call] = deque()
        self._running: dict[ObjectRef, tuple[_Call | None, ActorHandle | None]] = {}
        for actor in self._actors * _CALLS_PER_ACTOR:
            self._free_when_ready(actor)

    def submit(self, call: _Call) -> None:
        self._unsent.append(call)
        self._send()

    def wait(self) -> None:
        """Block until one call ends or one actor is ready."""
        import ray

        (reference,), _ = ray.wait(list(self._running))
        call, actor = self._running.pop(reference)
        try:
            answer = ray.get(reference)
        except ray.exceptions.RayError as error:
            if call is None or call.failures + 1 == _ATTEMPTS:
                raise GenxError(
                    "Ray's workers keep dying. They may be out of memory, or the encoder may "
                    "crash them: see the logs in Ray's session folder. "
                    "Then run it again, and it goes on from its last shard."
                ) from error
            call.failures += 1
            self._unsent.appendleft(call)
            if actor:
                self._free_when_ready(actor)
        else:
            if call:
                call.answer = answer
            if actor:
                self._free.append(actor)
        self._send()

    def close(self) -> None:
        import ray

        for reference in self._running:
            ray.cancel(reference)
        for actor in self._actors:
            ray.kill(actor)

    def _free_when_ready(self, actor: "ActorHandle") -> None:
        self._running[actor.ready.options(max_task_retries=-1).remote()] = None, actor

    def _send(self) -> None:
        while self._unsent and (self._free or not self._actors):
            call, actor = self._unsent.popleft(), self._free.popleft() if self._actors else None
            function = actor.run if actor else self._task
            self._running[function.remote(self._work, call.job)] = call, actor


def _remote_function() -> "Callable[[list[ObjectRef], bytes], bytes]":
    """Make what a worker runs. A nested function is pickled by value, so it loads without GenX."""
    wanted = _versions()

    def run(work: "list[ObjectRef]", job: bytes) -> bytes:
        try:
            from genx_metric._utils.ray import stream

            found = stream._versions()
        except ImportError as error:
            found = f"no usable GenX ({error})"
        if found == wanted:
            return stream._serve(work[0], job)
        fault = f"The Ray worker on {socket.gethostname()} has {found}. It needs {wanted}."
        return pickle.dumps(("mismatch", fault))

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


def _serve(work: "ObjectRef", job: bytes) -> bytes:
    """Run one job on a worker. Errors are returned as values, so that Ray does not wrap them."""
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
        except Exception:  # Many exceptions cannot be unpickled.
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
    if outcome == "mismatch":
        raise MissingDependencyError(
            f"{value} Text must be split the same way everywhere: install those versions on "
            "every node, in the environment that runs `ray start`."
        )
    if outcome == "failed":
        raise value
    return value
