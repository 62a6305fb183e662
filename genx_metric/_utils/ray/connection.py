"""Connects to a Ray cluster, fails fast if it cannot, and restores the process afterwards."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch
from urllib.parse import urlsplit

from genx_metric.errors import InputError, missing_extra

_ANSWER_SECONDS = 8
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
_HTTP2_SETTINGS = b"\4"


@contextmanager
def connected(address: object) -> Iterator[None]:
    """Connect to the cluster for the block, with Ray's logs and usage statistics off."""
    if address != "auto":
        _host_and_port(address)
    try:
        import ray
    except ImportError as error:
        raise missing_extra("Working on a Ray cluster", "ray") from error

    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        logger = logging.getLogger("ray")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        if not ray.is_initialized():
            _connect(_find_cluster() if address == "auto" else str(address), stack)
        elif address != "auto":
            _check_same_cluster(str(address), ray.get_runtime_context().gcs_address)
        yield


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
    # ray.init("auto") would connect before the address could be probed.
    from ray._private.services import get_ray_address_from_environment

    try:
        return get_ray_address_from_environment("auto", None)
    except ConnectionError:
        raise InputError(
            "No Ray cluster is running on this machine. Start one with `ray start --head`, or join "
            "one with `ray start --address HOST:PORT`. See docs/ray.md."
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
    from ray._private import ray_constants, services

    host, port = _host_and_port(address)
    if fault := _probe(host, port):
        raise InputError(
            f"No Ray cluster answers at {address} ({fault}). Check the address that "
            "`ray start --head` printed, and that the cluster is running. See docs/ray.md."
        )
    if not services.find_node_ids():
        raise InputError(
            f"This machine is not a node of the Ray cluster at {address}. Run GenX on one that is, "
            f"or join with `ray start --address {address} --num-cpus 0`."
        )
    terminate = signal.getsignal(signal.SIGTERM)
    if terminate is not None and threading.current_thread() is threading.main_thread():
        stack.callback(signal.signal, signal.SIGTERM, terminate)  # Ray sets its own
    stack.callback(ray.shutdown)
    # Ray reads both once, when it is imported. It would try for minutes, and would swap loopback
    # for this machine's outward address, where a cluster on loopback does not listen.
    outward = ray_constants.ENABLE_RAY_CLUSTER and host not in _LOOPBACK
    try:
        with patch.multiple(ray_constants, ENABLE_RAY_CLUSTER=outward, NUM_REDIS_GET_RETRIES=1):
            ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(
            f"Cannot join the Ray cluster at {address}: {error}\nGive the head's own port, and run "
            "GenX on a node of the cluster, with the same versions of Python and Ray."
        ) from error


def _probe(host: str, port: int) -> str | None:
    """Return why no gRPC server answers there, or None. Ray would retry and log for minutes."""
    try:
        with socket.create_connection((host, port), _ANSWER_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
                return None
            connection.sendall(_HTTP2_GREETING)
            with connection.makefile("rb") as answer:
                frame_type = answer.read(4)[3:]
    except (OSError, UnicodeError) as error:
        return getattr(error, "strerror", None) or str(error)
    return None if frame_type == _HTTP2_SETTINGS else "another kind of server has that port"
