"""What a sweep has found so far. Tallies add up to the same whatever the order, and however the cases were cut."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from hashlib import blake2b
from math import prod
from operator import add
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.regions import Pair, ceil_div
from ptojax.numerics.dtypes import find_dtype
from ptojax.sweep.base.arrays import Arrays, Shape
from ptojax.sweep.base.compare import BINS, SAME_BITS, STRAY, Comparison, bits_of

Key = TypeVar("Key")
Count = TypeVar("Count")
_MAP_BITS = 6


class LaneMap(NamedTuple):
    """Failures by their place in an output, seen as a matrix, on a grid of at most 64x64 cells."""

    extent: Pair
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, extent: Pair, rows: NDArray[Any], columns: NDArray[Any], weights: Any = 1) -> "LaneMap":
        height, width = _cell(extent)
        counts = np.zeros((ceil_div(extent[0], height), ceil_div(extent[1], width)), np.int64)
        np.add.at(counts.reshape(-1), rows // height * counts.shape[1] + columns // width, weights)
        return cls(extent, counts)

    @property
    def cell(self) -> Pair:
        return _cell(self.extent)

    def merged(self, other: "LaneMap") -> "LaneMap":
        extent = max(self.extent[0], other.extent[0]), max(self.extent[1], other.extent[1])
        return LaneMap(extent, self._spread_over(extent) + other._spread_over(extent))

    def _spread_over(self, extent: Pair) -> NDArray[np.int64]:
        rows, columns = np.nonzero(self.counts)
        return LaneMap.of(extent, rows * self.cell[0], columns * self.cell[1], self.counts[rows, columns]).counts


def _cell(extent: Pair) -> Pair:
    """Powers of two, so that a finer map fits a coarser one exactly."""
    height, width = (1 << max((size - 1).bit_length() - _MAP_BITS, 0) for size in extent)
    return height, width


@dataclass(frozen=True)
class Tally:
    cases: int = 0
    elements: int = 0
    mismatches: int = 0
    """Lanes on which any result fails."""
    failed_cases: int = 0
    first_bad_case: int | None = None
    histograms: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)
    """For each output and type: the lanes in each bin, and those of them that fail."""
    maps: Mapping[str, LaneMap] = field(default_factory=dict)
    by_setting: Mapping[tuple[str, str], NDArray[np.int64]] = field(default_factory=dict)
    """For each value of each axis: its cases, and those of them that fail."""
    digest: int = 0
    """The sum of each case's `digest_of`, if the job keeps one."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.cases + other.cases,
            self.elements + other.elements,
            self.mismatches + other.mismatches,
            self.failed_cases + other.failed_cases,
            min((x for x in (self.first_bad_case, other.first_bad_case) if x is not None), default=None),
            _merged(self.histograms, other.histograms, add),
            _merged(self.maps, other.maps, LaneMap.merged),
            _merged(self.by_setting, other.by_setting, add),
            (self.digest + other.digest) % 2**64,
        )

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "histograms": {label: counts.tolist() for label, counts in sorted(self.histograms.items())},
            "maps": {name: [list(x.extent), x.counts.tolist()] for name, x in sorted(self.maps.items())},
            "by_setting": sorted([*setting, *counts.tolist()] for setting, counts in self.by_setting.items()),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Tally":
        counts = {
            "histograms": {label: np.array(counts, np.int64) for label, counts in data["histograms"].items()},
            "maps": {name: LaneMap(tuple(size), np.array(x, np.int64)) for name, (size, x) in data["maps"].items()},
            "by_setting": {(axis, value): np.array(counts, np.int64) for axis, value, *counts in data["by_setting"]},
        }
        return cls(**{**data, **counts})


def _merged(a: Mapping[Key, Count], b: Mapping[Key, Count], join: Callable[[Count, Count], Count]) -> dict[Key, Count]:
    return {**a, **{key: join(a[key], count) if key in a else count for key, count in b.items()}}


