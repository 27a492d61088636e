"""The element functions that tile and register instructions share. Integers wrap; floats round once.

With `flush`, subnormal operands and results become zero. A float function takes its value from exact bits and its
derivative from the slopes, or the plain formula, beside them.
"""

import operator
from collections.abc import Callable
from enum import StrEnum

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptojax.numerics import int64
from ptojax.numerics.bits import Value, dtype_of, from_bits, select, to_bits
from ptojax.numerics.dtypes import F32, DType
from ptojax.numerics.floats import FORMATS, opaque, rounded, to_double
from ptojax.numerics.formats import encode
from ptojax.numerics.int64 import Int64Pair
from ptojax.numerics.slopes import Slopes, with_slopes


class CmpMode(StrEnum):
    """The comparisons. With a NaN, only NE holds."""

    EQ = "EQ"
    NE = "NE"
    LT = "LT"
    LE = "LE"
    GT = "GT"
    GE = "GE"


_COMPARISONS = {mode: getattr(operator, mode.lower()) for mode in CmpMode}
_SLOPES: dict[Callable[..., Array], Slopes] = {
    jnp.multiply: lambda _, a, b: (b, a),
    jnp.divide: lambda _, a, b: (1 / b, -(a / b) / b),
}


def add(a: Value, b: Value, *, flush: bool) -> Value:
    return _arithmetic(jnp.add, a, b, flush)


def subtract(a: Value, b: Value, *, flush: bool) -> Value:
    return _arithmetic(jnp.subtract, a, b, flush)


def multiply(a: Value, b: Value, *, flush: bool) -> Value:
    return _arithmetic(jnp.multiply, a, b, flush)


def divide(a: Value, b: Value, *, flush: bool) -> Value:
    """Integers truncate. Dividing one by zero is not defined, and gives all ones."""
    if dtype_of(a).is_float:
        return _arithmetic(jnp.divide, a, b, flush)
    return int64.on_integers(lambda a, b: jnp.where(b == 0, ~b, lax.div(a, b)), a, b)


def remainder(a: Value, b: Value, *, floors: bool, flush: bool) -> Value:
    """Exact, with the sign of `a`, or of `b` if it `floors`. An integer divided by zero leaves all ones."""
    if isinstance(a, Array) and isinstance(b, Array) and dtype_of(a).is_float:
        dtype = dtype_of(a)
        with jax.enable_x64(True):
            x, y = (to_double(bits, dtype) for bits in opaque(dtype, operand_bits(a, flush), operand_bits(b, flush)))
            rest = lax.rem(x, y)
            if floors:  # as x - floor(x / y) * y has it
                rest = jnp.where(jnp.isinf(y), jnp.nan, jnp.where(rest == 0, 0.0, _towards_divisor(rest, y)))
            bits = encode(rest, dtype)
        return with_slopes(lambda rest, a, b: (1, jnp.round((rest - a) / b)), result_bits(bits, dtype, flush), a, b)

    def of_integers(a: Array, b: Array) -> Array:
        return jnp.where(b == 0, ~b, _towards_divisor(lax.rem(a, b), b) if floors else lax.rem(a, b))

    return int64.on_integers(of_integers, a, b)


def _towards_divisor(rest: Array, divisor: Array) -> Array:
    return jnp.where((rest != 0) & ((rest < 0) != (divisor < 0)), rest + divisor, rest)


def shift(x: Value, by: Value, *, is_left: bool, flush: bool) -> Value:
    """A count that is negative or too large shifts out every bit."""

    def shifted(x: Array, by: Array) -> Array:
        beyond = (by < 0) | (by >= 8 * x.dtype.itemsize)
        by = jnp.where(beyond, 8 * x.dtype.itemsize, by).astype(x.dtype)
        right = lax.shift_right_arithmetic if x.dtype.kind == "i" else lax.shift_right_logical
        return lax.shift_left(x, by) if is_left else right(x, by)

    return int64.on_integers(shifted, x, by)


def bitwise(function: Callable[..., Array], *operands: Value) -> Value:
    """`function` of the operands' bits, whatever their type."""
    result: Value = jax.tree.map(
        lambda *words: lax.bitcast_convert_type(function(*map(to_bits, words)), words[0].dtype), *operands
    )
    return result


def maximum(a: Value, b: Value, *, flush: bool) -> Value:
    """NaN wins, and +0 is above -0."""
    return _extreme(a, b, 1, flush)


def minimum(a: Value, b: Value, *, flush: bool) -> Value:
    return _extreme(a, b, -1, flush)


