"""Sums, extremes and histograms across a register."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.enums import BinType, HistType, MergeMode
from ptojax.isa.vf.flow import Flow, Nodes, filled, zero_extended
from ptojax.isa.vf.operation import Operation, one_type, operation
from ptojax.isa.vf.ops.arithmetic import REALS, ZEROING
from ptojax.isa.vf.record import Mask, RegInstruction, Register, lanes
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, broadcast, dtype_of, keep, rearrange, reinterpret, select
from ptojax.numerics.convert import convert
from ptojax.numerics.dtypes import F16, F32, I16, I32, I64, U8, U16, U32, U64, UNSIGNED, DType
from ptojax.numerics.elements import CmpMode
from ptojax.numerics.formats import VFRoundMode
from ptojax.numerics.host import pad_value, to_value
from ptojax.numerics.reduce import first_best
from ptojax.targets import BLOCK_BYTES, REGISTER_BYTES

_BLOCK_TYPES = (I16, U16, I32, U32, *REALS)


def _at_the_front(values: Value, count: int) -> Value:
    return rearrange(lambda x: jnp.pad(x, (0, count - len(x))), values)


def _sums(src: Value, mask: Array, *, groups: int, flush: bool) -> Value:
    """Neighbours are added in pairs until `groups` sums remain. f16 is added as f32, and rounded at the end."""
    dtype, total = dtype_of(src), keep(mask, src)
    if dtype is F16:
        total = convert(total, F16, F32, VFRoundMode.CAST_RINT, saturate=False, flush=flush)
    while total.shape[0] > groups:
        total = elements.add(rearrange(lambda x: x[0::2], total), rearrange(lambda x: x[1::2], total), flush=flush)
    if dtype is F16:
        total = convert(total, F32, F16, VFRoundMode.CAST_RINT, saturate=False, flush=flush)
    return _at_the_front(total, len(mask))


def _extremes(src: Value, mask: Array, *, groups: int, is_max: bool, flush: bool) -> Value:
    dtype = dtype_of(src)
    src = select(mask, src, broadcast(to_value(pad_value("min" if is_max else "max", dtype)), mask.shape))
    rows = rearrange(lambda x: x.reshape(groups, -1), src)
    first = first_best(rows, mask.reshape(groups, -1), 1, is_max, flush)
    best = rearrange(lambda x: jnp.take_along_axis(x, first[:, None], axis=1)[:, 0], rows)
    best = elements.maximum(best, best, flush=flush)  # as any result, it has the one NaN
    if groups == 1:
        index = reinterpret(convert(first, I32, UNSIGNED[dtype.size], VFRoundMode.CAST_RINT, False, False), dtype)
        best = rearrange(lambda *parts: jnp.concatenate(parts), best, index)
    return _at_the_front(best, len(mask))


def _reduction_flow(flow: Flow, src: Nodes, mask: Nodes, *, groups: int, is_max: bool | None = None) -> Nodes:
    size, has_index = flow.size(1), groups == 1 and is_max is not None
    totals = flow.graph.any_of(flow.masked(mask, src).reshape(groups, -1))
    return zero_extended(totals.repeat(2 * size if has_index else size))


def _wide_sum(src: Value, mask: Array, *, dtype: DType, groups: int, flush: bool) -> Value:
    wide = convert(src, dtype_of(src), dtype, VFRoundMode.CAST_RINT, saturate=False, flush=flush)
    return rearrange(lambda x: x[: lanes(dtype)], _sums(wide, mask, groups=groups, flush=flush))


def _wide_sum_flow(flow: Flow, src: Nodes, mask: Nodes, *, dtype: DType, groups: int) -> Nodes:
    return zero_extended(flow.graph.any_of(flow.masked(mask, src)[None]).repeat(dtype.size))


def _extreme_and_places(src: Value, mask: Array, *, is_max: bool, flush: bool) -> tuple[Value, Array]:
    best = rearrange(lambda x: x[:1], _extremes(src, mask, groups=1, is_max=is_max, flush=flush))
    is_best = elements.compare(src, broadcast(best, mask.shape), CmpMode.EQ, flush=flush)
    return _at_the_front(best, len(mask)), mask & is_best


def _extreme_and_places_flow(flow: Flow, src: Nodes, mask: Nodes, *, is_max: bool) -> list[Nodes]:
    best = flow.graph.any_of(flow.masked(mask, src)[None])
    return [zero_extended(best.repeat(flow.size(1))), flow.graph.where(mask, filled(best[0]))]


REDUCTIONS = {
    scope + stem: RegInstruction(scope + stem, meaning, _reduction_flow, "reduce", options)
    for stem, meaning, options in (
        ("add", _sums, {}),
        ("max", _extremes, {"is_max": True}),
        ("min", _extremes, {"is_max": False}),
    )
    for scope in ("vc", "vcg")
}
"""Over the whole register, or over each of its blocks."""
WIDE_VCADD = RegInstruction("vcadd.wide", _wide_sum, _wide_sum_flow, "reduce")
VCBMAX, VCBMIN = (
    RegInstruction(name, _extreme_and_places, _extreme_and_places_flow, "reduce", {"is_max": name == "vcbmax"})
    for name in ("vcbmax", "vcbmin")
)


def _reduction(name: str, stem: str, summary: str) -> Operation:
    whole, by_block = REDUCTIONS[f"vc{stem}"], REDUCTIONS[f"vcg{stem}"]

    def build(vf: Builder, src: Register, mask: Mask, datablock: bool = False, merge_mode: MergeMode = ZEROING) -> Any:
        dtype = one_type(_BLOCK_TYPES if datablock else (*_BLOCK_TYPES, I64, U64), src=src)
        op, groups = (by_block, REGISTER_BYTES // BLOCK_BYTES) if datablock else (whole, 1)
        return vf.emit(op, [src, mask.of(dtype)], dtype, groups=groups)

    summary += " With `datablock`, lanes 0 to 7 get one result for each 32 bytes."
    return Operation(name, summary, build)


_EXTREME = "Lane 0 gets the {}, and lane 1 its index as an integer."
reduce_sum = _reduction("reduce_sum", "add", "Lane 0 gets the sum of the active lanes, added as a binary tree.")
reduce_max = _reduction("reduce_max", "max", _EXTREME.format("maximum"))
reduce_min = _reduction("reduce_min", "min", _EXTREME.format("minimum"))
VCPADD = RegInstruction("vcpadd", _sums, _reduction_flow, "reduce")


@operation()
def pair_reduce_sum(vf: Builder, src: Register, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """The lower half gets the sums of neighbouring lanes."""
    dtype = one_type(REALS, src=src)
    return vf.emit(VCPADD, [src, mask.of(dtype)], dtype, groups=REGISTER_BYTES // dtype.size // 2)


def _count(counts: Array, src: Array, mask: Array, *, first: int, is_cumulative: bool, flush: bool) -> Array:
    bins = jnp.arange(first, first + len(counts), dtype=jnp.uint8)[:, None]
    return counts + (((src <= bins) if is_cumulative else (src == bins)) & mask).sum(axis=1, dtype=jnp.uint16)


def _count_flow(flow: Flow, counts: Nodes, src: Nodes, mask: Nodes, **_: Any) -> Nodes:
    return flow.graph.any_of(counts, filled(flow.graph.any_of(flow.masked(mask, src)[None])[0]))


CHISTV2 = RegInstruction("chistv2", _count, _count_flow, "other", {"is_cumulative": True})
DHISTV2 = RegInstruction("dhistv2", _count, _count_flow, "other", {"is_cumulative": False})


@operation("dst")
def histograms(
    vf: Builder, src: Register, mask: Mask, bin_type: BinType = BinType.BIN0, hist_type: HistType = HistType.ACCUMULATE
) -> Any:
    """Add to lane n of dst how many active bytes are at most n (ACCUMULATE) or equal n. For BIN1, read n + 128."""
    op, first = CHISTV2 if hist_type is HistType.ACCUMULATE else DHISTV2, 0 if bin_type is BinType.BIN0 else 128
    return vf.emit(op, [vf.accumulator(U16), src.seen_as(U8), mask.of(U8)], U16, first=first)
