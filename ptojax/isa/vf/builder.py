"""Writes a vector function's program, one operation at a time."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from ptojax.errors import PtoError, SourceLine
from ptojax.isa.operands import Scalar
from ptojax.isa.steps import bind
from ptojax.isa.vf.flow import nothing
from ptojax.isa.vf.integers import OPERATORS, Expr, Integer, Runtime
from ptojax.isa.vf.program import Assign, Block, Loop, Program, Statement
from ptojax.isa.vf.record import Argument, Mask, Number, RegInstr, RegInstruction, Register, Span, Table, lanes
from ptojax.numerics.bits import Value, poison
from ptojax.numerics.dtypes import BF16, F16, F32, DType
from ptojax.numerics.host import is_traced, to_scalar
from ptojax.numerics.int64 import Int64Pair

Numeric: TypeAlias = Expr | int | float | np.generic | np.ndarray | jax.Array | Int64Pair
FULL_VECTOR_MASK = 2**128 - 1


@dataclass(frozen=True)
class Pointer:
    """`offset` elements into one of the function's tiles, whose rows have `columns`."""

    tile: str
    dtype: DType
    columns: int | None
    offset: Integer = 0


@dataclass(frozen=True)
class AddressRegister:
    offset: Integer
    """In bytes."""


@dataclass(eq=False)
class UnalignRegister:
    """The chip keeps the bytes that cross a 32-byte boundary here. We move them at once, and check the protocol."""

    is_for_store: bool
    is_primed: bool = False
    unflushed: SourceLine | None = None

    def require(self, is_for_store: bool) -> None:
        if self.is_for_store != is_for_store:
            maker = "unalign_reg_for_store" if is_for_store else "load_unalign_init"
            raise PtoError(f"its register must come from vf.{maker}")


@dataclass(frozen=True)
class MaskOf:
    """Among an instruction's results: a mask for lanes of `dtype`."""

    dtype: DType


class Saturation(NamedTuple):
    """What the control register makes of all conversions, by their results. None leaves it to each."""

    of_floats: bool | None = None
    of_integers: bool | None = None


