"""Follows a vector function's integers on the host, to learn which bytes it reaches before it runs.

JAX would clamp a bad address, so each one is found here.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ptojax.errors import Finding, PtoError
from ptojax.isa.vf.control_flow import TooManyTrips, follow
from ptojax.isa.vf.integers import on_host, variables_of
from ptojax.isa.vf.program import Assign, Block, Branch, Loop, Program, Statement
from ptojax.isa.vf.record import Number, RegInstr, Span, Table


class Extent(NamedTuple):
    """The first and last offset at which `place` is accessed, and where the last access ends if that is known."""

    instr: RegInstr
    place: Span | Table
    first: int
    last: int
    stop: int


class Reach(NamedTuple):
    extents: tuple[Extent, ...]
    faults: tuple[Finding, ...]
    executed: int
    """How many instructions run."""


@lru_cache(maxsize=4096)
def reach(program: Program, sizes: tuple[int, ...]) -> Reach:
    integers, scalars = dict(zip(program.sizes, sizes, strict=True)), set(program.scalars)
    offsets: dict[int, tuple[RegInstr, Span | Table, set[int]]] = {}
    faults: dict[Hashable, Finding] = {}
    executed = 0

    def visit(instr: RegInstr) -> None:
        nonlocal executed
        executed += 1
        for place in instr.accesses:
            offset = on_host(place.offset, integers)
            offsets.setdefault(id(place), (instr, place, set()))[2].add(offset)
            if offset % place.alignment:
                fault = f"{instr.mnemonic} at byte {offset} of {place.tile} needs a multiple of {place.alignment}"
                faults.setdefault(id(instr), Finding("alignment", "error", fault, (instr.source,)))
        for argument in instr.arguments:
            if isinstance(argument, Number) and argument.value.op not in scalars:
                count = on_host(argument.value, integers)
                if argument.most is not None and not 0 <= count <= argument.most:
                    raise PtoError(f"{instr.mnemonic} takes 0 to {argument.most} lanes, not {count}")

    try:
        _refuse_too_many_trips(program, dict(integers))
        follow(program.body, integers, visit)
    except PtoError as error:
        faults[None] = Finding("constraint", "error", error._message, error._sources[:1])
    extents = (
        Extent(instr, place, min(seen), max(seen), max(seen) + (place.size if isinstance(place, Span) else 0))
        for instr, place, seen in offsets.values()
    )
    return Reach(tuple(extents), tuple(faults.values()), executed)


def _refuse_too_many_trips(program: Program, integers: dict[str, int]) -> None:
    """Following only what steers the loops takes a moment, however much work their bodies hold."""
    try:
        follow(_steering(program), integers)
    except TooManyTrips:
        raise
    except PtoError:
        return  # following all of it comes to this fault, or to an earlier one


@lru_cache(maxsize=1024)
def _steering(program: Program) -> Block:
    """The loops, with only the branches and assignments that decide how many trips they make."""
    needed = set[str]()

    def kept(block: Block) -> Iterator[Statement]:
        for statement in block:
            if isinstance(statement, Loop):
                needed.update(*map(variables_of, statement.bounds))
                yield replace(statement, body=tuple(kept(statement.body)))
            elif isinstance(statement, Assign) and statement.name in needed:
                needed.update(variables_of(statement.value))
                yield statement
            elif isinstance(statement, Branch):
                then, otherwise = tuple(kept(statement.then)), tuple(kept(statement.otherwise))
                if then or otherwise:
                    needed.update(variables_of(statement.condition))
                    yield replace(statement, then=then, otherwise=otherwise)

    while True:
        known, body = len(needed), tuple(kept(program.body))
        if len(needed) == known:
            return body
