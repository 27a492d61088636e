"""Writes down the groups outside loops, and collects the plan's inputs and run-time sizes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ptojax.engine.graph.flow import ReachingWrites
from ptojax.engine.graph.folding import Share
from ptojax.engine.graph.grouping import canvas_of
from ptojax.engine.graph.history import Write
from ptojax.engine.graph.nodes import Nodes
from ptojax.engine.graph.operands import GroupWriter
from ptojax.engine.graph.plan import Count, Group, Input, Numbers, Pick, Piece, Pile, Read, Size, Stretch
from ptojax.engine.graph.repeats import Item, Repeat, find_repeats
from ptojax.engine.graph.stores import bytes_under, placing_of_loads, placing_of_stores, regions_of
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import Memory
from ptojax.numerics.dtypes import DType
from ptojax.numerics.host import is_traced, to_numpy


class Home(NamedTuple):
    """Where the plan keeps one result of a group."""

    name: tuple[int, int, int]
    """As a `Pick` gives it."""
    members: dict[int, int]


class PlanWriter(GroupWriter):
    def __init__(self, nodes: Nodes, tensors: Mapping[Memory, Any], specialise: bool) -> None:
        super().__init__(specialise, trips=1)
        self.nodes, self.inputs = nodes, list(tensors.values())
        self.sizes: list[int] = []
        self.tensors = {memory: Input(position) for position, memory in enumerate(tensors)}
        self.homes: dict[tuple[int, int], Home] = {}
        self._traced: dict[int, int] = {}

    def share(self, number: int, share: Share) -> Group:
        uses, members = self.nodes.groups[share.group].uses, {old: new for new, old in enumerate(share.members)}
        for result in range(len(uses[0].step.writes)):
            self.homes[share.group, result] = Home((number, result, len(members)), members)
        return self.group([uses[member] for member in members])

    def pick(self, writes: Sequence[Write]) -> Pick:
        return Pick(*self._name(writes[0]), tuple(self.members(writes)))

    def members(self, writes: Sequence[Write]) -> list[int]:
        seats, homes = self.nodes.seats, self.homes
        return [homes[(seat := seats[step]).group, result].members[seat.member] for step, result, _ in writes]

    def numbers(self, scalars: Sequence[Scalar]) -> Numbers:
        values, dtype = [scalar.value for scalar in scalars], scalars[0].dtype
        if not is_traced(values[0]):
            self.inputs.append(np.stack([*map(to_numpy, values)]) if len(values) > 1 else values[0])
            return Numbers((len(self.inputs) - 1,), len(values) > 1, dtype)
        for value in values:
            if self._traced.setdefault(id(value), len(self.inputs)) == len(self.inputs):
                self.inputs.append(value)
        positions = tuple(self._traced[id(value)] for value in values)
        return Numbers(positions[:1] if len(set(positions)) == 1 else positions, False, dtype)

    def _name(self, write: Write) -> tuple[int, int, int]:
        return self.homes[self.nodes.source_of(write)].name

    def _count(self, counts: Sequence[int]) -> Count:
        if self.specialise:
            return counts[0] if len(set(counts)) == 1 else tuple(counts)
        self.sizes += counts
        return Size(len(self.sizes) - len(counts), len(counts))

    def _from_tensor(self, reads: Sequence[ReachingWrites]) -> Read:
        unit, tensor = canvas_of(reads[0]).unit, self.tensors[reads[0].region.memory]
        batches = [*self.nodes.stores.batches(reads, self._name)]
        pieces: list[Piece | Pile] = []
        done = 0
        for repeat in find_repeats([self._item(batch, unit) for batch in batches]) if len(batches) > 1 else ():
            pieces += [*map(self._store, batches[done : repeat.start]), self._pile(batches, repeat, unit)]
            done = repeat.stop
        pieces += map(self._store, batches[done:])
        return Read(self._view(placing_of_loads(regions_of(reads), 0)), tuple(pieces), unit, tensor)

    def _store(self, batch: list[Write]) -> Piece:
        return Piece(self.pick(batch), self._view(placing_of_stores(regions_of(batch), 0)))

    def _item(self, batch: list[Write], unit: DType) -> Item:
        stretch = bytes_under(regions_of(batch), unit)
        return Item((self._name(batch[0]), len(stretch), placing_of_stores(regions_of(batch), stretch.start)))

    def _pile(self, batches: list[list[Write]], repeat: Repeat, unit: DType) -> Pile:
        pieces, stretches = [], []
        for role in repeat.roles():
            under = [bytes_under(regions_of(batches[at]), unit) for at in role]
            view = self._view(placing_of_stores(regions_of(batches[role.start]), under[0].start))
            pieces.append(Piece(self.pick([write for at in role for write in batches[at]]), view))
            stretches.append(Stretch(tuple(x.start // unit.size for x in under), len(under[0]) // unit.size))
        return Pile(repeat.trips, tuple(pieces), tuple(stretches))
