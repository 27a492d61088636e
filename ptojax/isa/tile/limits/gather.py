"""What a chip asks of gathering and scattering, and where a2a3 does so on the scalar pipe."""

from collections.abc import Iterator

from ptojax.isa.record import Operands, chip_rule
from ptojax.isa.regions import Pair, round_up
from ptojax.isa.rules import Field, field_widths
from ptojax.isa.tile.limits.kinds import (
    WORD_LANES,
    counts_from_one,
    is_behind,
    not_in_place,
    one_register,
    overruns,
    starts_with,
    valid_shapes,
)
from ptojax.isa.tile.limits.temporaries import scratch_apart, scratch_type
from ptojax.numerics.dtypes import I32, U16, U32, DType
from ptojax.numerics.elements import CmpMode
from ptojax.targets import A2A3, A5, BLOCK_BYTES, CHIPS, REGISTER_BYTES, Target, by_target

GATHERS, _SCATTERS = "a2a3/TGather.hpp a5/TGather.hpp", "a2a3/TScatter.hpp a5/TScatter.hpp"
_LONGS = "a5/Int64Rearrange.hpp"

# By index.


def gather_scratch(o: Operands) -> Pair:
    """The byte offsets of 16-bit elements. Those of wider ones are made in dst."""
    return 1, U32.size * o.dst.valid[0] * o.dst.shape[1] * (o.dst.dtype.size == 2)


@valid_shapes("a2a3/TGather.hpp", A2A3)
def _scratch_like_indices(o: Operands) -> dict[str, Pair]:
    """tmp has the valid shape of indices."""
    return {} if o.tmp is None else {"tmp": o.indices.valid}


@chip_rule("index-type", "a5/TGather.hpp", A5)
def _short_indices(o: Operands, target: Target) -> str | None:
    """The indices of bytes have 16 bits."""
    if o.dst.dtype.size > 1 or o.indices.dtype.size == 2:
        return None
    return f"indices is {o.indices.dtype}, but for {o.dst.dtype} the chip reads each as two of 16 bits; make it u16"


def _is_used_up_in_time(o: Operands, name: str) -> bool:
    """A row's offsets are made from its indices, and are read as its elements are written."""
    tile, pitch = getattr(o, name), U32.size * o.dst.shape[1]
    return name != "src0" and starts_with(o.tmp, tile) and (name == "dst" or pitch <= tile.pitch)


def _is_one_register(o: Operands) -> bool:
    return bool(o.dst.valid[0] == 1 and o.dst.valid[1] * o.indices.dtype.size <= REGISTER_BYTES)


GATHER_RULES = (
    scratch_type("a2a3/TGather.hpp", "indices", A2A3),
    _scratch_like_indices,
    _short_indices,
    one_register("dst", _LONGS),
    scratch_apart("a2a3/TGather.hpp", gather_scratch, A2A3, unless=_is_used_up_in_time),
    not_in_place(
        "a2a3/TGather.hpp", "dst", "src0", A2A3, unless=lambda o: _is_one_register(o) and o.dst.dtype.size < 4
    ),
    not_in_place("a5/TGather.hpp", "dst", "src0", A5, unless=_is_one_register),
)
SCATTER_RULES = one_register("indices", _LONGS), not_in_place(_SCATTERS, "dst", "src indices")


def scatter_stages(o: Operands) -> str:
    return "V:dst V>S S:dst,src,indices S>V"


# By pattern.


def _is_by_rows(o: Operands) -> bool:
    """Whether the pattern picks some of the rows."""
    return bool(o.axis == "col" and o.mask_pattern.step > 1)


def packs_behind(o: Operands, target: Target) -> bool:
    return bool(o.dst.start <= o.src.start) if o.axis == "row" else is_behind(o.dst, o.src)


