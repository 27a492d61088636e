"""A workload from the blocks of a launch that were recorded, in which a few trips of each loop stand for all."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ptojax.cost import chips
from ptojax.cost.chips import Chip
from ptojax.cost.graph import global_bytes, graph_of
from ptojax.cost.inputs import cost_inputs
from ptojax.cost.timing import HostTiming, timing_of
from ptojax.cost.traffic import Cache, Traffic, Transfers
from ptojax.cost.workload import Part, Workload, cores_needed, room_for
from ptojax.isa.regions import ceil_div
from ptojax.trace.excerpts import Excerpt
from ptojax.trace.loops import Loop
from ptojax.trace.sorts import Sorts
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

    def transfers(self) -> Transfers:
        """Of every trip that was recorded, as excerpts would hide how far apart the uses of a window lie."""
        sorts = self.sorts.of_rows().tolist()
        sizes = [
            global_bytes(cost_inputs(row.op, row.operands)) if row.op.cost_class == "transfer" else 0.0
            for row in self.sorts.models
        ]
        return Transfers.of(self.trace, lambda number: sizes[sorts[number]])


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
    every = sample.transfers()
    if sample.is_complete:
        return Traffic([(every, 1)], at_once)
    parts = [(every.only(np.isin(every.block, blocks)), copies) for blocks, copies in sample.copies.items()]
    if sample.is_counted:
        return Traffic(parts, at_once)
    together, apart = every.moved(every.previous() < 0), np.array([x.moved(x.previous() < 0) for x, _ in parts])
    # A tensor of which several cores use the very same windows, and no core any other, has been seen in full.
    is_common = ((apart == together).sum(axis=0) > 1) & ((apart == together) | (apart == 0)).all(axis=0)
    # Cores that were not recorded may share windows too. Those of any other tensor count as they do in a whole trace.
    (lowest, highest), is_shared = every.bounds(), apart.sum(axis=0) > together
    most = np.where(is_common, together, np.where(is_shared, highest - lowest, np.inf))
    sizes = np.minimum(most, every.lengths()).tolist()
    return Traffic(parts, at_once, {str(x.owner): int(size) for x, size in zip(every.memories, sizes, strict=True)})
