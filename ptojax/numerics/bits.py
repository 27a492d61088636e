"""Moving, selecting and reinterpreting values without changing a bit, and without losing a gradient."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.errors import PtoError, SourceLine
from ptojax.numerics.dtypes import U32, UNSIGNED, DType, find_dtype
from ptojax.numerics.int64 import Int64Pair

Value: TypeAlias = Array | Int64Pair
Held: TypeAlias = Value | tuple[Array, Array]
"""A value as a pytree whose leaves can be moved without harm: a narrow float is its bits and a carrier of gradients."""

POISON_BYTE = 0xFF
"""What never-written memory holds: NaN in every float type, and all ones in every integer."""


def dtype_of(value: Value) -> DType:
    return find_dtype(value.dtype)


def to_bits(x: Array) -> Array:
    return lax.bitcast_convert_type(x, UNSIGNED[x.dtype.itemsize].numpy)


@jax.custom_jvp
def from_bits(bits: Array, formula: Array) -> Array:
    """The float with these bits, and with the derivative of `formula`, whose value is never computed."""
    return lax.bitcast_convert_type(bits, formula.dtype)


@from_bits.defjvp
def _derivative_of_formula(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    return from_bits(*primals), tangents[1]


def hold(value: Value) -> Held:
    # XLA widens narrow floats even to move them, which rewrites NaNs.
    return (to_bits(value), value) if isinstance(value, Array) and _is_narrow_float(value) else value


def release(held: Held) -> Value:
    return from_bits(*held) if isinstance(held, tuple) else held


def rearrange(move: Callable[..., Array], *values: Value) -> Value:
    """Apply `move`, which may only slice, pad, join or select, to values of one type."""
    return release(jax.tree.map(move, *map(hold, values)))


def _is_narrow_float(x: Array) -> bool:
    return x.dtype.itemsize < 4 and dtype_of(x).is_float


def select(mask: Array, a: Value, b: Value) -> Value:
    return rearrange(lambda x, y: jnp.where(mask, x, y), a, b)


def keep(mask: Array, value: Value) -> Value:
    """Zero where `mask` is false. No gradient reaches those lanes, whatever they held."""
    return rearrange(lambda x: jnp.where(mask, x, jnp.zeros_like(x)), value)


def broadcast(value: Value, shape: tuple[int, ...]) -> Value:
    return rearrange(lambda x: jnp.broadcast_to(x, shape), value)


def poison(shape: tuple[int, ...], dtype: DType) -> Value:
    word = UNSIGNED[min(dtype.size, 4)]
    words = jnp.full(shape, np.full(word.size, POISON_BYTE, np.uint8).view(word.numpy)[0])
    if dtype.size == 8:
        return Int64Pair(words, words, signed=dtype.numpy.kind == "i")
    return lax.bitcast_convert_type(words, dtype.numpy)


def reinterpret(value: Value, dtype: DType) -> Value:
    """The same little-endian bytes as another type; the last axis scales. Guard floats with `refuse_gradient`."""
    if dtype_of(value) is dtype:
        return value
    outer = value.shape[:-1]
    if isinstance(value, Int64Pair):
        value = jnp.stack([value.low, value.high], axis=-1).reshape(*outer, -1)
    if dtype.size == 8:
        words = _as_words(value, U32).reshape(*outer, -1, 2)
        return Int64Pair(words[..., 0], words[..., 1], signed=dtype.numpy.kind == "i")
    return lax.bitcast_convert_type(_as_words(value, UNSIGNED[dtype.size]), dtype.numpy)


def _as_words(x: Array, word: DType) -> Array:
    x, outer = to_bits(x), x.shape[:-1]
    if x.dtype.itemsize == word.size:
        return x
    if x.dtype.itemsize < word.size:
        x = x.reshape(*outer, -1, word.size // x.dtype.itemsize)
    return lax.bitcast_convert_type(x, word.numpy).reshape(*outer, -1)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def refuse_gradient(reason: str, source: SourceLine, value: Value) -> Value:
    """`value` unchanged. Differentiating it raises, where JAX would silently give zero."""
    return value


@refuse_gradient.defjvp
def _refuse(reason: str, source: SourceLine, primals: Any, tangents: Any) -> NoReturn:
    raise PtoError(f"no gradient can pass here: {reason}", source)


def pack_mask(mask: Array) -> Array:
    """One bit a column, lowest bit first. Each row starts a new byte."""
    return jnp.packbits(mask, axis=-1, bitorder="little")


def unpack_mask(packed: Array, columns: int) -> Array:
    return jnp.unpackbits(packed, axis=-1, count=columns, bitorder="little").astype(bool)
