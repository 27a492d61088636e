"""Scalar code's arrays and structs, and addresses as integers."""

from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler, Pointer
from ptojax.frontends.asm.tree import Item, Name, Op, shown
from ptojax.frontends.asm.types import GlobalType
from ptojax.isa.operands import Window

_TENSOR_SPACING = 1 << 52
"""Between the addresses that tensors are given. It is more than any holds."""


class _Aggregate(dict[tuple[int, ...], Any]):
    pass


def _member(frame: Frame, item: Item) -> tuple[_Aggregate, tuple[int, ...]]:
    aggregate = frame.of_kind(item, _Aggregate, "an array or a struct")
    if not isinstance(item, Name) or not item.indices:
        raise PtoError(f"{shown(item)} needs an index in brackets")
    return aggregate, frame.integers(item.indices)


def _get(frame: Frame, op: Op) -> Any:
    (item,) = op.inputs(1)
    aggregate, index = _member(frame, item)
    if index not in aggregate:
        raise PtoError(f"{shown(item)}{list(index)} is read but was never set")
    return aggregate[index]


def _set(frame: Frame, op: Op) -> None:
    item, value = op.inputs(2)
    aggregate, index = _member(frame, item)
    aggregate[index] = frame.value(value)


def _to_integer(frame: Frame, op: Op) -> int:
    pointer, memories = frame.pointer(op.inputs(1)[0]), frame.core.settings.setdefault("addressed", [])
    if pointer.memory not in memories:
        memories.append(pointer.memory)
    return int((memories.index(pointer.memory) + 1) * _TENSOR_SPACING + pointer.start)


def _to_pointer(frame: Frame, op: Op) -> Pointer:
    address, dtype = frame.integer(op.inputs(1)[0]), op.last_type(GlobalType, "a pointer type").dtype
    (number, start), memories = divmod(address, _TENSOR_SPACING), frame.core.settings.get("addressed", [])
    if not 0 < number <= len(memories) or start % dtype.size:
        raise PtoError(f"{address:#x} is not the address of an element of a tensor; it must come from pto.ptrtoint")
    return Pointer(Window(memories[number - 1], start, dtype, (), ()))


HANDLERS: dict[str, Handler] = {
    **{f"declare_{kind}": lambda frame, op: _Aggregate() for kind in ("local_array", "eventid_array", "struct")},
    **{f"{kind}_get": _get for kind in ("local_array", "eventid_array", "struct")},
    **{f"{kind}_set": _set for kind in ("local_array", "eventid_array", "struct")},
    "ptrtoint": _to_integer,
    "inttoptr": _to_pointer,
}
