"""Gives a workload a chip's constants: on the host for one chip, which compiles nothing, and in JAX for many.

The longest path depends on how long a byte waits, and that on the longest path. So each round finds the longest path at
the last round's wait, and then the wait that would hold if that path stayed the longest. A few rounds agree.
"""

from abc import ABC, abstractmethod
from functools import cached_property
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

_MOST_ROUNDS, _TOLERANCE, _BATCH_TOLERANCE = 12, 1e-6, 1e-3
_CROWDED = "shared_byte", "memory_byte"


class Schedule(NamedTuple):
    part: Part
    weight: float
    counts: NDArray[np.float64]
    """For each kind of work, those of its slowest bound."""
    durations: NDArray[np.float64]
    ends: list[float]
    path: list[int]


class Timing(ABC):
    xp: Any

    def __init__(self, workload: Workload, chip: Chip, cache: Cache) -> None:
        self._workload, self._chip, self._cache = workload, chip, cache
        self._names = list(CONSTANTS[workload.parts[0].graph.trace.target])

    @property
    @abstractmethod
    def cycles(self) -> Any:
        """Without the launch overhead."""

    @property
    @abstractmethod
    def busy(self) -> dict[Pipe, Any]:
        """The cycles of each pipe, on the core where they are most."""

    @cached_property
    def miss_share(self) -> Any:
        size = self._chip.cache_mib
        return self._workload.traffic.miss_share(None if size is None else size * 2.0**20, self._cache, self.xp)

    @cached_property
    def crowding(self) -> Crowding:
        shared, memory = (self._chip._in_cycles[name] for name in _CROWDED)
        total, crowd = self._workload.traffic.total, self._workload.crowd
        return Crowding((shared, memory * self.miss_share), total, crowd, self._chip._stagger, self.xp)

    @cached_property
    def _values(self) -> Any:
        """The constants on the first axis, less those that crowding pays."""
        values = [0.0 if name in _CROWDED else self._chip._in_cycles[name] for name in self._names]
        return self.xp.stack(self.xp.broadcast_arrays(*values, *self.crowding.services)[: len(values)])

    def _busy(self, durations: list[Any]) -> dict[Pipe, Any]:
        parts, xp = self._workload.parts, self.xp
        nothing = xp.zeros(durations[0].shape[1:])
        each = {
            pipe: [
                xp.tensordot(part.pipes[pipe], own, 1).max(axis=0) if pipe in part.pipes else nothing
                for part, own in zip(parts, durations, strict=True)
            ]
            for pipe in Pipe
            if any(pipe in part.pipes for part in parts)
        }
        return {pipe: xp.tensordot(self._workload.turns, xp.stack(x), 1).max(axis=0) for pipe, x in each.items()}


def timing_of(workload: Workload, chip: Chip, cache: Cache) -> Timing:
    is_batch = any(isinstance(x, jax.Array) or getattr(x, "ndim", 0) for x in jax.tree.leaves(chip))
    return (BatchTiming if is_batch else HostTiming)(workload, chip, cache)


