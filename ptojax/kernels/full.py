"""Every form of `vf.full` under a mask, one register to a row, in PyPTO Pro."""

from typing import Any

import numpy as np
from jax import ShapeDtypeStruct

from ptojax.frontends.pypto import language as pl
from ptojax.frontends.pypto.language import Vf as vf
from ptojax.isa.vf.record import MASK_BYTES, lanes
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import NUMBERS, U8, find_dtype


def problem(registers: int = 8, dtype: str = "f32") -> tuple[Kernel, dict[str, Any]]:
    """`out` holds each row's lowest lane, its highest and, for a type with a scalar mode, the scalar."""
    element = find_dtype(dtype)
    shape, mask_shape, forms = (registers, lanes(element)), (registers, MASK_BYTES), 3 if element in NUMBERS else 2
    data: Any = pl.Tensor[shape, element]
    masks: Any = pl.Tensor[mask_shape, pl.DT_UINT8]
    results: Any = pl.Tensor[(forms, *shape), element]
    values = registers, shape[1] * (2 if element.bits == 4 else 1)  # a tile counts 4-bit values, and a tensor bytes
    number: Any = element if element in NUMBERS else U8

    def broadcasts(src: Any, mask: Any, scalar: Any, lowest: Any, highest: Any, filled: Any) -> None:
        every, active = vf.create_mask(dtype=element), vf.create_mask()
        for row in pl.range(registers):
            active = vf.load_align(mask + row * MASK_BYTES)
            start = row * shape[1]
            source = vf.load_align(src, start)
            vf.store_align(lowest, vf.full(source, active, pos=pl.DuplicatePos.LOWEST), every, start)
            vf.store_align(highest, vf.full(source, active, pos=pl.DuplicatePos.HIGHEST), every, start)
            if forms == 3:
                vf.store_align(filled, vf.full(scalar, active, dtype=element), every, start)

    on_registers = pl.vector_function(broadcasts)

    def full(src: data, mask: masks, scalar: number, out: results) -> None:
        tiles = pl.make_tile_group(type=pl.TileType(values, element), addrs=0, mutex_ids=[0, 1, 2, 3])
        bits = pl.make_tile_group(type=pl.TileType(mask_shape, pl.DT_UINT8), addrs=1024 * registers, mutex_ids=[4])
        with pl.section_vector():
            pl.load(tiles[3], src, [0, 0])
            pl.load(bits[0], mask, [0, 0])
            on_registers(tiles[3], bits[0], scalar, tiles[0], tiles[1], tiles[2])
            for form in pl.range(forms):
                pl.store(out, tiles[form], [form, 0, 0])

    return pl.jit(full).on(), {
        "src": ShapeDtypeStruct(shape, element.numpy),
        "mask": ShapeDtypeStruct(mask_shape, np.uint8),
        "scalar": np.ones((), number.numpy),
        "out": ShapeDtypeStruct((forms, *shape), element.numpy),
    }
