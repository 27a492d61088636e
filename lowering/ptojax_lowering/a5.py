"""A5 runs tile instructions as loops over 256-byte registers."""

from collections.abc import Iterator
from dataclasses import replace

from ptojax.errors import SourceLine
from ptojax.isa.operands import TileRef, ceil_div
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile.elementwise import TPRELU
from ptojax.isa.vf.addresses import MAX_COUNTER
from ptojax.isa.vf.builder import Builder, Pointer
from ptojax.isa.vf.call import VF, vf_operands
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.operation import Operation
from ptojax.isa.vf.ops import arithmetic
from ptojax.isa.vf.ops.loads import load_align
from ptojax.isa.vf.ops.masks import update_mask
from ptojax.isa.vf.ops.stores import store_align
from ptojax.isa.vf.program import Block, Branch, Loop, RegInstr, Statement, lanes
from ptojax_lowering import int64


def register_loop(op: Operation, source: SourceLine, **tiles: TileRef) -> Operands:
    """A vector function that applies `op` over the valid region of `dst`, the first of `tiles`."""
    dtype, (rows, columns) = tiles["dst"].dtype, tiles["dst"].valid
    if all(tile.shape[1] == columns for tile in tiles.values()) and rows * columns <= MAX_COUNTER * lanes(dtype):
        rows, columns = 1, rows * columns  # without gaps between them, the rows are one long row
    vf = Builder(source)
    dst, *sources = (Pointer(name, dtype, tile.shape[1]) for name, tile in tiles.items())
    with vf.loop("row", 0, Runtime(rows)) as row, vf.loop("i", 0, Runtime(ceil_div(columns, lanes(dtype)))) as i:
        column = vf.compute("*", i, lanes(dtype))
        mask = update_mask(vf, vf.compute("-", Runtime(columns), column), dtype)
        result = op(vf, *(load_align(vf, pointer, (row, column)) for pointer in sources), mask)
        store_align(vf, dst, result, mask, (row, column))
    return vf_operands(vf, tiles)


def prelu(o: Operands, source: SourceLine) -> Iterator[tuple[Instruction, Operands]]:
    yield VF, register_loop(arithmetic.prelu, source, dst=o.dst, src0=o.src0, src1=o.src1)


def vector_function(o: Operands, source: SourceLine) -> Iterator[tuple[Instruction, Operands]]:
    yield VF, o._replace(program=replace(o.program, body=tuple(_native(o.program.body))))


def _native(block: Block) -> Iterator[Statement]:
    for statement in block:
        if isinstance(statement, Loop):
            yield replace(statement, body=tuple(_native(statement.body)))
        elif isinstance(statement, Branch):
            yield replace(statement, then=tuple(_native(statement.then)), otherwise=tuple(_native(statement.otherwise)))
        elif isinstance(statement, RegInstr) and statement.mnemonic == arithmetic.WIDE_ABS_SUB:
            yield from int64.abs_sub(statement)
        else:
            yield statement


LOWERINGS = {TPRELU: prelu, VF: vector_function}
