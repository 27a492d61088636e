"""Turns a trace into a graph of what waits for what. No constant has a value yet."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.cost.constants import CONSTANTS
from ptojax.cost.inputs import CostInputs, cost_inputs
from ptojax.cost.registers import function_work
from ptojax.cost.rules import SIZED, control_work, moved_bytes, reaches_global, vector_latency, work_of
from ptojax.cost.threads import launch_work
from ptojax.cost.traffic import Transfers
from ptojax.cost.work import Work, spend
from ptojax.errors import PtoError, SourceLine
from ptojax.isa.operands import Window
from ptojax.isa.record import Pipe
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.simt.call import SIMT
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.vf.call import VF
from ptojax.trace.edges import EdgeKind
from ptojax.trace.table import Row
from ptojax.trace.toolchain import assembled_edges
from ptojax.trace.trace import Trace
from ptojax_lowering import parts_of

Stream = tuple[int, Pipe]
"""A pipe of one of the chip's cores."""
_BETWEEN_CORES = (EdgeKind.SIGNAL, EdgeKind.MEETING, EdgeKind.SHARED)


@dataclass(frozen=True, eq=False)
class Graph:
    """Each node starts once its two earlier nodes have ended. Node 0 is the start, and the last is the end."""

    trace: Trace
    first: list[int]
    second: list[int]
    kinds: list[int]
    """Each node's row of `counts`. Row 0, which takes no time, is for nodes that only join others."""
    counts: NDArray[np.float64]
    """How often each bound of each kind of work spends each constant."""
    times: list[int | None]
    """Where each node's instruction stands in the trace."""
    streams: dict[Stream, list[int]]
    moved: NDArray[np.float64]
    """The bytes of global memory that each kind of work moves."""
    tensors: list[Memory | None]
    """The tensor whose bytes those are, unless they belong to a queue."""
    row_kinds: dict[Row, int]
    issuing: frozenset[int]
    """The kinds of work in which the scalar unit hands instructions to their pipes."""

    def transfers(self) -> Transfers:
        rows = self.trace.instrs.table.rows
        return Transfers.of(self.trace, lambda number: self.moved[self.row_kinds[rows[number]]])

    def uses(self) -> list[tuple[Row, int, SourceLine]]:
        """By time, each instruction with its core and line."""
        instrs = self.trace.instrs
        return list(zip(instrs.rows(), instrs.column(instrs.table.core), instrs.sources(), strict=True))


def graph_of(trace: Trace, blocks_at_once: int) -> Graph:
    builder = _Builder(trace.runnable(), blocks_at_once)
    edges = zip(trace.edges.into(trace.instrs), assembled_edges(trace), strict=True)
    for (time, row, core, _), (stated, added) in zip(trace.instrs.uses(), edges, strict=True):
        builder.add(time, row, core, stated, added)
    return builder.finish()


def global_bytes(use: CostInputs) -> float:
    """Those that it moves to or from global memory."""
    return float(moved_bytes(use)) * (GLOBAL in use.route)


@dataclass(slots=True)
class _Core:
    place: int
    """The chip's core on which it runs."""
    gate: int = 0
    """The scalar pipe's last node. That pipe issues the others' work, so nothing passes it."""
    last: dict[Pipe, int] = field(default_factory=dict)
    unissued: int = 0
    """The instructions since the gate. One node issues them all, when the next pipe is to be given work."""
    fed: Pipe | None = None
    """The last pipe to have been given work."""
    in_flight: int | None = None
    """The time of the last vector work whose result lands late."""


class _Priced(NamedTuple):
    kind: int
    pipe: Pipe
    sends: bool
    is_work: bool


