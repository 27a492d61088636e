"""Prepares statements to be run. Those that look alike but for the names of their values share that work."""

import struct
from collections.abc import Hashable
from typing import Any, NamedTuple

from ptojax.builder.core import keep
from ptojax.builder.templates import Call
from ptojax.frontends.asm import places, scalars, signals
from ptojax.frontends.asm.frame import Frame, Handler, Step
from ptojax.frontends.asm.instructions import run_instruction
from ptojax.frontends.asm.tree import Name, Op, Word
from ptojax.frontends.asm.types import Type

_ORDERING = frozenset(("event", "waits"))
_SHORTCUTS = scalars.SHORTCUTS | places.SHORTCUTS


class _Look(NamedTuple):
    step: Step | None
    types: list[Type]
    """Its key holds their identities."""


_LOOKS: dict[Hashable, _Look] = {}


def prepare(op: Op, handler: Handler) -> tuple[Step | None, list[str]]:
    """A quicker way than `handler`, if there is one, and the names of the values that it takes."""
    if op.name not in _SHORTCUTS and op.name not in places.REPEATABLE and not _issues(op, handler):
        return None, []
    key, names = _described(op)
    if (look := _LOOKS.get(key)) is None:
        keep(_LOOKS, key, look := _Look(_step(op, handler), op.types + op.result_types))
    return look.step, names


def _issues(op: Op, handler: Handler) -> bool:
    return handler is run_instruction or op.name in signals.REPEATABLE


def _described(op: Op) -> tuple[Hashable, list[str]]:
    """All but its names, its line and the numbers of its events; and those names."""
    key: list[Any] = [
        op.name,
        len(op.results),
        len(op.types),
        *map(id, op.types),
        *map(id, op.result_types),
        *op.groups,
    ]
    names: list[str] = []
    for items in (op.operands, *op.groups.values()):
        key.append(len(items))
        for item in items:
            if type(item) is Name and item.indices is None:
                names.append(item.text)
                key.append(None)
            else:
                key.append(item if type(item) is Word else _frozen(item, names))
    for name, value in op.attributes.items():
        key.append((name, name not in _ORDERING and _frozen(value, names)))
    return tuple(key), names


def _frozen(given: Any, names: list[str]) -> tuple[Any, ...]:
    if (kind := type(given)) is Name:
        names.append(given.text)
        return kind, given.indices and _frozen(given.indices, names)
    if kind in (list, tuple, dict):
        return kind, *(_frozen(x, names) for x in (given.items() if kind is dict else given))
    return kind, struct.pack("d", given) if kind is float else given


def _step(op: Op, handler: Handler) -> Step | None:
    is_ordered = not _ORDERING.isdisjoint(op.attributes)
    if op.name in _SHORTCUTS:
        return _SHORTCUTS[op.name](op, handler)
    return _by_template(handler, is_ordered) if _issues(op, handler) or not is_ordered else None


def _by_template(handler: Handler, is_ordered: bool) -> Step:
    names = object(), object()

    def step(frame: Frame, op: Op, args: list[Any]) -> Any:
        core = frame.core
        call = Call(core.builder, names[core.is_as_recorded], args, op.where)
        if not (template := call.find()):
            results = handler(frame, op)
            if all(x is not None for x in args):  # or it may have made a tile of that name
                call.learn(results[0] if type(results) is list and len(results) == 1 else results)
            return results
        if is_ordered:
            frame.note(op, call.replay(template, frame.waits(op)))
        else:
            call.replay(template, ())
        return call.result

    return step
