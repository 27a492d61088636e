"""The numbers of C++: reading their bits, and the conversions that a call makes without being asked."""

import math
from typing import Any

import numpy as np

from ptojax.errors import PtoError
from ptojax.numerics.dtypes import FLOATS, INTEGERS, DType, find_dtype

_KEPT_BITS = 13
"""Two more than an f16 has. An f32 holds so many wherever a bf16 is not zero."""


def from_bits(type_name: str, bits: int) -> Any:
    """An integer is a Python one. Anything else is a NumPy scalar, which keeps a NaN's bits."""
    if type_name == "bool":
        return bool(bits & 0xFF)
    numpy_type = np.dtype(np.float64) if type_name == "f64" else find_dtype(type_name).numpy
    number = np.frombuffer((bits % 2**64).to_bytes(8, "little"), numpy_type, 1)[0]
    return int(number) if numpy_type.kind in "iu" else number


def to_bits(number: Any, dtype: DType) -> int:
    return int.from_bytes(np.array(number, dtype.numpy).tobytes(), "little")


def converted(name: str, number: Any, dtype: DType) -> Any:
    """An integer wraps, and a float loses its fraction. The builder rounds whatever becomes a float."""
    if dtype in FLOATS and isinstance(number, int | np.float64):
        return _for_one_rounding(float(number), dtype)
    if not isinstance(number, int | np.generic) or dtype not in INTEGERS:
        return number
    if isinstance(number, int):
        return from_bits(dtype.name, number)
    limits = np.iinfo(dtype.numpy)
    if not limits.min - 1 < float(number) < limits.max + 1:
        raise PtoError(f"{name} cannot be {number}: C++ does not say what that becomes as {dtype}")
    return math.trunc(float(number))


def _for_one_rounding(number: float, dtype: DType) -> float:
    """The builder rounds by way of f32. If all that this would drop is one odd bit, no tie arises on the way."""
    if dtype.size == 4 or not math.isfinite(number):
        return number
    fraction, exponent = math.frexp(abs(number))
    kept, dropped = divmod(math.ldexp(fraction, _KEPT_BITS), 1)
    return math.copysign(math.ldexp(int(kept) | bool(dropped), exponent - _KEPT_BITS), number)
