"""What a benchmark reports, and how it is timed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, Literal, NamedTuple, TypeAlias

import jax
from jax.experimental.compilation_cache import compilation_cache

RUNS = 9


class Measurement(NamedTuple):
    name: str
    against: str
    unit: Literal["s", "bytes"]
    ours: float
    baseline: float
    at_least: float | None = None
    """A target for `baseline / ours`, which is then the ratio shown."""
    at_most: float | None = None
    is_correct: bool = True

    @property
    def ratio(self) -> float:
        return self.baseline / self.ours if self.at_least else self.ours / self.baseline

    @property
    def meets_target(self) -> bool | None:
        if self.at_least:
            return self.ratio >= self.at_least
        return self.ratio <= self.at_most if self.at_most else None


Benchmark: TypeAlias = Callable[[], Iterator[Measurement]]


def best_time(function: Callable[[], object], runs: int = RUNS) -> float:
    times = []
    for _ in range(runs):
        started = perf_counter()
        function()
        times.append(perf_counter() - started)
    return min(times)


@contextmanager
def no_stored_code() -> Iterator[None]:
    was_on = jax.config.values["jax_enable_compilation_cache"]
    try:
        jax.config.update("jax_enable_compilation_cache", False)
        compilation_cache.reset_cache()
        yield
    finally:
        jax.config.update("jax_enable_compilation_cache", was_on)
        compilation_cache.reset_cache()


def timed_afresh(function: Callable[[], Any]) -> tuple[float, Any]:
    jax.clear_caches()
    started, result = perf_counter(), function()
    return perf_counter() - started, result
