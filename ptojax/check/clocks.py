"""Vector clocks over the pipes of every core.

A time is a position in the trace. A clock says, for each pipe, up to which time its work is known to have finished.
Cores signal within their block, or meet in crowds. So a clock holds only a few cores of its own, and shares the rest
with all that were at the same meetings. That keeps the cost of a join from growing with the number of cores.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ptojax.isa.record import Pipe

PIPES = tuple(pipe for pipe in Pipe if pipe is not Pipe.ALL)
Times: TypeAlias = tuple[int, ...]
ByCore: TypeAlias = Mapping[int, Times]
NEVER: Times = (-1,) * len(PIPES)


class Epoch(NamedTuple):
    """When and where an instruction ran."""

    time: int
    core: int
    pipe: int
    """A position in `PIPES`."""


@dataclass(frozen=True, eq=False)
class Crowd:
    """What many cores have learnt together."""

    times: ByCore
    _joins: dict["Crowd", "Crowd"] = field(default_factory=dict)

    def covers(self, earlier: Epoch) -> bool:
        return earlier.time <= self.times.get(earlier.core, NEVER)[earlier.pipe]

    def joined(self, other: "Crowd") -> "Crowd":
        if self is other or not other.times:
            return self
        if not self.times:
            return other
        if other not in self._joins:
            both = _merged(self.times, other.times)
            self._joins[other] = other if both is other.times else self if both is self.times else Crowd(both)
        return self._joins[other]


NOBODY = Crowd({})


class Clock(NamedTuple):
    own: Times = NEVER
    others: ByCore = NOBODY.times
    crowd: Crowd = NOBODY

    def joined(self, other: "Clock") -> "Clock":
        """With another of the same core."""
        if self.others is other.others and self.crowd is other.crowd:
            return Clock(_latest(self.own, other.own), self.others, self.crowd)
        return Clock(_latest(self.own, other.own), _merged(self.others, other.others), self.crowd.joined(other.crowd))

    def after(self, pipe: int, time: int) -> "Clock":
        own = self.own
        return Clock((*own[:pipe], time, *own[pipe + 1 :]), self.others, self.crowd)

    def of(self, core: int) -> Times:
        """For another core than its own."""
        return _latest(self.others.get(core, NEVER), self.crowd.times.get(core, NEVER))

    def sent(self, sender: int, receiver: int) -> "Clock":
        return Clock(
            self.own if sender == receiver else self.of(receiver), {**self.others, sender: self.own}, self.crowd
        )


def gathered(clocks: Iterable[tuple[int, Clock]]) -> Crowd:
    """All that some cores know, each by its clock."""
    parts: list[ByCore] = []
    crowds: dict[Crowd, None] = {}
    for core, clock in clocks:
        parts += {core: clock.own}, clock.others
        crowds[clock.crowd] = None
    times: dict[int, Times] = {}
    for part in (*parts, *(crowd.times for crowd in crowds)):
        for core, known in part.items():
            times[core] = _latest(known, times.get(core, NEVER))
    return Crowd(times)


def _latest(a: Times, b: Times) -> Times:
    return tuple(map(max, a, b))


def _merged(a: ByCore, b: ByCore) -> ByCore:
    if a is b or not b:
        return a
    both = {**a, **{core: _latest(times, a.get(core, NEVER)) for core, times in b.items() if a.get(core) != times}}
    return b if both == b else a if both == a else both
