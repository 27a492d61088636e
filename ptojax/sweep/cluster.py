"""Runs a job's units on the workers of a Dask scheduler. Each finds the sweep for itself, from its file."""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import chdir, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple
from uuid import uuid4

from ptojax.errors import PtoError
from ptojax.sweep.fingerprint import fingerprint, product_version
from ptojax.sweep.lookup import subject_at
from ptojax.sweep.origins import Origin
from ptojax.sweep.subject import Job
from ptojax.sweep.units import Part, Runner, in_order, units
from ptojax.targets import find_target

CONNECT_SECONDS = 10
_KEPT_RUNNERS = 16


class _Order(NamedTuple):
    """A job, in words that another process understands."""

    run: str
    folder: str
    origin: Origin
    targets: tuple[str, ...]
    cases: range
    seed: int
    chunk: int | None
    version: str
    fingerprint: str


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise PtoError("a scheduler needs Dask: install ptojax with its dask extra") from None
    try:
        if not address:  # Dask would take the one in its configuration, or start its own
            raise ValueError("the address is empty")
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise PtoError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        yield client


@contextmanager
def on_workers(client: Any, job: Job, done: int) -> Iterator[Iterator[Part]]:
    """The parts, in the order of their units. The scheduler gives a lost worker's units to the others."""
    from distributed import KilledWorker

    subject = job.subject
    if subject.origin is None:
        raise PtoError(f"workers cannot find the sweep {subject.name}: declare it at the top level of a Python file")
    targets = tuple(target.name for target in subject.chosen_targets)
    order = _Order(uuid4().hex, os.getcwd(), subject.origin, targets, *job[1:], product_version(), fingerprint(job))

    @lru_cache(maxsize=1)
    def threads(second: int) -> int:
        return sum(client.nthreads().values())

    try:
        if not threads(0):
            print("waiting for a worker to join the scheduler", file=sys.stderr, flush=True)
        submit = partial(client.submit, _work, order, pure=False)
        yield in_order(submit, units(job, done, 256), lambda: 16 + 4 * threads(int(monotonic())))
    except (KilledWorker, CancelledError, OSError) as error:
        raise PtoError(f"the cluster gave up on {subject.name}: {str(error) or type(error).__name__}") from None


class _Worker:
    """What a worker's process keeps from one unit to the next."""

    def __init__(self) -> None:
        self._lock, self._runners, self._imported = threading.Lock(), dict[str, Runner](), set[str]()

    def runner(self, order: _Order) -> Runner:
        with self._lock:
            runner = self._runners.pop(order.run, None) or Runner(self._job(order))
            self._runners[order.run] = runner
            if len(self._runners) > _KEPT_RUNNERS:
                self._runners.pop(next(iter(self._runners))).close()
            return runner

    def _job(self, order: _Order) -> Job:
        if order.version != product_version():
            raise PtoError("its ptojax is not the same as this machine's")
        for name in self._imported:  # the user may have changed them since an earlier sweep
            sys.modules.pop(name, None)
        before, file = set(sys.modules), order.origin.file and str(Path(order.folder, order.origin.file))
        try:
            with chdir(order.folder if Path(order.folder).is_dir() else "."):
                subject = subject_at(order.origin._replace(file=file), list(map(find_target, order.targets)))
                job = Job(subject, order.cases, order.seed, order.chunk)
                if fingerprint(job) != order.fingerprint:
                    raise PtoError(
                        "its copy of the sweep, or its Python or libraries, is not the same as this machine's"
                    )
        finally:
            self._imported = {name for name in set(sys.modules) - before if file and _is_beside(name, Path(file))}
        return job


def _is_beside(module: str, file: Path) -> bool:
    with suppress(KeyError, AttributeError, TypeError):
        path = Path(sys.modules[module].__file__)  # type: ignore[arg-type]
        return (
            path.is_relative_to(file.resolve().parent)
            and "site-packages" not in path.parts
            and not module.startswith("ptojax")
        )
    return False


_WORKER = _Worker()


def _work(order: _Order, unit: range) -> Part:
    try:
        runner = _WORKER.runner(order)
    except PtoError as error:
        raise PtoError(f"a worker cannot take on {order.origin.name}: {error._message}", *error._sources) from None
    return runner.run(unit)
