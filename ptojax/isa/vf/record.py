"""Private. The record that defines a register operation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ptojax.errors import listing
from ptojax.numerics.dtypes import DType
from ptojax.targets import REGISTER_BYTES, Target

Kind: TypeAlias = Literal["register", "mask", "bits", "integer", "memory", "mask memory"]
"""How an operation sees an operand. A mask is one bool a lane; bits are all 256 of a mask register.

Memory is the register's worth of elements at an address, and mask memory the 32 bytes there. As a result, it is
written back to the operand of that kind.
"""


MASK_BYTES = REGISTER_BYTES // 8


def lanes(dtype: DType) -> int:
    return REGISTER_BYTES // dtype.size


def lacks_registers(target: Target) -> str | None:
    return None if target.has_registers else "vector registers and vf operations are Ascend 950 only; use target a5"


@dataclass(frozen=True, eq=False)
class RegOp:
    name: str
    """Its name in `vf`, or the chip's mnemonic if only lowerings use it."""
    summary: str
    operands: dict[str, Kind]
    results: tuple[Kind, ...]
    types: tuple[DType, ...]
    meaning: Callable[..., Any]
    """Pure: `meaning(*operands, dtype=, flush=)`."""

    def __repr__(self) -> str:
        return self.name

    def type_fault(self, dtype: DType) -> str | None:
        return None if dtype in self.types else f"the element type must be {listing(self.types)}, not {dtype}"
