"""Sums, extremes and histograms across a register."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.enums import BinType, HistType, MergeMode
from ptojax.isa.vf.operation import Operation, one_type, operation
from ptojax.isa.vf.ops.arithmetic import REALS, ZEROING, zeroing_only
from ptojax.isa.vf.program import Mask, Register
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, broadcast, dtype_of, keep, rearrange, reinterpret, select
from ptojax.numerics.convert import convert
from ptojax.numerics.dtypes import F16, F32, I16, I32, I64, U8, U16, U32, U64, UNSIGNED, DType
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


def _reduction(name: str, suffix: str, summary: str, **keywords: bool) -> Operation:
    def build(vf: Builder, src: Register, mask: Mask, datablock: bool = False, merge_mode: MergeMode = ZEROING) -> Any:
        zeroing_only(merge_mode)
        dtype: DType = one_type(_BLOCK_TYPES if datablock else (*_BLOCK_TYPES, I64, U64), src=src)
        mnemonic, groups = (f"vcg{suffix}", REGISTER_BYTES // BLOCK_BYTES) if datablock else (f"vc{suffix}", 1)
        function = _extremes if keywords else _sums
        return vf.emit(mnemonic, function, [src, mask.of(dtype)], dtype, groups=groups, **keywords)

    return Operation(name, f"{summary} With `datablock`, lanes 0 to 7 get one result for each 32 bytes.", build)


reduce_sum = _reduction("reduce_sum", "add", "Lane 0 gets the sum of the active lanes, added as a binary tree.")
reduce_max = _reduction(
    "reduce_max", "max", "Lane 0 gets the maximum, and lane 1 its index as an integer.", is_max=True
)
reduce_min = _reduction(
    "reduce_min", "min", "Lane 0 gets the minimum, and lane 1 its index as an integer.", is_max=False
)


@operation()
def pair_reduce_sum(vf: Builder, src: Register, mask: Mask, mode: MergeMode = ZEROING) -> Any:
    """The lower half gets the sums of neighbouring lanes."""
    zeroing_only(mode)
    dtype = one_type(REALS, src=src)
    return vf.emit("vcpadd", _sums, [src, mask.of(dtype)], dtype, groups=REGISTER_BYTES // dtype.size // 2)


def _count(counts: Array, src: Array, mask: Array, *, first: int, is_cumulative: bool, flush: bool) -> Array:
    bins = jnp.arange(first, first + len(counts), dtype=jnp.uint8)[:, None]
    return counts + (((src <= bins) if is_cumulative else (src == bins)) & mask).sum(axis=1, dtype=jnp.uint16)


@operation("dst")
def histograms(
    vf: Builder, src: Register, mask: Mask, bin_type: BinType = BinType.BIN0, hist_type: HistType = HistType.ACCUMULATE
) -> Any:
    """Add to lane n of dst how many active bytes are at most n (ACCUMULATE) or equal n. For BIN1, read n + 128."""
    is_cumulative, first = hist_type is HistType.ACCUMULATE, 0 if bin_type is BinType.BIN0 else 128
    arguments = vf.accumulator(U16), src.seen_as(U8), mask.of(U8)
    return vf.emit(
        "chistv2" if is_cumulative else "dhistv2", _count, arguments, U16, first=first, is_cumulative=is_cumulative
    )