def digest_of(cases: range, *groups: Arrays) -> int:
    """Of arrays that have a row for each case. It does not depend on how the cases are cut into chunks."""
    arrays = [(name.encode(), array) for group in groups for name, array in sorted(group.items())]
    total = 0
    for row, case in enumerate(cases):
        # A CRC is quick, and unlike a sum it sees changes that would cancel.
        checks = [crc32(array[row, ...].ravel().view(np.uint8).data, crc32(name)) for name, array in arrays]
        total += int.from_bytes(blake2b(repr((case, checks)).encode(), digest_size=8).digest())
    return total % 2**64


def corner(valid: Shape) -> Any:
    """The index of the first so many elements along the last axes."""
    return (..., *map(slice, valid))


class Differences(NamedTuple):
    """The lanes of one output, counted flat, on which some result has other bits than the reference."""

    lanes: NDArray[Any]
    bins: NDArray[Any]
    """That of the worst result."""
    fail: NDArray[np.bool_]


def differences(comparison: Comparison, want: NDArray[Any], results: Sequence[Any], valid: Shape = ()) -> Differences:
    """`valid` gives the valid corner of the last axes. Outside it, any difference is a stray write."""
    lanes = np.flatnonzero(reduce(np.logical_or, (bits_of(got) != bits_of(want) for got in results)))
    if not len(lanes):
        return Differences(lanes, lanes, np.zeros(0, bool))
    wanted = want.reshape(-1)[lanes]
    bins, fails = zip(*(comparison.judge(got.reshape(-1)[lanes], wanted) for got in results), strict=True)
    is_stray = np.zeros(len(lanes), bool)
    for index, size in zip(np.unravel_index(lanes, want.shape)[::-1] if valid else (), valid[::-1], strict=False):
        is_stray |= index >= size
    return Differences(lanes, np.where(is_stray, STRAY, np.max(bins, 0)), is_stray | np.any(fails, 0))


def count(
    cases: range, comparison: Comparison, expected: Arrays, results: Sequence[Arrays], valid: Mapping[str, Shape]
) -> Tally:
    """Each array has a row for each of `cases`, and may have spare rows after those."""
    histograms, maps, elements = {}, {}, 0
    failed = np.zeros(len(cases), bool)
    for name, want in expected.items():
        shape, gots = want.shape[1:], [result[name][: len(cases)] for result in results]
        lanes, bins, fail = differences(comparison, want[: len(cases)], gots, valid.get(name, ()))
        histogram = np.stack([np.bincount(x, minlength=BINS) for x in (bins, bins[fail])])
        inside = len(cases) * prod(valid.get(name, shape))
        histogram[0, SAME_BITS] = inside - histogram[0, :STRAY].sum()
        histograms[_label(name, want.dtype)], elements = histogram, elements + inside
        if fail.any():
            rows, places = np.divmod(lanes[fail], prod(shape))
            extent = prod(shape[:-1]), prod(shape[-1:])
            maps[name], failed[rows] = LaneMap.of(extent, *np.divmod(places, extent[1])), True
    mismatches = sum(int(histogram[1].sum()) for histogram in histograms.values())
    first = cases[int(failed.argmax())] if mismatches else None
    return Tally(len(cases), elements, mismatches, int(failed.sum()), first, histograms, maps)


def all_same(cases: int, outputs: Mapping[str, tuple[np.dtype[Any], int]]) -> Tally:
    """What `count` would give for cases without any difference. `outputs` has the type and the lanes of each."""
    histograms = {_label(name, dtype): np.zeros((2, BINS), np.int64) for name, (dtype, _) in outputs.items()}
    for histogram, (_, lanes) in zip(histograms.values(), outputs.values(), strict=True):
        histogram[0, SAME_BITS] = cases * lanes
    return Tally(cases, cases * sum(lanes for _, lanes in outputs.values()), histograms=histograms)


def _label(name: str, dtype: np.dtype[Any]) -> str:
    return f"{name}, {find_dtype(dtype)}"
