"""Gives a workload a chip's constants: on the host for one chip, which compiles nothing, and in JAX for many.

The longest path depends on how long a byte waits, and that on the longest path. So each round finds the longest path at
the last round's wait, and then the wait that would hold if that path stayed the longest. A few rounds agree.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from ptojax.cost import paths
from ptojax.cost.chips import Chip
from ptojax.cost.constants import CONSTANTS
from ptojax.cost.crowding import Crowding
from ptojax.cost.traffic import Cache
from ptojax.cost.workload import Part, Workload
from ptojax.isa.record import Pipe
from ptojax.isa.regions import Memory

_MOST_ROUNDS, _TOLERANCE, _BATCH_TOLERANCE = 12, 1e-6, 1e-4
_SERVICES = "cache_byte", "memory_byte"


class Schedule(NamedTuple):
    part: Part
    weight: float
    counts: NDArray[np.float64]
    """For each kind of work, those of its slowest bound."""
    moved: NDArray[np.float64]
    """For each kind of work, its bytes, and those of them that miss the cache."""
    durations: NDArray[np.float64]
    ends: list[float]
    path: list[int]

    def uses(self, pipe: Pipe | None = None) -> Any:
        """How often the longest path, or a pipe on the core where it is busiest, does each kind of work."""
        if pipe is None:
            return np.bincount([self.part.graph.kinds[node] for node in self.path], minlength=len(self.counts))
        each = self.part.pipes.get(pipe, np.zeros((1, len(self.counts))))
        return each[np.argmax(each @ self.durations)]


class Timing(ABC):
    """In its arrays, the last axes are those of the batch."""

    xp: Any

    def __init__(self, workload: Workload, chip: Chip, cache: Cache) -> None:
        self._workload, self._chip, self._cache = workload, chip, cache
        self._names = list(CONSTANTS[workload.parts[0].graph.trace.target])
        self._batch = np.broadcast_shapes(*map(np.shape, jax.tree.leaves(chip)))

    @property
    @abstractmethod
    def cycles(self) -> Any:
        """Without the launch overhead."""

    @property
    @abstractmethod
    def busy(self) -> dict[Pipe, Any]:
        """The cycles of each pipe, on the core where they are most."""

    @cached_property
    def crowding(self) -> Crowding:
        services = self._stacked([self._chip._in_cycles[name] for name in _SERVICES])
        return Crowding(services, self._totals[:2], self._crowds[:2], self._chip._stagger, self.xp)

    @cached_property
    def _shares(self) -> dict[Memory | None, Any]:
        """Of each tensor's traffic: all of it, what misses the cache, and what misses in a burst.

        A tensor that is used many times misses at the first, on all cores at once, however idle main memory is later.
        """
        size, traffic = self._chip.cache_mib, self._workload.traffic
        missing = traffic.miss_shares(None if size is None else size * 2.0**20, self._cache, self.xp)
        shares = {tensor: missing(tensor) for tensor in (None, *traffic.tensors)}
        return {tensor: self._stacked([1, x, x * (1 - x) * (size is not None)]) for tensor, x in shares.items()}

    @cached_property
    def _totals(self) -> Any:
        moved: Mapping[Any, float] = self._workload.traffic.moved
        in_queues = sum(size for memory, size in moved.items() if memory not in self._shares)
        return sum(moved.get(tensor, in_queues) * shares for tensor, shares in self._shares.items())

    @cached_property
    def _traffic(self) -> list[Any]:
        """For each kind of work of each part, its bytes by those shares."""
        numbers, shares = dict(zip(self._shares, count())), self.xp.stack(list(self._shares.values()))
        return [
            graph.moved.reshape(-1, 1, *[1] * len(self._batch))
            * shares[np.array([numbers.get(x, 0) for x in graph.tensors])]
            for graph in (part.graph for part in self._workload.parts)
        ]

    @cached_property
    def _crowds(self) -> Any:
        busiest = self.xp.stack([0 * self._totals, *self._by_pipe(self._traffic).values()]).max(axis=0)
        return self.xp.maximum(self._totals / self.xp.maximum(busiest, 1), 1)

    @cached_property
    def _moved(self) -> list[Any]:
        """As a `Schedule` has them, for each part."""
        return [x[:, :2] for x in self._traffic]

    @cached_property
    def _further(self) -> list[dict[str, Any]]:
        """For each kind of work of each part, the counts that depend on the rest of the launch."""
        others = self._crowds - 1
        return [
            {"shared_byte": x[:, 0] * others[0], "miss_byte": x[:, 1], "memory_byte": x[:, 2] * others[2]}
            for x in self._traffic
        ]

    @cached_property
    def _bounds(self) -> list[Any]:
        """For each part, those of each kind of work, without the waits of crowding."""
        constants = self._chip._in_cycles
        values = self._stacked([constants[name] for name in self._names])
        return [
            self._product(part.graph.counts, values) + sum(x[:, None] * constants[name] for name, x in further.items())
            for part, further in zip(self._workload.parts, self._further, strict=True)
        ]

    @cached_property
    def _first_guess(self) -> Any:
        """No launch is shorter than its busiest pipe's work, or than either memory's."""
        busy = self._by_pipe(self._durations(self.crowding.services))
        return self.xp.stack([self.crowding.least_cycles(), *busy.values()]).max(axis=0)

    def _durations(self, waits: Any) -> list[Any]:
        pairs = zip(self._bounds, self._moved, strict=True)
        return [bounds.max(axis=1) + (moved * waits).sum(axis=1) for bounds, moved in pairs]

    def _by_pipe(self, figures: list[Any]) -> dict[Pipe, Any]:
        """From a figure for each kind of work of each part, to its sum over a pipe, on the core where that is most."""
        parts, found = self._workload.parts, {}
        for pipe in (x for x in Pipe if any(x in part.pipes for part in parts)):
            each = [
                self._product(part.pipes[pipe], own).max(axis=0) if pipe in part.pipes else 0 * own[0]
                for part, own in zip(parts, figures, strict=True)
            ]
            found[pipe] = self._product(self._workload.turns, self.xp.stack(each)).max(axis=0)
        return found

    def _stacked(self, values: list[Any]) -> Any:
        return self.xp.stack([self.xp.broadcast_to(1.0 * x, self._batch) for x in values])

    def _product(self, left: Any, right: Any) -> Any:
        return np.tensordot(left, right, 1)


def timing_of(workload: Workload, chip: Chip, cache: Cache) -> Timing:
    is_batch = any(isinstance(x, jax.Array) or getattr(x, "ndim", 0) for x in jax.tree.leaves(chip))
    return (BatchTiming if is_batch else HostTiming)(workload, chip, cache)


class HostTiming(Timing):
    xp = np

    @property
    def cycles(self) -> float:
        return float(sum(x.weight * x.ends[-1] for x in self.schedules))

    @cached_property
    def busy(self) -> dict[Pipe, Any]:
        return {pipe: float(x) for pipe, x in self._by_pipe([x.durations for x in self._settled]).items()}

    @property
    def schedules(self) -> list[Schedule]:
        """Those that the slowest class of cores runs."""
        return [x for x in self._settled if x.weight]

    def slopes(self, pipe: Pipe | None = None) -> dict[str, float]:
        """Of `cycles`, or of a pipe's `busy`, against each constant. Times the constants, they add up to it."""
        direct, by_cycles = self._partial_slopes(None)
        slopes = direct / (1 - by_cycles)
        if pipe is not None:
            direct, by_cycles = self._partial_slopes(pipe)
            slopes = direct + by_cycles * slopes
        if found := slopes @ [self._chip._in_cycles[name] for name in self._names]:
            slopes *= (self.cycles if pipe is None else self.busy[pipe]) / found  # the rounds stop just short
        return {name: x * self._chip._rates[name] for name, x in zip(self._names, slopes.tolist(), strict=True)}

    def _partial_slopes(self, pipe: Pipe | None) -> tuple[NDArray[np.float64], float]:
        """Against the constants while the launch's length stays as it is, and against that length."""
        counts, moved = np.zeros(len(self._names)), np.zeros(2)
        for schedule, further in zip(self._settled, self._further, strict=True):
            uses = schedule.weight * schedule.uses(pipe)
            counts, moved = counts + uses @ schedule.counts, moved + uses @ schedule.moved
            counts += [uses @ further[name] if name in further else 0 for name in self._names]
        by_services, by_cycles = self.crowding.slopes(self.cycles)
        counts[[self._names.index(name) for name in _SERVICES]] += moved * by_services
        return counts, moved @ by_cycles

    @cached_property
    def _settled(self) -> list[Schedule]:
        crowding, turns, parts = self.crowding, self._workload.turns, self._workload.parts
        waits = crowding.waits(self._first_guess)
        for _ in range(_MOST_ROUNDS):
            schedules = list(map(_schedule, parts, self._bounds, self._moved, self._durations(waits)))
            lengths = np.array([x.ends[-1] for x in schedules])
            weights = turns[np.argmax(turns @ lengths)]
            length, moved = weights @ lengths, weights @ [x.uses() @ x.moved for x in schedules]
            last, waits = waits, crowding.waits(crowding.cycles_of(length - moved @ waits, moved))
            if np.all(abs(waits - last) * crowding.totals / crowding.crowds <= _TOLERANCE * abs(length)):
                break
        return [x._replace(weight=weight) for x, weight in zip(schedules, weights.tolist(), strict=True)]


