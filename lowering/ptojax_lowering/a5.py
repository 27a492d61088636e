"""A5 runs tile instructions as loops over 256-byte registers."""

from collections.abc import Callable, Iterable, Iterator

from ptojax.isa.operands import TileRef, ceil_div
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile.elementwise import TPRELU
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.ops import ABS_SUB, PLT, VABSDIF, VLDS, VPRELU, VSTS
from ptojax.isa.vf.program import Address, Block, Builder, Loop, Program, RegInstr, index
from ptojax.isa.vf.record import RegOp, lanes
from ptojax.numerics.dtypes import I64
from ptojax_lowering import int64


def register_loop(op: RegOp, **tiles: TileRef) -> Operands:
    """A vector function that applies `op` over the valid region of `dst`, the first of `tiles`."""
    dtype, (rows, columns) = tiles["dst"].dtype, tiles["dst"].valid
    if all(tile.shape[1] == columns for tile in tiles.values()):
        rows, columns = 1, rows * columns  # without gaps between them, the rows are one long row
    emit = Builder()
    with emit.loop("row", index(rows=1)), emit.loop("i", index(registers=1)):
        dst, *sources = (Address(name, index(row=tile.shape[1], i=lanes(dtype))) for name, tile in tiles.items())
        mask = emit(PLT, dtype, index(columns=1, i=-lanes(dtype)))
        result = emit(op, dtype, *(emit(VLDS, dtype, source) for source in sources), mask)
        emit(VSTS, dtype, dst, result, mask)
    program = Program(tuple(tiles), ("rows", "registers", "columns"), emit.block)
    return VF.pack(program, tuple(tiles.values()), (rows, ceil_div(columns, lanes(dtype)), columns))


def prelu(o: Operands) -> Iterator[tuple[Instruction, Operands]]:
    yield VF, register_loop(VPRELU, dst=o.dst, src0=o.src0, src1=o.src1)


def vector_function(o: Operands) -> Iterator[tuple[Instruction, Operands]]:
    yield VF, o._replace(program=o.program._replace(body=tuple(_native(o.program.body))))


def _native(block: Block) -> Iterator[RegInstr | Loop]:
    for statement in block:
        if isinstance(statement, Loop):
            yield statement._replace(body=tuple(_native(statement.body)))
        elif statement.op is ABS_SUB and statement.dtype is I64:
            yield from int64.abs_sub(*statement.results, *statement.arguments)
        else:
            yield statement._replace(op=VABSDIF) if statement.op is ABS_SUB else statement


LOWERINGS: dict[Instruction, Callable[[Operands], Iterable[tuple[Instruction, Operands]]]] = {
    TPRELU: prelu,
    VF: vector_function,
}
