"""A recorded launch, and the trace that it would have if its source were changed."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.advice.changes import Change, Gap, Sync
from ptojax.advice.outline import Sources
from ptojax.advice.timeline import Events, Timeline
from ptojax.check.memory_effects import MemoryEffects, effects_of
from ptojax.isa.stages import Flag
from ptojax.isa.tile.sync import SET_FLAG, WAIT_FLAG
from ptojax.targets import LOCATIONS
from ptojax.trace.cores import PIPE_OWNERS
from ptojax.trace.edges import EdgeKind
from ptojax.trace.rescheduling import rescheduled
from ptojax.trace.table import Row, Table, as_column
from ptojax.trace.toolchain import popped_by_hand
from ptojax.trace.trace import Trace


class Amended(NamedTuple):
    trace: Trace
    origins: Sequence[int]
    """For each event, that of the same instruction before the change, or -1."""


class Program(Timeline):
    def __init__(self, trace: Trace, sources: Sources) -> None:
        super().__init__(trace.instrs.table, sources)
        self.trace, self._all_rows, self._new_rows = trace, list(self.table.rows), dict[tuple[Sync, int], int]()
        self._unchanged = Amended(trace, range(len(self)))
        self._latest = Change(), self._unchanged

    @cached_property
    def effects(self) -> dict[Row, MemoryEffects]:
        """Of the whole program, even past a deadlock. They hold for every amended trace, too."""
        return effects_of(replace(self.trace, instrs=self.table.program(), findings=()))

    @cached_property
    def unplaced(self) -> dict[tuple[str, int | None], int]:
        """By location and core, the bytes of the unplaced tiles. Those of one name count once."""
        names, sizes = self.trace.tile_names, defaultdict[tuple[str, int | None], dict[str, int]](dict)
        for memory in {x for each in self.effects.values() for x in each.memories} - popped_by_hand(self.trace):
            if memory.owner and memory.space in LOCATIONS:
                sizes[memory.space, memory.core][names.get(memory.owner, memory.owner)] = memory.size
        return {place: sum(each.values()) for place, each in sizes.items()}

    def admits(self, change: Change) -> bool:
        """Whether every core that would run a new line has its pipes, and takes part if it is a signal."""
        for gap, call in change.inserted:
            if call.is_between_cores and not self.is_counted(gap):
                return False
            kinds = {self.trace.core_ids[core].kind or self.trace.core_kind for core in self.reach(gap)}
            if any(kinds - {None, PIPE_OWNERS[pipe]} for pipe in call.pipes if pipe in PIPE_OWNERS):
                return False
        return True

    def hangs(self, amended: Trace) -> bool:
        """A wait for a mutex lets the trace go on, so only a new one counts."""
        known = {x._sources for x in self.trace.findings if not x._stops_run}
        return any(x.kind == "deadlock" and x.severity == "error" and x._sources not in known for x in amended.findings)

    def is_down(self, flag: Flag, gap: Gap) -> bool:
        """Whether the program has awaited every set of this flag whenever it gets there."""
        steps = [(x.op is SET_FLAG) - (x.op is WAIT_FLAG) if x.operands == flag else 0 for x in self.table.rows]
        step, after = np.array(steps)[self.rows], np.zeros(len(self), np.int64)
        after[self.by_core] = np.cumsum(step[self.by_core])
        return not (after - step * (gap.side != "after"))[self.places(gap)].any()

    def amended(self, change: Change) -> Amended:
        """The latest is kept, as it is often both checked and priced."""
        if change != self._latest[0]:
            self._latest = change, self._amended(change) if change != Change() else self._unchanged
        return self._latest[1]

    def _amended(self, change: Change) -> Amended:
        kept = np.flatnonzero(~self.among(change.deleted))
        beside, rows, ranks = [kept], [self.rows[kept]], [np.zeros(len(kept), np.int64)]
        for gap, call in change.in_order:
            beside.append(events := self.places(gap))
            cores, which = np.unique(self.cores[events], return_inverse=True)
            rows.append(np.array([self._row(call, core) for core in cores.tolist()], np.uint32)[which])
            ranks.append(np.full(len(events), gap.rank))
        order = np.lexsort((np.concatenate(ranks), events := np.concatenate(beside)))
        origins = np.where(order < len(kept), events[order], -1)
        return self.of_uses(events[order], np.concatenate(rows)[order], origins, self._all_rows)

    def of_uses(self, like: Events, numbers: NDArray[np.integer], origins: Events, rows: list[Row]) -> Amended:
        """Each use has the core and the line of one that it is `like`, and the row that `numbers` gives."""
        table = Table()
        table.rows, table.sources = rows, self.table.sources
        table.row, table.source, table.core = (as_column("I", x) for x in (numbers, self.lines[like], self.cores[like]))
        table.offset = as_column("q", np.asarray(self.table.offset)[like] * (origins >= 0))
        table.distance, table.distances = self._distances(origins)
        return Amended(rescheduled(self.trace, table), origins.tolist())

    def _distances(self, origins: Events) -> tuple["array[int]", list[tuple[int, ...]]]:
        column, numbers = as_column("I", np.zeros(len(origins))), {tuple[int, ...](): 0}
        events = {origin: event for event, origin in enumerate(origins.tolist())} if self._waits else {}
        for later, awaited in self._waits.items():
            if later in events:
                back = tuple(events[later] - events[earlier] for earlier in awaited if earlier in events)
                column[events[later]] = numbers.setdefault(back, len(numbers))
        return column, list(numbers)

    @cached_property
    def _waits(self) -> dict[int, set[int]]:
        """The events that each use was passed. An excerpt has them only as edges, and a use that is stuck has none."""
        found = defaultdict(set, {x: set(self.table.waits(x)) for x in np.flatnonzero(self.table.distance).tolist()})
        for earlier, later, kind in self.trace.edges:
            if kind == EdgeKind.EVENT:
                found[later].add(earlier)
        return found

    def _row(self, call: Sync, core: int) -> int:
        if (call, core) not in self._new_rows:
            self._new_rows[call, core] = len(self._all_rows)
            self._all_rows.append(call.row(self.trace, core))
        return self._new_rows[call, core]
