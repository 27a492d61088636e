"""The values that a scope's loops and branches pass on. Each becomes a variable of the vector function."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.asm.types import ScalarType, Type
from ptojax.frontends.asm.vpto import loaded
from ptojax.frontends.asm.vpto.reached import Tiles
from ptojax.isa.vf.builder import Builder, MaskOf, UnalignRegister
from ptojax.isa.vf.integers import Expr, variables_of
from ptojax.isa.vf.operation import describe
from ptojax.isa.vf.ops.casts import BITCAST
from ptojax.isa.vf.program import Assign
from ptojax.isa.vf.record import Mask, Register
from ptojax.isa.vf.vpto.spelling import Address


def variable_for(vf: Builder, name: str, value: Any, kind: Type | None) -> Any:
    """One that can hold `value`. An alignment state needs none."""
    if isinstance(kind, ScalarType) and kind.dtype and (kind.is_float or isinstance(value, Register)):
        return Register(loaded.new_name(vf), kind.dtype)
    if isinstance(value, Register | Mask):
        return replace(value, name=name)
    if isinstance(value, Address):
        return replace(value, offset=Expr(name))
    if isinstance(value, int | Expr):
        return Expr(name)
    if not isinstance(value, UnalignRegister):
        raise PtoError(f"a loop or branch in a vector scope cannot pass on {describe(value)}")
    return value


def assign(vf: Builder, tiles: Tiles, variables: Sequence[Any], values: Sequence[Any]) -> None:
    """All at once, so a value that is made of an earlier variable is set aside first."""
    if len(values) != len(variables):
        raise PtoError(f"{len(values)} values are passed on where {len(variables)} are expected")
    moves, changed = [], set[str]()
    for variable, value in zip(variables, values, strict=True):
        if isinstance(variable, Address) and isinstance(value, Address):
            value, variable = tiles.within(value, variable).offset, variable.offset
        if value == variable or (isinstance(variable, UnalignRegister) and isinstance(value, UnalignRegister)):
            continue
        if changed & _names_in(value):
            aside = variable_for(vf, vf.fresh("t"), value, None)
            _move(vf, aside, value)
            value = aside
        moves.append((variable, value))
        changed |= _names_in(variable)
    for variable, value in moves:
        _move(vf, variable, value)


def _names_in(value: Any) -> set[str]:
    return {value.name} if isinstance(value, Register | Mask) else variables_of(value)


def _move(vf: Builder, variable: Any, value: Any) -> None:
    if isinstance(variable, Expr) and isinstance(value, int | Expr):
        vf.add(Assign(variable.op, vf.integer(value), vf.source))
    elif isinstance(variable, Mask) and isinstance(value, Mask):
        vf.targets = [variable.name]
        vf.emit(BITCAST, [value.whole], MaskOf(variable.dtype))
    elif isinstance(variable, Register) and not isinstance(value, Mask | Address | UnalignRegister):
        source = loaded.in_register(vf, value, variable.dtype)
        vf.targets = [variable.name]
        vf.emit(BITCAST, [source], variable.dtype, keeps_lanes=True)
    else:
        raise PtoError(f"what starts as {describe(variable)} cannot be passed on as {describe(value)}")
