"""The body of a vector function: register instructions, loops and branches, free of data and addresses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from ptojax.errors import SourceLine
from ptojax.isa.vf.flow import nothing
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.record import RegInstr, Table

MAX_STATEMENTS = 1 << 14
"""In one call, with those of the functions that it calls. Compiling this many takes minutes."""


@dataclass(frozen=True)
class Assign:
    name: str
    value: Integer
    source: SourceLine


@dataclass(frozen=True)
class Loop:
    counter: str
    bounds: tuple[Integer, Integer, Integer]
    """Start, stop and step."""
    body: "Block"
    source: SourceLine


@dataclass(frozen=True)
class Branch:
    condition: Expr
    then: "Block"
    otherwise: "Block"
    source: SourceLine


Statement: TypeAlias = RegInstr | Assign | Loop | Branch
Block: TypeAlias = tuple[Statement, ...]


def walk(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        if isinstance(statement, Loop):
            yield from walk(statement.body)
        elif isinstance(statement, Branch):
            yield from walk(statement.then + statement.otherwise)


@dataclass(frozen=True)
class Program:
    """The first three fields name its parameters."""

    tiles: tuple[str, ...]
    sizes: tuple[str, ...]
    scalars: tuple[str, ...]
    body: Block

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.body)

    @cached_property
    def instructions(self) -> tuple[RegInstr, ...]:
        return tuple(statement for statement in walk(self.body) if isinstance(statement, RegInstr))

    @cached_property
    def written(self) -> frozenset[str]:
        """The tiles that it stores to."""
        return frozenset(place.tile for x in self.instructions for place in x.accesses if place in x.results)

    @cached_property
    def lookups(self) -> tuple[RegInstr, ...]:
        """The instructions that index by data, which only running them can check."""
        return tuple(i for i in self.instructions if any(isinstance(place, Table) for place in i.accesses))

    @cached_property
    def loops(self) -> bool:
        return any(isinstance(statement, Loop) for statement in walk(self.body))

    @cached_property
    def prints(self) -> bool:
        return any(not instr.results and instr.op.meaning is not nothing for instr in self.instructions)


@lru_cache(maxsize=1024)
def first_equal(program: Program) -> Program:
    """Comparing two programs is slow unless they are one object, and every cache of compiled code compares them.

    Equality is exact, as a program holds no floats: its scalars are operands.
    """
    return program
