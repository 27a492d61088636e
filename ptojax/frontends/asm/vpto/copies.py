"""The operations that move bursts of bytes as they are, and those that fill them."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from ptojax.builder.bursts import Side, copy_bursts, copy_padded, fill_bursts, on_vector_core, store_atomically
from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler, integer_attribute
from ptojax.frontends.asm.instructions import run_instruction
from ptojax.frontends.asm.pointers import pointer_into
from ptojax.frontends.asm.tree import Item, Op
from ptojax.frontends.asm.vpto import special
from ptojax.frontends.asm.vpto.clauses import numbers, operands, word
from ptojax.frontends.asm.vpto.special import COUNT_BITS, STRIDE_BITS
from ptojax.isa.regions import GLOBAL
from ptojax.targets import BLOCK_BYTES

_ROUTES = {"outtoub": (GLOBAL, "vec"), "ubtoout": ("vec", GLOBAL), "outtol1": (GLOBAL, "mat")}
"""Those that have loops of their own, by the ends of those registers' names."""
_ON_CHIP = {"ub": "vec", "ubuf": "vec", "l1": "mat", "cbuf": "mat"}
_LOOPS = "loop", "loop1", "loop2"
"""These clauses all mean the same."""
_ONCE = 1 << COUNT_BITS | 1


class _Loop(NamedTuple):
    """Its strides are in bytes."""

    trips: int
    src_stride: int
    dst_stride: int


class _Bursts(NamedTuple):
    dst: Side
    src: Side
    number: int
    length: int


def _stated_loops(frame: Frame, op: Op) -> list[_Loop]:
    """The innermost comes first."""
    groups = [group for name, group in op.groups.items() if name in _LOOPS]
    if any(len(group) % 3 or not group for group in groups):
        raise PtoError("loop takes a count, the source's stride and the destination's")
    items = [item for group in groups for item in group]
    widths = {"count": COUNT_BITS, "src_stride": STRIDE_BITS, "dst_stride": STRIDE_BITS}
    return [_Loop(*numbers(frame, items[first : first + 3], **widths)) for first in range(0, len(items), 3)]


def _loops(frame: Frame, op: Op, route: str) -> list[_Loop]:
    """A copy that states none heeds the registers. One that does uses them itself, and leaves their counts at 1."""
    if stated := _stated_loops(frame, op):
        for name, loop in zip(("loop1", "loop2"), stated[:2][::-1], strict=False):
            special.write(frame, f"{name}_stride_{route}", loop.dst_stride << STRIDE_BITS | loop.src_stride)
        special.write(frame, f"loop_size_{route}", _ONCE)
        return stated
    counts = divmod(special.read(frame, f"loop_size_{route}", _ONCE), 1 << COUNT_BITS)[::-1]
    return [
        _Loop(count, *divmod(special.read(frame, f"{name}_stride_{route}"), 1 << STRIDE_BITS)[::-1])
        for name, count in zip(("loop1", "loop2"), counts, strict=True)
        if count != 1
    ]


def _trips(frame: Frame, bursts: _Bursts, loops: Sequence[_Loop]) -> Iterator[_Bursts]:
    if (total := prod(loop.trips for loop in loops)) > (limit := frame.builder.recorder.max_instructions):
        raise PtoError(f"the loops of this copy make {total} trips, and the limit is {limit} instructions")
    for trip in product(*(range(loop.trips) for loop in loops[::-1])) if total else ():
        read, written = (sum(i * loop[side] for i, loop in zip(trip[::-1], loops, strict=True)) for side in (1, 2))
        yield bursts._replace(dst=bursts.dst.moved(written), src=bursts.src.moved(read))


def _pitched(frame: Frame, op: Op, route: str, ends: Sequence[Item], sizes: Sequence[Item]) -> Iterator[_Bursts]:
    """To or from global memory, lengths are in bytes, and a stride leads from start to start."""
    widths = {"n_burst": COUNT_BITS, "len_burst": COUNT_BITS, "src_stride": STRIDE_BITS, "dst_stride": STRIDE_BITS}
    count, length, *pitches = numbers(frame, sizes, **widths)
    src, dst = (Side(pointer_into(frame, *x[:2]), x[2]) for x in zip(ends, _ROUTES[route], pitches, strict=True))
    return _trips(frame, _Bursts(dst, src, count, length), _loops(frame, op, route))


def _sizes(op: Op, length: Item) -> list[Item]:
    """Of an `mte_` operation, in the order in which the others have them."""
    count, *strides = op.group("nburst", 3)
    return [count, length, *strides]


def _padded(frame: Frame, trips: Iterator[_Bursts], margins: Sequence[Item], is_padded: bool) -> None:
    before, after = numbers(frame, margins, left_padding=8, right_padding=8)
    for bursts in trips:
        pad = None
        if is_padded or before or after:
            pad = special.read(frame, "mov_pad_val").to_bytes(8, "little")[: min(bursts.src.pointer.dtype.size, 4)]
        copy_padded(frame.builder, *bursts, (before, after), pad)


def _load(frame: Frame, op: Op) -> None:
    *ends, cache, length = operands(op, 4, clauses=("nburst", *_LOOPS, "pad"))
    frame.integer(cache)
    if pad := op.groups.get("pad"):
        special.write(frame, "mov_pad_val", special.bits_of(frame, pad[0]))
    if pad is not None and len(pad) not in (1, 3):
        raise PtoError("pad takes a value, and then either both counts or neither")
    _padded(frame, _pitched(frame, op, "outtoub", ends, _sizes(op, length)), (pad or [])[1:] or (0, 0), bool(pad))