class HostTiming(Timing):
    xp = np

    @property
    def cycles(self) -> float:
        return float(sum(x.weight * x.ends[-1] for x in self.schedules))

    @property
    def busy(self) -> dict[Pipe, Any]:
        return {pipe: float(x) for pipe, x in self._busy([x.durations for x in self._settled]).items()}

    @property
    def schedules(self) -> list[Schedule]:
        """Those that the slowest class of cores runs."""
        return [x for x in self._settled if x.weight]

    def slopes(self, pipe: Pipe | None = None) -> dict[str, float]:
        """Of `cycles`, or of a pipe's `busy`, against each constant. Times the constants, they add up to it."""
        by_service, by_cycles = self.crowding.slopes(self.cycles)
        per_byte = np.zeros(len(self._names))
        per_byte[list(map(self._names.index, _CROWDED))] = np.multiply(by_service, [1, self.miss_share])
        counts, moved = self._spent(None)
        slopes = (counts + moved * per_byte) / (1 - moved * by_cycles)
        if pipe is not None:
            counts, moved = self._spent(pipe)
            slopes = counts + moved * (per_byte + by_cycles * slopes)
        total = self.cycles if pipe is None else self.busy[pipe]
        found = slopes @ [self._chip._in_cycles[name] for name in self._names]
        slopes *= total / found if found else 1  # the rounds stop just short of agreeing
        return {name: x * self._chip._rates[name] for name, x in zip(self._names, slopes.tolist(), strict=True)}

    def _spent(self, pipe: Pipe | None) -> tuple[NDArray[np.float64], float]:
        """The counts and the bytes of the longest path, or of a pipe."""
        total, moved = np.zeros(len(self._names)), 0.0
        for part, weight, counts, durations, _, path in self.schedules:
            if pipe is None:
                uses: Any = np.bincount([part.graph.kinds[node] for node in path], minlength=len(counts))
            elif pipe in part.pipes:
                uses = part.pipes[pipe][np.argmax(part.pipes[pipe] @ durations)]
            else:
                continue
            total, moved = total + weight * (uses @ counts), moved + weight * float(uses @ part.graph.moved)
        return total * [name not in _CROWDED for name in self._names], moved

    @cached_property
    def _settled(self) -> list[Schedule]:
        crowding, turns = self.crowding, self._workload.turns
        per_byte = crowding.per_byte(crowding.least_cycles())
        for _ in range(_MOST_ROUNDS):
            schedules = [self._schedule(part, per_byte) for part in self._workload.parts]
            lengths = np.array([x.ends[-1] for x in schedules])
            weights = turns[np.argmax(turns @ lengths)]
            moved = weights @ [x.part.graph.moved[[x.part.graph.kinds[y] for y in x.path]].sum() for x in schedules]
            last, per_byte = (
                per_byte,
                crowding.per_byte(crowding.cycles_of(weights @ lengths - moved * per_byte, moved)),
            )
            if abs(per_byte - last) <= _TOLERANCE * last:
                break
        return [x._replace(weight=weight) for x, weight in zip(schedules, weights.tolist(), strict=True)]

    def _schedule(self, part: Part, per_byte: float) -> Schedule:
        graph = part.graph
        bounds = graph.counts @ np.asarray(self._values, float)
        durations = bounds.max(axis=1) + graph.moved * per_byte
        counts, ends = (
            graph.counts[np.arange(len(bounds)), bounds.argmax(axis=1)],
            paths.end_times(graph, durations.tolist()),
        )
        return Schedule(part, 1, counts, durations, ends, paths.critical_path(graph, ends))


class BatchTiming(Timing):
    xp = jnp

    @cached_property
    def cycles(self) -> Any:
        def is_unsettled(state: tuple[Any, Any, Any]) -> Any:
            rounds, last, per_byte = state
            return (rounds < _MOST_ROUNDS) & jnp.any(abs(per_byte - last) > _BATCH_TOLERANCE * last)

        def settling(state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
            rounds, _, per_byte = state
            return rounds + 1, per_byte, fixed.per_byte(self._round(fixed, bases, per_byte))

        # Only the last round is differentiated: its path is the longest, whatever the way to it was.
        services, bases = lax.stop_gradient((self.crowding.services, self._bases))
        fixed = self.crowding._replace(services=services)
        per_byte = fixed.per_byte(fixed.least_cycles()) + jnp.zeros(bases[0].shape[1:], bases[0].dtype)
        if fixed.stagger and fixed.crowd > 1:
            *_, per_byte = lax.while_loop(is_unsettled, settling, (0, 0 * per_byte, per_byte))
        return self._round(self.crowding, self._bases, per_byte)

    @property
    def busy(self) -> dict[Pipe, Any]:
        return self._busy(self._durations(self._bases, self.crowding.per_byte(self.cycles)))

    @cached_property
    def _bases(self) -> list[Any]:
        """For each part, the durations without the waits of crowding."""
        counts = (part.graph.counts for part in self._workload.parts)
        return [jnp.tensordot(x, self._values, 1, precision="highest").max(axis=1) for x in counts]

    def _durations(self, bases: list[Any], per_byte: Any) -> list[Any]:
        parts = zip(self._workload.parts, bases, strict=True)
        return [base + part.graph.moved.reshape(-1, *[1] * (base.ndim - 1)) * per_byte for part, base in parts]

    def _round(self, crowding: Crowding, bases: list[Any], per_byte: Any) -> Any:
        parts = zip(self._workload.parts, self._durations(bases, per_byte), strict=True)
        found = jnp.tensordot(
            self._workload.turns, jnp.stack([x.length(own) for x, own in parts]), 1, precision="highest"
        )
        length, moved = jnp.take_along_axis(found, found[:, :1].argmax(axis=0, keepdims=True), axis=0)[0]
        return crowding.cycles_of(length - moved * per_byte, moved)
