"""Sorts steps into groups that can run as one: steps of one kind, which read in the same way from the same groups.

A group is made after those that it reads from, so no step can depend on another of its own group.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from ptojax.engine.graph.flow import Flow, FlowStep, ReachingWrites
from ptojax.engine.graph.plan import View
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import Pair, Region
from ptojax.numerics.dtypes import U8, DType
from ptojax.numerics.host import is_traced


class Seat(NamedTuple):
    group: int
    member: int


class Canvas(NamedTuple):
    """The stretch of memory on which a read is put together from the writes that it sees."""

    first_byte: int
    size: int
    unit: DType


class Gathered(NamedTuple):
    """The steps of one group."""

    uses: list[FlowStep]
    kind: Hashable
    """All that they have in common, but for the groups that they read."""
    founder: int
    """The number of the earliest."""


def find_groups(flow: Flow) -> tuple[list[Gathered], dict[int, Seat]]:
    """The groups, and each step's seat. Steps that compute the same value, such as two loads of a window, share one."""
    sorter = _Sorter(flow)
    for number, use in flow.uses.items():
        sorter.seat(number, use)
    return sorter.groups, _sort_by_address([group.uses for group in sorter.groups], sorter.seats)


def canvas_of(read: ReachingWrites) -> Canvas:
    region, writes = read.region, [write.region for write in read.writes]
    if read.source == "tensor":
        return Canvas(0, region.memory.size, _unit(region, writes, 0))
    return _own_canvas(region, *writes)


class _Sorter:
    """It numbers what is slow to hash, and keeps plain tuples of numbers, which the collector soon leaves alone."""

    def __init__(self, flow: Flow) -> None:
        self.groups: list[Gathered] = []
        self.seats: dict[int, Pair] = {}
        self._layers, self._found = flow.layers, dict[Hashable, tuple[int, dict[Hashable, int]]]()
        self._number_of: defaultdict[Hashable, int] = defaultdict(count().__next__)
        self._by_identity: dict[int, int] = {}
        """For functions and scalars, which the flow keeps alive."""
        self._layouts: dict[tuple[Region, ...], int] = {}

    def seat(self, number: int, use: FlowStep) -> None:
        step = use.step
        if (function := self._by_identity.get(id(step.function))) is None:
            function = self._by_identity[id(step.function)] = self._number_of[step.function]
        forms, sources, own = zip(*map(self._describe, use.reads), strict=True) if use.reads else ((), (), ())
        traits = function, step.sizes, step.is_piecewise_constant, step.refusal, step.writes and step.writes[0].box
        kind = number if step.is_output else (traits, forms)  # what prints stays alone, and so in order
        if (found := self._found.get((kind, sources))) is None:
            found = self._found[kind, sources] = len(self.groups), {}
            self.groups.append(Gathered([], kind, number))
        group, members = found
        uses = self.groups[group].uses
        if (member := members.setdefault(own, len(uses))) == len(uses):
            uses.append(use)
        self.seats[number] = group, member

    def _describe(self, read: ReachingWrites | Scalar) -> tuple[Hashable, Hashable, Hashable]:
        """The form and the sources, which a group's members have in common, and what else decides the value read."""
        if isinstance(read, Scalar):
            return self._scalar_form(read), None, id(read.value)
        region, writes, source = read
        if source == "write":
            step, result, whole = writes[0]
            group, member = self.seats[step]
            return (whole.origin, region.origin, region.box), (group, result), (member, region.valid)
        sources = tuple([(self.seats[write.step][0], write.result) for write in writes])
        if source == "tensor":
            layer = max([self._layers[write[:2]] for write in writes], default=0)
            form = region.memory, region.dtype, region.axes, region.origin, region.box, writes and canvas_of(read).unit
            return form, (layer, frozenset(sources)), (region.base, region.valid, *[write[:2] for write in writes])
        own = region.valid, *[(self.seats[write.step][1], write.region.valid) for write in writes]
        return self._layout(read), sources, own

    def _scalar_form(self, scalar: Scalar) -> int:
        if id(scalar) not in self._by_identity:
            value = scalar.value
            self._by_identity[id(scalar)] = self._number_of[scalar.dtype, value.dtype, value.shape, is_traced(value)]
        return self._by_identity[id(scalar)]

    def _layout(self, read: ReachingWrites) -> int:
        regions = read.region, *[write.region for write in read.writes]
        if (layout := self._layouts.get(regions)) is None:
            first_byte, size, unit = canvas_of(read)
            layout = self._layouts[regions] = self._number_of[size, unit, *(View.of(x, first_byte) for x in regions)]
        return layout


def _sort_by_address(groups: list[list[FlowStep]], seats: dict[int, Pair]) -> dict[int, Seat]:
    """The new seats. Members follow the order of what they read, so most groups take their sources as they come."""
    moved: list[list[int]] = []

    def place(read: ReachingWrites) -> int:
        if not read.writes or read.source == "tensor":
            return read.region.base
        group, member = seats[read.writes[-1].step]
        return moved[group][member]

    for uses in groups:
        operands: Any = zip(*(use.reads for use in uses), strict=True)
        places = [*zip(*(map(place, each) for each in operands if isinstance(each[0], ReachingWrites)), strict=True)]
        order = sorted(range(len(uses)), key=places.__getitem__ if places else None)
        uses[:] = [uses[member] for member in order]
        moved.append(sorted(range(len(uses)), key=order.__getitem__))
    return {number: Seat(group, moved[group][member]) for number, (group, member) in seats.items()}


@lru_cache(maxsize=1024)
def _own_canvas(read: Region, *writes: Region) -> Canvas:
    first = min(region.start for region in (read, *writes))
    size = max(region._replace(valid=region.box).end for region in (read, *writes)) - first
    return Canvas(first, size, _unit(read, writes, first))


def _unit(read: Region, writes: Sequence[Region], first_byte: int) -> DType:
    size = read.dtype.size
    is_aligned = not (read.memory.size % size or (read.start - first_byte) % size)
    return U8 if not is_aligned or any(_splits(write, first_byte, size) for write in writes) else read.dtype


def _splits(write: Region, first_byte: int, size: int) -> bool:
    """Whether an edge of `write` can fall inside an element of `size` bytes, counted from `first_byte`."""
    lines = write if write.is_row_major else write.T
    if (
        write.dtype.size % size == 0
        or not lines.is_row_major
        or lines.axes[0].stride < lines.valid[1] * write.dtype.size
    ):
        edges = [write.dtype.size, *(step for axis in write.axes for step in (axis.stride, axis.jump))]
    else:
        edges = [lines.axes[0].stride, lines.valid[1] * write.dtype.size, lines.box[1] * write.dtype.size]
    return any(edge % size for edge in (write.start - first_byte, *edges))
