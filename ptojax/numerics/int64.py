"""64-bit integers as two arrays of 32-bit words, since JAX has no 64-bit types unless a global switch is on."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from ptojax.errors import PtoError


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Int64Pair:
    """An int64 or uint64 array that passes whole through `jax.jit` and `jax.vmap`: a pytree of two uint32 arrays."""

    low: Array
    high: Array
    signed: bool = field(default=True, metadata={"static": True})

    @classmethod
    def from_numpy(cls, array: NDArray[Any]) -> "Int64Pair":
        """Split a NumPy int64 or uint64 array."""
        array = np.asarray(array)
        if array.dtype not in (np.int64, np.uint64):
            raise PtoError(f"Int64Pair.from_numpy takes an int64 or uint64 array, not {array.dtype}")
        pair: Int64Pair = jax.tree.map(jnp.asarray, cls._split(array))
        return pair

    @classmethod
    def _split(cls, array: Any) -> "Int64Pair":
        """The words as NumPy arrays."""
        return cls(array.astype(np.uint32), (array >> 32).astype(np.uint32), signed=array.dtype.kind == "i")

    def to_numpy(self) -> NDArray[Any]:
        """Join the words into a NumPy int64 or uint64 array."""
        if isinstance(self.low, jax.core.Tracer):
            raise PtoError("Int64Pair.to_numpy needs concrete values: call it outside jit and vmap")
        words = np.stack([np.asarray(self.low), np.asarray(self.high)], axis=-1)
        return np.ascontiguousarray(words).view(self.dtype).reshape(self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int64 if self.signed else np.uint64)


def subtract(a: Int64Pair, b: Int64Pair) -> Int64Pair:
    return Int64Pair(a.low - b.low, a.high - b.high - (a.low < b.low).astype(jnp.uint32), a.signed)


def absolute(a: Int64Pair) -> Int64Pair:
    """Wraps: the least value stays negative."""
    sign = jnp.uint32(0) - (a.high >> 31)
    return subtract(Int64Pair(a.low ^ sign, a.high ^ sign), Int64Pair(sign, sign))


def multiply(a: Int64Pair, b: Int64Pair) -> Int64Pair:
    """The low 64 bits of the product."""
    a0, a1, b0, b1 = a.low & 0xFFFF, a.low >> 16, b.low & 0xFFFF, b.low >> 16
    first = a1 * b0 + (a0 * b0 >> 16)
    second = a0 * b1 + (first & 0xFFFF)
    carried = a1 * b1 + (first >> 16) + (second >> 16)
    return Int64Pair(a.low * b.low, carried + a.low * b.high + a.high * b.low, a.signed)


def equal(a: Int64Pair, b: Int64Pair) -> Array:
    return (a.low == b.low) & (a.high == b.high)


def less(a: Int64Pair, b: Int64Pair) -> Array:
    a_high, b_high = (lax.bitcast_convert_type(x.high, jnp.int32 if a.signed else jnp.uint32) for x in (a, b))
    return (a_high < b_high) | ((a_high == b_high) & (a.low < b.low))
