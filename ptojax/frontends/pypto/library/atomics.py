"""Atomic updates of one element of a tensor. Each passes the scalar cache by, and gives the element's old value."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ptojax.builder.calls import writing
from ptojax.errors import PtoError, listing
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import expect
from ptojax.frontends.pypto.memory import TensorValue
from ptojax.frontends.pypto.scalars import converted
from ptojax.isa.operands import Window
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.dtypes import F32, I32, I64, U32, U64, DType
from ptojax.numerics.host import as_integer

_UNSIGNED = U32, U64
_INTEGERS = I32, I64, *_UNSIGNED
_NUMBERS = *_INTEGERS, F32


def _element(tensor: Any, offset: Any, types: tuple[DType, ...] = _NUMBERS) -> Window:
    element: Window = expect("tensor", tensor, TensorValue).element(as_integer("offset", offset))
    if element.dtype not in types:
        raise PtoError(f"this atomic operation takes a tensor of {listing(types)}, not {element.dtype}")
    return element


def _operand(value: Any, element: Window) -> Any:
    if isinstance(value, float | np.floating) and not element.dtype.is_float:
        raise PtoError(f"the tensor is {element.dtype}, so its operand must be an integer, not {value}")
    return converted(value, element.dtype)


def _read(core: Core, element: Window) -> Any:
    """Other cores may run during a read. It is then made again, so that none comes between it and the write."""
    core.budget.idle = 0
    while True:
        issued = len(core.recorder.table)
        value = core.read(element, is_cached=False, is_atomic=True)
        if len(core.recorder.table) == issued + 1:
            return value if element.dtype.is_float else Runtime(value)


def _write(core: Core, element: Window, value: Any) -> None:
    core.run(core.guarded(*writing(element, converted(value, element.dtype), is_cached=False, is_atomic=True)))


def _update(core: Core, element: Window, change: Callable[[Any, Any], Any], operand: Any) -> Any:
    operand, old = _operand(operand, element), _read(core, element)
    with np.errstate(all="ignore"):
        _write(core, element, change(old, operand))
    return old


def _updating(change: Callable[[Any, Any], Any], types: tuple[DType, ...]) -> Callable[..., Any]:
    return lambda core, tensor, offset, value: _update(core, _element(tensor, offset, types), change, value)


def _counting(change: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda core, tensor, offset, limit: _update(core, _element(tensor, offset, _UNSIGNED), change, limit)


def atomic_cas(core: Core, tensor: Any, offset: Any, compare: Any, value: Any) -> Any:
    element = _element(tensor, offset)
    expected, new, old = _operand(compare, element), _operand(value, element), _read(core, element)
    if old == expected:
        _write(core, element, new)
    return old


def atomic_store(core: Core, tensor: Any, offset: Any, value: Any) -> None:
    element = _element(tensor, offset)
    _write(core, element, _operand(value, element))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "atomic_add": _updating(operator.add, _NUMBERS),
    "atomic_sub": _updating(operator.sub, _NUMBERS),
    "atomic_max": _updating(max, _NUMBERS),
    "atomic_min": _updating(min, _NUMBERS),
    "atomic_exch": _updating(lambda old, value: value, _NUMBERS),
    "atomic_and": _updating(operator.and_, _INTEGERS),
    "atomic_or": _updating(operator.or_, _INTEGERS),
    "atomic_xor": _updating(operator.xor, _INTEGERS),
    "atomic_inc": _counting(lambda old, limit: 0 if old >= limit else old + 1),
    "atomic_dec": _counting(lambda old, limit: limit if not old or old > limit else old - 1),
    "atomic_cas": atomic_cas,
    "atomic_load": lambda core, tensor, offset: _read(core, _element(tensor, offset)),
    "atomic_store": atomic_store,
}
