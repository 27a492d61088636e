"""Finds the stretches of a sequence that repeat. A trace has no loops of its own, as they ran while it was recorded."""

from bisect import bisect_right, insort
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_FEWEST_TRIPS = 4
_MOST_PERIODS = 16
_PASSAGES = 2, 32, 512
"""Lengths, in symbols."""


class Loop(NamedTuple):
    start: int
    period: int
    trips: int
    lag: int = 1
    """How many trips back a trip may depend on."""
    head: int = 1
    """The trips that must stay for the loop to fill its pipes, and to answer all that waits for it afterwards."""

    @property
    def end(self) -> int:
        return self.start + self.period * self.trips


def mixed(*columns: NDArray[np.integer]) -> NDArray[np.uint64]:
    """A hash of each row of the columns."""
    found = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        found = (found + column.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        found ^= found >> np.uint64(29)
    return found


def gaps(keys: NDArray[np.integer], places: NDArray[np.int64]) -> NDArray[np.int64]:
    """How far each of the `places`, which ascend for each key, lies behind the last with its key. The first has 0."""
    order, found = np.argsort(keys, kind="stable"), np.zeros(len(keys), np.int64)
    found[order[1:]] = np.diff(places[order]) * (keys[order[1:]] == keys[order[:-1]])
    return found


def find_loops(symbols: NDArray[np.uint64], accepted: Callable[[Loop], Loop | None]) -> list[Loop]:
    """In order, and apart. Where loops nest, it takes the outermost that is `accepted`."""
    taken: list[Loop] = []
    for _, period, start, end in sorted(_runs(symbols)):
        after = bisect_right(taken, start, key=lambda loop: loop.start)
        start = max(start, taken[after - 1].end) if after else start
        end = min(end, taken[after].start) if after < len(taken) else end
        if (trips := (end - start) // period) >= _FEWEST_TRIPS and (loop := accepted(Loop(start, period, trips))):
            insort(taken, loop)
    return taken


def _runs(symbols: NDArray[np.uint64]) -> Iterator[tuple[int, int, int, int]]:
    """Sorted, the longest come first."""
    for period in _likely_periods(symbols):
        changes = np.diff(symbols[period:] == symbols[:-period], prepend=False, append=False)
        starts, ends = np.flatnonzero(changes).reshape(-1, 2).T
        is_long = ends - starts >= period * (_FEWEST_TRIPS - 1)
        for start, end in zip(starts[is_long].tolist(), (ends[is_long] + period).tolist(), strict=True):
            yield start - end, period, start, end


def _likely_periods(symbols: NDArray[np.uint64]) -> set[int]:
    """A trip's length is how far apart the passages lie that it has only once. Short ones may all recur within it."""
    found, passages, length = set[int](), symbols, 1
    while len(passages) > length * _FEWEST_TRIPS and length < _PASSAGES[-1]:
        passages, length = mixed(passages[:-length], passages[length:]), 2 * length
        if length in _PASSAGES:
            periods, votes = np.unique(gaps(passages, np.arange(len(passages))), return_counts=True)
            is_likely = (periods > 0) & (votes >= _FEWEST_TRIPS - 1) & (periods * _FEWEST_TRIPS <= len(symbols))
            periods, votes = periods[is_likely], votes[is_likely]
            found.update(periods[np.argsort(-periods * votes, kind="stable")[:_MOST_PERIODS]].tolist())
    return found
