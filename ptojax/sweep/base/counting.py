"""Compares a chunk's results with the reference's, and counts what differs."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.regions import Pair
from ptojax.numerics.dtypes import find_dtype
from ptojax.sweep.base.arrays import Arrays, Shape
from ptojax.sweep.base.compare import BINS, NAN, SAME_BITS, SIZES, STRAY, Comparison, bits_of, ulps_apart
from ptojax.sweep.base.lane_maps import LaneMap
from ptojax.sweep.base.tally import MOST_LISTED, Failures, Tally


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
    cases: range,
    comparison: Comparison,
    expected: Arrays,
    results: Sequence[Arrays],
    valid: Mapping[str, Shape],
    variant: int = 0,
) -> Tally:
    """Each array has a row for each of `cases`, and may have spare rows after those."""
    tally, failed = Tally(), np.zeros(len(cases), bool)
    for name, whole in expected.items():
        want, gots, shape = whole[: len(cases)], [result[name][: len(cases)] for result in results], whole.shape[1:]
        lanes, bins, fail = differences(comparison, want, gots, valid.get(name, ()))
        tally += _compared(name, want.dtype, shape, valid.get(name, shape), len(cases), bins, fail)
        if fail.any():
            lanes, bins = lanes[fail], bins[fail]
            failed[lanes // prod(shape)] = True
            failures = {(variant, name, size): x for size, x in _by_size(cases, want, gots, lanes, bins)}
            maps = _maps(name, shape, valid.get(name, shape), lanes % prod(shape), bins == STRAY)
            tally += Tally(mismatches=len(lanes), failures=failures, **maps)
    listed = tuple(cases[row] for row in np.flatnonzero(failed)[:MOST_LISTED].tolist())
    return tally + Tally(len(cases), failed_cases=int(failed.sum()), failing_cases=listed)


def all_same(cases: int, outputs: Mapping[str, tuple[np.dtype[Any], Shape]]) -> Tally:
    """What `count` would give for cases without any difference. `outputs` has the type and the shape of each."""
    none = np.zeros(0, np.int64), np.zeros(0, bool)
    return sum((_compared(name, dtype, x, x, cases, *none) for name, (dtype, x) in outputs.items()), Tally(cases))


def _compared(
    name: str, dtype: np.dtype[Any], shape: Shape, valid: Shape, cases: int, bins: NDArray[Any], fail: NDArray[Any]
) -> Tally:
    histogram, elements = np.stack([np.bincount(x, minlength=BINS) for x in (bins, bins[fail])]), cases * prod(valid)
    histogram[0, SAME_BITS] = elements - histogram[0, :STRAY].sum()
    extents = {(name, *_as_matrix(valid), *_as_matrix(shape)): cases}
    return Tally(elements=elements, histograms={f"{name}, {find_dtype(dtype)}": histogram}, extents=extents)


def _by_size(
    cases: range, want: NDArray[Any], results: Sequence[NDArray[Any]], lanes: NDArray[Any], bins: NDArray[Any]
) -> Iterator[tuple[int, Failures]]:
    for number, size in enumerate(SIZES):
        if not (is_in := (size.bins.start <= bins) & (bins < size.bins.stop)).any():
            continue
        rows, furthest = lanes[is_in] // want[0].size, bins[is_in].max()
        ulps, worst = 0, rows[0]
        if furthest < NAN:
            far = lanes[bins == furthest]
            apart = np.max([ulps_apart(got.reshape(-1)[far], want.reshape(-1)[far]) for got in results], 0)
            ulps, worst = int(apart.max()), far[apart.argmax()] // want[0].size
        yield number, Failures(1 + int(np.count_nonzero(np.diff(rows))), len(rows), cases[rows[0]], ulps, cases[worst])


def _maps(name: str, shape: Shape, valid: Shape, places: NDArray[Any], is_stray: NDArray[Any]) -> dict[str, Any]:
    maps = {}
    if is_stray.any():
        maps["stray_maps"] = {name: _map(shape, places[is_stray])}
    if len(inside := places[~is_stray]):
        if valid != shape:
            inside = np.asarray(np.ravel_multi_index(np.unravel_index(inside, shape), valid))
        maps |= {"maps": {name: _map(valid, inside)}, "far_maps": {name: _map(valid, prod(valid) - 1 - inside)}}
    return maps


def _map(shape: Shape, places: NDArray[Any]) -> LaneMap:
    extent = _as_matrix(shape)
    return LaneMap.of(extent, *np.divmod(places, extent[1]))


def _as_matrix(shape: Shape) -> Pair:
    return prod(shape[:-1]), prod(shape[-1:])
