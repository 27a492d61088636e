"""What waits for what in a trace. `check` and `cost` read the order of a program from here, and from nowhere else."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum

from ptojax.isa.stages import Pipe, Work
from ptojax.isa.tile.sync import PIPE_BARRIER, TSYNC
from ptojax.trace.table import Instrs


class EdgeKind(IntEnum):
    """The later instruction starts once the earlier has ended, and with it all the earlier work of its pipe."""

    EVENT = 0
    FLAG = 1
    MUTEX = 2
    SIGNAL = 3
    BARRIER = 4
    MEETING = 5
    """From the first SYNCALL to leave a meeting of all cores. It stands for all that precedes that one in the trace."""
    SHARED = 6
    """From the first to await a signal among several cores. It stands for that one's SIGNAL edges, and for no more."""


class Edges:
    """Those that the scheduler finds, between events, in the order in which the later ones issue."""

    def __init__(self) -> None:
        self.earlier, self.later, self.kind = array("I"), array("I"), array("B")

    def add(self, earlier: int, later: int, kind: int) -> None:
        self.earlier.append(earlier)
        self.later.append(later)
        self.kind.append(kind)

    def __iter__(self) -> Iterator[tuple[int, int, int]]:
        return zip(self.earlier, self.later, self.kind, strict=True)

    def into(self, instrs: Instrs) -> Iterator[list[tuple[int, int]]]:
        """For each instruction, the time and kind of each of its edges.

        A barrier's are added here. They follow from the order alone, and a lowering brings barriers of its own.
        """
        barriers = {x for x in instrs.distinct_rows() if x.op is PIPE_BARRIER or (x.op is TSYNC and x.operands.pipe)}
        latest: defaultdict[int, dict[Pipe, int]] = defaultdict(dict)
        times, edges, every = array("I", [0]) * len(instrs.table), iter(self), Pipe.ALL
        edge = next(edges, None)
        for event, (time, row, core, _) in zip(instrs.events, instrs.uses(), strict=True):
            times[event], found, last = time, [], latest[core]
            while edge and edge[1] == event:
                found.append((times[edge[0]], edge[2]))
                edge = next(edges, None)
            if row.pipe is every:
                found += [(earlier, EdgeKind.BARRIER) for earlier in last.values()]
            elif row in barriers and row.pipe in last:
                found.append((last[row.pipe], EdgeKind.BARRIER))
            last[Pipe.S if row.pipe is every else row.pipe] = time
            for stage in row.stages:
                if type(stage) is Work and stage.pipe is not every:
                    last[stage.pipe] = time
            yield found
