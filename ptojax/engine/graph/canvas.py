"""Reading and writing regions of a flat array, whose type is the unit. Addresses are static, so nothing is clamped."""

from functools import partial
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from ptojax.engine.graph.plan import View
from ptojax.isa.regions import Pair, ceil_div
from ptojax.numerics.bits import Value, corner, fit, rearrange, reinterpret
from ptojax.numerics.dtypes import DType

Valid: TypeAlias = tuple[Any, Any] | None


def extract(canvas: Value, view: View, unit: DType) -> Value:
    """The box of `view`. Elements outside its valid corner mean nothing."""
    if view.form == "columns":
        return rearrange(jnp.transpose, extract(canvas, _transposed(view), unit))
    take = _take_rows if view.form == "rows" else _take_scattered
    return reinterpret(rearrange(partial(take, view=view, unit=unit.size), canvas), view.dtype)


def deposit(canvas: Value, value: Value, view: View, unit: DType, valid: Valid) -> Value:
    """`canvas` with the valid corner of `value` written at `view`."""
    if view.form == "columns":
        return deposit(canvas, rearrange(jnp.transpose, value), _transposed(view), unit, valid and valid[::-1])
    put = _put_rows if view.form == "rows" else _put_scattered
    valid = valid and (valid[0], valid[1] * view.dtype.size // unit.size)
    return rearrange(partial(put, view=view, unit=unit.size, valid=valid), canvas, reinterpret(value, unit))


def _transposed(view: View) -> View:
    return view._replace(axes=view.axes[::-1], origin=view.origin[::-1], box=view.box[::-1], form="rows")


def _take_rows(canvas: Array, view: View, unit: int) -> Array:
    start, pitch, box = _in_units(view, unit)
    rows = max(min(box[0], ceil_div(len(canvas) - start, pitch)), 0)
    shifts = range(0, box[1] if view.lines_overlap else 1, pitch)
    return fit(jnp.concatenate([_grid(canvas, start + shift, rows, pitch) for shift in shifts], axis=1), box)


def _put_rows(canvas: Array, value: Array, view: View, unit: int, valid: Valid) -> Array:
    start, pitch, box = _in_units(view, unit)
    if view.lines_overlap:
        return _put_scattered(canvas, value, view, unit, valid)
    # Where the canvas is itself a grid of this pitch, only the box is touched; otherwise whole rows are.
    first = 0 if len(canvas) % pitch == 0 and not view.wraps else start
    rows = ceil_div(len(canvas) - first, pitch)
    grid = _grid(canvas, first, min(rows, box[0]) if first else rows, pitch)
    top, left = divmod(start - first, pitch)
    old = grid[top : top + box[0], left : left + box[1]]
    new = value[: old.shape[0], : old.shape[1]]
    grid = _paste(grid, new if valid is None else jnp.where(corner(old.shape, *valid), new, old), top, left)
    return _paste(canvas, grid.reshape(-1)[: len(canvas) - first], first)


def _take_scattered(canvas: Array, view: View, unit: int) -> Array:
    return canvas.at[_positions(view, unit)].get(mode="fill", fill_value=0)


def _put_scattered(canvas: Array, value: Array, view: View, unit: int, valid: Valid) -> Array:
    positions = _positions(view, unit)
    if valid is not None:
        positions = jnp.where(corner(positions.shape, *valid), positions, len(canvas))
    return canvas.at[positions].set(value, mode="drop")


def _positions(view: View, unit: int) -> Array:
    """Where on the canvas each unit of the box lies."""
    rows, columns = (
        axis.offset(first + jnp.arange(count, dtype=jnp.int32))
        for axis, first, count in zip(view.axes, view.origin, view.box, strict=True)
    )
    columns = (columns[:, None] + jnp.arange(0, view.dtype.size, unit, dtype=jnp.int32)).ravel()
    positions: Array = (view.base + rows[:, None] + columns) // unit
    return positions


def _in_units(view: View, unit: int) -> tuple[int, int, Pair]:
    pitch, size = view.axes[0].stride, view.dtype.size
    start = view.base + view.origin[0] * pitch + view.origin[1] * size
    return start // unit, pitch // unit, (view.box[0], view.box[1] * size // unit)


def _grid(canvas: Array, start: int, rows: int, pitch: int) -> Array:
    return fit(canvas[None, start : start + rows * pitch], (1, rows * pitch)).reshape(rows, pitch)


def _paste(whole: Array, part: Array, *start: int) -> Array:
    return part if part.shape == whole.shape else lax.dynamic_update_slice(whole, part, start)
