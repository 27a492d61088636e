"""Reading and writing a canvas through indices: for fractals, and for the members of a group at once."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.engine.graph.plan import View
from ptojax.errors import PtoError
from ptojax.isa.regions import Axis, Pair
from ptojax.numerics.buffers import materialised

_MOST_INDEXED = 2**31 - 1
"""Indices have 32 bits."""


def gather(canvas: Array, view: View, unit: int) -> Array:
    box = view.box[0], view.box[1] * view.dtype.size // unit
    starts, run = _runs(canvas, view, unit, box)
    if run > 1 and view.form == "rows" and view.valid:  # a run that left the canvas would be moved back onto it
        canvas = jnp.pad(canvas, (0, run))
    numbers = lax.GatherDimensionNumbers((starts.ndim,), (), (0,))
    return lax.gather(canvas, starts[..., None], numbers, (run,), mode="clip").reshape(*starts.shape[:-2], *box)


def scatter(canvas: Array, value: Array, view: View, unit: int, valid: tuple[Any, Any] | None) -> Array:
    """`valid` counts units. The valid corners of a batch must be disjoint."""
    if valid is not None and all(isinstance(count, int) for count in valid):
        value, valid = value[..., : valid[0], : valid[1]], None
    rows, columns = value.shape[-2:]
    starts, run = _runs(canvas, view, unit, (rows, columns))
    if valid is not None:
        starts, run = (starts[..., None] + jnp.arange(run, dtype=jnp.int32)).reshape(value.shape), 1
        counts = [jnp.asarray(count)[..., None, None] for count in valid]
        starts = jnp.where(
            (jnp.arange(rows)[:, None] < counts[0]) & (jnp.arange(columns) < counts[1]), starts, len(canvas)
        )
    numbers = lax.ScatterDimensionNumbers((starts.ndim,), (), (0,))
    updates = materialised(value.reshape(*starts.shape, run))
    return lax.scatter(canvas, starts[..., None], updates, numbers, unique_indices=bool(view.shifts), mode="drop")


def _runs(canvas: Array, view: View, unit: int, shape: Pair) -> tuple[Array, int]:
    """Rows of so many units, as runs: their starts, by member (if there are shifts), row and run; and their length."""
    if len(canvas) > _MOST_INDEXED:
        raise PtoError(f"the graph engine cannot index a tensor of {len(canvas)} elements; use the step engine")
    (down, across), size = view.axes, view.dtype.size
    run = shape[1] if view.form == "rows" else size // unit
    rows = _offsets(down, view.origin[0], shape[0], unit)
    if view.form == "rows":
        columns = jnp.full(1, view.origin[1] * size // unit, jnp.int32)
    else:
        columns = _offsets(across, view.origin[1], shape[1] // run, unit)
    bases = (view.base + np.array(view.shifts or 0)) // unit
    return jnp.asarray(bases, jnp.int32)[..., None, None] + rows[:, None] + columns, run


def _offsets(axis: Axis, first: int, count: int, unit: int) -> Array:
    in_units = Axis(axis.stride // unit, axis.block, axis.jump // unit)
    offsets: Array = in_units.offset(first + jnp.arange(count, dtype=jnp.int32))
    return offsets
