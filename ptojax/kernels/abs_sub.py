"""`|a - b|` under a mask, one register to a row, in PyPTO Pro."""

from typing import Any

import numpy as np
from jax import ShapeDtypeStruct

from ptojax.frontends.pypto import language as pl
from ptojax.frontends.pypto.language import Vf as vf
from ptojax.isa.vf.record import MASK_BYTES, lanes
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import find_dtype


def problem(registers: int = 32, dtype: str = "i64") -> tuple[Kernel, dict[str, Any]]:
    """A row of `mask` is a mask register: 256 bits, of which each lane's first counts."""
    element = find_dtype(dtype)
    shape, mask_shape = (registers, lanes(element)), (registers, MASK_BYTES)
    data: Any = pl.Tensor[shape, element]
    masks: Any = pl.Tensor[mask_shape, pl.DT_UINT8]

    def distances(a: Any, b: Any, mask: Any, out: Any) -> None:
        every, active = vf.create_mask(dtype=element), vf.create_mask()
        for row in pl.range(registers):
            active = vf.load_align(mask + row * MASK_BYTES)
            distance = vf.abs_sub(vf.load_align(a, [row, 0]), vf.load_align(b, [row, 0]), active)
            vf.store_align(out, distance, every, [row, 0])

    on_registers = pl.vector_function(distances)

    def abs_sub(a: data, b: data, mask: masks, out: data) -> None:
        tiles = pl.make_tile_group(type=pl.TileType(shape, element), addrs=0, mutex_ids=[0, 1, 2])
        bits = pl.make_tile_group(type=pl.TileType(mask_shape, pl.DT_UINT8), addrs=768 * registers, mutex_ids=[3])
        with pl.section_vector():
            pl.load(tiles[0], a, [0, 0])
            pl.load(tiles[1], b, [0, 0])
            pl.load(bits[0], mask, [0, 0])
            on_registers(tiles[0], tiles[1], bits[0], tiles[2])
            pl.store(out, tiles[2], [0, 0])

    tensor = ShapeDtypeStruct(shape, element.numpy)
    return pl.jit(abs_sub).on(), {
        "a": tensor,
        "b": tensor,
        "mask": ShapeDtypeStruct(mask_shape, np.uint8),
        "out": tensor,
    }
