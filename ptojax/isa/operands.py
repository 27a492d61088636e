"""Private. What instructions act on: tiles, windows of global tensors and scalars, and the bytes behind them."""

from dataclasses import dataclass
from math import prod
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ptojax.numerics.dtypes import DType

Pair: TypeAlias = tuple[int, int]
Layout: TypeAlias = Literal["row_major", "col_major"]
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


class Region(NamedTuple):
    """Rows of elements in a memory. Only the `valid` corner is touched; `box` is the shape that compiled code sees."""

    memory: Memory
    start: int
    dtype: DType
    pitch: int
    """Bytes from one row to the next."""
    box: Pair
    valid: Pair

    @property
    def row_bytes(self) -> int:
        return self.valid[1] * self.dtype.size

    @property
    def end(self) -> int:
        return self.start + (self.valid[0] - 1) * self.pitch + self.row_bytes if all(self.valid) else self.start

    def columns(self, first: int, stop: int) -> "Region":
        valid = (self.valid[0], max(min(self.valid[1], stop) - first, 0))
        return self._replace(start=self.start + first * self.dtype.size, box=(self.box[0], stop - first), valid=valid)

    def overlaps(self, other: "Region") -> bool:
        if self.memory != other.memory or max(self.start, other.start) >= min(self.end, other.end):
            return False
        starts = self.start + self.pitch * np.arange(self.valid[0])
        # For each of our rows, the first of theirs that ends after it starts.
        rows = np.maximum((starts - other.start - other.row_bytes) // other.pitch + 1, 0)
        return bool(np.any((rows < other.valid[0]) & (other.start + rows * other.pitch < starts + self.row_bytes)))


class TileRef(NamedTuple):
    """A tile as one instruction sees it."""

    name: str
    memory: Memory
    start: int
    dtype: DType
    shape: Pair
    layout: Layout
    valid: Pair
    parent_end: int | None = None
    """Set on a sub-view, which owns only its valid region."""

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1] * self.dtype.size

    @property
    def pitch(self) -> int:
        return self.stored(self.shape)[1] * self.dtype.size

    def stored(self, pair: Pair) -> Pair:
        """Rows and columns in the order of storage, outer first."""
        return pair if self.layout == "row_major" else (pair[1], pair[0])

    def region(self, box: Pair | None = None, valid: Pair | None = None, dtype: DType | None = None) -> Region:
        """The valid region, unless other sizes are given, in the order of storage."""
        box, valid = box or self.stored(self.shape), valid or self.stored(self.valid)
        return Region(self.memory, self.start, dtype or self.dtype, self.pitch, box, valid)

    @property
    def footprint(self) -> Region:
        """The bytes that the tile owns, padding included."""
        return self.region(valid=self.stored(self.shape) if self.parent_end is None else self.stored(self.valid))

    def offset_of(self, row: int, column: int) -> int:
        outer, inner = self.stored((row, column))
        return outer * self.pitch + inner * self.dtype.size


class Window(NamedTuple):
    """Part of a global tensor. `start` and `strides` are in bytes."""

    memory: Memory
    start: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    outside: str | None = None
    """How the window leaves its tensor, if it does."""

    @property
    def overrun(self) -> str | None:
        """How it leaves the array behind it. Only a tensor made from a pointer can, while staying within its shape."""
        end = (
            self.start + self.dtype.size + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        )
        if self.memory.space != GLOBAL or not all(self.shape) or 0 <= self.start < end <= self.memory.size:
            return None
        return f"bytes {self.start} to {end} of {self.memory.owner}, which has {self.memory.size}"

    @classmethod
    def dense(cls, memory: Memory, start: int, dtype: DType, shape: tuple[int, ...]) -> "Window":
        strides = tuple(dtype.size * prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return cls(memory, start, dtype, shape, strides)


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number of one element type: a 0-d array, which JAX may be tracing."""

    dtype: DType
    value: Any
