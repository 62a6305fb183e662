"""A Ray cluster behind the executor: connecting to it, and running tasks on its cores and GPUs."""

import logging
import os
import pickle
import signal
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from genx_metric._utils.cores import limit_cores
from genx_metric._version import __version__
from genx_metric.errors import GenxError, InputError, MissingDependencyError, missing_extra
from genx_metric.runtime.processes import Work, pack_answer, unpack_answer

if TYPE_CHECKING:
    from ray import ObjectRef
    from ray.actor import ActorHandle

_CONNECT_SECONDS = 8
_NODE_SECONDS = 60
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # One try at a server that is not Ray's takes up to 40 seconds, and Ray would make twenty.
    "RAY_gcs_server_port_wait_time_s": "1",
}
_CHECK_ADDRESS = (
    "Check the address that `ray start --head` printed, and that the cluster is running. "
    "See docs/large-corpora.md."
)
_LOOPBACK = {
    "localhost": "::ffff:127.0.0.1",
    "127.0.0.1": "::ffff:127.0.0.1",
    "::1": "0:0:0:0:0:0:0:1",
}
"""Ray swaps these hosts for the machine's outward address, where a cluster on loopback does not
listen. It leaves their long forms alone."""

_TASKS_PER_WORKER = 3
"""One running, one being sent, and one finished that waits for an earlier one."""
_CALLS_PER_ACTOR = 2
_ATTEMPTS = 6
"""A task whose worker or node dies runs again elsewhere, up to so many times in all."""

_loaded: dict[str, Work] = {}
"""On a worker: the latest work, with any model that it holds."""


class Cluster:
    """The connected cluster. Its pools are closed with the `stack`, before the connection is."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack

    def cpu_count(self) -> int:
        """How many CPUs it has. A cluster without any is refused."""
        if (count := _resource("CPU")) < 1:
            raise InputError(
                "The Ray cluster has no CPUs to work on. Add a node with "
                "`ray start --address HOST:PORT`, without `--num-cpus 0`."
            )
        return count

    def gpu_count(self) -> int:
        return _resource("GPU")

    def pool(self, work: Work, gpus: int) -> "_RayPool":
        """Workers for one `map`: an actor on each of so many GPUs, or else a task on each CPU."""
        return self._stack.enter_context(closing(_RayPool(work, gpus)))

    def sees(self, paths: Sequence[Path]) -> bool:
        """Whether every node with a CPU has these very files, by their sizes and times."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        def look(files: Sequence[Path]) -> list[tuple[int, int]]:
            return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]

        if not (paths := [path.absolute() for path in paths]):
            return False
        task = ray.remote(num_cpus=0, max_retries=0)(look)
        answers = [
            task.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            ).remote(paths)
            for node in ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU")
        ]
        try:
            return ray.get(answers, timeout=_NODE_SECONDS) == [look(paths)] * len(answers)
        except ray.exceptions.RayError:
            return False


def _resource(name: str) -> int:
    import ray

    return int(ray.cluster_resources().get(name, 0))


@contextmanager
def connected(address: object) -> Iterator[Cluster]:
    """Connect to HOST:PORT or "auto" for the block, with Ray's logs and usage statistics off.

    A connection that the caller has made is used, and stays open.
    """
    if address != "auto":
        _host_and_port(address)
    try:
        import ray
    except ImportError as error:
        raise missing_extra("Working on a Ray cluster", "ray") from error

    with ExitStack() as stack:
        for name, value in _SETTINGS.items():
            stack.callback(_set_variable, name, os.environ.get(name))
            _set_variable(name, value)
        logger = logging.getLogger("ray")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        if not ray.is_initialized():
            _connect(_find_cluster() if address == "auto" else str(address), stack)
        elif address != "auto":
            _check_same_cluster(str(address), ray.get_runtime_context().gcs_address)
        yield Cluster(stack)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _host_and_port(address: object) -> tuple[str, int]:
    if isinstance(address, str):
        if address.startswith("ray://"):
            raise InputError(
                f"{address!r} is a Ray Client address, which GenX cannot use. Run GenX on a "
                "node of the cluster, and pass the head's HOST:PORT (usually port 6379), or auto."
            )
        with suppress(ValueError):
            parts = urlsplit(f"//{address}")
            plain = parts.netloc == address and parts.username is None
            if plain and parts.hostname and parts.port:
                return parts.hostname, parts.port
    raise InputError(
        f"{address!r} is not the address of a Ray cluster. Pass the text that `ray start --head` "
        'prints, such as "127.0.0.1:6379", or "auto".'
    )


def _find_cluster() -> str:
    # ray.init("auto") would not keep a loopback address, and no public function only finds it.
    from ray._private.services import get_ray_address_from_environment

    try:
        return get_ray_address_from_environment("auto", None)
    except ConnectionError:
        raise InputError(
            "No Ray cluster is running on this machine. Start one with `ray start --head`, or join "
            "one with `ray start --address HOST:PORT`. See docs/large-corpora.md."
        ) from None


