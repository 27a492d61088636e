"""A workload from the blocks of a launch that were recorded, in which a few trips of each loop stand for all."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.cost import chips
from ptojax.cost.chips import Chip
from ptojax.cost.graph import graph_of
from ptojax.cost.inputs import cost_inputs
from ptojax.cost.rules import moved_bytes
from ptojax.cost.timing import HostTiming, timing_of
from ptojax.cost.traffic import Cache, Traffic, Transfers
from ptojax.cost.workload import Part, Workload, cores_needed, room_for
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL, Memory, ceil_div
from ptojax.trace.excerpts import Excerpt
from ptojax.trace.loops import Loop
from ptojax.trace.sorts import Sorts
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace

_SHORT = 300
"""So few instructions are priced as they are."""
_SHORT_ENOUGH = 4000
"""Excerpts with no more than this together keep their inner loops."""
_LEAST_HEAD = 48
"""In instructions."""
_MOST_LEVELS, _MOST_STRIDE = 3, 32
_TOLERANCE = 0.005

_Terms = list[tuple[Excerpt, float]]
"""The sum of the excerpts' times, each multiplied by its weight."""


class Sample(NamedTuple):
    """A launch of which some blocks may be missing."""

    trace: Trace
    sorts: Sorts
    copies: Mapping[range, float]
    """For blocks that were recorded, how often the launch has the like."""
    slowest: Sequence[Sequence[int]]
    """Groups of blocks, one of which takes as long as the launch."""
    varied: Sequence[int]
    """Blocks that are neighbours, and that together issue every sort of instruction."""
    meets: bool
    """Blocks wait for each other."""
    is_counted: bool
    """The copies come from the size of a result, so the blocks that reach furthest into a tensor may be missing."""
    instructions: int
    """Of the whole launch."""

    @property
    def is_complete(self) -> bool:
        return sum(map(len, self.copies)) == self.trace.blocks


def extended(sample: Sample, chip: Chip, cache: Cache) -> Workload:
    trace, kind = sample.trace.runnable(), cores_needed(sample.trace)
    at_once = room_for(trace.blocks, kind, chip)
    empty = Workload([], np.zeros((1, 0)), trace.blocks, kind, at_once, _traffic(sample, at_once), is_sampled=True)
    folder = _Folder(empty, chip, cache)
    return folder.workload([folder.folded(Excerpt.of(trace, blocks, sample.sorts)) for blocks in sample.slowest])


class _Folder:
    """Once a loop's pipes are full, each further trip adds the same time. That is tested, on one chip."""

    def __init__(self, empty: Workload, chip: Chip, cache: Cache) -> None:
        self._empty, self._chip, self._cache = empty, chip, cache
        self._parts: dict[Excerpt, Part] = {}

    def workload(self, classes: Sequence[_Terms]) -> Workload:
        excerpts = [excerpt for terms in classes for excerpt, _ in terms]
        for excerpt in excerpts:
            if excerpt not in self._parts:
                self._parts[excerpt] = Part(graph_of(excerpt.trace, self._empty.blocks_at_once))
        turns = np.array([[dict(terms).get(x, 0) for x in excerpts] for terms in classes], float)
        return self._empty._replace(parts=[self._parts[x] for x in excerpts], turns=turns)

    def folded(self, whole: Excerpt) -> _Terms:
        """Outer loops come first. Inner ones are then tested against the excerpts that still have them."""
        terms: _Terms = [(whole, 1)]
        for patience in (1, 2, 4, 12) if len(whole) > _SHORT else ():
            if not (lines := _lines([whole], patience)):
                break
            if self._is_straight(*lines):
                terms = _carried_on(terms, *lines)
                break
        for _ in range(_MOST_LEVELS - 1 if len(terms) > 1 else 0):
            if _size(terms) <= _SHORT_ENOUGH or not (lines := _lines([x for x, _ in terms], 1)):
                break
            shorter = _carried_on(terms, *lines)
            if abs(self._timing(shorter).cycles / self._timing(terms).cycles - 1) > _TOLERANCE:
                break
            terms = shorter
        return terms

    def _is_straight(self, lines: list[list[Excerpt]], steps: int) -> bool:
        """Each step must add the same, and no less than it adds to any pipe: else other work hides the loop so far."""
        ((first, second, third),) = lines
        timing = self._timing([(first, 1 - steps), (second, steps), (third, 1e-9)])
        one, two, three = timing.schedules
        slope, next_slope = two.ends[-1] - one.ends[-1], three.ends[-1] - two.ends[-1]
        before, after = (
            {stream: x.durations[np.take(x.part.graph.kinds, nodes)].sum() for stream, nodes in streams.items()}
            for x, streams in ((one, one.part.graph.streams), (two, two.part.graph.streams))
        )
        added = max(busy - before.get(stream, 0) for stream, busy in after.items())
        return bool(max(abs(next_slope - slope), added - slope) * steps <= _TOLERANCE * timing.cycles)

    def _timing(self, terms: _Terms) -> HostTiming:
        workload = self.workload([terms])
        if isinstance(timing := timing_of(workload, self._chip, self._cache), HostTiming):
            return timing
        return HostTiming(workload, chips.chip(None, self._chip.target), self._cache)


