"""a2a3's raw conversion to 4-bit integers, which kernels call because older libraries lack TCVT to them."""

from ptojax.builder import calls
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.library.copies import pointer_into
from ptojax.frontends.cpp.operands import Pointer, tile_at
from ptojax.isa.regions import round_up
from ptojax.numerics.dtypes import F16, I4, DType
from ptojax.targets import BLOCK_BYTES

_ROUNDINGS = {"": "NONE", "r": "RINT", "a": "ROUND", "f": "FLOOR", "c": "CEIL", "z": "TRUNC"}
_STEM = "vconv_f162s4"
_MOST_REPEATS = 255
_WRAPS = 59
"""The bit of the control register that turns saturation off."""


@handles("set_ctrl")
def _set_control(core: Core, call: Call) -> None:
    (word,) = call.operands
    if others := word & ~(1 << _WRAPS):
        raise PtoError(f"setting bit {others.bit_length() - 1} of the control register is not supported, only {_WRAPS}")
    core.state["wraps"] = bool(word)


@handles(*(_STEM + letter for letter in _ROUNDINGS))
def _pack(core: Core, call: Call) -> None:
    """Each repeat is a row of a TCVT. Whole ones that follow each other are one row, which is one call on a chip."""
    builder, (pointers, numbers) = core.builder, (call.operands[:2], call.operands[2:])
    if len(numbers) != 5 or not all(isinstance(x, int) for x in numbers):
        raise PtoError(f"{call.name} takes two pointers and then 5 integers")
    rows, dst_step, src_step, dst_pitch, src_pitch = numbers
    lanes = builder.vector_mask.bit_length()
    if builder.counts_lanes or builder.vector_mask != (1 << lanes) - 1 or lanes % 2 or (dst_step, src_step) != (1, 1):
        raise PtoError(f"{call.name} is supported only with block strides of 1, and a mask of the first pairs of lanes")
    if not 0 <= rows <= _MOST_REPEATS:
        raise PtoError(f"{call.name} takes 0 to {_MOST_REPEATS} repeats, not {rows}")
    if core.state.get("wraps"):
        raise PtoError(f"{call.name} is not supported while the control register turns saturation off")
    if not rows or not lanes:
        return
    widths = dst_pitch * _in_a_block(I4), src_pitch * _in_a_block(F16)
    if widths == (lanes, lanes):
        rows, lanes = 1, rows * lanes
    if rows > 1 and min(widths) < lanes:
        raise PtoError(f"{call.name} is not supported with repeats that overlap")
    tiles = [_rows(core, call, *side, rows, lanes) for side in zip(pointers, (I4, F16), widths, strict=True)]
    mask = builder.mask_words
    calls.call(builder, "TCVT", tiles, {"round_mode": f"CAST_{_ROUNDINGS[call.name.removeprefix(_STEM)]}"})
    builder.mask_words = mask  # a tile instruction sets its own, but this call leaves it


def _in_a_block(dtype: DType) -> int:
    return BLOCK_BYTES * 8 // dtype.bits


def _rows(core: Core, call: Call, given: Pointer, dtype: DType, width: int, rows: int, lanes: int) -> TileHandle:
    address = core.address_of(pointer_into(core, call, given, "vec"))
    shape = rows, width if rows > 1 else round_up(lanes, _in_a_block(dtype))
    return TileHandle(core.builder, tile_at(core, address, shape, dtype, "vec", "row_major", None, 0), (rows, lanes))
