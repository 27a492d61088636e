"""What surely finishes before what: vector clocks over the pipes of every core.

A time is a position in the trace. A clock says, for each pipe, up to which time its work is known to have finished.
"""

from bisect import bisect
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from math import inf
from typing import NamedTuple, TypeAlias

from ptojax.isa.record import Pipe
from ptojax.isa.tile.queues import SIGNALLING
from ptojax.isa.tile.sync import GET_BUF, PIPE_BARRIER, RLS_BUF, SET_FLAG, SYNCALL, TSYNC, WAIT_FLAG
from ptojax.trace.instr import Instr
from ptojax.trace.trace import Trace

PIPES = tuple(pipe for pipe in Pipe if pipe is not Pipe.ALL)
_NUMBERS: dict[Pipe, int] = {pipe: number for number, pipe in enumerate(PIPES)}
_SCALAR = _NUMBERS[Pipe.S]
Times: TypeAlias = tuple[int, ...]
_NEVER: Times = (-1,) * len(PIPES)


class Epoch(NamedTuple):
    """When and where an instruction ran."""

    time: int
    core: int
    pipe: int
    """A position in `PIPES`."""


class Clock(NamedTuple):
    own: Times = _NEVER
    others: Mapping[int, Times] = {}
    """By core. It changes only where cores meet, so most joins need not look inside."""

    def joined(self, other: "Clock") -> "Clock":
        return Clock(_latest(self.own, other.own), _merged(self.others, other.others))


def _latest(a: Times, b: Times) -> Times:
    return tuple(map(max, a, b))


def _with(times: Times, pipe: int, time: int) -> Times:
    return (*times[:pipe], time, *times[pipe + 1 :])


def _merged(a: Mapping[int, Times], b: Mapping[int, Times]) -> Mapping[int, Times]:
    if a is b or not b:
        return a
    both = {**a, **{core: _latest(times, a.get(core, _NEVER)) for core, times in b.items() if a.get(core) != times}}
    return b if both == b else a if both == a else both


@dataclass
class _Core:
    clocks: list[Clock] = field(default_factory=lambda: [Clock()] * len(PIPES))
    """What each pipe's next instruction comes after."""
    latest: list[int] = field(default_factory=lambda: list(_NEVER))
    holds: list[tuple[float, Clock]] = field(default_factory=list)
    """The scalar pipe issues the others' work, so its waits hold them all: its clock from each event number on."""
    holds_seen: list[int] = field(default_factory=lambda: [0] * len(PIPES))

    def finished(self, pipe: int) -> Clock:
        """What is known once `pipe` has finished all that it has been given."""
        own, others = self.clocks[pipe]
        return Clock(_with(own, pipe, self.latest[pipe]), others)


