"""One case that fails, run by itself."""

from typing import NamedTuple

import numpy as np

from ptojax.launch.launch import Engine
from ptojax.sweep.base.arrays import Arrays, Shape
from ptojax.sweep.base.compare import BINS, ulps_apart
from ptojax.sweep.base.counting import differences
from ptojax.sweep.base.subject import RunConfig, Variant
from ptojax.sweep.declaring.expectation import matched_results

_MOST_TRIES, _LEAST_TRIES, _WORK = 400, 12, 50_000


class Sought(NamedTuple):
    """The failures that count. By default any does."""

    output: str | None = None
    bins: range = range(BINS)
    least_ulps: int = 0
    avoided: frozenset[int] = frozenset()
    """Variants in which such a failure may have another cause."""


class Failure(NamedTuple):
    """With the first lane that fails as sought."""

    variant: Variant
    inputs: Arrays
    config: RunConfig
    engine: Engine
    output: str
    lane: Shape
    bin: int
    got: Arrays
    expected: Arrays

    def is_as(self, sought: Sought) -> bool:
        got, want = (np.atleast_1d(x[self.output][self.lane]) for x in (self.got, self.expected))
        is_alike = sought.output in (None, self.output) and self.bin in sought.bins
        return is_alike and ulps_apart(got, want)[0] >= sought.least_ulps and self.variant.number not in sought.avoided

    def affordable_tries(self) -> int:
        """Runs of a case like this. The limit is on work and not on time, so that the outcome is always the same."""
        work = len(self.variant.trace(self.inputs, self.config).instrs) + self.variant.lanes // 10_000
        return min(max(_WORK // max(work, 1), _LEAST_TRIES), _MOST_TRIES)


def failure_of(
    variant: Variant, inputs: Arrays, config: RunConfig, engine: Engine, expected: Arrays, sought: Sought
) -> Failure | None:
    got = matched_results(expected, variant.result(inputs, config, engine))
    for name, want in expected.items():
        if sought.output not in (None, name):
            continue
        lanes, bins, fail = differences(variant.comparison, want, [got[name]], variant.valid.get(name, ()))
        fail = fail & (sought.bins.start <= bins) & (bins < sought.bins.stop)
        if sought.least_ulps:
            fail &= ulps_apart(got[name].reshape(-1)[lanes], want.reshape(-1)[lanes]) >= sought.least_ulps
        if fail.any():
            lane = tuple(map(int, np.unravel_index(lanes[fail.argmax()], want.shape)))
            return Failure(variant, inputs, config, engine, name, lane, int(bins[fail.argmax()]), got, expected)
    return None
