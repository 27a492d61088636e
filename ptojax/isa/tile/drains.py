"""The raw ways out of an accumulator, with all that the FIX pipe can do on the way."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ptojax.errors import dims, listing
from ptojax.isa.effects import computed
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Basis, Instruction, Operand, Operands, Pipe, rule, types
from ptojax.isa.regions import Axis, Pair, Region, ceil_div
from ptojax.isa.roles import attribute, global_window, result, scalar, source
from ptojax.isa.steps import Mode, Step
from ptojax.isa.tile import fixpipe
from ptojax.isa.tile.bursts import starts_a_block, stays_in_memory
from ptojax.isa.tile.memory import ATOMIC, Atomic, addable, atomically
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, from_bits, select, to_bits
from ptojax.numerics.convert import WHOLE_NUMBERS, convert, nearest
from ptojax.numerics.dtypes import F16, F32, FLOATS, I4, I8, I32, U8, U64, DType, type_group
from ptojax.numerics.formats import VFRoundMode
from ptojax.numerics.int64 import Int64Pair
from ptojax.targets import Target


class Scaling(StrEnum):
    NONE = "none"
    PLAIN = "plain"
    THROUGH_F16 = "through_f16"
    """The accumulator is first rounded to f16."""
    HYBRID = "hybrid"
    """It is rounded to hif8 by the hybrid rule."""
    SHIFT = "shift"


class Rectifier(StrEnum):
    NONE = "none"
    ZERO = "zero"
    LEAKY = "leaky"


class Overflow(StrEnum):
    SATURATE = "saturate"
    """NaN becomes zero."""
    KEEP_NAN = "keep_nan"
    ALLOW = "allow"


_RINT = VFRoundMode.CAST_RINT
_TYPES = {
    Scaling.NONE: "f32:floats i32:i32",
    Scaling.PLAIN: "f32:floats,fp8,hif8,i8,u8,i4 i32:f16,bf16,i32,i8,u8,i4",
    Scaling.THROUGH_F16: "f32:i8,u8,i4 i32:i16",
    Scaling.HYBRID: "f32:hif8",
    Scaling.SHIFT: "i32:i16",
}


def _factor(x: Array) -> Array:
    return from_bits(fixpipe.used_bits(to_bits(x)), x)


def _whole(x: Value, high: Array, dtype: DType, limit: Array | None, flush: bool) -> Array:
    """An integer of up to 8 bits takes an offset from the high half of its word."""
    whole = jnp.asarray(convert(x, F32, I32, _RINT, True, flush))
    if dtype in (I8, U8):
        whole = fixpipe.offset_byte(whole, high, relu=False)
    elif dtype is I4:
        whole = jnp.clip(whole, -16, 15) + (lax.bitcast_convert_type(high << 22, jnp.int32) >> 27)
    return _narrowed(whole, dtype, limit, flush)


def _narrowed(whole: Array, dtype: DType, limit: Array | None, flush: bool) -> Array:
    whole = whole if limit is None else jnp.minimum(whole, limit.astype(jnp.int32))
    return jnp.asarray(convert(whole, I32, dtype, _RINT, dtype not in (I8, U8), flush))


def _float(x: Value, dtype: DType, mode: VFRoundMode, overflow: Overflow, flush: bool) -> Value:
    if dtype is F32:
        return x
    converted = convert(x, F32, dtype, mode, overflow is not Overflow.ALLOW, flush)
    if overflow is not Overflow.KEEP_NAN:
        return converted
    return select(jnp.isnan(jnp.asarray(x)), convert(x, F32, dtype, mode, False, flush), converted)


def _drained(
    src: Array,
    words: Int64Pair | None,
    slopes: Array | None,
    scale: Array,
    slope: Array,
    limit: Array,
    *,
    scaling: Scaling,
    high_half: int,
    rectifier: Rectifier,
    clips: bool,
    overflow: Overflow,
    dtype: DType,
    flush: bool,
) -> Value:
    high = jnp.uint32(high_half) if words is None else words.high
    x: Any = src
    if scaling is Scaling.SHIFT:
        x = fixpipe.shifted(src, high)
    elif scaling is not Scaling.NONE:
        x = nearest(nearest(src, F16, flush) if scaling is Scaling.THROUGH_F16 else src, F32, flush)
        scale = scale if words is None else lax.bitcast_convert_type(words.low, jnp.float32)
        x = elements.multiply(x, jnp.broadcast_to(_factor(scale), src.shape), flush=flush)
    if rectifier is Rectifier.ZERO:
        x = elements.relu(x, flush=flush)
    elif rectifier is Rectifier.LEAKY:
        x = elements.prelu(x, jnp.broadcast_to(_factor(slope if slopes is None else slopes), src.shape), flush=flush)
    if x.dtype == I32.numpy:
        return _narrowed(x, dtype, limit if clips else None, flush)
    if dtype in WHOLE_NUMBERS:
        return _whole(x, high, dtype, limit if clips else None, flush)
    x = elements.minimum(x, jnp.broadcast_to(limit, src.shape), flush=flush) if clips else x
    return _float(x, dtype, VFRoundMode.CAST_HYBRID if scaling is Scaling.HYBRID else _RINT, overflow, flush)


def _sizes(o: Operands) -> Pair:
    return ceil_div(o.src.valid[0], o.row_step), o.src.valid[1]


def _written(o: Operands) -> Region:
    """A window with three axes is (blocks of columns, rows, the columns of a block)."""
    dst, (rows, columns) = o.dst, _sizes(o)
    if isinstance(dst, TileRef):
        return dst.region(dst.valid)
    down, across = map(Axis, dst.strides[-2:])
    across = Axis(across.stride, dst.shape[2], dst.strides[0]) if len(dst.shape) == 3 else across
    valid = rows, columns * dst.dtype.bits // 8 // dst.dtype.size
    return Region(dst.memory, dst.start, dst.dtype, (down, across), valid, valid)


def _steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    src = o.src.region(_sizes(o), _sizes(o))
    src = src._replace(axes=(Axis(src.axes[0].stride * o.row_step), src.axes[1]))
    rows = (table and table.region(table.valid) for table in (o.fp, o.slopes))
    step = computed(op, o, mode, [src, *rows, o.scale, o.slope, o.limit], [_written(o)])
    yield atomically(step, getattr(o, "atomic", Atomic.NONE), mode.flush)


@rule("valid-shape", basis=Basis.CHOICE)
def _has_equal_ends(o: Operands, target: Target) -> str | None:
    """dst has the rows that are taken from src, and its columns. So do the tables, in one row."""
    if o.row_step < 1:
        return f"row_step must be positive, not {o.row_step}"
    rows, columns = _sizes(o)
    if o.dst.dtype.bits == 4 and columns % 2:
        return f"4-bit results fill whole bytes, so n must be even, not {columns}"
    have, wanted = o.dst.valid, (rows, columns)
    if isinstance(o.dst, Window):
        have, stored = o.dst.shape, columns // (2 if o.dst.dtype.bits == 4 else 1)
        wanted = (ceil_div(stored, have[2] or 1), rows, have[2]) if len(have) == 3 else (rows, stored)  # type: ignore[assignment]
    if have != wanted:
        return f"dst is {dims(have)}, but must be {dims(wanted)}"
    is_short = any(table and table.valid != (1, columns) for table in (o.fp, o.slopes))
    return f"fp and slopes must be {dims((1, columns))}" if is_short else None


@rule("element-type", basis=Basis.DOCS)
def _suits_its_types(o: Operands, target: Target) -> str | None:
    """The scaling makes the type of dst from that of src. A leaky ReLU needs floats, and a clip a narrow result."""
    pair = o.src.dtype, o.dst.dtype
    if pair not in types(a5=_TYPES[o.scaling])[target]:
        return "from {} to {} it cannot go with {} scaling".format(*pair, o.scaling.replace("none", "no"))
    if o.rectifier is Rectifier.LEAKY and pair[0] is I32 and o.scaling in (Scaling.NONE, Scaling.SHIFT):
        return "a leaky ReLU of integers that are not scaled is not supported"
    able = type_group("f16,i16,i8,u8,i4")
    return f"only {listing(able)} can be clipped, not {pair[1]}" if o.clips and pair[1] not in able else None


def _draining(name: str, dst: Operand, *more: Operand) -> Instruction:
    return Instruction(
        name=name,
        summary="dst = each row_step-th row of src, scaled, rectified, clipped at limit and converted.",
        operands=(
            dst,
            source("src", None, "S", spaces=("acc",), layouts=("nz",)),
            source("fp", None, U64, spaces=("scaling",)).optional(),
            source("slopes", None, F32, spaces=("scaling",)).optional(),
            *(scalar(name, F32) for name in ("scale", "slope", "limit")),
            attribute("scaling", Scaling, Scaling.NONE),
            attribute("high_half", "integer", 0),
            attribute("rectifier", Rectifier, Rectifier.NONE),
            attribute("clips", "flag", False),
            attribute("overflow", Overflow, Overflow.SATURATE),
            attribute("row_step", "integer", 1),
            *more,
        ),
        pipe=Pipe.FIX,
        cost_class="transfer",
        meaning=_drained,
        gradient=lambda o: "passes" if o.src.dtype is F32 and o.dst.dtype in FLOATS else "refused",
        types=types(a5=" ".join(_TYPES.values())),
        rules=(_has_equal_ends, _suits_its_types, stays_in_memory, starts_a_block, *[addable] * bool(more)),
        effects=_steps,
    )


DRAIN_TO_GM = _draining("drain_to_gm", global_window("dst", "out"), ATOMIC)
DRAIN_ON_CHIP = _draining(
    "drain_on_chip", result("dst", None, spaces=("mat", "vec"), layouts=("row_major", "col_major", "nz"))
)

FAMILY = (DRAIN_TO_GM, DRAIN_ON_CHIP)