def negate(x: Value, *, flush: bool) -> Value:
    if not (isinstance(x, Array) and dtype_of(x).is_float):
        return int64.on_integers(jnp.negative, x)
    form = FORMATS[dtype_of(x)]
    return from_bits(form.canonical(operand_bits(x, flush) ^ form.sign), -x)


def absolute(x: Value, *, flush: bool) -> Value:
    if isinstance(x, Int64Pair):
        return int64.absolute(x)
    if not dtype_of(x).is_float:
        return abs(x)
    form, bits = FORMATS[dtype_of(x)], operand_bits(x, flush)
    return from_bits(form.canonical(form.magnitude(bits)), jnp.sign(form.order(bits)).astype(x.dtype) * x)


def abs_sub(a: Value, b: Value, *, flush: bool) -> Value:
    """`|a - b|`, for floats and int64."""
    if isinstance(a, Int64Pair) and isinstance(b, Int64Pair):
        return int64.absolute(int64.subtract(a, b))
    return absolute(subtract(a, b, flush=flush), flush=flush)


def relu(x: Value, *, flush: bool) -> Value:
    """`max(x, 0)`. NaN stays NaN, and -0 becomes +0."""
    if not (isinstance(x, Array) and dtype_of(x).is_float):
        return maximum(x, jax.tree.map(jnp.zeros_like, x), flush=flush)
    form, bits = FORMATS[dtype_of(x)], operand_bits(x, flush)
    passes = form.is_positive(bits) | form.is_nan(bits)
    return from_bits(jnp.where(passes, form.canonical(bits), 0), jnp.where(passes, x, 0))


def prelu(x: Array, slope: Array, *, flush: bool) -> Value:
    """`x if x > 0 else x * slope`."""
    if not dtype_of(x).is_float:
        return jnp.where(x > 0, x, x * slope)
    positive = FORMATS[dtype_of(x)].is_positive(operand_bits(x, flush))
    return select(positive, x, multiply(x, slope, flush=flush))


def compare(a: Value, b: Value, mode: CmpMode, *, flush: bool) -> Array:
    if isinstance(a, Array) and isinstance(b, Array) and dtype_of(a).is_float:
        form, a, b = FORMATS[dtype_of(a)], operand_bits(a, flush), operand_bits(b, flush)
        ordered = ~(form.is_nan(a) | form.is_nan(b))
        return jnp.where(ordered, _COMPARISONS[mode](form.order(a), form.order(b)), mode is CmpMode.NE)
    return jnp.asarray(int64.on_integers(_COMPARISONS[mode], a, b))


def operand_bits(x: Array, flush: bool) -> Array:
    return result_bits(to_bits(x), dtype_of(x), flush)


def result_bits(bits: Array, dtype: DType, flush: bool) -> Array:
    return FORMATS[dtype].flushed(bits) if flush else bits


def _arithmetic(operation: Callable[[Array, Array], Array], a: Value, b: Value, flush: bool) -> Value:
    if isinstance(a, Array) and isinstance(b, Array) and dtype_of(a).is_float:
        bits = _result(operation, a, b, flush)
        return with_slopes(_SLOPES[operation], bits, a, b) if operation in _SLOPES else from_bits(bits, operation(a, b))
    return int64.on_integers(operation, a, b)


def _result(operation: Callable[[Array, Array], Array], a: Array, b: Array, flush: bool) -> Array:
    dtype, operands = dtype_of(a), [operand_bits(a, flush), operand_bits(b, flush)]
    if operation is not jnp.multiply and (operation, dtype) != (jnp.divide, F32):  # XLA cannot change those
        operands = opaque(dtype, *operands)
    return result_bits(rounded(operation, dtype, *operands), dtype, flush)


def _extreme(a: Value, b: Value, direction: int, flush: bool) -> Value:
    if not (isinstance(a, Array) and isinstance(b, Array) and dtype_of(a).is_float):
        return int64.on_integers(jnp.maximum if direction > 0 else jnp.minimum, a, b)
    form, a_bits, b_bits = FORMATS[dtype_of(a)], operand_bits(a, flush), operand_bits(b, flush)
    leads = (operator.ge if direction > 0 else operator.le)(form.rank(a_bits), form.rank(b_bits))
    has_nan = jnp.maximum(form.magnitude(a_bits), form.magnitude(b_bits)) > form.infinity
    takes_a = form.is_nan(a_bits) | (~has_nan & leads)
    return from_bits(jnp.where(has_nan, form.nan, jnp.where(leads, a_bits, b_bits)), jnp.where(takes_a, a, b))
