"""Finds the input elements that feed a failing lane, by changing some and seeing whether the lane changes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError
from ptojax.sweep.base.arrays import Arrays, Shape
from ptojax.sweep.base.compare import bits_of
from ptojax.sweep.diagnosing.failure import Failure

MOST_OF_ONE_INPUT = 4
_SIDES = "kernel", "reference"


class Feeder(NamedTuple):
    name: str
    place: Shape
    only: str | None = None
    """The one side whose result it changes, if it does not change both."""


def aligned_elements(inputs: Arrays, shape: Shape, lane: Shape) -> list[Feeder]:
    """Of each input that NumPy would broadcast to the output's shape, the element that lands on the lane."""
    found = []
    for name, array in inputs.items():
        axes = list(zip(array.shape[::-1], shape[::-1], lane[::-1], strict=False))[::-1]
        if len(axes) == array.ndim and all(size in (1, whole) for size, whole, _ in axes):
            found.append(Feeder(name, tuple(min(index, size - 1) for size, _, index in axes)))
    return found


class Prober:
    def __init__(self, failure: Failure, donors: Sequence[Arrays]) -> None:
        """The other values come from `donors`, the inputs of other cases, so they are ones that the kernel may meet."""
        self._failure, self._donors = failure, donors
        self._tries_each = failure.affordable_tries() // max(len(failure.inputs), 1)
        self._tries = 0
        self._original = self._at_lane(failure.got, failure.expected)
        self.unfinished: list[str] = []
        """The inputs that may have more such elements than were found."""

    def feeders(self) -> Iterator[Feeder]:
        """If nothing in an input matters at these values, its aligned element stands for it."""
        failure = self._failure
        aligned = aligned_elements(failure.inputs, failure.expected[failure.output].shape, failure.lane)
        for name in failure.inputs:
            guess = [x for x in aligned if x.name == name]
            yield from list(self._search(name, guess)) or guess

    def _search(self, name: str, guess: list[Feeder]) -> Iterator[Feeder]:
        array, self._tries, found = self._failure.inputs[name], max(self._tries_each, 4), 0
        likely = np.array([np.ravel_multi_index(x.place, array.shape) if x.place else 0 for x in guess], np.int64)
        pending = [x for x in (np.delete(np.arange(array.size), likely), likely) if len(x)]
        while pending and self._tries > 0:
            if not (sides := self._changed_by(name, elements := pending.pop())):
                continue
            if found == MOST_OF_ONE_INPUT:
                self.unfinished.append(name)
                return
            if len(elements) > 1:
                pending += np.array_split(elements, 2)[::-1]
            else:
                found += 1
                index = tuple(map(int, np.unravel_index(elements[0], array.shape)))
                yield Feeder(name, index, sides[0] if len(sides) == 1 else None)
        self.unfinished += [name] * bool(pending)

    def _changed_by(self, name: str, elements: NDArray[Any]) -> list[str]:
        """A value may happen to give the same result, so a second is tried before saying that a side is unchanged."""
        failure, changed = self._failure, set[str]()
        for donor in self._donors:
            self._tries -= 1
            inputs = failure.inputs | {name: failure.inputs[name].copy()}
            inputs[name].reshape(-1)[elements] = donor[name].reshape(-1)[elements]
            with suppress(PtoError):
                got = failure.variant.result(inputs, failure.config, failure.engine)
                now = self._at_lane(got, failure.variant.expected(inputs))
                changed |= {side for side, a, b in zip(_SIDES, now, self._original, strict=True) if a != b}
            if len(changed) == len(_SIDES) or (changed and len(elements) > 1):
                break
        return sorted(changed)

    def _at_lane(self, *results: Arrays) -> list[Any]:
        output, lane = self._failure.output, self._failure.lane
        return [bits_of(x[output])[lane] if output in x else None for x in results]
