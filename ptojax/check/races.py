"""Pairs of accesses to the same bytes, one of them a write, that nothing puts in order."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from ptojax.check.clocks import PIPES, Epoch
from ptojax.check.histories import Site, TimedAccess, sites_of
from ptojax.check.memory_effects import WRITING, Access, AccessKind, MemoryEffects, done_in
from ptojax.check.messages import between, place_name
from ptojax.check.overtaking import settled_order
from ptojax.check.twins import Twins
from ptojax.errors import Finding, Severity, SourceLine
from ptojax.isa.regions import GLOBAL
from ptojax.isa.stages import Pipe, Work
from ptojax.trace.table import Instr, Row
from ptojax.trace.toolchain import is_managed, popped_by_hand
from ptojax.trace.trace import Trace

_BY_DATA = (AccessKind.SCATTER, AccessKind.GATHER)
_LEAVE_IT_TO_ONE = "both write the same values, so leave it to one of them, or give each its own part"


class Race(NamedTuple):
    """Two uses that race, in the order of the trace, and the pipes on which they do."""

    first: Instr
    second: Instr
    pipes: tuple[Pipe, Pipe]
    writes: tuple[bool, bool]


class Races:
    def __init__(self, trace: Trace, effects: Mapping[Row, MemoryEffects]) -> None:
        self.findings: list[tuple[int, Finding]] = []
        self.by_lines: dict[tuple[SourceLine, SourceLine, Pipe, Pipe], Race] = {}
        """The first race between each two lines and pipes, even if an earlier finding has its cause."""
        self.early_reads: set[int] = set()
        """The times of the reads that race with a later write."""
        self._target, self._core_ids, self._instrs = trace.target, trace.core_ids, trace.instrs
        self._trace = trace
        self._causes: set[Hashable] = set()
        self._twins = Twins(trace)
        self._by_hand = popped_by_hand(trace)
        managed = {row: x.memories for row, x in effects.items() if all(map(is_managed, x.memories))}
        automatic = {row for row, memories in managed.items() if memories.isdisjoint(self._by_hand)}
        self._is_automatic = [row in automatic for row in trace.instrs.rows()]
        self._is_serial = trace.is_synchronised_by_toolchain or len(automatic) == len(effects)
        self.order = settled_order(trace, self._is_serial)
        """After a finding, it goes on as if that had been cured."""
        self._overlapping = () if self._is_serial else [PIPES.index(Pipe(x)) for x in trace.target.overlapping_pipes]
        self.watched = self._shared_accesses(effects, is_alone=trace.cores == 1)
        uses = dict.fromkeys((row, offset) for _, row, _, offset in trace.instrs.uses() if row in self.watched)
        self._sites = sites_of(access.moved(offset) for row, offset in uses for access in self.watched[row])
        self._sites_by_use: dict[tuple[Row, int, Work | None], list[Site]] = {}

    def visit(self, epoch: Epoch, row: Row, offset: int, work: Work | None) -> None:
        """For each of the `watched` rows."""
        if (sites := self._sites_by_use.get((row, offset, work))) is None:
            accesses = done_in(work, row, self.watched[row])
            sites = self._sites_by_use[row, offset, work] = [self._sites[x.moved(offset)] for x in accesses]
        may_overtake, crowd = self.order.may_overtake, self.order.crowd_behind(epoch)
        racing: dict[TimedAccess, Access] = {}
        for site in sites:
            for earlier in site.rivals(crowd):
                if may_overtake(epoch, earlier.epoch) and not self._is_implied(earlier.epoch, epoch):
                    racing.setdefault(earlier, site.access)
        if racing:
            self._report_each(epoch, racing)
        for site in sites:
            site.record(epoch)

    def _shared_accesses(self, effects: Mapping[Row, MemoryEffects], is_alone: bool) -> dict[Row, list[Access]]:
        """Each row's accesses to the memories in which a race is possible, if it has any."""
        written = {x.footprint.memory for each in effects.values() for x in each.accesses if x.kind in WRITING}
        if self._is_serial:
            written = {memory for memory in written if memory.space == GLOBAL and not is_alone}
        written = {memory for memory in written if not memory.is_private or memory in self._by_hand}
        shared = {row: [x for x in each.accesses if x.footprint.memory in written] for row, each in effects.items()}
        return {row: accesses for row, accesses in shared.items() if accesses}

    def _is_implied(self, earlier: Epoch, later: Epoch) -> bool:
        """Whether the pipe, the toolchain or the instruction itself orders the two without being asked to."""
        if earlier.core != later.core:
            return False
        if earlier.pipe == later.pipe and later.pipe not in self._overlapping:
            return True
        return earlier.time == later.time or (self._is_automatic[earlier.time] and self._is_automatic[later.time])

    def _report_each(self, epoch: Epoch, racing: Mapping[TimedAccess, Access]) -> None:
        """Other pipes first, and the latest of them, since what cures that one may cure the rest."""
        lines, told = self._instrs.table.source, set[Hashable]()
        for earlier in sorted(racing, key=lambda x: (x.epoch[1:] == epoch[1:], -x.epoch.time)):
            if earlier.epoch.core != epoch.core:
                (time, _, _), (kind, footprint) = earlier
                if kind is AccessKind.READ:
                    self.early_reads.add(time)
                    if racing[earlier].kind not in _BY_DATA:
                        self._sites[earlier.access].forget(earlier.epoch)
                if (cause := (lines[self._instrs.events[time]], kind, racing[earlier].kind, footprint.memory)) in told:
                    continue
                told.add(cause)
            if self.order.may_overtake(epoch, earlier.epoch):
                self._report(earlier, TimedAccess(epoch, racing[earlier]))

    def _pipe(self, instr: Instr, epoch: Epoch) -> Pipe:
        """That of the piece of its work."""
        return instr.pipe if self._is_serial or instr.pipe is Pipe.ALL else PIPES[epoch.pipe]

    def _report(self, earlier: TimedAccess, later: TimedAccess) -> None:
        first, second = self._instrs[earlier.epoch.time], self._instrs[later.epoch.time]
        pipes = self._pipe(first, earlier.epoch), self._pipe(second, later.epoch)
        are_writes = earlier.access.kind is later.access.kind is AccessKind.WRITE
        is_repeat = are_writes and self._twins.are_alike(first.event, second.event)
        severity = "warning" if is_repeat else _severity(earlier, later, first.pipe)
        causes: set[Hashable]
        if first.core != second.core:
            causes = {(instr.source, severity, earlier.access.footprint.memory[::2]) for instr in (first, second)}
            if severity == "error":
                self.order.assume_event(earlier.epoch, later.epoch)
        else:
            causes = {("from", first.source, severity, pipes), ("to", second.source, severity, pipes)}
            if severity == "error" or pipes[0] is pipes[1]:
                self.order.assume_flag(earlier.epoch.pipe, later.epoch)
        if self._causes.isdisjoint(causes):
            cure = _LEAVE_IT_TO_ONE if is_repeat else _cure(first, second, *pipes)
            text = f"{self._text(earlier, later, *pipes)}; {cure}"
            finding = Finding("race", severity, text, (first.source, second.source))
            self.findings.append((later.epoch.time, finding))
        self._causes |= causes
        writes = earlier.access.kind in WRITING, later.access.kind in WRITING
        self.by_lines.setdefault((first.source, second.source, *pipes), Race(first, second, pipes, writes))
        # Had the trace listed the two the other way round, this read would have found the bytes written.
        if earlier.access.kind is AccessKind.READ:
            self.early_reads.add(earlier.epoch.time)

    def _text(self, earlier: TimedAccess, later: TimedAccess, source: Pipe, destination: Pipe) -> str:
        first, second = self._instrs[earlier.epoch.time], self._instrs[later.epoch.time]
        start, stop = earlier.access.footprint.shared_with(later.access.footprint)
        memory, sides, words = later.access.footprint.memory, [], []
        for instr, pipe, kind in ((second, destination, later.access.kind), (first, source, earlier.access.kind)):
            where = pipe.name if first.core == second.core else self._core_ids[instr.core]
            place = (
                "scratch"
                if kind is AccessKind.BORROW
                else place_name(self._trace, instr, memory, start, kind in WRITING)
            )
            sides.append(f"{instr.op} on {where} {kind.value} {place}")
            words.append("write" if kind in WRITING else "read")
        span = f"[{start}, {stop}) of {memory.owner}" if memory.owner else f"[{start:#x}, {stop:#x}) of {memory.space}"
        return f"{' after '.join(words)} on {self._target}: {sides[0]}, maybe before {sides[1]}, in bytes {span}"


def _cure(first: Instr, second: Instr, source: Pipe, destination: Pipe) -> str:
    way = f"from {source.name} to {destination.name}"
    if first.core != second.core:
        return f"give each core bytes of its own, or add SYNCALL or a cross-core event {way}"
    return f"add {f'pipe_barrier({source})' if source is destination else f'a flag {way}'} {between(first, second)}"


def _severity(earlier: TimedAccess, later: TimedAccess, main_pipe: Pipe) -> Severity:
    """A warning where the vendor's documents disagree, or where data decides. `main_pipe` is that of the earlier."""
    if earlier.access.kind in _BY_DATA or later.access.kind in _BY_DATA:
        return "warning"
    (_, core, pipe), kind = earlier.epoch, earlier.access.kind
    is_usually_over = PIPES[pipe] is Pipe.S and (kind is AccessKind.READ or main_pipe not in (Pipe.S, Pipe.ALL))
    return "warning" if core == later.epoch.core and (pipe == later.epoch.pipe or is_usually_over) else "error"
