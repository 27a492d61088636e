"""Bits, comparisons and selection. Most of these work on masks as well as on registers."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import Builder, MaskOf, Numeric
from ptojax.isa.vf.enums import MergeMode
from ptojax.isa.vf.flow import ONE, ZERO, Flow, Nodes, lanewise_flow
from ptojax.isa.vf.operation import Operation, among, one_type, operation
from ptojax.isa.vf.ops.arithmetic import ZEROING, elementwise, lanewise
from ptojax.isa.vf.record import Mask, RegInstruction, Register
from ptojax.numerics import bits, elements
from ptojax.numerics.bits import Value
from ptojax.numerics.dtypes import BF16, EIGHT_BIT_FLOATS, I16, INTEGERS, NUMBERS, UNSIGNED, DType
from ptojax.numerics.elements import CmpMode


def all_of_a_kind(**operands: Register | Mask) -> tuple[dict[str, Register], list[Mask]]:
    """The operands as registers by name, or else as masks."""
    registers = {name: x for name, x in operands.items() if isinstance(x, Register)}
    if 0 < len(registers) < len(operands):
        raise PtoError(f"{' and '.join(operands)} must be both registers or both masks")
    return registers, [x for x in operands.values() if isinstance(x, Mask)]


def _bitwise(*values: Any, function: Callable[..., Array], flush: bool) -> Value:
    *operands, mask = values
    result = jax.tree.map(function, *operands)
    return result & mask if result.dtype == bool else bits.keep(mask, result)


def _mask_logic_flow(flow: Flow, a: Nodes, *others: Nodes, function: Callable[..., Array]) -> Nodes:
    where, b = flow.graph.where, others[0]
    if function is operator.xor:
        return where(others[-1], where(a, where(b, ZERO, ONE), b))
    # Where both are data, each surely counts, so the second is among the mask's parents too.
    both = np.where((a > ONE) & (b > ONE), flow.graph.any_of(a, b), a) if len(others) > 1 else a
    if_set: Any = {operator.and_: b, operator.or_: ONE, operator.invert: ZERO, jnp.asarray: ONE}
    if_clear: Any = {operator.and_: ZERO, operator.or_: b, operator.invert: ONE, jnp.asarray: ZERO}
    return where(others[-1], where(both, if_set[function], if_clear[function]))


def _bitwise_forms(stem: str, function: Callable[..., Array]) -> tuple[RegInstruction, ...]:
    """The instruction for registers, and that for masks."""
    return (
        RegInstruction(f"v{stem}", _bitwise, lanewise_flow, "simple", {"function": function}),
        RegInstruction(f"p{stem}", _bitwise, _mask_logic_flow, "other", {"function": function}),
    )


def _emit_bitwise(
    vf: Builder, forms: tuple[RegInstruction, ...], types: tuple[DType, ...], mask: Mask, **operands: Register | Mask
) -> Any:
    registers, masks = all_of_a_kind(**operands)
    if masks:
        return vf.emit(forms[1], [x.whole for x in (*masks, mask)], MaskOf(masks[0].dtype))
    dtype = one_type(types, **registers)
    words = [register.seen_as(UNSIGNED[dtype.size]) for register in registers.values()]
    return vf.emit(forms[0], [*words, mask.of(dtype)], dtype)


def _logical(name: str, symbol: str, forms: tuple[RegInstruction, ...]) -> Operation:
    def build(vf: Builder, src0: Register | Mask, src1: Register | Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
        return _emit_bitwise(vf, forms, NUMBERS + EIGHT_BIT_FLOATS, mask, src0=src0, src1=src1)

    return Operation(name, f"src0 {symbol} src1, on the bits of registers or masks.", build, True)


and_ = _logical("and_", "&", _bitwise_forms("and", operator.and_))
or_ = _logical("or_", "|", _bitwise_forms("or", operator.or_))
xor = _logical("xor", "^", _bitwise_forms("xor", operator.xor))
VNOT, PNOT = _bitwise_forms("not", operator.invert)


@operation(lanewise=True)
def not_(vf: Builder, src: Register | Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """~src, on the bits of a register or mask."""
    return _emit_bitwise(vf, (VNOT, PNOT), tuple(x for x in NUMBERS if x is not BF16), mask, src=src)


def _shift(name: str, mnemonic: str, summary: str) -> Operation:
    element = partial(elements.shift, is_left=name == "shift_left")
    by_register, by_scalar = (elementwise(mnemonic + suffix, element, "simple") for suffix in ("", "s"))

    def build(vf: Builder, src: Register, shift: Register | Numeric, mask: Mask, mode: MergeMode = ZEROING) -> Register:
        dtype = one_type(INTEGERS, src=src)
        if isinstance(shift, Register):
            one_type(tuple(other for other in INTEGERS if other.size == dtype.size), shift=shift)
            return lanewise(vf, by_register, [src, shift], mask)
        if isinstance(shift, int) and shift < 0:
            raise PtoError(f"shift must not be negative, as {shift} is")
        return lanewise(vf, by_scalar, [src, vf.number("shift", shift, I16)], mask)

    return Operation(name, summary, build, is_lanewise=True)


shift_left = _shift("shift_left", "vshl", "src << shift, for a scalar or a register. Shifting out every bit gives 0.")
shift_right = _shift("shift_right", "vshr", "src >> shift, for a scalar or a register. Signed types keep their sign.")


def _compare(a: Value, b: Value, mask: Array, *, relation: CmpMode, flush: bool) -> Array:
    return mask & elements.compare(a, b, relation, flush=flush)


def _comparison(relation: CmpMode, symbol: str) -> Operation:
    name, options = relation.lower(), {"relation": relation}
    forms = tuple(RegInstruction(f"{x}_{name}", _compare, lanewise_flow, "other", options) for x in ("vcmp", "vcmps"))

    def build(vf: Builder, a: Register, b: Register | Numeric, mask: Mask, cmp_dtype: DType | None = None) -> Any:
        dtype = among(NUMBERS, "a", cmp_dtype or a.dtype)
        if isinstance(b, Register) and cmp_dtype is None and b.dtype.size != dtype.size:
            one_type(NUMBERS, a=a, b=b)
        op, second = (forms[0], b.seen_as(dtype)) if isinstance(b, Register) else (forms[1], vf.number("b", b, dtype))
        return vf.emit(op, [a.seen_as(dtype), second, mask.of(dtype)], MaskOf(dtype))

    summary = f"The mask of a {symbol} b, for a scalar or a register. With `cmp_dtype`, their bytes are read as that."
    return Operation(name, summary, build, is_lanewise=True)


eq, ne, lt, le, gt, ge = map(_comparison, CmpMode, ("==", "!=", "<", "<=", ">", ">="))


def choose(a: Any, b: Any = None, mask: Any = None, *, flush: bool) -> Any:
    """`a`, except that inactive lanes come from `b`. Without a mask it is a copy."""
    if mask is None:
        return a
    return jnp.where(mask, a, b) if a.dtype == bool else bits.select(mask, a, b)


def choice_flow(flow: Flow, a: Nodes, b: Any = None, mask: Any = None) -> Nodes:
    return a if mask is None else flow.masked(mask, a, b)


VSEL, PSEL, VMOV = (RegInstruction(name, choose, choice_flow, "other") for name in ("vsel", "psel", "vmov"))
PMOV = RegInstruction("pmov", _bitwise, _mask_logic_flow, "other", {"function": jnp.asarray})


@operation(lanewise=True)
def select(vf: Builder, src0: Register | Mask, src1: Register | Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """src0 in active lanes and src1 in the others, for registers or masks."""
    registers, masks = all_of_a_kind(src0=src0, src1=src1)
    if masks:
        return vf.emit(PSEL, [x.whole for x in (*masks, mask)], MaskOf(masks[0].dtype))
    first, second = registers.values()
    dtype = one_type(NUMBERS, src0=first) if first.dtype.size == second.dtype.size else one_type(NUMBERS, **registers)
    return vf.emit(VSEL, [first, second.seen_as(dtype), mask.of(dtype)], dtype)


@operation("dst", lanewise=True, may_merge=True)
def move(vf: Builder, src: Register | Mask, mask: Mask | None = None, mode: MergeMode = MergeMode.MERGING) -> Any:
    """Copy a register or mask. In inactive lanes, a register keeps what it held and a mask is cleared."""
    if isinstance(src, Mask):
        return vf.emit(PMOV, [src.whole, (mask or src).whole], MaskOf(src.dtype))
    if mask is None:
        return vf.emit(VMOV, [src], src.dtype)
    if mode is ZEROING:
        raise PtoError("it supports only MergeMode.MERGING, not ZEROING")
    dtype = one_type(NUMBERS, src=src)
    return vf.emit(VMOV, [src, vf.merged(dtype), mask.of(dtype)], dtype)
