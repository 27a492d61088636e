"""Evenly spaced windows of a buffer, read and replaced all at once by slicing and reshaping."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from ptojax.numerics.bits import fit


class _Level(NamedTuple):
    stride: int
    axis: int
    rows: int


class Lattice(NamedTuple):
    """Windows of `width` elements, of which no two overlap. Each level lies within one stride of the level before."""

    first: int
    width: int
    levels: tuple[_Level, ...]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, starts: NDArray[np.int32], width: int) -> Self | None:
        """The windows that begin at `starts`, if they form a lattice."""
        levels, extent = [], width
        for axis, count in enumerate(starts.shape):
            strides = set(np.diff(starts, axis=axis).ravel().tolist())
            if len(strides) > 1:
                return None
            levels += [_Level(stride, axis, count) for stride in strides]
        for stride, _, count in sorted(levels):
            if stride < extent:
                return None
            extent += stride * (count - 1)
        return cls(int(starts.flat[0]), width, tuple(sorted(levels, reverse=True)), starts.shape)

    def read(self, buffer: Array) -> Array:
        """An array with the axes of the starts, and one more along each window."""
        first = self.first
        for level in self.levels:
            start, buffer = _rows(buffer, first, level)
            first -= start
        windows = lax.slice_in_dim(buffer, first, first + self.width, axis=-1)
        return windows.transpose(*np.argsort(self._axes), -1).reshape(*self.shape, self.width)

    def replaced(self, buffer: Array, windows: Array) -> Array:
        """It joins slices, which unlike an update in place is safe whatever `windows` is computed from."""
        windows = windows.reshape(*(self.shape[axis] for axis in sorted(self._axes)), self.width)
        windows = windows.transpose(*np.argsort(np.argsort(self._axes)), -1)

        def within(line: Array, first: int, levels: tuple[_Level, ...]) -> Array:
            if not levels:
                return _spliced(line, windows, first)
            start, rows = _rows(line, first, levels[0])
            return _spliced(line, within(rows, first - start, levels[1:]).reshape(*line.shape[:-1], -1), start)

        return within(buffer, self.first, self.levels)

    @property
    def _axes(self) -> list[int]:
        return [level.axis for level in self.levels]


def _rows(line: Array, first: int, level: _Level) -> tuple[int, Array]:
    """A stretch of the last axis that holds the level's windows, one in each row, and where it starts."""
    *outer, length = line.shape
    size = level.rows * level.stride
    start = min(first, max(length - size, 0))
    stretch = fit(lax.slice_in_dim(line, start, min(start + size, length), axis=-1), (*outer, size))
    return start, stretch.reshape(*outer, level.rows, level.stride)


def _spliced(line: Array, part: Array, start: int) -> Array:
    """`line`, with as much of `part` as fits at `start` of its last axis."""
    length = line.shape[-1]
    stop = min(start + part.shape[-1], length)
    pieces = (line, 0, start), (part, 0, stop - start), (line, stop, length)
    return jnp.concatenate([lax.slice_in_dim(x, low, high, axis=-1) for x, low, high in pieces if low < high], axis=-1)
