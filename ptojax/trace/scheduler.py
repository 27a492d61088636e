"""Merges the cores' instructions into one order that respects their flags, events, mutexes, signals and barriers.

An instruction issues as soon as it is recorded, unless something holds it back. So a program that never waits for a
later instruction runs in program order, core after core. A core that waits for another keeps to program order too,
until nothing else can move: a kernel with a race then gives the results that its author had in mind.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

from ptojax.errors import Finding
from ptojax.isa.record import Pipe
from ptojax.isa.tile.queues import SIGNALLING
from ptojax.isa.tile.sync import MUTEX, SET_FLAG, SYNCALL, WAIT_FLAG
from ptojax.targets import Target
from ptojax.trace.cores import CoreId
from ptojax.trace.instr import Instr, Signal, Signals


@dataclass(slots=True, eq=False)
class _Pending:
    instr: Instr
    claims: list[Hashable]
    blockers: int = 0
    followers: list[int] = field(default_factory=list)


@dataclass
class _Core:
    last: dict[Hashable, int] = field(default_factory=dict)
    """For each pipe, unplaced tile and mutex, the event of the last pending instruction that uses it."""
    flags: Counter[Hashable] = field(default_factory=Counter)
    awaited: dict[Hashable, int] = field(default_factory=dict)
    """The waits at the head of their pipes, by flag."""
    listening: set[int] = field(default_factory=set)
    """Those that wait for a signal."""
    deferred: list[int] = field(default_factory=list)
    """A heap of the instructions that could overtake one of those."""


class Scheduler:
    def __init__(
        self, target: Target, core_ids: Sequence[CoreId], keeps_program_order: bool, on_resume: Callable[[int], None]
    ) -> None:
        """`on_resume` is told of each core that ceases to be halted."""
        self._on_resume = on_resume
        self.issued: list[Instr] = []
        self._target, self._core_ids, self._keeps_program_order = target, core_ids, keeps_program_order
        self._cores: defaultdict[int, _Core] = defaultdict(_Core)
        self._pending: dict[int, _Pending] = {}
        self._known_claims: dict[int, list[Hashable]] = {}
        self._ready: list[int] = []
        self._arrived: dict[int, int] = {}
        self._released: set[int] = set()
        self._raised: set[Signal] = set()
        self._listeners: defaultdict[Signal, list[int]] = defaultdict(list)
        self._times: Counter[Hashable] = Counter()
        self.signals: dict[int | None, Signals] = {}

    def submit(self, instr: Instr) -> None:
        core, event = self._cores[instr.core], instr.event
        assert event is not None
        if instr.op in SIGNALLING:
            o = instr.operands
            self.signals[event] = Signals(self._counted(instr.core, o.awaits), self._counted(None, o.raises))
        if not core.last and self._passes(instr, event, core):
            self.issued.append(instr)
        else:
            self._hold(instr, event, core)
        self._drain()

    def _counted(self, core: int | None, names: Sequence[str]) -> tuple[Signal, ...]:
        self._times.update((core, name) for name in names)
        return tuple((name, self._times[core, name]) for name in names)

    @property
    def unissued(self) -> tuple[Instr, ...]:
        return tuple(held.instr for held in self._pending.values())

    def is_halted(self, core: int) -> bool:
        """The scalar pipe issues the others' work, so nothing passes it."""
        return Pipe.S in self._cores[core].last

    def overtake(self) -> bool:
        """Let one instruction pass a wait for a signal on another pipe. False if none can."""
        core = next((core for core in self._cores.values() if core.deferred), None)
        if core:
            self._try(heappop(core.deferred))
            self._drain()
        return core is not None

    def deadlocks(self) -> Iterator[tuple[Instr, Finding]]:
        """The waits that nothing answers, once every core has stopped."""
        for core in self._cores.values():
            for event in core.awaited.values():
                wait = self._pending[event].instr
                (source, pipe, flag), sets = wait.operands, (held.instr for held in self._pending.values())
                late = [
                    x.source for x in sets if x.op is SET_FLAG and (x.core, x.operands) == (wait.core, wait.operands)
                ]
                why = "its set_flag is itself held up" if late else "no set_flag raises it"
                text = f"wait_flag on {self._target}: {pipe} of {self._core_ids[wait.core]} waits for flag {flag}"
                yield wait, Finding("deadlock", "error", f"{text} from {source}, but {why}", (wait.source, *late[:1]))
        senders = {
            x: held.instr
            for held in self._pending.values()
            if held.instr.op in SIGNALLING
            for x in self.signals[held.instr.event].raises
        }
        for signal, events in self._listeners.items():
            for wait in (self._pending[event].instr for event in events):
                late = [senders[signal].source] if signal in senders else []
                why = "whose sender is itself held up" if late else "which never comes"
                name = signal[0] if "(time " in signal[0] else "{} (time {})".format(*signal)
                text = f"{wait.op} on {self._target}: {self._core_ids[wait.core]} waits for {name}, {why}"
                yield wait, Finding("deadlock", "error", text, (wait.source, *late))
        for number, event in self._arrived.items():
            absent = next(core_id for other, core_id in enumerate(self._core_ids) if other not in self._arrived)
            text = f"SYNCALL on {self._target}: {self._core_ids[number]} waits for {absent}, which never arrives"
            barrier = self._pending[event].instr
            yield barrier, Finding("deadlock", "error", text, (barrier.source,))

    def _hold(self, instr: Instr, event: int, core: _Core) -> None:
        if (claims := self._known_claims.get(id(instr.operands))) is None:
            claims = self._known_claims[id(instr.operands)] = self._claims(instr)
        held = _Pending(instr, claims)
        blockers = {core.last.get(claim) for claim in (*held.claims, Pipe.S)}.union(instr.waits)
        for blocker in blockers:
            if blocker in self._pending:
                self._pending[blocker].followers.append(event)
                held.blockers += 1
        if core.last and not held.blockers:  # on an idle core, it has already been tried
            heappush(self._ready, event)
        self._pending[event] = held
        core.last.update(dict.fromkeys(held.claims, event))

    def _claims(self, instr: Instr) -> list[Hashable]:
        """What `instr` uses strictly in turn. Unplaced tiles are among them: the toolchain orders those."""
        if (pipe := instr.pipe) is Pipe.ALL or self._keeps_program_order:
            return list(Pipe)
        if instr.op in MUTEX:
            return [pipe, instr.operands.mutex_id]
        places = () if instr.op.binds else instr.op.places(instr.operands, self._target)
        return [pipe, *(place.memory for _, place in places if place.memory.is_private)]

    def _drain(self) -> None:
        while self._ready:
            event = heappop(self._ready)
            core = self._cores[self._pending[event].instr.core]
            if core.listening and event > min(core.listening):
                heappush(core.deferred, event)
            else:
                self._try(event)

    def _try(self, event: int) -> None:
        held = self._pending[event]
        core = self._cores[held.instr.core]
        if not self._passes(held.instr, event, core):
            return
        self.issued.append(self._pending.pop(event).instr)
        for claim in held.claims:
            if core.last.get(claim) == event:
                del core.last[claim]
                if claim is Pipe.S:
                    self._on_resume(held.instr.core)
        for follower in held.followers:
            self._pending[follower].blockers -= 1
            if not self._pending[follower].blockers:
                heappush(self._ready, follower)

    def _passes(self, instr: Instr, event: int, core: _Core) -> bool:
        """Whether `instr`, now first on its pipe, can issue. If so, it takes effect; if not, it will be woken."""
        flag = instr.operands
        if instr.op is SET_FLAG:
            core.flags[flag] += 1
            if flag in core.awaited:
                heappush(self._ready, core.awaited.pop(flag))
        elif instr.op is WAIT_FLAG:
            if not core.flags[flag]:
                core.awaited[flag] = event
                return False
            core.flags[flag] -= 1
        elif instr.op is SYNCALL:
            return self._passes_barrier(instr.core, event)
        elif instr.op in SIGNALLING:
            return self._passes_signals(instr, event, core)
        return True

    def _passes_signals(self, instr: Instr, event: int, core: _Core) -> bool:
        if missing := next((signal for signal in self.signals[event].awaits if signal not in self._raised), None):
            self._listeners[missing].append(event)
            core.listening.add(event)
            return False
        self._raised.update(self.signals[event].raises)
        for signal in self.signals[event].raises:
            for listener in self._listeners.pop(signal, ()):
                woken = self._cores[self._pending[listener].instr.core]
                woken.listening.remove(listener)
                for number in (listener, *woken.deferred):
                    heappush(self._ready, number)
                woken.deferred.clear()
        return True

    def _passes_barrier(self, core: int, event: int) -> bool:
        if event in self._released:
            self._released.remove(event)
            return True
        self._arrived[core] = event
        if len(self._arrived) == len(self._core_ids):
            self._released.update(self._arrived.values())
            for number in self._arrived.values():
                heappush(self._ready, number)
            self._arrived.clear()
        return False
