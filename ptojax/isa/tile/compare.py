"""Comparing into packed masks, and selecting by them. A mask has a bit for each column, lowest bit first."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.isa.effects import bound_meaning, usual_steps
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Basis, Instruction, Note, Operands, rule, types
from ptojax.isa.regions import ceil_div
from ptojax.isa.roles import DST, SCALAR, SRC, SRC0, SRC1, TMP, attribute, result, scalar, source
from ptojax.isa.rules import apart, integer_mask
from ptojax.isa.sizes import COLS, ROWS
from ptojax.isa.steps import Bound, Mode, Step, bind, copy, spoil
from ptojax.isa.tile.limits import compare as limits
from ptojax.isa.tile.masks import COMPARES_PAST_VALID, mask_region, select_scratch
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, broadcast, dtype_of, pack_mask, reinterpret, select, unpack_mask
from ptojax.numerics.dtypes import F16, I32, U32
from ptojax.numerics.elements import CmpMode
from ptojax.targets import A2A3, Target, by_target

_MASK_BYTES = ~COLS.over(8)
_MASK_OUT, _MASK_IN = (
    result("dst", (ROWS, _MASK_BYTES), None, kind="mask"),
    source("mask", (~ROWS, _MASK_BYTES), None, kind="mask"),
)
_CMP_MODE = attribute("cmp_mode", CmpMode)
_SELECTABLE = "floats,i16,u16,i32,u32"


def _compare(src0: Value, src1: Value, *, cmp_mode: CmpMode, flush: bool) -> Array:
    return pack_mask(elements.compare(src0, src1, cmp_mode, flush=flush))


def _compare_halves(src0: Array, src1: Array, *, cmp_mode: CmpMode, flush: bool) -> Array:
    a, b = (reinterpret(jnp.atleast_1d(x), F16) if dtype_of(x).size == 2 else x for x in (src0, src1))
    return _compare(a, b, cmp_mode=cmp_mode, flush=flush)


def _compare_live(src0: Value, src1: Value, live: Array, *, compare: Bound) -> Array:
    packed: Array = compare(src0, src1) & pack_mask(jnp.arange(src0.shape[1]) < live)
    return packed


def _compare_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    mask, function = mask_region(o.dst, o.src0, mode.target), bind(_compare_live, compare=bound_meaning(op, o, mode)[0])
    live = 8 * mask.valid[1] if COMPARES_PAST_VALID[mode.target] else o.src0.valid[1]
    box, valid = (mask.box[0], 8 * mask.box[1]), (mask.valid[0], live)
    # The bits past the tile's own width are a step apart, which the graph engine drops unless something reads them.
    width = ceil_div(o.src0.shape[1], 8)
    for first, stop in ((0, width), (width, mask.box[1])):
        part = o.src0.region(box, valid).columns(8 * first, 8 * stop)
        if op.operand["src1"].extent:
            other = o.src1.region(box, valid).columns(8 * first, 8 * stop)
        else:
            other = o.src1 if isinstance(o.src1, Scalar) else o.src1.region((1, 1), (1, 1))
        yield Step(function, (part, other), (mask.columns(first, stop),), (part.valid[1],), is_piecewise_constant=True)


@rule("integer-equality", A2A3, on_arrays=True, source="a2a3/TCmp.hpp a2a3/TCmps.hpp")
def _only_equality(o: Operands, target: Target) -> str | None:
    """i32 is compared only with EQ and NE. The chip would test equality for the other modes."""
    if o.src0.dtype is I32 and o.cmp_mode not in (CmpMode.EQ, CmpMode.NE):
        return f"cmp_mode must be EQ or NE for an i32 src0, not {o.cmp_mode}: the chip would test equality instead"
    return None


_SPARE_BITS = Note(
    Basis.SOURCE,
    "More bits are written than there are valid columns. a2a3 compares 256 bytes at a time, whatever follows the row;"
    " for NE it also inverts the rest of each mask row, which ptojax does not. a5 writes zeros up to a multiple of 128"
    " columns, or 256 for 8- and 64-bit types, and cpu_sim up to a whole element of dst.",
)
TCMP = Instruction(
    name="TCMP",
    summary="dst = the packed mask of `src0 cmp_mode src1`.",
    operands=(_MASK_OUT, SRC0, SRC1, _CMP_MODE),
    recipe=("lanes", "compare"),
    meaning=_compare,
    is_lanewise=True,
    types=types("f16,f32,i32", "numbers"),
    rules=(integer_mask, _only_equality, limits.writes_bytes, limits.sources_alike),
    may_overlap=partial(limits.packs_in_place, sources=("src0", "src1")),
    effects=_compare_steps,
    notes=(_SPARE_BITS,),
    example={"cmp_mode": "NE"},
)
TCMPS = replace(
    TCMP,
    name="TCMPS",
    summary="dst = the packed mask of `src0 cmp_mode src1`. If src1 is a tile, its first element is the scalar.",
    operands=(_MASK_OUT, SRC0, scalar("src1", kind="scalar or tile"), _CMP_MODE),
    meaning=by_target(a2a3=_compare_halves, a5=_compare, cpu_sim=_compare),
    types=types("f16,f32,i16,u16,i32", "numbers"),
    stages=limits.SCALAR_FROM_A_TILE,
    rules=(integer_mask, _only_equality, limits.writes_bytes, limits.long_scalar_is_a_number),
    may_overlap=partial(limits.packs_in_place, sources=("src0",)),
    notes=(_SPARE_BITS, Note(Basis.SOURCE, "a2a3 compares 16-bit integers as the f16 numbers with the same bits.")),
)


def _select(mask: Array, src0: Value, src1: Value) -> Value:
    return select(unpack_mask(mask, src0.shape[-1]), src0, broadcast(src1, src0.shape))


def _select_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    yield from usual_steps(op, o, mode)
    if mode.target in op.scratch and o.tmp is not None and o.dst.valid[0]:
        scratch, last_row = select_scratch(o.tmp, o.dst), o.mask.start + o.mask.offset_of(o.dst.valid[0] - 1, 0)
        yield spoil(scratch) if o.mask.memory.is_private else copy(Scalar(U32, np.array(last_row, U32.numpy)), scratch)


TSEL = Instruction(
    name="TSEL",
    summary="dst = src0 where the packed mask has a one, else src1.",
    operands=(DST, _MASK_IN, source("src0", (~ROWS, ~COLS)), source("src1", (~ROWS, ~COLS)), TMP),
    recipe=("by_row", "select"),
    meaning=_select,
    is_lanewise=True,
    types=types(_SELECTABLE, "numbers,fp8,hif8,f8e8m0"),
    scratch={A2A3: None},
    rules=(
        integer_mask,
        apart("tmp", "mask dst src0 src1", A2A3)._replace(source="a2a3/TSel.hpp"),
        limits.reads_bytes,
        limits.bytes_fit_a_register,
    ),
    effects=_select_steps,
    notes=(
        Note(Basis.TEST, "Each row of the mask starts a new byte."),
        Note(
            Basis.SOURCE,
            "a2a3 leaves the address of the mask's last row in the first 8 bytes of tmp, or 16 for 16-bit types."
            " Where the mask is unplaced, ptojax leaves poison.",
        ),
    ),
)
TSELS = Instruction(
    name="TSELS",
    summary="dst = src where the packed mask has a one, else scalar.",
    operands=(DST, _MASK_IN, SRC, TMP, SCALAR),
    recipe=("by_row", "select"),
    meaning=_select,
    is_lanewise=True,
    types=types(_SELECTABLE, "f16,f32,ints,longs", "bf16"),
    scratch={A2A3: lambda o: (1, o.dst.dtype.size)},
    rules=(integer_mask, apart("tmp", "mask src", A2A3)._replace(source="a2a3/TSels.hpp")),
    stages=limits.SCALAR_THROUGH_TMP,
)

FAMILY = (TCMP, TCMPS, TSEL, TSELS)
