"""The pairs of accesses that a trace keeps in order, and that a change to its synchronisation must keep so.

They are more than those that would be races. `check` gives a kernel the benefit of the doubt, but here the doubt
counts against the change: no pipe keeps its own order unless the vendor says so, and no two writes commute. Nor does
a write hide what came before it, as it does in a search for races, since a race may have broken that chain.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ptojax.check.clocks import PIPES, Epoch
from ptojax.check.footprints import Footprint, cells
from ptojax.check.happens_before import HappensBefore
from ptojax.check.memory_effects import WRITING, Access, AccessKind, MemoryEffects, done_in
from ptojax.check.overtaking import settled_order
from ptojax.isa.regions import Memory
from ptojax.isa.stages import Pipe, Work
from ptojax.isa.tile.queues import QUEUE, SIGNAL
from ptojax.isa.tile.sync import SYNCALL
from ptojax.trace.table import Row
from ptojax.trace.toolchain import is_ordered_by_hand
from ptojax.trace.trace import Trace

_TAKEN_AS_ORDERED = Pipe.M, Pipe.MTE1, Pipe.MTE2, Pipe.FIX
"""By our choice, as docs/check.md explains."""
_Stream = tuple[int, int]
"""A core, and one of its pipes."""
_Uses = defaultdict[_Stream, list[Epoch]]


class Need(NamedTuple):
    """Two events of the trace from which the needs were taken, and the pipes on which they touch the same bytes."""

    earlier: int
    later: int
    pipes: tuple[Pipe, Pipe]


class Needs:
    def __init__(
        self, trace: Trace, effects: Mapping[Row, MemoryEffects], origins: Sequence[int], doubts: bool = True
    ) -> None:
        """`origins` gives each event the number by which it is known in the traces that this is compared with.

        Unless it `doubts`, a pipe keeps its own order wherever `check` takes it to.
        """
        self.unordered = 0
        """How often an access is in no order with one of another core that it could be ordered with."""
        self._before: defaultdict[tuple[int, int], list[tuple[int, int, int]]] = defaultdict(list)
        """By origin and pipe, the origin, core and pipe of what has to finish first."""
        overlapping = {PIPES.index(Pipe(x)) for x in (*trace.target.overlapping_pipes, *_TAKEN_AS_ORDERED * doubts)}
        order, memory, events = _order(trace), _Cells(trace, effects), trace.instrs.events
        noted = dict[tuple[_Stream, _Stream], int]()  # what a pipe has once waited for, it need not wait for again
        for epoch, row, offset, work in order.walk():
            for stream, rivals in memory.rivals(epoch, row, offset, work):
                if stream == epoch[1:] and epoch.pipe not in overlapping:
                    continue
                count = _finished(order, epoch, rivals)
                self.unordered += count < len(rivals) and stream[0] != epoch.core
                if count and (time := rivals[count - 1].time) > noted.get((stream, epoch[1:]), -1):
                    noted[stream, epoch[1:]] = time
                    self._before[origins[events[epoch.time]], epoch.pipe].append((origins[events[time]], *stream))

    def unmet(self, trace: Trace, origins: Sequence[int]) -> Iterator[Need]:
        """In a trace of the same work, with other synchronisation."""
        order, events, times = _order(trace), trace.instrs.events, dict[int, int]()
        for epoch, _, _, _ in order.walk():
            times[later := origins[events[epoch.time]]] = epoch.time
            for earlier, core, pipe in self._before.get((later, epoch.pipe), ()):
                if earlier not in times or order.may_overtake(epoch, Epoch(times[earlier], core, pipe)):
                    yield Need(earlier, later, (PIPES[pipe], PIPES[epoch.pipe]))


def _order(trace: Trace) -> HappensBefore:
    return settled_order(trace, is_serial=False, is_wary=True)


def _finished(order: HappensBefore, epoch: Epoch, rivals: Sequence[Epoch]) -> int:
    """How many of them, which lie on one pipe, surely have. A piece of the same instruction does not count."""

    def may_be_running(rival: Epoch) -> bool:
        return rival.time == epoch.time or order.may_overtake(epoch, rival)

    return bisect_left(rivals, True, key=may_be_running) if may_be_running(rivals[-1]) else len(rivals)


class _Cells:
    """Every read and every write of each cell of memory."""

    def __init__(self, trace: Trace, effects: Mapping[Row, MemoryEffects]) -> None:
        self._accesses, rows = _shared_accesses(trace, effects), trace.instrs.distinct_rows()
        meet = any(row.op is SYNCALL or (row.op is SIGNAL and row.operands.among > 1) for row in rows)
        self._parties = [0 if meet else core.block for core in trace.core_ids]
        """By core. Blocks that never meet have no order to keep, so each has a record of its own."""
        self._uses = defaultdict[Hashable, tuple[_Uses, _Uses]](lambda: (_Uses(list), _Uses(list)))
        self._known: dict[Hashable, dict[tuple[Memory, int], bool]] = {}
        footprints = defaultdict[Memory, dict[Footprint, None]](dict)
        self._names = trace.tile_names if is_ordered_by_hand(trace) else {}
        for row, offset in dict.fromkeys((row, offset) for _, row, _, offset in trace.instrs.uses()):
            for access in self._accesses.get(row, ()):
                footprints[self._on_chip(access.footprint.memory)][access.moved(offset).footprint] = None
        self._cells = {
            footprint: [(memory, cell) for cell in own]
            for memory, listed in footprints.items()
            for footprint, own in zip(listed, cells(list(listed))[1], strict=True)
        }

    def rivals(self, epoch: Epoch, row: Row, offset: int, work: Work | None) -> Iterator[tuple[_Stream, list[Epoch]]]:
        """For each cell that it touches and each pipe, the accesses that conflict with it. It then joins them."""
        if row not in self._accesses:
            return
        if (touched := self._known.get((row, offset, work))) is None:
            accesses = sorted(done_in(work, row, self._accesses[row]), key=lambda access: access.kind in WRITING)
            touched = {cell: x.kind in WRITING for x in accesses for cell in self._cells[x.moved(offset).footprint]}
            self._known[row, offset, work] = touched
        for cell, is_write in touched.items():
            reads, writes = self._uses[self._parties[epoch.core], cell]
            yield from writes.items()
            yield from reads.items() if is_write else ()
            (writes if is_write else reads)[epoch[1:]].append(epoch)

    def _on_chip(self, memory: Memory) -> Memory:
        """The assembler gives an unplaced tile the same bytes on every trip."""
        return memory._replace(owner=self._names.get(memory.owner or "", memory.owner)) if memory.is_private else memory


def _shared_accesses(trace: Trace, effects: Mapping[Row, MemoryEffects]) -> dict[Row, list[Access]]:
    """Each row's accesses to the memories that are written, and that the toolchain does not keep in order."""
    is_by_hand = is_ordered_by_hand(trace)
    found = {
        row: [*each.accesses, *(Access(AccessKind.WRITE, Footprint.of(region)) for region in each.assumed_written)]
        for row, each in effects.items()
    }
    written = {x.footprint.memory for each in found.values() for x in each if x.kind in WRITING}
    shared = {x for x in written if is_by_hand or not x.is_private or x.space == QUEUE}
    kept = {row: [x for x in each if x.footprint.memory in shared] for row, each in found.items()}
    return {row: accesses for row, accesses in kept.items() if accesses}
