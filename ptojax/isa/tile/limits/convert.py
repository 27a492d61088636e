"""What the chips demand of conversions, and when those may work in place."""

from collections.abc import Iterator
from itertools import product

from ptojax.isa.operands import TileRef
from ptojax.isa.overlaps import lies_exactly_on
from ptojax.isa.record import Operands, Rule
from ptojax.isa.regions import Pair, round_up
from ptojax.isa.rules import Field, field_widths
from ptojax.isa.tile.limits.temporaries import Needs, scratch_apart, scratch_reach
from ptojax.numerics.dtypes import F32, I8
from ptojax.targets import A2A3, BLOCK_BYTES, CHIPS, MOST_REPEATS, REGISTER_BYTES, Target, by_target

_DOES_TAILS_LAST = by_target(CHIPS, a2a3=True, a5=False)
"""Whether the whole repeats of all rows come first, and then what is left of each."""


def stays_behind(o: Operands, target: Target) -> bool:
    """Whether dst, having elements of another size, only ever overwrites what the chip has read of the sources."""
    sources = (tile for name, tile in zip(o._fields, o, strict=True) if name.startswith("src"))
    return all(_follows(o.dst, tile._replace(valid=o.dst.valid), target) for tile in sources)


def _follows(dst: TileRef, src: TileRef, target: Target) -> bool:
    if not dst.region().overlaps(src.region()):
        return True
    if dst.dtype.bits == src.dtype.bits or dst.layout != "row_major":
        return lies_exactly_on(dst, src)
    rows, columns = dst.valid
    if any(_end_bit(dst, *corner) > _end_bit(src, *corner) for corner in product((0, rows - 1), (0, columns - 1))):
        return False
    tail = _tail(dst, src) if _DOES_TAILS_LAST[target] else 0
    heads, tails = (rows, columns - tail), (rows, tail)
    return not dst.region(valid=heads).overlaps(src.part(0, columns - tail, tails, tails))


def _end_bit(tile: TileRef, row: int, column: int) -> int:
    return 8 * (tile.start + row * tile.pitch) + (column + 1) * tile.dtype.bits


def _tail(dst: TileRef, src: TileRef) -> int:
    """The columns after a row's whole repeats."""
    return dst.valid[1] % (REGISTER_BYTES // max(dst.dtype.size, src.dtype.size))


@field_widths("a2a3/TCvt.hpp", A2A3, severity="warning")
def tail_strides(o: Operands, target: Target) -> Iterator[Field]:
    """If several rows end in part of a repeat, each has at most 8160 bytes. TCVT does not check that, but the vendor's
    other instructions take it as the limit of a stride."""
    if o.dst.valid[0] > 1 and _tail(o.dst, o.src):
        for name in ("dst", "src"):
            blocks = getattr(o, name).pitch // BLOCK_BYTES
            yield Field(f"the count of 32-byte blocks in a row of {name}", blocks, 8, "convert one row at a time")


def bytes_to_wrap_f32(dst: TileRef, src: TileRef) -> int:
    """What a2a3 writes to tmp: the whole repeats of one row, and then the tails of all rows at the pitch of src."""
    (rows, columns), tail = dst.valid, _tail(dst, src)
    for_heads = min(columns * F32.size // REGISTER_BYTES, MOST_REPEATS) * REGISTER_BYTES
    for_tails = (min(rows, MOST_REPEATS) - 1) * src.pitch + round_up(tail * F32.size, BLOCK_BYTES)
    return max(for_heads, for_tails if tail else 0)


def wrapping_scratch(least: Needs) -> tuple[Rule, ...]:
    """`least` gives the i32 elements of one repeat, or nothing for a use that does not go by way of tmp."""

    def needs(o: Operands) -> Pair:
        size = least(o)[1]
        if size and o.dst.dtype is I8:  # it also masks 16-bit words, in the second half of the repeat
            return 1, max(size, REGISTER_BYTES // 2 + size // 2)
        return 1, bytes_to_wrap_f32(o.dst, o.src) if size and o.src.dtype is F32 else size

    def is_spare(o: Operands, name: str) -> bool:
        return name == "src" and o.src.dtype is F32 and bool(o.tmp.start == o.src.start)

    return *scratch_reach("a2a3/TCvt.hpp", needs, least), scratch_apart("a2a3/TCvt.hpp", needs, A2A3, unless=is_spare)
