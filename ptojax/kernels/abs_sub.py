"""A vector function that takes `|a - b|` under a mask, one register to a row."""

from typing import Any

import numpy as np
from jax import ShapeDtypeStruct

from ptojax import TLOAD, TSTORE
from ptojax.errors import PtoError
from ptojax.frontends.tile import GlobalTensor, Tile, kernel
from ptojax.frontends.tile.intrinsics import issue
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.ops import ABS_SUB, PLDS, PSET, VLDS, VSTS
from ptojax.isa.vf.program import Address, Builder, Program, index
from ptojax.isa.vf.record import MASK_BYTES, lanes
from ptojax.numerics.dtypes import U8, DType, find_dtype


def _program(dtype: DType) -> Program:
    if fault := ABS_SUB.type_fault(dtype):
        raise PtoError(f"vf.abs_sub: {fault}")
    emit = Builder()
    with emit.loop("row", index(rows=1)):
        a, b, out = (Address(name, index(row=lanes(dtype))) for name in ("a", "b", "out"))
        mask = emit(PLDS, U8, Address("mask", index(row=MASK_BYTES)))
        result = emit(ABS_SUB, dtype, emit(VLDS, dtype, a), emit(VLDS, dtype, b), mask)
        emit(VSTS, dtype, out, result, emit(PSET, dtype))
    return Program(("a", "b", "mask", "out"), ("rows",), emit.block)


@kernel
def abs_sub(a: GlobalTensor, b: GlobalTensor, mask: GlobalTensor, out: GlobalTensor) -> None:
    """A row of `mask` is a mask register: 256 bits, of which each lane's first counts."""
    rows, dtype = len(a), find_dtype(a.dtype)
    a_tile, b_tile, out_tile = (Tile((rows, lanes(dtype)), dtype) for _ in range(3))
    mask_tile = Tile((rows, MASK_BYTES), "u8")
    TLOAD(a_tile, a)
    TLOAD(b_tile, b)
    TLOAD(mask_tile, mask)
    issue(VF, VF.pack(_program(dtype), tuple(t._ref for t in (a_tile, b_tile, mask_tile, out_tile)), (rows,)))
    TSTORE(out, out_tile)


def problem(registers: int = 32, dtype: str = "i64") -> dict[str, Any]:
    element = find_dtype(dtype)
    tensor = ShapeDtypeStruct((registers, lanes(element)), element.numpy)
    return {"a": tensor, "b": tensor, "mask": ShapeDtypeStruct((registers, MASK_BYTES), np.uint8), "out": tensor}
