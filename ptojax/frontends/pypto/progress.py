"""One line on a terminal that says how far a long launch has come."""

from time import monotonic
from typing import TextIO

PATIENCE = 2.0
"""Seconds for which a launch shows nothing."""
_BETWEEN_UPDATES = 0.2
_CLEAR = "\r\x1b[K"


class Progress:
    def __init__(self, name: str, terminal: TextIO | None) -> None:
        self._name, self._terminal = name, terminal
        self._due, self._is_shown = monotonic() + PATIENCE, False

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._terminal and monotonic() >= self._due:
            self._due, self._is_shown = monotonic() + _BETWEEN_UPDATES, True
            print(f"{_CLEAR}{self._name[:40]}: {stage} {done:,} of {total:,}", end="", file=self._terminal, flush=True)

    def close(self) -> None:
        if self._is_shown:
            print(_CLEAR, end="", file=self._terminal, flush=True)
