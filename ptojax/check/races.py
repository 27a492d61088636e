"""Pairs of accesses to the same bytes, one of them a write, that nothing puts in order."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.check.conduct import WRITING, Access, Act, Conduct, Touch
from ptojax.check.footprints import Footprint, Integers, cells
from ptojax.check.order import PIPES, Order, Stamp
from ptojax.check.wording import between, place_name
from ptojax.errors import Finding, Severity
from ptojax.isa.record import Pipe
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.tile.queues import QUEUE
from ptojax.trace.instr import Instr
from ptojax.trace.trace import Trace

_CONFLICTS = {
    Touch.READ: WRITING,
    Touch.GATHER: WRITING,
    Touch.WRITE: tuple(Touch),
    Touch.ADD: (Touch.READ, Touch.GATHER, Touch.WRITE),
    Touch.SCATTER: (Touch.READ, Touch.GATHER, Touch.WRITE),
}
_BY_DATA = (Touch.SCATTER, Touch.GATHER)


class _Event(NamedTuple):
    stamp: Stamp
    access: Access


@dataclass(frozen=True, eq=False, slots=True)
class _History:
    """The last write, and the latest access of each other sort from each pipe of each core since then.

    Cells that were touched together share one, so an access costs as much as it finds different histories.
    """

    latest: Mapping[Touch, Mapping[tuple[int, int], _Event]]

    def after(self, event: _Event) -> "_History":
        touch = event.access.touch
        return _History({**self.latest, touch: {**self.latest.get(touch, {}), event.stamp[1:]: event}})


_UNTOUCHED = _History({})


class _Cells(NamedTuple):
    """Those of one footprint, among all of its memory."""

    everywhere: NDArray[np.object_]
    numbers: Integers

    def histories(self) -> list[_History]:
        found: list[_History] = self.everywhere[self.numbers].tolist()
        return found

    def record(self, event: _Event) -> None:
        before = [_UNTOUCHED] if event.access.touch is Touch.WRITE else self.histories()
        after = {history: history.after(event) for history in set(before)}
        self.everywhere[self.numbers] = (
            np.fromiter(map(after.get, before), object) if len(after) > 1 else after[before[0]]
        )


class Races:
    def __init__(self, trace: Trace, acts: Sequence[Act]) -> None:
        self.findings: list[tuple[int, Finding]] = []
        self.pipes: set[tuple[Pipe, Pipe]] = set()
        """Those between which a flag is missing."""
        self.early_reads: set[int] = set()
        """The times of the reads that race with a later write."""
        self._target, self._core_ids, self._acts = trace.target, trace.core_ids, acts
        self._causes: set[Hashable] = set()
        conducts = {act.conduct for act in acts if act.conduct}
        self._automatic = {x for x in conducts if all(_is_managed(memory) for memory in x.memories)}
        self._is_serial = trace.is_synchronised_by_toolchain or self._automatic == conducts
        self._order = Order(trace.instrs, self._is_serial)
        self._overlapping = () if self._is_serial else [PIPES.index(Pipe(x)) for x in trace.target.overlapping_pipes]
        self._watched = self._contested(conducts, is_alone=trace.cores == 1)
        self._cells = self._cut_into_cells()
        for time, act in enumerate(acts):
            self._visit(time, act)

    def _contested(self, conducts: set[Conduct], is_alone: bool) -> dict[Conduct, list[Access]]:
        """Each conduct's accesses to the memories in which a race is possible."""
        written = {x.footprint.memory for conduct in conducts for x in conduct.accesses if x.touch in WRITING}
        if self._is_serial:
            written = {memory for memory in written if memory.space == GLOBAL and not is_alone}
        written = {memory for memory in written if not memory.is_private}
        return {conduct: [x for x in conduct.accesses if x.footprint.memory in written] for conduct in conducts}

    def _cut_into_cells(self) -> dict[Footprint, _Cells]:
        distinct: defaultdict[Memory, dict[Footprint, None]] = defaultdict(dict)
        for act in self._acts:
            for _, footprint in self._watched[act.conduct] if act.conduct else ():
                distinct[footprint.memory][act.placed(footprint)] = None
        found: dict[Footprint, _Cells] = {}
        for footprints in map(list, distinct.values()):
            count, numbers = cells(footprints)
            histories = np.full(count, _UNTOUCHED, object)
            found |= {footprint: _Cells(histories, own) for footprint, own in zip(footprints, numbers, strict=True)}
        return found

    def _visit(self, time: int, act: Act) -> None:
        instr, order = act.instr, self._order
        stamp = order.start(instr, time)
        unplaced = [] if self._is_serial or not act.conduct else _unplaced(act.conduct)
        for memory, is_write in unplaced:  # the toolchain orders their uses, and with them whatever came before
            order.take((memory, is_write), stamp, instr)
        if act.conduct and (accesses := self._watched[act.conduct]):
            self._compare(stamp, [Access(touch, act.placed(footprint)) for touch, footprint in accesses])
        order.finish(instr, stamp)
        for memory, is_write in unplaced:
            for to_writers in (True, False) if is_write else (True,):
                order.leave((memory, to_writers), stamp)

    def _compare(self, stamp: Stamp, accesses: list[Access]) -> None:
        events, lane, may_overtake = [_Event(stamp, x) for x in accesses], stamp[1:], self._order.may_overtake
        rivals: dict[_Event, _Event] = {}
        for event in events:
            conflicts = _CONFLICTS[event.access.touch]
            for history in dict.fromkeys(self._cells[event.access.footprint].histories()):
                for touch, latest in history.latest.items():
                    for earlier in latest.values() if touch in conflicts else ():
                        if may_overtake(stamp, earlier.stamp) and not self._is_implied(earlier.stamp, stamp):
                            rivals.setdefault(earlier, event)
        # Other pipes first, and the latest of them, since what cures that one may cure the rest.
        for earlier in sorted(rivals, key=lambda rival: (rival.stamp[1:] == lane, -rival.stamp.time)):
            if may_overtake(stamp, earlier.stamp):
                self._report(earlier, rivals[earlier])
        for event in events:
            self._cells[event.access.footprint].record(event)

    def _is_implied(self, earlier: Stamp, later: Stamp) -> bool:
        """Whether the pipe or the toolchain orders the two without being asked to."""
        if earlier.core != later.core:
            return False
        if earlier.pipe == later.pipe and later.pipe not in self._overlapping:
            return True
        return {self._acts[earlier.time].conduct, self._acts[later.time].conduct} <= self._automatic

    def _instr(self, event: _Event) -> Instr:
        return self._acts[event.stamp.time].instr

    def _report(self, earlier: _Event, later: _Event) -> None:
        first, second = self._instr(earlier), self._instr(later)
        severity, pipes = _severity(earlier, later), (first.pipe, second.pipe)
        causes: set[Hashable]
        if first.core != second.core:
            causes = {(instr.source, severity, earlier.access.footprint.memory[::2]) for instr in (first, second)}
            if severity == "error":
                self._order.cure_across(earlier.stamp, later.stamp, second)
        else:
            causes = {("from", first.source, severity, pipes), ("to", second.source, severity, pipes)}
            if severity == "error" or first.pipe is second.pipe:
                self._order.cure(earlier.stamp.pipe, later.stamp, second)
        if self._causes.isdisjoint(causes):
            finding = Finding("race", severity, self._text(earlier, later), (first.source, second.source))
            self.findings.append((later.stamp.time, finding))
        self._causes |= causes
        self.pipes.add(pipes)
        # Had the trace listed the two the other way round, this read would have found the bytes written.
        if earlier.access.touch is Touch.READ:
            self.early_reads.add(earlier.stamp.time)

    def _text(self, earlier: _Event, later: _Event) -> str:
        first, second = self._instr(earlier), self._instr(later)
        start, stop = earlier.access.footprint.shared_with(later.access.footprint)
        memory, sides, words = later.access.footprint.memory, [], []
        for instr, touch in ((second, later.access.touch), (first, earlier.access.touch)):
            where = instr.pipe.name if first.core == second.core else self._core_ids[instr.core]
            sides.append(f"{instr.op} on {where} {touch.value} {place_name(instr, memory, start, touch in WRITING)}")
            words.append("write" if touch in WRITING else "read")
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


def _severity(earlier: _Event, later: _Event) -> Severity:
    """A warning where the vendor's documents disagree, or where data decides."""
    if earlier.access.touch in _BY_DATA or later.access.touch in _BY_DATA:
        return "warning"
    (_, core, pipe), touch = earlier.stamp, earlier.access.touch
    is_scalar_read = PIPES[pipe] is Pipe.S and touch is Touch.READ
    return "warning" if core == later.stamp.core and (pipe == later.stamp.pipe or is_scalar_read) else "error"


def _is_managed(memory: Memory) -> bool:
    return memory.owner is not None


def _unplaced(conduct: Conduct) -> list[tuple[Memory, bool]]:
    accesses = ((footprint.memory, touch in WRITING) for touch, footprint in conduct.accesses)
    return [access for access in accesses if access[0].is_private and access[0].space != QUEUE]
