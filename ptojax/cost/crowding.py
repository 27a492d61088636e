"""How long a byte of global memory takes while other pipes want the same bandwidth.

The L2 cache and main memory each serve one byte at a time. A pipe's byte waits for one of each other pipe that is
moving bytes just then, and the more of the launch's time a memory is in use, the more of them are. That depends on how
long the launch takes, which in turn depends on the wait, so the two are solved together.
"""

from typing import Any, NamedTuple

_NEWTON_STEPS = 12
_TINY = 1e-9


class Crowding(NamedTuple):
    services: tuple[Any, Any]
    """The cycles for which the average byte holds the cache, and main memory."""
    total: float
    """The bytes of the whole launch."""
    crowd: float
    stagger: float
    xp: Any
    """NumPy, or JAX's."""

    def pipes_moving(self, cycles: Any) -> list[Any]:
        """At each memory, in a launch of so many cycles. It is all of them if the memory is always in use."""
        return [1 + (self.crowd - 1) * use**self.stagger for use in self._uses(cycles)]

    def per_byte(self, cycles: Any) -> Any:
        return sum(service * pipes for service, pipes in zip(self.services, self.pipes_moving(cycles), strict=True))

    def slopes(self, cycles: Any) -> tuple[list[Any], Any]:
        """Those of `per_byte` against each of the services, and against `cycles`."""
        gains = [self.stagger * (pipes - 1) for pipes in self.pipes_moving(cycles)]
        relief = sum(service * gain for service, gain in zip(self.services, gains, strict=True))
        direct = [pipes + gain for pipes, gain in zip(self.pipes_moving(cycles), gains, strict=True)]
        return direct, -relief / self.xp.maximum(cycles, _TINY)

    def least_cycles(self) -> Any:
        return self.total * self.xp.maximum(*self.services)

    def cycles_of(self, rest: Any, moved: Any) -> Any:
        """The length of a launch whose longest path moves so many bytes, and takes `rest` besides their waits."""
        least = self.least_cycles()
        cycles = self.xp.maximum(rest + moved * sum(self.services), least)
        for _ in range(_NEWTON_STEPS if self.stagger else 1):
            step = (rest + moved * self.per_byte(cycles) - cycles) / (1 - moved * self.slopes(cycles)[1])
            cycles = self.xp.maximum(cycles + step, least)
        return cycles

    def _uses(self, cycles: Any) -> list[Any]:
        return [self.xp.maximum(self.total * x / self.xp.maximum(cycles, _TINY), _TINY) for x in self.services]
