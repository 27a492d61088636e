"""The body of a vector function: register instructions, loops and branches, free of data and addresses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from ptojax.errors import SourceLine
from ptojax.isa.steps import Bound
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.record import RegInstruction
from ptojax.numerics.dtypes import UNSIGNED, DType
from ptojax.targets import REGISTER_BYTES

MASK_BYTES = REGISTER_BYTES // 8


def lanes(dtype: DType) -> int:
    return REGISTER_BYTES // dtype.size


@dataclass(frozen=True)
class Register:
    """A register's 256 bytes, seen as `dtype`."""

    name: str
    dtype: DType

    def seen_as(self, dtype: DType) -> "Register":
        return Register(self.name, dtype)

    def __str__(self) -> str:
        return f"%{self.name}"


@dataclass(frozen=True)
class Mask:
    """A mask register's 256 bits, seen as `lanes` bools: the first bit of each lane.

    With None, an instruction sees all its masks at the finest width that any of them was written with, which loses
    nothing, since a mask written for wide lanes has its other bits clear.
    """

    name: str
    lanes: int | None

    @property
    def dtype(self) -> DType:
        """An unsigned type as wide as its lanes."""
        return UNSIGNED[REGISTER_BYTES // (self.lanes or REGISTER_BYTES)]

    def of(self, dtype: DType) -> "Mask":
        return Mask(self.name, lanes(dtype))

    @property
    def whole(self) -> "Mask":
        return Mask(self.name, None)

    def __str__(self) -> str:
        return f"%{self.name}"


@dataclass(frozen=True)
class Number:
    """One of the function's scalars, or an integer converted to `dtype`."""

    value: Expr
    dtype: DType
    counts_lanes: bool = False
    most: int | None = None
    """The greatest count that is legal."""

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True)
class Span:
    """`count` elements, `offset` bytes into a tile. To write it, an instruction gives values and active lanes."""

    tile: str
    offset: Integer
    dtype: DType
    count: int
    alignment: int
    may_be_skipped: bool = False
    """A mask can keep the instruction from touching even its first byte."""

    @property
    def size(self) -> int:
        return self.count * self.dtype.size

    def __str__(self) -> str:
        return f"%{self.tile}[{self.offset}]"


@dataclass(frozen=True)
class Table:
    """The elements from `offset` bytes into a tile to its end, indexed by data.

    A reader gets `take(indices, active)`. A writer gives indices, values and active lanes.
    """

    tile: str
    offset: Integer
    dtype: DType
    alignment: int

    def __str__(self) -> str:
        return f"%{self.tile}[{self.offset}:]"


Place: TypeAlias = Register | Mask | Span | Table
Argument: TypeAlias = Place | Number


@dataclass(frozen=True)
class RegInstr:
    """One use of `op`: `results = function(*arguments, flush=...)`."""

    op: RegInstruction
    dtype: DType | None
    function: Bound
    results: tuple[Place, ...]
    arguments: tuple[Argument, ...]
    source: SourceLine
    keeps_lanes: bool
    """Whether `hazards.py` may count on each lane of a result coming from that lane of the arguments."""

    @property
    def mnemonic(self) -> str:
        return self.op.mnemonic

    @cached_property
    def accesses(self) -> tuple[Span | Table, ...]:
        return tuple(place for place in (*self.arguments, *self.results) if isinstance(place, Span | Table))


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
    def lookups(self) -> tuple[RegInstr, ...]:
        """The instructions that index by data, which only running them can check."""
        return tuple(i for i in self.instructions if any(isinstance(place, Table) for place in i.accesses))
