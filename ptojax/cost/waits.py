"""Why the busiest pipe stands idle: each gap in its work is charged to the line that held it back.

A gap ends a chain of waits, most of which only pass data on. The one to blame is that which holds the earliest stage,
as a barrier or a lack of buffers does: without it, the whole chain could have begun sooner.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptojax.cost.timing import Schedule
from ptojax.errors import SourceLine
from ptojax.isa.record import Pipe
from ptojax.trace.table import Row

_STAGES = {Pipe.S: 0, Pipe.MTE2: 1, Pipe.MTE1: 2, Pipe.M: 3, Pipe.V: 3, Pipe.FIX: 4, Pipe.MTE3: 4}
_Place = tuple[str, int]
"""A file, and the number of a line."""


class Wait(NamedTuple):
    """The time for which one line keeps the busiest pipe idle."""

    file: str
    number: int
    instruction: str
    cycles: float
    awaited: tuple[str, int] | None
    """The file and line of the work for which it mostly waits. None if it is that work itself."""


def waits_of(schedules: Sequence[Schedule], pipe: Pipe) -> list[Wait]:
    """The longest first."""
    charged = defaultdict[_Place, defaultdict[tuple[str, _Place | None], float]](lambda: defaultdict(float))
    for schedule in schedules:
        walk = _Walk(schedule)
        for holder, awaited, cycles in walk.gaps(pipe):
            name = walk.use(holder)[0].op.name
            charged[walk.place(holder)][name, walk.place(awaited) if awaited else None] += schedule.weight * cycles
    found = []
    for place, causes in charged.items():
        name, awaited_place = max(causes, key=causes.__getitem__)
        found.append(Wait(*place, name, sum(causes.values()), awaited_place))
    return sorted((x for x in found if x.cycles > 1e-6), key=lambda x: -x.cycles)


class _Walk:
    """Follows, back from a node, whatever it had to wait for."""

    def __init__(self, schedule: Schedule) -> None:
        self._graph, self._ends = schedule.part.graph, schedule.ends
        self._lengths: list[float] = schedule.durations[self._graph.kinds].tolist()
        self._uses = self._graph.uses()
        self._pipes = {node: pipe for (_, pipe), nodes in self._graph.streams.items() for node in nodes}

    def use(self, node: int) -> tuple[Row, int, SourceLine]:
        time = self._graph.times[node]
        assert time is not None
        return self._uses[time]

    def place(self, node: int) -> _Place:
        return self.use(node)[2][:2]

    def gaps(self, pipe: Pipe) -> Iterator[tuple[int, int, float]]:
        """The node that held the pipe back, the work that it awaited or 0, and for how long."""
        streams = (nodes for (_, own), nodes in self._graph.streams.items() if own is pipe)
        stream = max(streams, key=lambda nodes: sum(self._lengths[x] for x in nodes), default=[])
        idle = end = since = 0.0
        for node in stream:
            start = self._ends[node] - self._lengths[node]
            idle, end = idle + start - end, self._ends[node]
            if self._is_work(node) or node == stream[-1]:
                yield from self._holders(node, idle, since) if idle > 0 else ()
                idle, since = 0.0, start
        if last := self._before(len(self._ends) - 1):
            yield self._work_behind(last) or last, 0, self._ends[-1] - end

    def _holders(self, node: int, idle: float, since: float) -> Iterator[tuple[int, int, float]]:
        """The scalar unit's work answers for itself. The chain is followed back to work that ended by `since`."""
        start, waiters = self._ends[node] - self._lengths[node], []
        opening, unexplained = start - idle, idle
        while earlier := self._before(node):
            pipe = Pipe.S if self._graph.kinds[earlier] in self._graph.issuing else self._pipes.get(earlier)
            if pipe is Pipe.S:
                spent = max(min(self._lengths[earlier], self._ends[earlier] - opening, unexplained), 0)
                unexplained -= spent
                yield earlier, 0, spent
            elif node in self._pipes and pipe is not self._pipes[node]:
                waiters.append((node, earlier))
            if self._ends[node := earlier] <= since and (pipe is Pipe.S or self._is_work(node)):
                break
        holder, awaited = min(waiters, key=lambda x: _STAGES[self._pipes[x[0]]], default=(node, 0))
        yield holder, self._work_behind(awaited), unexplained

    def _work_behind(self, node: int) -> int:
        while node and not (node in self._pipes and self._is_work(node)):
            node = self._before(node)
        return node

    def _is_work(self, node: int) -> bool:
        return self.use(node)[0].op.cost_class not in ("sync", "none")

    def _before(self, node: int) -> int:
        """The last to end of those that it waits for, or 0."""
        graph, ends = self._graph, self._ends
        while True:
            first, second = graph.first[node], graph.second[node]
            node = first if ends[first] >= ends[second] else second
            if not node or graph.times[node] is not None:
                return node
