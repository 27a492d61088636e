"""Float functions, worked out in f64 and rounded once. A chip's approximations may differ in the last place."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptojax.numerics.bits import Value, dtype_of, from_bits, to_bits
from ptojax.numerics.double import exp_bits, in_double
from ptojax.numerics.elements import add, multiply, operand_bits, result_bits
from ptojax.numerics.floats import to_double
from ptojax.numerics.formats import VFRoundMode, encode, to_whole
from ptojax.numerics.slopes import product, with_slopes


def exp(x: Array, *, flush: bool) -> Array:
    return with_slopes(lambda y, x: (y,), exp_bits(x, flush=flush), x)


def log(x: Array, *, flush: bool) -> Array:
    return with_slopes(lambda y, x: (jnp.where(x < 0, jnp.nan, 1 / abs(x)),), in_double(jnp.log, x, flush=flush), x)


def sqrt(x: Array, *, flush: bool) -> Array:
    return with_slopes(lambda y, x: (0.5 / abs(y),), in_double(jnp.sqrt, x, flush=flush), x)


def rsqrt(x: Array, *, flush: bool) -> Array:
    bits = in_double(lambda double: 1 / jnp.sqrt(double), x, flush=flush)
    return with_slopes(lambda y, x: (-0.5 * y / x,), bits, x)


def power(base: Array, exponent: Array, *, flush: bool) -> Array:
    """As C's `pow`. Integers wrap, and a negative power truncates."""
    if not dtype_of(base).is_float:
        return _integer_power(base, exponent)
    dtype = dtype_of(base)
    with jax.enable_x64(True):  # not through `opaque`, as 1 to the power of NaN is 1
        x, y = lax.optimization_barrier([to_double(operand_bits(x, flush), dtype) for x in (base, exponent)])
        bits = encode(lax.pow(x, y), dtype)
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
    return from_bits(in_double(lambda double: to_whole(double, round_mode), x, flush=flush), x)


def multiply_add(a: Value, b: Value, c: Value, *, flush: bool) -> Value:
    """`a * b + c`, with no rounding in between."""
    if not dtype_of(a).is_float:
        return add(multiply(a, b, flush=flush), c, flush=flush)
    assert isinstance(a, Array) and isinstance(b, Array) and isinstance(c, Array)
    bits = in_double(lambda a, b, c: _sum_to_odd(a * b, c), a, b, c, flush=flush)
    return with_slopes(lambda _, a, b, c: (b, a, 1), bits, a, b, c)


def _sum_to_odd(a: Array, b: Array) -> Array:
    """`a + b`, made odd if it is inexact, so that rounding it to a narrower type is right."""
    total = a + b
    share = total - a
    error = (a - (total - share)) + (b - share)
    raw = lax.bitcast_convert_type(total, jnp.int64)
    odd = raw - ((error < 0) != (total < 0)) | 1
    return jnp.where(jnp.isfinite(total) & (error != 0), lax.bitcast_convert_type(odd, jnp.float64), total)
