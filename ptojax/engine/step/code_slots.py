"""The compiled code of the functions and programs that were used last, and what is known of its worth."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from time import perf_counter
from typing import Any

from numpy.typing import NDArray

from ptojax.numerics.host import to_numpy


@dataclass(slots=True)
class CodeSlot:
    code: Callable[..., Any] | None = None
    seconds: float = 0
    """The least that a trip has taken, if one has been made."""
    was_fused: bool = False
    missed_saving: float = 0
    """What `payoff.py` remembers of a function, and of a program."""
    _lock: Lock = field(default_factory=Lock)

    def built(self, build: Callable[[list[Any]], Any], operands: list[Any]) -> Callable[..., Any]:
        """`build` compiles the code for such operands, the first time."""
        if self.code is None:
            with self._lock:
                self.code = self.code or build(operands)
        return self.code

    def call(self, build: Callable[[list[Any]], Any], operands: list[Any], trips: int = 1) -> list[NDArray[Any]]:
        code = self.built(build, operands)
        start, computed = perf_counter(), code(*operands)
        results = [*map(to_numpy, computed if isinstance(computed, tuple | list) else (computed,))]
        seconds = (perf_counter() - start) / trips
        self.seconds = min(self.seconds or seconds, seconds)
        return results


@lru_cache(maxsize=1024)
def code_slot(key: Hashable) -> CodeSlot:
    return CodeSlot()