class HappensBefore:
    """Takes a trace's instructions in turn: `start` one, ask what it comes after, then `finish` it."""

    def __init__(self, trace: Trace, is_serial: bool) -> None:
        """If `is_serial`, the toolchain orders each core's work, which is then as if it had one pipe."""
        self._is_serial, self._counted = is_serial, trace.signals
        self._cores: defaultdict[int, _Core] = defaultdict(_Core)
        self._clocks: list[Clock] = []
        """What each instruction so far came after."""
        self._awaited = {event for instr in trace.instrs for event in instr.waits}
        self._left: dict[Hashable, Clock] = {}
        """What events, mutexes and unplaced tiles hand to whoever comes next."""
        self._holders: dict[Hashable, int] = {}
        self._flags: defaultdict[Hashable, deque[Clock]] = defaultdict(deque)
        self._signals: dict[Hashable, Mapping[int, Times]] = {}
        self._meetings: list[Mapping[int, Times]] = []
        self._met: Counter[int] = Counter()

    def start(self, instr: Instr, time: int) -> Epoch:
        core, op, o = self._cores[instr.core], instr.op, instr.operands
        pipe = Pipe.S if self._is_serial else instr.pipe
        epoch = Epoch(time, instr.core, _NUMBERS.get(pipe, _SCALAR))
        if pipe is Pipe.ALL:
            others = reduce(_merged, (clock.others for clock in core.clocks))
            self._learn(epoch, Clock(tuple(core.latest), others), instr)
        elif epoch.pipe != _SCALAR and core.holds_seen[epoch.pipe] < len(core.holds):
            # The trace may list this after a wait that stands later in the program.
            count = bisect(core.holds, inf if instr.event is None else instr.event, key=lambda hold: hold[0])
            if count > core.holds_seen[epoch.pipe]:
                core.holds_seen[epoch.pipe] = count
                self._learn(epoch, core.holds[count - 1][1], instr)
        for event in instr.waits:
            self.take(event, epoch, instr)
        if op.cost_class != "sync" and op not in SIGNALLING:
            return epoch
        if op is WAIT_FLAG and (raised := self._flags[instr.core, o]):
            self._learn(epoch, raised.popleft(), instr)
        elif op is PIPE_BARRIER or (op is TSYNC and o.pipe):
            self._learn(epoch, core.finished(epoch.pipe), instr)
        elif op is GET_BUF:
            self.take(mutex := (instr.core, o.mutex_id), epoch, instr)
            if (holder := self._holders.get(mutex)) is not None:  # its release, if any, can only come later still
                self.assume_flag(holder, epoch, instr)
            self._holders[mutex] = epoch.pipe
        elif op is SYNCALL:
            known = self._meeting(instr.core)
            core.clocks, core.holds_seen = (
                [Clock(known.get(instr.core, _NEVER), known)] * len(PIPES),
                [len(core.holds)] * len(PIPES),
            )
        elif op in SIGNALLING and (o := self._counted[instr.event]).awaits:
            if o.awaits not in self._signals:  # at a barrier, every core awaits the same
                self._signals[o.awaits] = reduce(_merged, (self._signals.get(x, {}) for x in o.awaits))
            known = self._signals[o.awaits]
            self._learn(epoch, Clock(known.get(instr.core, _NEVER), known), instr)
        return epoch

    def finish(self, instr: Instr, epoch: Epoch) -> None:
        core, op, o = self._cores[instr.core], instr.op, instr.operands
        core.latest[epoch.pipe] = epoch.time
        self._clocks.append(core.clocks[epoch.pipe])
        if op.effects and instr.pipe is Pipe.ALL:  # it also ends before anything else starts
            self.assume_flag(epoch.pipe, epoch, instr)
        if instr.event in self._awaited:
            self.leave(instr.event, epoch)
        if op is SET_FLAG:
            self._flags[instr.core, o].append(core.finished(epoch.pipe))
        elif op is RLS_BUF:
            self.leave(mutex := (instr.core, o.mutex_id), epoch)
            self._holders.pop(mutex, None)
        elif op in SIGNALLING and (o := self._counted[instr.event]).raises:
            own, others = core.finished(epoch.pipe)
            known = {**others, instr.core: own}
            self._signals |= dict.fromkeys(o.raises, known)

    def leave(self, key: Hashable, epoch: Epoch) -> None:
        """Whoever takes `key` comes after the instruction at `epoch`, and after all that left it before."""
        clock = self._cores[epoch.core].finished(epoch.pipe)
        self._left[key] = clock.joined(self._left[key]) if key in self._left else clock

    def take(self, key: Hashable, epoch: Epoch, instr: Instr) -> None:
        if clock := self._left.get(key):
            self._learn(epoch, clock, instr)

    def may_overtake(self, epoch: Epoch, earlier: Epoch) -> bool:
        """Whether the instruction at `epoch` can start before the one at `earlier` has finished."""
        own, others = self._cores[epoch.core].clocks[epoch.pipe]
        return earlier.time > (own if earlier.core == epoch.core else others.get(earlier.core, _NEVER))[earlier.pipe]

    def assume_flag(self, pipe: int, epoch: Epoch, instr: Instr) -> None:
        """Go on as if a flag from `pipe`, or a barrier, stood just before `instr`."""
        self._learn(epoch, self._cores[epoch.core].finished(pipe), instr)

    def assume_event(self, earlier: Epoch, epoch: Epoch, instr: Instr) -> None:
        """Go on as if `instr` waited for an event that another core set just after `earlier`."""
        own, others = self._clocks[earlier.time]
        known = {**others, earlier.core: _with(own, earlier.pipe, earlier.time)}
        self._learn(epoch, Clock(others=known), instr)

    def _learn(self, epoch: Epoch, clock: Clock, instr: Instr) -> None:
        core = self._cores[epoch.core]
        core.clocks[epoch.pipe] = clock = core.clocks[epoch.pipe].joined(clock)
        if epoch.pipe == _SCALAR and not self._is_serial:
            previous = core.holds[-1][0] if core.holds else -1
            core.holds.append((previous if instr.event is None else instr.event, clock))

    def _meeting(self, core: int) -> Mapping[int, Times]:
        """When the first core leaves a SYNCALL, all have reached theirs and none has gone further."""
        self._met[core] += 1
        if self._met[core] > len(self._meetings):
            self._meetings.append({number: tuple(state.latest) for number, state in self._cores.items()})
        return self._meetings[self._met[core] - 1]
