"""TCVT. The narrower type lies spread out in its register, one element to each lane of the wider."""

from collections.abc import Iterator
from typing import Any

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import ceil_div
from ptojax.isa.rules import overlap
from ptojax.isa.tile.convert import TCVT, rounding, saturates
from ptojax.isa.vf.builder import Builder, Pointer, Saturation
from ptojax.isa.vf.enums import LoadDist, MemBarMode, StoreDist
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.ops import arithmetic, logic
from ptojax.isa.vf.ops.casts import astype
from ptojax.isa.vf.ops.loads import gather, mem_bar
from ptojax.isa.vf.ops.masks import create_mask, update_mask
from ptojax.isa.vf.ops.shuffles import arange, full, interleave
from ptojax.isa.vf.ops.stores import store_align
from ptojax.isa.vf.record import Mask, Register, lanes
from ptojax.numerics.convert import WHOLE_NUMBERS
from ptojax.numerics.dtypes import F16, F32, FLOATS, I8, I16, I32, U8, DType
from ptojax.numerics.formats import VFRoundMode
from ptojax_lowering.a5.loops import Loops
from ptojax_lowering.common import Lowering, Use

_PACKING = {16: StoreDist.PACK_B16, 32: StoreDist.PACK_B32, 64: StoreDist.PACK_B64}


def _conversion(o: Operands, source: SourceLine) -> Iterator[Use]:
    old, new = o.src.dtype, o.dst.dtype
    is_saturating = saturates(o.sat_mode, old, new)
    if is_saturating and old in FLOATS and new not in (*WHOLE_NUMBERS, F32) and new.bits > 4:
        return  # a saturating vcvt turns NaN into zero, and TCVT keeps it
    if new.bits == 4 and overlap(o, "dst", "src"):
        return  # clearing dst would destroy src
    loops = Loops(o, ["dst", "src"], source).joined()
    loops.vf.saturation = Saturation(is_saturating, is_saturating)  # TCVT sets the control register
    mode = rounding(o.round_mode, old, new)
    {4: _widen_fourfold, 0.25: _narrow_fourfold}.get(new.bits / old.bits, _by_register)(loops, old, new, mode)
    yield from loops.call()


def _by_register(loops: Loops, old: DType, new: DType, mode: VFRoundMode) -> None:
    vf = loops.vf
    wraps = vf.saturation == Saturation(False, False)
    way = [I32, new] if wraps and new is I16 and old in FLOATS else [new]  # so that +inf gives all ones
    widest = max(old, *way, key=lambda dtype: dtype.bits)
    with loops.each(lanes(widest)) as at:
        mask = at.mask(widest)
        x = at.load("src", dist=LoadDist.UNPK if old.bits < widest.bits else None)
        if wraps and (old, new) == (F16, I8):
            low_byte = logic.and_(vf, _converted(vf, x, mask, I16, mode), full(vf, 255, mask, I16), mask)
            x = _converted(vf, low_byte, mask, F16, mode)
        for dtype in way:
            x = _converted(vf, x, mask, dtype, mode)
        at.store(x, mask, dist=_PACKING[widest.bits] if new.bits < widest.bits else StoreDist.NORM)


def _widen_fourfold(loops: Loops, old: DType, new: DType, mode: VFRoundMode) -> None:
    """The load spreads the bytes once, and zeros between them spread them again, into two registers."""
    vf = loops.vf
    zeros = full(vf, 0, None, U8)
    with loops.each(2 * lanes(new)) as at:
        for half, codes in enumerate(interleave(vf, at.load("src", U8, dist=LoadDist.UNPK), zeros)):
            if half * lanes(new) < max(loops.columns, 1):
                there = at.ahead(half * lanes(new))
                mask = there.mask(new)
                there.store(_converted(vf, codes.seen_as(old), mask, new, mode), mask)


def _narrow_fourfold(loops: Loops, old: DType, new: DType, mode: VFRoundMode) -> None:
    """Every fourth byte of the converted register is gathered to its front."""
    vf = loops.vf
    if new.bits == 4:
        _clear_rows(loops)
    fourths = arithmetic.muls(vf, arange(vf, 0, I8).seen_as(I16), 4, create_mask(vf, dtype=I16)).seen_as(U8)
    with loops.each(lanes(old)) as at:
        codes = _converted(vf, at.load("src"), at.mask(old), new, mode)
        count = vf.compute("min", at.remaining, lanes(old))
        mask = update_mask(vf, vf.compute("//", count, 2) if new.bits == 4 else count, U8)
        gathered = gather(vf, codes.seen_as(U8), fourths)
        mem_bar(vf, MemBarMode.VST_VST)
        at.store(gathered, mask)


def _clear_rows(loops: Loops) -> None:
    vf, dst = loops.vf, loops.tiles["dst"]
    size, zeros = dst.valid[0] * dst.pitch, full(vf, 0, None, U8)
    with vf.loop("cleared", 0, Runtime(ceil_div(size, lanes(U8)))) as i:
        done = vf.compute("*", i, lanes(U8))
        mask = update_mask(vf, vf.compute("-", Runtime(size), done), U8)
        store_align(vf, Pointer("dst", U8, None), zeros, mask, done)


def _converted(vf: Builder, x: Register, mask: Mask, dtype: DType, mode: VFRoundMode) -> Any:
    if x.dtype is dtype:
        return arithmetic.lanewise(vf, arithmetic.VTRC, [x], mask, round_mode=mode)
    if dtype in WHOLE_NUMBERS:
        takes_mode = x.dtype not in WHOLE_NUMBERS
    else:  # an 8-bit float has a mode of its own
        takes_mode = dtype.bits <= x.dtype.bits and dtype.bits != 8
    return astype(vf, x, mask, dtype, round_mode=mode if takes_mode else None)


LOWERINGS: dict[Instruction, Lowering] = {TCVT: _conversion}
