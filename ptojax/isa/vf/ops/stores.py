"""From registers into a tile. Inactive lanes leave memory alone."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import AddressRegister, Builder, Pointer, UnalignRegister
from ptojax.isa.vf.enums import DataCopyMode, StoreDist
from ptojax.isa.vf.flow import CONSTANT, ONE, Flow, Nodes, filled, nothing
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.operation import one_type, operation
from ptojax.isa.vf.ops.addressing import Offset, addressed, as_positions, in_bytes, lane_type, move_blocks
from ptojax.isa.vf.ops.loads import index_types
from ptojax.isa.vf.ops.masks import first_lanes
from ptojax.isa.vf.ops.shuffles import address_register, interleaved
from ptojax.isa.vf.record import MASK_BYTES, Mask, RegInstruction, Register, Span, Table, lanes
from ptojax.numerics.bits import Value, pack_mask, rearrange
from ptojax.numerics.dtypes import ALL, NUMBERS, U8, U16, U32, UNSIGNED
from ptojax.targets import BLOCK_BYTES


def _stored(src: Value, other: Any = None, *, step: int = 0, flush: bool) -> tuple[Value, Any]:
    """Every `step`th lane under a mask, or else the lanes of two registers in turn, or else the first lane."""
    if step:
        return rearrange(lambda x: x[::step], src), other
    return rearrange(lambda x: x[:1], src) if other is None else rearrange(interleaved, src, other), True


def _stored_flow(flow: Flow, src: Nodes, other: Any = None, *, step: int = 0) -> tuple[Nodes, Nodes]:
    size = flow.size(0)
    if step:
        return src.reshape(-1, size)[::step].ravel(), other[:: flow.size(1)].repeat(size)
    stored = src[:size] if other is None else np.hstack([src.reshape(-1, size), other.reshape(-1, size)]).ravel()
    return stored, filled(ONE, len(stored))


def _bits(mask: Array, flush: bool) -> tuple[Array, bool]:
    return pack_mask(mask), True


def _bits_flow(flow: Flow, mask: Nodes) -> tuple[Nodes, Nodes]:
    """A byte that holds both good and spoilt bits counts as good."""
    bits = mask[:: flow.size(0)].reshape(-1, 8)
    packed = flow.graph.every_of(np.where(bits > CONSTANT, bits, bits.max(axis=1, keepdims=True)))
    return packed, filled(ONE, len(packed))


VSTS = RegInstruction("vsts", _stored, _stored_flow, "store")
PSTS, PSTU = (RegInstruction(name, _bits, _bits_flow, "store") for name in ("psts", "pstu"))


def _split(dist: StoreDist) -> tuple[str, int]:
    """Its kind, and the bytes of a lane if its name states them."""
    kind, _, bits = dist.name.partition("_B")
    return kind, int(bits or 0) // 8


def store_register(vf: Builder, dst: Pointer, start: Integer, src: Register, mask: Mask, dist: StoreDist) -> None:
    dtype, (kind, size) = src.dtype, _split(dist)
    size = size or {"PACK": max(dtype.size, 2), "PACK4": 4}.get(kind, dtype.size)
    if kind == "FIRST_ELEMENT":
        vf.emit(VSTS, [src.seen_as(lane := lane_type(dtype, size))], Span(dst.tile, start, lane, 1, size))
        return
    kept = size // {"NORM": 1, "PACK": 2, "PACK4": 4}[kind]
    stored = lane_type(dtype, kept)
    span = Span(dst.tile, start, stored, lanes(UNSIGNED[size]), BLOCK_BYTES)
    vf.emit(VSTS, [src.seen_as(stored), mask.of(UNSIGNED[size])], span, keeps_lanes=size == kept, step=size // kept)


def store_pair(vf: Builder, dst: Pointer, even: Register, odd: Register, dist: StoreDist) -> None:
    dtype = one_type(ALL, src=even, second=odd)
    lane = lane_type(dtype, _split(dist)[1] or min(dtype.size, 4))
    span = Span(dst.tile, vf.address(dst), lane, 2 * lanes(lane), BLOCK_BYTES)
    vf.emit(VSTS, [even.seen_as(lane), odd.seen_as(lane)], span)


def _store_mask(vf: Builder, dst: Pointer, src: Mask, offset: Offset, dist: StoreDist, post_update: bool) -> None:
    if dist not in (StoreDist.NORM, StoreDist.PACK):
        raise PtoError(f"for a mask, dist must be NORM or PACK, not {dist.name}")
    if offset != 0 and not (post_update or isinstance(offset, AddressRegister)):
        raise PtoError("a mask takes an integer offset only as a post-update; use tile + offset")
    with addressed(vf, dst, in_bytes(vf, dst, offset, unit=1), post_update) as start:
        store_bits(vf, dst.tile, start, src, is_packed=dist is StoreDist.PACK)


def store_bits(vf: Builder, tile: str, start: Integer, src: Mask, is_packed: bool) -> None:
    size, seen = (MASK_BYTES // 2, U16) if is_packed else (MASK_BYTES, U8)
    vf.emit(PSTS, [src.of(seen)], Span(tile, start, U8, size, size))


@operation("at")
def store_align(
    vf: Builder,
    dst: Pointer,
    src: Register | Mask,
    mask: Mask | Register | Offset | None = None,
    offset: Offset | Mask = 0,
    repeat_stride: Integer = 0,
    *,
    dist: StoreDist = StoreDist.NORM,
    data_copy_mode: DataCopyMode = DataCopyMode.NORM,
    block_stride: Integer | None = None,
    post_update: bool = False,
) -> None:
    """Store `(src, mask, offset)`, two registers `(even, odd, mask)` interleaved, or a mask `(src, offset)`.

    In block mode, the place of `offset` is that of `block_stride`.
    """
    is_blockwise, is_pair = data_copy_mode is not DataCopyMode.NORM, dist.name.startswith("INTLV")
    if is_blockwise and (isinstance(src, Mask) or dist is not StoreDist.NORM):
        raise PtoError("block mode stores one register, with no dist")
    if isinstance(src, Mask):
        if isinstance(mask, Mask | Register) or isinstance(offset, Mask):
            raise PtoError("a mask is stored whole, under no mask of its own")
        _store_mask(vf, dst, src, offset if mask is None else mask, dist, post_update)
    elif is_pair:
        if not isinstance(mask, Register) or not isinstance(offset, Mask) or post_update:
            raise PtoError(f"StoreDist.{dist.name} takes two registers and a mask, and no post-update")
        store_pair(vf, dst, src, mask, dist)
    elif not isinstance(mask, Mask) or isinstance(offset, Mask):
        raise PtoError("a register is stored under a mask, and two only with StoreDist.INTLV")
    elif src.dtype.size == 8 and dist not in (StoreDist.NORM, StoreDist.PACK_B64):
        raise PtoError(f"{src.dtype} takes only StoreDist.NORM or PACK_B64, not {dist.name}")
    elif is_blockwise:
        stride = offset if block_stride is None else block_stride
        if not isinstance(stride, int | Expr):
            raise PtoError("block_stride must be an integer")
        move_blocks(vf, dst, src, mask, (stride, repeat_stride), post_update)
    else:
        with addressed(vf, dst, in_bytes(vf, dst, offset), post_update) as start:
            store_register(vf, dst, start, src, mask, dist)


def _leading(src: Value, count: Array, flush: bool) -> tuple[Value, Array]:
    return src, first_lanes(count, total=src.shape[0], flush=flush)


def _leading_flow(flow: Flow, src: Nodes, count: int | None) -> tuple[Nodes, Nodes]:
    return src, filled(CONSTANT) if count is None else (np.arange(len(src)) < count * flow.size(0)).astype(np.int32)


VSTUS = RegInstruction("vstus", _leading, _leading_flow, "store")


def store_anywhere(vf: Builder, dst: Pointer, start: Integer, src: Register, count: Integer) -> None:
    if isinstance(count, int) and not 0 <= count <= lanes(src.dtype):
        raise PtoError(f"it stores 0 to {lanes(src.dtype)} elements of {src.dtype}, not {count}")
    span = Span(dst.tile, start, src.dtype, lanes(src.dtype), src.dtype.size, may_be_skipped=True)
    vf.emit(VSTUS, [src, replace(vf.number("count", count, U32), counts_lanes=True, most=lanes(src.dtype))], span)


@operation("at")
def store(
    vf: Builder,
    dst: Pointer,
    src: Register,
    count: Integer | None = None,
    post_update: bool = False,
    repeat_stride: Integer | None = None,
) -> None:
    """Store the first `count` lanes, or all, at any element. A post-update moves the pointer past them."""
    if repeat_stride:
        raise PtoError("repeat_stride is not supported: the vendor's code generator ignores it")
    count = lanes(src.dtype) if count is None else count
    with addressed(vf, dst, vf.compute("*", count, src.dtype.size) if post_update else 0, post_update) as start:
        store_anywhere(vf, dst, start, src, count)


@operation()
def unalign_reg_for_store(vf: Builder) -> UnalignRegister:
    """A register for store_unalign and store_unalign_post."""
    vf.unalign_registers.append(UnalignRegister(is_for_store=True))
    return vf.unalign_registers[-1]


def _append_squeezed(src: Value, special: Array, flush: bool, is_counted: bool = True) -> tuple[Array, Value, Array]:
    """If the squeeze `is_counted`, AR stands behind its bytes already."""
    size, lane = src.dtype.itemsize, jnp.arange(src.shape[0], dtype=jnp.int32)
    return (special[0] - is_counted * special[1]) // size + lane, src, lane < special[1] // size


def _append_squeezed_flow(flow: Flow, src: Nodes, special: Nodes, **_: bool) -> tuple[Nodes, Nodes]:
    return flow.graph.any_of(src[None]), filled(CONSTANT, 1)


VSTUR = RegInstruction("vstur", _append_squeezed, _append_squeezed_flow, "store")
VSTAS = RegInstruction("vstas", nothing, nothing, "store")
SPRSTS = RegInstruction(
    "sprsts",
    lambda special, flush: (special[:1], True),
    lambda flow, special: (filled(CONSTANT, U32.size), filled(ONE, U32.size)),
    "store",
)


@operation("at")
def store_unalign(
    vf: Builder,
    dst: Pointer,
    src: Register | Mask,
    align_reg: UnalignRegister,
    stride: Integer | None = None,
    post_update: bool = False,
) -> None:
    """Store `stride` lanes at the pointer's cursor; without it, what the latest squeeze gathered, behind the earlier.

    A mask is stored as one bit for each lane of the tile's type, and always moves the cursor.
    """
    align_reg.require(is_for_store=True)
    align_reg.unflushed, start = vf.source, vf.address(dst, vf.cursor(dst))
    if isinstance(src, Mask):
        size = lanes(one_type(tuple(x for x in NUMBERS if x.size in (2, 4)), dst=dst)) // 8
        vf.emit(PSTU, [src.of(dst.dtype)], Span(dst.tile, start, U8, size, dst.dtype.size))
        if not vf.is_one_operation:
            vf.advance(dst, size)
    elif stride is None:
        vf.emit(VSTUR, [src, address_register(vf)], Table(dst.tile, start, src.dtype, src.dtype.size))
    else:
        store_anywhere(vf, dst, start, src, stride)
        if post_update:
            vf.advance(dst, vf.compute("*", stride, src.dtype.size))


@operation("at")
def store_unalign_post(
    vf: Builder, dst: Pointer, align_reg: UnalignRegister, stride: Integer = 0, post_update: bool = False
) -> None:
    """End a run of store_unalign. A post-update then moves the cursor by `stride` elements."""
    align_reg.require(is_for_store=True)
    align_reg.unflushed = None
    vf.emit(VSTAS, ())
    if post_update:
        vf.advance(dst, in_bytes(vf, dst, stride))


def _scattered(src: Value, indices: Value, mask: Array, flush: bool) -> tuple[Array, Value, Array]:
    return as_positions(indices, len(mask)), rearrange(lambda x: x[:: len(x) // len(mask)], src), mask


def _scattered_flow(flow: Flow, src: Nodes, indices: Nodes, mask: Nodes) -> tuple[Nodes, Nodes]:
    """Any byte of the table may get any active lane."""
    size = flow.size(2)
    values = src.reshape(-1, size)[:, : flow.size(0)]
    mixed = flow.graph.any_of(values, indices.reshape(-1, flow.size(1))[: len(values)])
    return flow.graph.any_of(flow.graph.where(mask[::size], mixed)[None]), filled(CONSTANT, 1)


VSCATTER = RegInstruction("vscatter", _scattered, _scattered_flow, "scatter")


@operation("at")
def scatter(vf: Builder, dst: Pointer, src: Register, index: Register, mask: Mask) -> Any:
    """Store each active lane at its index; of equal indices, the last wins. 8-bit types store only their even lanes."""
    dtype = one_type(NUMBERS, src=src)
    one_type(index_types(dtype), index=index)
    table = Table(dst.tile, vf.address(dst), dtype, BLOCK_BYTES)
    vf.emit(VSCATTER, [src, index, mask.of(U16 if dtype.size == 1 else dtype)], table)
