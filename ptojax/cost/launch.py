"""The cost of a whole launch."""

from collections import defaultdict
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from ptojax.cost import chips
from ptojax.cost.chips import Chip, ChipLike
from ptojax.cost.estimate import Estimate
from ptojax.cost.perfetto import Span, trace_events
from ptojax.cost.timing import HostTiming, timing_of
from ptojax.cost.traffic import CACHES, Cache
from ptojax.cost.trust import kernel_family
from ptojax.cost.waits import Wait, waits_of
from ptojax.cost.workload import Workload, room_for, whole
from ptojax.errors import Finding, PtoError, SourceLine
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Pipe
from ptojax.numerics.host import as_choice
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


class KernelEstimate(Estimate):
    """What `Kernel.cost` gives. `cycles` includes the launch overhead."""

    def __init__(self, _workload: Workload, chip: Chip, cache: Cache = "warm") -> None:
        self._workload, self._parts, self.chip = _workload, _workload.parts, chip
        self.cache: Cache = as_choice("cache", cache, *CACHES)
        self._timing = timing_of(_workload, chip, self.cache)

    def on(self, chip: ChipLike, *, cache: Cache | None = None) -> "KernelEstimate":
        """The same launch on another chip of its target, or with another `cache`, without recording it again."""
        other, workload, cache = chips.chip(chip, self.chip.target), self._workload, cache or self.cache
        if room_for(workload.blocks, workload.kind, other) == workload.blocks_at_once:
            return KernelEstimate(workload, other, cache)
        if self.is_sampled:
            raise PtoError(f"{other.name} runs another number of blocks at once, so the launch must be sampled again")
        return price(workload.parts[0].graph.trace, other, cache=cache)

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
        """The overhead before the first instruction, where launches are queued one behind another."""
        return sum(self.chip._in_cycles[name] * count for name, count in self._overheads.items())

    @property
    def host_us(self) -> Any:
        """What a lone call from Python takes beyond `time_us`, if the host waits for its end."""
        return self.chip._in_cycles["host_call"] / self.chip.clock_mhz

    @property
    def device_us(self) -> Any:
        """From the first instruction to the end of the last, which is `time_us` without the launch overhead."""
        return self._timing.cycles / self.chip.clock_mhz

    @cached_property
    def cycles(self) -> Any:
        return self.launch_cycles + self._timing.cycles

    @property
    def pipes(self) -> dict[str, Any]:
        return {pipe.name: cycles / self.cycles for pipe, cycles in self._timing.busy.items()}

    @property
    def lines(self) -> list[Line]:
        """The costliest first. A vector function counts at its call."""
        self._require_one_case("lines")
        critical: defaultdict[SourceLine, float] = defaultdict(float)
        busy: defaultdict[SourceLine, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
        names: defaultdict[SourceLine, dict[str, None]] = defaultdict(dict)
        for part, weight, _, _, durations, _, path in self._explained.schedules:
            weighted, on_path = (weight * durations).tolist(), set(path)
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
    def bound_cycles(self) -> float:
        """What the launch would take if its busiest pipe never waited."""
        self._require_one_case("bound_cycles")
        return float(self.launch_cycles) + max(self._explained.busy.values(), default=0.0)

    @property
    def waits(self) -> list[Wait]:
        """The lines that keep the busiest pipe idle, the worst first. They add up to `cycles - bound_cycles`."""
        return waits_of(self._explained.schedules, Pipe[name]) if (name := self.bottleneck) else []

    @property
    def memory_bytes(self) -> Any:
        """The bytes that miss the L2 cache, and so move to or from main memory."""
        missed = self._timing.crowding.totals[1]
        return float(missed) if isinstance(self._timing, HostTiming) else missed

    @property
    def timeline(self) -> list[Span]:
        """Every instruction, in the order of the trace."""
        return [span for span, _ in self._spans()]

    @property
    def _traffic(self) -> dict[str, float]:
        """By the name of each tensor, the bytes that move to and from it."""
        moved: defaultdict[str, float] = defaultdict(float)
        for memory, size in self._workload.traffic.moved.items():
            moved[str(memory.owner)] += size
        return dict(moved)

    def perfetto(self) -> dict[str, Any]:
        """The timeline, to be saved as JSON and opened at ui.perfetto.dev."""
        spans, names = self._spans(), cache(partial(_operand_names, self._parts[0].graph.trace))
        return trace_events(
            [span for span, _ in spans], [names(row) for _, row in spans], self.chip, float(self.launch_cycles)
        )

    def _spans(self) -> list[tuple[Span, Row]]:
        self._require_one_case("timeline")
        if self.is_sampled:
            raise PtoError("an estimate from samples has no timeline")
        ((part, _, _, _, durations, ends, _),) = self._explained.schedules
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
        overheads = {name: self.chip._rates[name] * count for name, count in self._overheads.items() if pipe is None}
        return self._explained.slopes(pipe) | overheads

    @property
    def _memory_use(self) -> float:
        """The share of the device's time for which main memory is in use."""
        timing = self._explained
        return float(timing.crowding.totals[1] * timing.crowding.services[1] / (timing.cycles or 1))

    @property
    def _family(self) -> str:
        return kernel_family(self._memory_use, self._workload.kind == "cube", Pipe.V in self._explained.busy)

    @property
    def _overheads(self) -> dict[str, int]:
        workload, is_mixed = self._workload, self._parts[0].graph.trace.core_ids[0].kind is not None
        return {"launch": 1, "cube_launch": workload.kind == "cube", "mixed_launch": is_mixed * workload.blocks_at_once}

    @cached_property
    def _explained(self) -> HostTiming:
        timing = self._timing
        return timing if isinstance(timing, HostTiming) else HostTiming(self._workload, self.chip, self.cache)


def _operand_names(trace: Trace, row: Row) -> str:
    given = (x for operand in row.operands for x in (operand if type(operand) is tuple else [operand]))
    places = (x for x in given if isinstance(x, TileRef | Window))
    names = (trace.tile_names.get(x.name) if isinstance(x, TileRef) else x.memory.owner for x in places)
    return ", ".join(dict.fromkeys(filter(None, names)))


def price(trace: Trace, chip: ChipLike = None, *, cache: Cache = "warm") -> KernelEstimate:
    """The cost of a recorded launch, as what its target really executes. A trace with an error has none.

    cache: "warm" is a launch repeated on the same buffers, and "cold" one that finds nothing in the L2 cache.
    """
    if not isinstance(trace, Trace):
        raise PtoError(f"price takes what Kernel.trace gives, not {type(trace).__name__}")
    priced = chips.chip(chip, trace.target.name)
    return KernelEstimate(whole(trace, priced), priced, cache)
