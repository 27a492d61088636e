"""Which earlier writes a read sees, byte for byte, at a cost that does not grow with their number."""

from collections import defaultdict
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
        if write[:4] != read[:4] or (write.memory.space == GLOBAL and may_overlap_itself(write)):
            return False
        return write[5:] == read[5:] or all(
            first <= inner and inner + count <= first + most
            for first, most, inner, count in zip(write.origin, write.valid, read.origin, read.valid, strict=True)
        )


class History:
    def __init__(self) -> None:
        self._memories: defaultdict[Memory, _Writes] = defaultdict(_Writes)

    def add(self, write: Write) -> None:
        if all(write.region.valid):
            self._memories[write.region.memory].add(write)

    def seen_by(self, read: Region) -> list[Write]:
        """The writes of which `read` still finds a byte, oldest first."""
        return self._memories[read.memory].seen_by(read) if all(read.valid) and read.memory in self._memories else []


class _Writes:
    """Of one memory. Most reads find a recent write that holds them; the rest consult a map of each byte's writer."""

    def __init__(self) -> None:
        self._recent: dict[Region, tuple[Write, int]] = {}
        self._mapped: list[Write] = []
        self._writers = Cells()

    def add(self, write: Write) -> None:
        self._recent.pop(write.region, None)
        self._recent[write.region] = write, _end(write.region)
        if len(self._recent) > _MOST_RECENT:
            self._map(self._recent.pop(next(iter(self._recent)))[0])

    def seen_by(self, read: Region) -> list[Write]:
        end = _end(read)
        for write, write_end in reversed(self._recent.values()):
            if write.region.base < end and read.base < write_end:
                if write.holds(read):
                    return [write]
                for pending, _ in self._recent.values():
                    self._map(pending)
                self._recent.clear()
                break
        return [self._mapped[number - 1] for number in self._writers.distinct(read) if number] if self._mapped else []

    def _map(self, write: Write) -> None:
        self._mapped.append(write)
        self._writers.fill(write.region, len(self._mapped))


def _end(region: Region) -> int:
    return region.base + region.blocks()[1]
