"""Arithmetic, lane by lane."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import Builder, MaskOf, Numeric
from ptojax.isa.vf.enums import MergeMode
from ptojax.isa.vf.flow import lanewise_flow
from ptojax.isa.vf.operation import Operation, one_type, operation
from ptojax.isa.vf.record import Argument, CostClass, Mask, RegInstruction, Register
from ptojax.numerics import elements, functions, int64
from ptojax.numerics.bits import Value, broadcast, keep, select, to_bits
from ptojax.numerics.dtypes import BF16, F16, F32, FLOATS, I8, I16, I32, I64, NUMBERS, U32, U64, DType
from ptojax.numerics.formats import VFRoundMode

ZEROING = MergeMode.ZEROING
REALS = (F16, F32)
AXPY_TYPES = (*REALS, I64, U64)
_SIGNED = (I8, I16, I32, I64, F16, F32)
_WIDE = tuple(dtype for dtype in NUMBERS if dtype.size > 1)
_WIDE_BUT_BF16 = tuple(dtype for dtype in _WIDE if dtype is not BF16)


def _masked(*values: Any, element: Callable[..., Value], merges: bool, precision: str = "", **options: Any) -> Value:
    *operands, mask = values[merges:]
    # Zeroing the operands as well keeps whatever inactive lanes hold out of the gradient.
    result = keep(mask, element(*(keep(mask, broadcast(x, mask.shape)) for x in operands), **options))
    return select(mask, result, values[0]) if merges else result


def elementwise(mnemonic: str, element: Callable[..., Value], cost_class: CostClass) -> RegInstruction:
    """An instruction that gives `element(*operands)` in the active lanes."""
    return RegInstruction(mnemonic, _masked, lanewise_flow, cost_class, {"element": element})


def lanewise(
    vf: Builder, op: RegInstruction, operands: Sequence[Argument], mask: Mask, merges: bool = False, **options: Hashable
) -> Register:
    """Emit an elementwise instruction. The first operand gives the type."""
    dtype = operands[0].dtype
    arguments = [*([vf.merged(dtype)] if merges else []), *operands, mask.of(dtype)]
    result: Register = vf.emit(op, arguments, dtype, keeps_lanes=True, merges=merges, **options)
    return result


def _unary(name: str, summary: str, op: RegInstruction, types: tuple[DType, ...]) -> Operation:
    def build(vf: Builder, src: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
        one_type(types, src=src)
        return lanewise(vf, op, [src], mask)

    return Operation(name, summary, build, is_lanewise=True)


def _at(precision: bool | str) -> dict[str, Any]:
    """Marks the vendor's longer routine, which costs more. Results are correctly rounded either way."""
    return {"precision": "HIGH_PRECISION"} if precision is True or str(precision).lower().startswith("high") else {}


def _function(name: str, summary: str, op: RegInstruction, factor: float = 1) -> Operation:
    def build(
        vf: Builder, src: Register, mask: Mask, mode: MergeMode = ZEROING, precision: bool | str = False
    ) -> Register:
        one_type(REALS, src=src)
        result = lanewise(vf, op, [src], mask, **_at(precision))
        return result if factor == 1 else muls.build(vf, result, factor, mask)

    return Operation(name, summary, build, is_lanewise=True)


