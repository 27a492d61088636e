"""What each thread runs: operations, branches and loops, on values that are each assigned once."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, TypeAlias

from ptojax.errors import SourceLine
from ptojax.isa.effects import keywords_of
from ptojax.isa.regions import round_up
from ptojax.isa.simt.record import WARP, ThreadOp
from ptojax.isa.steps import Bound, bind
from ptojax.numerics.dtypes import DType


class Var(NamedTuple):
    """A number that each thread has for itself."""

    number: int
    dtype: DType


Vars: TypeAlias = tuple[Var, ...]


@dataclass(frozen=True)
class ThreadInstr:
    op: ThreadOp
    result: Var | None
    operands: Vars
    options: tuple[tuple[str, Hashable], ...]
    place: int | None
    """For an access, which of the program's places it is in."""
    source: SourceLine

    @property
    def dtype(self) -> DType:
        """Of its result, or of what it stores."""
        return (self.result or self.operands[-1]).dtype


class Block(NamedTuple):
    statements: tuple["Statement", ...]
    gives: Vars = ()


@dataclass(frozen=True)
class Branch:
    condition: Var
    then: Block
    otherwise: Block
    results: Vars
    source: SourceLine


@dataclass(frozen=True)
class Loop:
    """As `scf.while`. The head gives a condition, and then what the body receives or, if that fails, the results."""

    initial: Vars
    carried: Vars
    head: Block
    received: Vars
    body: Block
    results: Vars
    source: SourceLine
    number: int
    """It tells the loop from the program's others, and is quick to hash."""


Statement: TypeAlias = ThreadInstr | Branch | Loop


def walk(*blocks: Block) -> Iterator[Statement]:
    for statement in (statement for block in blocks for statement in block.statements):
        yield statement
        if isinstance(statement, Loop):
            yield from walk(statement.head, statement.body)
        elif isinstance(statement, Branch):
            yield from walk(statement.then, statement.otherwise)


def written_in(*blocks: Block) -> frozenset[int]:
    instrs = (x for x in walk(*blocks) if isinstance(x, ThreadInstr))
    return frozenset(x.place for x in instrs if x.place is not None and x.op.kind != "load")


@dataclass(frozen=True)
class Program:
    name: str
    dims: tuple[int, int, int]
    """The threads along x, y and z."""
    places: tuple[str, ...]
    """The names of the tiles and tensors that it is given."""
    scalars: Vars
    sizes: Vars
    """The parameters that are integers which the host knows. The others are `scalars`."""
    body: Block

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.dims, self.body))

    @property
    def threads(self) -> int:
        return prod(self.dims)

    @property
    def lanes(self) -> int:
        """The length of every array of threads, which is whole warps."""
        return round_up(self.threads, WARP)

    @cached_property
    def instructions(self) -> tuple[ThreadInstr, ...]:
        return tuple(x for x in walk(self.body) if isinstance(x, ThreadInstr))

    @cached_property
    def accesses(self) -> tuple[ThreadInstr, ...]:
        return tuple(x for x in self.instructions if x.op.is_access)

    @cached_property
    def loops(self) -> tuple[Loop, ...]:
        return tuple(x for x in walk(self.body) if isinstance(x, Loop))

    @cached_property
    def written(self) -> frozenset[int]:
        return written_in(self.body)

    def function(self, instr: ThreadInstr, flush: bool) -> Bound:
        """The meaning of `instr`, with all its keywords but `active`."""
        assert instr.op.meaning
        offered: dict[str, Any] = {"flush": flush, "dims": self.dims, "lanes": self.lanes, "source": instr.source}
        offered |= {"dtype": instr.dtype, "types": tuple(x.dtype for x in instr.operands), **dict(instr.options)}
        return bind(instr.op.meaning, **{x: offered[x] for x in keywords_of(instr.op.meaning) if x != "active"})