def _load_plainly(frame: Frame, op: Op) -> None:
    *ends, _, count, length, before, after, is_padded, _, src_stride, dst_stride = operands(
        op, 11, attributes=["has_pad"]
    )
    trips = _pitched(frame, op, "outtoub", ends, (count, length, src_stride, dst_stride))
    _padded(frame, trips, (before, after), bool(frame.integer(is_padded)))


def _stored(frame: Frame, trips: Iterator[_Bursts]) -> None:
    atomic = special.control(frame).atomic
    for bursts in trips:
        if atomic:
            store_atomically(frame.builder, *bursts, *atomic)
        else:
            copy_bursts(frame.builder, *bursts)


def _store(frame: Frame, op: Op) -> None:
    *ends, length = operands(op, 3, clauses=("nburst", *_LOOPS, "l2_cache_ctl"))
    if "l2_cache_ctl" in op.groups:
        numbers(frame, op.group("l2_cache_ctl", 1), l2_cache_ctl=4)
    _stored(frame, _pitched(frame, op, "ubtoout", ends, _sizes(op, length)))


def _store_plainly(frame: Frame, op: Op) -> None:
    *ends, _, count, length, _, dst_stride, src_stride = operands(op, 8)
    _stored(frame, _pitched(frame, op, "ubtoout", ends, (count, length, src_stride, dst_stride)))


def _load_for_cube(frame: Frame, op: Op) -> None:
    is_grouped = op.name.startswith("mte_")
    items = operands(op, 3, clauses=("nburst", *_LOOPS)) if is_grouped else operands(op, 6)
    for bursts in _pitched(frame, op, "outtol1", items[:2], _sizes(op, items[2]) if is_grouped else items[2:]):
        copy_bursts(frame.builder, *bursts)


def _in_blocks(frame: Frame, op: Op) -> None:
    """On the chip, lengths are in blocks, and a gap leads from an end to a start."""
    spaces = [_ON_CHIP[part] for part in op.name.split("_") if part in _ON_CHIP]
    if op.name.startswith("mte_"):
        *ends, blocks = operands(op, 3, clauses=("nburst", *_LOOPS) if spaces[0] == "mat" else ["nburst"])
        sub_block, sizes = 0, _sizes(op, blocks)
    else:
        items = operands(op, 7)
        ends, sub_block, sizes = items[:2], frame.integer(items[2]), items[3:]
    count, length, *gaps = numbers(frame, sizes, n_burst=12, len_burst=16, src_gap=16, dst_gap=16)
    src, dst = (pointer_into(frame, item, space) for item, space in zip(ends, spaces, strict=True))
    to = on_vector_core(frame.builder, dst, sub_block) if spaces[0] == "mat" else dst
    if to is not None:
        sides = Side(to, (length + gaps[1]) * BLOCK_BYTES), Side(src, (length + gaps[0]) * BLOCK_BYTES)
        for bursts in _trips(frame, _Bursts(*sides, count, length * BLOCK_BYTES), _stated_loops(frame, op)):
            copy_bursts(frame.builder, *bursts)


def _fill(frame: Frame, op: Op) -> None:
    has_offset = op.name == "raw_fill_l1"
    pointer, *offsets, value, repeats, blocks, gap = operands(op, 5 + has_offset, attributes=["fill_word_bits"])
    if (bits := integer_attribute(op.attributes, "fill_word_bits")) not in (16, 32):
        raise PtoError(f"fill_word_bits must be 16 or 32, not {bits}")
    count, length, spare = numbers(frame, (repeats, blocks, gap), repeat_times=15, block_num_32b=15, dst_gap_32b=15)
    dst = Side(pointer_into(frame, pointer, "mat"), (length + spare) * BLOCK_BYTES)
    dst = dst.moved(*numbers(frame, offsets or [0], byte_offset=32))
    if dst.pointer.start % BLOCK_BYTES:
        raise PtoError(f"{op.name} starts at byte {dst.pointer.start}, which is not a multiple of {BLOCK_BYTES}")
    fill_bursts(frame.builder, dst, count, length * BLOCK_BYTES, word(frame, value).to_bytes(8, "little")[: bits // 8])


def _or_printed(handler: Handler) -> Handler:
    """A printed trace has these names too, with one tile or view at each end."""

    def either(frame: Frame, op: Op) -> Any:
        return handler(frame, op) if len(op.operands) > 2 else run_instruction(frame, op)

    return either


_PLAIN: dict[str, Handler] = {
    "copy_gm_to_ubuf": _load_plainly,
    "copy_ubuf_to_gm": _store_plainly,
    "copy_gm_to_cbuf": _load_for_cube,
    **dict.fromkeys(("copy_ubuf_to_ubuf", "copy_ubuf_to_cbuf", "copy_cbuf_to_ubuf"), _in_blocks),
}
HANDLERS: dict[str, Handler] = {
    "mte_gm_ub": _load,
    "mte_ub_gm": _store,
    "mte_gm_l1": _load_for_cube,
    **dict.fromkeys(("mte_ub_ub", "mte_ub_l1", "mte_l1_ub"), _in_blocks),
    **dict.fromkeys(("raw_fill_l1", "create_cbuf_matrix"), _fill),
    **{name: _or_printed(handler) for name, handler in _PLAIN.items()},
}
