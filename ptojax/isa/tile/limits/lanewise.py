"""What the chips demand of arithmetic, logic and functions of one tile."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from ptojax.errors import dims
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands, Rule, chip_rule
from ptojax.isa.rules import Field, field_widths
from ptojax.isa.tile.limits.kinds import ON_SCALARS, has_elements
from ptojax.numerics.dtypes import I32
from ptojax.targets import A2A3, A5, BLOCK_BYTES, FLAG_IDS, MOST_REPEATS, REGISTER_BYTES, Target

Condition: TypeAlias = Callable[[Operands], bool]
DIVIDING_STAGES: dict[Target, Callable[[Operands], str]] = {
    A2A3: lambda o: "" if has_floats(o) else ON_SCALARS,
    # a5 sets no flag afterwards, yet its hardware test waits only for V. An id that no kernel has gives that order.
    A5: lambda o: "" if has_floats(o) or o.dst.dtype.size == 8 else f"{ON_SCALARS}#{FLAG_IDS}",
}
POWER_STAGES = {A2A3: lambda o: f"V {ON_SCALARS}" if has_floats(o) else ON_SCALARS}


def has_floats(o: Operands) -> bool:
    return bool(o.dst.dtype.is_float)


def with_two_tiles(applies: Condition = lambda _: True) -> tuple[Rule, ...]:
    """The limits of the loop that a2a3's instructions on two tiles share, for the uses that go through it."""
    return (_row_repeats("a2a3/TBinOp.hpp", applies),)


def with_a_scalar(source: str | None, applies: Condition = lambda _: True) -> tuple[Rule, ...]:
    """The same for a tile and a scalar. `source` is the instruction's own file, if that refuses an empty dst."""

    @chip_rule("wide-rows", "a2a3/TBinSOp.hpp", A2A3)
    def wide_rows(o: Operands, target: Target) -> str | None:
        """Over 256 valid bytes in a row need rows of at most 8160 bytes, unless the tiles have few rows or many."""
        name = "src" if "src" in o._fields else "src0"
        dst, src = o.dst, getattr(o, name)
        if not applies(o) or not _is_left_unsplit(dst, max(dst.shape[0], src.shape[0])):
            return None
        if _valid_bytes(dst) <= REGISTER_BYTES or not _has_wide_rows(dst, src):
            return None
        fault = f"rows of dst and {name} have {dst.pitch} and {src.pitch} bytes, so the chip computes only 256 of each"
        return f"{fault}; give the two tiles one shape, or rows of at most 8160 bytes"

    shared = wide_rows, _row_repeats("a2a3/TBinSOp.hpp", applies)
    return (has_elements("dst", source, A2A3), *shared) if source else shared


def with_one_tile(applies: Condition = lambda _: True) -> tuple[Rule, ...]:
    """The same for a function of one tile."""

    @chip_rule("wide-rows", "a2a3/TUnaryOp.hpp", A2A3)
    def wide_rows(o: Operands, target: Target) -> str | None:
        """256 valid bytes or more in a row need a src of at most 255 rows of 8160 bytes, unless dst has its shape."""
        dst, src = o.dst, o.src
        if not applies(o) or not _is_left_unsplit(dst, dst.shape[0]) or _valid_bytes(dst) < REGISTER_BYTES:
            return None
        is_dense = dst.shape[1] == src.shape[1] == dst.valid[1]
        if is_dense or not (_has_wide_rows(dst, src) or src.shape[0] > MOST_REPEATS):
            return None
        fault = f"dst is {dims(dst.shape)} and src {dims(src.shape)}, so the chip skips each whole 256 bytes of a row"
        return f"{fault}; give the two tiles one shape"

    return wide_rows, _row_repeats("a2a3/TUnaryOp.hpp", applies)


def _valid_bytes(tile: TileRef) -> int:
    return tile.valid[1] * tile.dtype.size


def _has_wide_rows(*tiles: TileRef) -> bool:
    return any(tile.pitch > MOST_REPEATS * BLOCK_BYTES for tile in tiles)


def _is_left_unsplit(dst: TileRef, rows: int) -> bool:
    """Whether a2a3 has too many rows to go row by row, and too few to split each when their stride does not fit."""
    lanes = REGISTER_BYTES // max(dst.dtype.size, 2)
    return dst.layout == "row_major" and dst.pitch // REGISTER_BYTES < rows and dst.shape[0] <= lanes


def _row_repeats(source: str, applies: Condition) -> Rule:
    @field_widths(source, A2A3)
    def fields(o: Operands, target: Target) -> Iterator[Field]:
        """If several rows are partly valid, in whole units of 256 bytes, each has at most 255 of those."""
        repeats, rest = divmod(_valid_bytes(o.dst), REGISTER_BYTES)
        if applies(o) and not rest and o.dst.valid[0] > 1 and o.dst.valid[1] < o.dst.shape[1]:
            yield Field("the count of 256-byte repeats in a row of dst", repeats, 8, "work on one row at a time")

    return fields


@chip_rule("scalar-precision", "a2a3/TSubS.hpp", A2A3)
def scalar_fits_a_float(o: Operands, target: Target) -> str | None:
    """An i32 scalar is exact as an f32, which it passes through."""
    if o.dst.dtype is not I32 or not isinstance(number := o.scalar.value, np.ndarray | np.generic):
        return None
    if (rounded := int(number.astype(np.float32))) == int(number):
        return None
    return f"scalar is {number}, but the chip makes it an f32 and subtracts {rounded}; add its negative with TADDS"


@field_widths("a5/TPow.hpp", A5)
def power_offsets(o: Operands, target: Target) -> Iterator[Field]:
    """Each register of floats starts within the first 65536 elements of its tile."""
    rows, columns = o.dst.valid
    if has_floats(o) and rows and columns:
        for name, tile in zip(o._fields, o, strict=True):
            if isinstance(tile, TileRef) and name != "tmp":
                last = (rows - 1) * tile.shape[1] + (columns - 1) // 64 * 64
                yield Field(f"the element at which the last register of {name} starts", last, 16, "split the tile")
