"""What the chips demand of the instructions that spread a scalar, a column or a row."""

from collections.abc import Iterator

from ptojax.errors import dims
from ptojax.isa.operands import TileRef
from ptojax.isa.overlaps import lies_exactly_on
from ptojax.isa.record import Borrowing, Operands, chip_rule
from ptojax.isa.regions import Pair, round_up
from ptojax.isa.rules import Field, field_widths
from ptojax.isa.tile.limits.kinds import FIXED_SCRATCH
from ptojax.isa.tile.limits.temporaries import scratch_apart, scratch_reach
from ptojax.targets import A2A3, A5, BLOCK_BYTES, CHIPS, MOST_REPEATS, REGISTER_BYTES, Target, by_target

_ROWS_AT_ONCE = 240
"""Of a column that is too long for a2a3 to spread in one go."""
_SPREADS_FIRST = by_target(CHIPS, a2a3=True, a5=False)
"""Whether a column is copied to scratch before any result is written."""
_IF_CONSTANT = "unless its valid columns are set at run time"


def full_and_spread(o: Operands) -> tuple[str, str]:
    return ("src0", "src1") if o.src0.valid == o.dst.valid and o.src0.layout == "row_major" else ("src1", "src0")


def _spread(o: Operands) -> tuple[str, TileRef]:
    name = "src" if "src" in o._fields else full_and_spread(o)[1]
    return name, getattr(o, name)


def _full(o: Operands) -> tuple[str, TileRef]:
    return (name := full_and_spread(o)[0]), getattr(o, name)


@chip_rule("long-fill", "a5/TExpandS.hpp", A5)
def longs_are_in_rows(o: Operands, target: Target) -> str | None:
    """A dst of 64 bits is row-major, in vec memory."""
    dst = o.dst
    if dst.dtype.size != 8 or (dst.memory.space, dst.layout) == ("vec", "row_major"):
        return None
    outcome = "does not compile" if dst.memory.space == "vec" else "the chip leaves as it is"
    return f"dst is {dst.layout} {dst.dtype} in {dst.memory.space}, which {outcome}; fill a row_major tile in vec"


@chip_rule("fractal-fill", "a2a3/TExpandS.hpp a5/TExpandS.hpp", severity="warning")
def fractals_are_whole(o: Operands, target: Target) -> str | None:
    """In vec memory, the valid region of a fractal dst is its first bytes: the chip takes no account of fractals."""
    dst, region = o.dst, o.dst.region()
    if dst.memory.space != "vec" or not dst.block or region.touched().all():
        return None
    fault = f"dst is {dst.layout} with {dims(dst.valid)} of {dims(dst.shape)} valid"
    return f"{fault}, and the chip fills other elements than those; make all of it valid"


def row_by_row(o: Operands) -> str:
    """a2a3 fetches each value with the scalar unit, unless it can give each row of a whole tile one block."""
    dst, src = o.dst, o.src
    is_whole = dst.valid == dst.shape and src.valid == src.shape == (dst.shape[0], 1)
    return "" if is_whole and dst.pitch == BLOCK_BYTES and dst.dtype.size > 1 else "V>S S:src S>V V"


@chip_rule("one-column", "a5/TRowExpand.hpp", A5, severity="warning", spares_assembly=True)
def has_one_column(o: Operands, target: Target) -> str | None:
    """src has one valid column, unless their number is set at run time."""
    if o.src.valid[1] == 1:
        return None
    return f"src has {o.src.valid[1]} valid columns, which does not compile if that is a constant; make it 1"


@chip_rule("column-pitch", "a5/TRowExpand.hpp a5/TRowExpandBinOp.hpp", A5)
def column_is_alone(o: Operands, target: Target) -> str | None:
    """A column-major tile that is spread has one column."""
    name, tile = _spread(o)
    if tile.layout != "col_major" or tile.shape[1] == 1 or tile.valid[0] < 2 or tile.dtype.size == 8:
        return None
    fault = f"{name} is col_major with {tile.shape[1]} columns"
    return f"{fault}, so the chip takes its values {tile.shape[1]} elements apart; give it one column"


@chip_rule("block-pitch", "a2a3/TRowExpandBinOp.hpp a5/TRowExpandBinOp.hpp")
def _blocks_are_dense(o: Operands, target: Target) -> str | None:
    """A row-major tile whose blocks are spread has rows of 32 bytes."""
    name, tile = _spread(o)
    if tile.layout != "row_major" or min(tile.valid) < 2 or tile.pitch == BLOCK_BYTES:
        return None
    if _SPREADS_FIRST[target] and tile.valid == o.dst.valid and _full(o)[1].pitch == BLOCK_BYTES:
        return None  # of two sources alike, it spreads the one with shorter rows
    fault = f"a row of {name} has {tile.pitch} bytes, but the chip steps through it by 32 and uses the wrong values"
    return f"{fault}; give it {BLOCK_BYTES // tile.dtype.size} columns"


@chip_rule("column-layout", "a2a3/TRowExpandAdd.hpp a2a3/TRowExpandBinOp.hpp", A2A3)
def _tmp_goes_with_a_column(o: Operands, target: Target) -> str | None:
    """With tmp, what is spread is column-major."""
    name, tile = _spread(o)
    if o.tmp is None or tile.layout == "col_major":
        return None
    return f"with tmp, the chip reads the row_major {name} as a dense column, and a debug build stops; leave tmp out"


