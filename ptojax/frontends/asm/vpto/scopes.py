"""Runs a vector scope as one call of a vector function. Runs with the same values share a translation."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ptojax.builder.core import keep
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.asm.frame import Frame, Pointer
from ptojax.frontends.asm.pointers import addresses_named
from ptojax.frontends.asm.tree import Function, Op
from ptojax.frontends.asm.vpto.translation import SCOPES, Translation
from ptojax.isa.record import Operands
from ptojax.isa.regions import Memory
from ptojax.isa.vf.call import VF, vf_operands
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.program import first_equal
from ptojax.numerics.host import is_traced


class _Translated(NamedTuple):
    operands: Operands
    results: list[Any]
    unflushed: list[SourceLine]


def run_scope(frame: Frame, scope: Op, statement: Op | None = None) -> list[Any]:
    """`statement` is the call, for a function that is only this scope."""
    builder, captured = frame.builder, scope.blocks[0].captured
    values = {name: frame.values.get(name) for name in (frame.values if statement else captured)}
    known: dict[Hashable, _Translated] = frame.core.settings.setdefault("scopes", {})
    named = addresses_named(frame, Memory("vec", builder.owner_of("vec")))
    key = scope, len(named), *map(_likeness, values.values())
    if (translated := known.get(key)) is None:
        inner = {name: Runtime(x) if isinstance(x, int) and not captured.get(name) else x for name, x in values.items()}
        translated = _translated(Frame(frame.core, inner), scope)
        if _Unlike not in key:
            keep(known, key, translated)
    for line in translated.unflushed:
        fault = "an unaligned store holds its last bytes back until pto.vstas or pto.vstar, which never follows"
        builder.warn("constraint", fault, line)
    statement = statement or scope
    frame.note(statement, builder.issue(VF, translated.operands, frame.waits(statement)))
    return translated.results


def only_scope(function: Function) -> Op | None:
    """That of a function which holds nothing else."""
    match function.body.ops:
        case [scope, Op(name="return" | "func.return", operands=[])] if scope.name in SCOPES:
            return scope
    return None


class _Unlike:
    """Stands for a value that cannot be compared with those of other runs."""


def _likeness(value: Any) -> Hashable:
    if isinstance(value, TileHandle):
        return value.ref
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    return value if isinstance(value, int | Pointer) else _Unlike


def _translated(frame: Frame, scope: Op, leads: dict[str, int] | None = None) -> _Translated:
    translation = Translation(frame, leads or {})
    vf, tiles = translation.vf, translation.tiles
    for name, value in frame.values.items():
        if isinstance(value, Pointer) and value.tile:
            tiles.address(value, name)
    results = translation.scope(Frame(frame.core, dict(frame.values)), scope)
    unflushed = [state.unflushed for state in vf.unalign_registers if state.unflushed]
    vf.unalign_registers.clear()
    program, sizes = first_equal(vf.program(tiles.names)), tuple(vf.sizes.values())
    if leads is None and (needed := tiles.leads(program, sizes)):
        return _translated(frame, scope, needed)
    for name, value in zip(scope.results, results, strict=False):
        if not (isinstance(value, int | np.generic | Pointer) or is_traced(value)):
            raise PtoError(f"%{name} is used outside the vector scope that makes it, where it no longer exists")
    operands = vf_operands(vf, tiles.refs(program, sizes))._replace(program=program)
    return _Translated(operands, [int(x) if isinstance(x, int) else x for x in results], unflushed)
