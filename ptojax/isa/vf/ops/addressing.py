"""What loads and stores share: offsets, post-updates and strided blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import AddressRegister, Builder, Pointer, UnalignRegister
from ptojax.isa.vf.flow import ONE, Nodes
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.program import Span
from ptojax.numerics.bits import Value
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


def blocks(vf: Builder, pointer: Pointer, start: Integer, stride: Integer, dtype: DType) -> list[Span]:
    if dtype.size == 8:
        raise PtoError(f"block mode does not take {dtype}")
    offsets = (vf.integer(vf.compute("+", start, vf.compute("*", stride, BLOCK_BYTES * i))) for i in range(BLOCKS))
    return [Span(pointer.tile, x, dtype, BLOCK_BYTES // dtype.size, BLOCK_BYTES, i > 0) for i, x in enumerate(offsets)]


def active_blocks(mask: Array) -> Array:
    """A block counts if any of its mask bits is set."""
    return mask.reshape(BLOCKS, -1).any(axis=1)


def active_block_bytes(mask: Nodes) -> Nodes:
    """The flow of `active_blocks`, with a node for each byte."""
    bits = mask.reshape(BLOCKS, -1)
    return np.where((bits == ONE).any(axis=1), ONE, bits.max(axis=1)).repeat(BLOCK_BYTES)


def as_positions(indices: Value, count: int) -> Array:
    """The first `count` indices as u32. One that needs more bits stays out of range."""
    if isinstance(indices, Int64Pair):
        return jnp.where(indices.high == 0, indices.low, jnp.uint32(2**32 - 1))[:count]
    return indices[:count].astype(jnp.uint32)


def require_direction(register: UnalignRegister, is_for_store: bool) -> None:
    if register.is_for_store != is_for_store:
        raise PtoError(
            f"its register must come from vf.{'unalign_reg_for_store' if is_for_store else 'load_unalign_init'}"
        )
