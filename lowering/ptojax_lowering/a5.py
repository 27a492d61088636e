"""A5 runs tile instructions as loops over 256-byte registers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ptojax.errors import SourceLine
from ptojax.isa.operands import Scalar, TileRef
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import ceil_div
from ptojax.isa.tile import arithmetic as tile
from ptojax.isa.tile import bitwise, fused, unary
from ptojax.isa.vf.builder import Builder, Pointer
from ptojax.isa.vf.call import VF, vf_operands
from ptojax.isa.vf.control_flow import MAX_COUNTER
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.ops import arithmetic, logic
from ptojax.isa.vf.ops.loads import load_align
from ptojax.isa.vf.ops.masks import update_mask
from ptojax.isa.vf.ops.shuffles import full
from ptojax.isa.vf.ops.stores import store_align
from ptojax.isa.vf.program import Block, Branch, Loop, Statement
from ptojax.isa.vf.record import Mask, RegInstr, Register, lanes
from ptojax.numerics.dtypes import BF16
from ptojax_lowering import common, int64
from ptojax_lowering.common import Lowering, Use

Body = Callable[..., Register]
"""Takes the builder, a register or a number for each source, and the mask."""


def register_loop(op: Instruction, body: Body, o: Operands, source: SourceLine) -> Iterator[Use]:
    """A vector function that applies `body` over the valid region of dst. The chip's 64-bit chains are not modelled."""
    sources = {operand.name: getattr(o, operand.name) for operand in op.sources}
    tiles = {"dst": o.dst} | {name: x for name, x in sources.items() if isinstance(x, TileRef)}
    dtype, (rows, columns) = o.dst.dtype, o.dst.valid
    if dtype.size == 8 or any(x.dtype is not dtype for x in tiles.values()) or max(o.dst.valid) > MAX_COUNTER:
        return
    if all(x.shape[1] == columns for x in tiles.values()) and rows * columns <= MAX_COUNTER * lanes(dtype):
        rows, columns = 1, rows * columns  # without gaps between them, the rows are one long row
    vf = Builder(source)
    pointers = {name: Pointer(name, dtype, x.shape[1]) for name, x in tiles.items()}
    with vf.loop("row", 0, Runtime(rows)) as row, vf.loop("i", 0, Runtime(ceil_div(columns, lanes(dtype)))) as i:
        column = vf.compute("*", i, lanes(dtype))
        mask = update_mask(vf, vf.compute("-", Runtime(columns), column), dtype)
        operands = [
            x.value if isinstance(x, Scalar) else load_align(vf, pointers[name], (row, column))
            for name, x in sources.items()
        ]
        store_align(vf, pointers["dst"], body(vf, *operands, mask), mask, (row, column))
    yield VF, vf_operands(vf, tiles)


def _spread(operation: Body) -> Body:
    """For a scalar that the register instruction does not take."""

    def body(vf: Builder, a: Any, b: Any, mask: Mask) -> Register:
        dtype = (a if isinstance(a, Register) else b).dtype
        return operation(vf, *(x if isinstance(x, Register) else full(vf, x, None, dtype) for x in (a, b)), mask)

    return body


def _scalar_by_tile(o: Operands, source: SourceLine) -> Iterator[Use]:
    """No register instruction divides bytes."""
    if o.dst.dtype.size > 1:
        yield from register_loop(tile.TDIVS_REVERSED, _spread(arithmetic.div), o, source)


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
    return lambda vf, *operands: second(vf, first(vf, *operands), operands[-1])


def _reciprocal(vf: Builder, src: Register, mask: Mask) -> Register:
    return _spread(arithmetic.div)(vf, 1.0, src, mask)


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


def vector_function(o: Operands, source: SourceLine) -> Iterator[Use]:
    yield VF, o._replace(program=replace(o.program, body=tuple(_native(o.program.body))))


def _native(block: Block) -> Iterator[Statement]:
    for statement in block:
        if isinstance(statement, Loop):
            yield replace(statement, body=tuple(_native(statement.body)))
        elif isinstance(statement, Branch):
            yield replace(statement, then=tuple(_native(statement.then)), otherwise=tuple(_native(statement.otherwise)))
        elif isinstance(statement, RegInstr) and statement.op is arithmetic.WIDE_ABS_SUB:
            yield from int64.abs_sub(statement)
        else:
            yield statement


LOWERINGS: dict[Instruction, Lowering] = common.LOWERINGS | {VF: vector_function, tile.TDIVS_REVERSED: _scalar_by_tile}
LOWERINGS |= {op: partial(register_loop, op, body) for op, body in _BODIES.items()}