def _binary(name: str, summary: str, op: RegInstruction, types: tuple[DType, ...], merges: bool = False) -> Operation:
    def build(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
        one_type(types, src0=src0, src1=src1)
        return lanewise(vf, op, [src0, src1], mask, merges=mode is not ZEROING)

    return Operation(name, summary, build, True, extras=("dst",) if merges else (), may_merge=merges)


def _with_scalar(name: str, summary: str, op: RegInstruction, types: tuple[DType, ...]) -> Operation:
    def build(vf: Builder, src: Register, scalar: Numeric, mask: Mask, mode: MergeMode = ZEROING) -> Register:
        return lanewise(vf, op, [src, vf.number("scalar", scalar, one_type(types, src=src))], mask)

    return Operation(name, summary, build, is_lanewise=True)


VABS = elementwise("vabs", elements.absolute, "simple")
abs_ = _unary("abs", "|src|. The least integer stays negative.", VABS, _SIGNED)
neg = _unary("neg", "-src.", elementwise("vneg", elements.negate, "multiply"), _SIGNED)  # stated to be as slow as vmul
relu = _unary("relu", "max(src, 0).", elementwise("vrelu", elements.relu, "simple"), (I32, I64, *REALS))

VLN = elementwise("vln", functions.log, "function")
exp = _function("exp", "e to the power of src.", elementwise("vexp", functions.exp, "function"))
sqrt = _function("sqrt", "The square root.", elementwise("vsqrt", functions.sqrt, "function"))
ln, log = (_function(name, "The natural logarithm.", VLN) for name in ("ln", "log"))
log2 = _function("log2", "ln(src), rounded, times 1 / ln(2).", VLN, 1 / math.log(2))
log10 = _function("log10", "ln(src), rounded, times 1 / ln(10).", VLN, 1 / math.log(10))

VDIV = elementwise("vdiv", elements.divide, "function")
VMOD = elementwise("vmod", partial(elements.remainder, floors=True), "function")
VMAX, VMIN = elementwise("vmax", elements.maximum, "simple"), elementwise("vmin", elements.minimum, "simple")
add = _binary("add", "src0 + src1.", elementwise("vadd", elements.add, "simple"), NUMBERS, merges=True)
sub = _binary("sub", "src0 - src1.", elementwise("vsub", elements.subtract, "simple"), NUMBERS)
mul = _binary("mul", "src0 * src1.", elementwise("vmul", elements.multiply, "multiply"), _WIDE)
max_ = _binary("max", "The greater, or NaN if either is.", VMAX, NUMBERS, merges=True)
min_ = _binary("min", "The lesser, or NaN if either is.", VMIN, NUMBERS, merges=True)
prelu = _binary("prelu", "src0 if src0 > 0 else src0 * src1.", elementwise("vprelu", elements.prelu, "other"), REALS)

VLRELU = elementwise("vlrelu", elements.prelu, "other")
adds = _with_scalar("adds", "src + scalar.", elementwise("vadds", elements.add, "simple"), NUMBERS)
subs = _with_scalar("subs", "src - scalar.", elementwise("vsubs", elements.subtract, "simple"), NUMBERS)
muls = _with_scalar("muls", "src * scalar.", elementwise("vmuls", elements.multiply, "multiply"), _WIDE_BUT_BF16)
maxs = _with_scalar("maxs", "max(src, scalar).", elementwise("vmaxs", elements.maximum, "simple"), NUMBERS)
mins = _with_scalar("mins", "min(src, scalar).", elementwise("vmins", elements.minimum, "simple"), NUMBERS)
leaky_relu = _with_scalar("leaky_relu", "src if src > 0 else src * scalar.", VLRELU, REALS)

VTRC = elementwise("vtrc", functions.integral, "convert")
VMULA, VMADD, VAXPY = (elementwise(name, functions.multiply_add, "multiply") for name in ("vmula", "vmadd", "vaxpy"))
VABSDIF = elementwise("vabsdif", elements.abs_sub, "other")
WIDE_ABS_SUB = elementwise("abs_sub", elements.abs_sub, "other")
"""The 64-bit form, for which the chip has no instruction. It is priced as its lowering."""


@operation(lanewise=True)
def div(
    vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING, precision: bool = False
) -> Register:
    """src0 / src1. Integers truncate. Floats are correctly rounded, whatever `precision` is."""
    one_type(_WIDE_BUT_BF16, src0=src0, src1=src1)
    return lanewise(vf, VDIV, [src0, src1], mask, **_at(precision))


@operation(lanewise=True)
def abs_sub(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
    """|src0 - src1|. In i64 it wraps."""
    is_wide = one_type((F16, F32, I64), src0=src0, src1=src1) is I64
    return lanewise(vf, WIDE_ABS_SUB if is_wide else VABSDIF, [src0, src1], mask)


@operation(lanewise=True)
def truncate(
    vf: Builder, src: Register, mask: Mask, mode: MergeMode = ZEROING, round_mode: VFRoundMode = VFRoundMode.CAST_TRUNC
) -> Register:
    """src as a whole number of the same type, towards zero unless `round_mode` says otherwise."""
    one_type(FLOATS, src=src)
    if round_mode not in ("CAST_RINT", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC"):
        raise PtoError(f"round_mode must be CAST_RINT, CAST_FLOOR, CAST_CEIL or CAST_TRUNC, not {round_mode}")
    return lanewise(vf, VTRC, [src], mask, round_mode=round_mode)


@operation("dst", lanewise=True)
def mul_add_dst(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
    """src0 * src1 + dst, rounded once."""
    dst = vf.accumulator(one_type(_WIDE, src0=src0, src1=src1))
    return lanewise(vf, VMULA, [src0, src1, dst], mask)


@operation("dst", lanewise=True)
def mul_dst_add(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
    """dst * src0 + src1, rounded once."""
    dst = vf.accumulator(one_type(FLOATS, src0=src0, src1=src1))
    return lanewise(vf, VMADD, [dst, src0, src1], mask)


@operation("dst", lanewise=True)
def axpy(vf: Builder, src: Register, scalar: Numeric, mask: Mask, mode: MergeMode = ZEROING) -> Register:
    """src * scalar + dst, rounded once."""
    dtype = one_type(AXPY_TYPES, src=src)
    operands = src, vf.number("scalar", scalar, dtype), vf.accumulator(dtype)
    return lanewise(vf, VAXPY, operands, mask)


def _long_product(a: Array, b: Array, mask: Array, flush: bool) -> tuple[Value, Value]:
    wide = [int64.Int64Pair(to_bits(x), to_bits(jnp.where(x < 0, ~jnp.zeros_like(x), 0))) for x in (a, b)]
    product = keep(mask, elements.multiply(wide[0], wide[1], flush=flush))
    assert isinstance(product, int64.Int64Pair)
    return product.low, product.high


VMULL = RegInstruction("vmull", _long_product, lanewise_flow, "multiply")


@operation(lanewise=True)
def mull(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """The low and the high word of src0 * src1."""
    dtype = one_type((I32, U32), src0=src0, src1=src1)
    return vf.emit(VMULL, [src0, src1, mask.of(dtype)], dtype, dtype)


def _carrying(a: Array, b: Array, *masks: Array, subtracts: bool, flush: bool) -> tuple[Array, Array]:
    """Subtraction adds the complement, so its carry is set where nothing is borrowed."""
    carry, mask = masks if len(masks) == 2 else (jnp.full_like(masks[0], subtracts), masks[0])
    a, b = to_bits(a), ~to_bits(b) if subtracts else to_bits(b)
    total = a + b + carry.astype(jnp.uint32)
    return mask & jnp.where(carry, total <= a, total < a), jnp.where(mask, total, 0)


VADDCS = RegInstruction("vaddcs", _carrying, lanewise_flow, "simple", {"subtracts": False})
VSUBCS = RegInstruction("vsubcs", _carrying, lanewise_flow, "simple", {"subtracts": True})
VADDC = RegInstruction("vaddc", _carrying, lanewise_flow, "simple", {"subtracts": False})
VSUBC = RegInstruction("vsubc", _carrying, lanewise_flow, "simple", {"subtracts": True})


def with_carry(vf: Builder, op: RegInstruction, src0: Register, src1: Register, *masks: Mask) -> Any:
    """`masks` are the incoming carry, for the forms that end in s, and the active lanes."""
    dtype = one_type((I32, U32), src0=src0, src1=src1)
    return vf.emit(op, [src0, src1, *(mask.of(dtype) for mask in masks)], MaskOf(dtype), dtype)


@operation(lanewise=True)
def addc(vf: Builder, src0: Register, src1: Register, carry_in: Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """The carry, and src0 + src1 + carry_in."""
    return with_carry(vf, VADDCS, src0, src1, carry_in, mask)


@operation(lanewise=True)
def subc(vf: Builder, src0: Register, src1: Register, borrow_in: Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """The carry, and src0 - src1, less one where borrow_in is clear. Both masks are set where nothing is borrowed."""
    return with_carry(vf, VSUBCS, src0, src1, borrow_in, mask)
