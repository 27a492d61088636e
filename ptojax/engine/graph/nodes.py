"""The groups as a graph, and orders of it in which a kernel's loops show as repeats."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from ptojax.engine.graph.flow import Flow, ReachingWrites
from ptojax.engine.graph.grouping import Gathered, Seat, canvas_of
from ptojax.engine.graph.history import Write
from ptojax.engine.graph.repeats import FEWEST_TRIPS, Item, Repeat, find_repeats
from ptojax.engine.graph.stores import Patch, Stores
from ptojax.isa.regions import Pair, Region
from ptojax.numerics.dtypes import DType

_MOST_LINES = 256


class Nodes:
    def __init__(self, flow: Flow, groups: list[Gathered], seats: dict[int, Seat], specialise: bool) -> None:
        self.flow, self.groups, self.seats = flow, groups, seats
        self.stores = Stores(flow.layers, specialise)

    def source_of(self, write: Write) -> tuple[int, int]:
        return self.seats[write.step].group, write.result

    def patch(self, reads: Sequence[ReachingWrites]) -> Patch:
        return Patch.of(reads, [*self.stores.batches(reads, self.source_of)], canvas_of(reads[0]).unit)

    @cached_property
    def items(self) -> list[Item]:
        return [*map(self._item, range(len(self.groups)))]

    def value_type(self, group: int, result: int) -> tuple[Pair, DType]:
        step = self.groups[group].uses[0].step
        region = step.reads[0] if step.function is None and isinstance(step.reads[0], Region) else step.writes[result]
        return region.box, region.dtype

    def _item(self, number: int) -> Item:
        """Groups of one kind can be one role of a loop. They may differ in members, unless they read a tensor."""
        uses, kind, _ = self.groups[number]
        details: list[Hashable] = [uses[0].step.refusal and uses[0].source]
        writes: list[Write] = []
        for position, read in enumerate(uses[0].reads):
            if isinstance(read, ReachingWrites) and read.source == "tensor":
                reads: list[Any] = [use.reads[position] for use in uses]
                stretch, batches, loads, stores = self.patch(reads)
                details.append((len(stretch), loads, stores))
                writes += (batch[0] for batch in batches)
            elif isinstance(read, ReachingWrites):
                writes += read.writes
        sources = tuple(map(self.source_of, writes))
        return Item((kind, *details, *starmap(self.value_type, sources)), len(uses), sources)


class Arranged(NamedTuple):
    order: list[int]
    repeats: list[Repeat]


def arrange(nodes: Nodes) -> Arranged:
    """An order in which the groups can run, with as much as possible in repeats."""
    if max(Counter(group.kind for group in nodes.groups).values(), default=0) < FEWEST_TRIPS:
        return Arranged([*range(len(nodes.groups))], [])
    items = nodes.items
    choices = (Arranged(order, find_repeats(_reordered(items, order))) for order in _orders(nodes, items))
    return max(choices, key=lambda choice: sum(repeat.saving for repeat in choice.repeats))


def _orders(nodes: Nodes, items: list[Item]) -> Iterator[list[int]]:
    early, founders = _serving_many_trips(nodes, items), [group.founder for group in nodes.groups]
    yield [*range(len(items))]
    yield _by_time(founders, items, early)
    if not any(group.uses[0].step.is_output for group in nodes.groups):
        yield _by_time(_trip_numbers(nodes), items, early)


def _serving_many_trips(nodes: Nodes, items: list[Item]) -> set[int]:
    """Groups that many of one kind read, and the copies that lead to them. Only the first trip would show them."""
    readers = defaultdict(set)
    for number, item in enumerate(items):
        for source, _ in item.sources:
            readers[source].add(number)
    found: set[int] = set()
    for number in sorted(readers, reverse=True):
        is_copy = nodes.groups[number].uses[0].step.function is None
        most = max(Counter(items[reader].kind for reader in readers[number]).values())
        if most >= FEWEST_TRIPS or (is_copy and readers[number] <= found):
            found.add(number)
    return found


def _trip_numbers(nodes: Nodes) -> list[int]:
    """For each group, how often one instruction of the kernel can recur on the way to it.

    In this order nothing is preloaded, and what follows a loop comes right after its last trip, however many it has.
    """
    lines = [(uses[0].source, uses[0].op) for uses, _, _ in nodes.groups]
    columns = {line: column for column, (line, _) in enumerate(Counter(lines).most_common(_MOST_LINES))}
    counts = np.zeros((len(lines), len(columns)), np.int32)
    for row, line, item in zip(counts, lines, nodes.items, strict=True):
        row[:] = counts[[source for source, _ in item.sources]].max(axis=0, initial=0)
        if line in columns:
            row[columns[line]] += 1
    return [*map(int, counts.max(axis=1))]


def _by_time(times: list[int], items: list[Item], early: set[int]) -> list[int]:
    """Those that are `early` come as soon as they can."""
    keys: list[int] = []
    for number, item in enumerate(items):
        ready = max((keys[source] for source, _ in item.sources), default=-1)
        keys.append(ready if number in early else max(ready, times[number]))
    return sorted(range(len(items)), key=keys.__getitem__)


def _reordered(items: list[Item], order: list[int]) -> list[Item]:
    positions = {number: position for position, number in enumerate(order)}
    moved = (item._replace(sources=tuple((positions[x], result) for x, result in item.sources)) for item in items)
    return [*map(list(moved).__getitem__, order)]
