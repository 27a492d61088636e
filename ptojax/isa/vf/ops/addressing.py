"""What loads and stores share: offsets, post-updates, and the block mode, which moves eight strided blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import AddressRegister, Builder, Pointer
from ptojax.isa.vf.flow import ONE, Flow, Nodes
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.record import Mask, RegInstruction, Register, Span
from ptojax.numerics.bits import Value, keep, rearrange
from ptojax.numerics.dtypes import UNSIGNED, DType
from ptojax.numerics.int64 import Int64Pair
from ptojax.targets import BLOCK_BYTES, REGISTER_BYTES

Offset: TypeAlias = Integer | tuple | AddressRegister  # type: ignore[type-arg]
BLOCKS = REGISTER_BYTES // BLOCK_BYTES


def in_bytes(vf: Builder, pointer: Pointer, offset: Offset, unit: int | None = None) -> Integer:
    """An offset counts the tile's elements, unless `unit` gives another size."""
    if isinstance(offset, AddressRegister):
        return offset.offset
    if isinstance(offset, tuple):
        if len(offset) != 2 or not all(isinstance(x, int | Expr) for x in offset) or pointer.columns is None:
            raise PtoError("an offset is an integer, an address register, or [row, col] of a two-dimensional tile")
        offset = vf.compute("+", vf.compute("*", offset[0], pointer.columns), offset[1])
    return vf.compute("*", offset, unit or pointer.dtype.size)


@contextmanager
def addressed(vf: Builder, pointer: Pointer, offset: Integer, post_update: bool) -> Iterator[Integer]:
    """The byte to access. A post-update accesses the pointer's cursor, and moves that by `offset` afterwards."""
    yield vf.address(pointer, vf.cursor(pointer) if post_update else offset)
    if post_update:
        vf.advance(pointer, offset)


def lane_type(dtype: DType, size: int) -> DType:
    """`dtype` if it has this size, which keeps gradients, or else plain words."""
    return dtype if dtype.size == size else UNSIGNED[size]


def as_positions(indices: Value, count: int) -> Array:
    """The first `count` indices as u32. One that needs more bits stays out of range."""
    if isinstance(indices, Int64Pair):
        return jnp.where(indices.high == 0, indices.low, jnp.uint32(2**32 - 1))[:count]
    return indices[:count].astype(jnp.uint32)


def _active_blocks(mask: Array) -> Array:
    """A block counts if any of its mask bits is set."""
    return mask.reshape(BLOCKS, -1).any(axis=1)


def _active_blocks_flow(mask: Nodes) -> Nodes:
    """A node for each byte."""
    bits = mask.reshape(BLOCKS, -1)
    return np.where((bits == ONE).any(axis=1), ONE, bits.max(axis=1)).repeat(BLOCK_BYTES)


def _join(*values: Any, flush: bool) -> Value:
    *windows, mask = values
    joined = rearrange(lambda *parts: jnp.concatenate(parts), *windows)
    return keep(jnp.repeat(_active_blocks(mask), windows[0].shape[0]), joined)


def _join_flow(flow: Flow, *values: Nodes) -> Nodes:
    return flow.graph.where(_active_blocks_flow(values[-1]), np.concatenate(values[:-1]))


def _split(src: Value, mask: Array, flush: bool) -> list[tuple[Value, Array]]:
    size, active = src.shape[0] // BLOCKS, _active_blocks(mask)
    return [(rearrange(lambda x, i=i: x[i * size : (i + 1) * size], src), active[i]) for i in range(BLOCKS)]


def _split_flow(flow: Flow, src: Nodes, mask: Nodes) -> list[tuple[Nodes, Nodes]]:
    return list(zip(src.reshape(BLOCKS, -1), _active_blocks_flow(mask).reshape(BLOCKS, -1), strict=True))


VSLDB = RegInstruction("vsldb", _join, _join_flow, "load")
VSSTB = RegInstruction("vsstb", _split, _split_flow, "store")


def move_blocks(
    vf: Builder, tile: Pointer, src: Register | DType, mask: Mask, strides: tuple[Integer, Integer], post_update: bool
) -> Any:
    """Store the register `src`, or load one of that type. `strides` count blocks: between two, and of a post-update."""
    dtype = src.dtype if isinstance(src, Register) else src
    if dtype.size == 8:
        raise PtoError(f"block mode does not take {dtype}")
    with addressed(vf, tile, vf.compute("*", strides[1], BLOCK_BYTES) if post_update else 0, post_update) as start:
        at = (vf.integer(vf.compute("+", start, vf.compute("*", strides[0], BLOCK_BYTES * i))) for i in range(BLOCKS))
        spans = [Span(tile.tile, x, dtype, BLOCK_BYTES // dtype.size, BLOCK_BYTES, i > 0) for i, x in enumerate(at)]
        if isinstance(src, Register):
            return vf.emit(VSSTB, [src, mask.whole], *spans)
        return vf.emit(VSLDB, [*spans, mask.whole], dtype)
