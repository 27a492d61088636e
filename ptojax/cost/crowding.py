"""How long a byte of global memory waits while other pipes want the same bandwidth.

The L2 cache and main memory each serve one byte at a time. A pipe's byte waits for one of each other pipe that is
moving bytes just then, and the more of the launch's time a memory is in use, the more of them are. That depends on how
long the launch takes, which in turn depends on the waits, so the two are solved together.
"""

from typing import Any, NamedTuple

_NEWTON_STEPS = 12
_TINY = 1e-9


class Crowding(NamedTuple):
    """The first axis of every array has the cache, and then main memory. Further axes are a batch of chips."""

    services: Any
    """The cycles for which a byte holds each."""
    totals: Any
    """The bytes that the whole launch asks of each."""
    crowds: Any
    """Those, as a multiple of the busiest pipe's. So many pipes are moving bytes if a memory is always in use."""
    stagger: float
    """The share of those that are moving is the memory's use to this power."""
    xp: Any
    """NumPy, or JAX's."""

    def waits(self, cycles: Any) -> Any:
        """Of a byte, in a launch of so many cycles."""
        return self.services * (1 + self._others(cycles))

    def slopes(self, cycles: Any) -> tuple[Any, Any]:
        """Those of `waits` against the services, and against `cycles`."""
        others = self._others(cycles)
        by_cycles = -self.services * self.stagger * others / self.xp.maximum(cycles, _TINY)
        return 1 + (1 + self.stagger) * others, by_cycles

    def least_cycles(self) -> Any:
        return (self.totals * self.services).max(axis=0)

    def cycles_of(self, rest: Any, moved: Any) -> Any:
        """The length of a launch whose longest path moves so many bytes, and takes `rest` besides their waits."""
        least = self.least_cycles()
        cycles = self.xp.maximum(rest + (moved * self.services).sum(axis=0), least)
        for _ in range(_NEWTON_STEPS):
            excess = rest + (moved * self.waits(cycles)).sum(axis=0) - cycles
            cycles = self.xp.maximum(cycles + excess / (1 - (moved * self.slopes(cycles)[1]).sum(axis=0)), least)
        return cycles

    def _others(self, cycles: Any) -> Any:
        use = self.totals * self.services / self.xp.maximum(cycles, _TINY)
        return (self.crowds - 1) * self.xp.maximum(use, _TINY) ** self.stagger
