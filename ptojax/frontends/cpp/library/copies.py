"""The compiler's raw copies and fills. A gap lies between bursts; a pitch spans one too."""

from typing import Any

from ptojax.builder.bursts import Side, copy_bursts, copy_padded, fill_bursts, on_vector_core
from ptojax.errors import PtoError, listing
from ptojax.frontends.cpp.addresses import GLOBAL as FIRST_ADDRESS
from ptojax.frontends.cpp.addresses import LOCATION_BYTES, PLACED
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.operands import Pointer
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL, round_up
from ptojax.isa.tile.bursts import COPIES, SPACES
from ptojax.targets import BLOCK_BYTES, LOCATIONS

_WIDTHS = {"b8": 1, "b16": 2, "b32": 4}
_MOST_BLOCKS = 0xFFFF


@handles(*(op.name for op in COPIES.values()))
def _in_blocks(core: Core, call: Call) -> None:
    """The first number says which vector core a cube copies to. Between vec memories it may be left out."""
    counts = {"copy_ubuf_to_ubuf": (4, 5), "copy_gm_to_cbuf": (5, 6), "copy_ubuf_to_gm": (5, 6)}.get(call.name, (5,))
    dst, src, numbers = _operands(core, call, *counts)
    sub_block, count, length, src_gap, dst_gap, *mode = [0] * (len(numbers) == 4) + numbers
    if any(mode):
        raise PtoError(f"{call.name} in mode {mode[0]} is not supported")
    if (most := max(count, length, src_gap, dst_gap)) > _MOST_BLOCKS:
        raise PtoError(f"{call.name} takes counts of at most {_MOST_BLOCKS}, not {most}")
    if call.name == "copy_cbuf_to_ubuf" and sub_block:
        if (second := on_vector_core(core.builder, dst, 1)) is None:
            return
        dst = second
    sides = (Side(pointer, (length + gap) * BLOCK_BYTES) for pointer, gap in ((dst, dst_gap), (src, src_gap)))
    copy_bursts(core.builder, next(sides), next(sides), count, length * BLOCK_BYTES)


@handles(*(f"copy_{route}_align_{width}" for route in ("gm_to_ubuf", "ubuf_to_gm") for width in _WIDTHS))
def _in_bytes(core: Core, call: Call) -> None:
    """On the chip, each burst takes whole blocks, and the gap counts blocks."""
    dst, src, (_, count, length, before, after, src_gap, dst_gap) = _operands(core, call, 7)
    if dst.memory.space == GLOBAL:
        pitch = round_up(length, BLOCK_BYTES) + src_gap * BLOCK_BYTES
        copy_bursts(core.builder, Side(dst, length + dst_gap), Side(src, pitch), count, length)
        return
    size = _WIDTHS[call.name.rpartition("_")[2]]
    pitch = round_up(length + (before + after) * size, BLOCK_BYTES) + dst_gap * BLOCK_BYTES
    pad = _pad(core, dst, size) if before or after else None
    copy_padded(core.builder, Side(dst, pitch), Side(src, length + src_gap), count, length, (before, after), pad)


@handles("copy_gm_to_ubuf_align_v2", "copy_gm_to_cbuf_align_v2")
def _pitched_load(core: Core, call: Call) -> None:
    dst, src, (_, count, length, before, after, is_padded, _, src_pitch, dst_pitch) = _operands(core, call, 9)
    pad = _pad(core, dst, min(dst.dtype.size, 4)) if before or after or is_padded else None
    copy_padded(core.builder, Side(dst, dst_pitch), Side(src, src_pitch), count, length, (before, after), pad)


@handles("copy_ubuf_to_gm_align_v2")
def _pitched_store(core: Core, call: Call) -> None:
    dst, src, (_, count, length, _, dst_pitch, src_pitch) = _operands(core, call, 6)
    copy_bursts(core.builder, Side(dst, dst_pitch), Side(src, src_pitch), count, length)


@handles("set_mov_pad_val", "set_pad_val_outtoub", "set_pad_val_outtol1")
def _set_pad(core: Core, call: Call) -> None:
    core.state["pad", "mat" if call.name.endswith("l1") else "vec"] = _bits(call, *call.operands[:1])


@handles("create_cbuf_matrix", "create_cbuf_matrix_bf16")
def _fill(core: Core, call: Call) -> None:
    """One word holds the number of bursts, and their length and gap in blocks. An integer is as wide as an element."""
    if len(call.operands) != 3 or type(call.operands[1]) is not int:
        raise PtoError(f"{call.name} takes a pointer, an integer and a value")
    pointer, word, value = call.operands
    dst, pattern = pointer_into(core, call, pointer, "mat"), _bits(call, value)
    count, length, gap = (word >> shift & 0x7FFF for shift in (0, 16, 32))
    pattern = pattern[: 2 if dst.dtype.size == 2 else 4] if isinstance(value, int) else pattern
    fill_bursts(core.builder, Side(dst, (length + gap) * BLOCK_BYTES), count, length * BLOCK_BYTES, pattern[:4])


def _operands(core: Core, call: Call, *counts: int) -> tuple[Window, Window, list[int]]:
    numbers = list(call.operands[2:])
    if len(numbers) not in counts or not all(isinstance(number, int) for number in numbers):
        raise PtoError(f"{call.name} takes two pointers and then {listing(counts)} integers")
    _, source, _, destination, *_ = call.name.split("_")
    dst, src = call.operands[:2]
    return pointer_into(core, call, dst, SPACES[destination]), pointer_into(core, call, src, SPACES[source]), numbers


def pointer_into(core: Core, call: Call, given: Any, space: str) -> Window:
    """On the chip, a null pointer is the start of the memory."""
    address, dtype = Pointer(0, None) if given is None else given if type(given) is Pointer else (None, None)
    if address is None:
        raise PtoError(f"{call.name} takes a pointer into {space} memory, such as a tile's or a tensor's data()")
    if space != GLOBAL and 0 <= address < FIRST_ADDRESS:
        address += PLACED + LOCATIONS.index(space) * LOCATION_BYTES
    if (pointer := core.pointer(address, dtype)).memory.space != space:
        raise PtoError(f"{call.name} takes a pointer into {space} memory, not into {pointer.memory.space} memory")
    return pointer


def _pad(core: Core, dst: Window, size: int) -> bytes:
    pattern: bytes = core.state.get(("pad", dst.memory.space), b"")
    return pattern.ljust(size, b"\0")[:size]


def _bits(call: Call, number: Any = None) -> bytes:
    if isinstance(number, int):
        return (number % 2**64).to_bytes(8, "little")
    if not hasattr(number, "tobytes"):
        raise PtoError(f"{call.name} takes a number as its value")
    return bytes(number.tobytes())
