"""Finds the reads to which pipelining gives other bytes than the source's own order would.

Mutexes keep such accesses apart, so they are no race. Usually a tile of one core has too few copies for the delay.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ptojax.check.footprints import Footprint, cells
from ptojax.check.memory_effects import WRITING, MemoryEffects
from ptojax.check.messages import place_name
from ptojax.errors import Finding
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.trace.table import Row, Table
from ptojax.trace.trace import Trace

_Cell = tuple[Memory, int]


class _Use(NamedTuple):
    rank: int
    """Where it stands in the order of the source."""
    time: int
    core: int
    footprint: Footprint


def reordering_findings(trace: Trace, effects: Mapping[Row, MemoryEffects]) -> Iterator[tuple[int, Finding]]:
    instrs, causes = trace.instrs, set()
    for read, write, is_early in _inversions(trace, effects) if instrs.table.source_order else ():
        cause = tuple(instrs.table.source[instrs.events[use.time]] for use in (read, write))
        if read.core == write.core and cause not in causes:  # between cores, it is a race
            causes.add(cause)
            reader, writer = instrs[read.time], instrs[write.time]
            name = place_name(
                trace, reader, read.footprint.memory, read.footprint.shared_with(write.footprint)[0], False
            )
            fault = (
                f"before {writer.op} of a delayed stage has written it; move the read into that stage"
                if is_early
                else f"after {writer.op} has written it for a later task; give it more tiles, or lower preload"
            )
            text = f"{reader.op} on {trace.target}: it reads {name} {fault} [rule pipeline]"
            yield read.time, Finding("constraint", "warning", text, (reader.source, writer.source))


def _inversions(trace: Trace, effects: Mapping[Row, MemoryEffects]) -> Iterator[tuple[_Use, _Use, bool]]:
    """A read, a write that has changed places with it, and whether the read now comes first."""
    accesses, ranks = _by_cell(effects), _ranks(trace.instrs.table)
    written, read = dict[_Cell, _Use](), dict[_Cell, tuple[_Use, int]]()
    for (time, row, core, _), event in zip(trace.instrs.uses(), trace.instrs.events, strict=True):
        for is_write, footprint, own in accesses.get(row, ()):
            use = _Use(ranks[event], time, core, footprint)
            for cell in own:
                latest, seen = read.get(cell, (None, 0))
                if is_write:
                    written[cell] = use
                    if latest and seen < use.rank < latest.rank:
                        yield latest, use, True
                elif last := written.get(cell):
                    if last.rank > use.rank:
                        yield use, last, False
                    if not latest or latest.rank <= use.rank:
                        read[cell] = use, last.rank


def _by_cell(effects: Mapping[Row, MemoryEffects]) -> dict[Row, list[tuple[bool, Footprint, list[_Cell]]]]:
    """A vector function may read what it has just written, so its writes count as coming first."""
    by_memory, found = defaultdict[Memory, dict[Footprint, None]](dict), dict[Footprint, list[_Cell]]()
    for _, footprint in (x for effect in effects.values() for x in effect.accesses):
        if footprint.memory.space != GLOBAL:
            by_memory[footprint.memory][footprint] = None
    for memory, footprints in by_memory.items():
        for footprint, numbers in zip(footprints, cells([*footprints])[1], strict=True):
            found[footprint] = [(memory, number) for number in numbers]
    return {
        row: [(kind in WRITING, x, found[x]) for kind, x in effect.accesses[:: -1 if effect.call else 1] if x in found]
        for row, effect in effects.items()
    }


def _ranks(table: Table) -> list[int]:
    """By event."""
    cores, marks, found = np.asarray(table.core), np.array(table.source_order), np.zeros(len(table), np.int64)
    for core in np.unique(marks[:, 1]):
        events, own = np.flatnonzero(cores == core), marks[marks[:, 1] == core]
        found[events] = np.append(0, own[:, 2])[own[:, 0].searchsorted(events, "right")]
    return list(found.tolist())
