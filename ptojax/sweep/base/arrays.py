"""A case's arrays in their two forms, NumPy arrays on the host and words under JAX, and as a kernel's arguments."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from jax import Array, ShapeDtypeStruct, lax
from numpy.typing import NDArray

from ptojax.launch.kernel import Kernel
from ptojax.numerics.bits import Value, poison, poisoned, to_bits
from ptojax.numerics.dtypes import I64, DType, find_dtype
from ptojax.numerics.host import to_numpy
from ptojax.numerics.int64 import Int64Pair, halved

Arrays: TypeAlias = dict[str, NDArray[Any]]
Shape: TypeAlias = tuple[int, ...]
Words: TypeAlias = tuple[Array, ...]
"""An array as unsigned bit patterns, low word first. Only 64-bit types take two."""


def corner(valid: Shape) -> Any:
    """The index of the first so many elements along the last axes."""
    return (..., *map(slice, valid))


def from_words(words: Words, dtype: DType) -> Value:
    if len(words) == 2:
        return Int64Pair(words[0], words[1], dtype is I64)
    return lax.bitcast_convert_type(words[0], dtype.numpy)


def to_words(value: Value) -> Words:
    return (value.low, value.high) if isinstance(value, Int64Pair) else (to_bits(value),)


def on_host(words: Words, dtype: np.dtype[Any]) -> NDArray[Any]:
    """On a CPU this copies nothing, unless there are two words to join."""
    if len(words) == 1:
        return to_numpy(words[0]).view(dtype)
    return np.stack([to_numpy(word) for word in words], axis=-1).view(dtype)[..., 0]


def as_words(array: NDArray[Any]) -> Any:
    """The inverse of `on_host`."""
    return (array.view(f"u{array.itemsize}"),) if array.itemsize < 8 else to_words(halved(array))


def host_arguments(arguments: Mapping[str, Any], inputs: Arrays) -> dict[str, Any]:
    """With the inputs in their places, and poison for any other tensor that is only a shape and a type."""
    given = {name: inputs.get(name, x) for name, x in arguments.items()}
    return given | {name: poisoned(x.shape, x.dtype) for name, x in given.items() if isinstance(x, ShapeDtypeStruct)}


def traced_arguments(arguments: Mapping[str, Any], inputs: Mapping[str, Words]) -> dict[str, Any]:
    """As `host_arguments`, under a JAX transformation."""

    def argument(name: str, given: Any) -> Any:
        if name in inputs:
            return from_words(inputs[name], find_dtype(given.dtype))
        return poison(given.shape, find_dtype(given.dtype)) if isinstance(given, ShapeDtypeStruct) else given

    return {name: argument(name, given) for name, given in arguments.items()}


def written_by(kernel: Kernel, arguments: dict[str, Any]) -> Arrays:
    """Calling the kernel would give JAX arrays, and making those compiles a copy for each new shape."""
    return {name: to_numpy(array) for name, array in kernel._launch((), arguments).results().items()}
