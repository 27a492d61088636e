"""Reading and writing regions of a flat array, whose type is the unit."""

from functools import partial
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from ptojax.engine.graph.batches import repeating
from ptojax.engine.graph.indexed import gather, scatter
from ptojax.engine.graph.plan import View
from ptojax.isa.regions import Pair, ceil_div
from ptojax.numerics.bits import Value, corner, fit, rearrange, reinterpret
from ptojax.numerics.dtypes import DType

Valid: TypeAlias = tuple[Any, Any] | None


def extract(canvas: Value, view: View, unit: DType) -> Value:
    """The box of `view`, or of each member if it has shifts. Elements outside the valid corner mean nothing."""
    if view.form == "columns":
        return rearrange(_transposed, extract(canvas, view.T, unit))
    if view.form == "rows" and not view.shifts:
        return reinterpret(rearrange(partial(_take_rows, view=view, unit=unit.size), canvas), view.dtype)
    return reinterpret(repeating(partial(gather, view=view, unit=unit.size), canvas), view.dtype)


def deposit(canvas: Value, value: Value, view: View, unit: DType, valid: Valid) -> Value:
    """`canvas` with the valid corner of `value` written at `view`. If that has shifts, `value` is a batch."""
    if view.form == "columns":
        return deposit(canvas, rearrange(_transposed, value), view.T, unit, valid and valid[::-1])
    put = _put_rows if view.form == "rows" and not view.shifts else scatter
    valid = valid and (valid[0], valid[1] * view.dtype.size // unit.size)
    return rearrange(partial(put, view=view, unit=unit.size, valid=valid), canvas, reinterpret(value, unit))


def _transposed(x: Array) -> Array:
    return x.mT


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
    grid = _paste(grid, new if valid is None else jnp.where(corner(old.shape, *valid), new, old), top, left)
    return _paste(canvas, grid.reshape(-1)[: len(canvas) - first], first)


def _in_units(view: View, unit: int) -> tuple[int, int, Pair]:
    pitch, size = view.axes[0].stride, view.dtype.size
    start = view.base + view.origin[0] * pitch + view.origin[1] * size
    return start // unit, pitch // unit, (view.box[0], view.box[1] * size // unit)


def _grid(canvas: Array, start: int, rows: int, pitch: int) -> Array:
    return fit(canvas[None, start : start + rows * pitch], (1, rows * pitch)).reshape(rows, pitch)


def _paste(whole: Array, part: Array, *start: int) -> Array:
    return part if part.shape == whole.shape else lax.dynamic_update_slice(whole, part, start)
