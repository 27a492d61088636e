"""Cuts a job into units of work, and runs them on this machine's cores and devices."""

import ctypes
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, pairwise
from time import time
from typing import Any, NamedTuple

import jax
import numpy as np

from ptojax.engine.step.threads import usable_cores
from ptojax.errors import PtoError
from ptojax.isa.regions import ceil_div
from ptojax.sweep.base.checking import Checker
from ptojax.sweep.base.subject import Job, Variant
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.running.chunks import checked_tally, chunk_tally, error_tally

CHUNK_LANES = 1 << 18
_WORTH_LOCKSTEP, _MOST_LANES = 16, 1 << 21
"""Variants share their compiled code only if several cases run at once, so their chunks may be larger."""
_UNITS = 128
"""A job is cut into at least about this many, if it has the chunks."""


class UnitResult(NamedTuple):
    tally: Tally
    places: int
    """How many cases it had."""
    seconds: float
    compile_seconds: float
    """How much of that time JAX spent compiling."""
    programs: int


def units(job: Job, places: range, most_chunks: int) -> Iterator[range]:
    """Cases of one variant at a time, at these `places` in an order that depends only on the job."""
    variants, first, last = job.subject.variants, places.start, places.stop
    stages = (job.cases[start:stop] for start, stop in pairwise([0, *job.stages, len(job.cases)]))
    for alike in (stage[offset::variants] for stage in stages for offset in range(min(variants, len(stage)))):
        rest, first, last = alike[first:last], max(first - len(alike), 0), max(last - len(alike), 0)
        if rest:
            variant = job.subject.variant_if_any(job.subject.number_of(rest[0]))
            size = chunk_size(job, variant) if variant else len(rest)
            step = size * min(max(len(job.cases) // size // _UNITS, 1), most_chunks)
            step = len(rest) if job.task == "check" and variant and not variant.is_steered else step
            yield from (rest[start : start + step] for start in range(0, len(rest), step))


def chunk_size(job: Job, variant: Variant) -> int:
    """The same for all variants of one size, and such that the last chunk needs little padding."""
    cases, fitting = ceil_div(len(job.cases), job.subject.variants), CHUNK_LANES // variant.lanes
    if job.subject.variants > 1:
        fitting = max(fitting, min(_WORTH_LOCKSTEP, _MOST_LANES // variant.lanes))
    return ceil_div(cases, ceil_div(cases, min(job.chunk or max(fitting, 1), variant.most_at_once)))


class Runner:
    """Runs units, from any thread, on each of JAX's devices in turn. It listens to JAX until it is closed."""

    def __init__(self, job: Job) -> None:
        self._job, self._devices, self._is_closed = job, cycle(jax.local_devices()), False
        self._spans: deque[tuple[float, float]] = deque(maxlen=1 << 14)
        self._lock, self._checker = threading.Lock(), Checker()
        self._threads: dict[int, int] = {}
        """Those that are running a unit, each with the programs that it has compiled for it."""
        # Having freed a block this large, glibc keeps smaller ones for reuse. Fresh pages cost more than the work.
        np.empty(31 << 20, np.uint8)
        jax.monitoring.register_event_time_span_listener(self._listen)

    def close(self) -> None:
        """Units that are running stop after their chunk."""
        self._is_closed = True
        jax.monitoring.unregister_event_time_span_listener(self._listen)

    def interrupt(self) -> None:
        """Python gives Ctrl-C only to the main thread, and a user's code may be slow, or never end."""
        with self._lock:
            self._is_closed = True
            for thread in self._threads:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))

    def run(self, unit: range) -> UnitResult:
        try:
            with self._lock:
                self._threads[threading.get_ident()] = 0
            started, tally = time(), self._tally(unit)
            times = time() - started, self._compiling_since(started)
            return UnitResult(tally, len(unit), *times, self._threads[threading.get_ident()])
        finally:
            with self._lock:
                self._threads.pop(threading.get_ident(), None)

    def _tally(self, unit: range) -> Tally:
        job, number = self._job, self._job.subject.number_of(unit[0])
        try:
            variant = job.subject.variant(number)
        except PtoError as error:
            return error_tally(job, error, number, unit)
        if job.task == "check":
            return checked_tally(job, variant, unit, self._checker)
        size, tally = chunk_size(job, variant), Tally()
        with jax.default_device(next(self._devices)):
            for start in range(0, len(unit), size):
                if self._is_closed:
                    raise CancelledError
                tally += chunk_tally(job, variant, unit[start : start + size], size)
        counts = np.array([tally.cases, tally.failed_cases])
        return replace(tally, by_setting=dict.fromkeys(variant.settings.items(), counts)) if tally.cases else tally

    def _listen(self, event: str, start_time: float, end_time: float, **_: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            self._spans.append((start_time, end_time))
        if event.endswith("/backend_compile_duration") and threading.get_ident() in self._threads:
            self._threads[threading.get_ident()] += 1

    def _compiling_since(self, started: float) -> float:
        """Spans nest and overlap, and a thread may be waiting for another's."""
        total, earliest = 0.0, time()
        for start, end in reversed(self._spans.copy()) if self._spans and self._spans[-1][1] > started else ():
            start = max(start, started)
            total, earliest = total + max(min(end, earliest) - start, 0), min(start, earliest)
        return total


@contextmanager
def locally(job: Job, places: range, threads: int | None) -> Iterator[Iterator[UnitResult]]:
    """The results, in the order of their units."""
    threads = threads or max(usable_cores(), jax.local_device_count())
    workers: list[threading.Thread] = []
    pool = ThreadPoolExecutor(threads, initializer=lambda: workers.append(threading.current_thread()))
    runner = Runner(job)

    def submit(unit: range) -> Any:
        try:
            return pool.submit(runner.run, unit)
        except RuntimeError as error:
            raise PtoError(f"the sweep cannot start a thread ({error}); it asked for {threads}, so try fewer") from None

    try:
        yield in_order(submit, units(job, places, 32), lambda: 2 * threads)
    except KeyboardInterrupt:
        runner.interrupt()
        raise
    finally:
        runner.close()
        pool.shutdown(cancel_futures=True)
        for worker in workers:  # the pool loses track of one that it was starting when Ctrl-C came
            worker.join()


def in_order(submit: Callable[[range], Any], work: Iterable[range], ahead: Callable[[], int]) -> Iterator[Any]:
    """Like an executor's `map`, but only so many units ahead, so that memory does not grow with their number."""
    futures: deque[Any] = deque()
    for unit in work:
        futures.append(submit(unit))
        while len(futures) > ahead():
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()
