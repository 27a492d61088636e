"""Reading and writing strided regions of a flat array, with static slices only, so that nothing can be clamped."""

from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from ptojax.engine.graph.plan import View
from ptojax.isa.operands import Pair, ceil_div

Valid: TypeAlias = tuple[Any, Any] | None


def corner(shape: tuple[int, ...], valid: tuple[Any, Any]) -> Array:
    return jnp.logical_and(jnp.arange(shape[0])[:, None] < valid[0], jnp.arange(shape[1]) < valid[1])


def fit(rows: Array, box: Pair) -> Array:
    """Cut or pad to `box`."""
    padding = [(0, want - have, 0) for have, want in zip(rows.shape, box, strict=True)]
    return rows if rows.shape == box else lax.pad(rows, jnp.zeros((), rows.dtype), padding)


def extract(canvas: Array, view: View, unit: int) -> Array:
    """The box of `view`, in the canvas's type, of `unit` bytes. Elements outside its valid corner mean nothing."""
    start, pitch, box = _in_units(view, unit)
    rows = min(box[0], ceil_div(len(canvas) - start, pitch))
    shifts = range(0, box[1] if view.rows_overlap else 1, pitch)
    return fit(jnp.concatenate([_grid(canvas, start + shift, rows, pitch) for shift in shifts], axis=1), box)


def deposit(canvas: Array, value: Array, view: View, unit: int, valid: Valid) -> Array:
    """`canvas` with the valid corner of `value` written at `view`. `valid` counts elements of the canvas's type."""
    start, pitch, box = _in_units(view, unit)
    # Where the canvas is itself a grid of this pitch, only the box is touched; otherwise whole rows are.
    first = 0 if len(canvas) % pitch == 0 and not view.wraps else start
    rows = ceil_div(len(canvas) - first, pitch)
    grid = _grid(canvas, first, min(rows, box[0]) if first else rows, pitch)
    top, left = divmod(start - first, pitch)
    old = grid[top : top + box[0], left : left + box[1]]
    new = value[: old.shape[0], : old.shape[1]]
    grid = _paste(grid, new if valid is None else jnp.where(corner(old.shape, valid), new, old), top, left)
    return _paste(canvas, grid.reshape(-1)[: len(canvas) - first], first)


def _in_units(view: View, unit: int) -> tuple[int, int, Pair]:
    return view.start // unit, view.pitch // unit, (view.box[0], view.box[1] * view.dtype.size // unit)


def _grid(canvas: Array, start: int, rows: int, pitch: int) -> Array:
    return fit(canvas[None, start : start + rows * pitch], (1, rows * pitch)).reshape(rows, pitch)


def _paste(whole: Array, part: Array, *start: int) -> Array:
    return part if part.shape == whole.shape else lax.dynamic_update_slice(whole, part, start)
