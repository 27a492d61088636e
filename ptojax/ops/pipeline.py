"""The skeleton of an elementwise kernel: each core streams its tiles through two buffers."""

from collections.abc import Callable
from typing import TypeAlias

from ptojax import TLOAD, TSTORE
from ptojax.frontends.python import GlobalTensor, Tile, block_idx
from ptojax.isa.regions import ceil_div, round_up
from ptojax.kernels.pipeline import BUFFERS, Turn, Workspace, turns
from ptojax.numerics.dtypes import DType, find_dtype
from ptojax.ops.tiling import ReluTiling
from ptojax.targets import BLOCK_BYTES

Work: TypeAlias = Callable[[Tile, Turn], object]
"""Changes a tile in place, on the vector pipe."""
Prepare: TypeAlias = Callable[["Rows", DType], Work]
"""Places the scratch, which the two buffers share, and gives the work to do on each tile of that type."""


class Rows:
    """Hands out placed tiles of one row."""

    def __init__(self, length: int) -> None:
        self.length, self._space = length, Workspace()

    def tile(self, dtype: DType, length: int | None = None) -> Tile:
        """Room for `length` elements, by default as many as a buffer has."""
        return self._space.tile((1, round_up(length or self.length, BLOCK_BYTES // dtype.size)), dtype)


def stream(x: GlobalTensor, out: GlobalTensor, tiling: ReluTiling, prepare: Prepare) -> None:
    windows, dtype = tiling.tiles(block_idx()), find_dtype(x.dtype)
    if not windows:
        return
    space = Rows(_buffer_length(tiling))
    buffers = [space.tile(dtype) for _ in range(BUFFERS)]
    work = prepare(space, dtype)
    for turn, window in turns(windows):
        data = buffers[turn.slot]
        data.set_valid(1, window.stop - window.start)
        with turn.loading():
            TLOAD(data, x[window])
        work(data, turn)
        with turn.storing():
            TSTORE(out[window], data)


def _buffer_length(tiling: ReluTiling) -> int:
    """A short share gets short buffers, which are cheaper to simulate. Powers of two let sizes share compiled code."""
    longest = tiling.former_length if tiling.former_num else tiling.tail_length
    return min(tiling.tile_length, BLOCK_BYTES << (ceil_div(longest, BLOCK_BYTES) - 1).bit_length())
