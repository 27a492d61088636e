"""Private. The register operations."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.isa.vf.record import RegOp, lanes
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, keep, select, unpack_mask
from ptojax.numerics.dtypes import ALL, F16, F32, I32, I64, U32, DType
from ptojax.targets import REGISTER_BYTES


def _lanewise(name: str, summary: str, function: Callable[..., Value], *types: DType) -> RegOp:
    def meaning(src0: Value, src1: Value, mask: Array, *, dtype: DType, flush: bool) -> Value:
        # Zeroing the sources as well keeps whatever inactive lanes hold out of the gradient.
        return keep(mask, function(keep(mask, src0), keep(mask, src1), flush=flush))

    return RegOp(name, summary, {"src0": "register", "src1": "register", "mask": "mask"}, ("register",), types, meaning)


ABS_SUB = _lanewise("abs_sub", "|src0 - src1|. In i64 it wraps.", elements.abs_sub, F16, F32, I64)
VABSDIF = replace(ABS_SUB, name="vabsdif", types=(F16, F32))
VPRELU = _lanewise("vprelu", "src0 if src0 > 0 else src0 * src1.", elements.prelu, F16, F32)


def _subtract(src0: Array, src1: Array, carry: Array, mask: Array, **_: Any) -> tuple[Array, Array]:
    difference = src0 - src1 - (~carry).astype(src0.dtype)
    return mask & jnp.where(carry, src0 >= src1, src0 > src1), jnp.where(mask, difference, 0)


VSUBC = RegOp(
    "vsubc",
    "The carry, which is set where nothing is borrowed, and src0 - src1.",
    {"src0": "register", "src1": "register", "mask": "mask"},
    ("mask", "register"),
    (U32,),
    lambda src0, src1, mask, **_: _subtract(src0, src1, jnp.ones_like(mask), mask),
)
VSUBCS = RegOp(
    "vsubcs",
    "As vsubc, less one where the incoming carry is clear.",
    {"src0": "register", "src1": "register", "carry": "mask", "mask": "mask"},
    ("mask", "register"),
    (U32,),
    _subtract,
)
VCMP_LT = RegOp(
    "vcmp_lt",
    "src0 < src1.",
    {"src0": "register", "src1": "register", "mask": "mask"},
    ("mask",),
    (I32,),
    lambda src0, src1, mask, dtype, flush: mask & elements.compare(src0, src1, elements.CmpMode.LT, flush=flush),
)
VSEL = RegOp(
    "vsel",
    "src0 in active lanes, src1 in the others.",
    {"src0": "register", "src1": "register", "mask": "mask"},
    ("register",),
    ALL,
    lambda src0, src1, mask, **_: select(mask, src0, src1),
)
VDUP = RegOp(
    "vdup",
    "One number in every active lane.",
    {"number": "integer", "mask": "mask"},
    ("register",),
    (U32,),
    lambda number, mask, dtype, **_: jnp.where(mask, number, 0).astype(dtype.numpy),
)


def _interleave(src0: Array, src1: Array, **_: Any) -> tuple[Array, ...]:
    return tuple(jnp.split(jnp.stack([src0, src1], axis=-1).ravel(), 2))


def _deinterleave(src0: Array, src1: Array, **_: Any) -> tuple[Array, Array]:
    both = jnp.concatenate([src0, src1])
    return both[0::2], both[1::2]


VINTLV = RegOp(
    "vintlv",
    "Lanes of src0 and src1 in turn, filling two registers.",
    {"src0": "register", "src1": "register"},
    ("register", "register"),
    (U32,),
    _interleave,
)
VDINTLV = replace(VINTLV, name="vdintlv", summary="The even lanes of both, then the odd.", meaning=_deinterleave)
PINTLV = replace(VINTLV, name="pintlv", operands={"src0": "mask", "src1": "mask"}, results=("mask", "mask"))
PPACK = RegOp(
    "ppack",
    "Every second bit, in the lower half: the same lanes at half the width.",
    {"src": "bits"},
    ("bits",),
    ALL,
    lambda bits, **_: jnp.pad(bits[::2], (0, REGISTER_BYTES // 2)),
)
PSET = RegOp("pset", "Every lane.", {}, ("mask",), ALL, lambda dtype, **_: jnp.ones(lanes(dtype), bool))
PLT = RegOp(
    "plt",
    "The first `count` lanes.",
    {"count": "integer"},
    ("mask",),
    ALL,
    lambda count, dtype, **_: jnp.arange(lanes(dtype)) < count,
)

VLDS = RegOp("vlds", "Load a register.", {"src": "memory"}, ("register",), ALL, lambda src, **_: src)
PLDS = RegOp(
    "plds",
    "Load a mask register.",
    {"src": "mask memory"},
    ("bits",),
    ALL,
    lambda src, **_: unpack_mask(src, REGISTER_BYTES),
)
VSTS = RegOp(
    "vsts",
    "Store the active lanes.",
    {"dst": "memory", "src": "register", "mask": "mask"},
    ("memory",),
    ALL,
    lambda dst, src, mask, **_: select(mask, src, dst),
)
