"""From a tile into registers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import PtoError, listing
from ptojax.isa.vf.builder import AddressRegister, Builder, MaskOf, Pointer, UnalignRegister
from ptojax.isa.vf.enums import DataCopyMode, LoadDist, MemBarMode
from ptojax.isa.vf.flow import CONSTANT, Flow, Nodes, filled, nothing, spaced_rows
from ptojax.isa.vf.integers import Integer
from ptojax.isa.vf.operation import among, one_type, operation
from ptojax.isa.vf.ops.addressing import BLOCKS, Offset, addressed, as_positions, in_bytes, lane_type, move_blocks
from ptojax.isa.vf.ops.logic import choice_flow, choose
from ptojax.isa.vf.ops.shuffles import spaced
from ptojax.isa.vf.record import MASK_BYTES, Mask, RegInstruction, Register, Span, Table, lanes
from ptojax.numerics.bits import Value, rearrange, unpack_mask
from ptojax.numerics.dtypes import F32, I8, I16, NUMBERS, U8, U16, U32, U64, UNSIGNED, DType
from ptojax.targets import BLOCK_BYTES, REGISTER_BYTES


class _Distribution(NamedTuple):
    size: Callable[[int], int]
    """The bytes read, for an element size."""
    spread: Callable[[Array], Array]
    element_sizes: tuple[int, ...] = (1, 2, 4, 8)


def _repeated(x: Array) -> Array:
    return jnp.repeat(x, REGISTER_BYTES // x.nbytes)


_DISTRIBUTIONS = {
    "NORM": _Distribution(lambda size: 256, lambda x: x),
    "BRC": _Distribution(lambda size: size, _repeated, (1, 2, 4)),
    "US": _Distribution(lambda size: 128, _repeated, (1, 2)),
    "DS": _Distribution(lambda size: 512, lambda x: x[0::2], (1, 2)),
    "UNPK": _Distribution(lambda size: 128, lambda x: jnp.asarray(spaced(x, 2)), (1, 2, 4)),
    "UNPK4": _Distribution(lambda size: 64, lambda x: jnp.asarray(spaced(x, 4))),
    "BLK": _Distribution(lambda size: 32, lambda x: jnp.tile(x, BLOCKS)),
    "E2B": _Distribution(lambda size: BLOCKS * size, _repeated, (2, 4)),
    "DINTLV": _Distribution(lambda size: 512, lambda x: x, (1, 2, 4)),
    "BDINTLV": _Distribution(lambda size: 512, lambda x: x),
}
MASK_BYTES_READ = {"NORM": MASK_BYTES, "US": MASK_BYTES // 2, "DS": 2 * MASK_BYTES}


def _distribute(window: Value, *, dist: str, flush: bool) -> Any:
    if dist == "DINTLV":
        return rearrange(lambda x: x[0::2], window), rearrange(lambda x: x[1::2], window)
    if dist == "BDINTLV":
        return tuple(rearrange(lambda x, i=i: x.reshape(BLOCKS, 2, -1)[:, i].ravel(), window) for i in (0, 1))
    return rearrange(_DISTRIBUTIONS[dist].spread, window)


def _distribute_flow(flow: Flow, window: Nodes, *, dist: str) -> Nodes | list[Nodes]:
    size = BLOCK_BYTES if dist == "BDINTLV" else flow.size(0)
    elements, copies = window.reshape(-1, size), REGISTER_BYTES // len(window)
    if dist in ("DINTLV", "BDINTLV", "DS"):
        return [elements[which::2].ravel() for which in range(len(flow.instr.results))]
    if dist.startswith("UNPK"):
        return spaced_rows(elements, copies)
    return np.tile(window, copies) if dist == "BLK" else elements.repeat(copies, axis=0).ravel()


VLDS = RegInstruction("vlds", _distribute, _distribute_flow, "load")
VLDUS = RegInstruction("vldus", choose, choice_flow, "load")
VLDAS = RegInstruction("vldas", nothing, nothing, "load")
MEM_BAR = RegInstruction("mem_bar", nothing, nothing, "other")


def load_registers(vf: Builder, tile: str, start: Integer, dtype: DType, dist: str) -> Any:
    name, _, bits = dist.partition("_B")
    size = int(bits) // 8 if bits else 1 if name == "UNPK4" else min(dtype.size, 4) if name == "DINTLV" else dtype.size
    if size not in (sizes := _DISTRIBUTIONS[name].element_sizes):
        raise PtoError(f"LoadDist.{name} takes elements of {listing(8 * x for x in sizes)} bits, not {dtype}")
    read = _DISTRIBUTIONS[name].size(size)
    span = Span(tile, start, lane_type(dtype, size), read // size, min(read, BLOCK_BYTES))
    return vf.emit(VLDS, [span], *[dtype] * (2 if "INTLV" in name else 1), keeps_lanes=name == "NORM", dist=name)


def _mask_bits(packed: Array, flush: bool) -> Array:
    bits = unpack_mask(packed, 8 * len(packed))
    return jnp.repeat(bits, 2) if len(bits) < REGISTER_BYTES else bits[:: len(bits) // REGISTER_BYTES]


def _mask_bits_flow(flow: Flow, packed: Nodes) -> Nodes:
    bits = flow.graph.any_of(packed).repeat(8)
    return bits.repeat(2) if len(bits) < REGISTER_BYTES else bits[:: len(bits) // REGISTER_BYTES]


PLDS = RegInstruction("plds", _mask_bits, _mask_bits_flow, "load")


def load_mask(vf: Builder, tile: str, start: Integer, result: MaskOf, dist: str) -> Any:
    if dist not in MASK_BYTES_READ:
        raise PtoError(f"for a mask, dist must be {listing(MASK_BYTES_READ)}, not {dist}")
    read = MASK_BYTES_READ[dist]
    return vf.emit(PLDS, [Span(tile, start, U8, read, min(read, BLOCK_BYTES))], result)


def _loaded_type(vf: Builder, src: Pointer, dtype: DType | None) -> DType:
    return dtype or (vf.target.dtype if isinstance(vf.target, Register) else src.dtype)


@operation("at", "dst")
def load_align(
    vf: Builder,
    src: Pointer,
    offset: Offset | Mask = 0,
    dtype: DType | None = None,
    dist: LoadDist | None = None,
    data_copy_mode: DataCopyMode = DataCopyMode.NORM,
    block_stride: Integer = 0,
    repeat_stride: Integer = 0,
    post_update: bool = False,
) -> Any:
    """Load a register, two of them, or a mask if the target already is one. In block mode, `offset` is a mask."""
    dtype, target = _loaded_type(vf, src, dtype), vf.target
    if (data_copy_mode is not DataCopyMode.NORM) != isinstance(offset, Mask):
        raise PtoError("offset is a mask in a block data_copy_mode, and only there")
    if isinstance(offset, Mask):
        if dist not in (None, LoadDist.NORM):
            raise PtoError(f"block mode has no dist, but {dist} is given")
        return move_blocks(vf, src, dtype, offset, (block_stride, repeat_stride), post_update)
    with addressed(vf, src, in_bytes(vf, src, offset, 1 if isinstance(target, Mask) else None), post_update) as start:
        if isinstance(target, Mask):
            return load_mask(vf, src.tile, start, MaskOf(target.dtype), dist.name if dist else "NORM")
        usual = "DINTLV" if len(vf.targets) == 2 else "NORM"
        return load_registers(vf, src.tile, start, dtype, dist.name if dist else usual)


def _load_anywhere(vf: Builder, src: Pointer, stride: Integer | None, dtype: DType | None) -> Any:
    dtype = _loaded_type(vf, src, dtype)
    with addressed(vf, src, in_bytes(vf, src, stride or 0, dtype.size), stride is not None) as start:
        return vf.emit(VLDUS, [Span(src.tile, start, dtype, lanes(dtype), dtype.size)], dtype)


@operation("at")
def load(
    vf: Builder,
    src: Pointer,
    stride: Integer | None = None,
    post_update: bool = False,
    repeat_stride: Integer | None = None,
    count: Integer | None = None,
    dtype: DType | None = None,
) -> Any:
    """Load a register from any element. A stride, in elements, post-updates the pointer."""
    if repeat_stride or count not in (None, lanes(_loaded_type(vf, src, dtype))):
        raise PtoError("repeat_stride and count are not supported: the vendor's code generator ignores them")
    return _load_anywhere(vf, src, stride, dtype)


@operation()
def load_unalign_init(vf: Builder) -> UnalignRegister:
    """A register for load_unalign_pre and load_unalign."""
    return UnalignRegister(is_for_store=False)


@operation("at")
def load_unalign_pre(vf: Builder, ureg: UnalignRegister, src: Pointer) -> None:
    """Prepare `ureg` for unaligned loads that start at src."""
    ureg.require(is_for_store=False)
    ureg.is_primed = True
    vf.emit(VLDAS, [Span(src.tile, vf.address(src), src.dtype, 1, src.dtype.size)])


@operation("at")
def load_unalign(
    vf: Builder,
    ureg: UnalignRegister,
    src: Pointer,
    stride: Integer | None = None,
    post_update: bool = False,
    dtype: DType | None = None,
) -> Any:
    """As load, after load_unalign_pre."""
    ureg.require(is_for_store=False)
    if not ureg.is_primed:
        raise PtoError("vf.load_unalign_pre must come first")
    return _load_anywhere(vf, src, stride, dtype)


def _from_register(src: Value, indices: Array, flush: bool) -> Value:
    return rearrange(lambda x: x[indices.astype(jnp.uint32) % len(x)], src)


def _from_table(take: Callable[..., Value], indices: Value, mask: Array, *, count: int, flush: bool) -> Value:
    taken = take(as_positions(indices, len(mask)), mask)
    return spaced(taken, count // len(mask)) if count > len(mask) else taken


def _blocks_from_table(take: Callable[..., Value], offsets: Array, mask: Array, *, size: int, flush: bool) -> Value:
    first = jnp.where(offsets[:BLOCKS] % BLOCK_BYTES == 0, offsets[:BLOCKS] // size, 2**31 - 1)
    indices = (first[:, None] + jnp.arange(BLOCK_BYTES // size, dtype=jnp.uint32)).ravel()
    return take(indices, mask)


def _lookup_flow(
    flow: Flow, table: Nodes, indices: Nodes, mask: Any = None, *, by_block: bool = False, **_: int
) -> Nodes:
    count = BLOCKS if by_block else REGISTER_BYTES // flow.size(-1)
    entry = flow.graph.every_of(table[None])[0] if len(table) else CONSTANT
    taken = flow.graph.any_of(indices.reshape(-1, flow.size(1))[:count], filled(entry, count))
    taken = taken.repeat(REGISTER_BYTES // count)
    return taken if mask is None else flow.masked(mask, taken)


VSELR = RegInstruction("vselr", _from_register, _lookup_flow, "other")
VGATHER2 = RegInstruction("vgather2", _from_table, _lookup_flow, "gather")
VGATHERB = RegInstruction("vgatherb", _blocks_from_table, partial(_lookup_flow, by_block=True), "gather")


def index_types(dtype: DType) -> tuple[DType, ...]:
    return {1: (U16,), 2: (U16,), 4: (U32,), 8: (U32, U64)}[dtype.size]


@operation("at")
def gather(
    vf: Builder,
    src: Pointer | Register,
    indices: Register,
    mask: Mask | None = None,
    data_copy_mode: DataCopyMode = DataCopyMode.NORM,
) -> Any:
    """Elements of a tile, 32-byte blocks of it by byte offset, or, without a mask, lanes of a register.

    From a tile, each element takes a lane as wide as its index or itself, whichever is wider, and is padded with zeros.
    """
    dtype = one_type(NUMBERS, src=src)
    if isinstance(src, Register):
        if mask or data_copy_mode is not DataCopyMode.NORM or dtype.size == 8:
            raise PtoError("from a register it takes no mask, no data_copy_mode and no 64-bit type")
        among(tuple(x for x in NUMBERS if not x.is_float and x.size == dtype.size), "indices", indices.dtype)
        return vf.emit(VSELR, [src, indices.seen_as(UNSIGNED[dtype.size])], dtype)
    if mask is None or data_copy_mode is DataCopyMode.DATA_BLOCK_COPY:
        raise PtoError("from a tile it needs a mask, and a data_copy_mode of NORM or DATA_BLOCK_LOAD")
    table = Table(src.tile, vf.address(src), dtype, BLOCK_BYTES)
    if data_copy_mode is DataCopyMode.DATA_BLOCK_LOAD:
        one_type((U32,), indices=indices)
        return vf.emit(VGATHERB, [table, indices, mask.of(dtype)], dtype, size=dtype.size)
    index_type = one_type(index_types(dtype) + ((U32,) if dtype.size == 2 else ()), indices=indices)
    arguments = table, indices, mask.of(index_type if index_type.size > dtype.size else dtype)
    return vf.emit(VGATHER2, arguments, {I8: I16, U8: U16}.get(dtype, dtype), count=lanes(dtype))


@operation()
def create_addr_reg(
    vf: Builder,
    index0: Integer,
    stride0: Integer,
    index1: Integer = 0,
    stride1: Integer = 0,
    index2: Integer = 0,
    stride2: Integer = 0,
    index3: Integer = 0,
    stride3: Integer = 0,
    dtype: DType = F32,
) -> AddressRegister:
    """An offset for load_align and store_align: the sum of each index times its stride, in elements of `dtype`."""
    elements: Integer = 0
    for index, stride in ((index0, stride0), (index1, stride1), (index2, stride2), (index3, stride3)):
        elements = vf.compute("+", elements, vf.compute("*", index, stride))
    return AddressRegister(vf.compute("*", elements, dtype.size))


@operation()
def mem_bar(vf: Builder, mode: MemBarMode = MemBarMode.VST_VLD) -> None:
    """Order accesses to memory. Here they always run in program order."""
    vf.emit(MEM_BAR, (), mode=mode.name)
