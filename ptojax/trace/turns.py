"""Runs the cores' code one at a time, in a fixed order, letting one pause until the others have made progress.

Each core is a greenlet on the calling thread. So Ctrl-C and JAX's tracing reach every core, and no number of cores can
exhaust the threads.
"""

from collections import deque
from collections.abc import Callable, Iterable
from contextvars import copy_context
from heapq import heappop, heappush
from itertools import count

from greenlet import getcurrent, greenlet


class Turns:
    def __init__(self) -> None:
        self._paused: dict[int, tuple[int, greenlet]] = {}
        """By core, when it paused and where."""
        self._woken: list[tuple[int, int]] = []
        """A heap of cores, the longest paused first."""
        self._polling: deque[greenlet] = deque()
        """The cores that have given way. They go on, in turn, when no other can."""
        self._clock = count()

    def run(self, body: Callable[[int], None], cores: Iterable[int], unstick: Callable[[], bool]) -> None:
        """Call `body(core)` for each core. When all are paused or done, `unstick` says whether it could do anything.

        A core that is never woken ends where it paused, as by `GreenletExit`, which a core may also raise itself.
        """
        try:
            for core in cores:
                running = greenlet(body)
                running.gr_context = copy_context()
                running.switch(core)
                while self._woken and not running.dead:
                    running = self._resume_one()
            while self._paused or self._polling:
                if self._woken:
                    self._resume_one()
                elif self._polling:
                    self._polling.popleft().switch()
                elif not unstick():
                    self._end_one()
        finally:
            while self._polling:
                self._polling.popleft().throw()
            while self._paused:
                self._end_one()

    def settle(self, overtake: Callable[[], bool]) -> bool:
        """Between two cores, let those that have started go on. False if one of them waits for a core yet to start."""
        while self._paused:
            if self._woken:
                self._resume_one()
            elif not overtake():
                break
        return not (self._paused or self._polling)

    def pause(self, core: int) -> None:
        """Called by `core`, to let the others run until it is woken."""
        current = getcurrent()
        assert current.parent is not None
        self._paused[core] = next(self._clock), current
        current.parent.switch()

    def give_way(self) -> None:
        """Called by a core, to let each of the others run as far as it can."""
        current = getcurrent()
        assert current.parent is not None
        self._polling.append(current)
        current.parent.switch()

    def wake(self, core: int) -> None:
        if core in self._paused:
            heappush(self._woken, (self._paused[core][0], core))

    def _resume_one(self) -> greenlet:
        _, resumed = self._paused.pop(heappop(self._woken)[1])
        resumed.switch()
        return resumed

    def _end_one(self) -> None:
        self._paused.pop(next(iter(self._paused)))[1].throw()
