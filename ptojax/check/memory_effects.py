"""What each instruction of a trace does to memory."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from ptojax.check.footprints import Footprint
from ptojax.check.registers.walk import MAX_FOLLOWED, Area, Call, counts_of, laid_out, outline
from ptojax.check.threads.outline import outline as outline_of_threads
from ptojax.errors import Finding, SourceLine
from ptojax.isa.checks import broken_rules
from ptojax.isa.effects import borrowed_region, steps_of
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.record import Operand, Operands
from ptojax.isa.regions import GLOBAL, Memory, Region
from ptojax.isa.simt.call import SIMT, joined, named_places, span_of
from ptojax.isa.stages import Work
from ptojax.isa.steps import Mode, Step
from ptojax.isa.tile.memory import Atomic
from ptojax.isa.tile.scalars import GET_VALUE
from ptojax.isa.vf.call import VF
from ptojax.numerics.dtypes import U8
from ptojax.targets import Target
from ptojax.trace.table import Instr, Row
from ptojax.trace.toolchain import is_managed
from ptojax.trace.trace import Trace


class AccessKind(Enum):
    READ = "reads"
    WRITE = "writes"
    ADD = "adds to"
    """Atomically."""
    ATOMIC = "uses atomically"
    SCATTER = "may write"
    """Data says which bytes."""
    GATHER = "may read"
    BORROW = "writes its unnamed"

    __hash__ = object.__hash__  # Enum's own is written in Python, and these are looked up for every access


WRITING = (AccessKind.WRITE, AccessKind.ADD, AccessKind.ATOMIC, AccessKind.SCATTER, AccessKind.BORROW)
_OF_THREADS = {
    "load": (AccessKind.GATHER, AccessKind.READ),
    "store": (AccessKind.SCATTER, AccessKind.WRITE),
    "atomic": (AccessKind.SCATTER, AccessKind.ATOMIC),
}
"""Where data has a say in the bytes, and where it has none."""


class Access(NamedTuple):
    kind: AccessKind
    footprint: Footprint

    def moved(self, offset: int) -> "Access":
        memory, base, runs = self.footprint
        return Access(self.kind, Footprint(memory, base + offset, runs)) if offset and memory.space == GLOBAL else self


@dataclass(frozen=True, eq=False)
class MemoryEffects:
    accesses: tuple[Access, ...]
    steps: Sequence[Step] = ()
    call: tuple[Call, list[Area]] | None = None
    """For a vector function, which has this in place of steps."""
    has_threads: bool = False
    """It is a SIMT launch that can be followed, which has no steps either."""
    has_blanks: bool = False
    """The function stores lanes of a register that had no value."""
    assumed_written: Sequence[Region] = ()
    """For an instruction that cannot be followed: what to take as written, so that its fault is not reported twice."""
    borrowed: Region | None = None
    remarks: Sequence[Finding] = ()
    """Findings that have yet to learn their target and the line of the call."""

    @cached_property
    def regions(self) -> tuple[list[Region], list[Region]]:
        """What a vector function reads, and what it writes."""
        reads, writes = (
            [x.footprint for x in self.accesses if x.kind is kind] for kind in (AccessKind.READ, AccessKind.WRITE)
        )
        return [region for x in reads for region in x.regions()], [region for x in writes for region in x.regions()]

    @property
    def memories(self) -> set[Memory]:
        areas = self.call[1] if self.call else ()
        return {place.memory for place in (*(x.footprint for x in self.accesses), *areas, *self.assumed_written)}


def effects_of(trace: Trace) -> dict[Row, MemoryEffects]:
    """Of the rows that touch memory. Those that differ only in their numbers share them."""
    mode, known, found = Mode(trace.target, flush=False), dict[Hashable, MemoryEffects](), {}
    has_errors = trace.first_error is not None
    for row in trace.instrs.distinct_rows():
        op = row.op
        if op is not GET_VALUE and (op.binds or not (op.meaning or op.effects)):
            continue
        if has_errors and is_broken(row, trace.target):
            found[row] = _guessed(row)
            continue
        if op is SIMT:
            found[row] = _launch(row, trace.flushes_subnormals)
            continue
        if (key := (op, *_without_numbers(row.operands, op is VF))) not in known:
            known[key] = _effects(row, mode)
        found[row] = known[key]
    return found


def _without_numbers(o: Operands, is_call: bool) -> Iterable[Hashable]:
    return (o.program, o.tiles, o.sizes, counts_of(o)) if is_call else [x.dtype if type(x) is Scalar else x for x in o]


def _effects(row: Row, mode: Mode) -> MemoryEffects:
    op, o = row.op, row.operands
    if op is VF:
        return _call(row)
    if op is GET_VALUE:
        steps = [Step(None, (o.src.region(),), ())]
    else:
        steps = [_within_valid(step, row) for step in steps_of(op, o, mode)]
    accesses = (_access(row, region, is_write) for region, is_write in _regions(steps))
    found = [*dict.fromkeys(filter(None, accesses))]
    borrowed = borrowed_region(op, o, mode.target)
    if borrowed and not all(is_managed(access.footprint.memory) for access in found):
        found.append(Access(AccessKind.BORROW, Footprint.of(borrowed)))
    return MemoryEffects(tuple(found), steps, borrowed=borrowed)


def done_in(work: Work | None, row: Row, accesses: Sequence[Access]) -> Sequence[Access]:
    """Those of a row's accesses that one piece of its work makes. None stands for all of it."""
    if work is None:
        return accesses
    named = {name for stage in row.stages if isinstance(stage, Work) for name in stage.operands}

    def is_its(access: Access) -> bool:
        kind, (memory, base, _) = access
        name = "" if kind is AccessKind.BORROW else operand_at(row, memory, base, kind in WRITING)[1]
        return name in work.operands if work.operands else name not in named

    return list(filter(is_its, accesses))


