"""Softmax of each row, on any number of cores, with placed tiles and two buffers. A row must fit in one tile."""

from typing import Any

from jax import ShapeDtypeStruct

from ptojax import TEXP, TLOAD, TROWEXPANDDIV, TROWEXPANDSUB, TROWMAX, TROWSUM, TSTORE
from ptojax.frontends.python import GlobalTensor, kernel
from ptojax.kernels.bands import Bands, require_shape, set_valid_rows
from ptojax.kernels.pipeline import BUFFERS, turns, vector_barrier
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import find_dtype


@kernel
def softmax(x: GlobalTensor, out: GlobalTensor, tile_m: int = 0) -> None:
    """A `tile_m` of 0 takes 16 rows at a time, or as many as fit."""
    bands = Bands(x, tile_m, band_tiles=BUFFERS + 1)
    require_shape(x.shape, out=out)
    buffers = [(bands.band_tile(), bands.column_tile()) for _ in range(BUFFERS)]
    tmp, spread = bands.band_tile(), bands.spreading_scratch()

    for turn, rows in turns(bands.rows):
        values, per_row = buffers[turn.slot]
        set_valid_rows(rows, values, per_row)
        with turn.loading():
            TLOAD(values, x[rows])
        TROWMAX(per_row, values, tmp)
        vector_barrier()
        TROWEXPANDSUB(values, values, per_row, spread)  # so that no power overflows
        vector_barrier()
        TEXP(values, values)
        vector_barrier()
        TROWSUM(per_row, values, tmp)
        vector_barrier()
        TROWEXPANDDIV(values, values, per_row, spread)
        with turn.storing():
            TSTORE(out[rows], values)


def problem(m: int = 64, n: int = 128, dtype: str = "f32", tile_m: int = 0) -> tuple[Kernel, dict[str, Any]]:
    tensor = ShapeDtypeStruct((m, n), find_dtype(dtype).numpy)
    return softmax, {"x": tensor, "out": tensor, "tile_m": tile_m}
