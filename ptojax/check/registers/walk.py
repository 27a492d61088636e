"""Follows one call of a vector function, trip by trip, without data."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.check.footprints import Runs
from ptojax.check.registers.fences import Fences
from ptojax.errors import Finding, SourceLine
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands
from ptojax.isa.regions import Memory
from ptojax.isa.vf.addresses import reach
from ptojax.isa.vf.builder import UNDEFINED
from ptojax.isa.vf.call import end_of
from ptojax.isa.vf.control_flow import follow
from ptojax.isa.vf.flow import CONSTANT, ONE, ZERO, ByteGraph, Flow, Nodes, filled
from ptojax.isa.vf.integers import on_host
from ptojax.isa.vf.ops.loads import MEM_BAR
from ptojax.isa.vf.program import Program
from ptojax.isa.vf.record import Mask, Number, RegInstr, Register, Span, Table
from ptojax.numerics.host import is_traced

MAX_FOLLOWED = 100_000
"""Register instructions in one call."""


class Area(NamedTuple):
    """The stretch of one memory that a call can reach. A call's areas lie end to end in one array."""

    memory: Memory
    start: int
    where: slice


class Call(NamedTuple):
    """All that decides which bytes a call touches. Calls on other cores, or on tiles moved together, are equal."""

    program: Program
    sizes: tuple[int, ...]
    counts: tuple[tuple[str, int], ...]
    tiles: tuple[tuple[int, int], ...]
    """Where each starts and ends in the array."""
    ends: tuple[int, ...]
    """Where each area does."""


def laid_out(o: Operands) -> tuple[Call, list[Area]]:
    tiles: dict[str, TileRef] = dict(zip(o.program.tiles, o.tiles, strict=True))
    reached: dict[Memory, list[int]] = {}
    for tile in tiles.values():
        reached.setdefault(tile.memory, []).extend((tile.start, end_of(tile)))
    for _, place, first, _, stop in reach(o.program, o.sizes).extents:
        tile = tiles[place.tile]
        reached[tile.memory] += tile.start + first, tile.start + stop
    areas, length = [], 0
    for memory, addresses in reached.items():
        areas.append(Area(memory, min(addresses), slice(length, length := length + max(addresses) - min(addresses))))
    shifts = {area.memory: area.where.start - area.start for area in areas}
    bounds = tuple((x.start + shifts[x.memory], end_of(x) + shifts[x.memory]) for x in tiles.values())
    return Call(o.program, o.sizes, counts_of(o), bounds, tuple(area.where.stop for area in areas)), areas


def counts_of(o: Operands) -> tuple[tuple[str, int], ...]:
    """The scalars that count lanes, where JAX is not tracing them."""
    given = ((name, o.scalars[position].value) for position, name in _counting_scalars(o.program))
    return tuple((name, int(value)) for name, value in given if not is_traced(value))


@lru_cache(maxsize=1024)
def _counting_scalars(program: Program) -> list[tuple[int, str]]:
    names = {x.value.op for i in program.instructions for x in i.arguments if isinstance(x, Number) and x.counts_lanes}
    return [(position, name) for position, name in enumerate(program.scalars) if name in names]


@dataclass(eq=False)
class Walk:
    """What a call does. Arrays have an entry for each byte of its areas."""

    graph: ByteGraph
    before: Nodes
    after: Nodes
    is_written: NDArray[np.bool_]
    is_read: NDArray[np.bool_]
    """Whether what the byte held before is part of anything stored."""
    first_load: NDArray[np.int32]
    """A position in `loads`."""
    loads: list[tuple[RegInstr, str]] = field(default_factory=list)
    """With the name of the tile."""
    blanks: dict[int, tuple[str, SourceLine]] = field(default_factory=dict)
    """By node: the registers whose lanes had no value, yet are part of something stored."""
    remarks: list[Finding] = field(default_factory=list)


class Outline(NamedTuple):
    """The little of a `Walk` that most calls need."""

    reads: list[Runs]
    """For each area."""
    writes: list[Runs]
    has_blanks: bool
    remarks: list[Finding]


@lru_cache(maxsize=32)
def walk(call: Call) -> Walk:
    return _Recorder(call).run()


@lru_cache(maxsize=4096)
def outline(call: Call) -> Outline | None:
    """None if it runs more than `MAX_FOLLOWED` instructions."""
    if reach(call.program, call.sizes).executed > MAX_FOLLOWED:
        return None
    found, areas = walk(call), list(pairwise((0, *call.ends)))
    reads, writes = ([Runs.where(x[start:end]) for start, end in areas] for x in (found.is_read, found.is_written))
    return Outline(reads, writes, bool(found.blanks), found.remarks)


