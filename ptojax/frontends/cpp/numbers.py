"""The numbers of C++: reading their bits, and the conversions that a call makes without being asked."""

import math
from typing import Any

import numpy as np

from ptojax.errors import PtoError
from ptojax.numerics.dtypes import FLOATS, INTEGERS, DType, find_dtype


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
    if not isinstance(number, int | np.generic) or dtype in FLOATS:
        return number
    if dtype not in INTEGERS:
        return number if isinstance(number, np.generic) else np.array(number % 256, np.uint8).view(dtype.numpy)[()]
    if isinstance(number, int):
        return from_bits(dtype.name, number)
    limits = np.iinfo(dtype.numpy)
    if not limits.min - 1 < float(number) < limits.max + 1:
        raise PtoError(f"{name} cannot be {number}: C++ does not say what that becomes as {dtype}")
    return math.trunc(float(number))
