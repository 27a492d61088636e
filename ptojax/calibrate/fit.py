"""Fits one target's constants, and finds the fit's error on shapes that it has not seen.

Every estimate is the greatest of some sums of constants: an instruction's bounds or, as a kernel's time is convex in
the constants, its tangent planes. So the fit works on a small table of such sums, and adds a kernel's plane to it
whenever the table has fallen short.
"""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares  # type: ignore[import-untyped]

from ptojax.calibrate.samples import Sample
from ptojax.cost.chips import Chip, carried, peak_byte
from ptojax.cost.constants import GUESSES
from ptojax.cost.launch import KernelEstimate
from ptojax.cost.single import InstructionEstimate
from ptojax.isa.record import Pipe

Vector: TypeAlias = NDArray[np.float64]
PRIOR_SPREAD, GUESS_SPREAD = np.log(2), np.log(4)
"""How far a starting value may be off, as a factor's logarithm."""
INSTRUCTION_NOISE, KERNEL_NOISE, FILE_NOISE, BUSY_NOISE = 0.05, 0.07, 0.1, 0.2
"""The relative errors beyond which a measurement counts as an outlier, and pulls no harder."""
CORRELATION, FILE_CORRELATION = 0.1, 0.5
"""Between the errors of one series of kernels, or of one file, whose rows each count for less, the more there are."""
LEAST_RESOLUTION = 0.3
"""A constant is fitted if the measurements remove this share of its variance."""
_SOFTNESS = (32, 128, 512)
"""The greatest of several sums is first taken softly, so that a bound that starts too low can still find its rows."""
_MOST_PASSES = 4


class Calibration(NamedTuple):
    chip: Chip
    determined: int
    """How many constants the samples determine."""
    fitted: list[float]
    """What it says of each sample, in cycles."""
    held_out: list[float] | None
    """The same from fits that saw no sample of that shape. None if there is only one shape."""


def calibrate(samples: Sequence[Sample], start: Chip, fallback: Chip, folds: int) -> Calibration:
    """Each fit begins at `start`, which knows no measurement. What the samples leave open comes from `fallback`."""
    names, everything = list(start.constants), np.ones(len(samples), bool)
    starts, fallbacks = (np.array([chip.constants[name] for name in names]) for chip in (start, fallback))
    table = _Table(samples, start)
    is_free = table.determined(table.fit(starts, np.ones(len(names), bool), everything))
    begin = np.where(is_free, starts, fallbacks)

    values = np.array([float(f"{value:.4g}") for value in table.fit(begin, is_free, everything)])
    chip = fallback.replace(label="fitted", **{x: values[i] for i, x in enumerate(names) if is_free[i]})
    fitted = [table.cycles(sample, values) for sample in samples]
    fold_of = _folds(samples, folds)
    if len(set(fold_of)) < 2:
        return Calibration(chip, int(is_free.sum()), fitted, None)
    fits = {fold: table.fit(begin, is_free, fold_of != fold) for fold in sorted(set(fold_of))}
    held_out = [table.cycles(x, fits[fold]) for x, fold in zip(samples, fold_of, strict=True)]
    return Calibration(chip, int(is_free.sum()), fitted, held_out)


def _folds(samples: Sequence[Sample], count: int) -> NDArray[np.int_]:
    """Shapes are dealt out in order, so that neighbours fall in different folds and the rows' order has no effect.

    Each source file is a fold of its own, unless it is all that there is.
    """
    sources = {x.source for x in samples}
    keys = [x.source if x.source and len(sources) > 1 else x.shape for x in samples]
    shapes: list[Hashable] = sorted(set(keys) - sources, key=repr)
    fold = {shape: position % count for position, shape in enumerate(shapes)}
    fold |= {source: count + position for position, source in enumerate(sorted(filter(None, sources)))}
    return np.array([fold[key] for key in keys])


