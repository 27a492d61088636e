"""Writes down a plan, and the inputs and run-time sizes that go with it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from ptojax.engine.graph.cells import may_overlap_itself
from ptojax.engine.graph.coalescing import coalesce
from ptojax.engine.graph.flow import Flow, FlowStep, ReachingWrites, find_flow
from ptojax.engine.graph.grouping import Seat, canvas_of, find_groups
from ptojax.engine.graph.history import Write
from ptojax.engine.graph.plan import Count, Group, Input, Numbers, Piece, Plan, Read, Size, View
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import Memory, Region
from ptojax.isa.steps import Mode
from ptojax.numerics.dtypes import find_dtype
from ptojax.numerics.host import is_traced, to_numpy
from ptojax.trace.table import Instrs

_MOST_STORE_SHAPES = 8
"""Stores of one valid shape are laid down row by row. With more shapes than this, all go element by element."""


def make_plan(
    instrs: Instrs, tensors: Mapping[Memory, Any], results: Sequence[Memory], mode: Mode, specialise: bool
) -> tuple[Plan, list[Any], list[int]]:
    """The plan, its inputs and its run-time sizes.

    Valid sizes are left to run time, so that traces which differ only in them share a plan. With `specialise`, for use
    under a JAX transformation, full regions need no mask and loops have fixed lengths, which `grad` requires.
    """
    flow = find_flow(instrs, [_whole(memory, tensors[memory]) for memory in results], mode, specialise)
    groups, seats = find_groups(flow)
    planner = _Planner(tensors, flow, seats, specialise)
    planned = tuple(map(planner.group, groups))
    reads = (planner.read([final]) for final in flow.finals)
    shapes = (tuple(tensors[memory].shape) for memory in results)
    return Plan(planned, tuple(zip(reads, shapes, strict=True))), planner.inputs, planner.sizes


def _whole(memory: Memory, tensor: Any) -> Region:
    row, dtype = (1, prod(tensor.shape)), find_dtype(tensor.dtype)
    return Region.rows(memory, 0, dtype, max(memory.size, dtype.size), row, row)


class _Planner:
    def __init__(self, tensors: Mapping[Memory, Any], flow: Flow, seats: dict[int, Seat], specialise: bool) -> None:
        self.inputs = list(tensors.values())
        self.sizes: list[int] = []
        self._tensors = {memory: Input(position) for position, memory in enumerate(tensors)}
        self._traced: dict[int, int] = {}
        self._layers, self._seats, self._specialise = flow.layers, seats, specialise

    def group(self, uses: list[FlowStep]) -> Group:
        op, source, step, _ = uses[0]
        operands: Any = zip(*(use.reads for use in uses), strict=True)
        reads = tuple(self._numbers(each) if isinstance(each[0], Scalar) else self.read(each) for each in operands)
        sizes = step.sizes if self._specialise else tuple(self._size([size]) for size in step.sizes)
        box = step.writes[0].box if step.writes else (0, 0)
        traits = op.is_lanewise, step.is_piecewise_constant, step.refusal
        return Group(len(uses), step.function, reads, sizes, box, *traits, source)

    def read(self, reads: Sequence[ReachingWrites]) -> Read:
        """One operand of a group, from what each member sees."""
        first, regions = reads[0], [read.region for read in reads]
        if first.source == "write":
            piece = self._piece([read.writes[0] for read in reads], View.of(first.writes[0].region, 0))
            view = self._view(regions, first.region.base)
            # Only its origin matters, and an address would keep like plans apart.
            return Read(view, (piece._replace(view=view._replace(origin=piece.view.origin)),), view.dtype, None)
        canvas = canvas_of(first)
        if first.source == "tensor":
            writes = sorted({write[:2]: write for read in reads for write in read.writes}.values())
            view = self._on_tensor(regions)
            if len(regions) > 1 and (coalesced := coalesce(regions)):
                view = coalesced.view._replace(valid=view.valid)
            return Read(view, tuple(self._stores(writes)), canvas.unit, self._tensors[first.region.memory])
        pieces = [
            self._piece(each, self._view([write.region for write in each], canvas.first_byte))
            for each in zip(*(read.writes for read in reads), strict=True)
        ]
        return Read(self._view(regions, canvas.first_byte), tuple(pieces), canvas.unit, canvas.size)

    def _stores(self, writes: list[Write]) -> Iterator[Piece]:
        """Batches of writes that can be laid on a tensor at once, in an order that keeps the last one on top."""
        alike: defaultdict[Hashable, list[Write]] = defaultdict(list)
        for write in sorted(writes, key=lambda write: (self._layers[write[:2]], write.region.base)):
            (step, result, region), layer = write, self._layers[write[:2]]
            layout = step if may_overlap_itself(region) else (region.dtype, region.axes, region.origin, region.box)
            alike[layer, self._seats[step].group, result, layout].append(write)
        for batch in alike.values():
            if len(batch) > 1 and (coalesced := coalesce([write.region for write in batch])):
                (height, width), valid = coalesced.view.box, coalesced.valid
                is_full = self._specialise and prod(valid) == len(batch) * height * width
                counts = None if is_full else (self._count(valid[:1]), self._count(valid[1:]))
                yield self._piece(batch, coalesced.view._replace(valid=counts))
                continue
            by_shape = defaultdict(list)
            for write in batch:
                by_shape[write.region.valid].append(write)
            for part in by_shape.values() if self._specialise and len(by_shape) <= _MOST_STORE_SHAPES else [batch]:
                yield self._piece(part, self._on_tensor([write.region for write in part]))

    def _piece(self, writes: Sequence[Write], view: View) -> Piece:
        seats = [self._seats[write.step] for write in writes]
        return Piece(seats[0].group, writes[0].result, tuple(seat.member for seat in seats), view)

    def _on_tensor(self, regions: list[Region]) -> View:
        view = self._view(regions, 0)
        if len(regions) == 1:
            return view
        # The form must suit every member, so it is that of the largest valid sizes.
        rows, columns = map(max, zip(*(region.valid for region in regions), strict=True))
        shared = View.of(regions[0]._replace(base=0, valid=(rows, columns)), 0)
        return shared._replace(valid=view.valid, shifts=tuple(region.base for region in regions))

    def _view(self, regions: list[Region], first_byte: int) -> View:
        view, valids = View.of(regions[0], first_byte), [region.valid for region in regions]
        if self._specialise and all(valid == view.box for valid in valids):
            return view
        rows, columns = map(self._count, zip(*valids, strict=True))
        return view._replace(valid=(rows, columns))

    def _count(self, counts: tuple[int, ...]) -> Count:
        if not self._specialise:
            return self._size(counts)
        return counts[0] if len(set(counts)) == 1 else counts

    def _size(self, sizes: Sequence[int]) -> Size:
        self.sizes += sizes
        return Size(len(self.sizes) - len(sizes), len(sizes))

    def _numbers(self, scalars: Sequence[Scalar]) -> Numbers:
        values, dtype = [scalar.value for scalar in scalars], scalars[0].dtype
        if not is_traced(values[0]):
            self.inputs.append(np.stack([*map(to_numpy, values)]) if len(values) > 1 else values[0])
            return Numbers((len(self.inputs) - 1,), len(values) > 1, dtype)
        for value in values:
            if self._traced.setdefault(id(value), len(self.inputs)) == len(self.inputs):
                self.inputs.append(value)
        positions = tuple(self._traced[id(value)] for value in values)
        return Numbers(positions[:1] if len(set(positions)) == 1 else positions, False, dtype)