def _size(terms: _Terms) -> int:
    return sum(len(excerpt) for excerpt, _ in terms)


def _carried_on(terms: _Terms, lines: list[list[Excerpt]], steps: int) -> _Terms:
    pairs = zip(terms, lines, strict=True)
    return [term for (_, x), (first, second, _) in pairs for term in ((first, x * (1 - steps)), (second, x * steps))]


def _lines(excerpts: Sequence[Excerpt], patience: int) -> tuple[list[list[Excerpt]], int] | None:
    """Three of each, a step apart, and how many steps lead from the first to the excerpt itself. None if they are long.

    A step lengthens every loop by the same share of its trips, so loops that run side by side stay in proportion.
    """

    def head(loop: Loop) -> int:
        return max(loop.head, ceil_div(_LEAST_HEAD, loop.period)) * patience

    def unit(loop: Loop) -> int:
        return loop.lag * patience

    found = [excerpt.loops(lambda x: x.trips >= 4 * (head(x) + unit(x))) for excerpt in excerpts]
    if not (loops := [loop for own in found for loop in own]):
        return None
    spare = np.array([(x.trips - head(x)) // unit(x) for x in loops])
    sizes, total = np.array([x.period * unit(x) for x in loops]), sum(map(len, excerpts))

    def size(steps: int) -> int:
        return int(3 * (total - (steps - 1) * (spare // steps) @ sizes))

    steps: int = min({x // stride for x in set(spare.tolist()) for stride in range(1, _MOST_STRIDE)} - {0}, key=size)
    if size(steps) > total:
        return None

    def trips(loop: Loop, step: int) -> int:
        return loop.trips - (steps - step) * ((loop.trips - head(loop)) // unit(loop) // steps) * unit(loop)

    pairs = zip(excerpts, found, strict=True)
    return [[x.shortened({loop: trips(loop, step) for loop in own}) for step in range(3)] for x, own in pairs], steps


def _traffic(sample: Sample, at_once: int) -> Traffic:
    """From every trip that was recorded, as excerpts would hide how far apart the uses of a window lie."""
    every, extents = _transfers(sample.trace, sample.sorts)
    if sample.is_complete:
        return Traffic([(every, 1)], at_once)
    parts = []
    for blocks, copies in sample.copies.items():
        is_own = np.isin(every.block, blocks)
        columns: list[Any] = [column[is_own] for column in every[1:]]
        parts.append((Transfers(every.memories, *columns), copies))
    if sample.is_counted:
        extents = np.array([memory.size for memory in every.memories])
    together = every.moved(every.previous() < 0)
    apart = np.array([x.moved(x.previous() < 0) for x, _ in parts])
    is_common = ((apart == together).sum(axis=0) > 1) & ((apart == together) | (apart == 0)).all(axis=0)
    sizes = zip(every.memories, np.where(is_common, np.minimum(together, extents), extents).tolist(), strict=True)
    return Traffic(parts, at_once, {str(memory.owner): int(size) for memory, size in sizes})


def _transfers(trace: Trace, sorts: Sorts) -> tuple[Transfers, NDArray[np.int64]]:
    """Also, for each tensor, how far its first and last bytes that move lie apart."""
    table, events, of_rows = trace.instrs.table, np.asarray(trace.instrs.events), sorts.of_rows()
    sizes = np.array(list(map(_global_bytes, sorts.models)))[of_rows]
    memories: dict[Memory, int] = {}
    places = np.zeros((len(table.rows), 4), np.int64)
    for number in np.flatnonzero(sizes).tolist():
        operands = table.rows[number].operands
        window = operands.dst if (is_store := not isinstance(operands.src, Window)) else operands.src
        places[number] = memories.setdefault(window.memory, len(memories)), window.start, window.end, is_store
    events = events[sizes[np.asarray(table.row)[events]] > 0]
    rows, cores, offsets = (np.asarray(x)[events].astype(np.int64) for x in (table.row, table.core, table.offset))
    blocks = cores // (trace.cores // trace.blocks)
    tensors, starts, ends = places[rows, 0], places[rows, 1] + offsets, places[rows, 2] + offsets
    highest = np.zeros(len(memories), np.int64)
    np.maximum.at(highest, tensors, ends)
    np.minimum.at(lowest := highest.copy(), tensors, starts)
    return Transfers(list(memories), tensors, blocks, starts, sizes[rows], places[rows, 3] > 0), highest - lowest


def _global_bytes(row: Row) -> float:
    if row.op.cost_class != "transfer":
        return 0.0
    use = cost_inputs(row.op, row.operands)
    return float(moved_bytes(use) * (GLOBAL in use.route))
