"""Softmax of each row, on any number of cores. A row must fit in one tile."""

from typing import Any

from jax import ShapeDtypeStruct

from ptojax import TEXP, TLOAD, TROWEXPANDDIV, TROWEXPANDSUB, TROWMAX, TROWSUM, TSTORE
from ptojax.frontends.tile import GlobalTensor, kernel
from ptojax.kernels.bands import band_tile, bands, column_tile, require_shape
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import find_dtype


@kernel
def softmax(x: GlobalTensor, out: GlobalTensor, tile_m: int = 16) -> None:
    values, tmp, per_row = band_tile(x, tile_m), band_tile(x, tile_m), column_tile(x, tile_m)
    require_shape(x.shape, out=out)
    for rows in bands(x, values, per_row):
        TLOAD(values, x[rows])
        TROWMAX(per_row, values, tmp)
        TROWEXPANDSUB(values, values, per_row)  # so that no power overflows
        TEXP(values, values)
        TROWSUM(per_row, values, tmp)
        TROWEXPANDDIV(values, values, per_row)
        TSTORE(out[rows], values)


def problem(m: int = 64, n: int = 128, dtype: str = "f32", tile_m: int = 16) -> tuple[Kernel, dict[str, Any]]:
    tensor = ShapeDtypeStruct((m, n), find_dtype(dtype).numpy)
    return softmax, {"x": tensor, "out": tensor, "tile_m": tile_m}
