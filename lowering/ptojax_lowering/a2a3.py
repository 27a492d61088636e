"""A2 and A3 build some tile instructions from others, with a barrier on the vector pipe between them."""

from collections.abc import Iterator
from functools import partial

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands, Pipe
from ptojax.isa.regions import round_up
from ptojax.isa.rules import overlap
from ptojax.isa.tile.arithmetic import TDIV, TDIVS, TDIVS_REVERSED, TMUL, TPRELU
from ptojax.isa.tile.bitwise import TAND, TANDS, TNOT, TOR, TORS, TXOR, TXORS
from ptojax.isa.tile.compare import TCMPS, TSEL
from ptojax.isa.tile.convert import TCVT, RoundMode, SaturationMode
from ptojax.isa.tile.expand import EXPANDING, TEXPANDS
from ptojax.isa.tile.quantise import TQUANT
from ptojax.isa.tile.sync import PIPE_BARRIER
from ptojax.isa.tile.unary import TEXP
from ptojax.isa.tile.views import TSUBVIEW
from ptojax.numerics.dtypes import F16, I32
from ptojax.numerics.elements import CmpMode
from ptojax.targets import BLOCK_BYTES
from ptojax_lowering import common
from ptojax_lowering.common import Lowering, Use, constant, use

_BARRIER = use(PIPE_BARRIER, Pipe.V)


def _in_turn(first: Use, *others: Use) -> Iterator[Use]:
    yield first
    for other in others:
        yield from (_BARRIER, other)


def prelu(o: Operands, source: SourceLine) -> Iterator[Use]:
    dst, x, slope, tmp = o
    if tmp is None:
        return
    rows = dst.valid[0]
    mask = tmp._replace(name=f"{tmp.name}_mask", valid=(rows, tmp.valid[1]), parent_end=tmp.start + tmp.size)
    scratch = mask._replace(
        name=f"{tmp.name}_sel",
        start=tmp.start + tmp.offset_of(rows, 0),
        shape=(1, BLOCK_BYTES),
        valid=(1, BLOCK_BYTES),
    )
    compare = use(TCMPS, mask, x, constant(0, x.dtype), CmpMode.GT)
    yield from (use(TMUL, dst, x, slope), _BARRIER, use(TSUBVIEW, mask, tmp, 0, 0), compare)
    yield from (_BARRIER, use(TSUBVIEW, scratch, tmp, rows, 0), use(TSEL, dst, mask, x, dst, scratch))


def _with_scalar(op: Instruction, o: Operands, source: SourceLine) -> Iterator[Use]:
    return _in_turn(use(TEXPANDS, o.dst, o.scalar), use(op, o.dst, o.src, o.dst))


def _exclusive_or(either: Instruction, both: Instruction, o: Operands, source: SourceLine) -> Iterator[Use]:
    dst, a, b, tmp = o
    if tmp is not None:
        yield from _in_turn(use(either, tmp, a, b), use(both, dst, a, b), use(TNOT, dst, dst), use(TAND, dst, dst, tmp))


def _divide(is_reversed: bool, o: Operands, source: SourceLine) -> Iterator[Use]:
    if o.dst.dtype.is_float and o.dst.layout == "row_major" and not overlap(o, "dst", "src"):
        sources = (o.dst, o.src) if is_reversed else (o.src, o.dst)
        yield from _in_turn(use(TEXPANDS, o.dst, o.scalar), use(TDIV, o.dst, *sources, o.precision))


def _exp_of_difference(subtract: Instruction, o: Operands, source: SourceLine) -> Iterator[Use]:
    return _in_turn(use(subtract, *o), use(TEXP, o.dst, o.dst))


def _quantise(o: Operands, source: SourceLine) -> Iterator[Use]:
    src, (rows, columns) = o.src, o.src.shape
    if o.tmp is None:
        return
    whole = o.tmp._replace(name=f"{o.tmp.name}_i32", dtype=I32, shape=src.shape, layout="row_major", valid=src.valid)
    halves = src._replace(name=f"{src.name}_f16", dtype=F16, shape=(rows, round_up(columns, 16)))
    terms = [("TROWEXPANDMUL", o.scale), *[("TROWEXPANDADD", o.offset)] * (o.offset is not None)]
    yield from _in_turn(
        *(use(EXPANDING[name], src, src, term._replace(valid=(src.valid[0], 1))) for name, term in terms),
        use(TCVT, whole, src),
        use(TCVT, halves, whole),
        use(TCVT, o.dst._replace(valid=src.valid), halves, None, RoundMode.CAST_RINT, SaturationMode.ON),
    )


LOWERINGS: dict[Instruction, Lowering] = common.LOWERINGS | {
    TPRELU: prelu,
    TANDS: partial(_with_scalar, TAND),
    TORS: partial(_with_scalar, TOR),
    TXOR: partial(_exclusive_or, TOR, TAND),
    TXORS: partial(_exclusive_or, TORS, TANDS),
    TDIVS: partial(_divide, False),
    TDIVS_REVERSED: partial(_divide, True),
    EXPANDING["TROWEXPANDEXPDIF"]: partial(_exp_of_difference, EXPANDING["TROWEXPANDSUB"]),
    EXPANDING["TCOLEXPANDEXPDIF"]: partial(_exp_of_difference, EXPANDING["TCOLEXPANDSUB"]),
    TQUANT: _quantise,
}
