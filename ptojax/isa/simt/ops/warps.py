"""Where a thread stands in its launch, and what the threads of a warp do together."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.isa.simt.ops.floats import extreme
from ptojax.isa.simt.ops.integers import as_sign
from ptojax.isa.simt.record import STORED, WARP, WHOLE, ThreadOp
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, rearrange, repeating, select
from ptojax.numerics.dtypes import FLOATS

WIDTHS = (1, 2, 4, 8, 16, 32)
_BITS = 1 << np.arange(WARP, dtype=np.int64)
_LANE_MASKS = {"eq": _BITS, "lt": _BITS - 1, "le": 2 * _BITS - 1, "ge": -_BITS, "gt": -2 * _BITS}
_SOURCES: dict[str, Callable[[Array, Array, int], Array]] = {
    "idx": lambda own, given, width: given & width - 1,
    "up": lambda own, given, width: own - given,
    "down": lambda own, given, width: own + given,
    "bfly": lambda own, given, width: own ^ given,
}
"""Whom a shuffle reads, within a group of `width` threads."""


def _coordinate(axis: int) -> ThreadOp:
    def meaning(*, dims: tuple[int, ...], lanes: int) -> Array:
        return jnp.arange(lanes, dtype=jnp.int32) // prod(dims[:axis]) % dims[axis]

    return ThreadOp(f"pto.get_tid_{'xyz'[axis]}", ">w", (), meaning, "none", "position")


def _of_lane(name: str, table: Any) -> ThreadOp:
    def meaning(*, lanes: int) -> Array:
        return jnp.asarray(np.resize(table.astype(np.int32), lanes))

    return ThreadOp(f"pto.get_{name}", ">w", (), meaning, "none", "position")


def _vote(name: str, result: str, count: Callable[[Array, Array], Array]) -> ThreadOp:
    """`count` takes the threads for and the threads against, with a row for each warp."""

    def meaning(holds: Array, *, active: Array) -> Array:
        return count((holds & active).reshape(-1, WARP), (~holds & active).reshape(-1, WARP)).repeat(WARP)

    return ThreadOp(f"pto.vote_{name}", f"b>{result}", (), meaning, "exchange", "summary")


def _shuffle(name: str) -> ThreadOp:
    def meaning(value: Value, given: Array, *, width: int, active: Array) -> Value:
        """A thread keeps its own value if the other lies outside its group, or takes no part."""
        own = jnp.arange(len(active), dtype=jnp.int32)
        inner = _SOURCES[name](own % width, given, width)
        other = jnp.where((inner >= 0) & (inner < width), own - own % width + inner, own)
        return repeating(lambda x: x[jnp.where(active[other], other, own)], value)

    return ThreadOp(f"pto.shuffle_{name}", "Tw>T", STORED, meaning, "exchange", "exchange", ("width",))


def _reduction(name: str, combine: Callable[..., Value]) -> ThreadOp:
    def meaning(value: Value, *, sign: str, active: Array, flush: bool) -> Value:
        """Neighbours first, then pairs of neighbours, and so on."""
        for _ in range(WARP.bit_length() - 1):
            left, right = rearrange(lambda x: x[0::2], value), rearrange(lambda x: x[1::2], value)
            both = as_sign(combine, sign, left, right, flush=flush)
            value = select(active[0::2], select(active[1::2], both, left), right)
            active = active[0::2] | active[1::2]
        return repeating(lambda x: x.repeat(WARP), value)

    return ThreadOp(f"pto.redux_{name}", "T>T", (*WHOLE, *FLOATS), meaning, "reduce", "summary", ("sign",))


FAMILY = (
    *map(_coordinate, range(3)),
    _of_lane("laneid", np.arange(WARP)),
    *(_of_lane(f"lanemask_{name}", table) for name, table in _LANE_MASKS.items()),
    ThreadOp("pto.get_clock32", ">w", (), None, kind="clock"),
    ThreadOp("pto.get_clock64", ">l", (), None, kind="clock"),
    _vote("all", "b", lambda ayes, noes: ~noes.any(1)),
    _vote("any", "b", lambda ayes, noes: ayes.any(1)),
    _vote("uni", "b", lambda ayes, noes: ~(ayes.any(1) & noes.any(1))),
    _vote("ballot", "w", lambda ayes, noes: jnp.where(ayes, _BITS.astype(np.int32), 0).sum(1, dtype=jnp.int32)),
    *map(_shuffle, _SOURCES),
    _reduction("add", elements.add),
    _reduction("max", partial(extreme, is_max=True)),
    _reduction("min", partial(extreme, is_max=False)),
)
