"""Sorts steps into groups that can run as one: steps of one kind, which read in the same way from the same groups.

A group is made after those that it reads from, so no step can depend on another of its own group.
"""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ptojax.engine.graph.flow import Flow, FlowStep, ReachingWrites
from ptojax.engine.graph.plan import View
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import GLOBAL, Region
from ptojax.numerics.dtypes import U8, DType
from ptojax.numerics.host import is_traced

_view = lru_cache(maxsize=4096)(View.of)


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
    numbers: dict[Hashable, int] = {}
    groups: list[Gathered] = []
    members: list[dict[Hashable, int]] = []
    seats: dict[int, Seat] = {}
    for number, use in flow.uses.items():
        step = use.step
        if (original := _original(use)) is not None:
            seats[number] = seats[original]
            continue
        forms, sources, own = (
            zip(*(_describe(read, seats, flow) for read in use.reads), strict=True) if use.reads else ((), (), ())
        )
        box = step.writes[0].box if step.writes else None
        # What prints stays alone, and so in order.
        kind = (
            number
            if step.is_output
            else (step.function, step.sizes, step.is_piecewise_constant, step.refusal, box, forms)
        )
        group = numbers.setdefault((kind, sources), len(numbers))
        if group == len(groups):
            groups.append(Gathered([], kind, number))
            members.append({})
        uses = groups[group].uses
        if (member := members[group].setdefault(own, len(uses))) == len(uses):
            uses.append(use)
        seats[number] = Seat(group, member)
    return groups, _sort_by_address([group.uses for group in groups], seats)


def canvas_of(read: ReachingWrites) -> Canvas:
    region, writes = read.region, [write.region for write in read.writes]
    if read.source == "tensor":
        return Canvas(0, region.memory.size, _unit(region, writes, 0))
    return _own_canvas(region, *writes)


def _original(use: FlowStep) -> int | None:
    """The step whose first result this one only copies to a tile."""
    if use.step.function or isinstance(read := use.reads[0], Scalar) or read.source != "write":
        return None
    step, result, whole = read.writes[0]
    is_same = whole.box == read.region.box and whole.origin == read.region.origin
    return step if is_same and not result and use.step.writes[0].memory.space != GLOBAL else None


def _describe(read: ReachingWrites | Scalar, seats: dict[int, Seat], flow: Flow) -> tuple[Hashable, ...]:
    """The form and the sources, which the members of a group have in common, and what else decides the value read."""
    if isinstance(read, Scalar):
        value = read.value
        return (read.dtype, value.dtype, value.shape, is_traced(value)), None, id(value)
    region, writes, source = read
    if source == "write":
        (_, result, whole), seat = writes[0], seats[writes[0].step]
        return (whole.origin, region.origin, region.box), (seat.group, result), (seat.member, region.valid)
    sources = [(seats[write.step].group, write.result) for write in writes]
    if source == "tensor":
        layer = max((flow.layers[write[:2]] for write in writes), default=0)
        layout = region.memory, region.dtype, region.axes, region.origin, region.box
        unit = canvas_of(read).unit if writes else None
        return (
            (layout, unit),
            (layer, frozenset(sources)),
            (region.base, region.valid, *(write[:2] for write in writes)),
        )
    canvas = canvas_of(read)
    views = (_view(x, canvas.first_byte) for x in (region, *(write.region for write in writes)))
    own = region.valid, *((seats[write.step].member, write.region.valid) for write in writes)
    return (canvas.size, canvas.unit, *views), tuple(sources), own


def _sort_by_address(groups: list[list[FlowStep]], seats: dict[int, Seat]) -> dict[int, Seat]:
    """The new seats. Members follow the order of what they read, so most groups take their sources as they come."""
    moved: list[list[int]] = []

    def place(read: ReachingWrites) -> int:
        if not read.writes or read.source == "tensor":
            return read.region.base
        seat = seats[read.writes[-1].step]
        return moved[seat.group][seat.member]

    for uses in groups:
        places = [[place(read) for read in use.reads if isinstance(read, ReachingWrites)] for use in uses]
        order = sorted(range(len(uses)), key=places.__getitem__)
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