class _Builder:
    def __init__(self, trace: Trace, blocks_at_once: int) -> None:
        self._trace, self._blocks_at_once = trace, blocks_at_once
        self._latency = vector_latency(trace.target)
        self._cores_in_block = trace.cores // trace.blocks
        self._first, self._second, self._kinds = [0], [0], [0]
        self._times: list[int | None] = [None]
        self._works, self._bytes = [Work()], [0.0]
        self._tensors: list[Memory | None] = [None]
        self._known: dict[Hashable, int] = {}
        self._cores: dict[int, _Core] = {}
        self._occupants: dict[int, int] = {}
        self._priced: dict[Row, _Priced] = {}
        self._nodes: list[int] = []
        self._pipes: list[Pipe] = []
        self._in_flight: list[int | None] = []
        """All by time."""
        self._landings: dict[int, int] = {}
        self._arrivals: dict[int, int] = {}
        """By the time of an edge's start, the node at which a signal has arrived, or all its cores have met."""
        self._streams: defaultdict[Stream, list[int]] = defaultdict(list)

    def add(self, time: int, row: Row, number: int, edges: list[tuple[int, int]], toolchains: list[int]) -> None:
        core, awaited = self._core(number, time), []
        if (priced := self._priced.get(row)) is None:
            priced = self._priced[row] = self._price(row, time)
        kind, pipe, sends, is_work = priced
        for earlier, why in edges:
            if why == EdgeKind.MEETING and earlier == time:
                self._arrivals[time] = self._meeting(time)
            awaited.append(self._arrivals[earlier] if why in _BETWEEN_CORES else self._finished(earlier))
        if row.op is SIGNAL and row.operands.among > 1 and edges and not sends:
            arrivals = [self._arrivals[earlier] for earlier, why in edges if why in _BETWEEN_CORES]
            self._arrivals[time] = self._join(arrivals)
        if toolchains:  # only the vector pipe needs a barrier to keep its own work in order
            awaited += [self._finished(x) for x in toolchains if self._pipes[x] is not pipe or pipe is Pipe.V]
        core.unissued += 1
        if pipe is Pipe.S or (is_work and pipe is not core.fed):
            core.gate = self._node(core.gate, 0, self._spending("issue", core.unissued), time)
            core.unissued, core.fed = 0, pipe
        previous = core.last.get(pipe, 0)
        if core.gate > previous:
            awaited.append(core.gate)

        node = core.last[pipe] = self._node(previous, self._join(awaited), kind, time)
        self._streams[core.place, pipe].append(node)
        if pipe is Pipe.V and is_work and self._latency:
            core.in_flight = time
        self._nodes.append(node)
        self._pipes.append(pipe)
        self._in_flight.append(core.in_flight if pipe is Pipe.V else None)
        if pipe is Pipe.S:
            core.gate = node
        if sends:  # the pipe goes on while the signal is on its way
            self._arrivals[time] = self._node(self._finished(time), 0, self._spending("cross_core"), time)

    def finish(self) -> Graph:
        self._node(self._join(self._ends(self._cores.values())), 0, 0, None)
        column = {name: index for index, name in enumerate(CONSTANTS[self._trace.target])}
        counts = np.zeros((len(self._works), max(len(work.bounds) for work in self._works), len(column)))
        for kind, work in enumerate(self._works):
            for bound, terms in enumerate(work.bounds):
                for name, count in terms.items():
                    counts[kind, bound, column[name]] = max(count, 0)  # an empty region has no rows to leave out
        moved, row_kinds = np.array(self._bytes), {row: priced.kind for row, priced in self._priced.items()}
        nodes = self._first, self._second, self._kinds
        issuing = frozenset(np.flatnonzero(counts[:, 0, column["issue"]]).tolist())
        return Graph(
            self._trace, *nodes, counts, self._times, dict(self._streams), moved, self._tensors, row_kinds, issuing
        )

    def _core(self, number: int, time: int) -> _Core:
        """Blocks for which the chip has no room start as earlier ones end."""
        place = number % (self._blocks_at_once * self._cores_in_block)
        occupant = self._occupants.setdefault(place, number)
        if number not in self._cores:
            gate = self._join(self._ends([self._cores[occupant]])) if occupant != number else 0
            self._cores[number] = _Core(place, gate)
            self._occupants[place] = number
        elif occupant != number:
            raise self._crowded_out(time)
        return self._cores[number]

    def _meeting(self, time: int) -> int:
        """A trace issues a SYNCALL only once every core has issued all that comes before its own."""
        if self._trace.blocks > self._blocks_at_once:
            raise self._crowded_out(time)
        return self._join(self._ends(self._cores.values()))

    def _crowded_out(self, time: int) -> PtoError:
        blocks = self._trace.blocks
        fault = f"the {blocks} blocks wait for each other, but the chip runs only {self._blocks_at_once} at once"
        return PtoError(fault, self._trace.instrs[time].source)

    def _finished(self, time: int) -> int:
        """The node at which an instruction has ended, and the results of its pipe have landed."""
        if not self._latency or (work := self._in_flight[time]) is None:
            return self._nodes[time]
        if work not in self._landings:
            self._landings[work] = self._node(self._nodes[work], 0, self._spending(self._latency), work)
        return self._join([self._landings[work], *[self._nodes[time]] * (work != time)])

    def _spending(self, constant: str, count: int = 1) -> int:
        if (constant, count) not in self._known:
            self._known[constant, count] = self._added(spend(**{constant: count}))
        return self._known[constant, count]

    def _price(self, row: Row, time: int) -> _Priced:
        op, operands, target = row.op, row.operands, self._trace.target
        is_work, moved, tensor = op is VF or op.cost_class in SIZED, 0.0, None
        key: Hashable
        if op is VF:
            key = operands.program, operands.sizes
        elif op is SIMT:
            key = operands.program, operands.sizes, *(x.memory.space for x in operands.places)
        elif is_work:
            use = cost_inputs(op, operands)
            tensor = next((x.memory for x in operands if type(x) is Window and x.memory.space == GLOBAL), None)
            key = use, tensor
        else:
            key = op, reaches_global(op, operands)
        if key not in self._known:
            if op is VF:
                ((_, native),) = parts_of(VF, operands, self._trace.instrs[time].source, target)
                work = function_work(native.program, operands.sizes)
            elif op is SIMT:
                work = launch_work(operands, self._trace.instrs[time].source)
            elif is_work:
                work, moved = work_of(use, target), global_bytes(use)
            else:
                work = control_work(op, reaches_global(op, operands))
            self._known[key] = self._added(work, moved, tensor)
        pipe = Pipe.S if row.pipe is Pipe.ALL else row.pipe
        sends = bool(getattr(operands, "raises", ()))
        return _Priced(self._known[key], pipe, sends, is_work)

    def _added(self, work: Work, moved: float = 0.0, tensor: Memory | None = None) -> int:
        self._tensors.append(tensor)
        self._works.append(work)
        self._bytes.append(moved)
        return len(self._works) - 1

    def _ends(self, cores: Iterable[_Core]) -> list[int]:
        return [node for core in cores for node in core.last.values()]

    def _join(self, nodes: list[int]) -> int:
        joined = nodes[0] if nodes else 0
        for node in nodes[1:]:
            joined = self._node(joined, node, 0, None) if node != joined else joined
        return joined

    def _node(self, first: int, second: int, kind: int, time: int | None) -> int:
        self._first.append(first)
        self._second.append(second)
        self._kinds.append(kind)
        self._times.append(time)
        return len(self._kinds) - 1
