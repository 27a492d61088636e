"""Which bytes of which memory an instruction touches."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.numerics.dtypes import UNSIGNED, DType

Pair: TypeAlias = tuple[int, int]
GLOBAL = "gm"


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, step: int) -> int:
    return ceil_div(a, step) * step


class Memory(NamedTuple):
    """One address space: a global tensor, a core's memory at one location, or the private bytes of an unplaced tile."""

    space: str
    core: int | None = None
    owner: str | None = None
    size: int = 0
    """The owner's bytes."""

    @property
    def is_private(self) -> bool:
        return self.owner is not None and self.space != GLOBAL


class Axis(NamedTuple):
    """Elements lie `stride` bytes apart. In a fractal layout they come in blocks, which start `jump` bytes apart."""

    stride: int
    block: int = 0
    jump: int = 0

    def offset(self, index: Any) -> Any:
        return index // self.block * self.jump + index % self.block * self.stride if self.block else index * self.stride

    def runs(self, first: int, count: int) -> Iterator[tuple[int, int, int]]:
        """Cuts a range into whole blocks and ragged ends: (elements before it, blocks, elements in each)."""
        head = min(-first % self.block, count) if self.block else count
        blocks, tail = divmod(count - head, self.block or 1)
        yield from (run for run in ((0, 1, head), (head, blocks, self.block), (count - tail, 1, tail)) if all(run[1:]))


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


class Region(NamedTuple):
    """A rectangle of a grid of elements. Only its `valid` corner is touched; compiled code sees all of `box`."""

    memory: Memory
    base: int
    """The byte at which the grid starts."""
    dtype: DType
    axes: tuple[Axis, Axis]
    box: Pair
    valid: Pair
    origin: Pair = (0, 0)
    """The rectangle's first row and column in the grid."""

    @classmethod
    def rows(cls, memory: Memory, start: int, dtype: DType, pitch: int, box: Pair, valid: Pair) -> "Region":
        return cls(memory, start, dtype, (Axis(pitch), Axis(dtype.size)), box, valid)

    @property
    def T(self) -> "Region":
        memory, base, dtype, axes, box, valid, origin = self
        return Region(memory, base, dtype, axes[::-1], box[::-1], valid[::-1], origin[::-1])

    @property
    def start(self) -> int:
        return self.address(0, 0)

    @property
    def end(self) -> int:
        rows, columns = self.valid
        return self.address(rows - 1, columns - 1) + self.dtype.size if rows and columns else self.start

    @property
    def is_row_major(self) -> bool:
        return not self.axes[0].block and self.axes[1] == (self.dtype.size, 0, 0)

    @property
    def inner_axis(self) -> int:
        """The axis along which neighbours share a byte, if the type has 4 bits."""
        return int(self.axes[1].stride <= self.axes[0].stride)

    def address(self, row: int, column: int) -> int:
        return int(self.base + self.axes[0].offset(self.origin[0] + row) + self.axes[1].offset(self.origin[1] + column))

    def part(self, row: int, column: int, box: Pair, valid: Pair) -> "Region":
        return self._replace(origin=(self.origin[0] + row, self.origin[1] + column), box=box, valid=valid)

    def columns(self, first: int, stop: int) -> "Region":
        valid = (self.valid[0], max(min(self.valid[1], stop) - first, 0))
        return self.part(0, first, (self.box[0], stop - first), valid)

    def blocks(self) -> tuple[tuple[Block, ...], int]:
        """The rectangles of the valid corner, and the bytes from the base to their end."""
        return cut_into_blocks(self.axes, self.origin, self.valid, self.dtype.size)

    def touched(self) -> NDArray[np.bool_]:
        """A flag for each byte from the start to the end."""
        flags, size = np.zeros(self.end - self.start, np.uint8), self.dtype.size
        for block in self.blocks()[0]:
            block.over(flags, self.base - self.start, UNSIGNED[size].numpy)[...] = int.from_bytes(b"\1" * size)
        return flags.view(bool)

    def overlaps(self, other: "Region") -> bool:
        if self.memory != other.memory:
            return False
        start, end = max(self.start, other.start), min(self.end, other.end)
        if start >= end:
            return False
        ours, theirs = (region.touched()[start - region.start : end - region.start] for region in (self, other))
        return bool(np.any(ours & theirs))
