"""What a chip needs of the forms of TEXTRACT and TMOV that have a third tile, and how it goes about them."""

from collections.abc import Callable, Iterator
from itertools import combinations

from ptojax.errors import dims
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Borrowing, Operands, chip_rule
from ptojax.isa.regions import ceil_div, round_up
from ptojax.isa.rules import Field, field_widths, overlap
from ptojax.isa.tile.limits.kinds import FIXED_SCRATCH
from ptojax.targets import A2A3, A5, BLOCK_BYTES, CHIPS, FRACTAL_ROWS, Target, by_target

_SCRATCH_BYTES = 8 << 10


def _rectangles(o: Operands) -> Iterator[tuple[str, TileRef, bool]]:
    """Each result's name and tile, and whether its first column starts a block of src."""
    for name, column in (("dst0", o.index_col0), ("dst1", o.index_col1)):
        yield name, getattr(o, name), not column * o.src.dtype.size % BLOCK_BYTES


def _course(takes_any_column: bool) -> Callable[[Operands], str]:
    def stages(o: Operands) -> str:
        words = [
            f"V>S S:{name},src S>V" if tile.valid == (1, 1) or not (is_aligned or takes_any_column) else f"V:{name},src"
            for name, tile, is_aligned in _rectangles(o)
        ]
        return " ".join(words) if any(">" in word for word in words) else ""

    return stages


def _widened_rows(o: Operands) -> int:
    """a2a3 copies pairs of bytes, so it takes an odd number of them through f16."""
    odd = (tile for _, tile, is_aligned in _rectangles(o) if is_aligned and tile.valid[1] * tile.dtype.size % 2)
    return max((tile.valid[0] for tile in odd if tile.valid != (1, 1)), default=0)


TWO_STAGES = by_target(CHIPS, a2a3=_course(False), a5=_course(True))
TWO_BORROWS = {A2A3: Borrowing(FIXED_SCRATCH, lambda o: min(2 * BLOCK_BYTES * _widened_rows(o), _SCRATCH_BYTES))}


@chip_rule("spare-row", "a2a3/TExtract.hpp", A2A3)
def _has_no_spare_row(o: Operands, target: Target) -> str | None:
    """Neither result is compact with a row to spare."""
    spare = [name for name, tile, _ in _rectangles(o) if tile.compact == 2]
    return f"{spare[0]} is compact with a row to spare, which does not compile; make it plain" if spare else None


@field_widths("a2a3/TExtract.hpp", A2A3)
def _widening_fits(o: Operands, target: Target) -> Iterator[Field]:
    """Where a rectangle has several rows of an odd number of bytes, a row of src has at most 255 blocks."""
    if _widened_rows(o) > 1:
        yield Field("the pitch of src in blocks", o.src.pitch // BLOCK_BYTES, 8, "take an even number of columns")


TWO_RULES = _has_no_spare_row, _widening_fits


def _index_bytes(o: Operands) -> int:
    rows, columns = o.dst.valid
    return 2 * BLOCK_BYTES + 2 * ceil_div(rows, FRACTAL_ROWS) * (int(columns) // 2) if o.grp_axis else 0


def _scale_bytes(o: Operands) -> int:
    """The chip takes so many from the start of src, whatever its shape."""
    return round_up(o.dst.valid[0], FRACTAL_ROWS) * int(o.dst.valid[1])


@chip_rule("scales-tmp", "a5/TMov.hpp", A5, kind="scratch")
def _has_its_indices(o: Operands, target: Target) -> str | None:
    """tmp has the type of dst, and along axis 1, 64 bytes and two more for each fractal of dst."""
    if o.tmp.dtype is not o.dst.dtype:
        return f"tmp is {o.tmp.dtype}, which does not compile; make it {o.dst.dtype}, as dst is"
    if o.tmp.size < (needed := _index_bytes(o)):
        return f"tmp has {o.tmp.size} bytes, so the chip overwrites what follows it; give it {needed}"
    return None


@chip_rule("no-overlap", "a5/TMov.hpp", A5, kind="overlap")
def _lies_apart(o: Operands, target: Target) -> str | None:
    """The bytes that the chip uses of dst, src and tmp do not overlap."""
    sizes = {"dst": _scale_bytes(o), "src": _scale_bytes(o), "tmp": _index_bytes(o)}
    as_rows = {"layout": "row_major", "block": 0, "parent_end": None, "dtype": o.dst.dtype}
    used = o._replace(**{name: getattr(o, name)._replace(shape=(1, size), **as_rows) for name, size in sizes.items()})
    fault = next(filter(None, (overlap(used, *pair) for pair in combinations(sizes, 2))), None)
    return fault and f"{fault}: the chip overwrites bytes that it has yet to read"


@chip_rule("whole-scales", "a5/TMov.hpp", A5)
def _is_whole(o: Operands, target: Target) -> str | None:
    """The valid scales are whole pairs, and dst has no other columns.

    Along axis 0 they fill whole fractals. Along axis 1, src has room for the zeros that fill up the last.
    """
    rows, columns = o.dst.valid
    if columns % 2 or (not o.grp_axis and rows % FRACTAL_ROWS):
        unit = dims((1 if o.grp_axis else FRACTAL_ROWS, 2))
        return f"dst has {dims(o.dst.valid)} valid, so the chip leaves scales out; make that a multiple of {unit}"
    if rows > FRACTAL_ROWS and o.dst.shape[1] != columns:
        return f"the chip fills dst as if it had {columns} columns, not {o.dst.shape[1]}; give it just so many"
    if o.grp_axis and o.src.size < (needed := _scale_bytes(o)):
        return f"src has {o.src.size} bytes, but the chip fills it up with zeros to {needed}; make it that large"
    return None


@chip_rule("dense-scales", "a5/TMov.hpp", A5, severity="warning")
def _has_no_gaps(o: Operands, target: Target) -> str | None:
    """src has no gaps between its rows. The chip skips none, which is right only if TQUANT left none either."""
    lines, width = o.dst.valid[:: 1 if o.grp_axis else -1]
    if o.src.shape[0] == 1 or lines <= 1 or o.src.shape[1] == width:
        return None
    fault = f"the chip reads src as if it had {width} columns, not {o.src.shape[1]}"
    return f"{fault}, which is wrong unless TQUANT wrote it so; give it just so many, or one row"


SCALES_RULES = _has_its_indices, _lies_apart, _is_whole, _has_no_gaps
