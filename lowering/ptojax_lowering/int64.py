"""A5 has no 64-bit arithmetic on registers. It works on the low and high 32-bit words."""

from ptojax.isa.vf.ops import PINTLV, PPACK, PSET, VCMP_LT, VDINTLV, VDUP, VINTLV, VSEL, VSUBC, VSUBCS
from ptojax.isa.vf.program import Argument, Block, Builder, Register
from ptojax.numerics.dtypes import I32, I64, U32


def abs_sub(dst: Register, a: Argument, b: Argument, mask: Argument) -> Block:
    emit = Builder(prefix=f"{dst}_")

    def zeros() -> Register:
        # The vendor's code generator makes a new zero register, with a new full mask, at each of four places.
        zero: Register = emit(VDUP, U32, 0, emit(PSET, U32))
        return zero

    a_low, a_high = emit(VDINTLV, U32, a, zeros())
    b_low, b_high = emit(VDINTLV, U32, b, zeros())

    every = emit(PSET, U32)
    carry, low = emit(VSUBC, U32, a_low, b_low, every)
    _, high = emit(VSUBCS, U32, a_high, b_high, carry, every)

    zero = zeros()
    negative = emit(VCMP_LT, I32, high, zero, every)
    carry, minus_low = emit(VSUBC, U32, zero, low, negative)
    _, minus_high = emit(VSUBCS, U32, zero, high, carry, negative)
    low = emit(VSEL, U32, minus_low, low, negative)
    high = emit(VSEL, U32, minus_high, high, negative)
    joined, _ = emit(VINTLV, U32, low, high)

    packed = emit(PPACK, I64, mask)
    both_words, _ = emit(PINTLV, U32, packed, packed)
    emit(VSEL, U32, joined, zeros(), both_words, into=dst)
    return emit.block
