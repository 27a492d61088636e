"""Where in an output the failures lie, and how often each place was compared."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.regions import Pair, ceil_div

_MAP_BITS = 6


class LaneMap(NamedTuple):
    """Counts by place in an output, seen as a matrix, on a grid of at most 64x64 cells."""

    extent: Pair
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, extent: Pair, rows: NDArray[Any], columns: NDArray[Any], weights: Any = 1) -> "LaneMap":
        height, width = _cell(extent)
        counts = np.zeros((ceil_div(extent[0], height), ceil_div(extent[1], width)), np.int64)
        np.add.at(counts.reshape(-1), rows // height * counts.shape[1] + columns // width, weights)
        return cls(extent, counts)

    @classmethod
    def covered_by(cls, cases: Mapping[Pair, int], extent: Pair | None = None) -> "LaneMap":
        """The lanes in each cell, over so many cases of each extent. By default the map is just large enough."""
        extents, weights = np.array(list(cases), np.int64), np.array(list(cases.values()), np.int64)
        extent = extent or (int(extents[:, 0].max()), int(extents[:, 1].max()))
        down, across = (
            (sizes[:, None] - np.arange(0, whole, step)).clip(0, step)
            for sizes, whole, step in zip(extents.T, extent, _cell(extent), strict=True)
        )
        return cls(extent, (down * weights[:, None]).T @ across)

    @property
    def cell(self) -> Pair:
        return _cell(self.extent)

    def merged(self, other: "LaneMap") -> "LaneMap":
        extent = max(self.extent[0], other.extent[0]), max(self.extent[1], other.extent[1])
        return LaneMap(extent, self.spread_over(extent) + other.spread_over(extent))

    def spread_over(self, extent: Pair) -> NDArray[np.int64]:
        """The counts on the grid of an extent that is no smaller."""
        if extent == self.extent:
            return self.counts
        rows, columns = np.nonzero(self.counts)
        return LaneMap.of(extent, rows * self.cell[0], columns * self.cell[1], self.counts[rows, columns]).counts


def _cell(extent: Pair) -> Pair:
    """Powers of two, so that a finer map fits a coarser one exactly."""
    height, width = (1 << max((size - 1).bit_length() - _MAP_BITS, 0) for size in extent)
    return height, width
