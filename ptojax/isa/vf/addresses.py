"""Follows a vector function's integers on the host, to learn which bytes it reaches before it runs.

JAX would clamp a bad address, so each one is found here.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ptojax.errors import Kind, PtoError, Severity, SourceLine
from ptojax.isa.vf.integers import on_host, variables_of
from ptojax.isa.vf.program import Assign, Block, Branch, Loop, Number, Program, RegInstr, Span, Statement, Table

MAX_COUNTER = 65535
MAX_TRIPS = 1 << 20


class Fault(NamedTuple):
    kind: Kind
    message: str
    source: SourceLine
    severity: Severity = "error"


class Extent(NamedTuple):
    """The first and last offset at which `place` is accessed."""

    instr: RegInstr
    place: Span | Table
    first: int
    last: int


class Reach(NamedTuple):
    extents: tuple[Extent, ...]
    faults: tuple[Fault, ...]


@lru_cache(maxsize=4096)
def reach(program: Program, sizes: tuple[int, ...]) -> Reach:
    given = dict(zip(program.sizes, sizes, strict=True))
    walker = _Walker(given, set(program.scalars))
    try:
        _refuse_too_many_trips(program, given)
        walker.run(program.body)
    except PtoError as error:
        walker.faults[None] = Fault("constraint", error._message, error._sources[0])
    extents = tuple(Extent(instr, place, min(seen), max(seen)) for instr, place, seen in walker.offsets.values())
    return Reach(extents, tuple(walker.faults.values()))


class _TooManyTrips(PtoError):
    pass


def _refuse_too_many_trips(program: Program, sizes: dict[str, int]) -> None:
    """Following only what steers the loops takes a moment, however much work their bodies hold."""
    try:
        _Walker(sizes, set()).run(_steering(program))
    except _TooManyTrips:
        raise
    except PtoError:
        return  # the full walk comes to it, or to an earlier fault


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


class _Walker:
    def __init__(self, sizes: dict[str, int], scalars: set[str]) -> None:
        self.offsets: dict[int, tuple[RegInstr, Span | Table, set[int]]] = {}
        self.faults: dict[Hashable, Fault] = {}
        self._variables, self._scalars = _Variables(sizes), scalars
        self._trips = 0

    def run(self, block: Block) -> None:
        for statement in block:
            try:
                if isinstance(statement, RegInstr):
                    self._instruction(statement)
                elif isinstance(statement, Assign):
                    self._variables[statement.name] = on_host(statement.value, self._variables)
                elif isinstance(statement, Branch):
                    self.run(statement.then if on_host(statement.condition, self._variables) else statement.otherwise)
                else:
                    self._loop(statement)
            except PtoError as error:
                raise (error if error._sources else type(error)(error._message, statement.source)) from None

    def _loop(self, loop: Loop) -> None:
        start, stop, step = (on_host(bound, self._variables) for bound in loop.bounds)
        if step < 1 or not (0 <= start <= MAX_COUNTER and 0 <= stop <= MAX_COUNTER):
            fault = f"a loop here counts upwards in 16 bits, from 0 to {MAX_COUNTER}"
            raise PtoError(f"{fault}, so it cannot run from {start} to {stop} in steps of {step}")
        self._trips += len(range(start, stop, step))
        if self._trips > MAX_TRIPS:
            raise _TooManyTrips(f"the loops of one call make over {MAX_TRIPS} trips, which is the limit")
        for counter in range(start, stop, step)[0 if loop.body else -1 :]:
            self._variables[loop.counter] = counter
            self.run(loop.body)

    def _instruction(self, instr: RegInstr) -> None:
        for place in instr.accesses:
            offset = on_host(place.offset, self._variables)
            self.offsets.setdefault(id(place), (instr, place, set()))[2].add(offset)
            if offset % place.alignment:
                fault = f"{instr.mnemonic} at byte {offset} of {place.tile} needs a multiple of {place.alignment}"
                self.faults.setdefault(id(instr), Fault("alignment", fault, instr.source))
        for argument in instr.arguments:
            if isinstance(argument, Number) and argument.value.op not in self._scalars:
                count = on_host(argument.value, self._variables)
                if argument.most is not None and not 0 <= count <= argument.most:
                    raise PtoError(f"{instr.mnemonic} takes 0 to {argument.most} lanes, not {count}")


class _Variables(dict[str, int]):
    def __missing__(self, name: str) -> int:
        raise PtoError(f"{name} is read before anything has been assigned to it")
