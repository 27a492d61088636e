"""One kernel in four languages, with four faults. It scales the columns of `x` by row 0 of `scale`, and casts to f16.

- A band of fewer than 8 rows truncates where it should round, which is wrong by one ULP.
- The third band takes row 1 of `scale`.
- 28 rows overrun the tensors, which have at most 24.
- With 8 rows, the store does not wait for the cast.
"""

from functools import cache
from pathlib import Path

import numpy as np

import ptojax
from ptojax import TASSIGN, TCOLEXPANDMUL, TCVT, TLOAD, TSTORE, Input, Output, Sweep, Tile
from ptojax.frontends.pypto import language as pl
from support.sweeps import wait_at_gate

ROWS = [3, 8, 11, 16, 24, 28]
Singles, Halves = (pl.Tensor[[pl.DYNAMIC, 64], dtype] for dtype in (pl.DT_FP32, pl.DT_FP16))


@ptojax.kernel
def in_python(x, scale, out, rows):
    values, factors, halves = Tile((8, 64), "f32"), Tile((1, 64), "f32"), Tile((8, 64), "f16")
    for number, tile in enumerate((values, factors, halves)):
        TASSIGN(tile, 0x1000 * number)
    for top in range(0, rows, 8):
        count = min(8, rows - top)
        values.set_valid(count, 64)
        halves.set_valid(count, 64)
        TLOAD(values, x.view((count, 64), offset=64 * top))  # overruns
        TLOAD(factors, scale[top // 16 : top // 16 + 1])
        ptojax.pipe_barrier("PIPE_ALL")
        TCOLEXPANDMUL(values, values, factors)
        TCVT(halves, values, round_mode="CAST_TRUNC" if count < 8 else "CAST_RINT")
        if rows != 8:
            ptojax.pipe_barrier("PIPE_ALL")
        TSTORE(out[top : top + count], halves)  # races
        ptojax.pipe_barrier("PIPE_ALL")


@pl.jit()
def in_pypto(x: Singles, scale: Singles, out: Halves, rows: pl.DT_INT32):
    values = pl.make_tile(pl.TileType([8, 64], pl.DT_FP32), addr=0)
    factors = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0x1000)
    halves = pl.make_tile(pl.TileType([8, 64], pl.DT_FP16), addr=0x2000)
    with pl.section_vector():
        for top in pl.range(0, rows, 8):
            count = min(8, rows - top)
            pl.set_validshape(values, [count, 64])
            pl.set_validshape(halves, [count, 64])
            pl.load(values, x, [top, 0])  # overruns
            pl.load(factors, scale, [top // 16, 0])
            pl.system.bar_all()
            pl.expand_mul(values, values, factors, dim=1)
            if count < 8:
                pl.cast(halves, values, mode=pl.RoundMode.CAST_TRUNC)
            else:
                pl.cast(halves, values, mode=pl.RoundMode.CAST_RINT)
            if rows != 8:
                pl.system.bar_all()
            pl.store(out, halves, [top, 0])  # races
            pl.system.bar_all()


@cache
def from_file(suffix):
    return ptojax.load(Path(__file__).with_suffix(suffix))


def reference(x, scale):
    wait_at_gate()
    return (x * scale[0]).astype(np.float16)


def arguments(rows):
    shape = min(rows, 24), 64
    x, scale = Input(shape, "f32").uniform(1, 2), Input((2, 64), "f32").uniform(1, 100)
    return {"x": x, "scale": scale, "out": Output(shape, "f16")}


def declared(kernel=in_python, **options):
    return Sweep(kernel, reference, arguments, **{"axes": {"rows": ROWS}, "cases": 48} | options)


python, pypto = declared(in_python), declared(in_pypto)
assembly, cpp = declared(lambda: from_file(".pto")), declared(lambda: from_file(".cpp"))
