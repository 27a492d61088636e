"""Checks a launch's arguments against the kernel's annotations, and makes them what the kernel's code sees."""

import dataclasses
import re
from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.declarations import (
    BOOL,
    Dimension,
    Ptr,
    Tensor,
    TensorLayout,
    Unsupported,
    data_type,
    stored_as,
)
from ptojax.frontends.pypto.images import OF_TENSORS, ImageTensor
from ptojax.frontends.pypto.memory import TensorValue
from ptojax.frontends.pypto.scalars import at_run_time, converted
from ptojax.frontends.pypto.structs import Struct
from ptojax.isa.operands import Window
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.dtypes import F4E1M2, F4E2M1, F8E4M3, F8E5M2, F8E8M0, F32, I4, I64, U16, U32, DType, mismatch_hint
from ptojax.numerics.host import is_traced, to_scalar

_TAKES_ANY_BYTES = (U16, U32, F8E4M3, F8E5M2, F8E8M0, F4E2M1, F4E1M2, I4)
"""torch lacks these or supports them poorly, so the vendor accepts a tensor of any type for them."""
_PYTHON_TYPES = {int: I64, float: F32, bool: BOOL}


def parameter(name: str, annotation: Any, given: Any) -> Any:
    """`given` is a `Window` if the argument was an array."""
    if isinstance(annotation, Unsupported):
        raise annotation.refusal()
    if isinstance(annotation, Tensor | Ptr):
        return None if given is None else _tensor(name, annotation, given)
    if dataclasses.is_dataclass(annotation) and isinstance(annotation, type):
        if type(given).__name__ != annotation.__name__ or not dataclasses.is_dataclass(given):
            raise PtoError(f"{name} must be a {annotation.__name__}, not {type(given).__name__}")
        fields = dataclasses.fields(annotation)
        values = {f.name: _field(f"{name}.{f.name}", f.type, getattr(given, f.name)) for f in fields}
        return Struct(annotation.__name__, values)
    dtype = annotation if isinstance(annotation, DType) else _PYTHON_TYPES.get(annotation)
    if dtype is None:
        raise PtoError(
            f"{name} must be annotated as a pl.Tensor, pl.Ptr, data type or tiling class, not {annotation!r}"
        )
    return _scalar(name, dtype, given)


def _scalar(name: str, dtype: DType, given: Any) -> Any:
    if isinstance(given, Window):
        raise PtoError(f"{name} must be a number, not a {dims(given.shape)} array")
    if is_traced(given) and not dtype.is_float:
        return given  # it may fill a register, but cannot steer
    if isinstance(given, int) and not dtype.is_float and dtype.bits > 8 and 0 <= given < 2**dtype.bits:
        return converted(given, dtype)  # the bits of a float, say, may be given without a sign
    number = to_scalar(name, given, stored_as(dtype))
    return number[()] if dtype.is_float else Runtime(number)


def _field(name: str, annotation: Any, given: Any) -> Any:
    text = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", repr(annotation))
    match = re.fullmatch(r"(int|float|bool)(?:\[(\w+)\])?", text)
    if not match:
        raise PtoError(f"{name}: a tiling field of type {text} is not supported, only int, float, bool and int[N]")
    dtype = next(dtype for kind, dtype in _PYTHON_TYPES.items() if kind.__name__ == match[1])
    if match[2] is None:
        return _scalar(name, dtype, given)
    if not isinstance(given, list | tuple) or (match[2].isdigit() and len(given) != int(match[2])):
        raise PtoError(f"{name} must be a list of {match[2]} numbers, not {given!r}")
    return tuple(_scalar(name, dtype, item) for item in given)


def _tensor(name: str, annotation: Tensor | Ptr, given: Any) -> TensorValue:
    if not isinstance(given, Window):
        raise PtoError(f"{name} must be a torch, NumPy or JAX array with at least one axis, not {type(given).__name__}")
    dtype = stored_as(data_type(f"the type of {name}", annotation.dtype))
    window = Window.dense(given.memory, given.start, dtype, given.shape)
    if isinstance(annotation, Ptr):
        return TensorValue(window, None)
    if given.dtype.numpy != dtype.numpy and dtype not in _TAKES_ANY_BYTES:
        raise PtoError(f"{name} is declared {dtype}, but the array is {given.dtype}{mismatch_hint(dtype, given.dtype)}")
    if annotation.layout not in (TensorLayout.ND, TensorLayout.NZ, *OF_TENSORS):
        raise PtoError(f"{name}: a tensor with layout {annotation.layout} is not supported")
    declared = list(annotation.shape)
    if declared[-1:] == [...]:
        declared[-1:] = [Dimension.STATIC] * (len(given.shape) - len(declared) + 1)
    if unknown := [size for size in declared if not isinstance(size, int | Dimension)]:
        raise PtoError(f"{name}: a dimension of {unknown[0]!r} is not supported")
    sizes = list(zip(declared, given.shape, strict=False))
    if len(declared) != len(given.shape) or any(isinstance(wanted, int) and wanted != size for wanted, size in sizes):
        wanted = dims(getattr(size, "name", size) for size in declared)
        raise PtoError(f"{name} is declared {wanted}, but the array is {dims(given.shape)}")
    shape = tuple(at_run_time(size) if wanted is Dimension.DYNAMIC else size for wanted, size in sizes)
    if annotation.layout in OF_TENSORS:
        if len(shape) != len(annotation.layout.name):
            raise PtoError(f"{name} is declared {annotation.layout.name}, but the array is {dims(given.shape)}")
        return ImageTensor(window, shape)
    return TensorValue(window, shape, is_fractal=annotation.layout is TensorLayout.NZ)
