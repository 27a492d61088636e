"""Runs functions one at a time, in a fixed order, letting one pause until the others have made progress."""

from collections import deque
from collections.abc import Callable, Iterable
from threading import Semaphore, Thread


class Stop(BaseException):
    """Ends one function quietly. It is no `Exception`, so that a kernel's own `except` lets it through."""


class Turns:
    """Everything runs on the calling thread, which JAX's tracing needs, until some function has to pause."""

    def __init__(self, unstick: Callable[[], bool]) -> None:
        """`unstick` is called while every function is paused or done, for as long as it says that it did something."""
        self._unstick = unstick
        self._unstarted: deque[Callable[[], None]] = deque()
        self._paused: list[tuple[Callable[[], bool], Semaphore]] = []
        self._finished = Semaphore(0)
        self._failure: BaseException | None = None

    def run(self, functions: Iterable[Callable[[], None]]) -> None:
        self._unstarted.extend(functions)
        self._work()
        self._finished.acquire()
        if self._failure:
            raise self._failure

    def pause_until(self, is_ready: Callable[[], bool]) -> None:
        """Let the others run until `is_ready()`. If they never bring that about, the calling function ends here."""
        if is_ready():
            return
        turn = Semaphore(0)
        self._paused.append((is_ready, turn))
        self._pass_on()
        turn.acquire()
        if self._failure or not is_ready():
            raise Stop

    def _work(self) -> None:
        while self._unstarted and not self._failure:
            try:
                self._unstarted.popleft()()
            except Stop:
                pass
            except BaseException as failure:
                self._failure = self._failure or failure
        self._pass_on()

    def _first_ready(self) -> int | None:
        return next((position for position, (is_ready, _) in enumerate(self._paused) if is_ready()), None)

    def _pass_on(self) -> None:
        while (ready := self._first_ready()) is None and self._paused and not self._unstarted and self._unstick():
            pass
        if ready is None and self._unstarted and not self._failure:
            Thread(target=self._work, daemon=True).start()
        elif self._paused:
            self._paused.pop(ready or 0)[1].release()
        else:
            self._finished.release()
