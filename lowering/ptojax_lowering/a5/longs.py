"""Elementwise instructions on tiles of 64-bit integers."""

from collections.abc import Callable, Iterator
from functools import partial

from ptojax.errors import SourceLine
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile import arithmetic as tile
from ptojax.isa.tile import bitwise
from ptojax.numerics.dtypes import U32, U64
from ptojax.numerics.elements import CmpMode
from ptojax_lowering.a5 import division, words
from ptojax_lowering.a5.loops import Loops
from ptojax_lowering.common import Use

_BODIES: dict[Instruction, Callable[..., words.Words]] = {
    **dict.fromkeys((tile.TADD, tile.TADDS), words.add),
    **dict.fromkeys((tile.TSUB, tile.TSUBS), words.subtract),
    **dict.fromkeys((tile.TMUL, tile.TMULS), words.multiply),
    **dict.fromkeys((tile.TMAX, tile.TMAXS), partial(words.extreme, mode=CmpMode.GT)),
    **dict.fromkeys((tile.TMIN, tile.TMINS), partial(words.extreme, mode=CmpMode.LT)),
    **dict.fromkeys((bitwise.TSHL, bitwise.TSHLS), words.shift_left),
    **dict.fromkeys((bitwise.TSHR, bitwise.TSHRS), words.shift_right),
}
_UNSIGNED_BODIES = _BODIES | {
    **dict.fromkeys((tile.TDIV, tile.TDIVS, tile.TDIVS_REVERSED), division.divide),
    **dict.fromkeys((tile.TREM, tile.TREMS), division.remainder),
}
"""The vendor's signed division gives a wrong quotient for the divisor -2^63, so it is not followed."""


def word_loop(op: Instruction, o: Operands, source: SourceLine) -> Iterator[Use]:
    if not (body := (_UNSIGNED_BODIES if o.dst.dtype is U64 else _BODIES).get(op)):
        return
    names = [operand.name for operand in op.sources]
    loops = Loops(o, ["dst", *names], source)
    scalars = {name: words.spread(loops.vf, x) for name in names if isinstance(x := getattr(o, name), Scalar)}
    with loops.each(words.AT_ONCE) as at:
        a, b = (scalars.get(name) or words.load(at, name) for name in names)
        words.store(at, body(loops.vf, a, b, at.mask(U32)))
    yield from loops.call()
