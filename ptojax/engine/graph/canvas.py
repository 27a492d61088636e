"""Reading and writing regions of a flat array, whose type is the unit."""

from functools import partial
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from ptojax.engine.graph.indexed import gather, scatter
from ptojax.engine.graph.plan import View
from ptojax.isa.regions import Pair, ceil_div
from ptojax.numerics.bits import Value, corner, fit, rearrange, reinterpret, repeating
from ptojax.numerics.buffers import overwritten
from ptojax.numerics.dtypes import DType

Valid: TypeAlias = tuple[Any, Any] | None


def extract(canvas: Value, view: View, unit: DType) -> Value:
    """The box of `view`, or of each member if it has shifts or tiles. Only the valid corner means anything."""
    if view.form == "columns":
        return rearrange(jnp.matrix_transpose, extract(canvas, view.T, unit))
    if view.tiles:
        return rearrange(partial(_cut_up, tiles=view.tiles), extract(canvas, _together(view, view.tiles), unit))
    if view.form == "rows" and not view.shifts:
        return reinterpret(rearrange(partial(_take_rows, view=view, unit=unit.size), canvas), view.dtype)
    return reinterpret(repeating(partial(gather, view=view, unit=unit.size), canvas), view.dtype)


def deposit(canvas: Value, value: Value, view: View, unit: DType, valid: Valid) -> Value:
    """`canvas` with the valid corner of `value` written at `view`. With shifts or tiles, `value` is a batch."""
    if view.form == "columns":
        return deposit(canvas, rearrange(jnp.matrix_transpose, value), view.T, unit, valid and valid[::-1])
    if view.tiles:
        value, view = rearrange(partial(_joined, tiles=view.tiles), value), _together(view, view.tiles)
    put = _put_rows if view.form == "rows" and not view.shifts else scatter
    valid = valid and (valid[0], valid[1] * view.dtype.size // unit.size)
    return rearrange(partial(put, view=view, unit=unit.size, valid=valid), canvas, reinterpret(value, unit))


def stretch_of(canvas: Value, start: Any, length: int) -> Value:
    return rearrange(lambda x: lax.dynamic_slice(x, (start,), (length,), allow_negative_indices=False), canvas)


def with_stretch(canvas: Value, stretch: Value, start: Any) -> Value:
    return rearrange(partial(overwritten, start=(start,)), canvas, stretch)


def _together(view: View, tiles: Pair) -> View:
    return view._replace(box=(tiles[0] * view.box[0], tiles[1] * view.box[1]), tiles=None)


def _cut_up(x: Array, tiles: Pair) -> Array:
    height, width = x.shape[0] // tiles[0], x.shape[1] // tiles[1]
    return x.reshape(tiles[0], height, tiles[1], width).swapaxes(1, 2).reshape(-1, height, width)


def _joined(x: Array, tiles: Pair) -> Array:
    return x.reshape(*tiles, *x.shape[1:]).swapaxes(1, 2).reshape(tiles[0] * x.shape[1], -1)


def _take_rows(canvas: Array, view: View, unit: int) -> Array:
    start, pitch, box = _in_units(view, unit)
    rows = max(min(box[0], ceil_div(len(canvas) - start, pitch)), 0)
    return fit(_grid(canvas, start, rows, pitch), box)


def _put_rows(canvas: Array, value: Array, view: View, unit: int, valid: Valid) -> Array:
    start, pitch, box = _in_units(view, unit)
    # Where the canvas is itself a grid of this pitch, only the box is touched; otherwise whole rows are.
    first = 0 if len(canvas) % pitch == 0 and not view.wraps else start
    rows = ceil_div(len(canvas) - first, pitch)
    grid = _grid(canvas, first, min(rows, box[0]) if first else rows, pitch)
    top, left = divmod(start - first, pitch)
    old = grid[top : top + box[0], left : left + box[1]]
    new = value[: old.shape[0], : old.shape[1]]
    grid = overwritten(grid, new if valid is None else jnp.where(corner(old.shape, *valid), new, old), (top, left))
    return overwritten(canvas, grid.reshape(-1)[: len(canvas) - first], (first,))


def _in_units(view: View, unit: int) -> tuple[int, int, Pair]:
    pitch, size = view.axes[0].stride, view.dtype.size
    start = view.base + view.origin[0] * pitch + view.origin[1] * size
    return start // unit, pitch // unit, (view.box[0], view.box[1] * size // unit)


def _grid(canvas: Array, start: int, rows: int, pitch: int) -> Array:
    return fit(canvas[None, start : start + rows * pitch], (1, rows * pitch)).reshape(rows, pitch)
