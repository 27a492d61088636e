"""Integer powers, by squaring and multiplying once for each bit of the exponent."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ptojax.errors import SourceLine
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile.arithmetic import TPOW, TPOWS
from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.enums import LoadDist, StoreDist
from ptojax.isa.vf.ops import arithmetic, logic
from ptojax.isa.vf.ops.casts import astype
from ptojax.isa.vf.ops.shuffles import full
from ptojax.isa.vf.record import Mask, Register, lanes
from ptojax.numerics.dtypes import I8, I16, U8, U16
from ptojax_lowering.a5.loops import Loops
from ptojax_lowering.common import Lowering, Use


def _powers(names: tuple[str, str], o: Operands, source: SourceLine) -> Iterator[Use]:
    dtype = o.dst.dtype
    if dtype.is_float:
        return  # e^(y ln x) magnifies the last bits of the chip's logarithm, which are not published
    loops, lane = Loops(o, ["dst", *names], source), {I8: I16, U8: U16}.get(dtype, dtype)
    vf = loops.vf
    with loops.each(lanes(lane)) as at:
        mask, operands = at.mask(lane), []
        for name in names:
            if isinstance(given := getattr(o, name), Scalar):
                x = full(vf, given.value, None, dtype)
            else:
                x = at.load(name, dist=None if lane is dtype else LoadDist.UNPK)
            operands.append(x if lane is dtype else astype(vf, x, mask, lane))
        result = _power(vf, operands[0], operands[1], mask).seen_as(dtype)
        at.store(result, mask, dist=StoreDist.NORM if lane is dtype else StoreDist.PACK_B16)
    yield from loops.call()


def _power(vf: Builder, base: Register, exponent: Register, mask: Mask) -> Any:
    dtype = base.dtype
    one = full(vf, 1, mask, dtype)
    total, square, bits = (logic.move(vf, x) for x in (one, base, exponent))
    with vf.loop("bit", 0, dtype.bits):
        is_set = logic.eq(vf, logic.and_(vf, bits, one, mask), 1, mask)
        product = arithmetic.mul(vf, total, square, mask)
        for target, operation, operands in (
            (total, logic.select, (product, total, is_set)),
            (bits, logic.shift_right, (bits, 1, mask)),
            (square, arithmetic.mul, (square, square, mask)),
        ):
            vf.targets = [target.name]
            operation(vf, *operands)
        vf.targets = ()
    is_one = logic.or_(vf, logic.eq(vf, exponent, 0, mask), logic.eq(vf, base, 1, mask), mask)
    total = logic.select(vf, one, total, is_one)
    if dtype.numpy.kind == "u":
        return total
    others = logic.xor(vf, mask, is_one, mask)
    is_fraction = logic.and_(vf, logic.ne(vf, base, -1, others), logic.lt(vf, exponent, 0, others), others)
    return logic.select(vf, full(vf, 0, others, dtype), total, is_fraction)


LOWERINGS: dict[Instruction, Lowering] = {
    TPOW: partial(_powers, ("src0", "src1")),
    TPOWS: partial(_powers, ("src", "scalar")),
}
