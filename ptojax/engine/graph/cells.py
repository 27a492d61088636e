"""A number for each byte of a memory, held as coarsely as the regions seen so far allow."""

from functools import lru_cache
from math import gcd

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.regions import Axis, Pair, Region, ceil_div

_NUMBER = np.dtype(np.int32)
_MOST_KNOWN = 64


class Cells:
    """All numbers start as 0."""

    def __init__(self) -> None:
        self._grain, self._numbers = 0, np.zeros(0, _NUMBER)
        self._known: dict[Region, list[NDArray[np.int32]]] = {}

    def fill(self, region: Region, number: int) -> None:
        for view in self._views(region):
            view[...] = number

    def raise_to(self, region: Region, number: int) -> None:
        for view in self._views(region):
            np.maximum(view, number, out=view)

    def highest(self, region: Region) -> int:
        return max((int(view.max()) for view in self._views(region)), default=0)

    def distinct(self, region: Region) -> list[int]:
        """In ascending order."""
        found: set[int] = set()
        for view in self._views(region):
            flat = view.ravel()
            found.update(flat[:1].tolist(), flat[1:][flat[1:] != flat[:-1]].tolist())
        return sorted(found)

    def _views(self, region: Region) -> list[NDArray[np.int32]]:
        if (views := self._known.get(region)) is None:
            numbers, views = self._numbers, self._new_views(region)
            if numbers is not self._numbers or len(self._known) >= _MOST_KNOWN:
                self._known.clear()
            self._known[region] = views
        return views

    def _new_views(self, region: Region) -> list[NDArray[np.int32]]:
        blocks, span = region.blocks()
        if not blocks:
            return []
        runs = [(region.base + x.offset, *_as_runs(x.shape, x.strides, region.dtype.size)) for x in blocks]
        grain = gcd(self._grain, *(edge for start, length, _, strides in runs for edge in (start, length, *strides)))
        if grain < self._grain:
            self._numbers = self._numbers.repeat(self._grain // grain)
        self._grain, needed = grain, ceil_div(max(region.base + span, region.memory.size), grain)
        if needed > len(self._numbers):
            self._numbers = np.pad(self._numbers, (0, max(needed - len(self._numbers), len(self._numbers))))
        return [
            np.ndarray(
                (*shape, length // grain),
                _NUMBER,
                self._numbers,
                start // grain * _NUMBER.itemsize,
                [stride // grain * _NUMBER.itemsize for stride in (*strides, grain)],
            )
            for start, length, shape, strides in runs
        ]


def may_overlap_itself(region: Region) -> bool:
    """False only if no two valid elements share a byte, as they can in a window with unusual strides."""
    return _may_overlap(region.axes, region.origin, region.valid, region.dtype.size)


@lru_cache(maxsize=4096)
def _may_overlap(grid: tuple[Axis, Axis], origin: Pair, valid: Pair, size: int) -> bool:
    reach, axes = size, []
    for (stride, block, jump), first, count in zip(grid, origin, valid, strict=True):
        axes += (
            [(stride, min(block, first + count)), (jump, ceil_div(first + count, block))]
            if block
            else [(stride, count)]
        )
    for stride, count in sorted(axes):
        if count > 1 and stride < reach:
            return True
        reach += (count - 1) * stride
    return False


@lru_cache(maxsize=4096)
def _as_runs(shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> tuple[int, list[int], list[int]]:
    """The same bytes as runs: their length, and the shape and strides of their starts."""
    outer: list[tuple[int, int]] = []
    length = size
    for stride, count in sorted(zip(strides, shape, strict=True)):
        if stride == length:
            length *= count
        elif count > 1:
            outer.insert(0, (count, stride))
    return length, [count for count, _ in outer], [stride for _, stride in outer]
