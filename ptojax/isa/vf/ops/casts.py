"""Conversions. Between widths, each wide lane pairs with one of the narrow lanes that share its bytes: its layout."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import PtoError, SourceLine, listing
from ptojax.isa.vf.builder import Builder, Numeric, Saturation
from ptojax.isa.vf.enums import CastLayout, MergeMode, SaturateMode
from ptojax.isa.vf.flow import Flow, Nodes, spaced_rows
from ptojax.isa.vf.operation import among, one_type, operation
from ptojax.isa.vf.ops.arithmetic import REALS, ZEROING
from ptojax.isa.vf.ops.logic import choice_flow, choose
from ptojax.isa.vf.ops.shuffles import spaced
from ptojax.isa.vf.record import Mask, RegInstruction, Register
from ptojax.numerics import elements, functions
from ptojax.numerics.bits import Value, broadcast, from_bits, keep, rearrange, refuse_gradient, to_bits
from ptojax.numerics.convert import WHOLE_NUMBERS, convert, pack_nibbles, unpack_nibbles
from ptojax.numerics.dtypes import BF16, F8E4M3, F8E5M2, F8E8M0, F16, F32, FLOATS, HIF8, I16, U32, DType, find_dtype
from ptojax.numerics.floats import computed_once
from ptojax.numerics.formats import VFRoundMode

RINT = VFRoundMode.CAST_RINT
CONVERSIONS = {
    find_dtype(source): tuple(map(find_dtype, targets.split()))
    for source, targets in {
        "i4": "i16 f16 bf16",
        "i8": "i16 i32 f16",
        "u8": "u16 u32 f16",
        "i16": "i4 u8 i32 u32 f16 f32",
        "u16": "u8 u32",
        "i32": "u8 i16 u16 i64 f32",
        "u32": "u8 i16 u16",
        "i64": "i32 f32",
        "f4e2m1": "bf16",
        "f4e1m2": "bf16",
        "f8e8m0": "bf16",
        "f8e4m3": "f32",
        "f8e5m2": "f32",
        "hif8": "f16 f32",
        "f16": "i4 i8 u8 i16 i32 hif8 bf16 f32",
        "bf16": "i32 f4e2m1 f4e1m2 f8e8m0 f16 f32",
        "f32": "i16 i32 i64 hif8 f8e4m3 f8e5m2 f16 bf16",
    }.items()
}


def round_modes(source: DType, target: DType) -> list[VFRoundMode]:
    """The first is the default."""
    if target is HIF8:
        return [VFRoundMode.CAST_ROUND, VFRoundMode.CAST_HYBRID]
    is_exact = target in WHOLE_NUMBERS if source in WHOLE_NUMBERS else False
    is_exact |= target.bits > source.bits and target not in WHOLE_NUMBERS
    if is_exact or target in (F8E4M3, F8E5M2, F8E8M0):
        return [RINT]
    names = ["RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", *(["ODD"] if (source, target) == (F32, F16) else [])]
    return [VFRoundMode(f"CAST_{name}") for name in names]


def _saturates(source: DType, target: DType, saturate: SaturateMode | None, control: Saturation) -> bool:
    if (source, target) == (I16, U32):
        return True
    may = target.bits < source.bits or (target in WHOLE_NUMBERS and source in FLOATS) or (source, target) == (BF16, F16)
    may &= not (source in WHOLE_NUMBERS and target in FLOATS)
    if saturate is SaturateMode.ON and not may:
        raise PtoError(f"saturate does not apply from {source} to {target}")
    if may and (forced := control.of_integers if target in WHOLE_NUMBERS else control.of_floats) is not None:
        return forced
    if saturate is None:
        return source is F32 and target.bits == 8  # as the vendor's code generator has it
    return saturate is SaturateMode.ON


def _position(layout: CastLayout, source: DType, target: DType) -> int:
    allowed = list(CastLayout)[: max(source.bits, target.bits) // min(source.bits, target.bits)]
    if layout not in allowed:
        raise PtoError(
            f"from {source} to {target}, layout must be {listing(x.name for x in allowed)}, not {layout.name}"
        )
    return int(layout.value)


def _cast(src: Value, mask: Array, *, types: tuple[DType, DType], position: int, line: SourceLine, **how: Any) -> Value:
    source, target = types
    if source.is_float and target not in (*FLOATS, *WHOLE_NUMBERS):
        src = refuse_gradient(f"it converts to {target}", line, src)
    elif source.is_float and source not in FLOATS:
        src = refuse_gradient(f"it converts from {source}", line, src)
    if source.bits < target.bits:
        step = target.bits // source.bits
        src, mask = rearrange(lambda x: x[position::step], src), mask[position::step]
        if source.bits == 4:
            src, mask = unpack_nibbles(jnp.asarray(src)), jnp.repeat(mask, 2)
    result = convert(keep(mask, src), source, target, **how)
    if target.bits == 4:
        result, mask = pack_nibbles(jnp.asarray(convert(src, source, target, **how))), mask[0::2]
    result = keep(mask, result)
    if isinstance(result, Array) and source.bits > target.bits and target in FLOATS:
        # Fused with what packs its lanes, the rounding would be done one lane at a time.
        result = from_bits(computed_once(to_bits(result)), result)
    return spaced(result, source.bits // target.bits, position) if source.bits > target.bits else result


def _scaled_to_half(src: Value, scalar: Value, mask: Array, *, position: int, flush: bool) -> Value:
    product = elements.multiply(keep(mask, src), keep(mask, broadcast(scalar, mask.shape)), flush=flush)
    return spaced(keep(mask, convert(product, F32, F16, VFRoundMode.CAST_ROUND, False, flush)), 2, position)


def _exp_of_difference(a: Value, b: Value, mask: Array, *, position: int, flush: bool) -> Value:
    if a.dtype == F16.numpy:
        a, b = (convert(rearrange(lambda x: x[position::2], x), F16, F32, RINT, False, flush) for x in (a, b))
    difference = elements.subtract(keep(mask, a), keep(mask, b), flush=flush)
    return keep(mask, functions.exp(jnp.asarray(difference), flush=flush))


def _cast_flow(flow: Flow, *values: Any, position: int, **_: Any) -> Nodes:
    source, target = flow.instr.arguments[0].dtype, flow.instr.results[0].dtype
    step = max(source.bits, target.bits) // min(source.bits, target.bits)
    group, mask = step * min(source, target, key=lambda dtype: dtype.bits).size, values[-1]
    sources = [nodes.reshape(-1, group) for nodes in values[:-1] if isinstance(nodes, np.ndarray)]
    if source.bits >= target.bits:
        lanes = flow.graph.where(mask[::group], flow.graph.any_of(*sources))
        return spaced_rows(lanes[:, None].repeat(target.size, axis=1), step, position % step)
    first = position * source.size
    mixed = flow.graph.any_of(*(lanes[:, first : first + source.size] for lanes in sources))
    return flow.graph.where(mask[first if flow.size(-1) < group else 0 :: group], mixed).repeat(group)


VCVT = RegInstruction("vcvt", _cast, _cast_flow, "convert")
VMULSCVT = RegInstruction("vmulscvt", _scaled_to_half, _cast_flow, "other")
VEXPDIF = RegInstruction("vexpdif", _exp_of_difference, _cast_flow, "function")
BITCAST = RegInstruction("bitcast", choose, choice_flow, "none")


@operation("src_dtype")
def astype(
    vf: Builder,
    src: Register,
    mask: Mask,
    dtype: DType,
    layout: CastLayout = CastLayout.ZERO,
    round_mode: VFRoundMode | None = None,
    saturate: SaturateMode | None = None,
    mode: MergeMode = ZEROING,
) -> Any:
    """Convert the active source lanes. Between widths, `layout` picks the narrow lanes, and the others are zero."""
    source = one_type(tuple(CONVERSIONS), src=src)
    modes = round_modes(source, among(CONVERSIONS[source], f"from {source}, dtype", dtype))
    if round_mode not in (None, *modes):
        raise PtoError(f"from {source} to {dtype}, round_mode must be {listing(modes)}, not {round_mode}")
    options: dict[str, Any] = {"types": (source, dtype), "position": _position(layout, source, dtype)}
    options |= {
        "mode": round_mode or modes[0],
        "saturate": _saturates(source, dtype, saturate, vf.saturation or Saturation()),
    }
    return vf.emit(VCVT, [src, mask.of(source)], dtype, line=vf.source, **options)


@operation()
def bit_cast(vf: Builder, src: Register, dtype: DType) -> Any:
    """The same 256 bytes as another type."""
    return vf.emit(BITCAST, [src], dtype)


@operation()
def muls_cast(
    vf: Builder, src: Register, scalar: Numeric, mask: Mask, dtype: DType, layout: CastLayout = CastLayout.ZERO
) -> Any:
    """src * scalar in f32, converted to f16 with ties away from zero."""
    arguments = src, vf.number("scalar", scalar, one_type((F32,), src=src)), mask.of(F32)
    return vf.emit(VMULSCVT, arguments, among((F16,), "dtype", dtype), position=_position(layout, F32, F16))


@operation()
def exp_sub(vf: Builder, src0: Register, src1: Register, mask: Mask, layout: CastLayout = CastLayout.ZERO) -> Any:
    """exp(src0 - src1) in f32. From f16, `layout` picks the even or odd lanes, and the even lanes' mask bits count."""
    one_type(REALS, src0=src0, src1=src1)
    return vf.emit(VEXPDIF, [src0, src1, mask.of(F32)], F32, position=_position(layout, F16, F32))
