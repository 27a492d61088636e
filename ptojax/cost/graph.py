"""Turns a trace into a graph of what waits for what. No constant has a value yet."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ptojax.cost.constants import CONSTANTS
from ptojax.cost.hazards import Hazards
from ptojax.cost.inputs import cost_inputs
from ptojax.cost.registers import function_work
from ptojax.cost.rules import SIZED, control_work, moved_bytes, work_of
from ptojax.cost.work import Work, spend
from ptojax.errors import PtoError
from ptojax.isa.operands import Window
from ptojax.isa.record import Pipe
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.tile.queues import SIGNALLING
from ptojax.isa.tile.sync import GET_BUF, RLS_BUF, SET_FLAG, SYNCALL, WAIT_FLAG
from ptojax.isa.vf.call import VF
from ptojax.trace.instr import Instr
from ptojax.trace.trace import Trace
from ptojax_lowering import lower

Stream = tuple[int, Pipe]
"""A pipe of one of the chip's cores."""
_SIGNALS_WAY = 1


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
    instrs: list[Instr | None]
    streams: dict[Stream, list[int]]
    traffic: Counter[Memory]
    """The bytes moved to and from each tensor."""
    busiest_traffic: float
    """The most of them that one stream moves."""


def cores_needed(trace: Trace) -> str:
    """The kind of core of which each block takes one."""
    is_mixed = trace.core_ids[0].kind is not None
    return "cube" if is_mixed or any(instr.op.cost_class == "cube" for instr in trace.instrs) else "vector"


def graph_of(trace: Trace, blocks_at_once: int) -> Graph:
    builder = _Builder(trace, blocks_at_once)
    for instr in trace.instrs:
        builder.add(instr)
    return builder.finish()


@dataclass(slots=True)
class _Core:
    place: int
    """The chip's core on which it runs."""
    hazards: Hazards
    gate: int = 0
    """The scalar pipe's last node. That pipe issues the others' work, so nothing passes it."""
    last: dict[Pipe, int] = field(default_factory=dict)
    flags: defaultdict[Hashable, deque[int]] = field(default_factory=lambda: defaultdict(deque))
    mutexes: dict[int, int] = field(default_factory=dict)
    meetings: int = 0


