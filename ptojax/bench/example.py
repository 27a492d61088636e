"""A small PyPTO Pro test, for the start-up benchmark to run with `ptojax exec`."""

from importlib import import_module
from typing import Any

import torch

pl: Any = import_module("pypto_pro.language")
vf = pl.Vf
Row: Any = pl.Tensor[[1, 64], pl.DT_FP32]


@pl.vector_function  # type: ignore[untyped-decorator]
def distance(first: Any, second: Any) -> None:
    every = vf.create_mask()
    vf.store_align(first, vf.abs_sub(vf.load_align(first, 0), vf.load_align(second, 0), every), every)


@pl.jit()  # type: ignore[untyped-decorator]
def kernel(a: Row, b: Row, out: Row) -> None:
    tiles = pl.make_tile_group(type=pl.TileType(shape=[1, 64], dtype=pl.DT_FP32), addrs=0, mutex_ids=[0, 1])
    with pl.section_vector():
        pl.load(tiles[0], a, [0, 0])
        pl.load(tiles[1], b, [0, 0])
        distance(tiles[0], tiles[1])
        pl.store(out, tiles[0], [0, 0])


if __name__ == "__main__":
    a, b, out = (torch.randn(1, 64, device="npu:0") for _ in range(3))
    kernel[None, 1](a, b, out)
    assert torch.equal(out, (a - b).abs())
