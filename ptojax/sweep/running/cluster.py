"""Runs a job's units on the workers of a Dask scheduler. Each finds the sweep for itself, from its file."""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import chdir, closing, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple
from uuid import uuid4

from ptojax.errors import PtoError
from ptojax.sweep.base.origins import Origin
from ptojax.sweep.base.subject import Job, Task
from ptojax.sweep.running.lookup import subject_at
from ptojax.sweep.running.units import Runner, UnitResult, in_order, units
from ptojax.sweep.storing.fingerprint import Fingerprint, fingerprints, product_version
from ptojax.targets import find_target

CONNECT_SECONDS = 10
_KEPT_RUNNERS = 16


class _RemoteJob(NamedTuple):
    """A job, in words that another process understands."""

    run: str
    folder: str
    origin: Origin
    targets: tuple[str, ...]
    cases: range
    seed: int
    chunk: int | None
    task: Task
    keeps_going: bool
    stages: tuple[int, ...]
    version: str
    fingerprint: Fingerprint | None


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
def on_workers(client: Any, job: Job, fingerprint: Fingerprint | None, places: range) -> Iterator[Iterator[UnitResult]]:
    """The results, in the order of their units. The scheduler gives a lost worker's units to the others."""
    from distributed import KilledWorker

    subject = job.subject
    if subject.origin is None:
        raise PtoError(f"workers cannot find the sweep {subject.name}: declare it at the top level of a Python file")
    targets = tuple(target.name for target in subject.chosen_targets)
    remote = _RemoteJob(uuid4().hex, os.getcwd(), subject.origin, targets, *job[1:], product_version(), fingerprint)

    @lru_cache(maxsize=1)
    def threads(second: int) -> int:
        return sum(client.nthreads().values())

    try:
        if not threads(0):
            print("waiting for a worker to join the scheduler", file=sys.stderr, flush=True)
        submit = partial(client.submit, _work, remote, pure=False)
        yield _confirmed(job, in_order(submit, units(job, places, 256), lambda: 16 + 4 * threads(int(monotonic()))))
    except (KilledWorker, CancelledError, OSError) as error:
        raise PtoError(f"the cluster gave up on {subject.name}: {str(error) or type(error).__name__}") from None


def _confirmed(job: Job, answers: Iterator[tuple[UnitResult, range | None]]) -> Iterator[UnitResult]:
    """Where a worker cannot tell that it has this machine's reference, that runs here too."""
    name, is_first = job.subject.name, True
    for result, unit in answers:
        if unit:
            if is_first:
                print(f"the workers may have another reference for {name}, so it runs here too", file=sys.stderr)
            is_first = False
            with closing(Runner(job._replace(task="digest"))) as runner:
                ours = runner.run(unit)
            if ours.tally.digest != result.tally.digest:
                raise PtoError(f"a worker's inputs or reference for {name} are not the same as this machine's")
        yield result


class _AcceptedJob(NamedTuple):
    runner: Runner
    is_in_doubt: bool
    """Whether the reference may differ from the client's."""


class _Worker:
    """What a worker's process keeps from one unit to the next."""

    def __init__(self) -> None:
        self._lock, self._runners, self._imported = threading.Lock(), dict[str, _AcceptedJob](), set[str]()

    def accepted(self, remote: _RemoteJob) -> _AcceptedJob:
        with self._lock:
            accepted = self._runners.pop(remote.run, None) or self._accept(remote)
            self._runners[remote.run] = accepted
            if len(self._runners) > _KEPT_RUNNERS:
                self._runners.pop(next(iter(self._runners))).runner.close()
            return accepted

    def _accept(self, remote: _RemoteJob) -> _AcceptedJob:
        if remote.version != product_version():
            raise PtoError("its ptojax is not the same as this machine's")
        for name in self._imported:  # the user may have changed them since an earlier sweep
            sys.modules.pop(name, None)
        before, file = set(sys.modules), remote.origin.file and str(Path(remote.folder, remote.origin.file))
        try:
            with chdir(remote.folder if Path(remote.folder).is_dir() else "."):
                subject = subject_at(remote.origin._replace(file=file), list(map(find_target, remote.targets)))
                job = Job(
                    subject, remote.cases, remote.seed, remote.chunk, remote.task, remote.keeps_going, remote.stages
                )
                with fingerprints([job]) as (ours,):
                    is_in_doubt = _is_in_doubt(ours, remote.fingerprint)
        finally:
            self._imported = {name for name in set(sys.modules) - before if file and _is_beside(name, Path(file))}
        needs_digest = is_in_doubt and job.task == "compare"
        is_in_doubt = is_in_doubt and job.task != "check"
        return _AcceptedJob(Runner(job._replace(task="compare and digest") if needs_digest else job), is_in_doubt)


def _is_in_doubt(ours: Fingerprint | None, theirs: Fingerprint | None) -> bool:
    if not ours or not theirs:
        return False
    if ours.behaves_unlike(theirs) or ours.kernel != theirs.kernel:
        raise PtoError("its copy of the sweep, or its Python or libraries, is not the same as this machine's")
    return not ours.has_reference_of(theirs)


def _is_beside(module: str, file: Path) -> bool:
    with suppress(KeyError, AttributeError, TypeError):
        path = Path(sys.modules[module].__file__)  # type: ignore[arg-type]
        is_installed = "site-packages" in path.parts or module.startswith("ptojax")
        return path.is_relative_to(file.resolve().parent) and not is_installed
    return False


_WORKER = _Worker()


def _work(remote: _RemoteJob, unit: range) -> tuple[UnitResult, range | None]:
    """The result, and the unit if the client must confirm it."""
    try:
        runner, is_in_doubt = _WORKER.accepted(remote)
    except PtoError as error:
        raise PtoError(f"a worker cannot take on {remote.origin.name}: {error._message}", *error._sources) from None
    return runner.run(unit), unit if is_in_doubt else None
