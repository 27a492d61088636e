"""The bytes that packed masks and their scratch take on each target, from the vendor's TCmps.hpp and TSel.hpp."""

from ptojax.isa.operands import TileRef
from ptojax.isa.regions import Region, round_up
from ptojax.numerics.dtypes import U8, U32, DType
from ptojax.targets import Target, by_target

_COLUMNS_AT_ONCE = by_target(
    a2a3={1: 256, 2: 128, 4: 64, 8: 32}, a5={1: 256, 2: 128, 4: 128, 8: 256}, cpu_sim={1: 8, 2: 8, 4: 8, 8: 8}
)
"""Columns that a comparison writes at a time, by element size."""
COMPARES_PAST_VALID = by_target(a2a3=True, a5=False, cpu_sim=False)
"""Whether the spare bits come from comparing whatever follows a row in memory. Otherwise they are zeros."""


def compared_columns(columns: int, dtype: DType, target: Target) -> int:
    return round_up(columns, _COLUMNS_AT_ONCE[target][dtype.size])


def mask_region(mask: TileRef, source: TileRef, target: Target) -> Region:
    """The bytes of `mask` that a comparison of `source` writes."""
    box, valid = (
        (rows, round_up(compared_columns(columns, source.dtype, target) // 8, mask.dtype.size))
        for rows, columns in (source.shape, source.valid)
    )
    return mask.rows_of(U8, box, valid)


def select_scratch(tmp: TileRef, dst: TileRef) -> Region:
    """The words of `tmp` through which A2A3's select passes the address of each mask row."""
    words = 4 if dst.dtype.size == 2 else 2
    return tmp.rows_of(U32, (1, words), (min(dst.valid[0], 1), words))
