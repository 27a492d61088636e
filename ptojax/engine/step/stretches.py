"""Cuts the steps that one core runs without a pause into stretches that are likely to recur.

Loops are found in the steps themselves, so it does not matter how the kernel was written.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

LONGEST = 160
_SHORT_PERIODS, _LONGEST_PERIOD = 32, 2048
_FEWEST_SPARED = 3
"""A repeat counts as a loop if that spares compiling so many computations."""


def stretches(kinds: NDArray[np.int64], computes: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and stop of each: a trip of an innermost loop, or what lies between loops, in parts if it is long."""
    edges = sorted({0, len(kinds), *_trips(kinds, computes)})
    return [(x, min(x + LONGEST, stop)) for start, stop in pairwise(edges) for x in range(start, stop, LONGEST)]


def _trips(kinds: NDArray[np.int64], computes: NDArray[np.bool_]) -> Iterator[int]:
    """The edges of the trips, shortest loops first."""
    free, left, before = kinds.copy(), len(kinds), np.concatenate([[0], np.cumsum(computes)])
    for period in _likely_periods(kinds):
        if 2 * period > left:
            return
        recurs = np.concatenate([[False], free[period:] == free[:-period], [False]])
        starts, stops = np.flatnonzero(recurs[1:] != recurs[:-1]).reshape(-1, 2).T
        is_loop = (stops - starts) // period * (before[starts + period] - before[starts]) >= _FEWEST_SPARED
        taken = 0
        for start, stop in zip(starts[is_loop].tolist(), stops[is_loop].tolist(), strict=True):
            edges = range(max(start, taken), stop + period + 1, period)
            yield from edges
            taken, left = edges[-1], left - (edges[-1] - edges[0])
            free[edges[0] : taken] = ~np.arange(edges[0], taken)  # which match nothing


def _likely_periods(kinds: NDArray[np.int64]) -> list[int]:
    """A long trip nearly always has a step that it runs only once."""
    order = np.argsort(kinds, kind="stable")
    gaps = np.diff(order)[np.diff(kinds[order]) == 0]
    return sorted({*range(1, _SHORT_PERIODS), *np.unique(gaps[gaps <= _LONGEST_PERIOD]).tolist()})
