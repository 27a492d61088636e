"""How a window of a global tensor lines up with a tile: as a matrix, or already cut into fractals."""

from collections.abc import Iterator
from itertools import groupby, product
from math import prod

import numpy as np

from ptojax.errors import dims
from ptojax.isa.operands import TRANSPOSED, Scalar, TileRef, Window
from ptojax.isa.regions import Axis, Region, ceil_div
from ptojax.isa.steps import Step, copy, spoil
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


def row_axes(window: Window, tile: TileRef) -> _Axes:
    """Of a matrix: the axes along which the tile's stored rows follow each other."""
    return _as_matrix(window, tile)[:-1]


def is_matrix(window: Window, tile: TileRef) -> bool:
    """Whether the window has the tile's valid shape, its leading axes counting as stored rows."""
    *rows, (columns, _) = _as_matrix(window, tile)
    fits = (prod(count for count, _ in rows), columns) == tile.stored(tile.valid)
    return fits and not (tile.layout in TRANSPOSED and _as_fractals(window, tile))  # square ones fit both ways


def merged_axes(axes: _Axes) -> _Axes:
    """The same elements on as few axes as possible, but one at least."""
    merged: _Axes = []
    for count, stride in reversed([axis for axis in axes if axis[0] != 1]):
        if merged and stride == prod(merged[0]):
            merged[0] = count * merged[0][0], merged[0][1]
        else:
            merged.insert(0, (count, stride))
    return merged or [(1, 0)]


def _as_fractals(window: Window, tile: TileRef) -> tuple[_Axes, _Axes] | None:
    """The axes of the stored rows and those of the stored columns, if the window's axes are the tile's blocks."""
    axes, (rows, columns) = list(zip(window.shape, window.strides, strict=True)), tile.stored(tile.valid)
    if not tile.block or len(axes) < 3 or axes[-1][1] != window.dtype.size or not axes[-1][0]:
        return None
    block, is_by_columns = axes[-1][0], tile.layout in ("nz", "zn")
    if len(axes) > 3 and axes[-2][0] == FRACTAL_ROWS:
        down, across = ([axes[-3]], axes[:-3]) if is_by_columns else (axes[:-3], [axes[-3]])
        if (_count(down), _count(across)) == (ceil_div(rows, FRACTAL_ROWS), ceil_div(columns, block)):
            return [*merged_axes(down), axes[-2]], [*merged_axes(across), axes[-1]]
    # Or the rows are not in sixteens: (C1, rows, C0), or scales in pairs, which on the left are (M, K/64, 2).
    down, across = (axes[:-2], [axes[-2]]) if tile.layout == "zz" else ([axes[-2]], axes[:-2])
    is_block = block == tile.block or tile.memory.space == "acc"
    if is_block and (_count(down), _count(across)) == (rows, ceil_div(columns, block)):
        return merged_axes(down), [*merged_axes(across), axes[-1]]
    return None


def _count(axes: _Axes) -> int:
    return prod(count for count, _ in axes)


def _runs(axes: _Axes, total: int) -> Iterator[tuple[int, int, int, Axis]]:
    """Parts of `total` elements that one `Axis` describes: the first, how many, the offset in bytes, and the axis."""
    if len(axes) == 1:
        yield 0, total, 0, Axis(axes[0][1])
        return
    *outer, (blocks, jump), (block, stride) = axes
    for run, index in enumerate(np.ndindex(*(count for count, _ in outer))):
        first, offset = run * blocks * block, sum(i * step for i, (_, step) in zip(index, outer, strict=True))
        yield first, min(blocks * block, total - first), offset, Axis(stride, block, jump)


def fractal_region(window: Window, tile: TileRef) -> Region | None:
    """All of a window that is cut into fractals of the kind that the nz tile has, if its columns are evenly spaced."""
    if len(window.shape) < 4 or window.shape[-2:] != (FRACTAL_ROWS, tile.block):
        return None
    valid = window.shape[-3] * FRACTAL_ROWS, prod(window.shape[:-3]) * tile.block
    fractals = _as_fractals(window, tile._replace(valid=valid))
    if not fractals or len(fractals[1]) > 2:
        return None
    down, across = (next(_runs(axes, total))[-1] for axes, total in zip(fractals, valid, strict=True))
    return Region(window.memory, window.start, window.dtype, (down, across), valid, valid)