@chip_rule("column-layout", "a5/TRowExpandAdd.hpp a5/TRowExpandBinOp.hpp", A5, spares_assembly=True)
def _column_is_column_major(o: Operands, target: Target) -> str | None:
    """A single column that is spread over several is column-major."""
    name, tile = _spread(o)
    if tile.layout != "row_major" or tile.valid[1] != 1 or o.dst.valid[1] < 2:
        return None
    fault = f"{name} is one row_major column, so a debug build stops, and any other spreads 32 bytes of each row"
    return f"{fault}; make it col_major"


@chip_rule("column-layout", "a2a3/TRowExpandAdd.hpp a5/TRowExpandAdd.hpp", severity="warning", spares_assembly=True)
def _column_is_told_apart(o: Operands, target: Target) -> str | None:
    """If dst has one valid column, the column that is spread is src1, and is column-major."""
    name, tile = _spread(o)
    if tile.valid != o.dst.valid or tile.valid[1] != 1:
        return None
    if tile.layout == "row_major":
        fault = f"{name} is one row_major column: the C++ library takes 32 bytes a row, or stops; make it col_major"
        return None if o.tmp is not None and _SPREADS_FIRST[target] else fault
    picks_right = name == "src1" or (_SPREADS_FIRST[target] and o.tmp is None)
    return None if picks_right else "src0 has the valid shape of dst, so the C++ library spreads src1; swap the two"


@chip_rule("same-pitch", "a5/TRowExpandBinOp.hpp", A5, severity="warning")
def _short_rows_are_alike(o: Operands, target: Target) -> str | None:
    """If the rows of dst are wholly valid and under 256 bytes, those of the full source are as long."""
    dst, (name, full) = o.dst, _full(o)
    if dst.valid[0] < 2 or dst.valid[1] != dst.shape[1] or dst.pitch >= REGISTER_BYTES or full.pitch == dst.pitch:
        return None
    fault = f"{name} has {full.shape[1]} columns, but the chip steps through it by the {dst.shape[1]} of dst"
    return f"{fault}, {_IF_CONSTANT}; give the two one shape"


def least_blocks(o: Operands) -> Pair:
    return 1, BLOCK_BYTES * min(round_up(o.dst.valid[0], 8), _ROWS_AT_ONCE)


def _blocks(o: Operands) -> Pair:
    """a2a3 turns a column into a block for each row, eight rows at a time."""
    rows = o.dst.valid[0]
    return 1, BLOCK_BYTES * (round_up(rows, 8) if rows <= MOST_REPEATS else _ROWS_AT_ONCE)


def _unnamed_bytes(o: Operands) -> int:
    return _blocks(o)[1] if o.tmp is None and _spread(o)[1].layout == "col_major" else 0


def column_is_read_first(o: Operands, target: Target) -> bool:
    """Whether dst may overlap the column, and lies on the full source exactly or not at all."""
    dst, column, full = o.dst, _spread(o)[1], _full(o)[1]
    is_copied = _SPREADS_FIRST[target] and column.layout == "col_major" and dst.valid[0] <= MOST_REPEATS
    return is_copied and (lies_exactly_on(dst, full) or not dst.region().overlaps(full.region()))


BLOCKS_AT_184_KIB = {A2A3: Borrowing(FIXED_SCRATCH, _unnamed_bytes)}
WITH_A_COLUMN = (
    *(column_is_alone, _blocks_are_dense, _tmp_goes_with_a_column, _short_rows_are_alike),
    *(_column_is_column_major, _column_is_told_apart),
    *scratch_reach("a2a3/TRowExpandBinOp.hpp", _blocks, least_blocks),
    scratch_apart("a2a3/TRowExpandBinOp.hpp", _blocks, A2A3),
)


def is_one_of_its_rows(o: Operands, target: Target) -> bool:
    """Copying a row of dst onto itself changes nothing."""
    return bool((o.src.start - o.dst.start) % o.dst.pitch == 0)


@field_widths("a2a3/TColExpandBinOp.hpp", A2A3, severity="warning")
def _one_instruction_a_column(o: Operands, target: Target) -> Iterator[Field]:
    """If all columns of dst are valid, it has at most 255 valid rows, and rows have at most 8160 bytes. That does not
    hold if the valid columns are set at run time."""
    dst, cure = o.dst, f"split dst, {_IF_CONSTANT}"
    if dst.valid[1] == dst.shape[1] and dst.valid[0] > 1:
        yield Field("the count of valid rows of dst", dst.valid[0], 8, cure)
        for name, tile in (("dst", dst), _full(o)):
            yield Field(f"the count of 32-byte blocks in a row of {name}", tile.pitch // BLOCK_BYTES, 8, cure)


@chip_rule("not-in-place", "a2a3/TColExpandBinOp.hpp a5/TColExpandBinOp.hpp", kind="overlap")
def _row_is_apart(o: Operands, target: Target) -> str | None:
    """The row that is spread is not the first of several in dst."""
    name, row = _spread(o)
    if o.dst.valid[0] < 2 or not o.dst.valid[1] or not lies_exactly_on(o.dst, row):
        return None
    return f"dst lies on {name}, so the chip overwrites that row before it has spread it; give dst bytes of its own"


WITH_A_ROW = _one_instruction_a_column, _row_is_apart