class Builder:
    def __init__(self, source: SourceLine, prefix: str = "") -> None:
        self.source = source
        """The line that is being translated."""
        self.targets: Sequence[str] = ()
        """The registers that the current operation is assigned to. With none, it gets new ones."""
        self.declared: dict[str, Register | Mask] = {}
        self.sizes: dict[str, int] = {}
        self.scalars: dict[str, Scalar] = {}
        self.warnings: list[tuple[str, SourceLine]] = []
        self.unalign_registers: list[UnalignRegister] = []
        self.vector_mask = FULL_VECTOR_MASK
        """The core's mask special register."""
        self.saturation: Saturation | None = None
        self.is_one_operation = False
        """True for a pure function, where nothing lasts from one operation to the next."""
        self.special: Callable[[], Pointer] | None = None
        """Gives the i32 words that stand for the AR special register."""
        self.loops: list[tuple[Expr, Integer, Integer]] = []
        """Those around the current line, from the outermost: the counter, its start and its step."""
        self._statements: list[Statement] = []
        self._cursors: dict[Pointer, Assign] = {}
        self._prefix, self._serials = prefix, count()

    @property
    def block(self) -> Block:
        return (*self._cursors.values(), *self._statements)

    def program(self, tiles: Sequence[str]) -> Program:
        for register in self.unalign_registers:
            if register.unflushed:
                fault = "vf.store_unalign holds its last bytes back until vf.store_unalign_post, which never follows"
                raise PtoError(fault, register.unflushed)
        return Program(tuple(tiles), tuple(self.sizes), tuple(self.scalars), self.block)

    def add(self, statement: Statement) -> None:
        self._statements.append(statement)

    @contextmanager
    def nested(self) -> Iterator[list[Statement]]:
        """Collects what is written meanwhile, for the body of a loop or branch."""
        outer, self._statements = self._statements, []
        yield self._statements
        self._statements = outer

    @contextmanager
    def loop(self, counter: str, start: Integer, stop: Integer, step: Integer = 1) -> Iterator[Expr]:
        bounds, source = (self.integer(start), self.integer(stop), self.integer(step)), self.source
        self.loops.append((Expr(counter), bounds[0], bounds[2]))
        with self.nested() as body:
            yield Expr(counter)
        self.loops.pop()
        self.add(Loop(counter, bounds, tuple(body), source))

    def emit(
        self,
        op: RegInstruction,
        arguments: Sequence[Argument],
        /,
        *results: DType | MaskOf | Span | Table,
        keeps_lanes: bool = False,
        **options: Hashable,
    ) -> Any:
        """Write one instruction, and return the register or registers that it gives."""
        wanted = [result for result in results if isinstance(result, DType | MaskOf)]
        if wanted and self.targets and len(self.targets) != len(wanted):
            raise PtoError(f"it gives {len(wanted)} registers here, but is assigned to {len(self.targets)}")
        names = self.targets or [self.fresh("p" if isinstance(result, MaskOf) else "v") for result in wanted]
        registers = [self._declare(name, result) for name, result in zip(names, wanted, strict=False)]
        places = (*registers, *(result for result in results if isinstance(result, Span | Table)))
        types = [x.dtype for x in (*arguments, *results) if isinstance(x, Register | Span | Table)]
        dtype = [*types, *(x if isinstance(x, DType) else x.dtype for x in results), None][0]
        function = bind(op.meaning, **options, **op.options)
        self.add(RegInstr(op, dtype, function, places, tuple(arguments), self.source, keeps_lanes))
        return registers[0] if len(registers) == 1 else tuple(registers) or None

    def fresh(self, stem: str) -> str:
        return f"{self._prefix}{stem}.{next(self._serials)}"

    @property
    def target(self) -> Register | Mask | None:
        """What the operation is assigned to, if that already exists."""
        return self.declared.get(self.targets[0]) if self.targets else None

    def accumulator(self, dtype: DType) -> Register:
        """The target, for an operation that adds to it."""
        if self.target is None:
            how = "pass it as dst=" if self.is_one_operation else "give it a value first, as with vf.full"
            raise PtoError(f"it reads its target register: {how}")
        return self.merged(dtype)

    def merged(self, dtype: DType) -> Register:
        """The target, for an operation that keeps some of its lanes. A new one holds poison."""
        if self.target is None:
            undefined: Register = self.emit(UNDEFINED, (), dtype, dtype=dtype)
            return undefined
        self._declare(self.targets[0], dtype)
        return Register(self.targets[0], dtype)

    def integer(self, value: Integer) -> Integer:
        if not isinstance(value, Runtime):
            return value if isinstance(value, Expr) else int(value)
        name = self.fresh("n")
        self.sizes[name] = int(value)
        return Expr(name)

    def compute(self, op: str, a: Integer, b: Integer) -> Integer:
        if not isinstance(a, Expr) and not isinstance(b, Expr):
            return (Runtime if isinstance(a, Runtime) or isinstance(b, Runtime) else int)(OPERATORS[op](a, b))
        for identity, other in ((a, b), (b, a)):
            if type(identity) is int and (op, identity) in (("+", 0), ("*", 1)):
                return other
        return Expr(op, (self.integer(a), self.integer(b)))

    def number(self, name: str, value: Numeric, dtype: DType) -> Number:
        """An operand of `dtype`. As in C, an integer may be given with either sign."""
        if isinstance(value, Expr):
            return Number(value, dtype)
        if isinstance(value, int) and not dtype.is_float and -(2 ** (dtype.bits - 1)) <= value < 2**dtype.bits:
            value = np.array(value % 2**dtype.bits, f"uint{dtype.bits}").view(dtype.numpy)
        variable = self.fresh("c")
        # A traced f32 is rounded where it is used, so that its gradient adds up in f32.
        is_traced_f32 = is_traced(value) and getattr(value, "dtype", None) == F32.numpy
        held = F32 if is_traced_f32 and dtype in (F16, BF16) else dtype
        self.scalars[variable] = Scalar(held, to_scalar(name, value, held))
        return Number(Expr(variable), dtype)

    def address(self, pointer: Pointer, extra: Integer = 0) -> Integer:
        """In bytes from the tile's start, as `extra` is."""
        return self.integer(self.compute("+", self.compute("*", pointer.offset, pointer.dtype.size), extra))

    def cursor(self, pointer: Pointer) -> Integer:
        """The bytes by which post-updates have moved `pointer`. Accesses without a post-update do not see them."""
        if self.is_one_operation:
            return 0
        key = replace(pointer, columns=None)
        if key not in self._cursors:
            self._cursors[key] = Assign(self.fresh(f"{pointer.tile}_cursor"), 0, self.source)
        return Expr(self._cursors[key].name)

    def advance(self, pointer: Pointer, by: Integer) -> None:
        if self.is_one_operation:
            raise PtoError("a pure function keeps no cursor to post-update; say where to start with at=")
        cursor = self.cursor(pointer)
        assert isinstance(cursor, Expr)
        self.add(Assign(cursor.op, self.compute("+", cursor, by), self.source))

    def _declare(self, name: str, result: DType | MaskOf) -> Register | Mask:
        new = Mask(name, lanes(result.dtype)) if isinstance(result, MaskOf) else Register(name, result)
        old = self.declared.setdefault(name, new)
        if old != new and not (isinstance(old, Mask) and isinstance(new, Mask)):
            was, now = (f"a register of {x.dtype}" if isinstance(x, Register) else "a mask" for x in (old, new))
            raise PtoError(f"its first assignment made {name} {was}, so it cannot become {now}")
        return new


def _undefined(*, dtype: DType, flush: bool) -> Value:
    return poison((lanes(dtype),), dtype)


UNDEFINED = RegInstruction("undefined", _undefined, nothing, "none")
