"""Layer normalisation of each row, on any number of cores. A row must fit in one tile, and keeps its type throughout."""

from typing import Any

from jax import ShapeDtypeStruct

from ptojax import (
    TADDS,
    TCOLEXPANDADD,
    TCOLEXPANDMUL,
    TDIVS,
    TLOAD,
    TMUL,
    TRESHAPE,
    TROWEXPANDDIV,
    TROWEXPANDSUB,
    TROWSUM,
    TSQRT,
    TSTORE,
)
from ptojax.frontends.tile import GlobalTensor, Tile, kernel
from ptojax.kernels.bands import band_tile, bands, column_tile, require_shape
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import find_dtype


@kernel
def layernorm(
    x: GlobalTensor, gamma: GlobalTensor, beta: GlobalTensor, out: GlobalTensor, epsilon: float = 1e-5, tile_m: int = 16
) -> None:
    values, squares, tmp = (band_tile(x, tile_m) for _ in range(3))
    n = x.shape[1]
    require_shape(x.shape, out=out)
    require_shape((n,), gamma=gamma, beta=beta)
    scale, shift = band_tile(x, 1), band_tile(x, 1)
    TLOAD(scale, gamma)
    TLOAD(shift, beta)

    # Reductions write a column, but arithmetic needs rows. These two tiles share their bytes.
    column = column_tile(x, tile_m)
    as_row = Tile(column.shape[::-1], x.dtype)
    TRESHAPE(as_row, column)

    def take_means(tile: Tile) -> None:
        TROWSUM(column, tile, tmp)
        TDIVS(as_row, as_row, n)

    for rows in bands(x, values, squares, column):
        as_row.set_valid(*column.valid[::-1])
        TLOAD(values, x[rows])
        take_means(values)
        TROWEXPANDSUB(values, values, column)

        TMUL(squares, values, values)
        take_means(squares)
        TADDS(as_row, as_row, epsilon)
        TSQRT(as_row, as_row)
        TROWEXPANDDIV(values, values, column)

        TCOLEXPANDMUL(values, values, scale)
        TCOLEXPANDADD(values, values, shift)
        TSTORE(out[rows], values)


def problem(m: int = 64, n: int = 128, dtype: str = "f32", tile_m: int = 16) -> tuple[Kernel, dict[str, Any]]:
    matrix, row = (ShapeDtypeStruct(shape, find_dtype(dtype).numpy) for shape in ((m, n), (n,)))
    return layernorm, {"x": matrix, "gamma": row, "beta": row, "out": matrix, "tile_m": tile_m}
