"""Private. The body of a vector function: register operations and loops, free of addresses and valid sizes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from ptojax.isa.vf.record import RegOp
from ptojax.numerics.dtypes import DType


class Index(NamedTuple):
    """A sum of multiples of loop counters and sizes."""

    terms: tuple[tuple[str, int], ...]

    def evaluate(self, variables: Mapping[str, Any]) -> Any:
        return sum(variables[name] * factor for name, factor in self.terms)

    def __str__(self) -> str:
        terms = (f"%{name}" if factor == 1 else f"{factor}*%{name}" for name, factor in self.terms)
        return " + ".join(terms).replace("+ -", "- ") or "0"


def index(**factors: int) -> Index:
    return Index(tuple(factors.items()))


class Address(NamedTuple):
    """An element of the function's tile called `tile`."""

    tile: str
    offset: Index

    def __str__(self) -> str:
        return f"%{self.tile}[{self.offset}]"


Register: TypeAlias = str
Argument: TypeAlias = Register | Address | Index | int


class RegInstr(NamedTuple):
    op: RegOp
    dtype: DType
    results: tuple[Register, ...]
    arguments: tuple[Argument, ...]


class Loop(NamedTuple):
    """Registers named in the body end with each trip."""

    counter: str
    trips: Index
    body: "Block"


Block: TypeAlias = tuple[RegInstr | Loop, ...]


class Program(NamedTuple):
    tiles: tuple[str, ...]
    sizes: tuple[str, ...]
    body: Block


def instructions(block: Block) -> Iterator[RegInstr]:
    for statement in block:
        if isinstance(statement, Loop):
            yield from instructions(statement.body)
        else:
            yield statement


class Builder:
    """Writes a block. Calling it emits one operation and returns its result registers."""

    def __init__(self, prefix: str = "") -> None:
        self._statements: list[RegInstr | Loop] = []
        self._prefix, self._serials = prefix, count()

    @property
    def block(self) -> Block:
        return tuple(self._statements)

    def __call__(self, op: RegOp, dtype: DType, *arguments: Argument, into: Register | None = None) -> Any:
        assert len(arguments) == len(op.operands) and dtype in op.types, op
        kinds = [kind for kind in op.results if kind != "memory"]
        fresh = (f"{self._prefix}{'v' if kind == 'register' else 'p'}{next(self._serials)}" for kind in kinds)
        results = (into,) if into else tuple(fresh)
        self._statements.append(RegInstr(op, dtype, results, arguments))
        return results[0] if len(results) == 1 else results

    @contextmanager
    def loop(self, counter: str, trips: Index) -> Iterator[None]:
        outer, self._statements = self._statements, []
        yield
        self._statements = [*outer, Loop(counter, trips, self.block)]
