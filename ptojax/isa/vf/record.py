"""The record that defines a register instruction, once, for running, checking, pricing and printing it.

Its operands and its uses are here too. `program.py` puts those uses into loops and branches.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import jax.numpy as jnp
from jax import Array

from ptojax.errors import SourceLine
from ptojax.isa.steps import Bound
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.numerics.bits import Value, dtype_of, refuse_gradient, reinterpret
from ptojax.numerics.dtypes import UNSIGNED, DType
from ptojax.targets import REGISTER_BYTES

MASK_BYTES = REGISTER_BYTES // 8
CostClass = Literal[
    "load", "store", "gather", "scatter", "simple", "multiply", "convert", "function", "reduce", "other", "none"
]
"""The port and the latency, as docs/cost.md lists them. "none" is for what is no instruction on the chip."""


@dataclass(frozen=True, eq=False)
class RegInstruction:
    mnemonic: str
    meaning: Callable[..., Any]
    """The pure function of its arguments. It also gets its options and `flush`, by keyword."""
    flow: Callable[..., Any]
    """Which bytes of its arguments each byte of its results is made of. See `flow.py`."""
    cost_class: CostClass
    options: Mapping[str, Hashable] = field(default_factory=dict)
    """Those that the mnemonic settles. Each use gives the others."""

    def __repr__(self) -> str:
        return self.mnemonic


def lanes(dtype: DType) -> int:
    return REGISTER_BYTES // dtype.size


@dataclass(frozen=True)
class Register:
    """A register's 256 bytes, seen as `dtype`."""

    name: str
    dtype: DType

    @property
    def variable(self) -> str:
        """Assembly needs a name for each value, so the values that one register holds in turn differ behind a $."""
        return self.name.partition("$")[0]

    def seen_as(self, dtype: DType) -> "Register":
        return Register(self.name, dtype)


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


@dataclass(frozen=True)
class Number:
    """One of the function's scalars, or an integer converted to `dtype`."""

    value: Expr
    dtype: DType
    counts_lanes: bool = False
    most: int | None = None
    """The greatest count that is legal."""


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


@dataclass(frozen=True)
class Table:
    """The elements from `offset` bytes into a tile to its end, indexed by data.

    A reader gets `take(indices, active)`. A writer gives indices, values and active lanes.
    """

    tile: str
    offset: Integer
    dtype: DType
    alignment: int
    likely_end: int | None = None
    """Where `check` takes it to end, for a tile that only a pointer gave, and that so runs to the end of memory."""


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


def mask_at(mask: Array, count: int) -> Array:
    """A mask of any width as `count` lanes. A lane is active if the first of its bits is set."""
    if len(mask) >= count:
        return mask[:: len(mask) // count]
    return jnp.pad(mask[:, None], ((0, 0), (0, count // len(mask) - 1))).ravel()


def seen_as(value: Value, dtype: DType, user: RegInstr | SourceLine) -> Value:
    """The same bytes as `dtype`. Differentiating through that is an error, which blames `user`."""
    if value.dtype == dtype.numpy:
        return value
    if dtype_of(value).is_float:
        name, source = (user.mnemonic, user.source) if isinstance(user, RegInstr) else ("it", user)
        value = refuse_gradient(f"{name} takes the bytes of {dtype_of(value)} as {dtype}", source, value)
    return reinterpret(value, dtype)