class _Builder:
    def __init__(self, trace: Trace, blocks_at_once: int) -> None:
        self._trace, self._blocks_at_once = trace, blocks_at_once
        self._cores_in_block = len(trace.core_ids) // (trace.core_ids[-1].block + 1)
        self._first, self._second, self._kinds = [0], [0], [0]
        self._instrs: list[Instr | None] = [None]
        self._works, self._bytes = [Work(), spend(cross_core=1)], [0.0, 0.0]
        self._known: dict[Hashable, int] = {}
        self._cores: dict[int, _Core] = {}
        self._occupants: dict[int, int] = {}
        self._nodes: dict[Hashable, int] = {}
        """By event, signal and meeting of all cores."""
        self._streams: defaultdict[Stream, list[int]] = defaultdict(list)
        self._traffic: Counter[Memory] = Counter()

    def add(self, instr: Instr) -> None:
        op, operands, pipe = instr.op, instr.operands, instr.pipe
        core = self._core(instr)
        awaited = [self._nodes[event] for event in instr.waits]
        if op is WAIT_FLAG:
            awaited.append(core.flags[operands].popleft())
        elif op is GET_BUF:
            awaited.append(core.mutexes.get(operands.mutex_id, 0))
        elif op is SYNCALL:
            awaited.append(self._meeting(core, instr))
        elif op in SIGNALLING:
            awaited += [self._nodes[signal] for signal in self._trace.signals[instr.event].awaits]
        if pipe is Pipe.ALL:
            awaited += core.last.values()
            pipe = Pipe.S
        accesses = core.hazards.accesses(instr) if op.cost_class not in ("sync", "none") else ()
        if accesses:
            awaited += core.hazards.conflicts(accesses, pipe)
        previous = core.last.get(pipe, 0)
        if core.gate > previous:
            awaited.append(core.gate)

        kind = self._kind(instr)
        node = core.last[pipe] = self._node(previous, self._join(awaited), kind, instr)
        self._streams[core.place, pipe].append(node)
        self._nodes[instr.event] = node
        if pipe is Pipe.S:
            core.gate = node
        if accesses:
            core.hazards.record(accesses, pipe, node)
        if op is SET_FLAG:
            core.flags[operands].append(node)
        elif op is RLS_BUF:
            core.mutexes[operands.mutex_id] = node
        elif op in SIGNALLING and operands.raises:  # the pipe goes on while the signal is on its way
            self._nodes.update(
                dict.fromkeys(self._trace.signals[instr.event].raises, self._node(node, 0, _SIGNALS_WAY, instr))
            )
        if self._bytes[kind]:
            window = operands.src if isinstance(operands.src, Window) else operands.dst
            self._traffic[window.memory] += self._bytes[kind]  # type: ignore[assignment]

    def finish(self) -> Graph:
        self._node(self._join(self._ends(self._cores.values())), 0, 0, None)
        column = {name: index for index, name in enumerate(CONSTANTS[self._trace.target])}
        counts = np.zeros((len(self._works), max(len(work.bounds) for work in self._works), len(column)))
        for kind, work in enumerate(self._works):
            for bound, terms in enumerate(work.bounds):
                for name, count in terms.items():
                    counts[kind, bound, column[name]] = max(count, 0)  # an empty region has no rows to leave out
        moved = np.array(self._bytes)[self._kinds]
        busiest = max((float(moved[nodes].sum()) for nodes in self._streams.values()), default=0.0)
        nodes = self._first, self._second, self._kinds
        return Graph(self._trace, *nodes, counts, self._instrs, dict(self._streams), self._traffic, busiest)

    def _core(self, instr: Instr) -> _Core:
        """Blocks for which the chip has no room start as earlier ones end."""
        place = instr.core % (self._blocks_at_once * self._cores_in_block)
        occupant = self._occupants.setdefault(place, instr.core)
        if instr.core not in self._cores:
            gate = self._join(self._ends([self._cores[occupant]])) if occupant != instr.core else 0
            self._cores[instr.core] = _Core(place, Hazards(self._trace), gate)
            self._occupants[place] = instr.core
        elif occupant != instr.core:
            raise self._crowded_out(instr)
        return self._cores[instr.core]

    def _meeting(self, core: _Core, instr: Instr) -> int:
        """A trace issues a SYNCALL only once every core has issued all that comes before its own."""
        if self._trace.core_ids[-1].block >= self._blocks_at_once:
            raise self._crowded_out(instr)
        core.meetings += 1
        if (SYNCALL, core.meetings) not in self._nodes:
            self._nodes[SYNCALL, core.meetings] = self._join(self._ends(self._cores.values()))
        return self._nodes[SYNCALL, core.meetings]

    def _crowded_out(self, instr: Instr) -> PtoError:
        blocks = self._trace.core_ids[-1].block + 1
        fault = f"the {blocks} blocks wait for each other, but the chip runs only {self._blocks_at_once} at once"
        return PtoError(fault, instr.source)

    def _kind(self, instr: Instr) -> int:
        op, operands = instr.op, instr.operands
        key: Hashable
        if op is VF:
            key = operands.program, operands.sizes
        elif op.cost_class in SIZED:
            key = use = cost_inputs(op, operands)
        else:
            key = op
        if key not in self._known:
            self._known[key], moved = len(self._works), 0.0
            if op is VF:
                (native,) = lower([instr], self._trace.target)
                work = function_work(native.operands.program, operands.sizes)
            elif op.cost_class in SIZED:
                work, moved = work_of(use, self._trace.target), moved_bytes(use) * (GLOBAL in use.route)
            else:
                work = control_work(op)
            self._works.append(work)
            self._bytes.append(moved)
        return self._known[key]

    def _ends(self, cores: Iterable[_Core]) -> list[int]:
        return [node for core in cores for node in core.last.values()]

    def _join(self, nodes: list[int]) -> int:
        joined = nodes[0] if nodes else 0
        for node in nodes[1:]:
            joined = self._node(joined, node, 0, None) if node != joined else joined
        return joined

    def _node(self, first: int, second: int, kind: int, instr: Instr | None) -> int:
        self._first.append(first)
        self._second.append(second)
        self._kinds.append(kind)
        self._instrs.append(instr)
        return len(self._kinds) - 1
