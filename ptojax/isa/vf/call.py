"""The instruction that calls a vector function: which memory the function is given, and what can be wrong."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ptojax.errors import Finding, SourceLine
from ptojax.isa.messages import show_register
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Instruction, Operands, Rule
from ptojax.isa.regions import Memory, Region, round_up
from ptojax.isa.roles import attribute, scalar, source
from ptojax.isa.steps import Bound, Mode, Step, bind
from ptojax.isa.vf.addresses import reach
from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.execute import execute
from ptojax.isa.vf.flow import nothing
from ptojax.isa.vf.machine import Anchor
from ptojax.isa.vf.operation import lacks_registers
from ptojax.isa.vf.program import Program
from ptojax.isa.vf.record import RegInstruction, Span
from ptojax.numerics.dtypes import UNSIGNED, DType
from ptojax.targets import REGISTER_BYTES, Target


class _Buffer(NamedTuple):
    memory: Memory
    start: int
    end: int
    tiles: frozenset[str]
    is_written: bool

    def must_join(self, other: "_Buffer") -> bool:
        overlaps = self.memory == other.memory and max(self.start, other.start) < min(self.end, other.end)
        return overlaps and (self.is_written or other.is_written)

    def joined(self, other: "_Buffer") -> "_Buffer":
        return _Buffer(
            self.memory, min(self.start, other.start), max(self.end, other.end), self.tiles | other.tiles, True
        )


def end_of(tile: TileRef) -> int:
    return min(tile.start + tile.size, tile.parent_end or tile.start + tile.size)


def _buffers(o: Operands, tiles: dict[str, TileRef]) -> list[_Buffer]:
    """Each tile's bytes, widened by whole registers where the function reaches past them, joined where they meet."""
    bounds = {name: (tile.start, end_of(tile)) for name, tile in tiles.items()}
    for _, place, first, _, stop in reach(o.program, o.sizes).extents:
        tile, (start, end) = tiles[place.tile], bounds[place.tile]
        gaps = start - tile.start - first, tile.start + stop - end
        before, after = (round_up(max(gap, 0), REGISTER_BYTES) for gap in gaps)
        bounds[place.tile] = max(start - before, 0), end + after
    buffers: list[_Buffer] = []
    for name, tile in tiles.items():
        buffer = _Buffer(tile.memory, *bounds[name], frozenset([name]), name in o.program.written)
        while other := next((other for other in buffers if buffer.must_join(other)), None):
            buffers.remove(other)
            buffer = buffer.joined(other)
        buffers.append(buffer)
    return buffers


def buffer_type(program: Program, tiles: frozenset[str], otherwise: DType) -> DType:
    """The type of all accesses to these tiles, which keeps gradients, or else words that every access is made of."""
    types = {place.dtype for i in program.instructions for place in i.accesses if place.tile in tiles} or {otherwise}
    return types.pop() if len(types) == 1 else UNSIGNED[min(dtype.size for dtype in types)]


def lookup_faults(program: Program) -> tuple[tuple[str, SourceLine], ...]:
    fault = "out-of-bounds error: an active lane of {} indexes outside {}"
    return tuple((fault.format(instr.mnemonic, instr.accesses[-1].tile), instr.source) for instr in program.lookups)


def _effects(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    tiles = dict(zip(o.program.tiles, o.tiles, strict=True))
    buffers, regions = _buffers(o, tiles), []
    anchors: dict[str, Anchor] = {}
    for number, (memory, start, end, names, _) in enumerate(buffers):
        dtype = buffer_type(o.program, names, tiles[min(names)].dtype)
        row = (1, (end - start) // dtype.size)
        regions.append(Region.rows(memory, start, dtype, end - start, row, row))
        anchors |= {name: Anchor(number, tiles[name].start - start, end_of(tiles[name]) - start) for name in names}
    written = tuple(number for number, buffer in enumerate(buffers) if buffer.is_written)
    function = bind(
        execute, program=o.program, anchors=tuple(map(anchors.get, tiles)), written=written, flush=mode.flush
    )
    writes = tuple(regions[number] for number in written)
    yield Step(function, (*regions, *o.scalars), writes, o.sizes, faults=lookup_faults(o.program))


def _outside_memory(o: Operands, target: Target) -> Iterator[Finding]:
    """An access may run on past its tile, as a masked tail does, but must start inside vector memory."""
    tiles = dict(zip(o.program.tiles, o.tiles, strict=True))
    capacity = (target.capacity or {}).get("vec", 1 << 26)
    for instr, place, first, last, _ in reach(o.program, o.sizes).extents:
        start = tiles[place.tile].start
        if start + first < 0 or start + last >= capacity:
            where = f"byte {first if start + first < 0 else last} of {place.tile}"
            is_doubtful = isinstance(place, Span) and place.may_be_skipped and start + first >= 0
            fault = f"{instr.mnemonic} at {where} is outside the {capacity} bytes of vec memory"
            yield Finding("out-of-bounds", "warning" if is_doubtful else "error", fault, (instr.source,))


def _inspect(o: Operands, target: Target, call: SourceLine) -> Iterator[Finding]:
    for fault in (*reach(o.program, o.sizes).faults, *_outside_memory(o, target)):
        yield replace(fault, _message=f"vf on {target}: {fault._message}", _sources=(*fault._sources, call))


def _misplaced(o: Operands, target: Target) -> str | None:
    for name, tile in zip(o.program.tiles, o.tiles, strict=True):
        if tile.memory.space != "vec":
            return f"{name} must be in vec memory, not {tile.memory.space}"
    return None


VF = Instruction(
    name="vf",
    summary="Run a vector function on tiles.",
    operands=(
        attribute("program", "program"),
        source("tiles", None, None, spaces=(), layouts=()),
        scalar("scalars")._replace(type=None),
        scalar("sizes", kind="integer")._replace(type=None),
    ),
    rules=(
        Rule("registers", "constraint", "The target has registers.", lambda _, target: lacks_registers(target)),
        Rule("location", "constraint", "Tiles are in vec memory.", _misplaced),
    ),
    inspect=_inspect,
    effects=_effects,
)


def _printing_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    (step,) = _effects(op, o, mode)
    yield Step(bind(_without_results, run=step.function), step.reads, (), step.sizes, is_output=True)


def _without_results(*operands: Any, run: Bound) -> tuple[()]:
    run(*operands)
    return ()


SHOW = RegInstruction("show", show_register, nothing, "none")
SHOW_REGISTERS = replace(
    VF, summary="Run a vector function only for what it shows. Its stores are lost.", effects=_printing_steps
)


def vf_operands(vf: Builder, tiles: Mapping[str, TileRef]) -> Operands:
    """The call of what `vf` has built."""
    return VF.pack(vf.program(list(tiles)), tuple(tiles.values()), tuple(vf.scalars.values()), tuple(vf.sizes.values()))
