"""Updating part of an array, safely.

XLA updates an array in place, and works out the new elements as it stores them. If they come from the same buffer, as
they can by way of a reshape or a broadcast, it may read what it has just overwritten. So the new elements always get a
buffer of their own first. `lax.optimization_barrier` does not do that: XLA drops it before it fuses.
"""

from collections.abc import Sequence
from typing import Any

from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ptojax.numerics.bits import to_bits


def materialised(x: Array) -> Array:
    """The same array, which XLA stores whole before anything reads it. So it does with a tangent of it."""
    result: Array = _MATERIALISED.bind(x)
    return result


def overwritten(whole: Array, part: Array, start: Sequence[Any]) -> Array:
    """`whole`, with `part` at `start`, where it must fit."""
    if part.shape == whole.shape:
        return part
    return lax.dynamic_update_slice(whole, materialised(part), start, allow_negative_indices=False)


def _through_a_loop(x: Array) -> Array:
    """Nothing is fused across a loop. This one inverts the first element twice, so its cost is fixed."""

    def invert_first(_: Array, flat: Array) -> Array:
        first = flat[:1]
        inverse = ~first if x.dtype == bool else lax.bitcast_convert_type(~to_bits(first), x.dtype)
        return lax.dynamic_update_slice(flat, inverse, (0,))

    return lax.fori_loop(0, 2, invert_first, x.ravel()).reshape(x.shape) if x.size else x


# A primitive, so that JAX knows it to be linear.
_MATERIALISED = Primitive("ptojax_materialised")
_MATERIALISED.def_impl(lambda x: x)
_MATERIALISED.def_abstract_eval(lambda x: x)
mlir.register_lowering(_MATERIALISED, mlir.lower_fun(_through_a_loop, multiple_results=False))
ad.deflinear2(_MATERIALISED, lambda cotangent, _: [cotangent])
batching.primitive_batchers[_MATERIALISED] = lambda operands, axes: (materialised(*operands), *axes)
