"""Sorting and merging, from the greatest down. A record has 8 bytes: a value, zero padding for f16, and a u32 index."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.isa.effects import usual_steps
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Basis, Instruction, Note, Operand, Operands, rule, types
from ptojax.isa.regions import Pair, Region, round_up
from ptojax.isa.roles import TMP, attribute, result, source
from ptojax.isa.rules import one_row
from ptojax.isa.sizes import COLS, ONE, ROWS, Size, exactly
from ptojax.isa.steps import Mode, Step, bind
from ptojax.isa.tile.limits import sort as limits
from ptojax.isa.tile.limits.sort import RECORD_BYTES as RECORD_BYTES
from ptojax.isa.tile.limits.sort import RUN as RUN
from ptojax.numerics.bits import (
    Value,
    broadcast,
    dtype_of,
    fit,
    fitted,
    keep,
    poison,
    rearrange,
    reinterpret,
    select,
    to_bits,
)
from ptojax.numerics.dtypes import U16, U32
from ptojax.numerics.floats import FORMATS
from ptojax.targets import BLOCK_BYTES, CHIPS, MOST_REPEATS, Target, by_target

_TYPES = types("f16,f32", "f16,f32", "bf16")
_LAST = -(2**31) + 1
_ORDER = (
    Note(Basis.SOURCE, "A NaN with its sign bit set sorts last."),
    Note(Basis.CHOICE, "Any other NaN sorts first, and the two zeros are equal."),
)


def _keys(values: Array) -> Array:
    form, bits = FORMATS[dtype_of(values)], to_bits(values)
    ends = jnp.where(form.magnitude(bits) == bits, 2**31 - 1, _LAST + 1)
    return jnp.where(form.is_nan(bits), ends, form.order(bits))


def _descending(keys: Array) -> Array:
    return jnp.argsort(-keys, axis=-1, stable=True)


def _sort_runs(src: Array, idx: Array, *, cols: Any, idx_rows: Any) -> Value:
    shape = (len(src), round_up(src.shape[1], RUN))
    values = rearrange(lambda x: fit(x, shape).reshape(len(x), -1, RUN), src)
    idx = jnp.where(idx_rows == 1, fit(idx[:1], (1, shape[1])), fit(idx, shape)).reshape(values.shape)
    live = (jnp.arange(shape[1]) < cols).reshape(-1, RUN)
    order = _descending(jnp.where(live, _keys(jnp.asarray(values)), _LAST))
    values = rearrange(lambda x: jnp.take_along_axis(x, order, -1)[..., None], values)
    indices = reinterpret(jnp.take_along_axis(idx, order, -1)[..., None], dtype_of(src))

    def records(values: Array, indices: Array) -> Array:
        return jnp.concatenate([fit(values, indices.shape), indices], axis=-1).reshape(len(values), -1)

    return rearrange(records, values, indices)


@rule("index-rows", on_arrays=True, source=limits.SORTS)
def _index_rows(o: Operands, target: Target) -> str | None:
    """idx has the valid rows of src, or one that they all share."""
    have, rows = o.idx.valid[0], o.src.valid[0]
    return None if have in (1, rows) else f"idx has {have} valid rows; it must have 1 or {rows}"


@rule("whole-runs", *CHIPS, source=limits.SORTS)
def _whole_runs(o: Operands, target: Target) -> str | None:
    """Without tmp, the valid columns are a multiple of 32. The chip would leave out the rest."""
    if o.tmp is not None or not o.src.valid[1] % RUN:
        return None
    return f"src has {o.src.valid[1]} valid columns; without tmp the number must be a multiple of {RUN}"


def _padding_records(value: Array, *, shape: Pair) -> Value:
    dtype = dtype_of(value)
    column = jnp.arange(shape[1]) % (RECORD_BYTES // dtype.size)
    is_index = column * dtype.size >= RECORD_BYTES - U32.size
    return select(is_index, poison(shape, dtype), keep(column == 0, broadcast(value, shape)))


def _in_whole_runs(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    """By way of tmp, a chip fills up the last run before it sorts."""
    yield from usual_steps(op, o, mode)
    dst, width = o.dst, RECORD_BYTES // o.dst.dtype.size
    first, end = o.src.valid[1] * width, min(round_up(o.src.valid[1], RUN) * width, dst.shape[1])
    if o.tmp is not None and mode.target in op.scratch and first < end:
        box, lowest = (dst.shape[0], RUN * width), Scalar(dst.dtype, np.array(-np.nan, dst.dtype.numpy))
        yield Step(
            bind(_padding_records, shape=box), (lowest,), (dst.part(0, first, box, (dst.valid[0], end - first)),)
        )


_AS_RECORDS = Size("records of cols", lambda known: known["cols"] * RECORD_BYTES // known["itemsize"])
TSORT32 = Instruction(
    name="TSORT32",
    summary="dst = records of src and idx, sorted within each run of 32 columns.",
    operands=(
        result("dst", (ROWS, ~_AS_RECORDS)),
        source("src"),
        source("idx", (Size("idx_rows"), ~COLS), U32),
        TMP.optional(),
    ),
    recipe=("sort",),
    meaning=_sort_runs,
    effects=_in_whole_runs,
    types=_TYPES,
    rules=(_index_rows, _whole_runs, *limits.SORT_RULES),
    scratch=dict.fromkeys(CHIPS, limits.tail_scratch),
    notes=(
        Note(Basis.TEST, "Equal values keep their order."),
        *_ORDER,
        Note(
            Basis.SOURCE,
            "With tmp, a chip fills up the last run in dst with records of the NaN that sorts last. Their indices are"
            " poison here.",
        ),
    ),
    example={"rows": 13, "idx_rows": 13},
)


def _records(row: Array) -> tuple[Value, Array]:
    """A row's records, and keys by which a stable sort merges as the chip does, even if the row is not sorted."""
    width = RECORD_BYTES // row.dtype.itemsize
    records = rearrange(lambda x: fit(x.ravel(), (round_up(x.size, width),)).reshape(-1, width), row)
    return records, _keys(jnp.asarray(rearrange(lambda x: x[:, 0], records)))


