"""What instructions act on: tiles, windows of global tensors, and scalars."""

import struct
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from math import prod
from typing import Any, Literal, NamedTuple, TypeAlias

from ptojax.isa.regions import GLOBAL, Axis, Memory, Pair, Region, ceil_div, round_up
from ptojax.numerics.dtypes import DType
from ptojax.targets import FRACTAL_ROWS

Layout: TypeAlias = Literal["row_major", "col_major", "nz", "zn", "zz", "nn"]
Pad: TypeAlias = Literal["zero", "max", "min"] | int | float
TRANSPOSED: dict[Layout, Layout] = {"col_major": "row_major", "zn": "nz", "nn": "zz"}
"""The layouts that store a tile as another layout would store its transpose."""


class ExactFloat(float):
    """A float that may be part of a key, as it equals only the same bits: -0.0 is not 0.0, and a NaN is itself."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, float) and struct.pack("d", self) == struct.pack("d", other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(struct.pack("d", self))


class Format(StrEnum):
    """How feature maps or filters are stored. The letters are the axes: C channels are C1 blocks of C0."""

    NC1HWC0 = "NC1HWC0"
    NDC1HWC0 = "NDC1HWC0"
    GNC1HWC0 = "GNC1HWC0"
    NCHW = "NCHW"
    GNCHW = "GNCHW"
    NHWC = "NHWC"
    NCDHW = "NCDHW"
    FRACTAL_Z = "FRACTAL_Z"
    """(C1, H, W, N, C0), or (C1 H W, N / 16, 16, C0)."""
    FRACTAL_Z_3D = "FRACTAL_Z_3D"


class Image(NamedTuple):
    """Feature maps or filters, and how a filter walks over a map."""

    shape: tuple[int, ...]
    filter: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: tuple[int, ...] = (0, 0, 0, 0)
    """Left, right, top, bottom."""
    pad_value: Pad = "zero"
    format: Format = Format.NC1HWC0

    @property
    def filters(self) -> int:
        """The N of a fractal format."""
        return self.shape[1] * self.shape[2] if len(self.shape) == 4 else self.shape[-2]


class TileRef(NamedTuple):
    """A tile as one instruction sees it."""

    name: str
    memory: Memory
    start: int
    dtype: DType
    shape: Pair
    layout: Layout
    valid: Pair
    block: int = 0
    """In a fractal layout, how many stored elements are contiguous."""
    pad: Pad | None = None
    parent_end: int | None = None
    """Set on a sub-view, which owns only its valid region."""
    image: Image | None = None
    compact: int = 0
    """The vendor's `CompactMode`. Unless it is 0, a chip lays the tile out by its valid shape."""

    def stored(self, pair: Pair) -> Pair:
        """Rows and columns in the order of storage, outer first. Two 4-bit elements count as one."""
        outer, inner = pair[::-1] if self.layout in TRANSPOSED else pair
        return outer, ceil_div(inner, 2) if self.dtype.bits == 4 else inner

    def packed(self, pair: Pair) -> Pair:
        """Rows and columns, with two 4-bit elements counting as one."""
        return self.stored(pair)[:: -1 if self.layout in TRANSPOSED else 1] if self.dtype.bits == 4 else pair  # type: ignore[return-value]

    def holds(self, valid: Pair) -> bool:
        return 0 <= valid[0] <= self.shape[0] and 0 <= valid[1] <= self.shape[1]

    @property
    def pitch(self) -> int:
        """The bytes of a stored row."""
        return self.stored(self.shape)[1] * self.dtype.size

    @property
    def size(self) -> int:
        rows, columns = self.stored(self.shape)
        if rows > 1 and self.layout in ("zz", "nn"):
            rows = round_up(rows, FRACTAL_ROWS)
        return rows * columns * self.dtype.size

    def region(self, box: Pair | None = None, valid: Pair | None = None) -> Region:
        """The valid region, unless other sizes are given."""
        axes = _axes(self.layout, self.stored(self.shape), self.dtype.size, self.block)
        box, valid = self.packed(box or self.shape), self.packed(valid or self.valid)
        return Region(self.memory, self.start, self.dtype, axes, box, valid)

    def part(self, row: int, column: int, box: Pair, valid: Pair) -> Region:
        return self.region(box, valid)._replace(origin=self.packed((row, column)))

    def rows_of(self, dtype: DType, box: Pair, valid: Pair) -> Region:
        """The stored rows, taken as another type."""
        return Region.rows(self.memory, self.start, dtype, self.pitch, box, valid)

    @property
    def footprint(self) -> Region:
        """The bytes that the tile owns, padding included."""
        return self.region(valid=self.shape if self.parent_end is None else self.valid)

    def offset_of(self, row: int, column: int) -> int:
        return self.region().address(*self.packed((row, column))) - self.start


