"""Sweeps as users declare them, for the benchmarks to give to `ptojax sweep`."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptojax import TADD, TADDS, TCOLEXPAND, TCVT, TLOAD, TPRELU, TSTORE
from ptojax.frontends.python import GlobalTensor, Tile, kernel
from ptojax.kernels.loops import cuts
from ptojax.sweep.api import Sweep
from ptojax.sweep.declaring.tensors import Input, Output

TILE = 32, 128


@kernel
def fused(x: GlobalTensor, slope: GlobalTensor, residual: GlobalTensor, out: GlobalTensor) -> None:
    """PReLU with a slope for each column, plus a residual, cast to f16."""
    for rows, columns in product(cuts(x.shape[0], TILE[0]), cuts(x.shape[1], TILE[1])):
        valid = rows.stop - rows.start, columns.stop - columns.start
        values, slopes, others, sums = (Tile(TILE, "f32", valid=valid) for _ in range(4))
        row, halves = Tile((1, TILE[1]), "f32", valid=(1, valid[1])), Tile(TILE, "f16", valid=valid)
        TLOAD(values, x[rows, columns])
        TLOAD(row, slope[:, columns])
        TLOAD(others, residual[rows, columns])
        TCOLEXPAND(slopes, row)
        TPRELU(sums, values, slopes, Tile((TILE[0] + 1, 32), "u8"))
        TADD(sums, sums, others)
        TCVT(halves, sums)
        TSTORE(out[rows, columns], halves)


def reference(x: NDArray[Any], slope: NDArray[Any], residual: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.where(x > 0, x, x * slope) + residual, np.float16)


def tensors(rows: int, columns: int) -> dict[str, Any]:
    x, slope = Input((rows, columns), "f32").normal(), Input((1, columns), "f32").uniform(0, 1)
    return {"x": x, "slope": slope, "residual": x, "out": Output((rows, columns), "f16")}


@kernel
def plus(x: GlobalTensor, out: GlobalTensor, number: int = 0) -> None:
    tile = Tile((1, 64), "i32")
    TLOAD(tile, x)
    TADDS(tile, tile, number)
    TSTORE(out, tile)


SHAPES = {"rows": range(60, 80), "columns": range(290, 310)}
one_shape = Sweep(fused, reference, tensors(70, 300), cases=4000)
many_shapes = Sweep(fused, reference, tensors, axes=SHAPES, cases=4000)
case_by_case = Sweep(fused.on(engine="step"), reference, tensors, axes=SHAPES, cases=4000)
all_failing = Sweep(
    plus,
    lambda x: x,
    {"x": Input((1, 64), "i32").uniform(0, 99), "out": Output((1, 64), "i32")},
    axes={"number": [1, 1000]},
)
