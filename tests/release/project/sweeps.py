"""A user's sweeps, one in each language and one that fails. Stored folders are of this file, so leave it alone."""

from pathlib import Path

import numpy as np
import pypto_pro.language as pl

import ptojax
from ptojax import TLOAD, TMULS, TSTORE, Input, Output, Sweep, Tile

FACTORS = {"f16": 2.0, "f32": 2.0}
Row = pl.Tensor[[1, 64], pl.DT_FP32]


@ptojax.kernel
def double(x, out, rows):
    tile = Tile((8, 64), x.dtype, valid=(rows, 64))
    TLOAD(tile, x[:rows])
    TMULS(tile, tile, 2.0)
    TSTORE(out[:rows], tile)


@pl.jit()
def double_row(x: Row, out: Row):
    tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
    with pl.section_vector():
        pl.load(tile, x, [0, 0])
        pl.mul(tile, tile, 2.0)
        pl.store(out, tile, [0, 0])


def tensors(dtype, rows):
    return {"x": Input((8, 64), dtype).normal(), "out": Output((8, 64), dtype, valid=(rows, 64))}


AXES = {"dtype": ["f16", "f32"], "rows": [3, 8]}
ROW = {"x": Input((1, 64), "f32"), "out": Output((1, 64), "f32")}

python = Sweep(double, lambda x, dtype: x * FACTORS[dtype], tensors, axes=AXES)
pypto = Sweep(double_row, lambda x: x + x, ROW)
assembly = Sweep(ptojax.load(Path(__file__).with_name("double.pto")), lambda x: x + x, ROW)
clipped = Sweep(double, lambda x: np.minimum(x + x, 5), tensors, axes=AXES)
