"""Gathering from, scattering into and updating one flat buffer, with the threads that collide taken in order."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptojax.errors import SourceLine
from ptojax.isa.simt.ops.casts import same_bits
from ptojax.numerics.bits import Held, Value, dtype_of, hold, rearrange, release, select
from ptojax.numerics.buffers import materialised
from ptojax.numerics.dtypes import DType

NOWHERE = 2**31 - 1
"""The position of a thread that takes no part. Positions count a buffer's elements."""


def gathered(buffer: Held, positions: Array, dtype: DType, source: SourceLine) -> Value:
    """An element of `dtype` may be several of the buffer's. A thread that takes no part gets zero."""
    parts = _parts(positions, dtype.size // release(buffer).dtype.itemsize)
    taken = jax.tree.map(lambda x: x.at[parts].get(mode="fill", fill_value=0), buffer)
    return same_bits(release(taken), dtype=dtype, source=source)


def scattered(buffer: Held, positions: Array, values: Value, source: SourceLine) -> Held:
    """Of threads that collide, the last one's value stays."""
    ordered, order = _in_order(positions)
    return _put(buffer, ordered, rearrange(lambda x: x[order], values), source)


def updated(
    buffer: Held, positions: Array, update: Callable[..., Value], operands: Sequence[Value], source: SourceLine
) -> tuple[Held, Value]:
    """Each thread in turn replaces its element by `update` of that and its operands. Also gives what each found."""
    ordered, order = _in_order(positions)
    first = hold(gathered(buffer, ordered, dtype_of(operands[0]), source))
    is_first = jnp.concatenate([jnp.ones(1, bool), ordered[1:] != ordered[:-1]])

    def turn(latest: Held, own: Any) -> tuple[Held, tuple[Held, Held]]:
        old = select(own[0], release(own[1]), release(latest))
        new = hold(update(old, *map(release, own[2])))
        return new, (hold(old), new)

    given = [jax.tree.map(lambda x: x[order], hold(x)) for x in operands]
    turns = jax.tree.map(lambda x: x[:, None], (is_first, first, given))
    olds, news = jax.tree.map(jnp.ravel, lax.scan(turn, jax.tree.map(lambda x: x[:1], first), turns)[1])
    found = jax.tree.map(lambda x: jnp.zeros_like(x).at[order].set(x, unique_indices=True), olds)
    return _put(buffer, ordered, release(news), source), release(found)


def _in_order(positions: Array) -> Sequence[Array]:
    """The positions sorted, and the thread of each."""
    return lax.sort((positions, jnp.arange(len(positions), dtype=jnp.int32)), num_keys=1, is_stable=True)


def _put(buffer: Held, ordered: Array, values: Value, source: SourceLine) -> Held:
    is_last = jnp.concatenate([ordered[1:] != ordered[:-1], jnp.ones(1, bool)])
    new = hold(same_bits(values, dtype=dtype_of(release(buffer)), source=source))
    parts = _parts(jnp.where(is_last, ordered, NOWHERE), len(jax.tree.leaves(new)[0]) // len(ordered))

    def put(whole: Array, part: Array) -> Array:
        return whole.at[parts].set(materialised(part), mode="drop", unique_indices=True)

    result: Held = jax.tree.map(put, buffer, new)
    return result


def _parts(positions: Array, count: int) -> Array:
    """All differ where `positions` do, and so do those that lie nowhere."""
    parts = (positions[:, None] + jnp.arange(count, dtype=jnp.int32)).ravel()
    return jnp.where(positions.repeat(count) == NOWHERE, NOWHERE - jnp.arange(len(parts), dtype=jnp.int32), parts)
