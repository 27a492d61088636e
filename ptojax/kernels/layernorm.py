"""Layer normalisation of each row, on any number of cores, with placed tiles and two buffers.

A row must fit in one tile, and keeps its type throughout: in f16, its squared deviations must sum to 65,504 or less.
"""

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
from ptojax.frontends.python import GlobalTensor, Tile, kernel
from ptojax.kernels.bands import Bands, require_shape, set_valid_rows
from ptojax.kernels.pipeline import BUFFERS, turns, vector_barrier
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import find_dtype


@kernel
def layernorm(
    x: GlobalTensor, gamma: GlobalTensor, beta: GlobalTensor, out: GlobalTensor, epsilon: float = 1e-5, tile_m: int = 0
) -> None:
    """A `tile_m` of 0 takes 16 rows at a time, or as many as fit."""
    bands = Bands(x, tile_m, band_tiles=BUFFERS + 2, row_tiles=2)
    n = x.shape[1]
    require_shape(x.shape, out=out)
    require_shape((n,), gamma=gamma, beta=beta)
    buffers = [bands.band_tile() for _ in range(BUFFERS)]
    squares, tmp, spread = bands.band_tile(), bands.band_tile(), bands.spreading_scratch()
    scale, shift = bands.row_tile(), bands.row_tile()

    # Reductions write a column, but arithmetic needs rows. These two tiles share their bytes.
    column = bands.column_tile()
    as_row = Tile(column.shape[::-1], x.dtype)
    TRESHAPE(as_row, column)

    def take_means(tile: Tile) -> None:
        TROWSUM(column, tile, tmp)
        vector_barrier()
        TDIVS(as_row, as_row, n)
        vector_barrier()

    for turn, rows in turns(bands.rows):
        values = buffers[turn.slot]
        set_valid_rows(rows, values, squares, column)
        as_row.set_valid(*column.valid[::-1])
        with turn.loading():
            if turn.number == 0:
                TLOAD(scale, gamma)
                TLOAD(shift, beta)
            TLOAD(values, x[rows])

        take_means(values)
        TROWEXPANDSUB(values, values, column, spread)
        vector_barrier()

        TMUL(squares, values, values)
        vector_barrier()
        take_means(squares)
        TADDS(as_row, as_row, epsilon)
        vector_barrier()
        TSQRT(as_row, as_row)
        vector_barrier()
        TROWEXPANDDIV(values, values, column, spread)
        vector_barrier()

        TCOLEXPANDMUL(values, values, scale)
        vector_barrier()
        TCOLEXPANDADD(values, values, shift)
        with turn.storing():
            TSTORE(out[rows], values)


def problem(m: int = 64, n: int = 128, dtype: str = "f32", tile_m: int = 0) -> tuple[Kernel, dict[str, Any]]:
    matrix, row = (ShapeDtypeStruct(shape, find_dtype(dtype).numpy) for shape in ((m, n), (n,)))
    return layernorm, {"x": matrix, "gamma": row, "beta": row, "out": matrix, "tile_m": tile_m}
