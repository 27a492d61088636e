"""Cuts the steps that one core runs without a pause into stretches that are likely to recur.

Loops are found in the computations themselves, so it does not matter how the kernel was written, or when it loads.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

LOAD, MOVE, STORE = -1, -2, -3
"""The kinds of copy. Computations have kinds from 0 up."""
_LONGEST = 160
_SHORT_PERIODS, _LONGEST_PERIOD = 32, 2048
_FEWEST_SPARED = 3
"""A repeat counts as a loop if that spares compiling so many computations."""


def stretches(kinds: NDArray[np.int64]) -> list[tuple[int, int]]:
    """The start and stop of each: a trip of an innermost loop, or what lies between loops, in parts if it is long."""
    computations, edges = np.flatnonzero(kinds >= 0), {0, len(kinds)}
    cuts = _cuts(kinds, np.append(0, computations + 1), np.append(computations, len(kinds))).tolist()
    for trips in _loops(kinds[computations]):
        # What sets the loop up is left out of its first trip, which would otherwise have a body of its own.
        lead = int(computations[trips[1]]) - cuts[trips[1]]
        edges.update((cuts[x] for x in trips), [max(int(computations[trips[0]]) - lead, cuts[trips[0]])])
    pieces = pairwise(sorted(edges))
    return [(x, min(x + _LONGEST, stop)) for start, stop in pieces for x in range(start, stop, _LONGEST)]


def _cuts(kinds: NDArray[np.int64], starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.int64]:
    """Among the copies between two computations: after the last store, else before the first load, else first."""
    stores, loads = np.append(-1, np.flatnonzero(kinds == STORE)), np.append(np.flatnonzero(kinds == LOAD), len(kinds))
    last_store, first_load = stores[np.searchsorted(stores, stops) - 1], loads[np.searchsorted(loads, starts)]
    return np.where(last_store >= starts, last_store + 1, np.where(first_load < stops, first_load, starts))


def _loops(kinds: NDArray[np.int64]) -> Iterator[range]:
    """The edges of each one's trips. Those with the shortest trips are found first."""
    free, left = kinds.copy(), len(kinds)
    for period in _likely_periods(kinds):
        if 2 * period > left:
            return
        recurs = np.concatenate([[False], free[period:] == free[:-period], [False]])
        starts, stops = np.flatnonzero(recurs[1:] != recurs[:-1]).reshape(-1, 2).T
        is_loop, taken = (stops - starts) // period * period >= _FEWEST_SPARED, 0
        for start, stop in zip(starts[is_loop].tolist(), stops[is_loop].tolist(), strict=True):
            edges = range(max(start, taken), stop + period + 1, period)
            if len(edges) > 2:
                yield edges
                taken, left = edges[-1], left - (edges[-1] - edges[0])
                free[edges[0] : taken] = ~np.arange(edges[0], taken)  # which match nothing


def _likely_periods(kinds: NDArray[np.int64]) -> list[int]:
    """A long trip nearly always has a computation that it runs only once."""
    order = np.argsort(kinds, kind="stable")
    gaps = np.diff(order)[np.diff(kinds[order]) == 0]
    return sorted({*range(1, _SHORT_PERIODS), *np.unique(gaps[gaps <= _LONGEST_PERIOD]).tolist()})
