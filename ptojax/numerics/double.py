"""Working out a float function in f64, and rounding it once."""

from collections.abc import Callable

import jax
from jax import Array

from ptojax.numerics.bits import dtype_of
from ptojax.numerics.elements import operand_bits, result_bits
from ptojax.numerics.floats import opaque, to_double
from ptojax.numerics.formats import encode


def in_double(function: Callable[..., Array], *operands: Array, flush: bool) -> Array:
    dtype = dtype_of(operands[0])
    hidden = opaque(dtype, *(operand_bits(x, flush) for x in operands))
    with jax.enable_x64(True):
        bits = encode(function(*(to_double(x, dtype) for x in hidden)), dtype)
    return result_bits(bits, dtype, flush)
