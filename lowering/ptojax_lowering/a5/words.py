"""A5 has no 64-bit arithmetic on registers. It works on the low and high 32-bit words of 64 numbers at once."""

from typing import Any, NamedTuple

from ptojax.isa.operands import Scalar
from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.enums import LoadDist
from ptojax.isa.vf.ops import arithmetic, logic
from ptojax.isa.vf.ops.arithmetic import VADDC, VADDCS, VSUBC, VSUBCS, with_carry
from ptojax.isa.vf.ops.shuffles import full, interleave
from ptojax.isa.vf.record import Mask, RegInstruction, Register, lanes
from ptojax.numerics import int64
from ptojax.numerics.dtypes import I32, I64, U32, DType
from ptojax.numerics.elements import CmpMode
from ptojax_lowering.a5.loops import Position

AT_ONCE = lanes(U32)
COMPARISONS = {mode: getattr(logic, mode.lower()) for mode in CmpMode}


class Words(NamedTuple):
    """Both registers are u32."""

    low: Register
    high: Register
    is_signed: bool = False

    @property
    def high_type(self) -> DType:
        return I32 if self.is_signed else U32


def load(at: Position, name: str) -> Words:
    low, high = at.load(name, U32, dist=LoadDist.DINTLV_B32)
    return Words(low, high, at.tiles[name].dtype is I64)


def store(at: Position, x: Words) -> None:
    """The interleaving store would ignore its mask, and overwrite what follows the valid columns."""
    for half, register in enumerate(interleave(at.vf, x.low, x.high)):
        if (skipped := half * AT_ONCE // 2) < max(at.columns, 1):
            there = at.ahead(skipped)
            there.store(register, there.mask(U32, lanes_each=2))


def spread(vf: Builder, scalar: Scalar) -> Words:
    pair: Any = scalar.value if isinstance(scalar.value, int64.Int64Pair) else int64.halved(scalar.value)
    return Words(full(vf, pair.low, None, U32), full(vf, pair.high, None, U32), scalar.dtype is I64)


def _carried(vf: Builder, first: RegInstruction, second: RegInstruction, a: Words, b: Words, mask: Mask) -> Words:
    carry, low = with_carry(vf, first, a.low, b.low, mask)
    return Words(low, with_carry(vf, second, a.high, b.high, carry, mask)[1], a.is_signed)


def add(vf: Builder, a: Words, b: Words, mask: Mask) -> Words:
    return _carried(vf, VADDC, VADDCS, a, b, mask)


def subtract(vf: Builder, a: Words, b: Words, mask: Mask) -> Words:
    return _carried(vf, VSUBC, VSUBCS, a, b, mask)


def multiply(vf: Builder, a: Words, b: Words, mask: Mask) -> Words:
    low, high = arithmetic.mull(vf, a.low, b.low, mask)
    vf.targets = [high.name]
    arithmetic.mul_add_dst(vf, a.low, b.high, mask)
    arithmetic.mul_add_dst(vf, a.high, b.low, mask)
    vf.targets = ()
    return Words(low, high, a.is_signed)


def select(vf: Builder, a: Words, b: Words, mask: Mask) -> Words:
    return Words(logic.select(vf, a.low, b.low, mask), logic.select(vf, a.high, b.high, mask), a.is_signed)


def compare(vf: Builder, a: Words, b: Words, mask: Mask, mode: CmpMode) -> Any:
    relation = COMPARISONS[mode]
    by_low = relation(vf, a.low, b.low, mask)
    if mode is CmpMode.EQ:
        return relation(vf, a.high, b.high, by_low)
    by_high = relation(vf, a.high, b.high, mask, a.high_type)
    if mode is CmpMode.NE:
        return logic.or_(vf, by_low, by_high, mask)
    return logic.select(vf, by_low, by_high, logic.eq(vf, a.high, b.high, mask))


def extreme(vf: Builder, a: Words, b: Words, mask: Mask, mode: CmpMode) -> Words:
    return select(vf, a, b, compare(vf, a, b, mask, mode))


def _counts(vf: Builder, count: Words, mask: Mask) -> tuple[Register, Register, Register, Mask]:
    """The count's low six bits, 32 less that, that less 32, and where it is under 32."""
    width = full(vf, 32, None, U32)
    by = logic.and_(vf, count.low, full(vf, 63, None, U32), mask)
    return by, arithmetic.sub(vf, width, by, mask), arithmetic.sub(vf, by, width, mask), logic.lt(vf, by, width, mask)


def shift_left(vf: Builder, x: Words, count: Words, mask: Mask) -> Words:
    by, rest, beyond, is_short = _counts(vf, count, mask)
    high = logic.or_(vf, logic.shift_left(vf, x.high, by, mask), logic.shift_right(vf, x.low, rest, mask), mask)
    near = Words(logic.shift_left(vf, x.low, by, mask), high, x.is_signed)
    return select(vf, near, Words(full(vf, 0, None, U32), logic.shift_left(vf, x.low, beyond, mask)), is_short)


def shift_right(vf: Builder, x: Words, count: Words, mask: Mask) -> Words:
    by, rest, beyond, is_short = _counts(vf, count, mask)

    def high_by(count: Register | int) -> Any:
        return logic.shift_right(vf, x.high.seen_as(x.high_type), count, mask).seen_as(U32)

    low = logic.or_(vf, logic.shift_right(vf, x.low, by, mask), logic.shift_left(vf, x.high, rest, mask), mask)
    near = Words(low, high_by(by), x.is_signed)
    return select(vf, near, Words(high_by(beyond), high_by(31) if x.is_signed else full(vf, 0, None, U32)), is_short)