def _schedule(part: Part, bounds: Any, moved: Any, durations: Any) -> Schedule:
    graph, ends = part.graph, paths.end_times(part.graph, durations.tolist())
    counts = graph.counts[np.arange(len(bounds)), bounds.argmax(axis=1)]
    return Schedule(part, 1, counts, moved, durations, ends, paths.critical_path(graph, ends))


class BatchTiming(Timing):
    xp = jnp

    @cached_property
    def cycles(self) -> Any:
        first = lax.stop_gradient(self._first_guess)
        return lax.custom_root(
            lambda x: self._length(x) - x, first, self._settled, lambda slope, y: y / slope(0 * first + 1)
        )

    @property
    def busy(self) -> dict[Pipe, Any]:
        return self._by_pipe(self._durations(self.crowding.waits(self.cycles)))

    def _settled(self, excess: Callable[[Any], Any], first: Any) -> Any:
        """A scan does not tell which bytes lie on its path. They are taken as a multiple of the busiest pipe's."""
        crowding = self.crowding
        busiest = crowding.totals / crowding.crowds

        def is_unsettled(state: _Round) -> Any:
            is_off = abs(waited_in(state.cycles) - state.waited) > _BATCH_TOLERANCE * state.cycles
            return (state.number == 0) | ((state.number < _MOST_ROUNDS) & is_off.any())

        def waited_in(cycles: Any) -> Any:
            return (busiest * crowding.waits(cycles)).sum(axis=0)

        def next_round(state: _Round) -> _Round:
            length, waited = excess(state.cycles) + state.cycles, waited_in(state.cycles)
            has_moved = (state.number > 0) & (abs(waited - state.waited) > _BATCH_TOLERANCE * length)
            secant = (length - state.length) / jnp.where(has_moved, waited - state.waited, 1)
            multiple = jnp.where(has_moved, jnp.maximum(secant, 0), state.multiple)
            cycles = crowding.cycles_of(length - multiple * waited, multiple * busiest)
            return _Round(state.number + 1, cycles, length, waited, multiple)

        return lax.while_loop(is_unsettled, next_round, _Round(0, first, first, first, 0 * first + 1)).cycles

    def _length(self, cycles: Any) -> Any:
        """Of the longest path, with the waits of a launch of so many cycles."""
        parts = zip(self._workload.parts, self._durations(self.crowding.waits(cycles)), strict=True)
        return self._product(self._workload.turns, jnp.stack([part.length(own) for part, own in parts])).max(axis=0)

    def _product(self, left: Any, right: Any) -> Any:
        return jnp.tensordot(left, right, 1, precision="highest")


class _Round(NamedTuple):
    number: Any
    cycles: Any
    length: Any
    waited: Any
    """What the busiest pipe waited when the longest path had that length."""
    multiple: Any
