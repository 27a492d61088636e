"""How far to trust an estimate, from the errors that a calibration made on measurements that it had not seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

INSTRUCTIONS, ANY_KERNEL = "instructions", "kernels"
FAMILIES = (INSTRUCTIONS, ANY_KERNEL, "memory-bound kernels", "vector kernels", "cube kernels", "mixed kernels")
LEAST_ROWS = 5
_COVERAGE = 0.9
_ASSUMED_FACTOR = 2.0
"""How far an assumed constant is taken to be off."""
_MEMORY_BOUND = 0.6
"""The share of a launch for which main memory is in use."""


class Spread(NamedTuple):
    family: str
    factor: float
    """Nine in ten held-out estimates lay within it of their measurements."""
    rows: int

    def widened(self, assumed_share: float) -> float:
        """The measurements say nothing of what rests on assumed constants."""
        return math.exp(math.hypot(math.log(self.factor), assumed_share * math.log(_ASSUMED_FACTOR)))


def spread_of(family: str, ratios: Sequence[float]) -> Spread:
    """From estimates divided by measurements. The rank allows for one more case, as conformal prediction does."""
    factors = sorted(max(ratio, 1 / ratio) for ratio in ratios)
    rank = min(math.ceil(_COVERAGE * (len(factors) + 1)), len(factors))
    return Spread(family, round(factors[rank - 1], 3), len(factors))


def kernel_family(memory_use: float, has_cube: bool, has_vector: bool) -> str:
    kind = "mixed" if has_cube and has_vector else "cube" if has_cube else "vector"
    return f"{'memory-bound' if memory_use >= _MEMORY_BOUND else kind} kernels"
