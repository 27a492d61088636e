"""What surely finishes before what: a walk over a trace that keeps a clock for each pipe."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import repeat
from operator import itemgetter

from ptojax.check.clocks import NEVER, PIPES, Clock, Crowd, Epoch, Times, gathered
from ptojax.isa.stages import Flag, Pipe, Stage, Work
from ptojax.isa.tile.queues import SIGNAL
from ptojax.trace.edges import EdgeKind
from ptojax.trace.table import Row
from ptojax.trace.toolchain import is_ordered_by_hand, toolchain_edges
from ptojax.trace.trace import Trace

_NUMBERS: dict[Pipe, int] = {pipe: number for number, pipe in enumerate(PIPES)}
_SCALAR = _NUMBERS[Pipe.S]
_AT_FIRST = Clock()


@dataclass
class _Core:
    clocks: list[Clock] = field(default_factory=lambda: [_AT_FIRST] * len(PIPES))
    """What each pipe's next instruction comes after."""
    latest: list[int] = field(default_factory=lambda: list(NEVER))
    holds: list[tuple[int, Clock]] = field(default_factory=list)
    """The scalar pipe issues the others' work, so its waits hold them all: its clock from each event number on."""
    holds_seen: list[int] = field(default_factory=lambda: [0] * len(PIPES))


