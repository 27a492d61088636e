"""Finds where a vector function could store over elements that compiled code has yet to read.

Materialising every stored register would be safe (see `numerics/buffers.py`), but up to three times as slow. A store
needs none if each lane comes only from the element that it replaces, and from buffers that nothing writes.
"""

from collections.abc import Mapping
from typing import TypeAlias

from ptojax.isa.vf.program import Block, Branch, Loop, walk
from ptojax.isa.vf.record import Argument, Mask, RegInstr, Register, Span, Table

_Origins: TypeAlias = frozenset[Span | None]
"""The spans of written buffers that a register's lanes come from, each from its own element. None is any element."""
_ANYWHERE: _Origins = frozenset([None])


def find_hazards(body: Block, units: Mapping[str, int]) -> set[RegInstr]:
    """The instructions whose results must be materialised. `units` gives each written tile's buffer's element size."""
    hazards: set[RegInstr] = set()

    def scan(block: Block, origins: dict[str, _Origins]) -> None:
        for statement in block:
            if isinstance(statement, RegInstr):
                if _is_hazard(statement, origins, units):
                    hazards.add(statement)
                continue
            # Integers change here, so equal offsets may now be different places.
            origins.update({name: _ANYWHERE for name, spans in origins.items() if spans})
            inner = (x for x in walk((statement,)) if isinstance(x, RegInstr))
            origins.update({x.name: _ANYWHERE for i in inner for x in i.results if isinstance(x, Register | Mask)})
            if isinstance(statement, Loop):
                scan(statement.body, dict(origins))
            elif isinstance(statement, Branch):
                scan(statement.then, dict(origins))
                scan(statement.otherwise, dict(origins))

    scan(body, {})
    return hazards


def _is_hazard(instr: RegInstr, origins: dict[str, _Origins], units: Mapping[str, int]) -> bool:
    """It also notes the origins of the registers that `instr` gives."""

    def origins_of(argument: Argument) -> _Origins:
        if isinstance(argument, Register | Mask):
            return origins.get(argument.name, frozenset())
        if not isinstance(argument, Span | Table) or argument.tile not in units:
            return frozenset()
        is_plain = isinstance(argument, Span) and argument.dtype.size == units[argument.tile]
        return frozenset([argument]) if is_plain else _ANYWHERE  # type: ignore[list-item]

    found: _Origins = frozenset().union(*map(origins_of, instr.arguments))
    sizes = {x.dtype.size for x in (*instr.arguments, *instr.results, *found) if isinstance(x, Register | Span)}
    keeps_lanes = instr.keeps_lanes and len(sizes) == 1
    stores_elsewhere = any(found - {place} for place in instr.results if isinstance(place, Span))
    is_hazard = bool(found) and (stores_elsewhere or not keeps_lanes)
    origins.update(
        {x.name: frozenset() if is_hazard else found for x in instr.results if isinstance(x, Register | Mask)}
    )
    return is_hazard
