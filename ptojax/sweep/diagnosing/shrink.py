"""Makes a failing case small: lesser values on the axes, then plain values in as many input elements as will do."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError
from ptojax.sweep.base.arrays import Arrays, corner
from ptojax.sweep.base.compare import bits_of
from ptojax.sweep.base.subject import Job, Variant
from ptojax.sweep.diagnosing.failure import Failure, Sought, failure_of

FEW = 8
"""So many elements are worth simplifying, and showing, one by one."""


def nontrivial_elements(failure: Failure) -> list[tuple[str, NDArray[Any]]]:
    """For each input that has a plainest value: the elements, counted flat, that have another."""
    plain = {name: values[:1] for name in failure.inputs if len(values := failure.variant.simplest(name))}
    return [(name, np.flatnonzero(bits_of(failure.inputs[name]) != bits_of(value))) for name, value in plain.items()]


class Shrinker:
    def __init__(self, job: Job, case: int, failure: Failure, sought: Sought) -> None:
        self._job, self._case, self._best, self._sought = job, case, failure, sought
        self._tries = failure.affordable_tries()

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
        config, engine = self._best.config, self._best.engine
        try:
            found = failure_of(variant, inputs, config, engine, variant.expected(inputs), self._sought)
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
                if self._best.config not in variant.configs or variant.number in self._sought.avoided:
                    continue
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
