"""The record that defines an operation of a thread, once, for front ends, the machine, the printer and the checks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from ptojax.numerics.dtypes import EIGHT_BIT_FLOATS, F4E1M2, F4E2M1, FLOATS, I8, I16, I32, I64, DType

WARP = 32
MAX_THREADS = 2048
BIT = DType("i1", np.dtype(bool), 1, is_float=False, bits=1)
WHOLE = (I8, I16, I32, I64)
"""As in VPTO, an integer has no sign. An operation says how it reads one."""
SIGNLESS = {dtype.size: dtype for dtype in WHOLE}
STORED = (*WHOLE, *FLOATS, *EIGHT_BIT_FLOATS)
NIBBLES = (F4E2M1, F4E1M2)
"""A thread holds each in a byte of its own."""
ANY = (BIT, *STORED, *NIBBLES)
FIXED_TYPES = {"b": BIT, "w": I32, "l": I64}
"""By their letters in a signature."""

CostClass: TypeAlias = Literal["none", "simple", "function", "exchange", "reduce", "memory", "barrier"]
Kind: TypeAlias = Literal[
    "own", "position", "exchange", "summary", "clock", "load", "store", "atomic", "barrier", "fence"
]
"""What an operation depends on, or does. `own` needs only the thread's operands, and `position` only which thread it
is. An `exchange` reads other threads of its warp, and a `summary` also gives them all one result."""


@dataclass(frozen=True, eq=False)
class ThreadOp:
    name: str
    """In assembly. Those that VPTO lacks have the names of MLIR's `math`, or begin with `ptojax`."""
    signature: str
    """The operands, `>` and the result. `T` is one of `types`, `R` is stated by each use, `b` is i1, `w` i32 and `l`
    i64. An access's first operand is its offset, in elements."""
    types: tuple[DType, ...]
    meaning: Callable[..., Any] | None
    """The pure function of all threads' operands. An atomic's takes what memory held, and gives what it will hold.

    It also gets each keyword that it declares: options, `flush`, the result's `dtype`, the `types` of the operands,
    the `source` line, the launch's `dims` and `lanes`, and which threads are `active`.
    """
    cost_class: CostClass = "simple"
    kind: Kind = "own"
    options: tuple[str, ...] = ()
    results: tuple[DType, ...] = ANY
    """What `R` may be."""

    def __repr__(self) -> str:
        return self.name

    @property
    def arity(self) -> int:
        return self.signature.index(">")

    @property
    def is_access(self) -> bool:
        return self.kind in ("load", "store", "atomic")


def signless(dtype: DType) -> DType:
    """The type in which a thread holds an element of `dtype`."""
    return dtype if dtype in ANY else SIGNLESS[dtype.size]
