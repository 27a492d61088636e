"""PReLU in PyPTO Pro: out = x where x > 0, else x * slope. The cores take bands of rows in turn."""

from typing import TypeAlias

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

BAND, COLS = 16, 64
Matrix: TypeAlias = pl.Tensor[[pl.DYNAMIC, COLS], pl.DT_FP32]


@pl.vector_function
def prelu_rows(a, s, count):
    lanes = vf.create_mask(dtype=pl.DT_FP32)  # a row fills one register
    for row in pl.range(count):
        result = vf.prelu(vf.load_align(a, row * COLS), vf.load_align(s, row * COLS), lanes)
        vf.store_align(a, result, lanes, row * COLS)


@pl.jit()
def prelu(x: Matrix, slope: Matrix, out: Matrix, rows: pl.DT_INT32):
    # Each operation locks the mutexes of its tiles, which orders the pipes.
    tiles = pl.make_tile_group(type=pl.TileType([BAND, COLS], pl.DT_FP32), addrs=0, mutex_ids=[0, 1])
    a, s = tiles[0], tiles[1]
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx() * BAND, rows, pl.get_block_num() * BAND):
            count = pl.min(BAND, rows - row)
            pl.set_validshape(a, [count, COLS])
            pl.set_validshape(s, [count, COLS])
            pl.load(a, x, [row, 0])
            pl.load(s, slope, [row, 0])
            prelu_rows(a, s, count)
            pl.store(out, a, [row, 0])
