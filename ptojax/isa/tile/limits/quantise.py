"""What a chip asks of quantising and of its inverse."""

from itertools import combinations

from ptojax.errors import dims
from ptojax.isa.record import Operands, chip_rule
from ptojax.isa.regions import Pair, ceil_div, round_up
from ptojax.isa.tile.limits.kinds import (
    declared_alike,
    given,
    is_apart,
    overruns,
    starts_with,
    trailing,
    valid_shapes,
)
from ptojax.isa.tile.limits.temporaries import scratch_apart
from ptojax.numerics.dtypes import F32
from ptojax.targets import A2A3, A5, BLOCK_BYTES, MX_GROUP, REGISTER_BYTES, Target

_FACTORS, _SOURCE = "scale offset", "a5/TQuant.hpp"
_ALIKE = declared_alike("common/pto_instr.hpp", "offset scale")


def dequantise_stages(o: Operands) -> str:
    return "V>S S:scale,offset S>V V"


@valid_shapes("a5/TDeQuant.hpp", A5)
def _factor_for_each_row(o: Operands) -> dict[str, Pair]:
    """scale and offset have the valid rows of dst."""
    return {name: (o.dst.valid[0], tile.valid[1]) for name, tile in given(o, _FACTORS).items()}


@overruns("a5/TDeQuant.hpp", A5)
def _whole_registers(o: Operands) -> int:
    """dst has room for a last row of more than 256 bytes up to a multiple of 256."""
    rows, width = o.dst.valid[0], o.dst.valid[1] * F32.size
    return int((rows - 1) * o.dst.pitch + round_up(width, REGISTER_BYTES) if rows and width > REGISTER_BYTES else 0)


DEQUANTISE_RULES = _ALIKE, _factor_for_each_row, _whole_registers


def quantise_scratch(o: Operands) -> Pair:
    return 1, F32.size * o.src.valid[0] * o.src.shape[1]


@chip_rule("factor-layout", f"a2a3/TQuant.hpp a2a3/TRowExpandMul.hpp {_SOURCE}")
def _side_by_side(o: Operands, target: Target) -> str | None:
    """For several rows, scale and offset are col_major."""
    if o.src.valid[0] <= 1 or o.scale.layout == "col_major":
        return None
    return "scale is row_major, so the chip takes the rows' factors from along its first row; make it col_major"


@valid_shapes("a2a3/TQuant.hpp a2a3/TRowExpandMul.hpp", A2A3)
def _one_factor_a_row(o: Operands) -> dict[str, Pair]:
    """scale and offset have the valid rows of src, and one valid column."""
    return dict.fromkeys(given(o, _FACTORS), (o.src.valid[0], 1))


QUANTISE_RULES = (
    _ALIKE,
    _side_by_side,
    _one_factor_a_row,
    scratch_apart("a2a3/TQuant.hpp", quantise_scratch, A2A3),
)


def _interleaved(shape: Pair) -> Pair:
    return ceil_div(shape[0], 2 * MX_GROUP), 2 * shape[1]


@chip_rule("exponent-shape", _SOURCE, A5)
def _declared_exponents(o: Operands, target: Target) -> str | None:
    """With interleave, exp has a row for each 64 of src, and twice its columns up to a multiple of 32."""
    rows, columns = _interleaved(o.src.shape)
    if not o.interleave or o.exp.shape == (wanted := (rows, round_up(columns, BLOCK_BYTES))):
        return None
    return f"exp is {dims(o.exp.shape)}, which does not compile with interleave; make it {dims(wanted)}"


@valid_shapes(_SOURCE, A5)
def _valid_exponents(o: Operands) -> dict[str, Pair]:
    """With interleave, exp has a valid row for each 64 of src, and twice its valid columns."""
    return {"exp": _interleaved(o.src.valid)} if o.interleave else {}


@chip_rule("row-spacing", _SOURCE, A5, severity="warning")
def _spaced_as_source(o: Operands, target: Target) -> str | None:
    """For several rows with groups along them, dst has the columns of src."""
    have, wanted = o.dst.shape[1], o.src.shape[1]
    if not o.grp_axis or o.src.valid[0] <= 1 or have == wanted:
        return None
    return f"dst has {have} columns, but the vendor's library puts its rows {wanted} apart, as in src; give it {wanted}"


@chip_rule("cleared-source", _SOURCE, A5, kind="overlap", severity="warning")
def _owns_its_padding(o: Operands, target: Target) -> str | None:
    """A 16-bit src that is a sub-view has only valid columns, since the chip clears the others."""
    src = o.src
    if src.parent_end is None or src.dtype.size != 2 or src.valid[1] == src.shape[1]:
        return None
    fault = f"the chip clears columns {src.valid[1]} to {src.shape[1] - 1} of src, which belong to its parent"
    return f"{fault}; copy the sub-view to a tile of its own"


@chip_rule("not-in-library", f"common/pto_instr.hpp {_SOURCE}", A5, severity="warning")
def only_documented(o: Operands, target: Target) -> str:
    """The manual has this form, but the vendor's library for the chip does not."""
    return "the vendor's library has no code for exp_zz, so this does not compile with it; use TMOV on exp"


def narrows_in_place(o: Operands, target: Target) -> bool:
    """dst may lie behind src, and the vendor's hardware test says that scaling may replace max."""
    tiles = given(o, "src exp max" if starts_with(o.max, o.scaling) else "src exp max scaling").values()
    is_narrowing = trailing("dst", "src", "exp max scaling")(o, target)
    return is_narrowing and all(is_apart(*pair) for pair in combinations(tiles, 2))


GROUP_RULES = _declared_exponents, _valid_exponents, _spaced_as_source, _owns_its_padding
