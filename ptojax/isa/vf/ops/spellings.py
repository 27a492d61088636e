"""Other ways in which later PyPTO Pro kernels write the operations. They are no pure functions of their own."""

from collections.abc import Callable
from typing import Any

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import AddressRegister, Builder, Numeric, Pointer, UnalignRegister
from ptojax.isa.vf.enums import BinType, HistType, MergeMode
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.operation import Operation, operation
from ptojax.isa.vf.ops import arithmetic, loads, logic, reductions, stores
from ptojax.isa.vf.ops.arithmetic import ZEROING
from ptojax.isa.vf.record import Mask, Register
from ptojax.numerics.dtypes import F32, DType


def _onto(vf: Builder, dst: Register, build: Callable[..., Any], *operands: Any) -> Any:
    """An operation that reads its target, with `dst` as that. The real target may be one of the operands."""
    if (targets := tuple(vf.targets)) == (dst.name,):
        return build(vf, *operands)
    vf.targets = (vf.fresh("v"),)
    logic.move.build(vf, dst)
    result = build(vf, *operands)
    vf.targets = targets
    return logic.move.build(vf, result) if targets else result


@operation()
def axpy_acc(vf: Builder, dst: Register, src: Register, scalar: Numeric, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    return _onto(vf, dst, arithmetic.axpy.build, src, scalar, mask)


def _fused(base: Operation) -> Operation:
    def build(vf: Builder, dst: Register, src0: Register, src1: Register, mask: Mask, mode: MergeMode = ZEROING) -> Any:
        return _onto(vf, dst, base.build, src0, src1, mask)

    return Operation(f"{base.name}_acc", base.summary, build)


@operation()
def histogram_acc(
    vf: Builder,
    dst: Register,
    src: Register,
    mask: Mask,
    bin_type: BinType = BinType.BIN0,
    hist_type: HistType = HistType.ACCUMULATE,
) -> Any:
    return _onto(vf, dst, reductions.histograms.build, src, mask, bin_type, hist_type)


@operation(may_merge=True)
def move_acc(
    vf: Builder, dst: Register | Mask, src: Register | Mask, mask: Mask, mode: MergeMode = MergeMode.MERGING
) -> Any:
    if isinstance(dst, Register) and isinstance(src, Register):
        return _onto(vf, dst, logic.move.build, src, mask, mode)
    if mode is ZEROING:
        raise PtoError("it supports only MergeMode.MERGING, not ZEROING")
    return logic.select.build(vf, src, dst, mask)


@operation()
def squeeze_store_unalign(vf: Builder, dst: Pointer, src: Register, align_reg: UnalignRegister) -> None:
    stores.store_unalign.build(vf, dst, src, align_reg)


@operation()
def squeeze_store_unalign_post(vf: Builder, dst: Pointer, align_reg: UnalignRegister) -> None:
    stores.store_unalign_post.build(vf, dst, align_reg)


@operation()
def create_addr_reg(
    vf: Builder,
    index0: Integer,
    stride0: Integer | None = None,
    index1: Integer | None = None,
    stride1: Integer | None = None,
    index2: Integer | None = None,
    stride2: Integer | None = None,
    index3: Integer | None = None,
    stride3: Integer | None = None,
    dtype: DType = F32,
) -> Any:
    """Pairs of an index and a stride, or else one stride for each loop around it, from the outermost."""
    slots = index0, stride0, index1, stride1, index2, stride2, index3, stride3
    given = [x for x in slots if x is not None]
    if len(given) == len(vf.loops) <= len(slots) // 2 and not any(isinstance(x, Expr) for x in given):
        trips = (vf.compute("//", vf.compute("-", counter, start), step) for counter, start, step in vf.loops)
        return _address(vf, [x for both in zip(trips, given, strict=True) for x in both], dtype)
    if len(given) % 2:
        raise PtoError(f"it takes pairs of an index and a stride, or a stride for each of the {len(vf.loops)} loops")
    return _address(vf, [0 if x is None else x for x in slots], dtype)


def _address(vf: Builder, pairs: list[Integer], dtype: DType) -> AddressRegister:
    address: AddressRegister = loads.create_addr_reg.build(vf, *pairs, dtype=dtype)
    return address


SPELLINGS = {
    x.name: x
    for x in (
        *(axpy_acc, _fused(arithmetic.mul_add_dst), _fused(arithmetic.mul_dst_add), histogram_acc, move_acc),
        *(squeeze_store_unalign, squeeze_store_unalign_post, create_addr_reg),
    )
}
