"""Private. The instruction that calls a vector function."""

from collections.abc import Iterator

from ptojax.isa.operands import Region, TileRef
from ptojax.isa.record import Instruction, Operand, Operands, Pipe, Rule
from ptojax.isa.steps import Mode, Step, bind
from ptojax.isa.vf.execute import Pointer, execute
from ptojax.isa.vf.program import instructions
from ptojax.isa.vf.record import lacks_registers
from ptojax.numerics.dtypes import U8
from ptojax.targets import TARGETS


def _spans(tiles: tuple[TileRef, ...]) -> list[Region]:
    """One row of memory for each set of tiles that share bytes: in their type if they have one, else in bytes."""
    groups: list[list[TileRef]] = []
    for tile in tiles:
        touching = [g for g in groups if any(_span([tile]).overlaps(_span([other])) for other in g)]
        groups = [g for g in groups if g not in touching] + [[tile, *(other for g in touching for other in g)]]
    return [_span(group) for group in groups]


def _span(tiles: list[TileRef]) -> Region:
    start = min(tile.start for tile in tiles)
    end = max(min(tile.start + tile.size, tile.parent_end or tile.start + tile.size) for tile in tiles)
    dtype = tiles[0].dtype if len({tile.dtype for tile in tiles}) == 1 else U8
    row = (1, (end - start) // dtype.size)
    return Region(tiles[0].memory, start, dtype, end - start, row, row)


def _effects(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    spans = _spans(o.tiles)
    pointers = {
        name: Pointer(number, tile.start - span.start, tile.dtype)
        for name, tile in zip(o.program.tiles, o.tiles, strict=True)
        for number, span in enumerate(spans)
        if span.memory == tile.memory and span.start <= tile.start < span.end
    }
    stores = [instr.arguments[0] for instr in instructions(o.program.body) if instr.op.results == ("memory",)]
    written = tuple(sorted({pointers[address.tile].buffer for address in stores}))  # type: ignore[union-attr]
    function = bind(execute, program=o.program, pointers=tuple(pointers.values()), written=written, flush=mode.flush)
    yield Step(function, tuple(spans), tuple(spans[number] for number in written), o.sizes)


VF = Instruction(
    name="vf",
    summary="Run a vector function on tiles.",
    operands=(Operand("program", "attribute", "program"), Operand("tiles", "in"), Operand("sizes", "in", "integer")),
    pipe=Pipe.V,
    cost_class="vector",
    rules=(Rule("registers", "constraint", TARGETS, lambda _, target: lacks_registers(target), "the vf API pages"),),
    effects=_effects,
)
