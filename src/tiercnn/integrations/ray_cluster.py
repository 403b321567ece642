"""Joining a Ray cluster, or starting one here, and sizing the workers to it."""

import logging
import os
import secrets
import signal
import socket
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any, NoReturn

from tiercnn.errors import TiercnnError, announce, counted, needs_extra, warn
from tiercnn.ops.threads import thread_count

# Even with reporting off, a new cluster asks cloud metadata services where it runs. A proxy that
# is no address makes those requests fail before anything is sent.
_NO_HTTP = {"http_proxy": "http://", "no_proxy": ""}


@dataclass(frozen=True)
class Placement:
    """Where a command's work runs."""

    threads: int | None
    ray: str | None  # a cluster's address, or None for this process
    workers: int | None

    def __post_init__(self) -> None:
        if self.workers and self.ray is None:
            raise TiercnnError("--workers needs --ray. On one machine, use --threads.")


@dataclass(frozen=True)
class Workers:
    count: int
    threads: int  # of each


@contextmanager
def connected(place: Placement) -> Iterator[Workers]:
    """Connect to Ray and size the workers. By default as many as fit share the free CPUs."""
    address, workers, threads = str(place.ray), place.workers, place.threads
    is_local = address == "local"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if is_local:  # Ray reads some of these when it is imported
        os.environ.update(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Ray's name for keeping to loopback
            GLOO_SOCKET_IFNAME=socket.if_nameindex()[0][1],
            RAY_AUTH_MODE="token",  # or any user of this machine could run code as ours
            RAY_AUTH_TOKEN=secrets.token_hex(32),
        )
    with needs_extra("ray"):
        import ray.train
        from ray._private import ray_constants

    options: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
    if is_local:
        ray_constants.ENABLE_RAY_CLUSTER = False  # in case Ray was imported before
        sized = _sized([thread_count(None)], workers, threads)
        options |= {"include_dashboard": False, "num_cpus": sized.count * sized.threads}
    elif address != "auto":
        _check_reachable(address)
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    stopped_by = [signal.SIGINT]

    def on_sigterm(number: int, frame: object) -> NoReturn:
        stopped_by.append(signal.SIGTERM)
        raise SystemExit

    try:
        try:
            with warnings.catch_warnings(action="ignore"), _environment(_NO_HTTP):
                ray.init(address, **options)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise TiercnnError(f"Cannot use the Ray cluster {address}: {gist(error)}") from error
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray put in its own
        if not is_local:
            cpus = _free_cpus()
            sized = _sized(cpus, workers, threads)
            if (room := sum(each // sized.threads for each in cpus)) < sized.count:
                warn(f"The cluster has room for {counted(room, 'worker')}. Waiting for more.")
        announce(f"Using {counted(sized.count, 'worker')} of {counted(sized.threads, 'thread')}.")
        with redirect_stdout(sys.stderr):  # where Ray prints that a worker died
            yield sized
    except SystemExit:  # Ray ends with status 0 or 1 if a signal comes while it waits
        raise SystemExit(128 + stopped_by[-1]) from None
    finally:
        ray.shutdown()
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)


def _free_cpus() -> list[int]:
    """The number of free CPUs on each machine. Ray tells only the sum of the busy ones."""
    import ray

    cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    for _ in range(sum(cpus) - int(ray.available_resources().get("CPU", 0))):
        cpus[cpus.index(max(cpus))] -= 1
    return cpus


def _sized(cpus_of_nodes: list[int], workers: int | None, threads: int | None) -> Workers:
    def room(threads: int) -> int:
        return sum(cpus // threads for cpus in cpus_of_nodes)

    if workers is None:
        return Workers(max(room(threads or 1), 1), threads or 1)
    fitting = (n for n in range(1, max(cpus_of_nodes, default=0) + 1) if room(n) >= workers)
    return Workers(workers, threads or max(fitting, default=1))


def _check_reachable(address: str) -> None:
    """Fail at once if nothing listens at the address. Ray would retry for minutes."""
    host, _, port = address.rpartition(":")
    try:
        if "://" in address or not host or not port.isdecimal():
            raise ValueError("that is not HOST:PORT")
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise TiercnnError(
            f"Cannot reach a Ray cluster at {address!r}: {error}. On one of its machines, give "
            "--ray the address that `ray start --head` printed, or auto. Or use --ray local."
        ) from error


def gist(error: BaseException) -> str:
    """The cause of a Ray error, without the traceback that its message holds."""
    return (str(error).strip() or repr(error)).splitlines()[-1][:500]
