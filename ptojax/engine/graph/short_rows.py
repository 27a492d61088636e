"""XLA nests its loops as the result is shaped, and f16 results with short rows then take four times as long."""

from math import prod

import jax
import numpy as np
from jax import Array, lax

from ptojax.numerics.bits import Value, to_bits

_LONGEST_ROW, _FEWEST_ELEMENTS = 16, 4096


def computed_flat(value: Value) -> Value:
    """The same value. If its rows are short, XLA computes it in one loop."""
    is_short = len(value.shape) > 1 and value.shape[-1] <= _LONGEST_ROW and prod(value.shape) >= _FEWEST_ELEMENTS
    return _in_one_loop(value) if is_short and isinstance(value, Array) and value.dtype == np.float16 else value


@jax.custom_jvp
def _in_one_loop(x: Array) -> Array:
    """Inverting one element twice, in place, makes XLA store a flat array."""

    def invert_first(_: Array, flat: Array) -> Array:
        return lax.dynamic_update_slice(flat, lax.bitcast_convert_type(~to_bits(flat[:1]), x.dtype), (0,))

    flat: Array = lax.fori_loop(0, 2, invert_first, x.ravel())
    return flat.reshape(x.shape)


_in_one_loop.defjvp(lambda primals, tangents: (_in_one_loop(*primals), tangents[0]))
