"""What a chip asks of transposing, joining, interleaving and padding, and where a2a3 does so on the scalar pipe."""

from collections.abc import Iterator

from ptojax.errors import dims
from ptojax.isa.overlaps import lies_exactly_on
from ptojax.isa.record import Operands, chip_rule
from ptojax.isa.regions import Pair, ceil_div, round_up
from ptojax.isa.rules import Field, field_widths
from ptojax.isa.tile.limits.kinds import (
    ON_SCALARS,
    counts_from_one,
    declared_alike,
    given,
    is_apart,
    not_in_place,
    overruns,
    starts_with,
    valid_shapes,
    vec_bytes,
)
from ptojax.isa.tile.limits.temporaries import scratch_apart
from ptojax.targets import A2A3, A5, BLOCK_BYTES, CHIPS, MOST_REPEATS, REGISTER_BYTES, Target, by_target

_SHORT_POSITIONS = 1 << 16

# Transposes.


def rows_at_once(size: int) -> int:
    """How many a2a3's vector unit transposes, for elements of `size` bytes."""
    return 32 if size == 1 else 16


def _is_by_scalars(o: Operands) -> bool:
    return bool(o.dst.shape[1] % rows_at_once(o.src.dtype.size))


def transpose_scratch(o: Operands) -> Pair:
    (rows, columns), size = o.src.valid, o.src.dtype.size
    return 1, 0 if _is_by_scalars(o) else columns * round_up(rows, rows_at_once(size)) * size


def transpose_stages(o: Operands) -> str:
    return ON_SCALARS if _is_by_scalars(o) else ""


TRANSPOSES_IN_TMP = by_target(CHIPS, a2a3=True, a5=False)


def is_transposed_in_tmp(o: Operands, target: Target) -> bool:
    return TRANSPOSES_IN_TMP[target] and not _is_by_scalars(o)


def _is_its_own_copy(o: Operands, name: str) -> bool:
    return starts_with(o.dst, o.tmp) and o.dst.shape[1] == round_up(o.src.valid[0], rows_at_once(o.src.dtype.size))


@overruns("a2a3/TTrans.hpp", A2A3, name="tmp")
def _whole_blocks_of_scratch(o: Operands) -> int:
    """tmp has room for the columns of src up to a multiple of 32 bytes."""
    columns, needed = o.src.valid[1], transpose_scratch(o)[1]
    is_reported = needed > o.tmp.size
    return 0 if is_reported or not needed else needed // columns * round_up(columns, BLOCK_BYTES // o.src.dtype.size)


@field_widths("a2a3/TTrans.hpp", A2A3)
def _transpose_fields(o: Operands, target: Target) -> Iterator[Field]:
    """Unless its valid rows are a multiple of 16, or of 32 for bytes, a row of src has at most 255 blocks."""
    (rows, columns), size = o.src.valid, o.src.dtype.size
    if not _is_by_scalars(o) and rows % rows_at_once(size):
        yield Field("the number of blocks in a row of src", ceil_div(columns * size, BLOCK_BYTES), 8, "split the rows")


def _is_scattered(o: Operands) -> bool:
    """a5 scatters the rows of a wide tile, and gathers the columns of any other."""
    return bool(o.src.shape[0] < o.src.shape[1])


@chip_rule("index-range", "a5/TTrans.hpp", A5)
def _short_positions(o: Operands, target: Target) -> str | None:
    """With elements of 8 or 16 bits, there are at most 65536 in dst if src is wider than high, and otherwise in src."""
    name, tile = ("dst", o.dst) if _is_scattered(o) else ("src", o.src)
    if tile.dtype.size > 2 or tile.shape[0] * tile.shape[1] <= _SHORT_POSITIONS:
        return None
    fault = f"{name} is {dims(tile.shape)} {tile.dtype}, which does not compile, as its positions must fit in 16 bits"
    return f"{fault}; transpose it in parts"


