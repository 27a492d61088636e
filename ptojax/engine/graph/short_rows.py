"""XLA nests its loops as the result is shaped, and f16 results with short rows then take four times as long."""

from math import prod

import numpy as np
from jax import Array

from ptojax.numerics.bits import Value
from ptojax.numerics.buffers import materialised

_LONGEST_ROW, _FEWEST_ELEMENTS = 16, 4096


def computed_flat(value: Value) -> Value:
    """The same value. If its rows are short, XLA computes it in one loop."""
    is_short = len(value.shape) > 1 and value.shape[-1] <= _LONGEST_ROW and prod(value.shape) >= _FEWEST_ELEMENTS
    return materialised(value) if is_short and isinstance(value, Array) and value.dtype == np.float16 else value
