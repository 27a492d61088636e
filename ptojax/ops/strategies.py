"""The vector work of ReLU on one tile, for each strategy and type."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

from ptojax import TANDS, TCMP, TCMPS, TCVT, TEXPANDS, TLRELU, TMAX, TMAXS, TOR, TRELU, TRESHAPE, TSELS, TSHRS
from ptojax.frontends.python import RoundMode, SaturationMode, Tile
from ptojax.isa.regions import ceil_div
from ptojax.isa.tile import arithmetic
from ptojax.kernels.pipeline import Turn, current_target, vector_barrier
from ptojax.numerics.dtypes import BF16, F16, F32, I8, I16, I32, I64, U8, U16, DType
from ptojax.numerics.elements import CmpMode
from ptojax.ops.pipeline import Prepare, Rows, Work

_WIDER = {BF16: F32, I16: F32, I8: F16}
_HIGH_WORDS = 0xAAAA
"""The bits of the high words, in a mask with one for each 32-bit word."""


class Recipe(NamedTuple):
    prepare: Prepare
    coefficient: int
    """The bytes of vector memory set aside for each element of a tile."""


def _relu(space: Rows, dtype: DType) -> Work:
    return lambda data, turn: TRELU(data, data)


def _leaky_relu(space: Rows, dtype: DType) -> Work:
    return lambda data, turn: TLRELU(data, data, 0)


def _maximum(space: Rows, dtype: DType) -> Work:
    zeros = space.tile(dtype)
    TEXPANDS(zeros, 0)
    vector_barrier()

    def work(data: Tile, turn: Turn) -> None:
        zeros.set_valid(*data.valid)
        TMAX(data, zeros, data)  # the first operand wins a tie, so the gradient at zero is zero

    return work


def _upcast(inner: Prepare, space: Rows, dtype: DType) -> Work:
    wide = space.tile(_WIDER[dtype])
    rectify = inner(space, _WIDER[dtype])
    # Saturating would make infinity finite. Integers are in range, and saturating them needs no scratch.
    saturation = SaturationMode.OFF if dtype.is_float else SaturationMode.ON

    def work(data: Tile, turn: Turn) -> None:
        wide.set_valid(*data.valid)
        if turn.number:
            vector_barrier()  # the last turn may still be reading `wide`
        TCVT(wide, data, round_mode=RoundMode.CAST_NONE)
        vector_barrier()
        rectify(wide, turn)
        vector_barrier()
        TCVT(data, wide, round_mode=RoundMode.CAST_RINT, sat_mode=saturation)

    return work


def _not_negative_by_sign(mask: Tile, words: Tile, scratch: Tile) -> None:
    """A2A3 compares i32 only for equality, so the sign is first shifted over the whole word."""
    TSHRS(scratch, words, 31)
    vector_barrier()
    TCMPS(mask, scratch, 0, CmpMode.EQ)


def _not_negative_by_maximum(mask: Tile, words: Tile, scratch: Tile) -> None:
    TMAXS(scratch, words, 0)
    vector_barrier()
    TCMP(mask, scratch, words, CmpMode.EQ)


def _by_high_word(not_negative: Callable[[Tile, Tile, Tile], None], space: Rows, dtype: DType) -> Work:
    """Sees each i64 as two words, and keeps both if the high one is not negative."""
    scratch = space.tile(I32, 2 * space.length)
    bits, highs, lows = (space.tile(U16, ceil_div(2 * space.length, U16.bits)) for _ in range(3))
    tmp = space.tile(I32, 1)
    words, mask = Tile(scratch.shape, I32), Tile((1, U16.size * bits.shape[1]), U8)
    TRESHAPE(mask, bits)

    def work(data: Tile, turn: Turn) -> None:
        count = 2 * data.valid[1]
        TRESHAPE(words, data)
        for tile in (words, scratch):
            tile.set_valid(1, count)
        for tile in (mask, bits, highs, lows):
            tile.set_valid(1, ceil_div(count, 8 * tile.dtype.itemsize))
        not_negative(mask, words, scratch)
        vector_barrier()
        TANDS(highs, bits, _HIGH_WORDS)
        vector_barrier()
        TSHRS(lows, highs, 1)
        vector_barrier()
        TOR(bits, highs, lows)
        vector_barrier()
        TSELS(words, mask, words, tmp, 0)

    return work


def _long_maximum(space: Rows, dtype: DType) -> Work:
    """Where the target has no 64-bit maximum, it is taken of the high words."""
    is_direct = arithmetic.TMAX.types and (dtype,) in arithmetic.TMAX.types[current_target()]
    return _maximum(space, dtype) if is_direct else _by_high_word(_not_negative_by_maximum, space, dtype)


def _in_floats(rectify: Prepare, tiles: int) -> dict[DType, Recipe]:
    """The types that are rectified as floats. `tiles` is how many of the working type the strategy needs."""
    widened = partial(_upcast, rectify)
    f32, f16 = tiles * F32.size, tiles * F16.size
    return {F32: Recipe(rectify, f32), F16: Recipe(rectify, f16), BF16: Recipe(widened, 12), I8: Recipe(widened, f16)}


_ASCEND_C = _in_floats(_relu, tiles=2) | {
    I16: Recipe(partial(_upcast, _relu), 12),
    I32: Recipe(_relu, 8),
    I64: Recipe(partial(_by_high_word, _not_negative_by_sign), 32),
}
_TBE = {dtype: recipe for dtype, recipe in _ASCEND_C.items() if dtype is not I16} | {I64: Recipe(_long_maximum, 32)}
Strategy: TypeAlias = Literal["ascendc", "tbe", "tbe-vlrelu", "tbe-vmax"]
STRATEGIES: Mapping[Strategy, Mapping[DType, Recipe]] = {
    "ascendc": _ASCEND_C,
    "tbe": _TBE,
    "tbe-vlrelu": _TBE | _in_floats(_leaky_relu, tiles=2),
    "tbe-vmax": _TBE | _in_floats(_maximum, tiles=3) | {I32: Recipe(_maximum, 12)},  # with room for a tile of zeros
}
