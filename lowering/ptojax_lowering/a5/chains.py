"""The chain that PyPTO Pro writes for `abs_sub` in i64, on the low and high 32-bit words."""

from dataclasses import replace

from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.integers import ZERO
from ptojax.isa.vf.ops.arithmetic import VSUBC, VSUBCS, with_carry
from ptojax.isa.vf.ops.logic import lt, select
from ptojax.isa.vf.ops.masks import create_mask
from ptojax.isa.vf.ops.shuffles import de_interleave, full, interleave, pack
from ptojax.isa.vf.program import Block
from ptojax.isa.vf.record import Mask, RegInstr, Register
from ptojax.numerics.dtypes import I32, U32


def abs_sub(instr: RegInstr) -> Block:
    (dst,), (a, b, mask) = instr.results, instr.arguments
    assert isinstance(dst, Register) and isinstance(a, Register) and isinstance(b, Register) and isinstance(mask, Mask)
    vf = Builder(instr.source, prefix=f"{dst.name}.")

    def zeros() -> Register:
        # The vendor's code generator makes a new zero register, with a new full mask, at each of four places.
        zero: Register = full(vf, ZERO, create_mask(vf), U32)
        return zero

    a_low, a_high = de_interleave(vf, a.seen_as(U32), zeros())
    b_low, b_high = de_interleave(vf, b.seen_as(U32), zeros())

    every = create_mask(vf)
    carry, low = with_carry(vf, VSUBC, a_low, b_low, every)
    _, high = with_carry(vf, VSUBCS, a_high, b_high, carry, every)

    zero = zeros()
    negative = lt(vf, high, zero, every, cmp_dtype=I32)
    carry, minus_low = with_carry(vf, VSUBC, zero, low, negative)
    _, minus_high = with_carry(vf, VSUBCS, zero, high, carry, negative)
    joined, _ = interleave(vf, select(vf, minus_low, low, negative), select(vf, minus_high, high, negative))

    packed = pack(vf, mask)
    both_words, _ = interleave(vf, packed, packed, U32)
    select(vf, joined, zeros(), both_words)
    *chain, last = vf.block
    assert isinstance(last, RegInstr)
    return (*chain, replace(last, results=(dst.seen_as(U32),)))
