"""Which earlier writes a read sees, byte for byte."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ptojax.isa.operands import Scalar
from ptojax.isa.regions import Memory, Region


class Write(NamedTuple):
    step: int
    result: int
    region: Region

    def holds(self, read: Region) -> bool:
        """Whether `read` is a rectangle of this write."""
        write = self.region
        return write[:4] == read[:4] and all(
            first <= inner and inner + count <= first + most
            for first, most, inner, count in zip(write.origin, write.valid, read.origin, read.valid, strict=True)
        )


class History:
    def __init__(self) -> None:
        self._writes: defaultdict[Memory, dict[Region, Write]] = defaultdict(dict)

    def add(self, step: int, regions: Iterable[Region]) -> None:
        for result, region in enumerate(regions):
            if not all(region.valid):
                continue
            writes = self._writes[region.memory]
            writes.pop(region, None)  # so that a buffer that is used again and again keeps a short history
            writes[region] = Write(step, result, region)

    def seen_by(self, read: Region | Scalar) -> list[Write]:
        """The writes of which `read` still finds a byte, oldest first."""
        if isinstance(read, Scalar) or not all(read.valid):
            return []
        seen: list[Write] = []
        start, end, unexplained = read.start, read.end, None
        for write in reversed(self._writes[read.memory].values()):
            if write.region.start >= end or write.region.end <= start:
                continue
            if unexplained is None:
                if write.holds(read):
                    return [write]
                unexplained = read.touched()
            flags = unexplained[max(write.region.start - start, 0) : write.region.end - start]
            hits = flags & write.region.touched()[max(start - write.region.start, 0) :][: len(flags)]
            if hits.any():
                flags ^= hits
                seen.append(write)
        return seen[::-1]
