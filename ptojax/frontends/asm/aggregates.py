"""Scalar code's arrays and structs."""

from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler
from ptojax.frontends.asm.tree import Item, Name, Op, shown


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


HANDLERS: dict[str, Handler] = {
    **{f"declare_{kind}": lambda frame, op: _Aggregate() for kind in ("local_array", "eventid_array", "struct")},
    **{f"{kind}_get": _get for kind in ("local_array", "eventid_array", "struct")},
    **{f"{kind}_set": _set for kind in ("local_array", "eventid_array", "struct")},
}
