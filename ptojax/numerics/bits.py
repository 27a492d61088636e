"""Moving, selecting and reinterpreting values without changing a bit, and without losing a gradient."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from ptojax.errors import PtoError, SourceLine
from ptojax.numerics.dtypes import BF16, F16, U32, UNSIGNED, DType, find_dtype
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


def delivered(results: Any) -> Any:
    """Make a compiled function's results safe to leave it.

    On a CPU with bf16 instructions, JAX 0.10 can flush a bf16 subnormal that it computes and stores in one fused loop.
    Inverting the bits twice, in a loop that XLA cannot fuse, leaves only a plain copy in that type.
    """

    def apart(x: Array) -> Array:
        return from_bits(lax.fori_loop(0, 2, lambda _, bits: ~bits, to_bits(x)), x) if x.dtype == BF16.numpy else x

    return jax.tree.map(apart, results)


def hold(value: Value) -> Held:
    # XLA widens narrow floats even to move them, which rewrites NaNs.
    return (to_bits(value), value) if isinstance(value, Array) and _is_narrow_float(value) else value


def release(held: Held) -> Value:
    return from_bits(*held) if isinstance(held, tuple) else held


def rearrange(move: Callable[..., Array], *values: Value) -> Value:
    """Apply `move`, which may only slice, pad, join or select, to values of one type."""
    return release(jax.tree.map(move, *map(hold, values)))


def _is_narrow_float(x: Array) -> bool:
    return x.dtype.itemsize < 4 and x.dtype.kind not in "biu"


def select(mask: Array, a: Value, b: Value) -> Value:
    return rearrange(lambda x, y: jnp.where(mask, x, y), a, b)


def keep(mask: Array, value: Value) -> Value:
    """Zero where `mask` is false. No gradient reaches those lanes, whatever they held."""
    return rearrange(lambda x: jnp.where(mask, x, jnp.zeros_like(x)), value)


def is_half(value: Value) -> bool:
    return value.dtype in (F16.numpy, BF16.numpy)


def repeating(move: Callable[[Array], Array], value: Value) -> Value:
    """As `rearrange`, for a move that may repeat elements. Their gradients of a 16-bit float add up in f32."""
    if isinstance(value, Array) and is_half(value):
        return from_bits(move(to_bits(value)), move(value.astype(jnp.float32)).astype(value.dtype))
    return rearrange(move, value)


def broadcast(value: Value, shape: tuple[int, ...]) -> Value:
    return value if value.shape == shape else repeating(partial(jnp.broadcast_to, shape=shape), value)


def sharing(tree: Any) -> Callable[[], Any]:
    """Gives copies of a pytree for its many readers. Their gradients of a 16-bit float add up in f32."""
    leaves, structure = jax.tree.flatten(tree)
    wide = [x.astype(jnp.float32) if isinstance(x, Array) and is_half(x) else None for x in leaves]

    def copy() -> Any:
        pairs = zip(leaves, wide, strict=True)
        copies = (x if w is None else from_bits(to_bits(x), w.astype(x.dtype)) for x, w in pairs)
        return jax.tree.unflatten(structure, copies)

    return copy


def fit(x: Array, shape: tuple[int, ...]) -> Array:
    """Cut, or pad with zeros, to `shape`."""
    padding = [(0, want - have, 0) for have, want in zip(x.shape, shape, strict=True)]
    return x if x.shape == shape else lax.pad(x, jnp.zeros((), x.dtype), padding)


def fitted(value: Value, shape: tuple[int, ...]) -> Value:
    """As `fit`, for a value of any type."""
    return rearrange(partial(fit, shape=shape), value)


def corner(shape: tuple[int, ...], rows: Any, columns: Any) -> Array:
    """True in the first rows and columns of a matrix."""
    return jnp.logical_and(jnp.arange(shape[0])[:, None] < rows, jnp.arange(shape[1]) < columns)


def poisoned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Never-written memory, on the host."""
    return np.full((*shape, dtype.itemsize), POISON_BYTE, np.uint8).view(dtype)[..., 0]


def poison(shape: tuple[int, ...], dtype: DType) -> Value:
    words = jnp.full(shape, poisoned((), UNSIGNED[min(dtype.size, 4)].numpy))
    if dtype.size == 8:
        return Int64Pair(words, words, signed=dtype.numpy.kind == "i")
    return lax.bitcast_convert_type(words, dtype.numpy)


def reinterpret(value: Value, dtype: DType) -> Value:
    """The same little-endian bytes as another type; the last axis scales. Guard floats with `refuse_gradient`."""
    if value.dtype == dtype.numpy:
        return value
    outer = value.shape[:-1]
    if isinstance(value, Int64Pair):
        value = jnp.stack([value.low, value.high], axis=-1).reshape(*outer, -1)
    if dtype.size == 8:
        words = _as_words(value, U32).reshape(*outer, -1, 2)
        return Int64Pair(words[..., 0], words[..., 1], signed=dtype.numpy.kind == "i")
    return lax.bitcast_convert_type(_as_words(value, UNSIGNED[dtype.size]), dtype.numpy)


def _as_words(x: Array, word: DType) -> Array:
    """By shifting, as XLA can merge two casts that change the width into one of the wrong shape."""
    x, size = to_bits(x), x.dtype.itemsize
    if size < word.size:
        count = word.size // size
        return reduce(jnp.bitwise_or, (x[..., i::count].astype(word.numpy) << 8 * size * i for i in range(count)))
    parts = [(x >> 8 * word.size * i).astype(word.numpy) for i in range(size // word.size)]
    return jnp.stack(parts, axis=-1).reshape(*x.shape[:-1], -1) if size > word.size else x


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def refuse_gradient(reason: str, source: SourceLine | None, value: Any) -> Any:
    """`value` unchanged. Differentiating it raises, where JAX would silently give zero."""
    return value


@refuse_gradient.defjvp
def _refuse(reason: str, source: SourceLine | None, primals: Any, tangents: Any) -> NoReturn:
    raise PtoError(f"no gradient can pass here: {reason}", *filter(None, [source]))


def pack_mask(mask: Array) -> Array:
    """One bit a column, lowest bit first. Each row starts a new byte."""
    return jnp.packbits(mask, axis=-1, bitorder="little")


def unpack_mask(packed: Array, columns: int) -> Array:
    return jnp.unpackbits(packed, axis=-1, count=columns, bitorder="little").astype(bool)
