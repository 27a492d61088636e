"""Merges the cores' instructions into one order that respects their flags, events and barriers.

An instruction issues as soon as it is recorded, unless something holds it back. So a program that never waits for a
later instruction runs in program order, core after core.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from ptojax.errors import Finding
from ptojax.isa.record import Pipe
from ptojax.isa.tile.queues import SIGNALLING
from ptojax.isa.tile.sync import SET_FLAG, SYNCALL, WAIT_FLAG
from ptojax.targets import Target
from ptojax.trace.instr import Instr


@dataclass
class _Core:
    pending: deque[Instr] = field(default_factory=deque)
    held: set[Hashable] = field(default_factory=set)
    """The pipes, events and unplaced tiles of the pending instructions."""
    flags: Counter[Hashable] = field(default_factory=Counter)
    awaited: dict[Hashable, Instr] = field(default_factory=dict)
    """The waits at the head of their pipes, by flag."""

    @property
    def is_halted(self) -> bool:
        """The scalar pipe issues the others' work, so nothing passes it."""
        return Pipe.S in self.held or Pipe.ALL in self.held


class Scheduler:
    def __init__(self, target: Target, cores: int) -> None:
        self.issued: list[Instr] = []
        self._target, self._count = target, cores
        self._cores: defaultdict[int, _Core] = defaultdict(_Core)
        self._arrived: dict[int, Instr] = {}
        self._released: set[int] = set()
        self._raised: set[str] = set()
        self._listeners: dict[int, tuple[str, Instr]] = {}
        """For each core that waits for a signal, which, and where."""
        self._woken: deque[int] = deque()

    def submit(self, instr: Instr) -> None:
        self._offer(instr)
        while self._woken:
            self._retry(self._cores[self._woken.popleft()])

    def is_halted(self, core: int) -> bool:
        return self._cores[core].is_halted

    def deadlocks(self) -> Iterator[tuple[Instr, Finding]]:
        """The waits that nothing answers, once every core has stopped."""
        for number, core in self._cores.items():
            for wait in core.awaited.values():
                source, pipe, flag = wait.operands
                late = [instr for instr in core.pending if instr.op is SET_FLAG and instr.operands == wait.operands]
                why = "its set_flag is itself held up" if late else "no set_flag raises it"
                text = f"wait_flag on {self._target}: {pipe} of core {number} waits for flag {flag} from {source}, but"
                yield wait, Finding("deadlock", "error", f"{text} {why}", (wait.source, *(i.source for i in late[:1])))
        for number, (signal, instr) in self._listeners.items():
            text = f"{instr.op} on {self._target}: core {number} waits for {signal}, which never comes"
            yield instr, Finding("deadlock", "error", text, (instr.source,))
        for number, barrier in self._arrived.items():
            absent = next(other for other in range(self._count) if other not in self._arrived)
            text = f"SYNCALL on {self._target}: core {number} waits for core {absent}, which never arrives"
            yield barrier, Finding("deadlock", "error", text, (barrier.source,))

    def _offer(self, instr: Instr) -> None:
        core = self._cores[instr.core]
        if (core.pending and self._is_behind(instr, core)) or not self._passes(instr, core):
            core.pending.append(instr)
            core.held.update(self._claims(instr), [instr.event])
        else:
            self.issued.append(instr)

    def _retry(self, core: _Core) -> None:
        backlog, core.pending, core.held = core.pending, deque(), set()
        while backlog and not core.is_halted:
            self._offer(backlog.popleft())
        backlog.extendleft(reversed(core.pending))
        core.pending = backlog

    def _is_behind(self, instr: Instr, core: _Core) -> bool:
        needs = [*self._claims(instr), *instr.waits]
        return core.is_halted or instr.pipe is Pipe.ALL or not core.held.isdisjoint(needs)

    def _claims(self, instr: Instr) -> list[Hashable]:
        """What `instr` uses strictly in turn. Unplaced tiles are among them: the toolchain orders those."""
        places = () if instr.op.binds else instr.op.places(instr.operands, self._target)
        return [instr.pipe, *(place.memory for _, place in places if place.memory.is_private)]

    def _passes(self, instr: Instr, core: _Core) -> bool:
        """Whether `instr`, now first on its pipe, can issue. If so, it takes effect on the flags."""
        flag = instr.operands
        if instr.op is SET_FLAG:
            core.flags[flag] += 1
            if core.awaited.pop(flag, None):
                self._woken.append(instr.core)
        elif instr.op is WAIT_FLAG:
            if not core.flags[flag]:
                core.awaited[flag] = instr
                return False
            core.flags[flag] -= 1
        elif instr.op is SYNCALL:
            return self._passes_barrier(instr)
        elif instr.op in SIGNALLING:
            return self._passes_signals(instr)
        return True

    def _passes_signals(self, instr: Instr) -> bool:
        if missing := next((signal for signal in instr.operands.awaits if signal not in self._raised), None):
            self._listeners[instr.core] = missing, instr
            return False
        self._raised.update(instr.operands.raises)
        for core in [core for core, (signal, _) in self._listeners.items() if signal in self._raised]:
            del self._listeners[core]
            self._woken.append(core)
        return True

    def _passes_barrier(self, instr: Instr) -> bool:
        if instr.core in self._released:
            self._released.remove(instr.core)
            return True
        self._arrived[instr.core] = instr
        if len(self._arrived) == self._count:
            self._released.update(self._arrived)
            self._woken.extend(sorted(self._arrived))
            self._arrived.clear()
        return False