TRANSPOSE_RULES = (
    scratch_apart("a2a3/TTrans.hpp", transpose_scratch, A2A3, unless=lambda o, name: name == "dst")._replace(
        text="What the chip uses of tmp does not overlap src.", is_for_check=False
    ),
    scratch_apart("a2a3/TTrans.hpp", transpose_scratch, A2A3, unless=_is_its_own_copy),
    not_in_place("a2a3/TTrans.hpp", "dst", "src", A2A3, unless=lambda o: not _is_by_scalars(o)),
    not_in_place("a5/TTrans.hpp", "dst", "src", A5),
    _whole_blocks_of_scratch,
    _transpose_fields,
    _short_positions,
    counts_from_one("a5/TTrans.hpp", lambda o: any(o.src.valid) and not o.src.valid[_is_scattered(o)] and "src"),
)

# Joins.

_JOINS = "a2a3/TConcat.hpp a5/TConcat.hpp"


def join_stages(o: Operands) -> str:
    """Scalar code copies a src1 that does not start on a block, and no flag follows it."""
    return "V:dst,src0 V>S MTE2>S S:dst,src1" if o.src0.valid[1] * o.dst.dtype.size % BLOCK_BYTES else ""


def row_join_stages(o: Operands) -> str:
    """The flags around a row whose src1 does not start on a block depend on data, and are left out."""
    return "MTE2>S S:dst_idx,src0_idx,src1_idx S>V V"


def are_joined_already(o: Operands, target: Target) -> bool:
    """Whether each source that shares bytes with dst lies just where it is copied to."""
    second = o.dst._replace(start=o.dst.start + o.src0.valid[1] * o.dst.dtype.size)
    parts = (o.dst._replace(valid=o.src0.valid), o.src0), (second._replace(valid=o.src1.valid), o.src1)
    return all(lies_exactly_on(part, source) or is_apart(o.dst, source) for part, source in parts)


def _joined_columns(o: Operands) -> int:
    return int(o.dst.valid[1] if "src0_idx" in o._fields else o.src0.valid[1] + o.src1.valid[1])


def _last_position(o: Operands) -> int:
    rows = o.dst.valid[0]
    return int((rows - 1) * o.dst.shape[1] + _joined_columns(o) - 1 if rows and o.src1.valid[1] else 0)


@field_widths("a5/TConcat.hpp", A5)
def _positions_of_halves(o: Operands, target: Target) -> Iterator[Field]:
    """With 16-bit elements, src1 goes within the first 65536 of dst."""
    if o.dst.dtype.size == 2:
        yield Field("the last position in dst", _last_position(o), 16, "join fewer rows at once")


@field_widths("a5/TConcat.hpp", A5, severity="warning")
def _positions_of_bytes(o: Operands, target: Target) -> Iterator[Field]:
    """With bytes, src1 goes within the first 256 of dst, since the vendor's code counts positions in bytes too."""
    if o.dst.dtype.size == 1:
        yield Field("the last position in dst", _last_position(o), 8, "join pairs of bytes as 16-bit elements")


@valid_shapes("a5/TConcat.hpp", A5)
def _exactly_joined(o: Operands) -> dict[str, Pair]:
    """dst has as many valid columns as the sources together."""
    return {"dst": (o.dst.valid[0], _joined_columns(o))}


@valid_shapes(_JOINS)
def _one_total(o: Operands) -> dict[str, Pair]:
    """dst_idx has one valid column."""
    return {name: (tile.valid[0], 1) for name, tile in given(o, "dst_idx").items()}


_JOIN_RULES = (
    not_in_place(_JOINS, "dst", "src1", unless=lambda o: not o.src0.valid[1]),
    _positions_of_halves,
    _positions_of_bytes,
)
JOIN_RULES, ROW_JOIN_RULES = (*_JOIN_RULES, _exactly_joined), (*_JOIN_RULES, _one_total)

# Interleaving. Each row of dst0 is finished before the second halves of the sources, or src1, are read.

