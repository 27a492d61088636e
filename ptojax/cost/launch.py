"""The cost of a whole launch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ptojax.cost import chips, paths
from ptojax.cost.chips import Chip, ChipLike
from ptojax.cost.constants import CONSTANTS
from ptojax.cost.estimate import Estimate
from ptojax.cost.graph import Graph, cores_needed, graph_of
from ptojax.cost.perfetto import Span, trace_events
from ptojax.errors import Finding, PtoError, SourceLine
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Pipe
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace


class Line(NamedTuple):
    """What one line of a kernel costs."""

    file: str
    number: int
    instructions: tuple[str, ...]
    cycles: float
    """Its part of the path that takes longest. With the launch overhead, the lines add up to the estimate."""
    busy_cycles: float
    """All that it spends, hidden behind other work or not, on the core where that is most."""


class Part:
    """A graph, and how often it counts."""

    def __init__(self, graph: Graph, weight: float = 1) -> None:
        self.graph, self.weight = graph, weight

    @cached_property
    def length(self) -> Any:
        return paths.length_function(self.graph)

    @cached_property
    def pipes(self) -> dict[Pipe, NDArray[np.float64]]:
        """How often each core's pipe does each kind of work."""
        kinds, found = np.array(self.graph.kinds), defaultdict(list)
        for (_, pipe), nodes in self.graph.streams.items():
            found[pipe].append(np.bincount(kinds[nodes], minlength=len(self.graph.counts)))
        return {pipe: np.unique(found[pipe], axis=0).astype(float) for pipe in Pipe if pipe in found}


class Workload(NamedTuple):
    """A launch, as one whole trace or as a weighted sum of samples."""

    parts: Sequence[Part]
    blocks: int
    kind: str
    """The kind of core that a block takes."""
    blocks_at_once: int
    crowd: float
    """All traffic with global memory, as a multiple of the busiest pipe's. So many pipes share the bandwidth."""
    fresh: float
    """The share of that traffic that is a byte's first use."""
    is_sampled: bool = False


class _Schedule(NamedTuple):
    part: Part
    counts: NDArray[np.float64]
    """For each kind of work, those of its slowest bound."""
    durations: NDArray[np.float64]
    ends: list[float]


