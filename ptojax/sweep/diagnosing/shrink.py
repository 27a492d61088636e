"""Makes a failing case small: lesser values on the axes, then plain values in as many input elements as will do."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError
from ptojax.sweep.base.arrays import Arrays, Shape
from ptojax.sweep.base.compare import bits_of
from ptojax.sweep.base.subject import Job, RunConfig, Variant
from ptojax.sweep.base.tally import corner, differences
from ptojax.sweep.declaring.expectation import matched_results

FEW = 8
"""So many elements are worth simplifying, and showing, one by one."""
_MOST_TRIES, _LEAST_TRIES, _WORK = 400, 12, 50_000
"""The tries are limited by work, in instructions, and not by time, so that a case always shrinks to the same."""


class Failure(NamedTuple):
    """One case that fails, and the first lane on which it does."""

    variant: Variant
    inputs: Arrays
    config: RunConfig
    engine: str
    output: str
    lane: Shape
    got: Arrays
    expected: Arrays


def failure_of(variant: Variant, inputs: Arrays, config: RunConfig, engine: str, expected: Arrays) -> Failure | None:
    got = matched_results(expected, variant.result(inputs, config, engine))
    for name, want in expected.items():
        lanes, _, fail = differences(variant.comparison, want, [got[name]], variant.valid.get(name, ()))
        if fail.any():
            lane = tuple(map(int, np.unravel_index(lanes[fail.argmax()], want.shape)))
            return Failure(variant, inputs, config, engine, name, lane, got, expected)
    return None


def nontrivial_elements(failure: Failure) -> list[tuple[str, NDArray[Any]]]:
    """For each input that has a plainest value: the elements, counted flat, that have another."""
    plain = {name: values[:1] for name in failure.inputs if len(values := failure.variant.simplest(name))}
    return [(name, np.flatnonzero(bits_of(failure.inputs[name]) != bits_of(value))) for name, value in plain.items()]


class Shrinker:
    def __init__(self, job: Job, case: int, failure: Failure) -> None:
        self._job, self._case, self._best = job, case, failure
        kernel, arguments = failure.variant.launches(failure.inputs)[0]
        work = len(kernel.trace(**arguments).instrs) + failure.variant.lanes // 10_000
        self._tries = min(max(_WORK // max(work, 1), _LEAST_TRIES), _MOST_TRIES)

    def shrunk(self) -> Failure:
        while any(self._lessen(axis) for axis in self._job.subject.axes):
            pass
        self._keep_one_lane()
        self._blank()
        self._simplify()
        return self._best

    def _adopts(self, variant: Variant, inputs: Arrays) -> bool:
        """Whether this fails too. It is then the case to shrink."""
        self._tries -= 1
        if self._tries < 0:
            return False
        try:
            found = failure_of(variant, inputs, self._best.config, self._best.engine, variant.expected(inputs))
        except PtoError:  # that is another fault than the one being shrunk
            return False
        self._best = found or self._best
        return found is not None

    def _lessen(self, axis: str) -> bool:
        subject = self._job.subject
        sizes, at = list(map(_size, subject.axes[axis])), subject.positions(self._best.variant.number)
        if None in sizes:
            return False
        lesser = sorted((size, position) for position, size in enumerate(sizes) if size < sizes[at[axis]])  # type: ignore[operator]
        count = len(lesser)
        for rank in sorted({0, 1, count // 8, count // 4, count // 2, 3 * count // 4, count - 1} & {*range(count)}):
            with suppress(PtoError):  # the sweep may not have reached this variant
                variant = subject.variant_at(at | {axis: lesser[rank][1]})
                if self._tries > 0 and any(self._adopts(variant, inputs) for inputs in self._carried_to(variant)):
                    return True
        return False

    def _carried_to(self, variant: Variant) -> Iterator[Arrays]:
        """The inputs cut to a variant's shapes: as they lie, and moved so that the failing lane stays inside."""
        best, fresh = self._best, variant.draw(self._job.seed, self._case)
        old = best.expected[best.output].shape
        new = variant.valid.get(best.output) or getattr(variant.arguments.get(best.output), "shape", old)
        overhang = [max(index - size + 1, 0) for index, size in zip(best.lane[::-1], new[::-1], strict=False)]

        def carried(name: str, shifts: list[int]) -> NDArray[Any]:
            array, shape = best.inputs.get(name), fresh[name].shape
            if array is None or variant.domain(name) != best.variant.domain(name) or array.ndim != len(shape):
                return fresh[name]
            for axis, shift in zip(range(-1, -array.ndim - 1, -1), shifts, strict=False):
                array = np.roll(array, -shift, axis) if array.shape[axis] == old[axis] else array
            array = array[corner(shape)]
            return array.copy() if array.shape == shape else fresh[name]

        for shifts in [[], overhang] if any(overhang) else [[]]:
            yield {name: carried(name, shifts) for name in fresh}

    def _keep_one_lane(self) -> None:
        """Where lanes do not mix, this one try does nearly all the work."""
        best = self._best
        shape = best.expected[best.output].shape
        lane = np.ravel_multi_index(best.lane, shape) if shape else 0
        self._sets([(name, x[x != lane]) for name, x in nontrivial_elements(best) if best.inputs[name].shape == shape])

    def _blank(self) -> None:
        """Makes whole inputs plain, or else halves of them, and so on."""
        stretches = deque(nontrivial_elements(self._best))
        while stretches and self._tries > 0:
            name, elements = stretches.popleft()
            if not self._sets([(name, elements)]) and len(elements) > 1:
                stretches += [(name, half) for half in np.array_split(elements, 2)]

    def _simplify(self) -> None:
        left = [(name, x) for name, elements in nontrivial_elements(self._best) for x in elements[: FEW + 1]]
        for name, element in left if len(left) <= FEW else ():
            for rank, value in enumerate(bits_of(self._best.variant.simplest(name))):
                is_so = bits_of(self._best.inputs[name]).flat[element] == value
                if is_so or self._sets([(name, np.array([element]))], rank):
                    break

    def _sets(self, places: list[tuple[str, NDArray[Any]]], rank: int = 0) -> bool:
        """Tries these elements at a simple value."""
        variant, inputs = self._best.variant, dict(self._best.inputs)
        for name, elements in places:
            inputs[name] = inputs[name].copy()
            inputs[name].reshape(-1)[elements] = variant.simplest(name)[rank]
        return any(len(elements) for _, elements in places) and self._adopts(variant, inputs)


def _size(value: Any) -> int | None:
    """Whole numbers and shapes have one. Other values have no order, so they stay."""
    sizes = value if isinstance(value, tuple) else (value,)
    return abs(prod(map(int, sizes))) if all(isinstance(size, Integral) for size in sizes) else None
