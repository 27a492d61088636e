"""Working out a float function in f64, and rounding it once."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.numerics.bits import dtype_of, to_bits
from ptojax.numerics.dtypes import F32, DType
from ptojax.numerics.elements import operand_bits, result_bits
from ptojax.numerics.floats import FORMATS, computed_once, from_double, opaque, to_double, to_single
from ptojax.numerics.formats import encode

_LN2_HIGH, _LN2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
"""The first has so few bits that its whole multiples are exact."""


def in_double(function: Callable[..., Array], *operands: Array, flush: bool) -> Array:
    """The bits of the result. It gets a loop of its own, as a processor overlaps short loop bodies far better."""
    dtype = dtype_of(operands[0])
    hidden = opaque(dtype, *(computed_once(operand_bits(x, flush)) for x in operands))
    with jax.enable_x64(True):
        bits = _narrowed(function(*(to_double(x, dtype) for x in hidden)), dtype)
    return computed_once(result_bits(FORMATS[dtype].canonical(bits), dtype, flush))


def exp_bits(x: Array, *, flush: bool) -> Array:
    """As `in_double(jnp.exp, x)`, and as accurate, but over twice as fast."""
    dtype, form = dtype_of(x), FORMATS[F32]
    single = to_single(opaque(dtype, computed_once(to_bits(x)))[0], dtype)
    # Past 128 every result is zero or infinite. XLA may flush a subnormal operand, which gives 1 anyway.
    bounded = jnp.minimum(form.magnitude(single), np.float32(128).view(np.uint32)) | single & form.sign
    with jax.enable_x64(True):
        bits = _narrowed(_exp(lax.bitcast_convert_type(bounded, jnp.float32).astype(jnp.float64)), dtype)
    return computed_once(result_bits(jnp.where(form.is_nan(single), FORMATS[dtype].nan, bits), dtype, flush))


def _narrowed(double: Array, dtype: DType) -> Array:
    return from_double(double) if dtype is F32 else encode(double, dtype)


def _exp(x: Array) -> Array:
    doublings = lax.round(x * math.log2(math.e), lax.RoundingMethod.TO_NEAREST_EVEN)
    rest = x - doublings * _LN2_HIGH - doublings * _LN2_LOW
    series: Array = 1 + (rest + rest * rest * _polynomial([1 / math.factorial(n) for n in range(2, 14)], rest))
    exponent = lax.bitcast_convert_type(doublings + (2.0**52 + 1023), jnp.uint64)  # in the last bits
    return series * lax.bitcast_convert_type(exponent << 52, jnp.float64)


def _polynomial(terms: list[Any], x: Array) -> Any:
    """By Estrin's scheme, whose steps need not wait for each other."""
    if len(terms) == 1:
        return terms[0]
    pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
    return _polynomial(pairs + terms[2 * len(pairs) :], x * x)
