"""Values with a leading axis for the members of a group."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from ptojax.numerics.bits import Value, broadcast, hold, is_half, rearrange, release, repeating


@dataclass(frozen=True)
class Each:
    """Marks a value that has an entry for each member. An unmarked one is common to them all."""

    value: Any


def common(value: Value, members: int) -> Value | Each:
    """One value for all members. Left to `vmap`, the gradients of a 16-bit float would add up in that type."""
    if members == 1 or not is_half(value):
        return value
    return Each(broadcast(value, (members, *value.shape)))


def pick(value: Value, count: int, members: tuple[int, ...]) -> Value:
    """Some of a batch of `count`. A lone member has no leading axis, here or in the result."""
    if count == 1:
        return value if len(members) == 1 else broadcast(value, (len(members), *value.shape))
    first, last = members[0], members[-1]
    if len(members) == 1:
        return rearrange(lambda x: x[first], value)
    if members == tuple(range(first, last + 1)):
        return rearrange(lambda x: x[first : last + 1], value)
    return repeating(lambda x: x.at[np.array(members, np.int32)].get(mode="promise_in_bounds"), value)


def pick_at_run_time(value: Value, count: int, members: Array) -> Value:
    """As `pick`. One member is given as a number alone."""
    if count == 1:
        return broadcast(value, (*members.shape, *value.shape))
    if not members.ndim:
        return rearrange(
            lambda x: lax.dynamic_index_in_dim(x, members, keepdims=False, allow_negative_indices=False), value
        )
    return repeating(lambda x: x.at[members].get(mode="promise_in_bounds", wrap_negative_indices=False), value)


def for_each(function: Callable[[Any], tuple[Value, ...]], operands: Any, members: int) -> tuple[Value, ...]:
    """Apply `function` to a pytree, once for each member."""
    if members == 1:
        return function(operands)
    leaves, structure = jax.tree.flatten(operands)

    def one(own: list[Any]) -> list[Any]:
        given = iter(own)
        chosen = [next(given) if isinstance(x, Each) else x for x in leaves]
        return [*map(hold, function(jax.tree.unflatten(structure, chosen)))]

    return tuple(map(release, jax.vmap(one, axis_size=members)([x.value for x in leaves if isinstance(x, Each)])))