class HappensBefore:
    def __init__(self, trace: Trace, is_serial: bool, shown: Mapping[int, Times], is_wary: bool) -> None:
        """If `is_serial`, the toolchain orders each core's work, which is then as if it had one pipe.

        `shown` has, by the time of a set that may change places with another, what its wait learns of that core.

        If `is_wary`, it leaves out the order on which a kernel should not rely: the toolchain's among placed tiles, and
        among all tiles of assembly that has flags; that of a queue's sender behind a spare slot; and that of the full
        barriers within an instruction, such as a print.
        """
        self._trace, self._events, self._is_serial = trace, trace.instrs.events, is_serial
        self._shown, self._is_wary = shown, is_wary
        self._cores: defaultdict[int, _Core] = defaultdict(_Core)
        self._epochs: list[Epoch] = []
        self._clocks: list[Clock] = []
        """What each instruction so far came after."""
        self._crowds: dict[int, Crowd] = {}
        """By the time of the first to learn it, what a meeting, or a signal among several cores, makes known."""

    def walk(self) -> Iterator[tuple[Epoch, Row, int, Work | None]]:
        """Each instruction with its offset or, if it has stages, each piece of its work.

        Until the next is taken, the other methods tell what it comes after.
        """
        instrs, is_serial = self._trace.instrs, self._is_serial
        trace = replace(self._trace, is_synchronised_by_toolchain=False) if self._is_wary else self._trace
        adds_none = is_serial or (self._is_wary and is_ordered_by_hand(self._trace))
        added = repeat(()) if adds_none else toolchain_edges(trace, tiles_only=True)
        for (time, row, number, offset), edges, toolchains in zip(
            instrs.uses(), self._trace.edges.into(instrs), added, strict=False
        ):
            core, pipe = self._cores[number], _SCALAR if is_serial else _NUMBERS.get(row.pipe, _SCALAR)
            self._epochs.append(epoch := Epoch(time, number, pipe))
            if core.holds_seen[pipe] < len(core.holds):
                self._catch_up(epoch)
            prints = row.pipe is Pipe.ALL and row.op.cost_class != "sync"
            if prints and self._is_wary:
                edges = [edge for edge in edges if edge[1] != EdgeKind.BARRIER]
            if awaited := (edges or toolchains) and self._awaited(epoch, row, edges, toolchains):
                self._learn(epoch, awaited)
            if row.stages and not is_serial:
                for part, work in self._through(epoch, row.stages, awaited or _AT_FIRST):
                    yield part, row, offset, work
                continue
            yield epoch, row, offset, None
            core.latest[pipe] = time
            self._clocks.append(core.clocks[pipe])
            if prints and row.op.effects and not self._is_wary:  # it also ends before anything else starts
                self.assume_flag(pipe, epoch)

    def may_overtake(self, epoch: Epoch, earlier: Epoch) -> bool:
        """Whether the instruction at `epoch` can start before the one at `earlier` has finished."""
        own, others, crowd = self._cores[epoch.core].clocks[epoch.pipe]
        if earlier.core == epoch.core:
            return earlier.time > own[earlier.pipe]
        return earlier.time > others.get(earlier.core, NEVER)[earlier.pipe] and not crowd.covers(earlier)

    def follows_issue_of(self, epoch: Epoch, earlier: Epoch) -> bool:
        """The converse, for what takes effect as it issues. All later work on its core shows that S has got past it."""
        if earlier.core == epoch.core and earlier.pipe in (epoch.pipe, _SCALAR):
            return True
        if earlier.pipe != _SCALAR:
            return not self.may_overtake(epoch, earlier)
        return max(self._cores[epoch.core].clocks[epoch.pipe].of(earlier.core)) >= earlier.time

    def finished(self, time: int) -> Clock:
        """What is known once the instruction at `time` has finished."""
        return self._clocks[time].after(self._epochs[time].pipe, time)

    def crowd_behind(self, epoch: Epoch) -> Crowd:
        return self._cores[epoch.core].clocks[epoch.pipe].crowd

    def assume_flag(self, pipe: int, epoch: Epoch) -> None:
        """Go on as if a flag from `pipe`, or a barrier, stood just before `epoch`."""
        core = self._cores[epoch.core]
        self._learn(epoch, core.clocks[pipe].after(pipe, core.latest[pipe]))

    def assume_event(self, earlier: Epoch, epoch: Epoch) -> None:
        """Go on as if `epoch` waited for an event that another core set just after `earlier`.

        What was only assumed of other blocks is not passed on, or a race of all cores would fill every clock.
        """
        (own, others, crowd), ids = self.finished(earlier.time), self._trace.core_ids
        near = {core: times for core, times in others.items() if ids[core].block == ids[earlier.core].block}
        self._learn(epoch, Clock(own, near, crowd).sent(earlier.core, epoch.core))

    def _catch_up(self, epoch: Epoch) -> None:
        """With the waits of the scalar pipe. The trace may list `epoch` after one that stands later in the program."""
        core = self._cores[epoch.core]
        count = bisect(core.holds, self._events[epoch.time], key=itemgetter(0))
        if count > core.holds_seen[epoch.pipe]:
            core.holds_seen[epoch.pipe] = count
            self._learn(epoch, core.holds[count - 1][1])

    def _awaited(self, epoch: Epoch, row: Row, edges: list[tuple[int, int]], toolchains: Sequence[int]) -> Clock | None:
        senders, within, clocks = list[int](), [*toolchains], list[Clock]()
        for earlier, kind in edges:
            if kind == EdgeKind.MEETING:
                self._leave_meeting(epoch, earlier)
                return None
            if kind == EdgeKind.SHARED:
                clocks.append(self._among(earlier, epoch))
            else:
                (senders if kind == EdgeKind.SIGNAL else within).append(earlier)
        if senders and row.op is SIGNAL and row.operands.among > 1:
            self._crowds[epoch.time] = gathered((self._epochs[time].core, self._signalled(time)) for time in senders)
            clocks.append(self._among(epoch.time, epoch))
        elif senders and not (self._is_wary and row.op is SIGNAL and row.operands.is_optional):
            clocks += (self._signalled(time).sent(self._epochs[time].core, epoch.core) for time in senders)
        if not self._is_serial:
            clocks += map(self.finished, within)
        return reduce(Clock.joined, clocks) if clocks else None

    def _leave_meeting(self, epoch: Epoch, first: int) -> None:
        if first == epoch.time:  # all cores have arrived, and none has gone further
            self._crowds[first] = Crowd({number: tuple(core.latest) for number, core in self._cores.items()})
        core = self._cores[epoch.core]
        core.clocks = [self._among(first, epoch)] * len(PIPES)
        core.holds_seen = [len(core.holds)] * len(PIPES)

    def _among(self, first: int, epoch: Epoch) -> Clock:
        crowd = self._crowds[first]
        return Clock(crowd.times.get(epoch.core, NEVER), crowd=crowd)

    def _through(self, epoch: Epoch, stages: Sequence[Stage], awaited: Clock) -> Iterator[tuple[Epoch, Work]]:
        """All of its work comes after what the instruction awaits, and whatever awaits it comes after all of that."""
        core, done = self._cores[epoch.core], _AT_FIRST
        for stage in stages:
            pipe = stage.dst_pipe if isinstance(stage, Flag) else stage.pipe
            part = epoch._replace(pipe=_NUMBERS.get(pipe, _SCALAR))
            if isinstance(stage, Flag):
                self._catch_up(source := epoch._replace(pipe=_NUMBERS[stage.src_pipe]))
                self.assume_flag(source.pipe, part)
            elif pipe is Pipe.ALL:
                for other in () if self._is_wary else range(len(PIPES)):
                    self.assume_flag(other, part)
            else:
                self._catch_up(part)
                self._learn(part, awaited)
                yield part, stage
                core.latest[part.pipe] = epoch.time
                done = done.joined(core.clocks[part.pipe].after(part.pipe, epoch.time))
        self._clocks.append(done)

    def _signalled(self, time: int) -> Clock:
        clock = self.finished(time)
        return clock._replace(own=self._shown[time]) if time in self._shown else clock

    def _learn(self, epoch: Epoch, clock: Clock) -> None:
        core = self._cores[epoch.core]
        core.clocks[epoch.pipe] = clock = core.clocks[epoch.pipe].joined(clock)
        if epoch.pipe == _SCALAR and not self._is_serial:
            event = self._events[epoch.time]
            core.holds.append((max(event, core.holds[-1][0]) if core.holds else event, clock))
            core.holds_seen[_SCALAR] = len(core.holds)
