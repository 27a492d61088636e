"""Making masks."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import Builder, MaskOf, Numeric
from ptojax.isa.vf.enums import MaskPattern, MaskWidth
from ptojax.isa.vf.flow import CONSTANT, Flow, Nodes, as_mask, constant_flow, filled
from ptojax.isa.vf.operation import among, one_type, operation
from ptojax.isa.vf.record import Mask, RegInstruction, Register, lanes
from ptojax.numerics.bits import reinterpret, unpack_mask
from ptojax.numerics.dtypes import F32, INTEGERS, NUMBERS, U8, U16, U32, DType


def _pattern(*, pattern: str, count: int, flush: bool) -> Array:
    lane = np.arange(count)
    if pattern in ("M3", "M4"):
        return jnp.asarray(lane % int(pattern[1]) == 0)
    named = {"ALL": count, "ALLF": 0, "H": count // 2, "Q": count // 4}
    return jnp.asarray(lane < (named[pattern] if pattern in named else int(pattern.removeprefix("VL"))))


def _pattern_flow(flow: Flow, **options: Any) -> Nodes:
    with jax.ensure_compile_time_eval():
        return as_mask(_pattern(**options, flush=False))


PSET = RegInstruction("pset", _pattern, _pattern_flow, "other")


@operation()
def create_mask(vf: Builder, pattern: MaskPattern = MaskPattern.ALL, dtype: DType = F32) -> Any:
    """ALL or no (ALLF) lanes, the first n (VLn), half (H) or quarter (Q), or every third (M3) or fourth (M4)."""
    return vf.emit(PSET, (), MaskOf(dtype), pattern=pattern.name, count=lanes(dtype))


def first_lanes(count: Array, *, total: int, flush: bool) -> Array:
    return jnp.arange(total, dtype=jnp.uint32) < count


def _first_lanes_flow(flow: Flow, count: int | None, *, total: int) -> Nodes:
    return as_mask(filled(CONSTANT, total) if count is None else np.arange(total) < count % 2**32)


PLT = RegInstruction("plt", first_lanes, _first_lanes_flow, "other")


@operation()
def update_mask(vf: Builder, scalar: Numeric, dtype: DType = F32) -> Any:
    """The first `scalar` lanes. The count is unsigned, so a negative one gives them all."""
    if getattr(scalar, "dtype", None) == np.int32:
        scalar = scalar.astype(np.uint32)  # type: ignore[union-attr]
    return vf.emit(
        PLT, [replace(vf.number("scalar", scalar, U32), counts_lanes=True)], MaskOf(dtype), total=lanes(dtype)
    )


def _spread(*words: Array, first: int, size: int, flush: bool) -> Array:
    """One bit of `words` to each lane of `size` bytes, starting at bit `first`, and repeated across the lane."""
    packed = reinterpret(jnp.hstack(words), U8)
    assert isinstance(packed, Array)
    return jnp.repeat(unpack_mask(packed, 8 * len(packed))[first : first + 256 // size], size)


def _spread_flow(flow: Flow, src: Nodes, *, first: int, size: int) -> Nodes:
    return flow.graph.any_of(src).repeat(8)[first : first + 256 // size].repeat(size)


MOVVP = RegInstruction("movvp", _spread, _spread_flow, "other")
MOVP = RegInstruction("movp", _spread, constant_flow, "other")


@operation()
def mask_gen_with_reg_tensor(vf: Builder, src: Register, offset: int = 0) -> Any:
    """A mask from a register's bits, one to a lane. `offset` counts such runs of bits."""
    dtype = one_type(tuple(x for x in NUMBERS if x.size in (2, 4)), src=src)
    if not 0 <= offset < dtype.bits:
        raise PtoError(f"offset must be 0 to {dtype.bits - 1} for {dtype}, not {offset}")
    return vf.emit(MOVVP, [src], MaskOf(dtype), first=int(offset) * lanes(dtype), size=dtype.size)


@operation("vec_mask")
def get_mask_spr(vf: Builder, width: MaskWidth = MaskWidth.B32) -> Any:
    """The mask that pl.set_vec_mask set, one bit to a lane."""
    dtype = U32 if width is MaskWidth.B32 else U16
    words = [vf.number("vec_mask", vf.vector_mask >> shift & 0xFFFFFFFF, U32) for shift in range(0, 128, 32)]
    return vf.emit(MOVP, words, MaskOf(dtype), first=0, size=dtype.size)


def _active_before(mask: Array, *, dtype: DType, flush: bool) -> Array:
    return (jnp.cumsum(mask, dtype=jnp.int32) - mask).astype(dtype.numpy)


def _active_before_flow(flow: Flow, mask: Nodes, *, dtype: DType) -> Nodes:
    bits = mask[:: dtype.size]
    return flow.graph.any_of(np.tril(np.tile(bits, (len(bits), 1)), -1)).repeat(dtype.size)


VUSQZ = RegInstruction("vusqz", _active_before, _active_before_flow, "other")


@operation()
def unsqueeze(vf: Builder, mask: Mask, dtype: DType | None = None) -> Any:
    """For each lane, how many active lanes come before it."""
    dtype = among(tuple(x for x in INTEGERS if x.size < 8), "dtype", dtype or mask.dtype)
    return vf.emit(VUSQZ, [mask.of(dtype)], dtype, dtype=dtype)
