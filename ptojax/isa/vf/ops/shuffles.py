"""Filling a register, and moving lanes within registers and masks."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import Builder, MaskOf, Numeric
from ptojax.isa.vf.enums import DuplicatePos, IndexOrder, MergeMode, PackPart, SqueezeMode
from ptojax.isa.vf.flow import CONSTANT, ONE, Flow, Nodes, as_mask, constant_flow, filled, nothing, zero_extended
from ptojax.isa.vf.operation import Operation, among, one_type, operation
from ptojax.isa.vf.ops.arithmetic import ZEROING
from ptojax.isa.vf.ops.logic import all_of_a_kind
from ptojax.isa.vf.record import Mask, RegInstruction, Register, Span, lanes, mask_at
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, broadcast, dtype_of, keep, rearrange
from ptojax.numerics.convert import convert
from ptojax.numerics.dtypes import ALL, BF16, F32, I4, I32, I64, INTEGERS, NUMBERS, U8, UNSIGNED, DType, find_dtype
from ptojax.numerics.formats import VFRoundMode
from ptojax.numerics.host import to_value
from ptojax.targets import REGISTER_BYTES


def spaced(values: Value, step: int, position: int = 0) -> Value:
    """Each value at `position` of its own `step` lanes, with zeros between."""
    return rearrange(lambda x: jnp.pad(x[:, None], ((0, 0), (position, step - 1 - position))).ravel(), values)


def _stacked(a: Array, b: Array, axis: int) -> Array:
    """As a select, which fuses with what reads it. XLA would store a real stack, one element at a time."""
    is_first = (jnp.arange(2) == 0).reshape(2, *[1] * (a.ndim - axis))
    return jnp.where(is_first, jnp.expand_dims(a, axis), jnp.expand_dims(b, axis))


def interleaved(a: Array, b: Array) -> Array:
    return _stacked(a, b, 1).reshape(-1, *a.shape[1:])


def _fill(value: Value, *mask: Array, lane: int | None, count: int, flush: bool) -> Value:
    filled = broadcast(value if lane is None else rearrange(lambda x: x[lane], value), (count,))
    return keep(mask[0], filled) if mask else filled


def _fill_flow(flow: Flow, src: Any, mask: Nodes, *, lane: int | None, count: int) -> Nodes:
    return flow.masked(mask, CONSTANT if lane is None else np.tile(src.reshape(count, -1)[lane], count))


def _count_from(start: Value, *, steps: range, flush: bool) -> Value:
    offsets = to_value(np.array(steps).astype(start.dtype))
    return elements.add(broadcast(start, (len(steps),)), offsets, flush=flush)


VDUP = RegInstruction("vdup", _fill, _fill_flow, "other")
VBR = RegInstruction("vbr", _fill, constant_flow, "other")
VCI = RegInstruction("vci", _count_from, constant_flow, "other")


@operation("src_dtype", lanewise=True)
def full(
    vf: Builder,
    src: Register | Numeric,
    mask: Mask | None = None,
    dtype: DType | None = None,
    mode: MergeMode = ZEROING,
    pos: DuplicatePos | None = None,
) -> Any:
    """A scalar in every active lane, or the LOWEST or HIGHEST lane of a register, whether that is active or not."""
    if isinstance(src, Register):
        if mask is None:
            raise PtoError("broadcasting a register (tensor mode) needs a mask")
        if dtype not in (None, src.dtype):
            raise PtoError(f"dtype is {dtype} but src is {src.dtype}; they must have one type")
        dtype, lane = one_type(tuple(x for x in ALL if x is not I4), src=src), -1 if pos is DuplicatePos.HIGHEST else 0
        return vf.emit(VDUP, [src, mask.of(dtype)], dtype, lane=lane, count=lanes(dtype))
    if pos is not None:
        raise PtoError("pos picks a lane of a register (tensor mode), but src is a scalar")
    if dtype is None:
        dtype = vf.target.dtype if isinstance(vf.target, Register) else _type_of(src)
        vf.warnings.append((f"vf.full of a scalar should state its dtype; {dtype} is inferred", vf.source))
    number = vf.number("src", src, among(NUMBERS, "dtype", dtype))
    op, arguments = (VDUP, (number, mask.of(dtype))) if mask else (VBR, (number,))
    return vf.emit(op, arguments, dtype, lane=None, count=lanes(dtype))


def _type_of(scalar: Any) -> DType:
    return F32 if isinstance(scalar, float) else find_dtype(getattr(scalar, "dtype", I64))


@operation()
def arange(vf: Builder, start: Numeric, dtype: DType, index_order: IndexOrder = IndexOrder.INCREASE_ORDER) -> Any:
    """start, start + 1, ... Decreasing gives these in reverse, but 64-bit types count down from start."""
    count = lanes(among(tuple(x for x in NUMBERS if x is not BF16), "dtype", dtype))
    downwards = range(0, -count, -1) if dtype.size == 8 else range(count)[::-1]
    steps = range(count) if index_order is IndexOrder.INCREASE_ORDER else downwards
    return vf.emit(VCI, [vf.number("start", start, dtype)], dtype, steps=steps)


def _weave(a: Any, b: Any, *, count: int, apart: bool, flush: bool) -> tuple[Any, ...]:
    def half(a: Array, b: Array, which: int) -> Array:
        a, b = a.reshape(count, -1), b.reshape(count, -1)
        part = slice(which, None, 2) if apart else slice(which * count // 2, (which + 1) * count // 2)
        return _stacked(a[part], b[part], 0 if apart else 1).ravel()

    if a.dtype == bool:
        finest = max(len(a), count)
        return tuple(half(mask_at(a, finest), mask_at(b, finest), which) for which in (0, 1))
    return tuple(rearrange(lambda a, b, which=which: half(a, b, which), a, b) for which in (0, 1))


def _weave_flow(flow: Flow, a: Nodes, b: Nodes, *, count: int, apart: bool) -> list[Nodes]:
    halves = np.stack([a, b]).reshape(2, count, -1)
    if apart:
        return [np.concatenate(halves)[which::2].ravel() for which in (0, 1)]
    return list(halves.transpose(1, 0, 2).reshape(2, -1))


def _weaving(name: str, stem: str, summary: str, apart: bool) -> Operation:
    forms = tuple(RegInstruction(prefix + stem, _weave, _weave_flow, "other", {"apart": apart}) for prefix in "vp")

    def build(vf: Builder, src0: Register | Mask, src1: Register | Mask, dtype: DType | None = None) -> Any:
        registers, masks = all_of_a_kind(src0=src0, src1=src1)
        if masks:
            dtype = dtype or (masks[0].dtype if vf.is_one_operation else F32)
            return vf.emit(forms[1], [mask.whole for mask in masks], MaskOf(dtype), MaskOf(dtype), count=lanes(dtype))
        dtype = dtype or one_type(ALL, **registers)
        return vf.emit(forms[0], [x.seen_as(dtype) for x in registers.values()], dtype, dtype, count=lanes(dtype))

    return Operation(name, f"{summary} For masks, `dtype` gives the width of a lane.", build)


interleave = _weaving("interleave", "intlv", "Lanes of src0 and src1 in turn, filling two registers or masks.", False)
de_interleave = _weaving("de_interleave", "dintlv", "The even lanes of src0 and src1, then the odd ones.", True)


def _pack(src: Array, *, is_upper: bool, flush: bool) -> Array:
    kept, zeros = src[0::2], jnp.zeros_like(src[0::2])
    return (_stacked(zeros, kept, 0) if is_upper else _stacked(kept, zeros, 0)).ravel()


def _pack_flow(flow: Flow, src: Nodes, *, is_upper: bool) -> Nodes:
    packed = zero_extended(src.reshape(-1, flow.size(0))[::2].ravel())
    return np.roll(packed, REGISTER_BYTES // 2) if is_upper else packed


def _unpack(src: Array, *, is_upper: bool, dtype: DType | None, flush: bool) -> Value:
    half = src[len(src) // 2 :] if is_upper else src[: len(src) // 2]
    if dtype is None:
        return half
    return convert(half, dtype_of(src), dtype, VFRoundMode.CAST_RINT, saturate=False, flush=False)


def _unpack_flow(flow: Flow, src: Nodes, *, is_upper: bool, dtype: DType | None) -> Nodes:
    half = src.reshape(2, -1)[int(is_upper)]
    return flow.graph.any_of(half.reshape(-1, flow.size(0))).repeat(dtype.size) if dtype else as_mask(half)


VPACK, PPACK = (RegInstruction(name, _pack, _pack_flow, "other") for name in ("vpack", "ppack"))
VUNPACK, PUNPACK = (RegInstruction(name, _unpack, _unpack_flow, "other") for name in ("vunpack", "punpack"))


def _resized(src: Register, dtype: DType | None, size: float) -> DType:
    if dtype is None:
        raise PtoError("for a register, dtype must be given")
    if not (types := tuple(other for other in INTEGERS if other.size == size)) or src.dtype not in INTEGERS:
        raise PtoError(f"src cannot be {src.dtype}")
    return among(types, "dtype", dtype)


@operation()
def pack(vf: Builder, src: Register | Mask, dtype: DType | None = None, part: PackPart = PackPart.LOWER) -> Any:
    """The low half of each lane, or every second bit of a mask, in the LOWER or UPPER half. The rest is zero."""
    if isinstance(src, Mask):
        narrower = MaskOf(UNSIGNED[max(src.dtype.size // 2, 1)])
        return vf.emit(PPACK, [src.of(U8)], narrower, is_upper=part is PackPart.UPPER)
    dtype = _resized(src, dtype, src.dtype.size / 2)
    return vf.emit(VPACK, [src.seen_as(dtype)], dtype, is_upper=part is PackPart.UPPER)


@operation()
def unpack(vf: Builder, src: Register | Mask, dtype: DType | None = None, part: PackPart = PackPart.LOWER) -> Any:
    """The LOWER or UPPER half of a register or mask, with each lane twice as wide. Signed types keep their sign."""
    if isinstance(src, Mask):
        wider = MaskOf(UNSIGNED[min(src.dtype.size * 2, 8)])
        return vf.emit(PUNPACK, [src.of(U8)], wider, is_upper=part is PackPart.UPPER, dtype=None)
    dtype = _resized(src, dtype, src.dtype.size * 2)
    return vf.emit(VUNPACK, [src], dtype, is_upper=part is PackPart.UPPER, dtype=dtype)


def _squeeze(src: Value, mask: Array, *special: Array, flush: bool, is_counted: bool = True) -> Any:
    order, count = jnp.argsort(~mask, stable=True), mask.sum(dtype=jnp.int32)
    squeezed = keep(jnp.arange(len(mask)) < count, rearrange(lambda x: x[order], src))
    if not special:
        return squeezed
    added = count * (REGISTER_BYTES // len(mask))
    return squeezed, (jnp.stack([special[0][0] + is_counted * added, added]), True)


def _squeeze_flow(flow: Flow, src: Nodes, mask: Nodes, *special: Nodes, **_: bool) -> Nodes:
    """Its count, in the AR register, is not followed."""
    active = mask[:: flow.size(1)].repeat(flow.size(1))
    if active.max() <= ONE:
        return zero_extended(src[active == ONE])
    return filled(flow.graph.any_of(flow.graph.where(active, src)[None])[0])


def _cleared(flush: bool) -> tuple[Array, bool]:
    return jnp.zeros(2, jnp.int32), True


VSQZ = RegInstruction("vsqz", _squeeze, _squeeze_flow, "other")
SPRCLR = RegInstruction("sprclr", _cleared, nothing, "other")


def address_register(vf: Builder) -> Span:
    """Two words: the bytes that squeezes have gathered since the last clear_spr, and those of the latest."""
    if vf.special is None:
        raise PtoError("this form needs the AR special register, which only a vector function has")
    return Span(vf.special().tile, 0, I32, 2, 4)


@operation()
def squeeze(
    vf: Builder, src: Register, mask: Mask, gather_mode: SqueezeMode = SqueezeMode.STORE_REG, dtype: DType | None = None
) -> Any:
    """The active lanes side by side, then zeros. Unless NO_STORE_REG is given, their bytes are counted in AR."""
    dtype = among(tuple(x for x in NUMBERS if x.size < 8 and x is not BF16), "src", dtype or src.dtype)
    special = [address_register(vf)] if gather_mode is SqueezeMode.STORE_REG and vf.special else []
    return vf.emit(VSQZ, [src.seen_as(dtype), mask.of(dtype), *special], dtype, *special)


@operation()
def clear_spr(vf: Builder) -> None:
    """Set the AR special register to zero."""
    if vf.special:
        vf.emit(SPRCLR, (), address_register(vf))
