"""Takes some blocks out of a trace, and some trips out of their loops. What is left is a trace again."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.regions import Memory, ceil_div
from ptojax.trace.edges import Edges
from ptojax.trace.loops import Loop, find_loops, gaps, mixed
from ptojax.trace.sorts import Sorts
from ptojax.trace.table import Instrs, Table, as_column
from ptojax.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Its columns follow the order in which the instructions run, so one loop spans all cores that wait for another."""

    source: Trace
    events: NDArray[np.int64]
    edges: NDArray[np.int64]
    """Three rows: the earlier position, the later one and the kind."""
    symbols: NDArray[np.uint64]
    """They are equal where like instructions depend on what lies equally far back."""
    reach: NDArray[np.int64]
    """How far back that is."""

    @classmethod
    def of(cls, trace: Trace, blocks: Sequence[int], sorts: Sorts) -> Self:
        """No edge may lead into these blocks from another."""
        table, events = trace.instrs.table, np.asarray(trace.instrs.events, np.int64)
        block, member = np.divmod(np.asarray(table.core)[events], trace.cores // trace.blocks)
        is_kept = np.isin(block, blocks)
        events, block, member = events[is_kept], block[is_kept], member[is_kept]
        places, position = np.arange(len(events)), np.full(len(table), -1)
        position[events] = places
        earlier, later = position[np.asarray(trace.edges.earlier)], position[np.asarray(trace.edges.later)]
        edges = np.stack([earlier, later, np.asarray(trace.edges.kind)])[:, later >= 0]

        rows, turn = np.asarray(table.row)[events], np.diff(block, prepend=0).astype(np.int64)
        symbols = mixed(sorts.of_rows()[rows], np.asarray(table.source)[events], member, turn)
        reach = np.zeros(len(events), np.int64)
        for users, distances, roles in (_waits(edges, places), _shared_tiles(rows, sorts.private)):
            np.add.at(symbols, users, mixed(distances, roles))
            np.maximum.at(reach, users, distances)
        return cls(trace, events, edges, symbols, reach)

    def __len__(self) -> int:
        return len(self.events)

    def loops(self, is_wanted: Callable[[Loop], bool]) -> list[Loop]:
        last_wait = np.zeros(len(self), np.int64)
        np.maximum.at(last_wait, self.edges[0], self.edges[1])

        def accepted(loop: Loop) -> Loop | None:
            start, period, trips = loop[:3]
            lag = max(ceil_div(int(self.reach[loop.end - period : loop.end].max()), period), 1)
            awaited = np.flatnonzero(last_wait[start + period : loop.end] >= loop.end)
            answering = trips - int(awaited[0]) // period if len(awaited) else 0
            loop = loop._replace(lag=lag, head=max(lag + 1, answering))
            return loop if loop.head < trips and is_wanted(loop) else None

        return find_loops(self.symbols, accepted)

    def shortened(self, trips: Mapping[Loop, int]) -> Self:
        """Each loop, in order, keeps its first `trips`. What waited for its last trips waits for the last that stay."""
        is_kept, (earlier, later, kind) = np.ones(len(self), bool), self.edges
        ends, shifts = np.zeros((2, len(self)), np.int64)
        for loop, count in trips.items():
            is_kept[loop.start + count * loop.period : loop.end] = False
            past_first = slice(loop.start + loop.period, loop.end)
            ends[past_first], shifts[past_first] = loop.end, (loop.trips - count) * loop.period
        earlier, position = earlier - shifts[earlier] * (later >= ends[earlier]), np.cumsum(is_kept) - 1
        edges = np.stack([position[earlier], position[later], kind])[:, is_kept[later]]
        events, symbols, reach = self.events[is_kept], self.symbols[is_kept], self.reach[is_kept]
        return replace(self, events=events, edges=edges, symbols=symbols, reach=reach)

    @cached_property
    def trace(self) -> Trace:
        """Its cores keep their numbers. It can be checked and priced, but not run."""
        whole, table, kept = self.source.instrs.table, Table(), np.sort(self.events)
        table.rows, table.sources, table.distance = whole.rows, whole.sources, array("I", [0]) * len(kept)
        table.row, table.source, table.core, table.offset = (
            as_column(x.typecode, np.asarray(x)[kept]) for x in (whole.row, whole.source, whole.core, whole.offset)
        )
        events, edges = np.searchsorted(kept, self.events), Edges()
        edges.earlier, edges.later = (as_column("I", events[places]) for places in self.edges[:2])
        edges.kind = as_column("B", self.edges[2])
        return replace(self.source, instrs=Instrs(table, as_column("I", events)), edges=edges)


def _waits(edges: NDArray[np.int64], places: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
    """Every trip may wait for one instruction before the loop, so a wait counts from the last that was for the same."""
    earlier, later, kind = edges
    return later, gaps(np.concatenate([places, earlier]), np.concatenate([places, later]))[len(places) :], kind


def _shared_tiles(rows: NDArray[np.uint32], private: Sequence[Sequence[Memory]]) -> tuple[NDArray[np.int64], ...]:
    """An unplaced tile may be made anew on each trip, so it is known only by when it was last used."""
    numbers: dict[Memory, int] = {}
    slots = np.full((len(private), max(map(len, private), default=0)), -1)
    for row in np.unique(rows).tolist() if slots.size else ():
        slots[row, : len(private[row])] = [numbers.setdefault(x, len(numbers)) for x in private[row]]
    users, roles = np.nonzero((used := slots[rows]) >= 0)
    return users, gaps(used[users, roles], users), ~roles