class KernelEstimate(Estimate):
    """What `Kernel.cost` gives. `cycles` includes the launch overhead."""

    def __init__(self, _workload: Workload, chip: Chip) -> None:
        self._workload, self._parts, self.chip = _workload, _workload.parts, chip
        self._names = list(CONSTANTS[_workload.parts[0].graph.trace.target])
        crowding = {"shared_byte": _workload.crowd, "memory_byte": _workload.crowd * _workload.fresh}
        self._scales = np.array([crowding.get(name, 1.0) for name in self._names])

    def on(self, chip: ChipLike) -> "KernelEstimate":
        """The same launch on another chip of its target, without recording it again."""
        other, workload = chips.chip(chip, self.chip.target), self._workload
        if room_for(workload.blocks, workload.kind, other) == workload.blocks_at_once:
            return KernelEstimate(workload, other)
        if self.is_sampled:
            raise PtoError(f"{other.name} runs another number of blocks at once, so the launch must be sampled again")
        return price(workload.parts[0].graph.trace, other)

    @property
    def is_sampled(self) -> bool:
        """Whether it is worked out from samples of a long launch."""
        return self._workload.is_sampled

    @property
    def cores(self) -> int:
        return self._workload.blocks

    @property
    def warnings(self) -> list[Finding]:
        """What recording found. One of kind "capacity" means that the tiles do not fit on the chip."""
        return list(self._parts[0].graph.trace.findings)

    @property
    def launch_cycles(self) -> Any:
        return self.chip.constants["launch"]

    @cached_property
    def cycles(self) -> Any:
        if self._is_for_host:
            return float(self.launch_cycles + sum(x.part.weight * x.ends[-1] for x in self._schedules))
        return self.launch_cycles + sum(part.weight * part.length(self._durations(part)) for part in self._parts)

    @property
    def pipes(self) -> dict[str, Any]:
        busy: dict[str, Any] = {}
        for part in self._parts:
            durations = self._durations(part)
            for pipe, uses in part.pipes.items():
                spent = (np if self._is_for_host else jnp).tensordot(uses, durations, 1).max(axis=0)
                busy[pipe.name] = busy.get(pipe.name, 0) + part.weight * (float(spent) if self._is_for_host else spent)
        return {name: cycles / self.cycles for name, cycles in busy.items()}

    @property
    def lines(self) -> list[Line]:
        """The costliest first. A vector function counts at its call."""
        self._require_one_case("lines")
        critical: defaultdict[SourceLine, float] = defaultdict(float)
        busy: defaultdict[SourceLine, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
        names: defaultdict[SourceLine, dict[str, None]] = defaultdict(dict)
        for part, _, durations, ends in self._schedules:
            weighted, on_path = (part.weight * durations).tolist(), set(paths.critical_path(part.graph, ends))
            uses = part.graph.uses()
            for node, (time, kind) in enumerate(zip(part.graph.times, part.graph.kinds, strict=True)):
                if time is not None:
                    row, core, source = uses[time]
                    line = SourceLine(*source[:2])
                    names[line][row.op.name] = None
                    busy[line][core] += weighted[kind]
                    critical[line] += weighted[kind] * (node in on_path)
        lines = (Line(*x[:2], tuple(names[x]), critical[x], max(busy[x].values())) for x in names)
        return sorted(lines, key=lambda line: (-line.cycles, -line.busy_cycles))

    @property
    def timeline(self) -> list[Span]:
        """Every instruction, in the order of the trace."""
        return [span for span, _ in self._spans()]

    @property
    def _traffic(self) -> dict[str, float]:
        """By the name of each tensor, the bytes that move to and from it."""
        moved: defaultdict[str, float] = defaultdict(float)
        for part in self._parts:
            for memory, size in part.graph.traffic.items():
                moved[str(memory.owner)] += part.weight * size
        return dict(moved)

    def perfetto(self) -> dict[str, Any]:
        """The timeline, to be saved as JSON and opened at ui.perfetto.dev."""
        spans, names = self._spans(), cache(partial(_operand_names, self._parts[0].graph.trace))
        return trace_events([span for span, _ in spans], [names(row) for _, row in spans], self.chip)

    def _spans(self) -> list[tuple[Span, Row]]:
        self._require_one_case("timeline")
        if self.is_sampled:
            raise PtoError("an estimate from samples has no timeline")
        ((part, _, durations, ends),) = self._schedules
        graph, cores, cycles = part.graph, [str(core_id) for core_id in part.graph.trace.core_ids], durations.tolist()
        spans, uses = [], graph.uses()
        for node, pipe in sorted((node, pipe) for (_, pipe), nodes in graph.streams.items() for node in nodes):
            time, start = graph.times[node], max(ends[graph.first[node]], ends[graph.second[node]])
            assert time is not None
            row, core, source = uses[time]
            span = Span(cores[core], pipe.name, row.op.name, start, cycles[graph.kinds[node]], *source[:2])
            spans.append((span, row))
        return spans

    def _counts(self, pipe: Pipe | None = None) -> dict[str, float]:
        """With a pipe, those of all its work on the core where that is most."""
        total = np.zeros(len(self._names))
        for part, counts, durations, ends in self._schedules:
            if pipe is None:
                path = paths.critical_path(part.graph, ends)
                uses = np.bincount([part.graph.kinds[node] for node in path], minlength=len(counts))
            else:
                uses = part.pipes[pipe][np.argmax(part.pipes[pipe] @ durations)]
            total += part.weight * (uses @ counts)
        return dict(zip(self._names, (total * self._scales).tolist(), strict=True)) | {"launch": float(pipe is None)}

    @cached_property
    def _is_for_host(self) -> bool:
        return not any(isinstance(x, jax.Array) or getattr(x, "ndim", 0) for x in self.chip.constants.values())

    @cached_property
    def _values(self) -> Any:
        """The constants on the first axis."""
        values = [self.chip.constants[name] * scale for name, scale in zip(self._names, self._scales, strict=True)]
        return np.array(values) if self._is_for_host else jnp.stack(jnp.broadcast_arrays(*values))

    def _durations(self, part: Part) -> Any:
        if self._is_for_host:
            return (part.graph.counts @ self._values).max(axis=1)
        return jnp.tensordot(part.graph.counts, self._values, 1, precision="highest").max(axis=1)

    @cached_property
    def _schedules(self) -> list[_Schedule]:
        values, schedules = np.asarray(self._values, float), []
        for part in self._parts:
            bounds = part.graph.counts @ values
            counts, durations = part.graph.counts[np.arange(len(bounds)), bounds.argmax(axis=1)], bounds.max(axis=1)
            schedules.append(_Schedule(part, counts, durations, paths.end_times(part.graph, durations.tolist())))
        return schedules


def _operand_names(trace: Trace, row: Row) -> str:
    given = (x for operand in row.operands for x in (operand if type(operand) is tuple else [operand]))
    places = (x for x in given if isinstance(x, TileRef | Window))
    names = (trace.tile_names.get(x.name) if isinstance(x, TileRef) else x.memory.owner for x in places)
    return ", ".join(dict.fromkeys(filter(None, names)))


def price(trace: Trace, chip: ChipLike = None) -> KernelEstimate:
    """The cost of a recorded launch, as what its target really executes. A trace with an error has none."""
    if not isinstance(trace, Trace):
        raise PtoError(f"price takes what Kernel.trace gives, not {type(trace).__name__}")
    priced = chips.chip(chip, trace.target.name)
    blocks, kind = trace.blocks, cores_needed(trace)
    at_once = room_for(blocks, kind, priced)
    graph = graph_of(trace, at_once)
    sizes = {memory: memory.size for memory in graph.traffic}
    crowding = crowding_of(graph.traffic, sizes, graph.busiest_traffic)
    return KernelEstimate(Workload([Part(graph)], blocks, kind, at_once, *crowding), priced)


def room_for(blocks: int, kind: str, chip: Chip) -> int:
    return min(blocks, chip.cube_cores if kind == "cube" else chip.vector_cores)


def crowding_of(traffic: Mapping[Any, float], sizes: Mapping[Any, int], busiest: float) -> tuple[float, float]:
    """A `Workload`'s crowd and fresh share, from the bytes moved to and from each tensor, and the bytes that it has."""
    total = sum(traffic.values())
    fresh = sum(min(moved, sizes[tensor]) for tensor, moved in traffic.items())
    return (total / busiest, fresh / total) if total else (1.0, 1.0)
