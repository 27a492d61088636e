"""How a window of a global tensor lines up with a tile: as a matrix, or already cut into fractals."""

from collections.abc import Iterator
from math import prod

import numpy as np

from ptojax.errors import dims
from ptojax.isa.operands import TRANSPOSED, TileRef, Window
from ptojax.isa.regions import Axis, Region, ceil_div
from ptojax.targets import FRACTAL_ROWS

_Axes = list[tuple[int, int]]
"""A count and a stride for each."""


def _as_matrix(window: Window, tile: TileRef) -> _Axes:
    """Two axes or more, with the last two in the order in which `tile` is stored."""
    axes = list(zip(window.shape, window.strides, strict=True)) or [(1, window.dtype.size)]
    if len(axes) == 1:
        axes.insert(0, (1, 0))
        if tile.layout in TRANSPOSED and tile.valid[1] == 1:
            return axes
    return [*axes[:-2], axes[-1], axes[-2]] if tile.layout in TRANSPOSED else axes


def is_matrix(window: Window, tile: TileRef) -> bool:
    """Whether the window has the tile's valid shape, its leading axes counting as stored rows."""
    *rows, (columns, _) = _as_matrix(window, tile)
    return (prod(count for count, _ in rows), columns) == tile.stored(tile.valid)


def _merged(axes: _Axes) -> _Axes:
    """The same elements on as few axes as possible, but one at least."""
    merged: _Axes = []
    for count, stride in reversed([axis for axis in axes if axis[0] != 1]):
        if merged and stride == prod(merged[0]):
            merged[0] = count * merged[0][0], merged[0][1]
        else:
            merged.insert(0, (count, stride))
    return merged or [(1, 0)]


def _as_fractals(window: Window, tile: TileRef) -> tuple[Axis, Axis] | None:
    """The stored rows and columns of a window whose axes are the tile's blocks, if they are."""
    axes, (rows, columns) = list(zip(window.shape, window.strides, strict=True)), tile.stored(tile.valid)
    if not tile.block or len(axes) < 3 or axes[-1][1] != window.dtype.size:
        return None
    block = axes[-1][0]
    if len(axes) > 3 and axes[-2][0] == FRACTAL_ROWS:
        outer, inner, (_, row_stride) = _merged(axes[:-3]), axes[-3], axes[-2]
        down, across = (inner, outer[0]) if tile.layout in ("nz", "zn") else (outer[0], inner)
        if len(outer) == 1 and (down[0], across[0]) == (ceil_div(rows, FRACTAL_ROWS), ceil_div(columns, block)):
            return Axis(row_stride, FRACTAL_ROWS, down[1]), Axis(window.dtype.size, block, across[1])
    # Scales come in pairs: (M, K/64, 2) on the left and (K/64, N, 2) on the right.
    down, across = (axes[-3], axes[-2]) if tile.layout == "zz" else (axes[-2], axes[-3])
    if block == tile.block and prod(window.shape[:-3]) == 1 and (down[0], across[0] * block) == (rows, columns):
        return Axis(down[1]), Axis(window.dtype.size, block, across[1])
    return None


def misfit(window: Window, tile: TileRef, window_name: str, tile_name: str) -> str | None:
    if is_matrix(window, tile) or _as_fractals(window, tile):
        return None
    if tile.image:
        wanted = f"{dims(tile.image.shape)}, as NC1HWC0; converting from NCHW or NHWC is not supported"
        return f"{window_name} is {dims(window.shape)} but {tile_name} is {wanted}"
    packed = f", {dims(tile.packed(tile.valid))} in bytes" if tile.dtype.bits == 4 else ""
    return f"{window_name} is {dims(window.shape)} but the valid shape of {tile_name} is {dims(tile.valid)}{packed}"


def contiguous_lines(window: Window, tile: TileRef) -> set[str]:
    """Of a matrix: whether its stored rows are contiguous ("along"), its stored columns ("across"), or both."""
    *rows, columns = _as_matrix(window, tile)
    lines = {"along": columns, "across": _merged(rows)[-1]}
    return {name for name, (count, stride) in lines.items() if count <= 1 or stride == window.dtype.size}


def transfers(window: Window, tile: TileRef) -> Iterator[tuple[Region, Region]]:
    """Matching regions of the window and the tile: one pair for each run of evenly spaced rows."""
    is_transposed = tile.layout in TRANSPOSED
    for outside, inside in _stored_transfers(window, tile, tile.region().T if is_transposed else tile.region()):
        yield (outside.T, inside.T) if is_transposed else (outside, inside)


def _stored_transfers(window: Window, tile: TileRef, whole: Region) -> Iterator[tuple[Region, Region]]:
    if not is_matrix(window, tile):
        axes = _as_fractals(window, tile)
        assert axes
        yield Region(window.memory, window.start, window.dtype, axes, whole.box, whole.valid), whole
        return
    *leading, (columns, step) = _as_matrix(window, tile)
    *outer, (rows, pitch) = _merged(leading)
    step = step if columns > 1 else window.dtype.size
    axes = Axis(pitch if rows > 1 else leading[-1][1] or window.memory.size), Axis(step)
    for run, index in enumerate(np.ndindex(*(count for count, _ in outer))):
        inside = whole.part(run * rows, 0, (rows, columns), (rows, columns)) if outer else whole
        start = window.start + sum(i * stride for i, (_, stride) in zip(index, outer, strict=True))
        yield Region(window.memory, start, window.dtype, axes, inside.box, inside.valid), inside
