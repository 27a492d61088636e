"""The control register of an a5 core, as far as raw stores and the cube heed it."""

from typing import NamedTuple

from ptojax.errors import PtoError, listing
from ptojax.isa.tile.convert import RoundMode
from ptojax.isa.tile.memory import Atomic
from ptojax.numerics.dtypes import BF16, F16, F32, I8, I16, I32, DType

AT_RESET = 0x1000_0000_0000_0008
ATOMIC_TYPES = (None, F32, F16, I16, I32, I8, BF16)
ATOMIC_KINDS = (Atomic.ADD, Atomic.MAX, Atomic.MIN)
"""Both are in the order of their codes."""
_FIELDS = {
    "atomic_type": range(6, 9),
    "atomic_kind": range(9, 11),
    "hif8": range(45, 46),
    "tf32": range(46, 47),
    "rounds_away": range(47, 48),
    "overflows": range(48, 49),
    "keeps_nan": range(50, 51),
    "columns_first": range(51, 52),  # the order in which a product is made, which changes no result
}
_FOLLOWED = {bit for bits in _FIELDS.values() for bit in bits}


class Control(NamedTuple):
    word: int = AT_RESET

    @classmethod
    def checked(cls, word: int) -> "Control":
        if others := [bit for bit in range(64) if (word ^ AT_RESET) >> bit & 1 and bit not in _FOLLOWED]:
            fault = f"changing bit {listing(others, 'and')} of the control register is not supported"
            raise PtoError(f"{fault}, only bits {listing(sorted(_FOLLOWED), 'and')}")
        return cls(word)

    def field(self, name: str) -> int:
        return self.word >> _FIELDS[name].start & (1 << len(_FIELDS[name])) - 1

    def changed(self, **fields: int) -> "Control":
        return Control(self.word + sum(x - self.field(name) << _FIELDS[name].start for name, x in fields.items()))

    @property
    def atomic(self) -> tuple[Atomic, DType] | None:
        """How a store joins what global memory holds, if it does."""
        dtype, kind = self.field("atomic_type"), self.field("atomic_kind")
        if dtype and (dtype >= len(ATOMIC_TYPES) or kind >= len(ATOMIC_KINDS)):
            raise PtoError(f"bits 6 to 10 of the control register hold {kind << 3 | dtype:#07b}, which means nothing")
        return (ATOMIC_KINDS[kind], found) if (found := ATOMIC_TYPES[dtype]) else None

    @property
    def tf32(self) -> RoundMode | None:
        if not self.field("tf32"):
            return None
        return RoundMode.CAST_ROUND if self.field("rounds_away") else RoundMode.CAST_RINT
