"""The boundary between what users pass (NumPy and JAX arrays, Python numbers) and what instructions take."""

import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from ptojax.errors import PtoError, dims, listing
from ptojax.numerics.bits import Value, from_bits, to_bits
from ptojax.numerics.dtypes import F8E8M0, F32, FLOATS, NUMBERS, DType, find_dtype, mismatch_hint
from ptojax.numerics.floats import from_single, to_single
from ptojax.numerics.formats import values_of
from ptojax.numerics.int64 import Int64Pair

ARRAY_TYPES = (np.ndarray, np.generic, jax.Array, Int64Pair)


def is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def as_choice(name: str, given: Any, *choices: Any) -> Any:
    if not isinstance(given, type(choices[0])) or given not in choices:
        raise PtoError(f"{name} must be {listing(map(repr, choices))}, not {given!r}")
    return given


def flushes(subnormals: object) -> bool:
    return bool(as_choice("subnormals", subnormals, "keep", "flush") == "flush")


def as_array(name: str, given: Any) -> Any:
    if not isinstance(given, ARRAY_TYPES):
        raise PtoError(f"{name} must be a NumPy or JAX array, not {type(given).__name__}")
    return given


def as_integer(name: str, given: Any) -> int:
    """An integer that steers a kernel. JAX raises if it is tracing it."""
    if isinstance(given, int) and not isinstance(given, bool):
        return int(given)
    if isinstance(given, np.integer | np.ndarray | jax.Array) and given.shape == () and given.dtype.kind in "iu":
        return operator.index(given)
    raise PtoError(f"{name} must be an integer, not {given!r}")


def integer_between(name: str, given: Any, least: int, most: int) -> int:
    if not least <= (count := as_integer(name, given)) <= most:
        raise PtoError(f"{name} must be between {least} and {most}, not {count}")
    return count


def as_shape(given: Any) -> tuple[int, ...]:
    shape = tuple(as_integer("a size", size) for size in (given if isinstance(given, tuple | list) else [given]))
    if any(size < 0 for size in shape):
        raise PtoError(f"a shape cannot be negative, as {shape} is")
    return shape


def element_type(name: str, array: Any) -> DType:
    """The type of the array that a user passed as `name`."""
    if isinstance(array, Int64Pair):
        words = [(getattr(word, "dtype", None), np.shape(word)) for word in (array.low, array.high)]
        if words != [(np.uint32, words[0][1])] * 2:
            raise PtoError(f"{name}: an Int64Pair holds two uint32 arrays of one shape")
    try:
        return find_dtype(array.dtype)
    except PtoError as error:
        raise PtoError(f"{name}: {error}") from None


def to_value(array: Any) -> Value:
    """A user's array as instructions take it, with 64-bit integers split."""
    if isinstance(array, Int64Pair):
        return array
    if array.dtype.itemsize < 8:
        # `jnp.asarray` would compile a program for each shape. `device_put` may share the bytes that it is given.
        on_device: jax.Array = array if isinstance(array, jax.Array) else jax.device_put(np.array(array))
        return on_device
    if not isinstance(array, jax.Array):
        return Int64Pair.from_numpy(array)
    words = lax.bitcast_convert_type(array, jnp.uint32)
    return Int64Pair(words[..., 0], words[..., 1], signed=array.dtype.kind == "i")


def to_numpy(array: Any) -> NDArray[Any]:
    return array.to_numpy() if isinstance(array, Int64Pair) else np.asarray(array)


def known_number(given: Any) -> int | float | None:
    """The value of a number or of an array of no dimensions. None for anything else, and while JAX traces it."""
    if isinstance(given, int):
        return given
    if isinstance(given, ARRAY_TYPES) and given.shape == () and not is_traced(given):
        number = to_numpy(given).item()
        return number if isinstance(number, int | float) else None
    return None


def in_form_of(given: Any, result: Value | NDArray[Any]) -> Any:
    """`result` as a JAX array or, if it has 64 bits, in the form in which the user passed `given`."""
    if result.dtype.itemsize < 8 or isinstance(given, Int64Pair):
        return to_value(result)
    if isinstance(given, jax.Array):
        pair: Any = to_value(result)
        return lax.bitcast_convert_type(jnp.stack([pair.low, pair.high], axis=-1), given.dtype)
    return result if is_traced(result) else to_numpy(result)


def to_scalar(name: str, number: Any, dtype: DType) -> Any:
    """A number as a 0-d array of `dtype`. Floats round by way of f32, as they do once JAX traces them."""
    if not isinstance(number, (int, float, *ARRAY_TYPES)):
        raise PtoError(f"{name} must be a number, not {type(number).__name__}")
    if np.shape(number) != ():
        raise PtoError(f"{name} must be a number, not a {dims(np.shape(number))} array")
    if is_traced(number):
        return _traced_scalar(name, number, dtype)
    if not isinstance(number, int):
        number = to_numpy(number)
        if number.dtype == dtype.numpy:
            return number.copy()
        number = number.item()
    if not isinstance(number, int | float):
        raise PtoError(f"{name} must be a real number, not {number!r}")
    limits = np.iinfo(np.int64 if dtype.is_float else dtype.numpy)
    if dtype.is_float and (isinstance(number, float) or limits.min <= number <= limits.max):
        with np.errstate(over="ignore", under="ignore"):
            return np.array(number, np.float32).astype(dtype.numpy)
    if not limits.min <= number <= limits.max or number != int(number):
        raise PtoError(f"{name} cannot be {number}, which {dtype} does not hold")
    return np.array(int(number), dtype.numpy)


def pad_value(pad: str | float, dtype: DType) -> Any:
    """A number, or "zero", "max" or "min". The ends of a float type are its infinities, if it has them."""
    if not isinstance(pad, str):
        return to_scalar("the pad value", pad, dtype)
    if pad == "zero":
        return np.zeros(dtype.size, np.uint8).view(dtype.numpy).reshape(())
    if dtype not in NUMBERS:
        numbers = np.array([-np.inf, *[np.nan] * 253, np.inf]) if dtype is F8E8M0 else values_of(dtype)
        code = int((np.nanargmax if pad == "max" else np.nanargmin)(numbers))
        return np.array(code, np.uint8).view(dtype.numpy)
    ends = (-np.inf, np.inf) if dtype.is_float else (np.iinfo(dtype.numpy).min, np.iinfo(dtype.numpy).max)
    return np.array(ends[pad == "max"], dtype.numpy)


def to_words(name: str, given: Any, dtype: DType) -> Any:
    """A few numbers as a vector of `dtype`."""
    if not isinstance(given, (tuple, list, np.ndarray, jax.Array)) or not getattr(given, "ndim", 1):
        raise PtoError(f"{name} must be a sequence of numbers, not {type(given).__name__}")
    words = [to_scalar(name, word, dtype) for word in (given if isinstance(given, tuple | list) else given.ravel())]
    return jnp.stack(words) if is_traced(words) else np.array(words, dtype.numpy)


def _traced_scalar(name: str, number: Any, dtype: DType) -> Value:
    if number.dtype == dtype.numpy:
        return to_value(number)
    if dtype.is_float and not isinstance(number, Int64Pair):
        if all(number.dtype != known.numpy for known in FLOATS):
            number = number.astype(F32.numpy)
        single = to_single(to_bits(number), find_dtype(number.dtype))
        return from_bits(from_single(single, dtype), number.astype(dtype.numpy))
    given = find_dtype(number.dtype)
    raise PtoError(f"{name} is traced, so it must already be {dtype}, not {given}{mismatch_hint(dtype, given)}")