class _Recorder:
    def __init__(self, call: Call) -> None:
        self._program, self._graph = call.program, ByteGraph()
        self._integers = dict(zip(call.program.sizes, call.sizes, strict=True)) | dict(call.counts)
        self._tiles = dict(zip(call.program.tiles, call.tiles, strict=True))
        length = max(call.ends, default=0)
        before, unset = self._graph.leaves(length), np.zeros(length, bool)
        self._walk = Walk(self._graph, before, before.copy(), unset, unset, filled(-1, length))
        self._registers: dict[str, Nodes] = {}
        self._fences = Fences(length)
        self._remarks: list[tuple[Finding, Nodes | None]] = []
        """Each counts only if one of its nodes, where it has any, is part of something stored."""

    def run(self) -> Walk:
        follow(self._program.body, self._integers, self._instruction)
        found = self._walk
        is_used = self._graph.ancestors(found.after[found.is_written])
        found.is_read = is_used[found.before]
        found.blanks = {node: blank for node, blank in found.blanks.items() if is_used[node]}
        remarks = [remark for remark, nodes in self._remarks if nodes is None or is_used[nodes].any()]
        found.remarks = list({(remark.kind, remark._sources): remark for remark in reversed(remarks)}.values())[::-1]
        return found

    def _instruction(self, instr: RegInstr) -> None:
        options = dict(instr.function.keywords)
        if instr.op is MEM_BAR:
            self._fences.bar(str(options["mode"]))
        elif instr.op is UNDEFINED:
            self._registers.pop(instr.results[0].name, None)  # type: ignore[union-attr]
        elif instr.results:
            values = [self._read(argument, instr) for argument in instr.arguments]
            results = instr.op.flow(Flow(self._graph, instr), *values, **options)
            for place, result in zip(instr.results, results if isinstance(results, list) else [results], strict=False):
                if isinstance(place, Register | Mask):
                    self._registers[place.name] = result
                else:
                    self._store(place, instr, *result)
            self._fences.computed(instr)

    def _read(self, argument: Any, instr: RegInstr) -> Any:
        if isinstance(argument, Span | Table):
            return self._load(argument, instr)
        if isinstance(argument, Number):
            is_scalar = argument.value.op in self._program.scalars
            return self._integers.get(argument.value.op) if is_scalar else on_host(argument.value, self._integers)
        if argument.name in self._registers:
            return self._registers[argument.name]
        blank = int(self._graph.leaves(1)[0])
        self._walk.blanks[blank] = argument.name, instr.source
        return filled(blank)

    def _bytes(self, place: Span | Table) -> slice:
        start, end = self._tiles[place.tile]
        if isinstance(place, Table) and place.likely_end is not None:
            end = min(end, start + place.likely_end)
        start += on_host(place.offset, self._integers)
        return slice(start, start + place.size if isinstance(place, Span) else max(start, end))

    def _load(self, place: Span | Table, instr: RegInstr) -> Nodes:
        where, found = self._bytes(place), self._walk
        nodes, first_load = found.after[where].copy(), found.first_load[where]
        first_load[first_load < 0] = len(found.loads)
        found.loads.append((instr, place.tile))
        if isinstance(place, Span):
            if hazard := self._fences.overtaken("VST", "VLD", instr, place.tile, where):
                remark, is_early = hazard
                nodes[is_early] = self._graph.watched(nodes[is_early])
                self._remarks.append((remark, nodes[is_early]))
            self._fences.record("VLD", instr, where)
        return nodes

    def _store(self, place: Span | Table, instr: RegInstr, nodes: Nodes, active: Nodes) -> None:
        """Under a mask that is data, every byte counts as written."""
        where, found = self._bytes(place), self._walk
        is_touched = np.broadcast_to(active != ZERO, where.stop - where.start)
        stored = self._graph.where(active, nodes, CONSTANT) if isinstance(place, Span) else nodes
        old = found.after[where].copy()
        np.copyto(found.after[where], stored, where=is_touched)
        found.is_written[where] |= is_touched
        if isinstance(place, Table) or not (is_sure := active == ONE).any():
            return
        changes = is_sure & ((old != stored) | (stored == CONSTANT))
        if hazard := self._fences.overtaken("VST", "VST", instr, place.tile, where, changes):
            self._remarks.append((hazard[0], None))
        if hazard := self._fences.overtaken("VLD", "VST", instr, place.tile, where, changes):
            self._remarks.append((hazard[0], old[hazard[1]]))
        self._fences.record("VST", instr, where, is_sure)
        start, end = self._tiles[place.tile]
        if where.start < start or is_sure[max(end - where.start, 0) :].any():
            text = f"{instr.mnemonic} at byte {where.start - start} of {place.tile} stores active lanes outside its"
            text += f" {end - start} bytes; mask them off, or make the tile larger"
            self._remarks.append((Finding("out-of-bounds", "warning", text, (instr.source,)), None))
