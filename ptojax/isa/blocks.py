"""A region as strided NumPy views, worked out once and then laid over any bytes at any address."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.regions import Axis, Pair, Region


class Block(NamedTuple):
    """A rectangle of a region whose elements are evenly spaced along (row block, row, column block, column)."""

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
    return cut_into_blocks(region.axes, region.origin, region.valid, region.dtype.size)


@lru_cache(maxsize=4096)
def cut_into_blocks(axes: tuple[Axis, Axis], origin: Pair, valid: Pair, size: int) -> tuple[tuple[Block, ...], int]:
    (down, across), blocks = axes, []
    strides = down.jump, down.stride, across.jump, across.stride
    end = down.offset(origin[0]) + across.offset(origin[1])
    for top, row_blocks, rows in down.runs(origin[0], valid[0]):
        for left, column_blocks, columns in across.runs(origin[1], valid[1]):
            where = slice(top, top + row_blocks * rows), slice(left, left + column_blocks * columns)
            shape = row_blocks, rows, column_blocks, columns
            offset = down.offset(origin[0] + top) + across.offset(origin[1] + left)
            blocks.append(Block(where, shape, offset, strides))
            end = max(end, offset + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True)) + size)
    return tuple(blocks), end
