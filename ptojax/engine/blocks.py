"""A region as strided NumPy views, worked out once and then laid over any bytes at any address."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.regions import Axis, Memory, Pair, Region
from ptojax.numerics.dtypes import DType


class Block(NamedTuple):
    where: tuple[slice, slice]
    """In the valid corner."""
    shape: tuple[int, ...]
    offset: int
    """Bytes from the region's base."""
    strides: tuple[int, ...]

    def over(self, memory: NDArray[np.uint8], base: int, word: np.dtype[Any]) -> NDArray[Any]:
        return np.ndarray(self.shape, word, memory, base + self.offset, self.strides)


def blocks_of(region: Region) -> tuple[tuple[Block, ...], int]:
    """The rectangles of the valid corner, and the bytes from the region's base to their end."""
    return _blocks(region.dtype, region.axes, region.valid, region.origin)


@lru_cache(maxsize=4096)
def _blocks(dtype: DType, axes: tuple[Axis, Axis], valid: Pair, origin: Pair) -> tuple[tuple[Block, ...], int]:
    region = Region(Memory(""), 0, dtype, axes, valid, valid, origin)
    blocks = (
        Block(where, view.shape, region.address(where[0].start, where[1].start), view.strides)
        for where, view in region.views(np.empty(region.end, np.uint8))  # never touched, so it takes no memory
    )
    return tuple(blocks), region.end
