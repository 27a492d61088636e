"""TCVT."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.isa.effects import usual_steps
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Basis, Instruction, Note, Operands, rule, types
from ptojax.isa.roles import TMP, attribute, result, source
from ptojax.isa.sizes import COLS, ROWS
from ptojax.isa.steps import Mode, Step, copy
from ptojax.isa.tile.lanes import in_any_layout
from ptojax.isa.tile.limits.convert import stays_behind, tail_strides, wrapping_scratch
from ptojax.numerics import functions
from ptojax.numerics.bits import Value, select
from ptojax.numerics.convert import WHOLE_NUMBERS, convert, nearest
from ptojax.numerics.dtypes import F8E4M3, F8E5M2, F16, F32, FLOATS, I8, I16, I32, I64, U8, U32, DType
from ptojax.numerics.formats import VFRoundMode
from ptojax.targets import A2A3, A5, CPU_SIM, Target, by_target


class RoundMode(StrEnum):
    """RINT is to nearest even, ROUND to nearest with ties away from zero, and ODD marks an inexact result odd."""

    CAST_NONE = "CAST_NONE"
    CAST_RINT = "CAST_RINT"
    CAST_ROUND = "CAST_ROUND"
    CAST_FLOOR = "CAST_FLOOR"
    CAST_CEIL = "CAST_CEIL"
    CAST_TRUNC = "CAST_TRUNC"
    CAST_ODD = "CAST_ODD"


class SaturationMode(StrEnum):
    """Whether TCVT clamps a value that its result's type cannot hold."""

    ON = "ON"
    OFF = "OFF"


_WRAPS_BY_DEFAULT = ((F16, I8), (F16, U8), (F16, I16), (F32, I16), (I32, I16), (I64, I32))


def saturates(sat_mode: SaturationMode | None, source: DType, target: DType) -> bool:
    return (source, target) not in _WRAPS_BY_DEFAULT if sat_mode is None else sat_mode is SaturationMode.ON


def rounding(mode: RoundMode, source: DType, target: DType) -> VFRoundMode:
    if mode is RoundMode.CAST_NONE or (mode is RoundMode.CAST_ODD and (source, target) != (F32, F16)):
        return VFRoundMode.CAST_TRUNC if target in WHOLE_NUMBERS else VFRoundMode.CAST_RINT
    return VFRoundMode(mode)


def saturating(x: Value, source: DType, target: DType, mode: VFRoundMode, flush: bool) -> Value:
    """Clamps to the largest number of `target`, but lets NaN through."""
    clamped = convert(x, source, target, mode, True, flush)
    if source not in FLOATS or target in WHOLE_NUMBERS:
        return clamped
    return select(jnp.isnan(jnp.asarray(x)), convert(x, source, target, mode, False, flush), clamped)


def _convert(
    src: Value, *, types: Any, dtype: DType, round_mode: RoundMode, sat_mode: SaturationMode | None, flush: bool
) -> Value:
    source, mode = types[0], rounding(round_mode, types[0], dtype)
    if source is dtype:
        assert isinstance(src, Array)
        return functions.integral(src, round_mode=mode, flush=flush)
    if source in FLOATS and dtype is F32:
        return nearest(src, F32, flush)
    if saturates(sat_mode, source, dtype) and (dtype.bits <= source.bits or dtype in WHOLE_NUMBERS):
        return saturating(src, source, dtype, mode, flush)
    if source in FLOATS and dtype in WHOLE_NUMBERS:
        wide = I32 if dtype.bits < 32 else I64
        return convert(convert(src, source, wide, mode, True, flush), wide, dtype, mode, False, flush)
    return convert(src, source, dtype, mode, False, flush)


def _convert_in_registers(
    src: Value, *, types: Any, dtype: DType, round_mode: RoundMode, sat_mode: SaturationMode | None, flush: bool
) -> Value:
    source = types[0]
    if source in FLOATS and dtype in WHOLE_NUMBERS and not saturates(sat_mode, source, dtype):
        wide, mode = I64 if dtype is I64 else I32, rounding(round_mode, source, dtype)
        return convert(convert(src, source, wide, mode, False, flush), wide, dtype, mode, False, flush)
    round_mode = RoundMode.CAST_RINT if dtype in (F8E4M3, F8E5M2) else round_mode
    sat_mode = SaturationMode.ON if (source, dtype) == (I16, U32) else sat_mode
    return _convert(src, types=types, dtype=dtype, round_mode=round_mode, sat_mode=sat_mode, flush=flush)


@rule("saturation", A2A3, severity="warning", source="a2a3/TCvt.hpp")
def _can_wrap(o: Operands, target: Target) -> str | None:
    """Without tmp, sat_mode is OFF for an integer result only where that is the default. Otherwise it saturates."""
    wraps = o.sat_mode is SaturationMode.OFF and o.dst.dtype in WHOLE_NUMBERS and o.src.dtype.is_float
    if not wraps or o.tmp is not None or (o.src.dtype, o.dst.dtype) in _WRAPS_BY_DEFAULT:
        return None
    return f"without tmp, the chip saturates from {o.src.dtype} to {o.dst.dtype} although sat_mode is OFF"


