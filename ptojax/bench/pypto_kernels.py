"""A softmax in register loops and a tiled matmul, written as users of PyPTO Pro write them."""

from typing import Any

from ptojax.frontends.pypto import language as pl
from ptojax.frontends.pypto.language import Vf as vf

LANES, ROWS, COLUMNS = 64, 16, 512
EDGE = 128
Singles: Any = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
Halves: Any = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16]


def _softmax_rows(tile: Any, rows: int, columns: int) -> None:
    every, registers = vf.create_mask(), (columns + LANES - 1) // LANES
    for row in pl.range(rows):
        top, total = vf.full(-3e38, dtype=pl.DT_FP32), vf.full(0.0, dtype=pl.DT_FP32)
        for i in pl.range(registers):
            live = vf.update_mask(columns - LANES * i)
            top = vf.max(top, vf.load_align(tile, [row, LANES * i]), live, mode=pl.MergeMode.MERGING)
        top = vf.full(vf.reduce_max(top, every), every)
        for i in pl.range(registers):
            live = vf.update_mask(columns - LANES * i)
            powers = vf.exp_sub(vf.load_align(tile, [row, LANES * i]), top, live)
            total = vf.add(total, powers, every)
            vf.store_align(tile, powers, live, [row, LANES * i])
        total = vf.full(vf.reduce_sum(total, every), every)
        vf.mem_bar(pl.MemBarMode.VST_VLD)
        for i in pl.range(registers):
            live = vf.update_mask(columns - LANES * i)
            vf.store_align(tile, vf.div(vf.load_align(tile, [row, LANES * i]), total, live), live, [row, LANES * i])


softmax_rows = pl.vector_function(_softmax_rows)


def _softmax(x: Singles, out: Singles) -> None:
    tiles = pl.make_tile_group(type=pl.TileType([ROWS, COLUMNS], pl.DT_FP32), addrs=0, mutex_ids=[0, 1])
    with pl.section_vector():
        for top in pl.range(ROWS * pl.get_block_idx(), x.shape[0], ROWS * pl.get_block_num()):
            tile, rows = tiles.next(), min(ROWS, x.shape[0] - top)
            pl.set_validshape(tile, [rows, x.shape[1]])
            pl.load(tile, x, [top, 0])
            softmax_rows(tile, rows, x.shape[1])
            pl.store(out, tile, [top, 0])


def _buffers(dtype: Any, memory: Any, address: int, first_mutex: int) -> Any:
    kind = pl.TileType([EDGE, EDGE], dtype, memory)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=[first_mutex, first_mutex + 1])


def _matmul(a: Halves, b: Halves, out: Singles) -> None:
    """Every size is a multiple of EDGE."""
    with pl.section_cube():
        a_staged = _buffers(pl.DT_FP16, pl.MemorySpace.Mat, 0, 0)
        b_staged = _buffers(pl.DT_FP16, pl.MemorySpace.Mat, 4 * EDGE * EDGE, 2)
        lefts, rights = (
            _buffers(pl.DT_FP16, pl.MemorySpace.Left, 0, 4),
            _buffers(pl.DT_FP16, pl.MemorySpace.Right, 0, 6),
        )
        sums, across = _buffers(pl.DT_FP32, pl.MemorySpace.Acc, 0, 8), out.shape[1] // EDGE
        for block in pl.range(pl.get_block_idx(), out.shape[0] // EDGE * across, pl.get_block_num()):
            row, column, total = block // across, block % across, sums.next()
            for step in pl.range(a.shape[1] // EDGE):
                pl.load_tile(a_staged.next(), a, [row, step])
                pl.load_tile(b_staged.next(), b, [step, column])
                pl.move(lefts.next(), a_staged.current())
                pl.move(rights.next(), b_staged.current())
                if step == 0:
                    pl.matmul(total, lefts.current(), rights.current())
                else:
                    pl.matmul_acc(total, total, lefts.current(), rights.current())
            pl.store_tile(out, total, [row, column])


softmax, matmul = pl.jit(_softmax), pl.jit(_matmul)