@lru_cache(maxsize=4096)
def _axes(layout: Layout, stored: Pair, size: int, block: int) -> tuple[Axis, Axis]:
    if layout in TRANSPOSED:
        outer, inner = _axes(TRANSPOSED[layout], stored, size, block)
        return inner, outer
    (rows, columns), run = stored, block * size
    if layout == "row_major" or rows == 1:
        return Axis(columns * size), Axis(size)
    if layout == "nz":
        return Axis(run), Axis(size, block, rows * run)
    return Axis(run, FRACTAL_ROWS, FRACTAL_ROWS * columns * size), Axis(size, block, FRACTAL_ROWS * run)


class OutsideView(str):
    """How a window leaves a shape that the kernel chose, rather than that of its array."""


class PastTheEnd(str):
    """How a window leaves the shape of its array, where that is only at the ends of axes."""

    inside: dict[Pair, int] | None = None
    """By the size and stride of each of the window's axes, how much of it stays inside. None if nothing does."""


class Window(NamedTuple):
    """Part of a global tensor. `start` and `strides` are in bytes."""

    memory: Memory
    start: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    outside: str | None = None
    """How the window leaves its tensor, if it does."""
    slack: int = 0
    """So many bytes after its array may be used. They read as zeros, and what is written there is lost."""
    present: Pair | None = None
    """Set where a load may leave its tensor: the rows and columns that it has there. The rest counts as unwritten."""

    @property
    def end(self) -> int:
        return self.start + _span(self.shape, self.strides, self.dtype.size)

    @property
    def overrun(self) -> str | None:
        """How it leaves the array behind it. Only a tensor made from a pointer can, while staying within its shape."""
        end = self.end
        if 0 <= self.start < end <= self.memory.size + self.slack or self.memory.space != GLOBAL or not all(self.shape):
            return None
        return f"bytes {self.start} to {end} of {self.memory.owner}, which has {self.memory.size}"

    @property
    def is_past_the_end(self) -> bool:
        """Whether it leaves its tensor, but nowhere before the start."""
        return self.start >= 0 and (isinstance(self.outside, PastTheEnd) or bool(self.overrun))

    @classmethod
    def dense(cls, memory: Memory, start: int, dtype: DType, shape: tuple[int, ...]) -> "Window":
        strides = tuple(dtype.size * prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return cls(memory, start, dtype, shape, strides)

    @property
    def valid(self) -> Pair:
        """As a matrix, whose rows are all the leading axes together."""
        return prod(self.shape[:-1]), prod(self.shape[-1:])

    @property
    def pitch(self) -> int | None:
        """The bytes from one such row to the next, if that is the same for all."""
        axes = [axis for axis in zip(self.shape[:-1], self.strides, strict=False) if axis[0] != 1]
        is_even = all(outer[1] == inner[0] * inner[1] for outer, inner in zip(axes, axes[1:], strict=False))  # noqa: RUF007
        return None if not is_even else axes[-1][1] if axes else max(self.valid[1], 1) * self.dtype.size

    def region(self, box: Pair | None = None, valid: Pair | None = None) -> Region:
        """Its rows must be contiguous and evenly spaced."""
        assert self.pitch is not None
        return Region.rows(self.memory, self.start, self.dtype, self.pitch, box or self.valid, valid or self.valid)


@lru_cache(maxsize=4096)
def _span(shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> int:
    return size + sum((count - 1) * stride for count, stride in zip(shape, strides, strict=True)) if all(shape) else 0


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number of one element type, or a few: an array, which JAX may be tracing."""

    dtype: DType
    value: Any
