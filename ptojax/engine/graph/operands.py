"""Writes down a group and its operands, in the ways that are the same inside a loop and outside."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ptojax.engine.graph.flow import FlowStep, ReachingWrites
from ptojax.engine.graph.grouping import canvas_of
from ptojax.engine.graph.history import Write
from ptojax.engine.graph.plan import Count, Group, Numbers, Pick, Piece, Read, View
from ptojax.engine.graph.stores import Placing, placing_of, regions_of
from ptojax.isa.operands import Scalar


class GroupWriter(ABC):
    """Its methods take something for each member. In a loop, they take that for one trip after another."""

    def __init__(self, specialise: bool, trips: int) -> None:
        self.specialise, self._trips = specialise, trips

    @abstractmethod
    def pick(self, writes: Sequence[Write]) -> Pick: ...

    @abstractmethod
    def numbers(self, scalars: Sequence[Scalar]) -> Numbers: ...

    @abstractmethod
    def _count(self, counts: Sequence[int]) -> Count: ...

    @abstractmethod
    def _from_tensor(self, reads: Sequence[ReachingWrites]) -> Read: ...

    def group(self, uses: Sequence[FlowStep]) -> Group:
        op, source, step, _ = uses[0]
        operands: Any = zip(*(use.reads for use in uses), strict=True)
        reads = tuple(self.numbers(each) if isinstance(each[0], Scalar) else self.read(each) for each in operands)
        sizes = tuple(self._count([size] * self._trips) for size in step.sizes)
        box = step.writes[0].box if step.writes else (0, 0)
        traits = op.is_lanewise, step.is_piecewise_constant, step.refusal
        return Group(len(uses) // self._trips, step.function, reads, sizes, box, *traits, source)

    def read(self, reads: Sequence[ReachingWrites]) -> Read:
        """One operand of a group, from what each member sees."""
        first = reads[0]
        if first.source == "tensor":
            return self._from_tensor(reads)
        if first.source == "write":
            view = self._view(placing_of(regions_of(reads), first.region.base))
            # Only its origin matters, and an address would keep like plans apart.
            whole = view._replace(origin=first.writes[0].region.origin)
            return Read(view, (Piece(self.pick([read.writes[0] for read in reads]), whole),), view.dtype, None)
        canvas = canvas_of(first)
        pieces = tuple(
            Piece(self.pick(writes), self._view(placing_of(regions_of(writes), canvas.first_byte)))
            for writes in zip(*(read.writes for read in reads), strict=True)
        )
        return Read(self._view(placing_of(regions_of(reads), canvas.first_byte)), pieces, canvas.unit, canvas.size)

    def _view(self, placing: Placing) -> View:
        if self.specialise and placing.is_full:
            return placing.view
        rows, columns = map(self._count, zip(*placing.valids, strict=True))
        return placing.view._replace(valid=(rows, columns))