_WEAVING, _UNWEAVING = "a5/TInterleave.hpp", "a5/TDeInterleave.hpp"
_ALIKE = declared_alike(f"{_WEAVING} {_UNWEAVING}", "dst1 dst0", "src1 src0")._replace(targets=(A5,))
INTERLEAVE_RULES = _ALIKE, not_in_place(_WEAVING, "dst0", "src0 src1", A5)
DEINTERLEAVE_RULES = _ALIKE, not_in_place(_UNWEAVING, "dst0 dst1", "src1", A5)
SPLIT_RULES = (declared_alike(_UNWEAVING, "dst1 dst0")._replace(targets=(A5,)),)

# Padding.

PADDING = "a2a3/TFillPad.hpp a5/TFillPad.hpp"


def _pads_within_blocks(o: Operands) -> bool:
    """Where the tiles have one pad value, a2a3 takes it that TLOAD has filled up the last block of each row."""
    return bool(o.dst.memory.space == "vec" and o.dst.pad != o.src.pad)


def pad_stages(o: Operands) -> str:
    """Scalar code pads bytes up to a block, and waits for its stores itself."""
    return "V>S V" if o.dst.dtype.size == 1 and _pads_within_blocks(o) else ""


@chip_rule("padded-tiles", f"common/pto_instr.hpp {PADDING}")
def _paddable(o: Operands, target: Target) -> str | None:
    """dst and src are both row-major in vec memory, or are one nz tile in mat memory."""
    dst, src = o.dst, o.src
    if dst.memory.space != src.memory.space:
        fault = f"dst is in {dst.memory.space} memory but src in {src.memory.space}, which does not compile"
        return f"{fault}; pad within one memory"
    if dst.memory.space == "mat":
        if not dst.layout == src.layout == "nz":
            return "a row_major tile in mat memory does not compile here; make dst and src nz"
        is_one = dst.region() == src.region()
        return None if is_one else "in mat memory the chip only pads dst, and copies nothing; pass one tile as both"
    if dst.layout == src.layout == "row_major" or (dst.layout == src.layout and src.valid == dst.shape):
        return None
    return "in vec memory the chip takes an nz tile as row_major, and pads the wrong bytes; pad before converting"


@chip_rule("padded-rows", "a5/TFillPad.hpp", A5)
def _no_fewer_rows(o: Operands, target: Target) -> str | None:
    """dst has no fewer valid rows than src."""
    lacking = (o.src.valid[0] - o.dst.valid[0]) * o.dst.pitch
    if o.dst.memory.space == "mat" or lacking < 2 * REGISTER_BYTES:  # less rounds to no trips
        return None
    fault = f"dst has {o.dst.valid[0]} valid rows and src {o.src.valid[0]}, so the number of rows to pad wraps around"
    return f"{fault} and the chip overwrites other tiles; make the rows of dst valid"


@field_widths("a2a3/TFillPad.hpp", A2A3)
def _padded_row_count(o: Operands, target: Target) -> Iterator[Field]:
    """Rows of 16 or 32-bit elements that end within a block number at most 510."""
    (rows, columns), size = o.src.valid, o.src.dtype.size
    if size > 1 and columns * size % BLOCK_BYTES and _pads_within_blocks(o):
        what = f"the number of valid rows of src after the first {MOST_REPEATS}"
        yield Field(what, max(rows - MOST_REPEATS, 0), 8, f"pad at most {2 * MOST_REPEATS} rows at once")


@chip_rule("memory-end", "a2a3/TFillPad.hpp", A2A3, kind="capacity")
def _ends_below_the_top(o: Operands, target: Target) -> str | None:
    """The first row of dst, as far as src is valid, does not end with the last block of vec memory."""
    end = o.dst.start + round_up(o.src.valid[1] * o.src.dtype.size, BLOCK_BYTES)
    if o.dst.memory.space != "vec" or o.dst.memory.is_private or end != vec_bytes(target):
        return None
    fault = f"with no column to pad, the chip still starts a fill at byte {end}, past vec memory, and faults"
    return f"{fault}; place dst lower"


PAD_RULES = _paddable, _no_fewer_rows, _padded_row_count, _ends_below_the_top
