"""How long a kernel's own code may run, and how deep it may nest, whichever loops and calls it does that with."""

from dataclasses import dataclass
from typing import Literal

from ptojax.errors import PtoError

MAX_TRIPS = 30_000_000
"""In a launch, unless `max_instructions` is higher. A call is a trip, and so is an item of a comprehension."""
PATIENCE = 30
"""Trips that may never end are given the limit over this, so that they are refused in seconds."""
MAX_NESTING = 128
"""A level takes at most six of the thousand frames that Python allows."""
_ADVICE = "raise the limit with .on(max_instructions=...)"


@dataclass
class Trips:
    """Of all the cores of a launch."""

    most: int
    made: int = 0


class Budget:
    """One core's account."""

    def __init__(self, trips: Trips) -> None:
        self.idle = 0
        """Trips since the last instruction, or the last trip of a loop in the kernel's own body."""
        self._trips, self._patience = trips, trips.most // PATIENCE
        self._calls: dict[object, tuple[int, int]] = {}
        """For each function that is running, the nesting and the trips before it."""
        self._nesting = 0
        self._loops: list[tuple[int, int]] = []
        """For each open loop, the width and the trips before it."""
        self._width = 1
        """The product of their counts."""
        self._doubted: int | None = None
        """How many of them lie outside the outermost that may never end, if there is one."""
        self._doubtful_trips = 0

    def trip(self) -> Literal[True]:
        trips = self._trips
        trips.made += 1
        self.idle += 1
        if trips.made > trips.most:
            raise self._too_many()
        if self._doubted is not None:
            self._doubtful_trips += 1
            if self._doubtful_trips > self._patience:
                raise PtoError(f"a loop with no end in sight makes over {self._patience} trips and calls; {_ADVICE}")
        if self.idle > self._patience:
            raise PtoError(f"the kernel makes over {self._patience} trips and calls without an instruction; {_ADVICE}")
        return True

    def loop_trip(self) -> None:
        if len(self._calls) == 1:
            self.idle = 0
        self.trip()

    def loop(self, count: int | None, certain: int = 0) -> "Budget":
        """For `with`. A `while` has no `count`. `certain` is the trips that it is sure to make, in its whole nest."""
        width, before, most = self._width, self._trips.made, self._trips.most
        if certain > most or (certain and before + (count or 0) > most):
            raise self._too_many()
        if count is None or (not certain and width * count > most):
            self._doubt(len(self._loops))
        else:
            self._foresee(count)
            self._width *= count
        self._loops.append((width, before))
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._width, before = self._loops.pop()
        if self._doubted == len(self._loops):
            self._doubted = None
        self._foresee(self._trips.made - before)

    def enter(self, function: object, name: str, depth: int, height: int) -> None:
        """A call, `depth` levels into its caller, of a function that has `height` levels."""
        if function in self._calls:
            raise PtoError(f"{name} calls itself, which is not supported")
        self.trip()
        self._calls[function] = self._nesting, self._trips.made
        self.deepen(depth, height)

    def leave(self) -> None:
        _, (self._nesting, before) = self._calls.popitem()
        self._foresee(self._trips.made - before)

    def deepen(self, levels: int, room: int = 0) -> None:
        """Go `levels` deeper, where `room` more must fit."""
        self._nesting += levels
        if self._nesting + room > MAX_NESTING:
            raise PtoError(f"calls, statements and expressions nest over {MAX_NESTING} deep, the limit")

    def _foresee(self, trips: int) -> None:
        """Doubt all the open loops, if they would pass the limit by making `trips` on each of theirs."""
        if self._loops and self._width * trips > self._trips.most:
            self._doubt(0)

    def _doubt(self, outside: int) -> None:
        if self._doubted is None:
            self._doubted, self._doubtful_trips = outside, 0
        self._doubted = min(self._doubted, outside)

    def _too_many(self) -> PtoError:
        return PtoError(f"the launch makes over {self._trips.most} trips and calls; {_ADVICE}")