_CLEARS_PACKED_ROWS = by_target(a2a3=False, a5=True, cpu_sim=False)


def _as_the_target_does(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    if mode.target in _can_wrap.targets and _can_wrap.broken(o, mode.target):
        o = o._replace(sat_mode=SaturationMode.ON)
    if o.dst.dtype.bits == 4 and _CLEARS_PACKED_ROWS[mode.target]:
        dst, rows, paired = o.dst, o.dst.valid[0], o.dst.valid[1] // 2 * 2
        yield from usual_steps(op, o._replace(dst=dst._replace(valid=(rows, paired))), mode)
        rest = rows, dst.shape[1] - paired
        yield copy(Scalar(dst.dtype, np.zeros((), np.uint8)), dst.part(0, paired, rest, rest))
    else:
        yield from usual_steps(op, o, mode)


def _scratch(o: Operands) -> tuple[int, int]:
    """Wrapping goes by way of i32, 64 elements at a time."""
    wraps = o.sat_mode is not SaturationMode.ON and (o.src.dtype, o.dst.dtype) in ((F32, I16), (F16, I16), (F16, I8))
    return 1, wraps * I32.size * min(o.dst.valid[1], 64)


def _gradient(o: Operands) -> Any:
    is_narrow = [dtype not in (*FLOATS, *WHOLE_NUMBERS) for dtype in (o.src.dtype, o.dst.dtype)]
    return "refused" if any(is_narrow) else "passes"


_TILES, _ON_LAYOUTS = in_any_layout((result("dst"), source("src", (~ROWS, ~COLS), "S")), (A5, CPU_SIM), "a5/TCvt.hpp")
TCVT = Instruction(
    name="TCVT",
    summary="dst = src as another type. From f32 to f32, it rounds to a whole number.",
    operands=(
        *_TILES,
        TMP.optional(),
        attribute("round_mode", RoundMode, RoundMode.CAST_RINT),
        attribute("sat_mode", SaturationMode, None),
    ),
    recipe=("lanes", "convert"),
    meaning=by_target(a2a3=_convert, a5=_convert_in_registers, cpu_sim=_convert),
    effects=_as_the_target_does,
    is_lanewise=True,
    gradient=_gradient,
    types=types(
        "f32:floats,i16,i32,i64 f16:f32,i4,i8,u8,i16,i32 bf16:f32,i32 i4,i8,u8:f16 i16:f16,f32 i32:f16,f32,i16,i64"
        " i64:f32,i32",
        "f32:floats,i16,i32,i64,fp8,hif8 f16:f32,i8,u8,i16,i32,hif8 bf16:f16,f32,i32,fp4 fp8,hif8:f32 fp4:bf16"
        " i8:f16,i16,i32 u8:f16,u16 i16:f16,f32,u8,i32,u32 i32:f32,u8,i16,u16,i64 u32:u8,i16,u16 i64:f32,i32",
        "f16:bf16",
    ),
    rules=(*_ON_LAYOUTS, _can_wrap, tail_strides, *wrapping_scratch(_scratch)),
    may_overlap=stays_behind,
    mask_mode={A2A3: lambda _: "needs lanes"},
    scratch={A2A3: _scratch},
    notes=(
        Note(
            Basis.SOURCE,
            "Unless sat_mode says otherwise, results saturate, except from f16 to i8, u8 or i16, from f32 or i32 to"
            " i16, and from i64 to i32. A float that saturates stops at its largest finite number.",
        ),
        Note(
            Basis.TEST,
            "Without saturation an integer keeps its low bits. Up to 16 bits, +inf gives all ones, -inf and NaN zero.",
        ),
        Note(
            Basis.DOCS,
            "On a5 those are the number's own bits, an infinity gives the limit of an i32 or i64, and from i16 to u32"
            " the result always saturates.",
        ),
        Note(
            Basis.CHOICE,
            "Elsewhere they are the bits of a saturated i32, or of an i64 for 32 bits or more. So an i64 always"
            " saturates.",
        ),
        Note(Basis.CHOICE, "Saturating, NaN becomes zero in an integer or a 4-bit float, and otherwise stays NaN."),
        Note(
            Basis.SOURCE,
            "CAST_NONE truncates to an integer and is CAST_RINT to a float. So is CAST_ODD, but from f32 to f16.",
        ),
        Note(Basis.SOURCE, "To hif8, every mode is CAST_ROUND. On a5, to f8e4m3 and f8e5m2 it is CAST_RINT."),
        Note(Basis.TEST, "To a 4-bit float, a5 converts whole pairs of columns and clears the rest of each valid row."),
    ),
    example={"cols": 62},
)

FAMILY = (TCVT,)
