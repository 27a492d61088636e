"""The element functions that tile and register instructions share. Integers wrap; floats round once.

With `flush`, subnormal operands and results become zero. A float function takes its value from exact bits and its
derivative from the plain formula beside them.
"""

from collections.abc import Callable
from enum import StrEnum

import jax.numpy as jnp
from jax import Array

from ptojax.numerics import int64
from ptojax.numerics.bits import Value, dtype_of, from_bits, to_bits
from ptojax.numerics.floats import FORMATS, rounded
from ptojax.numerics.int64 import Int64Pair


class CmpMode(StrEnum):
    """The comparisons. With a NaN, only NE holds."""

    EQ = "EQ"
    NE = "NE"
    LT = "LT"
    LE = "LE"
    GT = "GT"
    GE = "GE"


def multiply(a: Value, b: Value, *, flush: bool) -> Value:
    if isinstance(a, Int64Pair) or isinstance(b, Int64Pair):
        return int64.multiply(*_pairs(a, b))
    return from_bits(_result(jnp.multiply, a, b, flush), a * b) if dtype_of(a).is_float else a * b


def abs_sub(a: Value, b: Value, *, flush: bool) -> Value:
    """`|a - b|`, for floats and int64."""
    if isinstance(a, Int64Pair) or isinstance(b, Int64Pair):
        return int64.absolute(int64.subtract(*_pairs(a, b)))
    form, difference = FORMATS[dtype_of(a)], _result(jnp.subtract, a, b, flush)
    slope = jnp.sign(form.order(difference)).astype(a.dtype)
    return from_bits(form.magnitude(difference), slope * (a - b))


def relu(x: Array, *, flush: bool) -> Array:
    """`max(x, 0)`. NaN stays NaN, and -0 becomes +0."""
    if not dtype_of(x).is_float:
        return jnp.maximum(x, 0)
    form, bits = FORMATS[dtype_of(x)], _operand(x, flush)
    passes = form.is_positive(bits) | form.is_nan(bits)
    return from_bits(jnp.where(passes, form.canonical(bits), 0), jnp.where(passes, x, 0))


def prelu(x: Array, slope: Array, *, flush: bool) -> Value:
    """`x if x > 0 else x * slope`."""
    if not dtype_of(x).is_float:
        return jnp.where(x > 0, x, x * slope)
    positive = FORMATS[dtype_of(x)].is_positive(_operand(x, flush))
    # Zeroing the factors keeps an infinite one in the unused product out of the gradient.
    formula = jnp.where(positive, x, jnp.where(positive, 0, x) * jnp.where(positive, 0, slope))
    return from_bits(jnp.where(positive, to_bits(x), _result(jnp.multiply, x, slope, flush)), formula)


def compare(a: Value, b: Value, mode: CmpMode, *, flush: bool) -> Array:
    if isinstance(a, Int64Pair) or isinstance(b, Int64Pair):
        a, b = _pairs(a, b)
        less, equal, greater = int64.less(a, b), int64.equal(a, b), int64.less(b, a)
    elif dtype_of(a).is_float:
        form, a, b = FORMATS[dtype_of(a)], _operand(a, flush), _operand(b, flush)
        ordered, a, b = ~(form.is_nan(a) | form.is_nan(b)), form.order(a), form.order(b)
        less, equal, greater = ordered & (a < b), ordered & (a == b), ordered & (a > b)
    else:
        less, equal, greater = a < b, a == b, a > b
    return {"EQ": equal, "NE": ~equal, "LT": less, "LE": less | equal, "GT": greater, "GE": greater | equal}[mode]


def _operand(x: Array, flush: bool) -> Array:
    return FORMATS[dtype_of(x)].flushed(to_bits(x)) if flush else to_bits(x)


def _result(operation: Callable[[Array, Array], Array], a: Array, b: Array, flush: bool) -> Array:
    bits = rounded(operation, dtype_of(a), _operand(a, flush), _operand(b, flush))
    return FORMATS[dtype_of(a)].flushed(bits) if flush else bits


def _pairs(a: Value, b: Value) -> tuple[Int64Pair, Int64Pair]:
    assert isinstance(a, Int64Pair) and isinstance(b, Int64Pair)
    return a, b
