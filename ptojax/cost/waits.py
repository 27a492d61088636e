"""Why the busiest pipe stands idle: each gap in its work is charged to the line that held it back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptojax.cost.timing import Schedule
from ptojax.errors import SourceLine
from ptojax.isa.record import Pipe
from ptojax.trace.table import Row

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
        own, idle, end = set(stream), 0.0, 0.0
        for node in stream:
            idle, end = idle + self._ends[node] - self._lengths[node] - end, self._ends[node]
            if idle > 0 and (self._is_work(node) or node == stream[-1]):
                yield from self._holders(node, idle, own)
                idle = 0.0
        if last := self._before(len(self._ends) - 1):
            yield self._work_behind(last) or last, 0, self._ends[-1] - end

    def _holders(self, node: int, idle: float, own: set[int]) -> Iterator[tuple[int, int, float]]:
        """The scalar pipe's work answers for itself. The rest is charged to the last instruction that waited."""
        while idle > 0 and (earlier := self._before(node)):
            if earlier not in own:
                if self._pipes.get(earlier) is not Pipe.S and self._graph.kinds[earlier] not in self._graph.issuing:
                    yield node, self._work_behind(earlier), idle
                    return
                yield earlier, 0, (spent := min(idle, self._lengths[earlier]))
                idle -= spent
            node = earlier
        yield node, 0, idle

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
