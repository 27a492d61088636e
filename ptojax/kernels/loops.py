"""For kernels whose cores take turns at blocks of the result, row by row, and work through each in like steps."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from ptojax import block_idx, block_num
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


def own_blocks(result: Pair, block: Pair) -> list[tuple[slice, slice]]:
    """The rows and columns of each of this core's blocks."""
    return list(product(cuts(result[0], block[0]), cuts(result[1], block[1])))[block_idx() :: block_num()]
