"""The skeleton of an elementwise kernel: each core streams its tiles through two buffers."""

from collections.abc import Callable
from typing import TypeAlias

from ptojax import PIPE_MTE2, PIPE_MTE3, PIPE_V, TASSIGN, TLOAD, TSTORE, pipe_barrier, set_flag, wait_flag
from ptojax.frontends.tile import GlobalTensor, Tile, block_idx
from ptojax.isa.regions import ceil_div, round_up
from ptojax.numerics.dtypes import DType, find_dtype
from ptojax.ops.tiling import ReluTiling
from ptojax.targets import A2A3, BLOCK_BYTES, Target
from ptojax.trace.recorder import current_stream

BUFFERS = 2

Work: TypeAlias = Callable[[Tile], object]
"""Changes a tile in place, on the vector pipe."""
Prepare: TypeAlias = Callable[["Workspace", DType], Work]
"""Places the scratch, which the two buffers share, and gives the work to do on each tile of that type."""


class Workspace:
    """Hands out one core's vector memory as placed tiles of one row, from address 0 up."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.target: Target = current_stream("a ReLU kernel").recorder.target
        self._used = 0
        self._is_scratch_busy = False

    def tile(self, dtype: DType, length: int | None = None) -> Tile:
        """Room for `length` elements, by default as many as a buffer has."""
        tile = Tile((1, round_up(length or self.length, BLOCK_BYTES // dtype.size)), dtype)
        TASSIGN(tile, self._used)
        self._used += tile.shape[1] * dtype.size
        return tile

    def barrier(self) -> None:
        """A2A3 overlaps vector instructions. A5 keeps them in order, and has no such barrier."""
        if self.target is A2A3:
            pipe_barrier(PIPE_V)

    def reuse_scratch(self) -> None:
        """Wait for the last instruction of the previous tile, if there was one."""
        if self._is_scratch_busy:
            self.barrier()
        self._is_scratch_busy = True


def stream(x: GlobalTensor, out: GlobalTensor, tiling: ReluTiling, prepare: Prepare) -> None:
    windows, dtype = tiling.tiles(block_idx()), find_dtype(x.dtype)
    if not windows:
        return
    space = Workspace(_buffer_length(tiling))
    buffers = [space.tile(dtype) for _ in range(BUFFERS)]
    work = prepare(space, dtype)
    for turn, window in enumerate(windows):
        slot = turn % BUFFERS
        data = buffers[slot]
        data.set_valid(1, window.stop - window.start)
        if turn >= BUFFERS:
            wait_flag(PIPE_MTE3, PIPE_MTE2, slot)
        TLOAD(data, x[None, window])
        set_flag(PIPE_MTE2, PIPE_V, slot)
        wait_flag(PIPE_MTE2, PIPE_V, slot)
        work(data)
        set_flag(PIPE_V, PIPE_MTE3, slot)
        wait_flag(PIPE_V, PIPE_MTE3, slot)
        TSTORE(out[None, window], data)
        if turn + BUFFERS < len(windows):  # a flag left raised would mislead the core's next kernel
            set_flag(PIPE_MTE3, PIPE_MTE2, slot)


def _buffer_length(tiling: ReluTiling) -> int:
    """A short share gets short buffers, which are cheaper to simulate. Powers of two let sizes share compiled code."""
    longest = tiling.former_length if tiling.former_num else tiling.tail_length
    return min(tiling.tile_length, BLOCK_BYTES << (ceil_div(longest, BLOCK_BYTES) - 1).bit_length())
