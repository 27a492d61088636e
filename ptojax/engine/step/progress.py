"""Tells whoever has asked how far a launch has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Progress: TypeAlias = Callable[[int, int], None]
"""Is told how many of a launch's instructions have run, and how many there are."""
_PROGRESS: ContextVar[Progress | None] = ContextVar("progress", default=None)
_BETWEEN_REPORTS = 4096


@contextmanager
def reporting(progress: Progress) -> Iterator[None]:
    """Inside, launches on the step engine report every few thousand instructions, and when they end."""
    token = _PROGRESS.set(progress)
    try:
        yield
    finally:
        _PROGRESS.reset(token)


class Reporter:
    def __init__(self, total: int) -> None:
        self._progress, self._total, self._next = _PROGRESS.get(), total, _BETWEEN_REPORTS

    def reached(self, done: int) -> None:
        while self._progress and self._next <= done < self._total:
            self._progress(self._next, self._total)
            self._next += _BETWEEN_REPORTS

    def finish(self) -> None:
        if self._progress:
            self._progress(self._total, self._total)
