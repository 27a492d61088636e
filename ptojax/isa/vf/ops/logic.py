"""Bits, comparisons and selection. Most of these work on masks as well as on registers."""

import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import Builder, MaskOf, Numeric
from ptojax.isa.vf.enums import MergeMode
from ptojax.isa.vf.operation import Operation, among, one_type, operation
from ptojax.isa.vf.ops.arithmetic import ZEROING, lanewise, zeroing_only
from ptojax.isa.vf.program import Mask, Register
from ptojax.numerics import bits, elements
from ptojax.numerics.bits import Value
from ptojax.numerics.dtypes import BF16, EIGHT_BIT_FLOATS, I16, INTEGERS, NUMBERS, UNSIGNED, DType
from ptojax.numerics.elements import CmpMode
from ptojax.targets import REGISTER_BYTES


def width_of(mask: Mask) -> DType:
    """An unsigned type as wide as the lanes that `mask` was made for."""
    return UNSIGNED[REGISTER_BYTES // (mask.lanes or REGISTER_BYTES)]


def all_of_a_kind(**operands: Register | Mask) -> tuple[dict[str, Register], list[Mask]]:
    """The operands as registers by name, or else as masks."""
    registers = {name: x for name, x in operands.items() if isinstance(x, Register)}
    if 0 < len(registers) < len(operands):
        raise PtoError(f"{' and '.join(operands)} must be both registers or both masks")
    return registers, [x for x in operands.values() if isinstance(x, Mask)]


def _bitwise(*values: Any, function: Callable[..., Array], flush: bool) -> Value:
    *operands, mask = values
    return (
        bits.keep(mask, jax.tree.map(function, *operands)) if operands[0].dtype != bool else function(*operands) & mask
    )


def _emit_bitwise(
    vf: Builder,
    name: str,
    function: Callable[..., Array],
    types: tuple[DType, ...],
    mask: Mask,
    **operands: Register | Mask,
) -> Any:
    registers, masks = all_of_a_kind(**operands)
    if masks:
        arguments = [x.whole for x in (*masks, mask)]
        return vf.emit(f"p{name}", _bitwise, arguments, MaskOf(width_of(masks[0])), function=function)
    dtype = one_type(types, **registers)
    words = [register.seen_as(UNSIGNED[dtype.size]) for register in registers.values()]
    return vf.emit(f"v{name}", _bitwise, [*words, mask.of(dtype)], dtype, function=function)


def _logical(name: str, symbol: str, function: Callable[..., Array]) -> Operation:
    def build(vf: Builder, src0: Register | Mask, src1: Register | Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
        zeroing_only(mode)
        return _emit_bitwise(vf, name.rstrip("_"), function, NUMBERS + EIGHT_BIT_FLOATS, mask, src0=src0, src1=src1)

    return Operation(name, f"src0 {symbol} src1, on the bits of registers or masks.", build, is_lanewise=True)


and_, or_, xor = (
    _logical("and_", "&", operator.and_),
    _logical("or_", "|", operator.or_),
    _logical("xor", "^", operator.xor),
)


@operation(lanewise=True)
def not_(vf: Builder, src: Register | Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """~src, on the bits of a register or mask."""
    zeroing_only(mode)
    return _emit_bitwise(vf, "not", operator.invert, tuple(x for x in NUMBERS if x is not BF16), mask, src=src)


def _shift(name: str, mnemonic: str, summary: str) -> Operation:
    def build(vf: Builder, src: Register, shift: Register | Numeric, mask: Mask, mode: MergeMode = ZEROING) -> Register:
        dtype = one_type(INTEGERS, src=src)
        if isinstance(shift, Register):
            one_type(tuple(other for other in INTEGERS if other.size == dtype.size), shift=shift)
        elif isinstance(shift, int) and shift < 0:
            raise PtoError(f"shift must not be negative, as {shift} is")
        amount = shift if isinstance(shift, Register) else vf.number("shift", shift, I16)
        suffix = "" if isinstance(shift, Register) else "s"
        return lanewise(vf, mnemonic + suffix, elements.shift, [src, amount], mask, mode, is_left=name == "shift_left")

    return Operation(name, summary, build, is_lanewise=True)


shift_left = _shift("shift_left", "vshl", "src << shift, for a scalar or a register. Shifting out every bit gives 0.")
shift_right = _shift("shift_right", "vshr", "src >> shift, for a scalar or a register. Signed types keep their sign.")


def _compare(a: Value, b: Value, mask: Array, *, relation: CmpMode, flush: bool) -> Array:
    return mask & elements.compare(a, b, relation, flush=flush)


def _comparison(relation: CmpMode, symbol: str) -> Operation:
    def build(vf: Builder, a: Register, b: Register | Numeric, mask: Mask, cmp_dtype: DType | None = None) -> Any:
        dtype, name = among(NUMBERS, "a", cmp_dtype or a.dtype), relation.lower()
        if isinstance(b, Register) and cmp_dtype is None and b.dtype.size != dtype.size:
            one_type(NUMBERS, a=a, b=b)
        mnemonic, second = (
            (f"vcmp_{name}", b.seen_as(dtype))
            if isinstance(b, Register)
            else (f"vcmps_{name}", vf.number("b", b, dtype))
        )
        return vf.emit(mnemonic, _compare, [a.seen_as(dtype), second, mask.of(dtype)], MaskOf(dtype), relation=relation)

    summary = f"The mask of a {symbol} b, for a scalar or a register. With `cmp_dtype`, their bytes are read as that."
    return Operation(relation.lower(), summary, build, is_lanewise=True)


eq, ne, lt, le, gt, ge = map(_comparison, CmpMode, ("==", "!=", "<", "<=", ">", ">="))


def _select(a: Any, b: Any, mask: Array, flush: bool) -> Value:
    return jnp.where(mask, a, b) if a.dtype == bool else bits.select(mask, a, b)


@operation(lanewise=True)
def select(vf: Builder, src0: Register | Mask, src1: Register | Mask, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """src0 in active lanes and src1 in the others, for registers or masks."""
    zeroing_only(mode)
    registers, masks = all_of_a_kind(src0=src0, src1=src1)
    if masks:
        return vf.emit("psel", _select, [x.whole for x in (*masks, mask)], MaskOf(width_of(masks[0])))
    first, second = registers.values()
    dtype = one_type(NUMBERS, src0=first) if first.dtype.size == second.dtype.size else one_type(NUMBERS, **registers)
    return vf.emit("vsel", _select, [first, second.seen_as(dtype), mask.of(dtype)], dtype)


def unchanged(value: Any, flush: bool) -> Any:
    return value


@operation("dst", lanewise=True)
def move(vf: Builder, src: Register | Mask, mask: Mask | None = None, mode: MergeMode = MergeMode.MERGING) -> Any:
    """Copy a register or mask. In inactive lanes, a register keeps what it held and a mask is cleared."""
    if isinstance(src, Mask):
        return vf.emit("pmov", _bitwise, [src.whole, (mask or src).whole], MaskOf(width_of(src)), function=jnp.asarray)
    if mask is None:
        return vf.emit("vmov", unchanged, [src], src.dtype)
    if mode is ZEROING:
        raise PtoError("it supports only MergeMode.MERGING, not ZEROING")
    dtype = one_type(NUMBERS, src=src)
    return vf.emit("vmov", _select, [src, vf.merged(dtype), mask.of(dtype)], dtype)
