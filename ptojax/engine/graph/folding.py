"""Decides what runs where: which groups are the roles of a loop, and which of their members anything outside reads.

A group that depends on no earlier trip holds the steps of all trips at once. If it is large, each trip computes its own
share instead, so that memory follows the live data.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from ptojax.engine.graph.flow import FlowStep, ReachingWrites
from ptojax.engine.graph.history import Write
from ptojax.engine.graph.nodes import Nodes, arrange

_MOST_BYTES_AHEAD = 1 << 20
"""A group of up to this size is computed ahead of its loop, where batching makes it quicker."""
_MOST_RECOMPUTED = 1.5
"""How much the work of a group may grow because several trips, or readers outside, need the same member."""


class Share(NamedTuple):
    """Some members of a group, in ascending order."""

    group: int
    members: list[int]


@dataclass(eq=False)
class Folded:
    trips: int
    roles: list[list[Share]]
    """In the order in which they run, each with a share for every trip."""
    needs: defaultdict[int, defaultdict[int, set[int]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(set))
    )
    """By group and trip, the members outside the loop that it reads and could compute for itself."""


class Schedule(NamedTuple):
    stages: list[Share | Folded]
    wanted: dict[int, dict[int, set[int]]]
    """By group and result, the members of a role that are read outside its loop."""


def make_schedule(nodes: Nodes) -> Schedule:
    order, repeats = arrange(nodes)
    stages: list[Share | Folded] = [Share(number, [*range(len(nodes.groups[number].uses))]) for number in order]
    for repeat in reversed(repeats):
        shares = [[share for at in role if isinstance(share := stages[at], Share)] for role in repeat.roles()]
        stages[repeat.start : repeat.stop] = [Folded(repeat.trips, shares)]
    if not repeats:
        return Schedule(stages, {})
    demand = _Demand(nodes, stages)
    return Schedule([kept for stage in reversed(stages) for kept in demand.meet(stage)][::-1], demand.wanted)


class _Demand:
    """Goes from the results back to the inputs, so that it knows all readers of a group when it comes to it."""

    def __init__(self, nodes: Nodes, stages: list[Share | Folded]) -> None:
        self._nodes, self._bulky = nodes, _bulky(nodes, [stage.group for stage in stages if isinstance(stage, Share)])
        self._loops: list[Folded] = []
        self.wanted: defaultdict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        self._want(write for final in nodes.flow.finals for write in final.writes)

    def meet(self, stage: Share | Folded) -> Iterator[Share | Folded]:
        """What is left of the stage."""
        if isinstance(stage, Folded):
            self._loops.append(stage)
            inside = {share.group for role in stage.roles for share in role}
            for role in stage.roles:
                self._feed(stage, role, inside)
            yield stage
        elif (share := self._left_outside(stage) if stage.group in self._bulky else stage).members:
            self._want(self._writes(share))
            yield share

    def _left_outside(self, share: Share) -> Share:
        outside = set().union(*self.wanted[share.group].values())
        for loop in (loop for loop in self._loops if share.group in loop.needs):
            needs = loop.needs.pop(share.group)
            distinct = set().union(*needs.values())
            if sum(map(len, needs.values())) <= _MOST_RECOMPUTED * len(distinct - outside):
                loop.roles.insert(0, [Share(share.group, sorted(needs[trip])) for trip in range(loop.trips)])
                self._feed(loop, loop.roles[0], set())
            else:
                outside |= distinct
        return Share(share.group, sorted(outside))

    def _feed(self, loop: Folded, role: list[Share], inside: set[int]) -> None:
        """Notes what a role reads outside its loop."""
        seats, last = self._nodes.seats, self._sources(role[-1])
        movable = self._bulky.intersection(last)
        for trip, share in enumerate(role):
            # What stands in for a trip before the first is always computed outside.
            initial = {now for now, later in zip(self._sources(share), last, strict=True) if later in inside}
            for write in self._writes(share):
                group, member = seats[write.step]
                if group in movable:
                    loop.needs[group][trip].add(member)
                if group not in inside and (group not in movable or group in initial):
                    self.wanted[group][write.result].add(member)

    def _want(self, writes: Iterable[Write]) -> None:
        for write in writes:
            group, member = self._nodes.seats[write.step]
            self.wanted[group][write.result].add(member)

    def _writes(self, share: Share) -> list[Write]:
        uses = self._nodes.groups[share.group].uses
        reads = [read for member in share.members for read in uses[member].reads if isinstance(read, ReachingWrites)]
        return [write for read in reads for write in read.writes]

    def _sources(self, share: Share) -> list[int]:
        return [group for group, _ in self._nodes.items[share.group].sources]


def _bulky(nodes: Nodes, groups: list[int]) -> set[int]:
    """Those of the groups that a loop could compute trip by trip, and that are large or follow from one that is."""
    found: set[int] = set()
    for number in groups:
        uses = nodes.groups[number].uses
        size = len(uses) * sum(prod(region.box) * region.dtype.size for region in uses[0].step.writes)
        follows = any(source in found for source, _ in nodes.items[number].sources)
        if (size > _MOST_BYTES_AHEAD or follows) and _can_move(uses[0]):
            found.add(number)
    return found


def _can_move(use: FlowStep) -> bool:
    """A load stays where it is: it takes about as much room as its tensor, which is there anyway."""
    return not use.step.is_output and not any(isinstance(x, ReachingWrites) and x.source == "tensor" for x in use.reads)
