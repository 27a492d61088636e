"""The element types."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ptojax.errors import PtoError, listing


@dataclass(frozen=True, eq=False)
class DType:
    name: str
    numpy: np.dtype[Any]
    size: int
    is_float: bool
    """Whether JAX holds it as a float."""
    bits: int

    def __repr__(self) -> str:
        return self.name


def _define(name: str, scalar_type: type, bits: int | None = None) -> DType:
    numpy = np.dtype(scalar_type)
    return DType(name, numpy, numpy.itemsize, numpy.kind not in "iu", bits or 8 * numpy.itemsize)


F16, BF16, F32 = _define("f16", np.float16), _define("bf16", ml_dtypes.bfloat16), _define("f32", np.float32)
I8, I16, I32, I64 = (_define(f"i{8 * np.dtype(t).itemsize}", t) for t in (np.int8, np.int16, np.int32, np.int64))
U8, U16, U32, U64 = (_define(f"u{8 * np.dtype(t).itemsize}", t) for t in (np.uint8, np.uint16, np.uint32, np.uint64))

F8E4M3, F8E5M2 = _define("f8e4m3", ml_dtypes.float8_e4m3fn), _define("f8e5m2", ml_dtypes.float8_e5m2)
F8E8M0 = _define("f8e8m0", ml_dtypes.float8_e8m0fnu)
# JAX has no types for these, so they travel as bytes: one code each, or two of the 4-bit ones.
HIF8 = _define("hif8", np.uint8)
F4E2M1, F4E1M2, I4 = (_define(name, np.uint8, bits=4) for name in ("f4e2m1", "f4e1m2", "i4"))

FLOATS = (F16, BF16, F32)
INTEGERS = (I8, U8, I16, U16, I32, U32, I64, U64)
NUMBERS = FLOATS + INTEGERS
"""The types with arithmetic. The others are only moved and converted."""
EIGHT_BIT_FLOATS = (F8E4M3, F8E5M2, F8E8M0, HIF8)
ALL = (*NUMBERS, *EIGHT_BIT_FLOATS, F4E2M1, F4E1M2, I4)
UNSIGNED = {dtype.size: dtype for dtype in (U8, U16, U32, U64)}

_BY_NAME = {dtype.name: dtype for dtype in ALL} | {"half": F16, "float": F32}
_BY_NUMPY = {dtype.numpy: dtype for dtype in reversed(ALL)}


def find_dtype(spec: Any) -> DType:
    """The type meant by a name such as "f16", or by a NumPy or JAX type."""
    if isinstance(spec, DType):
        return spec
    # Our names go first: to NumPy, "u8" is eight bytes and "f16" sixteen.
    if isinstance(spec, str) and spec in _BY_NAME:
        return _BY_NAME[spec]
    if isinstance(spec, str):
        found = next((dtype for dtype in ALL if dtype.numpy.name == spec), None)
    else:
        try:
            spec = spec if spec is None else np.dtype(spec)
            found = _BY_NUMPY.get(spec)
        except (TypeError, ValueError):
            found = None
    if found is None:
        raise PtoError(f"unsupported element type {spec}; choose {listing(ALL)}")
    return found


_GROUPS = {
    "floats": FLOATS,
    "ints": INTEGERS[:6],
    "longs": INTEGERS[6:],
    "numbers": NUMBERS,
    "fp8": (F8E4M3, F8E5M2),
    "fp4": (F4E2M1, F4E1M2),
    "all": ALL,
}


def type_group(names: str) -> tuple[DType, ...]:
    """The types in a list such as `floats,i32`. `ints` have up to 32 bits, and `longs` 64."""
    return tuple(dtype for name in names.split(",") for dtype in _GROUPS.get(name) or (_BY_NAME[name],))


def mismatch_hint(wanted: DType, given: DType) -> str:
    """What to add to a type error that JAX's silent narrowing of 64-bit arrays may have caused."""
    if {wanted, given} not in ({I64, I32}, {U64, U32}):
        return ""
    return (
        ". JAX narrows int64 to int32 (and uint64 to uint32) on the way into jit or vmap:"
        " pass ptojax.Int64Pair.from_numpy(array) there"
    )