@valid_shapes("a2a3/TGather.hpp", A2A3)
def _picked_shape(o: Operands) -> dict[str, Pair]:
    """Along a row, all columns of dst are valid. Along a column, its valid rows are those that are picked."""
    rows, columns = o.dst.valid
    return {"dst": (rows, o.dst.shape[1]) if o.axis == "row" else (o.src.valid[0] // o.mask_pattern.step, columns)}


@chip_rule("long-patterns", "a5/TGather.hpp", A5)
def _longs_along_rows(o: Operands, target: Target) -> str | None:
    """64-bit elements are picked along a row."""
    if o.dst.dtype.size < 8 or o.axis == "row":
        return None
    return f"picking rows of {o.dst.dtype} does not compile; pick them as twice as many columns of u32"


@overruns(GATHERS)
def _a_row_for_each_row(o: Operands) -> int:
    """Along a column, dst has room for all the valid rows of src: the chip picks so many, and reads on past src."""
    rows, columns = o.src.valid
    return int((rows - 1) * o.dst.pitch + columns * o.dst.dtype.size if _is_by_rows(o) and columns else 0)


def _row_start(o: Operands, name: str, rows: int) -> Iterator[Field]:
    """`rows` is how many the pattern picks."""
    if o.axis == "col" and rows and o.dst.dtype.size < 8:
        start = ((rows - 1) * o.mask_pattern.step + o.mask_pattern.first) * getattr(o, name).shape[1]
        yield Field(f"the position in {name} of the last row that is picked", start, 16, "take fewer rows at once")


@field_widths(GATHERS)
def _picked_row_start(o: Operands, target: Target) -> Iterator[Field]:
    """Along a column, the rows that are picked start within the first 65536 elements of src."""
    return _row_start(o, "src", len(range(o.mask_pattern.first, o.src.valid[0], o.mask_pattern.step)))


@field_widths(_SCATTERS)
def _spread_row_start(o: Operands, target: Target) -> Iterator[Field]:
    """Along a column, the rows that are picked start within the first 65536 elements of dst."""
    return _row_start(o, "dst", o.src.valid[0] * _is_by_rows(o))


@chip_rule("index-range", "a5/TScatter.hpp", A5)
def _short_pitch(o: Operands, target: Target) -> str | None:
    """Along a row, dst has fewer than 65536 columns."""
    if o.axis == "col" or o.mask_pattern.step == 1 or o.dst.shape[1] < 1 << 16:
        return None
    return (
        f"dst has {o.dst.shape[1]} columns, which does not compile, as the number must fit in 16 bits; split the rows"
    )


@chip_rule("byte-rows", "a2a3/TScatter.hpp", A2A3)
def _room_for_pairs(o: Operands, target: Target) -> str | None:
    """Along a column, bytes fill at most half a row of dst."""
    columns = o.src.valid[1]
    if not _is_by_rows(o) or o.dst.dtype.size > 1 or 2 * columns <= o.dst.pitch:
        return None
    fault = f"the chip copies {2 * columns} bytes for the {columns} of each row, and so fills rows that should be zero"
    return f"{fault}; scatter pairs of bytes as 16-bit elements"


PICK_RULES = (
    _picked_shape,
    _longs_along_rows,
    one_register("src", "a5/TGather.hpp", step=lambda o: o.mask_pattern.step),
    _a_row_for_each_row,
    _picked_row_start,
)
SPREAD_RULES = (
    one_register("src", _LONGS),
    not_in_place(_SCATTERS, "dst", "src", unless=lambda o: o.mask_pattern.step == 1),
    _spread_row_start,
    _short_pitch,
    _room_for_pairs,
)


def spread_stages(o: Operands) -> str:
    """P1111 is a plain move."""
    if o.mask_pattern.step == 1:
        return ""
    return "V>S V S>V" if _is_by_rows(o) else "V:dst V>S S:dst,src S>V"


# By comparison.


def match_stages(o: Operands) -> str:
    """Scalar code stores the counts, and no flag follows it.

    It also copies a k_value for i32 before any flag, but so late that the vendor's hardware test passes.
    """
    return "V>S S>V V S:cdst"


@chip_rule(
    "integer-equality", GATHERS, facts=by_target(CHIPS, a2a3=(I32, "does not compile"), a5=(U16, "tests for EQ"))
)
def _orderable(o: Operands, unordered: tuple[DType, str]) -> str | None:
    """cmp_mode is EQ for i32 on a2a3, and for u16 on a5."""
    dtype, outcome = unordered
    if o.src0.dtype is not dtype or o.cmp_mode is CmpMode.EQ:
        return None
    return f"with GT and a src0 of {dtype}, the vendor's code {outcome}; convert src0 to f32"


@chip_rule("whole-registers", "a5/TGather.hpp", A5)
def _whole_registers(o: Operands, target: Target) -> str | None:
    """The chip takes 64 columns at once, or 128 of bytes. Its rows are so long, and only 32-bit elements end early."""
    (rows, columns), size = o.src0.valid, o.src0.dtype.size
    taken = round_up(columns, WORD_LANES * (2 if size == 1 else 1))
    if size < 4 and rows and taken != columns:
        return f"src0 has {columns} valid columns, but the chip also lists matches up to column {taken}; pad the rows"
    if rows > 1 and columns and taken != o.src0.shape[1]:
        fault = f"src0 has {o.src0.shape[1]} columns, but the chip counts {taken} positions for each row"
        return f"{fault}; give it {taken} columns"
    return None


MATCH_RULES = _orderable, _whole_registers

# By blocks.


def _has_tail(o: Operands) -> bool:
    return bool(o.dst.valid[0] and o.dst.valid[1] * o.dst.dtype.size % REGISTER_BYTES)


@chip_rule("block-tails", "a2a3/TGatherB.hpp", A2A3)
def _tails_in_step(o: Operands, target: Target) -> str | None:
    """Several rows are a multiple of 256 bytes each, unless offset has eight columns."""
    if o.dst.valid[0] == 1 or not _has_tail(o) or o.offset.pitch == BLOCK_BYTES:
        return None
    fault = f"rows of {o.dst.valid[1] * o.dst.dtype.size} bytes end in a tail, for which the chip takes offset to have"
    return f"{fault} 8 columns, not {o.offset.shape[1]}; make the valid columns of dst a multiple of 256 bytes"


@overruns("a2a3/TGatherB.hpp", A2A3)
def _whole_repeats(o: Operands) -> int:
    """dst has room for its last row up to a multiple of 256 bytes."""
    rows, columns = o.dst.valid
    return int((rows - 1) * o.dst.pitch + round_up(columns * o.dst.dtype.size, REGISTER_BYTES) if _has_tail(o) else 0)


def _is_one_repeat(o: Operands) -> bool:
    return bool(o.dst.valid[0] == 1 and o.dst.valid[1] * o.dst.dtype.size <= REGISTER_BYTES)


BLOCK_RULES = (
    _tails_in_step,
    _whole_repeats,
    not_in_place("a2a3/TGatherB.hpp a5/TGatherB.hpp", "dst", "src offset", unless=_is_one_repeat),
    counts_from_one("a5/TGatherB.hpp", lambda o: o.dst.valid[0] and not o.dst.valid[1] and "dst"),
)
