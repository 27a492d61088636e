"""What surely finishes before what: vector clocks over the pipes of every core.

A time is a position in the trace. A clock says, for each pipe, up to which time its work is known to have finished.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import repeat
from typing import NamedTuple, TypeAlias

from ptojax.isa.record import Pipe
from ptojax.trace.edges import EdgeKind
from ptojax.trace.table import Row
from ptojax.trace.toolchain import toolchain_edges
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
    holds: list[tuple[int, Clock]] = field(default_factory=list)
    """The scalar pipe issues the others' work, so its waits hold them all: its clock from each event number on."""
    holds_seen: list[int] = field(default_factory=lambda: [0] * len(PIPES))


class HappensBefore:
    def __init__(self, trace: Trace, is_serial: bool) -> None:
        """If `is_serial`, the toolchain orders each core's work, which is then as if it had one pipe."""
        self._trace, self._is_serial = trace, is_serial
        self._cores: defaultdict[int, _Core] = defaultdict(_Core)
        self._epochs: list[Epoch] = []
        self._clocks: list[Clock] = []
        """What each instruction so far came after."""
        self._between_cores: dict[Hashable, Mapping[int, Times]] = {}
        """What a meeting, or some signals, make known. At a barrier, every core awaits the same."""

    def walk(self) -> Iterator[tuple[Epoch, Row, int]]:
        """Each instruction, with its offset. Until the next is taken, the other methods tell what it comes after."""
        instrs = self._trace.instrs
        added = repeat(()) if self._is_serial else toolchain_edges(self._trace, tiles_only=True)
        for (time, row, number, offset), edges, toolchains in zip(
            instrs.uses(), self._trace.edges.into(instrs), added, strict=False
        ):
            core, pipe = self._cores[number], _SCALAR if self._is_serial else _NUMBERS.get(row.pipe, _SCALAR)
            self._epochs.append(epoch := Epoch(time, number, pipe))
            if pipe != _SCALAR and core.holds_seen[pipe] < len(core.holds):
                # The trace may list this after a wait that stands later in the program.
                count = bisect(core.holds, instrs.events[time], key=lambda hold: hold[0])
                if count > core.holds_seen[pipe]:
                    core.holds_seen[pipe] = count
                    self._learn(epoch, core.holds[count - 1][1])
            if edges or toolchains:
                self._follow(epoch, edges, toolchains)
            yield epoch, row, offset
            core.latest[pipe] = time
            self._clocks.append(core.clocks[pipe])
            if row.op.effects and row.pipe is Pipe.ALL:  # it also ends before anything else starts
                self.assume_flag(pipe, epoch)

    def may_overtake(self, epoch: Epoch, earlier: Epoch) -> bool:
        """Whether the instruction at `epoch` can start before the one at `earlier` has finished."""
        own, others = self._cores[epoch.core].clocks[epoch.pipe]
        return earlier.time > (own if earlier.core == epoch.core else others.get(earlier.core, _NEVER))[earlier.pipe]

    def assume_flag(self, pipe: int, epoch: Epoch) -> None:
        """Go on as if a flag from `pipe`, or a barrier, stood just before `epoch`."""
        core = self._cores[epoch.core]
        own, others = core.clocks[pipe]
        self._learn(epoch, Clock(_with(own, pipe, core.latest[pipe]), others))

    def assume_event(self, earlier: Epoch, epoch: Epoch) -> None:
        """Go on as if `epoch` waited for an event that another core set just after `earlier`."""
        self._learn(epoch, Clock(others=self._sent(earlier.time)))

    def _follow(self, epoch: Epoch, edges: list[tuple[int, int]], toolchains: Sequence[int]) -> None:
        core, senders, within = self._cores[epoch.core], list[int](), [*toolchains]
        for earlier, kind in edges:
            if kind == EdgeKind.MEETING:
                if earlier == epoch.time:  # all cores have arrived, and none has gone further
                    self._between_cores[earlier] = {number: tuple(x.latest) for number, x in self._cores.items()}
                known = self._between_cores[earlier]
                core.clocks = [Clock(known.get(epoch.core, _NEVER), known)] * len(PIPES)
                core.holds_seen = [len(core.holds)] * len(PIPES)
                return
            (senders if kind == EdgeKind.SIGNAL else within).append(earlier)
        if within and not self._is_serial:
            self._learn(epoch, reduce(Clock.joined, map(self._finished, within)))
        if key := tuple(senders):
            if key not in self._between_cores:
                self._between_cores[key] = reduce(_merged, map(self._sent, senders))
            known = self._between_cores[key]
            self._learn(epoch, Clock(known.get(epoch.core, _NEVER), known))

    def _finished(self, time: int) -> Clock:
        """What is known once the instruction at `time` has finished."""
        own, others = self._clocks[time]
        return Clock(_with(own, self._epochs[time].pipe, time), others)

    def _sent(self, time: int) -> Mapping[int, Times]:
        """The same, as another core sees it."""
        own, others = self._finished(time)
        return {**others, self._epochs[time].core: own}

    def _learn(self, epoch: Epoch, clock: Clock) -> None:
        core = self._cores[epoch.core]
        core.clocks[epoch.pipe] = clock = core.clocks[epoch.pipe].joined(clock)
        if epoch.pipe == _SCALAR and not self._is_serial:
            core.holds.append((self._trace.instrs.events[epoch.time], clock))