def _regions(steps: Sequence[Step]) -> Iterator[tuple[Region, bool]]:
    for step in steps:
        yield from ((read, False) for read in step.reads if isinstance(read, Region))
        yield from ((write, True) for write in step.writes)


def _within_valid(step: Step, row: Row) -> Step:
    """A comparison may run on past the valid columns, but only into bits that mean nothing."""
    if not (step.is_piecewise_constant and row.op.results[0].kind == "mask" and row.op.is_lanewise):
        return step
    columns = getattr(row.operands, row.op.sources[0].name).valid[1]

    def cut(read: Region) -> Region:
        return read._replace(valid=(read.valid[0], min(read.valid[1], max(columns - read.origin[1], 0))))

    return step._replace(reads=tuple(cut(read) if isinstance(read, Region) else read for read in step.reads))


def _access(row: Row, region: Region, is_write: bool) -> Access | None:
    kind = AccessKind.WRITE if is_write else AccessKind.READ
    if region.memory.space == GLOBAL:
        operand = operand_at(row, region.memory, region.base, is_write)[0]
        if row.op.fault and operand and operand.name != "indices":
            kind = AccessKind.SCATTER if operand.is_written else AccessKind.GATHER
        elif operand and operand.is_written and getattr(row.operands, "atomic", Atomic.NONE) is not Atomic.NONE:
            kind = AccessKind.ADD
        elif getattr(row.operands, "is_atomic", False):
            kind = AccessKind.ATOMIC
    return Access(kind, Footprint.of(region)) if all(region.valid) else None


def _call(row: Row) -> MemoryEffects:
    call, areas = laid_out(row.operands)
    if (found := outline(call)) is None:
        text = f"it runs over {MAX_FOLLOWED} register instructions, so its races and unwritten reads are not checked"
        assumed_written = [tile.footprint for tile in row.operands.tiles]
        return MemoryEffects((), assumed_written=assumed_written, remarks=[Finding("constraint", "warning", text, ())])
    accesses = (
        Access(kind, Footprint(area.memory, area.start, runs))
        for kind, by_area in ((AccessKind.READ, found.reads), (AccessKind.WRITE, found.writes))
        for area, runs in zip(areas, by_area, strict=True)
        if len(runs.starts)
    )
    return MemoryEffects(tuple(accesses), call=(call, areas), has_blanks=found.has_blanks, remarks=found.remarks)