class _Table:
    """For each observation, the sums found so far. A sample observes its cycles, and those of some of its pipes."""

    def __init__(self, samples: Sequence[Sample], start: Chip) -> None:
        self._samples, self._names, self._start = samples, list(start.constants), start
        values = self._vector(start.constants)
        self._observed: list[tuple[int, Pipe | None]] = [
            (index, pipe) for index, sample in enumerate(samples) for pipe in (None, *sample.busy)
        ]
        self._measured = np.array([samples[i].cycles * (samples[i].busy[x] if x else 1) for i, x in self._observed])
        self._owners = np.array([index for index, _ in self._observed])
        self._sums: list[list[Vector]] = [[] for _ in self._observed]
        for sums, (index, _) in zip(self._sums, self._observed, strict=True):
            if isinstance(estimate := self.estimate(samples[index], values), InstructionEstimate):
                sums += map(self._vector, estimate._work.bounds)
        self._is_kernel = np.array([not sums for sums in self._sums])
        is_busy = [pipe is not None for _, pipe in self._observed]
        is_file = [samples[index].source is not None for index in self._owners]
        self._noise = np.where(is_busy, BUSY_NOISE, np.where(self._is_kernel, KERNEL_NOISE, INSTRUCTION_NOISE))
        self._noise[np.array(is_file) & ~np.array(is_busy)] = FILE_NOISE
        rows = Counter(series := [sample.source or sample.group for sample in samples])
        alike = [(FILE_CORRELATION if samples[i].source else CORRELATION) * (rows[series[i]] - 1) for i in self._owners]
        self._noise *= np.sqrt(1 + np.array(alike) * self._is_kernel)
        self._spreads = np.array([GUESS_SPREAD if name in GUESSES else PRIOR_SPREAD for name in self._names])
        self._extend(values, np.ones(len(samples), bool))

    def estimate(self, sample: Sample, values: Vector) -> InstructionEstimate | KernelEstimate:
        constants = dict(zip(self._names, (values * self._scales(sample)).tolist(), strict=True))
        return sample.estimate(dataclasses.replace(sample.chip, constants=constants))  # type: ignore[return-value]

    def cycles(self, sample: Sample, values: Vector) -> float:
        return float(self.estimate(sample, values).cycles + self._hosts(sample) @ values)

    def fit(self, begin: Vector, is_free: NDArray[np.bool_], is_seen: NDArray[np.bool_]) -> Vector:
        for _ in range(_MOST_PASSES):
            values = self._solve(begin, is_free, is_seen[self._owners])
            if not self._extend(values, is_seen):
                break
        return values

    def determined(self, values: Vector) -> NDArray[np.bool_]:
        """Where the samples determine only the sum of some constants, the one that counts most stands for them."""
        _, slopes = _logarithms(self._stacked(np.ones(len(self._sums), bool)), values, _SOFTNESS[-1])
        slopes *= self._spreads / self._noise[:, None]
        precision = slopes.T @ slopes + np.eye(len(values))

        def resolutions(chosen: NDArray[np.bool_]) -> Vector:
            """How much of each one's prior variance the samples remove, if only these vary."""
            found = np.zeros(len(values))
            found[chosen] = 1 - np.diag(np.linalg.inv(precision[np.ix_(chosen, chosen)]))
            return found

        is_free = resolutions(np.ones(len(values), bool)) >= LEAST_RESOLUTION
        while True:
            gains = [
                0 if is_free[i] else resolutions(is_free | (own > 0))[i] for i, own in enumerate(np.eye(len(values)))
            ]
            if max(gains) < LEAST_RESOLUTION:
                return is_free
            is_free[np.argmax(gains)] = True

    def _solve(self, begin: Vector, is_free: NDArray[np.bool_], is_seen: NDArray[np.bool_]) -> Vector:
        sums, measured, count = self._stacked(is_seen), np.log(self._measured[is_seen]), int(is_free.sum())
        noise, spreads = self._noise[is_seen], self._spreads[is_free]

        def values(moves: Vector) -> Vector:
            moved = begin.copy()
            moved[is_free] *= np.exp(moves)
            return moved

        def residuals(moves: Vector, softness: int) -> Vector:
            errors = (_logarithms(sums, values(moves), softness)[0] - measured) / noise
            return np.concatenate([errors, moves / spreads])

        def slopes(moves: Vector, softness: int) -> Vector:
            found = _logarithms(sums, values(moves), softness)[1][:, is_free]
            return np.concatenate([found / noise[:, None], np.eye(count) / spreads])

        def loss(squares: Vector) -> Vector:
            """With two derivatives. It is soft L1 for the measurements, but stays square for the starting values."""
            root = np.sqrt(1 + squares)
            soft, square = [2 * root - 2, 1 / root, -0.5 / root**3], [squares, squares * 0 + 1, squares * 0]
            return np.where(np.arange(len(squares)) < len(measured), soft, square)

        def descended(moves: Vector) -> Any:
            for softness in _SOFTNESS:
                found = least_squares(residuals, moves, slopes, bounds, loss=loss, ftol=1e-6, args=(softness,))
                moves = found.x
            return found

        least = self._vector({"memory_byte": peak_byte(self._start.name)})  # no memory beats its peak
        bounds = np.log(np.maximum(least / begin, np.exp(-30))[is_free]), 30
        # A guess that is far too low lies on no longest path, so nothing would pull it up.
        firsts = np.zeros(count), spreads * (spreads == GUESS_SPREAD)
        return values(min(map(descended, firsts), key=lambda found: found.cost).x) if count else begin

    def _extend(self, values: Vector, is_seen: NDArray[np.bool_]) -> bool:
        """Adds the paths that are critical at `values`. False if none is notably longer than those known."""
        grew, estimates = False, {}
        for position in np.flatnonzero(self._is_kernel & is_seen[self._owners]):
            (index, pipe), sums = self._observed[position], self._sums[position]
            if index not in estimates:
                estimates[index] = self.estimate(self._samples[index], values)
            sample = self._samples[index]
            path = self._vector(estimates[index]._counts(pipe)) * self._scales(sample)  # type: ignore[call-arg]
            path += self._hosts(sample)
            if path @ values > 1.01 * max((known @ values for known in sums), default=0):
                sums.append(path)
                grew = True
        return grew

    def _stacked(self, is_wanted: NDArray[np.bool_]) -> Vector:
        wanted = [sums for sums, is_kept in zip(self._sums, is_wanted, strict=True) if is_kept]
        stacked = np.zeros((len(wanted), max(map(len, wanted)), len(self._names)))
        for position, sums in enumerate(wanted):
            stacked[position, : len(sums)] = sums
        return stacked

    def _scales(self, sample: Sample) -> Vector:
        """From the constants of the chip that is being fitted to those of the sample's."""
        return self._vector(carried(dict.fromkeys(self._names, 1.0), self._start.name, sample.chip.name))

    def _hosts(self, sample: Sample) -> Vector:
        return self._vector({"host_call": sample.has_host_call})

    def _vector(self, terms: dict[str, float]) -> Vector:
        return np.array([terms.get(name, 0) for name in self._names], float)


def _logarithms(sums: Vector, values: Vector, softness: int) -> tuple[Vector, Vector]:
    """Of each observation's greatest sum, taken as a norm of that order, with the slopes against those of `values`."""
    totals = np.maximum(sums @ values, 1e-9)
    greatest = totals.max(axis=1)
    weights = (totals / greatest[:, None]) ** softness
    pulls = weights / weights.sum(axis=1, keepdims=True) / totals
    return np.log(greatest) + np.log(weights.sum(axis=1)) / softness, np.einsum("ob,obc->oc", pulls, sums) * values