def _merge_blocks(src: Array, *, block_len: int) -> Value:
    group = 4 * block_len
    records, keys = _records(jnp.asarray(fitted(src, (1, round_up(src.shape[1], group)))))
    keys = lax.cummin(keys.reshape(-1, block_len // records.shape[1]), axis=1)
    order = _descending(keys.reshape(-1, group // records.shape[1]))
    return rearrange(
        lambda x: jnp.take_along_axis(x.reshape(*order.shape, -1), order[..., None], 1).reshape(1, -1), records
    )


@rule(
    "block-length",
    facts=by_target(a2a3=BLOCK_BYTES, a5=BLOCK_BYTES, cpu_sim=RECORD_BYTES),
    on_arrays=True,
    source=limits.MERGES,
)
def _whole_groups(o: Operands, alignment: int) -> str | None:
    """Each block starts on a multiple of 32 bytes, and the valid columns are 1 to 255 groups of four blocks."""
    columns, step = o.src.valid[1], alignment // o.src.dtype.size
    if o.block_len < 1 or o.block_len % step:
        return f"block_len must be a positive multiple of {step}, not {o.block_len}"
    if columns % (4 * o.block_len) or not 1 <= columns // (4 * o.block_len) <= MOST_REPEATS:
        return f"src has {columns} valid columns; they must be 1 to {MOST_REPEATS} groups of 4 blocks of {o.block_len}"
    return None


@rule("short-blocks", *CHIPS, basis=Basis.DOCS, severity="warning")
def _usual_blocks(o: Operands, target: Target) -> str | None:
    """block_len is a multiple of 64. A chip merges other blocks too, though a debug build for a2a3 stops."""
    return f"block_len is {o.block_len}; the manual asks for a multiple of 64" if o.block_len % 64 else None


_EARLIER_FIRST = Note(Basis.TEST, "Of equal values, that of the earlier list comes first.")
TMRGSORT = Instruction(
    name="TMRGSORT",
    summary="dst = the records of src, with each four sorted blocks of block_len elements merged into one.",
    operands=(result("dst", (~ONE, ~COLS)), source("src", (~ONE, COLS)), attribute("block_len", "integer")),
    recipe=("sort",),
    meaning=_merge_blocks,
    types=_TYPES,
    rules=(one_row("dst", "src")._replace(source=limits.MERGES), _whole_groups, _usual_blocks, *limits.MERGE_RULES),
    notes=(_EARLIER_FIRST, *_ORDER),
    example={"cols": 512, "block_len": 64},
)


def _merge_lists(
    dst: Array, *sources: Array | None, exhausted: bool, cols: Any, cols0: Any, cols1: Any, cols2: Any, cols3: Any
) -> tuple[Value, Array]:
    width = RECORD_BYTES // dst.dtype.itemsize
    lists = [_records(row) for row in sources if row is not None]
    counts = jnp.stack([jnp.asarray(count // width, jnp.int32) for count in (cols0, cols1, cols2, cols3)[: len(lists)]])
    keys = [
        jnp.where(jnp.arange(len(k)) < count, lax.cummin(k), _LAST) for (_, k), count in zip(lists, counts, strict=True)
    ]
    order = _descending(jnp.concatenate(keys))
    owners = jnp.concatenate([jnp.full(len(k), number) for number, k in enumerate(keys)])[order]
    taken = jnp.cumsum(owners[:, None] == jnp.arange(4), axis=0, dtype=jnp.int32)
    total = counts.sum(dtype=jnp.int32)
    if exhausted:
        total = jnp.minimum(total, 1 + jnp.argmax((taken[:, : len(lists)] >= counts).any(axis=1)).astype(jnp.int32))
    else:
        total = jnp.minimum(total, cols // width)
    merged = rearrange(
        lambda *parts: fit(jnp.concatenate(parts)[order].reshape(1, -1), dst.shape), *(r for r, _ in lists)
    )
    executed = jnp.where(total > 0, taken[total - 1], 0).astype(jnp.uint16)[None]
    return select(jnp.arange(dst.shape[1]) < jnp.minimum(total, cols // width) * width, merged, dst), executed


def _list(number: int) -> Operand:
    return source(f"src{number}", (~ONE, Size(f"cols{number}")))


def _total(known: Any) -> int:
    return sum(known.get(f"cols{number}", 0) for number in range(4))


def _lists(o: Operands) -> list[Any]:
    return [tile for tile in (o.src0, o.src1, o.src2, o.src3) if tile is not None]


@rule("lists", basis=Basis.CHOICE, on_arrays=True)
def _whole_lists(o: Operands, target: Target) -> str | None:
    """The lists come in order, and their valid columns are whole records."""
    if o.src2 is None and o.src3 is not None:
        return "src3 needs src2"
    for number, tile in enumerate(_lists(o)):
        if tile.valid[1] * tile.dtype.size % RECORD_BYTES:
            return f"src{number} has {tile.valid[1]} valid columns, which are not whole records of {RECORD_BYTES} bytes"
    return None


def _by_way_of_tmp(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    """A chip merges into tmp and copies that, so past the merged records the rest of dst is what tmp held."""
    (step,) = usual_steps(op, o, mode)
    dst, total = step.writes[0], sum(tile.valid[1] for tile in _lists(o))
    if mode.target in op.scratch and (o.exhausted or total < dst.valid[1]):
        dst = dst._replace(valid=(1, min(dst.valid[1], max(total, o.tmp.size // dst.dtype.size))))
        before: Region = dst._replace(memory=o.tmp.memory, base=o.tmp.start)
        step = step._replace(reads=(before, *step.reads[1:]), writes=(dst, *step.writes[1:]))
    yield step


TMRGSORT_LISTS = replace(
    TMRGSORT,
    summary="dst = the records of two to four sorted lists, merged. executed counts those taken from each.",
    operands=(
        result("dst", (~ONE, Size("cols", otherwise=_total)), role="merge"),
        result("executed", (~ONE, ~exactly(4)), U16),
        TMP,
        *(_list(0), _list(1), _list(2).optional(), _list(3).optional()),
        attribute("exhausted", "flag", False),
    ),
    meaning=_merge_lists,
    effects=_by_way_of_tmp,
    statics=lambda o, _: {f"cols{number}": 0 for number in range(len(_lists(o)), 4)},
    stages=dict.fromkeys(CHIPS, limits.list_stages),
    rules=(
        one_row("dst", "src0", "src1", "src2", "src3")._replace(source=limits.MERGES),
        _whole_lists,
        *limits.LIST_RULES,
    ),
    scratch=dict.fromkeys(CHIPS, limits.list_scratch),
    may_overlap=limits.is_merged_in_tmp,
    notes=(
        *TMRGSORT.notes,
        Note(
            Basis.SOURCE,
            "With exhausted, it stops once a list runs out, and executed also counts the records that dst has no room"
            " for.",
        ),
        Note(Basis.SOURCE, "On a chip, the valid columns of dst past the merged records get what tmp held there."),
        Note(Basis.CHOICE, "executed is a tile here, and is written even without exhausted."),
    ),
    example={"cols": 224, "cols0": 64, "cols1": 32, "cols2": 64, "cols3": 64},
)

FAMILY = (TSORT32, TMRGSORT, TMRGSORT_LISTS)
