"""The pairs of accesses that a trace keeps in order, and that a change to its synchronisation must keep so.

They are more than those that would be races. `check` gives a kernel the benefit of the doubt, but here the doubt
counts against the change: it takes no pipe to keep its own order unless the vendor says so, and no two writes to
commute.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ptojax.check.clocks import NOBODY, PIPES, Epoch
from ptojax.check.footprints import Footprint
from ptojax.check.happens_before import HappensBefore
from ptojax.check.histories import Site, sites_of
from ptojax.check.memory_effects import WRITING, Access, AccessKind, MemoryEffects, done_in
from ptojax.check.overtaking import settled_order
from ptojax.isa.stages import Pipe, Work
from ptojax.isa.tile.queues import QUEUE
from ptojax.trace.table import Row
from ptojax.trace.toolchain import is_ordered_by_hand, popped_by_hand
from ptojax.trace.trace import Trace

_TAKEN_AS_ORDERED = Pipe.M, Pipe.MTE1, Pipe.MTE2, Pipe.FIX
"""By our choice, as docs/check.md explains."""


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
        self._before: defaultdict[tuple[int, int], list[tuple[int, int, int]]] = defaultdict(list)
        """By origin and pipe, the origin, core and pipe of what has to finish first."""
        self.unordered = 0
        """How many pairs on different cores are in no order."""
        accesses, events = _shared_accesses(trace, effects), trace.instrs.events
        uses = dict.fromkeys((row, offset) for _, row, _, offset in trace.instrs.uses() if row in accesses)
        sites = sites_of(access.moved(offset) for row, offset in uses for access in accesses[row])
        doubtful = {PIPES.index(Pipe(pipe)) for pipe in (*trace.target.overlapping_pipes, *_TAKEN_AS_ORDERED * doubts)}
        order, known = _order(trace), dict[tuple[Row, int, Work | None], list[Site]]()
        for epoch, row, offset, work in order.walk():
            if row not in accesses:
                continue
            if (own := known.get((row, offset, work))) is None:
                own = known[row, offset, work] = [sites[x.moved(offset)] for x in done_in(work, row, accesses[row])]
            latest = dict[tuple[int, int], int]()  # what waits for a pipe's work waits for all that it did earlier
            for earlier in (rival.epoch for site in own for rival in site.rivals(NOBODY)):
                is_implied = earlier.time == epoch.time or (earlier[1:] == epoch[1:] and epoch.pipe not in doubtful)
                if is_implied:
                    continue
                if order.may_overtake(epoch, earlier):
                    self.unordered += earlier.core != epoch.core
                else:
                    latest[earlier[1:]] = max(earlier.time, latest.get(earlier[1:], 0))
            if latest:
                found = [(origins[events[time]], *place) for place, time in latest.items()]
                self._before[origins[events[epoch.time]], epoch.pipe] += found
            for site in own:
                site.record(epoch)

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


def _shared_accesses(trace: Trace, effects: Mapping[Row, MemoryEffects]) -> dict[Row, list[Access]]:
    is_by_hand, popped = is_ordered_by_hand(trace), popped_by_hand(trace)
    found = {row: list(_suspected(each, trace.tile_names if is_by_hand else {})) for row, each in effects.items()}
    written = {x.footprint.memory for each in found.values() for x in each if x.kind in WRITING}
    shared = {x for x in written if is_by_hand or not x.is_private or x.space == QUEUE or x in popped}
    kept = {row: [x for x in each if x.footprint.memory in shared] for row, each in found.items()}
    return {row: accesses for row, accesses in kept.items() if accesses}


def _suspected(effects: MemoryEffects, names: Mapping[str, str]) -> Iterator[Access]:
    """A further conflict is one in a twin of the memory, so that it cannot hide one in the memory itself."""
    yield from (Access(AccessKind.WRITE, Footprint.of(region)) for region in effects.assumed_written)
    for access in effects.accesses:
        yield access
        kind, (memory, base, runs) = access
        if kind in WRITING and kind is not AccessKind.WRITE:
            yield Access(AccessKind.WRITE, Footprint(memory._replace(size=-1), base, runs))
        if (
            memory.is_private and memory.owner and memory.owner in names
        ):  # the assembler gives it the same bytes on every trip
            yield Access(kind, Footprint(memory._replace(owner=names[memory.owner]), base, runs))
