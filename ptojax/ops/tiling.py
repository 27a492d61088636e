"""How the host shares the elements among the cores, and cuts each share into tiles."""

from dataclasses import dataclass

from ptojax.isa.regions import ceil_div, round_up
from ptojax.numerics.dtypes import I64, DType
from ptojax.targets import BLOCK_BYTES

CACHE_LINE_BYTES = 512
BYTES_WORTH_A_CORE = 16 * 1024


@dataclass(frozen=True)
class ReluTiling:
    """The first `former_num` cores take `former_length` elements each, and one more takes the last `tail_length`.

    Each works through its share `tile_length` elements at a time.
    """

    former_num: int
    former_length: int
    tail_length: int
    tile_length: int

    @property
    def cores(self) -> int:
        return self.former_num + 1

    def tiles(self, core: int) -> list[slice]:
        """The elements in each tile of one core, in order. A core past the last has none."""
        if not 0 <= core < self.cores:
            return []
        start = core * self.former_length
        stop = start + (self.former_length if core < self.former_num else self.tail_length)
        return [slice(first, min(first + self.tile_length, stop)) for first in range(start, stop, self.tile_length)]


def split(size: int, dtype: DType, cores: int, buffer_bytes: int, coefficient: int) -> ReluTiling:
    """`coefficient` is the bytes of buffer that one element of a tile needs."""
    block = BLOCK_BYTES // dtype.size
    tile_length = buffer_bytes // coefficient // block * block
    if not size:
        return ReluTiling(0, 0, 0, tile_length)
    offered = cores if dtype is I64 else min(cores, ceil_div(size * dtype.size, BYTES_WORTH_A_CORE))
    share = round_up(ceil_div(size, offered), CACHE_LINE_BYTES // dtype.size)
    former_num = ceil_div(size, share) - 1
    return ReluTiling(former_num, share, size - former_num * share, tile_length)
