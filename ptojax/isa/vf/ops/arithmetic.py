"""Arithmetic, lane by lane."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.errors import PtoError
from ptojax.isa.steps import Bound, bind
from ptojax.isa.vf.builder import Builder, MaskOf, Numeric
from ptojax.isa.vf.enums import MergeMode
from ptojax.isa.vf.hazards import Lanewise
from ptojax.isa.vf.operation import Operation, one_type, operation
from ptojax.isa.vf.program import Argument, Mask, Number, Register
from ptojax.numerics import elements, functions, int64
from ptojax.numerics.bits import Value, broadcast, keep, select, to_bits
from ptojax.numerics.dtypes import BF16, F16, F32, FLOATS, I8, I16, I32, I64, NUMBERS, U32, U64, DType
from ptojax.numerics.formats import VFRoundMode

ZEROING = MergeMode.ZEROING
REALS = (F16, F32)
_SIGNED = (I8, I16, I32, I64, F16, F32)
_WIDE = tuple(dtype for dtype in NUMBERS if dtype.size > 1)
_WIDE_BUT_BF16 = tuple(dtype for dtype in _WIDE if dtype is not BF16)


def zeroing_only(mode: MergeMode) -> None:
    if mode is not ZEROING:
        raise PtoError(f"it supports only MergeMode.ZEROING, not {mode.name}")


def _zeroing(mask: Array, *operands: Value, element: Bound, flush: bool) -> Value:
    # Zeroing the operands as well keeps whatever inactive lanes hold out of the gradient.
    return keep(mask, element(*(keep(mask, broadcast(x, mask.shape)) for x in operands), flush=flush))


@Lanewise
def _masked(*values: Any, element: Bound, merges: bool, flush: bool) -> Value:
    *operands, mask = values
    if not merges:
        return _zeroing(mask, *operands, element=element, flush=flush)
    return select(mask, _zeroing(mask, *operands[1:], element=element, flush=flush), operands[0])


def lanewise(
    vf: Builder,
    mnemonic: str,
    element: Callable[..., Value],
    operands: Sequence[Register | Number],
    mask: Mask,
    mode: MergeMode = ZEROING,
    may_merge: bool = False,
    **keywords: Hashable,
) -> Register:
    """Emit `element(*operands)` in the active lanes. The first operand gives the type."""
    dtype, merges = operands[0].dtype, may_merge and mode is not ZEROING
    if not merges:
        zeroing_only(mode)
    arguments = [*([vf.merged(dtype)] if merges else []), *operands, mask.of(dtype)]
    result: Register = vf.emit(mnemonic, _masked, arguments, dtype, element=bind(element, **keywords), merges=merges)
    return result


def _unary(name: str, summary: str, element: Callable[..., Value], types: tuple[DType, ...]) -> Operation:
    def build(vf: Builder, src: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
        one_type(types, src=src)
        return lanewise(vf, f"v{name}", element, [src], mask, mode)

    return Operation(name, summary, build, is_lanewise=True)


def _function(name: str, mnemonic: str, summary: str, element: Callable[..., Value], factor: float = 1) -> Operation:
    """Results are correctly rounded, so there is nothing for `precision` to choose."""

    def build(
        vf: Builder, src: Register, mask: Mask, mode: MergeMode = ZEROING, precision: bool | str = False
    ) -> Register:
        dtype = one_type(REALS, src=src)
        result = lanewise(vf, mnemonic, element, [src], mask, mode)
        return (
            result
            if factor == 1
            else lanewise(vf, "vmuls", elements.multiply, [result, vf.number("", factor, dtype)], mask)
        )

    return Operation(name, summary, build, is_lanewise=True)


def _binary(
    name: str, summary: str, element: Callable[..., Value], types: tuple[DType, ...], may_merge: bool = False
) -> Operation:
    def build(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
        one_type(types, src0=src0, src1=src1)
        return lanewise(vf, f"v{name}", element, [src0, src1], mask, mode, may_merge)

    return Operation(name, summary, build, is_lanewise=True, extras=("dst",) if may_merge else ())


def _with_scalar(
    name: str, summary: str, element: Callable[..., Value], types: tuple[DType, ...], mnemonic: str = ""
) -> Operation:
    def build(vf: Builder, src: Register, scalar: Numeric, mask: Mask, mode: MergeMode = ZEROING) -> Register:
        number = vf.number("scalar", scalar, one_type(types, src=src))
        return lanewise(vf, mnemonic or f"v{name}", element, [src, number], mask, mode)

    return Operation(name, summary, build, is_lanewise=True)


abs_ = _unary("abs", "|src|. The least integer stays negative.", elements.absolute, _SIGNED)
neg = _unary("neg", "-src.", elements.negate, _SIGNED)
relu = _unary("relu", "max(src, 0).", elements.relu, (I32, I64, *REALS))

exp = _function("exp", "vexp", "e to the power of src.", functions.exp)
sqrt = _function("sqrt", "vsqrt", "The square root.", functions.sqrt)
ln, log = (_function(name, "vln", "The natural logarithm.", functions.log) for name in ("ln", "log"))
log2 = _function("log2", "vln", "ln(src), rounded, times 1 / ln(2).", functions.log, 1 / math.log(2))
log10 = _function("log10", "vln", "ln(src), rounded, times 1 / ln(10).", functions.log, 1 / math.log(10))

add = _binary("add", "src0 + src1.", elements.add, NUMBERS, may_merge=True)
sub = _binary("sub", "src0 - src1.", elements.subtract, NUMBERS)
mul = _binary("mul", "src0 * src1.", elements.multiply, _WIDE)
div = _binary("div", "src0 / src1. Integers truncate.", elements.divide, _WIDE_BUT_BF16)
max_ = _binary("max", "The greater, or NaN if either is.", elements.maximum, NUMBERS, may_merge=True)
min_ = _binary("min", "The lesser, or NaN if either is.", elements.minimum, NUMBERS, may_merge=True)
prelu = _binary("prelu", "src0 if src0 > 0 else src0 * src1.", elements.prelu, REALS)

adds = _with_scalar("adds", "src + scalar.", elements.add, NUMBERS)
subs = _with_scalar("subs", "src - scalar.", elements.subtract, NUMBERS)
muls = _with_scalar("muls", "src * scalar.", elements.multiply, _WIDE_BUT_BF16)
maxs = _with_scalar("maxs", "max(src, scalar).", elements.maximum, NUMBERS)
mins = _with_scalar("mins", "min(src, scalar).", elements.minimum, NUMBERS)
leaky_relu = _with_scalar("leaky_relu", "src if src > 0 else src * scalar.", elements.prelu, REALS, "vlrelu")

WIDE_ABS_SUB = "abs_sub"
"""The name of the 64-bit form, for which the chip has no instruction."""


@operation(lanewise=True)
def abs_sub(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
    """|src0 - src1|. In i64 it wraps."""
    mnemonic = WIDE_ABS_SUB if one_type((F16, F32, I64), src0=src0, src1=src1) is I64 else "vabsdif"
    return lanewise(vf, mnemonic, elements.abs_sub, [src0, src1], mask, mode)


@operation(lanewise=True)
def truncate(
    vf: Builder, src: Register, mask: Mask, mode: MergeMode = ZEROING, round_mode: VFRoundMode = VFRoundMode.CAST_TRUNC
) -> Register:
    """src as a whole number of the same type, towards zero unless `round_mode` says otherwise."""
    one_type(FLOATS, src=src)
    if round_mode not in ("CAST_RINT", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC"):
        raise PtoError(f"round_mode must be CAST_RINT, CAST_FLOOR, CAST_CEIL or CAST_TRUNC, not {round_mode}")
    return lanewise(vf, "vtrc", functions.integral, [src], mask, mode, round_mode=round_mode)


@operation("dst", lanewise=True)
def mul_add_dst(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
    """src0 * src1 + dst, rounded once."""
    dst = vf.accumulator(one_type(_WIDE, src0=src0, src1=src1))
    return lanewise(vf, "vmula", functions.multiply_add, [src0, src1, dst], mask, mode)


@operation("dst", lanewise=True)
def mul_dst_add(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Register:
    """dst * src0 + src1, rounded once."""
    dst = vf.accumulator(one_type(FLOATS, src0=src0, src1=src1))
    return lanewise(vf, "vmadd", functions.multiply_add, [dst, src0, src1], mask, mode)


@operation("dst", lanewise=True)
def axpy(vf: Builder, src: Register, scalar: Numeric, mask: Mask, mode: MergeMode = ZEROING) -> Register:
    """src * scalar + dst, rounded once."""
    dtype = one_type((*REALS, I64, U64), src=src)
    operands = src, vf.number("scalar", scalar, dtype), vf.accumulator(dtype)
    return lanewise(vf, "vaxpy", functions.multiply_add, operands, mask, mode)


def _long_product(a: Array, b: Array, mask: Array, flush: bool) -> tuple[Value, Value]:
    wide = [int64.Int64Pair(to_bits(x), to_bits(jnp.where(x < 0, ~jnp.zeros_like(x), 0))) for x in (a, b)]
    product = keep(mask, elements.multiply(wide[0], wide[1], flush=flush))
    assert isinstance(product, int64.Int64Pair)
    return product.low, product.high


@operation(lanewise=True)
def mull(vf: Builder, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """The low and the high word of src0 * src1."""
    zeroing_only(mode)
    dtype = one_type((I32, U32), src0=src0, src1=src1)
    return vf.emit("vmull", _long_product, [src0, src1, mask.of(dtype)], dtype, dtype)


def _carrying(a: Array, b: Array, *masks: Array, subtracts: bool, flush: bool) -> tuple[Array, Array]:
    """Subtraction adds the complement, so its carry is set where nothing is borrowed."""
    carry, mask = masks if len(masks) == 2 else (jnp.full_like(masks[0], subtracts), masks[0])
    a, b = to_bits(a), ~to_bits(b) if subtracts else to_bits(b)
    total = a + b + carry.astype(jnp.uint32)
    return mask & jnp.where(carry, total <= a, total < a), jnp.where(mask, total, 0)


def carry_chain(vf: Builder, subtracts: bool, src0: Register, src1: Register, *masks: Mask) -> Any:
    """`masks` are the incoming carry, if there is one, and the active lanes."""
    dtype = one_type((I32, U32), src0=src0, src1=src1)
    mnemonic = ("vsubc" if subtracts else "vaddc") + ("s" if len(masks) == 2 else "")
    arguments: list[Argument] = [src0, src1, *(mask.of(dtype) for mask in masks)]
    return vf.emit(mnemonic, _carrying, arguments, MaskOf(dtype), dtype, subtracts=subtracts)


@operation(lanewise=True)
def addc(vf: Builder, src0: Register, src1: Register, carry_in: Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """The carry, and src0 + src1 + carry_in."""
    zeroing_only(mode)
    return carry_chain(vf, False, src0, src1, carry_in, mask)


@operation(lanewise=True)
def subc(vf: Builder, src0: Register, src1: Register, borrow_in: Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """The carry, and src0 - src1, less one where borrow_in is clear. Both masks are set where nothing is borrowed."""
    zeroing_only(mode)
    return carry_chain(vf, True, src0, src1, borrow_in, mask)
