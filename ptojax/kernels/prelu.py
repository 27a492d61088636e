"""PReLU with a slope for each element, on any number of cores."""

from itertools import product
from typing import Any

from jax import ShapeDtypeStruct

from ptojax import TLOAD, TPRELU, TSTORE, block_idx, block_num
from ptojax.frontends.tile import GlobalTensor, Tile, kernel
from ptojax.isa.regions import ceil_div
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import find_dtype


@kernel
def prelu(x: GlobalTensor, slope: GlobalTensor, out: GlobalTensor, tile_m: int = 64, tile_n: int = 128) -> None:
    a, s, d = (Tile((tile_m, tile_n), x.dtype) for _ in range(3))
    tmp = Tile((tile_m + 1, 32 * ceil_div(tile_n, 256)), "u8")  # a bit a column, and a spare row
    m, n = x.shape
    corners = list(product(range(0, m, tile_m), range(0, n, tile_n)))
    for top, left in corners[block_idx() :: block_num()]:
        rows, cols = min(tile_m, m - top), min(tile_n, n - left)
        window = slice(top, top + rows), slice(left, left + cols)
        for tile in (a, s, d):
            tile.set_valid(rows, cols)
        TLOAD(a, x[window])
        TLOAD(s, slope[window])
        TPRELU(d, a, s, tmp)
        TSTORE(out[window], d)


def problem(
    m: int = 64, n: int = 64, dtype: str = "f16", tile_m: int = 64, tile_n: int = 128
) -> tuple[Kernel, dict[str, Any]]:
    tensor = ShapeDtypeStruct((m, n), find_dtype(dtype).numpy)
    return prelu, {"x": tensor, "slope": tensor, "out": tensor, "tile_m": tile_m, "tile_n": tile_n}
