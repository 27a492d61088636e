"""For kernels whose cores take turns at blocks of the result, row by row, and work through each in like steps."""

from collections.abc import Callable
from typing import NamedTuple

from ptojax.isa.regions import Pair, ceil_div


class Loops(NamedTuple):
    result: Pair
    block: Pair
    steps: int
    """In each block."""
    shapes: Callable[[Pair, int], dict[str, tuple[int, ...]]]
    """The tensors' shapes in a like problem with that result and so many steps."""

    @property
    def blocks(self) -> int:
        return ceil_div(self.result[0], self.block[0]) * ceil_div(self.result[1], self.block[1])


def cuts(size: int, most: int) -> list[slice]:
    return [slice(start, min(start + most, size)) for start in range(0, size, most)]