def matrices(window: Window) -> Iterator[Region]:
    """All of a window, with its leading axes as rows: a region for each run of evenly spaced ones."""
    *leading, (columns, step) = [*zip(window.shape, window.strides, strict=True)] or [(1, 0)]
    *outer, (rows, pitch) = merged_axes(leading)
    step = step if columns > 1 else window.dtype.size
    axes = Axis(pitch if rows > 1 else max(columns, 1) * step), Axis(step)
    for index in np.ndindex(*(count for count, _ in outer)):
        start = window.start + sum(i * stride for i, (_, stride) in zip(index, outer, strict=True))
        yield Region(window.memory, start, window.dtype, axes, (rows, columns), (rows, columns))


def misfit(window: Window, tile: TileRef, window_name: str, tile_name: str) -> str | None:
    if is_matrix(window, tile) or _as_fractals(window, tile):
        return None
    if tile.image:
        wanted = f"{dims(tile.image.shape)}, as {tile.image.format}; to convert, give the format of {window_name}"
        return f"{window_name} is {dims(window.shape)} but {tile_name} is {wanted}"
    packed = f", {dims(tile.packed(tile.valid))} in bytes" if tile.dtype.bits == 4 else ""
    return f"{window_name} is {dims(window.shape)} but the valid shape of {tile_name} is {dims(tile.valid)}{packed}"


def contiguous_lines(window: Window, tile: TileRef) -> set[str]:
    """Of a matrix: whether its stored rows are contiguous ("along"), its stored columns ("across"), or both."""
    *rows, columns = _as_matrix(window, tile)
    lines = {"along": columns, "across": merged_axes(rows)[-1]}
    return {name for name, (count, stride) in lines.items() if count <= 1 or stride == window.dtype.size}


def transfers(window: Window, tile: TileRef) -> Iterator[tuple[Region, Region]]:
    """Matching regions of the window and the tile: one pair for each run of evenly spaced rows."""
    is_transposed = tile.layout in TRANSPOSED
    for outside, inside in _stored_transfers(window, tile, tile.region().T if is_transposed else tile.region()):
        pair = (outside.T, inside.T) if is_transposed else (outside, inside)
        yield from within_array(*pair) if window.slack else [pair]


def beyond_array(window: Window, region: Region) -> Step:
    """Fills all that is loaded from a window with slack, before the part that lies inside is copied."""
    return spoil(region) if window.present else copy(Scalar(region.dtype, np.zeros((), region.dtype.numpy)), region)


def within_array(outside: Region, inside: Region) -> Iterator[tuple[Region, Region]]:
    """The parts of both for which `outside` has not left its array: runs of rows that are cut off equally."""
    down, across = (axis.offset(np.arange(count)) for axis, count in zip(outside.axes, outside.valid, strict=True))
    top, room = 0, outside.memory.size - outside.base - outside.dtype.size - down
    for columns, run in groupby(np.searchsorted(np.maximum.accumulate(across), room, "right").tolist()):
        sizes = len(list(run)), columns
        if columns:
            yield outside.part(top, 0, sizes, sizes), inside.part(top, 0, sizes, sizes)
        top += sizes[0]


def _stored_transfers(window: Window, tile: TileRef, whole: Region) -> Iterator[tuple[Region, Region]]:
    if not is_matrix(window, tile):
        fractals = _as_fractals(window, tile)
        assert fractals
        parts = list(product(*map(_runs, fractals, whole.valid)))
        for (top, rows, above, down), (left, columns, before, across) in parts:
            inside = whole.part(top, left, (rows, columns), (rows, columns)) if len(parts) > 1 else whole
            start = window.start + above + before
            yield Region(window.memory, start, window.dtype, (down, across), inside.box, inside.valid), inside
        return
    *leading, (columns, step) = _as_matrix(window, tile)
    *outer, (rows, pitch) = merged_axes(leading)
    step = step if columns > 1 else window.dtype.size
    axes = Axis(pitch if rows > 1 else leading[-1][1] or window.memory.size), Axis(step)
    for run, index in enumerate(np.ndindex(*(count for count, _ in outer))):
        inside = whole.part(run * rows, 0, (rows, columns), (rows, columns)) if outer else whole
        start = window.start + sum(i * stride for i, (_, stride) in zip(index, outer, strict=True))
        yield Region(window.memory, start, window.dtype, axes, inside.box, inside.valid), inside