def _check_same_cluster(address: str, current: str) -> None:
    (host, port), (current_host, current_port) = _host_and_port(address), _host_and_port(current)
    same_host = host in (current_host, *_LOOPBACK) or _ips(host) & _ips(current_host)
    if port != current_port or not same_host:
        raise InputError(
            f"This process is connected to the Ray cluster at {current}, not to {address}. "
            'Pass ray="auto" to use that one, or call ray.shutdown() first.'
        )


def _ips(host: str) -> set[object]:
    try:
        return {found[4][0] for found in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return set()


def _connect(address: str, stack: ExitStack) -> None:
    import ray
    from ray._private.services import find_node_ids

    host, port = _host_and_port(address)
    try:  # Ray takes half a minute over a closed port.
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({getattr(error, 'strerror', None) or error}). "
            f"{_CHECK_ADDRESS}"
        ) from None
    if not find_node_ids():  # Ray would wait a minute for one.
        raise InputError(
            f"No Ray cluster answers at {address} that this machine is a node of. Run GenX on a "
            f"node, or join with `ray start --address {address} --num-cpus 0`. {_CHECK_ADDRESS}"
        )
    terminate = signal.getsignal(signal.SIGTERM)
    if terminate is not None and threading.current_thread() is threading.main_thread():
        stack.callback(signal.signal, signal.SIGTERM, terminate)  # Ray sets its own
    stack.callback(ray.shutdown)
    target = f"[{_LOOPBACK[host]}]:{port}" if host in _LOOPBACK else address
    try:
        ray.init(target, logging_level=logging.CRITICAL, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(
            f"No Ray cluster answers at {address} that this process can join: "
            f"{error}\nGive the head's own port, and run GenX on a "
            "node of the cluster, with the same versions of Python and Ray."
        ) from error


@dataclass
class _Call:
    job: bytes
    future: Future[Any] = field(default_factory=Future)
    failures: int = 0


class _RayPool:
    """Runs calls on the cluster, and runs them again if their worker dies.

    GPUs need actors: a task's process may get another GPU next time, which CUDA cannot follow.
    Ray's own retries would hold a call for its dead actor while other GPUs are free.
    """

    def __init__(self, work: Work, gpus: int) -> None:
        import ray

        run = _remote_function()

        class GpuWorker:
            def ready(self) -> None: ...

            def run(self, work: "list[ObjectRef]", job: bytes) -> bytes | str:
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

    def capacity(self) -> int:
        # Counted each time, because nodes come and go.
        return _TASKS_PER_WORKER * max(1, len(self._actors) or _resource("CPU"))

    def submit(self, task: object) -> Future[Any]:
        self._unsent.append(call := _Call(pickle.dumps(task)))
        self._send()
        return call.future

    def wait(self, future: Future[Any], seconds: float) -> bool:
        import ray

        if not future.done():
            for reference in ray.wait(list(self._running), timeout=seconds)[0]:
                self._collect(reference)
        return future.done()

    def _collect(self, reference: "ObjectRef") -> None:
        """Take in a call that has ended, or an actor that is ready."""
        import ray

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
                _settle(call.future, answer)
            if actor:
                self._free.append(actor)
        self._send()

    def close(self) -> None:
        import ray

        while self._running:
            ray.cancel(self._running.popitem()[0])
        while self._actors:
            ray.kill(self._actors.pop())

    def _free_when_ready(self, actor: "ActorHandle") -> None:
        self._running[actor.ready.options(max_task_retries=-1).remote()] = None, actor

    def _send(self) -> None:
        while self._unsent and (self._free or not self._actors):
            call, actor = self._unsent.popleft(), self._free.popleft() if self._actors else None
            function = actor.run if actor else self._task
            self._running[function.remote(self._work, call.job)] = call, actor


def _remote_function() -> "Callable[[list[ObjectRef], bytes], bytes | str]":
    """Make what a worker runs. A nested function is pickled by value, so it loads without GenX."""
    wanted = _versions()

    def run(work: "list[ObjectRef]", job: bytes) -> bytes | str:
        """The task's answer, or what is wrong with this node."""
        try:
            from genx_metric.runtime import cluster

            found = cluster._versions()
        except ImportError as error:
            found = f"no usable GenX ({error})"
        if found == wanted:
            return cluster._serve(work[0], job)
        return f"The Ray worker on {socket.gethostname()} has {found}. It needs {wanted}."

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

    def run(job: bytes) -> Any:
        if packed is not None:
            _loaded.clear()
            _loaded[work.hex()] = _load(packed)
        with limit_cores(1):
            return _loaded[work.hex()](pickle.loads(job))

    packed = None if work.hex() in _loaded else ray.get(work)
    return pack_answer(run, job, cloudpickle.dumps)


def _load(packed: bytes) -> Work:
    try:
        return pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise MissingDependencyError(
            f"A Ray worker cannot load the encoder ({error}). Install its code on every node, or "
            "define it in the script that you run, which Ray sends along."
        ) from error


def _settle(future: Future[Any], answer: bytes | str) -> None:
    if isinstance(answer, str):
        raise MissingDependencyError(
            f"{answer} Text must be split the same way everywhere: install those versions on "
            "every node, in the environment that runs `ray start`."
        )
    try:
        future.set_result(unpack_answer(answer))
    except Exception as error:  # It is raised in its task's turn.
        future.set_exception(error)
