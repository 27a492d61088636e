"""Which earlier writes a read sees, byte for byte, at a cost that does not grow with their number."""

from collections import defaultdict
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from ptojax.engine.graph.cells import Cells, may_overlap_itself
from ptojax.isa.regions import GLOBAL, Memory, Region

_MOST_RECENT = 16


class Write(NamedTuple):
    step: int
    result: int
    region: Region

    def holds(self, read: Region) -> bool:
        """Whether `read` is a rectangle of this write."""
        write = self.region
        if write.memory.space == GLOBAL and may_overlap_itself(write):
            return False
        return write == read or (
            write[:4] == read[:4]
            and all(
                first <= inner and inner + count <= first + most
                for first, most, inner, count in zip(write.origin, write.valid, read.origin, read.valid, strict=True)
            )
        )


class History:
    def __init__(self) -> None:
        self._memories: defaultdict[Memory, _Writes] = defaultdict(_Writes)
        self._spots: dict[Region, _Spot] = {}

    def add(self, write: Write) -> None:
        if all(write.region.valid):
            spot = self._spots.get(write.region) or self._new_spot(write.region)
            spot.memory.add(spot, write)

    def seen_by(self, read: Region) -> tuple[Write, ...]:
        """The writes of which `read` still finds a byte, oldest first."""
        if not all(read.valid) or read.memory not in self._memories:
            return ()
        spot = self._spots.get(read) or self._new_spot(read)
        return spot.memory.seen_by(spot, read)

    def _new_spot(self, region: Region) -> "_Spot":
        start, end = region.start, region.base + region.blocks()[1]
        is_solid = end - start == prod(region.valid) * region.dtype.size and not may_overlap_itself(region)
        spot = _Spot(self._memories[region.memory], start if is_solid else region.base, end, is_solid)
        return self._spots.setdefault(region, spot)


@dataclass(eq=False, slots=True)
class _Spot:
    """What is worked out once for a region, which a loop uses again and again."""

    memory: "_Writes"
    start: int
    end: int
    is_solid: bool
    """Whether it has every byte from its start to its end."""

    def covers(self, other: "_Spot") -> bool:
        return other is self or (self.is_solid and self.start <= other.start and other.end <= self.end)


class _Writes:
    """Of one memory. Most reads lie within a recent write; the rest consult a map of each byte's writer."""

    def __init__(self) -> None:
        self._recent: dict[_Spot, Write] = {}
        self._mapped: list[Write] = []
        self._writers = Cells()

    def add(self, spot: _Spot, write: Write) -> None:
        self._recent.pop(spot, None)
        self._recent[spot] = write
        if len(self._recent) > _MOST_RECENT:
            self._map(self._recent.pop(next(iter(self._recent))))

    def seen_by(self, spot: _Spot, read: Region) -> tuple[Write, ...]:
        for other, write in reversed(self._recent.items()):
            if other.start < spot.end and spot.start < other.end:
                if other.covers(spot) or write.holds(read):
                    return (write,)
                for pending in self._recent.values():
                    self._map(pending)
                self._recent.clear()
                break
        return tuple(self._mapped[x - 1] for x in self._writers.distinct(read) if x) if self._mapped else ()

    def _map(self, write: Write) -> None:
        self._mapped.append(write)
        self._writers.fill(write.region, len(self._mapped))
