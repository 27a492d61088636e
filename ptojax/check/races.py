"""Pairs of accesses to the same bytes, one of them a write, that nothing puts in order."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.check.footprints import Footprint, Integers, cells
from ptojax.check.happens_before import PIPES, Epoch, HappensBefore
from ptojax.check.memory_effects import WRITING, Access, AccessKind, MemoryEffects
from ptojax.check.messages import between, place_name
from ptojax.errors import Finding, Severity
from ptojax.isa.record import Pipe
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.trace.table import Row
from ptojax.trace.toolchain import is_managed
from ptojax.trace.trace import Trace

_CONFLICTS = {
    AccessKind.READ: WRITING,
    AccessKind.GATHER: WRITING,
    AccessKind.WRITE: tuple(AccessKind),
    AccessKind.ADD: (AccessKind.READ, AccessKind.GATHER, AccessKind.WRITE),
    AccessKind.SCATTER: (AccessKind.READ, AccessKind.GATHER, AccessKind.WRITE),
}
_BY_DATA = (AccessKind.SCATTER, AccessKind.GATHER)


class _TimedAccess(NamedTuple):
    epoch: Epoch
    access: Access


@dataclass(frozen=True, eq=False, slots=True)
class _History:
    """The last write, and the latest access of each other sort from each pipe of each core since then.

    Cells that were touched together share one, so an access costs as much as it finds different histories.
    """

    latest: Mapping[AccessKind, Mapping[tuple[int, int], _TimedAccess]]

    def after(self, event: _TimedAccess) -> "_History":
        kind = event.access.kind
        return _History({**self.latest, kind: {**self.latest.get(kind, {}), event.epoch[1:]: event}})


_UNTOUCHED = _History({})


class _Cells(NamedTuple):
    """Those of one footprint, among all of its memory."""

    everywhere: NDArray[np.object_]
    numbers: Integers

    def histories(self) -> list[_History]:
        found: list[_History] = self.everywhere[self.numbers].tolist()
        return found

    def record(self, event: _TimedAccess) -> None:
        before = [_UNTOUCHED] if event.access.kind is AccessKind.WRITE else self.histories()
        after = {history: history.after(event) for history in set(before)}
        self.everywhere[self.numbers] = (
            np.fromiter(map(after.get, before), object) if len(after) > 1 else after[before[0]]
        )


class Races:
    def __init__(self, trace: Trace, effects: Mapping[Row, MemoryEffects]) -> None:
        self.findings: list[tuple[int, Finding]] = []
        self.pipes: set[tuple[Pipe, Pipe]] = set()
        """Those between which a flag is missing."""
        self.early_reads: set[int] = set()
        """The times of the reads that race with a later write."""
        self._target, self._core_ids, self._instrs = trace.target, trace.core_ids, trace.instrs
        self._causes: set[Hashable] = set()
        automatic = {row for row, x in effects.items() if all(map(is_managed, x.memories))}
        self._is_automatic = [row in automatic for row in trace.instrs.rows()]
        self._is_serial = trace.is_synchronised_by_toolchain or len(automatic) == len(effects)
        self._order = HappensBefore(trace, self._is_serial)
        self._overlapping = () if self._is_serial else [PIPES.index(Pipe(x)) for x in trace.target.overlapping_pipes]
        self._watched = self._shared_accesses(effects, is_alone=trace.cores == 1)
        self._cells = self._cut_into_cells()
        for epoch, row, offset in self._order.walk() if self._cells else ():
            if accesses := self._watched.get(row):
                self._compare(epoch, [access.moved(offset) for access in accesses])

    def _shared_accesses(self, effects: Mapping[Row, MemoryEffects], is_alone: bool) -> dict[Row, list[Access]]:
        """Each row's accesses to the memories in which a race is possible."""
        written = {x.footprint.memory for each in effects.values() for x in each.accesses if x.kind in WRITING}
        if self._is_serial:
            written = {memory for memory in written if memory.space == GLOBAL and not is_alone}
        written = {memory for memory in written if not memory.is_private}
        return {row: [x for x in each.accesses if x.footprint.memory in written] for row, each in effects.items()}

    def _cut_into_cells(self) -> dict[Footprint, _Cells]:
        distinct: defaultdict[Memory, dict[Footprint, None]] = defaultdict(dict)
        for _, row, _, offset in self._instrs.uses():
            for access in self._watched.get(row, ()):
                distinct[access.footprint.memory][access.moved(offset).footprint] = None
        found: dict[Footprint, _Cells] = {}
        for footprints in map(list, distinct.values()):
            count, numbers = cells(footprints)
            histories = np.full(count, _UNTOUCHED, object)
            found |= {footprint: _Cells(histories, own) for footprint, own in zip(footprints, numbers, strict=True)}
        return found

    def _compare(self, epoch: Epoch, accesses: list[Access]) -> None:
        events, lane, may_overtake = [_TimedAccess(epoch, x) for x in accesses], epoch[1:], self._order.may_overtake
        racing: dict[_TimedAccess, _TimedAccess] = {}
        for event in events:
            conflicts = _CONFLICTS[event.access.kind]
            for history in dict.fromkeys(self._cells[event.access.footprint].histories()):
                for kind, latest in history.latest.items():
                    for earlier in latest.values() if kind in conflicts else ():
                        if may_overtake(epoch, earlier.epoch) and not self._is_implied(earlier.epoch, epoch):
                            racing.setdefault(earlier, event)
        # Other pipes first, and the latest of them, since what cures that one may cure the rest.
        for earlier in sorted(racing, key=lambda x: (x.epoch[1:] == lane, -x.epoch.time)):
            if may_overtake(epoch, earlier.epoch):
                self._report(earlier, racing[earlier])
        for event in events:
            self._cells[event.access.footprint].record(event)

    def _is_implied(self, earlier: Epoch, later: Epoch) -> bool:
        """Whether the pipe or the toolchain orders the two without being asked to."""
        if earlier.core != later.core:
            return False
        if earlier.pipe == later.pipe and later.pipe not in self._overlapping:
            return True
        return self._is_automatic[earlier.time] and self._is_automatic[later.time]

    def _report(self, earlier: _TimedAccess, later: _TimedAccess) -> None:
        first, second = self._instrs[earlier.epoch.time], self._instrs[later.epoch.time]
        severity, pipes = _severity(earlier, later), (first.pipe, second.pipe)
        causes: set[Hashable]
        if first.core != second.core:
            causes = {(instr.source, severity, earlier.access.footprint.memory[::2]) for instr in (first, second)}
            if severity == "error":
                self._order.assume_event(earlier.epoch, later.epoch)
        else:
            causes = {("from", first.source, severity, pipes), ("to", second.source, severity, pipes)}
            if severity == "error" or first.pipe is second.pipe:
                self._order.assume_flag(earlier.epoch.pipe, later.epoch)
        if self._causes.isdisjoint(causes):
            finding = Finding("race", severity, self._text(earlier, later), (first.source, second.source))
            self.findings.append((later.epoch.time, finding))
        self._causes |= causes
        self.pipes.add(pipes)
        # Had the trace listed the two the other way round, this read would have found the bytes written.
        if earlier.access.kind is AccessKind.READ:
            self.early_reads.add(earlier.epoch.time)

    def _text(self, earlier: _TimedAccess, later: _TimedAccess) -> str:
        first, second = self._instrs[earlier.epoch.time], self._instrs[later.epoch.time]
        start, stop = earlier.access.footprint.shared_with(later.access.footprint)
        memory, sides, words = later.access.footprint.memory, [], []
        for instr, kind in ((second, later.access.kind), (first, earlier.access.kind)):
            where = instr.pipe.name if first.core == second.core else self._core_ids[instr.core]
            sides.append(f"{instr.op} on {where} {kind.value} {place_name(instr, memory, start, kind in WRITING)}")
            words.append("write" if kind in WRITING else "read")
        if first.core != second.core:
            cure = f"give each core bytes of its own, or add SYNCALL or a cross-core event from {first.pipe.name}"
            cure += f" to {second.pipe.name}"
        elif first.pipe is second.pipe:
            cure = f"add pipe_barrier({first.pipe}) {between(first, second)}"
        else:
            cure = f"add a flag from {first.pipe.name} to {second.pipe.name} {between(first, second)}"
        span = f"[{start}, {stop}) of {memory.owner}" if memory.owner else f"[{start:#x}, {stop:#x}) of {memory.space}"
        return (
            f"{' after '.join(words)} on {self._target}: {sides[0]}, maybe before {sides[1]}, in bytes {span}; {cure}"
        )


def _severity(earlier: _TimedAccess, later: _TimedAccess) -> Severity:
    """A warning where the vendor's documents disagree, or where data decides."""
    if earlier.access.kind in _BY_DATA or later.access.kind in _BY_DATA:
        return "warning"
    (_, core, pipe), kind = earlier.epoch, earlier.access.kind
    is_scalar_read = PIPES[pipe] is Pipe.S and kind is AccessKind.READ
    return "warning" if core == later.epoch.core and (pipe == later.epoch.pipe or is_scalar_read) else "error"