def _launch(row: Row, flush: bool) -> MemoryEffects:
    o = row.operands
    stretches, anchors = joined([*map(span_of, o.places)])
    found = outline_of_threads(o.program, anchors, o.sizes, flush)
    accesses = (
        Access(_OF_THREADS[kind][is_sure], Footprint(*stretches[buffer][:2], runs))
        for (buffer, kind, is_sure), runs in found.touches.items()
    )
    assumed_written = [] if found.is_whole else _stored_by_threads(o)
    return MemoryEffects(
        tuple(accesses), has_threads=found.is_whole, assumed_written=assumed_written, remarks=found.remarks
    )


def _stored_by_threads(o: Operands) -> list[Region]:
    spans = (span_of(place) for _, place, is_written in named_places(o) if is_written)
    return [Region.rows(x.memory, x.start, U8, 1, *[(1, x.end - x.start)] * 2) for x in spans if 0 <= x.start < x.end]


def _places(instr: Instr | Row) -> Iterator[tuple[Operand, str, TileRef | Window]]:
    if instr.op is VF:
        named = zip(instr.operands.program.tiles, instr.operands.tiles, strict=True)
        yield from ((VF.operand["tiles"], name, tile) for name, tile in named)
    if instr.op is SIMT:
        for name, place, is_written in named_places(instr.operands):
            yield SIMT.operand["places"]._replace(role="inout" if is_written else "in"), name, place
    for operand, given in zip(instr.op.operands, instr.operands, strict=True):
        if isinstance(given, TileRef | Window):
            yield operand, operand.name, given


def operand_at(instr: Instr | Row, memory: Memory, byte: int, is_write: bool) -> tuple[Operand | None, str, Any]:
    """The operand through which `instr` most likely touches a byte, with its name and what it was given."""

    def rank(found: tuple[Operand, str, TileRef | Window]) -> tuple[bool, bool, int]:
        operand, _, place = found
        is_inside = isinstance(place, Window) or place.start <= byte < place.start + place.size
        return not is_inside, (operand.role != "in") != is_write, abs(byte - place.start)

    return min((found for found in _places(instr) if found[2].memory == memory), key=rank, default=(None, "", None))


def _is_sound(place: TileRef | Window) -> bool:
    if isinstance(place, Window):
        return not (place.outside or place.overrun)
    is_whole = not place.block or not place.stored(place.shape)[1] % place.block
    return is_whole and place.start >= 0 and all(0 <= a <= b for a, b in zip(place.valid, place.shape, strict=True))


def is_broken(row: Row, target: Target) -> bool:
    """Only an instruction that keeps its rules has steps."""
    return (
        not all(_is_sound(place) for _, _, place in _places(row))
        or any(rule.severity == "error" for rule, _ in broken_rules(row.op, row.operands, target))
        or any(finding._stops_run for finding in row.op.inspect(row.operands, target, SourceLine("", 0)))
    )


def _guessed(row: Row) -> MemoryEffects:
    """It still races on the valid regions of its tiles."""
    tiles = [(operand, x) for operand, _, x in _places(row) if isinstance(x, TileRef) and x.start >= 0]
    accesses = (
        Access(AccessKind.WRITE if operand.is_written else AccessKind.READ, Footprint.of(tile.region()))
        for operand, tile in tiles
        if row.op not in (VF, SIMT) and operand.role != "tmp" and _is_sound(tile) and all(tile.valid)
    )
    written = [tile for operand, tile in tiles if operand.is_written or row.op is VF]
    return MemoryEffects(tuple(accesses), assumed_written=[tile.region(valid=tile.shape) for tile in written])
