"""Comparing into packed masks, and selecting by them."""

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import dims
from ptojax.isa.operands import Scalar, TileRef, ceil_div
from ptojax.isa.record import Instruction, Operand, Operands, Pipe, Rule
from ptojax.isa.rules import overlap, vector_tiles
from ptojax.isa.steps import Bound, Mode, Step, bind, copy, spoil
from ptojax.isa.tile.elementwise import DST, SRC0, SRC1, TMP, common_box
from ptojax.isa.tile.masks import COMPARES_PAST_VALID, mask_region, select_scratch
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, dtype_of, pack_mask, reinterpret, select, unpack_mask
from ptojax.numerics.dtypes import F16, F32, I16, I32, NUMBERS, U8, U16, U32
from ptojax.numerics.elements import CmpMode
from ptojax.targets import A2A3, A5, CPU_SIM, TARGETS, Target


def _compare(src0: Value, src1: Value, *, cmp_mode: CmpMode, flush: bool) -> Array:
    return pack_mask(elements.compare(src0, src1, cmp_mode, flush=flush))


def _compare_halves(src0: Array, src1: Array, *, cmp_mode: CmpMode, flush: bool) -> Array:
    """A2A3 has no 16-bit integer comparison: it reads the same bits as f16."""
    a, b = (reinterpret(jnp.atleast_1d(x), F16) if dtype_of(x).size == 2 else x for x in (src0, src1))
    return _compare(a, b, cmp_mode=cmp_mode, flush=flush)


def _compare_live(src0: Value, src1: Value, live: Array, *, compare: Bound) -> Array:
    packed: Array = compare(src0, src1) & pack_mask(jnp.arange(src0.shape[1]) < live)
    return packed


def _compare_effects(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    mask, function = mask_region(o.dst, o.src0, mode.target), bind(_compare_live, compare=op.function(o, mode))
    live = 8 * mask.valid[1] if mode.target in COMPARES_PAST_VALID else o.src0.valid[1]
    source = o.src0.region((mask.box[0], 8 * mask.box[1]), (mask.valid[0], live))
    scalar = o.src1 if isinstance(o.src1, Scalar) else o.src1.region((1, 1), (1, 1))
    # The bits past the tile's own width are a step apart, which the graph engine drops unless something reads them.
    width = ceil_div(o.src0.shape[1], 8)
    for first, stop in ((0, width), (width, mask.box[1])):
        part = source.columns(8 * first, 8 * stop)
        yield Step(function, (part, scalar), (mask.columns(first, stop),), (part.valid[1],), is_piecewise_constant=True)


def _only_equality(o: Operands, target: Target) -> str | None:
    if o.src0.dtype is I32 and o.cmp_mode not in (CmpMode.EQ, CmpMode.NE):
        return f"cmp_mode must be EQ or NE for an i32 src0, not {o.cmp_mode}: the chip would test equality instead"
    return None


def _same_rows(o: Operands, target: Target) -> str | None:
    have, rows = o.dst.valid[0], o.src0.valid[0]
    return None if have == rows else f"dst has {have} valid rows; it must have as many as src0, {rows}"


def _mask_fault(name: str, mask: TileRef, data: TileRef) -> str | None:
    if mask.dtype.is_float:
        return f"{name} holds packed bits, so it must have an integer type, not {mask.dtype}"
    have, needed = (mask.shape[0], mask.pitch), (data.valid[0], ceil_div(data.valid[1], 8))
    if have[0] < needed[0] or have[1] < needed[1]:
        return f"{name} has {dims(have)} bytes; a mask for {dims(data.valid)} elements needs {dims(needed)}"
    return None


TCMPS = Instruction(
    name="TCMPS",
    summary="dst = the packed mask of `src0 cmp_mode src1`. If src1 is a tile, its first element is the scalar.",
    operands=(
        Operand("dst", "out", "mask"),
        SRC0,
        Operand("src1", "in", "scalar or tile"),
        Operand("cmp_mode", "attribute", CmpMode),
    ),
    pipe=Pipe.V,
    cost_class="vector",
    meaning=_compare,
    meaning_on={A2A3: _compare_halves},
    types={A2A3: (F16, F32, I16, U16, I32), A5: NUMBERS, CPU_SIM: NUMBERS},
    rules=(
        *vector_tiles("dst", "src0", source="TCmps.hpp"),
        Rule("integer-equality", "constraint", (A2A3,), _only_equality, "a2a3/TCmps.hpp", on_arrays=True),
        Rule("valid-shape", "constraint", TARGETS, _same_rows, "TCmps.hpp"),
        Rule("mask-shape", "constraint", TARGETS, lambda o, _: _mask_fault("dst", o.dst, o.src0), "our choice"),
    ),
    effects=_compare_effects,
)


def _select(mask: Array, src0: Value, src1: Value, *, flush: bool) -> Value:
    return select(unpack_mask(mask, src0.shape[-1]), src0, src1)


def _select_effects(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    box, valid = common_box(o.dst, o.src0, o.src1), o.dst.valid
    mask = o.mask.region((box[0], ceil_div(box[1], 8)), (valid[0], ceil_div(valid[1], 8)), U8)
    reads = (mask, o.src0.region(box, valid), o.src1.region(box, valid))
    yield Step(op.function(o, mode), reads, (o.dst.region(box),))
    if mode.target in op.scratch_on and valid[0]:
        scratch, last_row = select_scratch(o.tmp, o.dst), o.mask.start + o.mask.offset_of(valid[0] - 1, 0)
        # Only the vendor's compiler knows where an unplaced mask lies.
        yield spoil(scratch) if o.mask.memory.is_private else copy(Scalar(U32, np.array(last_row, U32.numpy)), scratch)


def _sources_cover(o: Operands, target: Target) -> str | None:
    for name in ("src0", "src1"):
        shape = getattr(o, name).shape
        if shape[0] < o.dst.valid[0] or shape[1] < o.dst.valid[1]:
            return f"{name} is {dims(shape)}, smaller than the valid shape of dst, {dims(o.dst.valid)}"
    return None


def _scratch_apart(o: Operands, target: Target) -> str | None:
    return next(filter(None, (overlap(o, "tmp", name) for name in ("mask", "dst", "src0", "src1"))), None)


TSEL = Instruction(
    name="TSEL",
    summary="dst = src0 where the packed mask has a one, else src1.",
    operands=(DST, Operand("mask", "in", "mask"), SRC0, SRC1, TMP),
    pipe=Pipe.V,
    cost_class="vector",
    meaning=_select,
    types=dict.fromkeys(TARGETS, NUMBERS) | {A2A3: tuple(dtype for dtype in NUMBERS if dtype.size in (2, 4))},
    scratch_on=(A2A3,),
    rules=(
        *vector_tiles("dst", "mask", "src0", "src1", source="TSel.hpp"),
        *vector_tiles("tmp", targets=(A2A3,), source="a2a3/TSel.hpp"),
        Rule("source-shape", "out-of-bounds", TARGETS, _sources_cover, "our choice"),
        Rule("mask-shape", "constraint", TARGETS, lambda o, _: _mask_fault("mask", o.mask, o.dst), "our choice"),
        Rule("no-overlap", "overlap", (A2A3,), _scratch_apart, "a2a3/TSel.hpp"),
    ),
    effects=_select_effects,
)

FAMILY = (TCMPS, TSEL)
