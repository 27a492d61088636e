"""Float functions, worked out in f64 and rounded once. A chip's approximations may differ in the last place."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.numerics.bits import Value, dtype_of, from_bits, to_bits
from ptojax.numerics.dtypes import F32, DType
from ptojax.numerics.elements import add, multiply, operand_bits, result_bits
from ptojax.numerics.floats import FORMATS, computed_once, from_double, opaque, to_double, to_single
from ptojax.numerics.formats import VFRoundMode, encode, to_whole
from ptojax.numerics.slopes import product, with_slopes

_LN2_HIGH, _LN2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
"""The first has so few bits that its whole multiples are exact."""


def exp(x: Array, *, flush: bool) -> Array:
    return with_slopes(lambda y, x: (y,), _exp_bits(x, flush=flush), x)


def log(x: Array, *, flush: bool) -> Array:
    return with_slopes(lambda y, x: (jnp.where(x < 0, jnp.nan, 1 / abs(x)),), _in_double(jnp.log, x, flush=flush), x)


def sqrt(x: Array, *, flush: bool) -> Array:
    return with_slopes(lambda y, x: (0.5 / abs(y),), _in_double(jnp.sqrt, x, flush=flush), x)


def rsqrt(x: Array, *, flush: bool) -> Array:
    bits = _in_double(lambda double: 1 / jnp.sqrt(double), x, flush=flush)
    return with_slopes(lambda y, x: (-0.5 * y / x,), bits, x)


def rounded_once(*operands: Array, formula: Callable[..., Array], flush: bool) -> Array:
    """Any lanewise `formula`. Its slopes are its own, in f32."""

    def slopes(_: Array, *numbers: Array) -> tuple[Array, ...]:
        found: tuple[Array, ...] = jax.grad(lambda given: formula(*given).sum())(numbers)
        return found

    return with_slopes(slopes, _in_double(formula, *operands, flush=flush), *operands)


def power(base: Array, exponent: Array, *, flush: bool) -> Array:
    """As C's `powf`, so a 16-bit result is rounded twice. Integers wrap, and a negative power truncates."""
    if not dtype_of(base).is_float:
        return _integer_power(base, exponent)
    dtype = dtype_of(base)
    with jax.enable_x64(True):  # not through `opaque`, as 1 to the power of NaN is 1
        x, y = lax.optimization_barrier([to_double(operand_bits(x, flush), dtype) for x in (base, exponent)])
        single = encode(lax.pow(x, y), F32)
        bits = single if dtype is F32 else encode(to_double(single, F32), dtype)
    return with_slopes(_power_slopes, result_bits(bits, dtype, flush), base, exponent)


def _power_slopes(result: Array, base: Array, exponent: Array) -> tuple[Array, Array]:
    return product(exponent, base ** (exponent - 1)), product(result, jnp.log(base))


def _integer_power(base: Array, exponent: Array) -> Array:
    def square_and_multiply(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        total, square, bits = state
        return jnp.where(bits & 1 == 1, total * square, total), square * square, bits >> 1

    start = (jnp.ones_like(base), base, to_bits(exponent))
    total = lax.fori_loop(0, 8 * base.dtype.itemsize, square_and_multiply, start)[0]
    return jnp.where((exponent < 0) & (abs(base) != 1), 0, total)


def integral(x: Array, *, round_mode: VFRoundMode, flush: bool) -> Array:
    return from_bits(_in_double(lambda double: to_whole(double, round_mode), x, flush=flush), x)


def multiply_add(a: Value, b: Value, c: Value, *, flush: bool) -> Value:
    """`a * b + c`, with no rounding in between."""
    if not dtype_of(a).is_float:
        return add(multiply(a, b, flush=flush), c, flush=flush)
    assert isinstance(a, Array) and isinstance(b, Array) and isinstance(c, Array)
    bits = _in_double(lambda a, b, c: _sum_to_odd(a * b, c), a, b, c, flush=flush)
    return with_slopes(lambda _, a, b, c: (b, a, 1), bits, a, b, c)


def _sum_to_odd(a: Array, b: Array) -> Array:
    """`a + b`, made odd if it is inexact, so that rounding it to a narrower type is right."""
    total = a + b
    share = total - a
    error = (a - (total - share)) + (b - share)
    raw = lax.bitcast_convert_type(total, jnp.int64)
    odd = raw - ((error < 0) != (total < 0)) | 1
    return jnp.where(jnp.isfinite(total) & (error != 0), lax.bitcast_convert_type(odd, jnp.float64), total)


def _in_double(function: Callable[..., Array], *operands: Array, flush: bool) -> Array:
    """The bits of the result. It gets a loop of its own, as a processor overlaps short loop bodies far better."""
    dtype = dtype_of(operands[0])
    hidden = opaque(dtype, *(computed_once(operand_bits(x, flush)) for x in operands))
    with jax.enable_x64(True):
        bits = _narrowed(function(*(to_double(x, dtype) for x in hidden)), dtype)
    return computed_once(result_bits(FORMATS[dtype].canonical(bits), dtype, flush))


def _exp_bits(x: Array, *, flush: bool) -> Array:
    """As `_in_double(jnp.exp, x)`, and as accurate, but over twice as fast."""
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
