"""Reductions with the order written out, since XLA's own depends on the shape and on `vmap`.

An order combines an array's entries along axis 0. Only the first `count` are live, which may be known only at run
time; the rest hold the operation's identity.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from ptojax.numerics import elements, int64
from ptojax.numerics.bits import Value, broadcast, dtype_of, from_bits, rearrange, select, to_bits
from ptojax.numerics.floats import FORMATS, computed_once
from ptojax.numerics.host import pad_value, to_value

Combine: TypeAlias = Callable[[Array, Array], Array]
"""On bit patterns."""
_NARROW = 32


def in_blocks(x: Array, size: int, identity: Array) -> Array:
    """Axis 0 as (block, position in the block)."""
    return lax.pad(x, identity, [(0, -len(x) % size, 0), *[(0, 0, 0)] * (x.ndim - 1)]).reshape(-1, size, *x.shape[1:])


def in_sequence(combine: Combine, x: Array) -> Array:
    total, _ = lax.scan(lambda total, entry: (combine(total, entry), None), x[0], x[1:], unroll=len(x) <= 4)
    return total


def by_neighbours(combine: Combine, x: Array, size: int) -> Array:
    """A binary tree over each `size` rows of a matrix, which is a power of two. It gives a row for each."""
    line = x.T.ravel()  # one long line of pairs vectorises best
    for _ in range(size.bit_length() - 1):
        line = computed_once(combine(line[0::2], line[1::2]))
    return line.reshape(x.shape[1], -1).T


def by_halves(combine: Combine, x: Array) -> Array:
    """The upper half onto the lower, again and again."""
    while len(x) > 1:
        x = combine(x[: len(x) // 2], x[len(x) // 2 :])
    return x[0]


def halve(combine: Combine, x: Array, count: Any, odd_joins_last: bool) -> tuple[Array, Any]:
    """One level of a tree. Neighbours pair up, and an odd entry joins the first pair or the last. One entry stays."""
    pairs = len(x) // 2
    halved = combine(x[0 : 2 * pairs : 2], x[1 : 2 * pairs : 2])
    joins = jnp.maximum(count // 2 - 1, 0) if odd_joins_last else 0
    slot = jnp.where(count % 2 == 1, combine(halved[joins], x[jnp.maximum(count - 1, 0)]), halved[joins])
    return halved.at[joins].set(jnp.where(count > 1, slot, x[0])), jnp.maximum(count // 2, 1)


def by_levels(combine: Combine, x: Array, count: Any, odd_joins_last: bool) -> Array:
    while len(x) > 1:
        x, count = halve(combine, x, count, odd_joins_last)
    return x[0]


def _keys(x: Value, is_max: bool, flush: bool) -> Value:
    """Integers that order as the numbers do, with NaN at the winning end."""
    if not (isinstance(x, Array) and dtype_of(x).is_float):
        return x
    form = FORMATS[dtype_of(x)]
    return jnp.where(
        form.is_nan(to_bits(x)), 2**31 - 1 if is_max else -(2**31), form.rank(elements.operand_bits(x, flush))
    )


def _best(keys: Value, axis: int, is_max: bool) -> Value:
    def best(x: Array) -> Array:
        while x.shape[axis] > _NARROW and x.shape[axis] % 2 == 0:
            x = (jnp.maximum if is_max else jnp.minimum)(*jnp.split(x, 2, axis))
        return (jnp.max if is_max else jnp.min)(x, axis=axis, keepdims=True)

    return int64.on_integers(best, keys)


def first_best(x: Value, live: Array, axis: int, is_max: bool, flush: bool) -> Array:
    """The first live position of the extreme, or of a NaN. Dead lanes must hold the opposite end. With none live, 0."""
    keys = _keys(x, is_max, flush)
    is_best = int64.on_integers(jnp.equal, keys, _best(keys, axis, is_max))
    return jnp.argmax(jnp.asarray(is_best) & live, axis=axis).astype(jnp.int32)


def extreme(x: Value, live: Array, axis: int, is_max: bool, flush: bool) -> tuple[Value, Array]:
    """The extreme of the live lanes, NaN if one is, and its first position. The axis stays, with size 1."""
    dtype = dtype_of(x)
    x = select(live, x, broadcast(to_value(pad_value("min" if is_max else "max", dtype)), x.shape))
    best, position = _best(_keys(x, is_max, flush), axis, is_max), first_best(x, live, axis, is_max, flush)
    position = jnp.expand_dims(position, axis)
    if not dtype.is_float:
        return best, position
    assert isinstance(best, Array)
    form, picked = FORMATS[dtype], rearrange(lambda x: jnp.take_along_axis(x, position, axis), x)
    bits = jnp.where(best == (2**31 - 1 if is_max else -(2**31)), form.nan, form.from_rank(best))
    return from_bits(bits, picked), position
