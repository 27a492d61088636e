"""Instructions whose tiles have one type, and whose every result comes from the same lane of their sources."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile import arithmetic as tile
from ptojax.isa.tile import bitwise, fused, unary
from ptojax.isa.tile.lanes import Precision
from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.ops import arithmetic, logic
from ptojax.isa.vf.ops.shuffles import full
from ptojax.isa.vf.record import Mask, Register, lanes
from ptojax.numerics.dtypes import BF16
from ptojax_lowering.a5 import remainders
from ptojax_lowering.a5.longs import word_loop
from ptojax_lowering.a5.loops import Loops
from ptojax_lowering.common import Lowering, Use

Body = Callable[..., Register]
"""Takes the builder, a register or a number for each source, the mask, and `precision=True` if that is asked for."""


def register_loop(op: Instruction, body: Body, o: Operands, source: SourceLine) -> Iterator[Use]:
    """A vector function that applies `body` over the valid region of dst."""
    names, dtype = [operand.name for operand in op.sources], o.dst.dtype
    if dtype.size == 8:
        yield from word_loop(op, o, source)
        return
    loops = Loops(o, ["dst", *names], source).joined()
    if any(x.dtype is not dtype for x in loops.tiles.values()):
        return
    # The vendor has longer routines only for floats.
    is_precise = dtype.is_float and getattr(o, "precision", None) is Precision.HIGH_PRECISION
    with loops.each(lanes(dtype)) as at:
        mask = at.mask(dtype)
        operands = [at.load(name) if name in loops.tiles else getattr(o, name).value for name in names]
        at.store(body(loops.vf, *operands, mask, **{"precision": True} if is_precise else {}), mask)
    yield from loops.call()


def _spread(operation: Body) -> Body:
    """For a scalar that the register instruction does not take."""

    def body(vf: Builder, a: Any, b: Any, mask: Mask, **options: Any) -> Register:
        dtype = (a if isinstance(a, Register) else b).dtype
        a, b = (x if isinstance(x, Register) else full(vf, x, None, dtype) for x in (a, b))
        return operation(vf, a, b, mask, **options)

    return body


def _scalar_by_tile(o: Operands, source: SourceLine) -> Iterator[Use]:
    """No register instruction divides bytes."""
    if o.dst.dtype.size > 1:
        yield from register_loop(tile.TDIVS_REVERSED, _spread(arithmetic.div), o, source)


def _remainder(op: Instruction, body: Body, o: Operands, source: SourceLine) -> Iterator[Use]:
    if not o.dst.dtype.is_float:
        yield from register_loop(op, _spread(body), o, source)


def _multiply_by_scalar(vf: Builder, src: Register, scalar: Any, mask: Mask) -> Register:
    return (_spread(arithmetic.mul) if src.dtype is BF16 else arithmetic.muls)(vf, src, scalar, mask)


def _into_first(operation: Body) -> Body:
    """For a register instruction that reads its target."""

    def body(vf: Builder, dst: Register, *others: Any) -> Register:
        vf.targets = [dst.name]
        result = operation(vf, *others)
        vf.targets = ()
        return result

    return body


def _then(first: Body, second: Body) -> Body:
    return lambda vf, *operands, **options: second(vf, first(vf, *operands, **options), operands[-1], **options)


def _reciprocal(vf: Builder, src: Register, mask: Mask, **options: Any) -> Register:
    return _spread(arithmetic.div)(vf, 1.0, src, mask, **options)


_BODIES: dict[Instruction, Body] = {
    tile.TADD: arithmetic.add,
    tile.TADDS: arithmetic.adds,
    tile.TSUB: arithmetic.sub,
    tile.TSUBS: arithmetic.subs,
    tile.TMUL: arithmetic.mul,
    tile.TMULS: _multiply_by_scalar,
    tile.TDIV: arithmetic.div,
    tile.TDIVS: _spread(arithmetic.div),
    tile.TMAX: arithmetic.max_,
    tile.TMAXS: arithmetic.maxs,
    tile.TMIN: arithmetic.min_,
    tile.TMINS: arithmetic.mins,
    tile.TLRELU: arithmetic.leaky_relu,
    tile.TPRELU: arithmetic.prelu,
    unary.TABS: arithmetic.abs_,
    unary.TRELU: arithmetic.relu,
    unary.TEXP: arithmetic.exp,
    unary.TLOG: arithmetic.ln,
    unary.TSQRT: arithmetic.sqrt,
    unary.TRSQRT: _then(arithmetic.sqrt, _reciprocal),
    fused.TMULADDDST: _into_first(arithmetic.mul_add_dst),
    fused.TAXPY: _into_first(arithmetic.axpy),
    fused.TFUSEDMULADD: _into_first(arithmetic.mul_dst_add),
    fused.TFUSEDMULADDRELU: _then(_into_first(arithmetic.mul_dst_add), arithmetic.relu),
    fused.TSUBRELU: _then(arithmetic.sub, arithmetic.relu),
    bitwise.TAND: logic.and_,
    bitwise.TANDS: _spread(logic.and_),
    bitwise.TOR: logic.or_,
    bitwise.TORS: _spread(logic.or_),
    bitwise.TXOR: logic.xor,
    bitwise.TXORS: _spread(logic.xor),
    bitwise.TNOT: logic.not_,
    bitwise.TSHL: logic.shift_left,
    bitwise.TSHLS: _spread(logic.shift_left),
    bitwise.TSHR: logic.shift_right,
    bitwise.TSHRS: _spread(logic.shift_right),
}
LOWERINGS: dict[Instruction, Lowering] = {op: partial(register_loop, op, body) for op, body in _BODIES.items()}
LOWERINGS[tile.TDIVS_REVERSED] = _scalar_by_tile
LOWERINGS |= {op: partial(_remainder, op, remainders.floored) for op in (tile.TREM, tile.TREMS)}
LOWERINGS |= {op: partial(_remainder, op, remainders.truncated) for op in (tile.TFMOD, tile.TFMODS)}
