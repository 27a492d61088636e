"""Which earlier writes a read sees, byte for byte."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.operands import Memory, Region, Scalar


class Write(NamedTuple):
    step: int
    result: int
    region: Region

    def holds(self, read: Region) -> bool:
        """Whether `read` is a corner of this write."""
        write = self.region
        same_grid = (write.start, write.dtype, write.pitch) == (read.start, read.dtype, read.pitch)
        return same_grid and write.valid[0] >= read.valid[0] and write.valid[1] >= read.valid[1]


class History:
    def __init__(self) -> None:
        self._writes: defaultdict[Memory, dict[Region, Write]] = defaultdict(dict)

    def add(self, step: int, regions: Iterable[Region]) -> None:
        for result, region in enumerate(regions):
            writes = self._writes[region.memory]
            writes.pop(region, None)  # so that a buffer that is used again and again keeps a short history
            writes[region] = Write(step, result, region)

    def seen_by(self, read: Region | Scalar) -> list[Write]:
        """The writes of which `read` still finds a byte, oldest first."""
        if isinstance(read, Scalar):
            return []
        seen: list[Write] = []
        start, end, unexplained = read.start, read.end, None
        for write in reversed(self._writes[read.memory].values()):
            if write.region.start >= end or write.region.end <= start:
                continue
            if unexplained is None:
                if write.holds(read):
                    return [write]
                unexplained = _touched(read)
            flags = unexplained[max(write.region.start - start, 0) : write.region.end - start]
            hits = flags & _touched(write.region)[max(start - write.region.start, 0) :][: len(flags)]
            if hits.any():
                flags ^= hits
                seen.append(write)
        return seen[::-1]


def _touched(region: Region) -> NDArray[np.bool_]:
    """A flag for each byte from the region's start to its end."""
    flags = np.zeros(region.end - region.start, bool)
    np.ndarray((region.valid[0], region.row_bytes), bool, flags, 0, (region.pitch, 1))[...] = True
    return flags
