"""64-bit integers as two arrays of 32-bit words, since JAX has no 64-bit types unless a global switch is on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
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
        pair: Int64Pair = jax.device_put(halved(array))
        return pair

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


def joined(value: "Array | Int64Pair") -> Array:
    """A pair as one 64-bit array, and any other array as it is. Call it with 64-bit types on."""
    if not isinstance(value, Int64Pair):
        return value
    return (value.high.astype(jnp.uint64) << 32 | value.low.astype(jnp.uint64)).astype(value.dtype)


def halved(array: Any) -> "Array | Int64Pair":
    """The inverse of `joined`. A NumPy array gives NumPy words."""
    if array.dtype.itemsize == 8:
        return Int64Pair(array.astype(np.uint32), (array >> 32).astype(np.uint32), signed=array.dtype.kind == "i")
    return array  # type: ignore[no-any-return]


def on_integers(function: Callable[..., Array], *values: "Array | Int64Pair") -> "Array | Int64Pair":
    """Apply a function of integer arrays, whatever their width."""
    if not any(isinstance(value, Int64Pair) for value in values):
        return function(*values)
    with jax.enable_x64(True):
        return halved(function(*map(joined, values)))
