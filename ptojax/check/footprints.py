"""Sets of bytes, exact whatever their strides, and the cells into which many of them cut a memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.regions import Axis, Memory, Pair, Region, cut_into_blocks
from ptojax.numerics.dtypes import U8

Integers: TypeAlias = NDArray[np.int64]
_SEED = 0


@dataclass(frozen=True, eq=False)
class Runs:
    """Stretches of bytes. Equal shapes usually share one, so comparing them by identity is enough."""

    starts: Integers
    stops: Integers

    @classmethod
    def where(cls, flags: NDArray[np.bool_]) -> "Runs":
        edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
        return cls(edges[0::2], edges[1::2])

    @cached_property
    def grids(self) -> list[tuple[int, int, int, int]]:
        """Equal runs, evenly spaced, taken together: the first byte, how many, the spacing, and the length."""
        grids: list[tuple[int, int, int, int]] = []
        for start, length in zip(self.starts.tolist(), (self.stops - self.starts).tolist(), strict=True):
            first, count, pitch, same = grids[-1] if grids else (0, 0, 0, 0)
            if length == same and (count == 1 or start == first + count * pitch):
                grids[-1] = first, count + 1, (start - first) // count, length
            else:
                grids.append((start, 1, length, length))
        return grids


class Footprint(NamedTuple):
    memory: Memory
    base: int
    runs: Runs

    @classmethod
    def of(cls, region: Region) -> "Footprint":
        return cls(region.memory, region.base, _runs(region.axes, region.origin, region.valid, region.dtype.size))

    def regions(self) -> list[Region]:
        memory, base, runs = self
        return [Region.rows(memory, base + at, U8, pitch, (n, size), (n, size)) for at, n, pitch, size in runs.grids]

    def shared_with(self, other: "Footprint") -> Pair:
        """The first byte that both hold, and the one after the last. They must overlap."""
        edges, cover = _coverage([self, other], np.array([1, 1 << 32], np.uint64))
        both = np.flatnonzero((cover >> 32 > 0) & (cover & 0xFFFFFFFF > 0))
        return int(edges[both[0]]), int(edges[both[-1] + 1])


@lru_cache(maxsize=4096)
def _runs(axes: tuple[Axis, Axis], origin: Pair, valid: Pair, size: int) -> Runs:
    starts, stops = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for block in cut_into_blocks(axes, origin, valid, size)[0]:
        firsts, length = np.array([block.offset]), size
        for stride, count in sorted(zip(block.strides, block.shape, strict=True)):
            if 0 <= stride <= length:
                length += stride * (count - 1)
            else:
                firsts = (stride * np.arange(count)[:, None] + firsts).ravel()
        starts.append(firsts)
        stops.append(firsts + length)
    return Runs(np.concatenate(starts), np.concatenate(stops))


def _coverage(footprints: Sequence[Footprint], weights: NDArray[np.uint64]) -> tuple[Integers, NDArray[np.uint64]]:
    """The bytes at which a run starts or stops, and from each to the next, the summed weights of what covers it."""
    each = np.repeat(weights, [len(footprint.runs.starts) for footprint in footprints])
    ends = np.concatenate([x.base + x.runs.starts for x in footprints] + [x.base + x.runs.stops for x in footprints])
    order = np.argsort(ends, kind="stable")
    ends, totals = ends[order], np.cumsum(np.concatenate([each, -each])[order])
    is_last = np.append(ends[1:] != ends[:-1], True)
    return ends[is_last], totals[is_last]


def cells(footprints: Sequence[Footprint]) -> tuple[int, list[list[int]]]:
    """How many cells there are, and those of each footprint. A cell is all the bytes that lie in the same footprints.

    Each footprint gets a random 64-bit weight, and a cell is known by the sum of those that cover it. So the work
    depends on how many runs there are, and not on how many bytes, nor on how many pairs overlap.
    """
    weights = np.random.default_rng(_SEED).integers(1 << 64, size=len(footprints), dtype=np.uint64)
    edges, sums = _coverage(footprints, weights)
    (distinct, numbers), found = np.unique(sums, return_inverse=True), []
    for _, base, runs in footprints:
        first, stop = edges.searchsorted(base + runs.starts), edges.searchsorted(base + runs.stops)
        counts = stop - first
        if (total := counts.sum()) > len(first):
            first = np.repeat(stop - counts.cumsum(), counts) + np.arange(total)
        found.append(list(set(numbers[first].tolist())))
    return len(distinct), found
