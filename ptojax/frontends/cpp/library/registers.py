"""Register code. The calls of a `__VEC_SCOPE__` are gathered, and issued as one vector function when it ends.

A worker numbers the scopes that it has told of. Of one that makes the same calls again, it tells only that number.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ptojax.errors import PtoError
from ptojax.frontends.cpp.choices import Choice
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.operands import Pointer, element_type, reads, tile_at
from ptojax.frontends.cpp.register_calls import MEANINGS, Constant, RegisterCall, Variable
from ptojax.frontends.cpp.vector_functions import VectorFunction, vector_function
from ptojax.isa.operands import TileRef
from ptojax.isa.vf.call import VF
from ptojax.numerics.dtypes import U8
from ptojax.numerics.host import is_traced

CALLS = *MEANINGS, "enter_registers", "leave_registers", "repeat_registers"
_SCOPE = "__VEC_SCOPE__"
_PLAIN = frozenset([Variable, Pointer, Choice, int, bool])
_remembered = lru_cache(maxsize=64)(vector_function)
"""Other workers, and later launches, tend to tell of the same calls."""


class _Scope(NamedTuple):
    calls: list[RegisterCall]
    traced: list[Any]


@reads("register")
def _register(core: Core, type_name: str, words: Sequence[int]) -> Variable:
    names = words[1].to_bytes(8, "little").rstrip(b"\0").decode(), type_name
    return Variable(words[0], *(None if name == "bool" else element_type(name, "a register") for name in names))


@handles("enter_registers")
def _enter(core: Core, call: Call) -> None:
    if core.scope is not None:
        raise PtoError(f"a {_SCOPE} cannot stand inside another")
    core.scope = _Scope([], [])


@handles(*MEANINGS)
def _gather(core: Core, call: Call) -> None:
    if core.scope is None:
        what = "a copy of a register" if call.name == "register_copy" else call.name
        raise PtoError(f"{what} is supported only on registers, inside a {_SCOPE}")
    operands = call.operands
    if not _PLAIN.issuperset(map(type, operands)):
        operands = tuple(x if type(x) in _PLAIN else _constant(core.scope, call.name, x) for x in operands)
    core.scope.calls.append((call.name, core.builder.line, operands))


def _constant(scope: _Scope, name: str, operand: Any) -> Constant:
    if isinstance(operand, np.generic):
        return Constant((operand.dtype, operand.tobytes()), operand)
    if not is_traced(operand):
        raise PtoError(f"{name} takes only registers, pointers, numbers and its own options")
    scope.traced.append(operand)
    return Constant(id(operand), operand)


@handles("leave_registers")
def _leave(core: Core, call: Call) -> None:
    (calls, traced), core.scope = core.scope, None
    function = (vector_function if traced else _remembered)(tuple(calls)) if calls else None
    if (number := call.operands[0]) >= 0:
        core.known_scopes[number] = function, len(calls)
    _issue(core, function)


@handles("repeat_registers")
def _repeat(core: Core, call: Call) -> None:
    function, count = core.known_scopes[call.operands[0]]
    core.scope = None
    core.untold_calls += count
    _issue(core, function)


def _issue(core: Core, function: VectorFunction | None) -> None:
    if function:
        operands, spans = function
        core.builder.issue(VF, operands._replace(tiles=tuple(_tile(core, *span) for span in spans)))


def _tile(core: Core, address: int, size: int) -> TileRef:
    """The lanes that a mask leaves out may lie past the end of the memory."""
    place, capacity = core.pointer(address), core.builder.target.capacity
    if place.memory.space != "vec":
        raise PtoError(f"register code reaches only vec memory, not {place.memory.space} memory")
    room = (place.memory.size or (capacity["vec"] if capacity else place.start + size)) - place.start
    if room <= 0:
        raise PtoError(f"register code reaches byte {place.start} of vec memory that has {place.start + room}")
    return tile_at(core, address, (1, min(size, room)), U8, "vec", "row_major", None, 0)
