"""Unsigned 64-bit division: a reciprocal in f32, two of Newton's steps, a product, and two corrections."""

from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.ops import arithmetic, logic
from ptojax.isa.vf.ops.arithmetic import VADDC, VADDCS, with_carry
from ptojax.isa.vf.ops.casts import astype
from ptojax.isa.vf.ops.masks import create_mask
from ptojax.isa.vf.ops.shuffles import de_interleave, full, interleave
from ptojax.isa.vf.record import Mask, Register
from ptojax.numerics.dtypes import F32, I64, U32
from ptojax.numerics.elements import CmpMode
from ptojax.numerics.formats import VFRoundMode
from ptojax_lowering.a5.words import Words, add, compare, multiply, select, subtract

_SCALED_AND_LESSENED = (64 << 23) - 2
"""Added to an f32's bits, this multiplies it by 2^64 and takes off two last places, so that it is never too great."""


def divide(vf: Builder, a: Words, b: Words, mask: Mask) -> Words:
    """Dividing by zero gives zero."""
    nought = full(vf, 0, None, U32)
    zero, one = Words(nought, nought), Words(full(vf, 1, None, U32), nought)
    is_zero, is_one = (compare(vf, b, x, mask, CmpMode.EQ) for x in (zero, one))
    is_huge = logic.ge(vf, b.high, full(vf, 2**31, None, U32), mask)

    reciprocal = _rough_reciprocal(vf, b, mask)
    for _ in range(2):
        product = multiply(vf, b, reciprocal, mask)
        error = add(vf, Words(logic.not_(vf, product.low, mask), logic.not_(vf, product.high, mask)), one, mask)
        reciprocal = add(vf, reciprocal, _upper_half_of_product(vf, reciprocal, error, nought, mask), mask)
    quotient = _upper_half_of_product(vf, a, reciprocal, nought, mask)

    rest = subtract(vf, a, multiply(vf, quotient, b, mask), mask)
    for is_last in (False, True):
        is_short = compare(vf, rest, b, mask, CmpMode.GE)
        quotient = select(vf, add(vf, quotient, one, is_short), quotient, is_short)
        if not is_last:
            rest = select(vf, subtract(vf, rest, b, is_short), rest, is_short)

    by_huge = select(vf, one, zero, compare(vf, a, b, mask, CmpMode.GE))
    for special, where in ((by_huge, is_huge), (a, is_one), (zero, is_zero)):
        quotient = select(vf, special, quotient, where)
    return quotient


def remainder(vf: Builder, a: Words, b: Words, mask: Mask) -> Words:
    rest, nought = subtract(vf, a, multiply(vf, divide(vf, a, b, mask), b, mask), mask), full(vf, 0, None, U32)
    zero = Words(nought, nought)
    return select(vf, zero, rest, compare(vf, b, zero, mask, CmpMode.EQ))


def _rough_reciprocal(vf: Builder, x: Words, mask: Mask) -> Words:
    """A little under 2^64 / x."""
    every = create_mask(vf)
    halves = [astype(vf, half.seen_as(I64), every, F32) for half in interleave(vf, x.low, x.high)]
    inverse = arithmetic.div(vf, full(vf, 1.0, None, F32), de_interleave(vf, *halves)[0], mask)
    scaled = arithmetic.adds(vf, inverse.seen_as(U32), _SCALED_AND_LESSENED, mask).seen_as(F32)
    halves = [astype(vf, x, every, I64, round_mode=VFRoundMode.CAST_TRUNC) for x in interleave(vf, scaled, scaled)]
    return Words(*de_interleave(vf, *halves, U32))


def _upper_half_of_product(vf: Builder, a: Words, b: Words, zero: Register, mask: Mask) -> Words:
    least, left, right, most = (Words(*arithmetic.mull(vf, x, y, mask)) for x in a[:2] for y in b[:2])
    first_carry, middle = with_carry(vf, VADDC, least.high, left.low, mask)
    second_carry, _ = with_carry(vf, VADDC, middle, right.low, mask)
    first_carry, low = with_carry(vf, VADDCS, most.low, left.high, first_carry, mask)
    second_carry, low = with_carry(vf, VADDCS, low, right.high, second_carry, mask)
    _, high = with_carry(vf, VADDCS, zero, most.high, first_carry, mask)
    return Words(low, with_carry(vf, VADDCS, zero, high, second_carry, mask)[1])
