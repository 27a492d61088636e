"""Gathering and scattering within tiles: by index, by pattern and by comparison."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ptojax.isa.effects import computed, usual_steps
from ptojax.isa.record import Basis, Instruction, Note, Operands, rule, types
from ptojax.isa.regions import Axis, ceil_div
from ptojax.isa.roles import DST, SRC, TMP, attribute, for_each_row, result, scalar, source
from ptojax.isa.rules import one_of
from ptojax.isa.sizes import COLS, ROWS, WHOLE_TILE, Size
from ptojax.isa.steps import Mode, Step
from ptojax.isa.tile.limits import gather as limits
from ptojax.isa.tile.limits.kinds import trailing
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, broadcast, corner, dtype_of, fit, poison, rearrange, reinterpret, select
from ptojax.numerics.convert import nearest
from ptojax.numerics.dtypes import U32, DType
from ptojax.numerics.elements import CmpMode
from ptojax.targets import A2A3, BLOCK_BYTES, CHIPS, by_target

_INDICES = "i16,u16,i32,u32"


def _unsigned(indices: Array) -> Array:
    return indices.astype(f"uint{8 * indices.dtype.itemsize}").astype(jnp.uint32)


def looked_up(table: Value, positions: Array) -> Value:
    """Entries along axis 0. A position outside the table gives poison."""
    is_inside = positions < table.shape[0]
    found = rearrange(lambda x: x[jnp.where(is_inside, positions, 0)], table)
    is_inside = is_inside.reshape(positions.shape + (1,) * (len(table.shape) - 1))
    return select(is_inside, found, poison(found.shape, dtype_of(found)))


def scattered(table: Value, entries: Value, positions: Array, live: Array) -> Value:
    """`table` with the live entries at their positions along axis 0. Of several at one position, the last wins."""
    turns = jnp.where(live, jnp.arange(len(positions), dtype=jnp.int32), -1)
    winners = jnp.full(table.shape[0], -1, jnp.int32).at[positions].max(turns, mode="drop")
    is_hit = (winners >= 0).reshape(-1, *[1] * (len(table.shape) - 1))
    return select(is_hit, rearrange(lambda x: x[jnp.maximum(winners, 0)], entries), table)


def _gather(src: Value, indices: Array) -> tuple[Value, Array]:
    flat, positions = rearrange(jnp.ravel, src), _unsigned(indices)
    return looked_up(flat, positions), (positions >= flat.shape[0]).any()


@rule("index-type", facts=by_target(CHIPS, a2a3=(), a5=(1, 2)), on_arrays=True, source=limits.GATHERS)
def _gather_index(o: Operands, short_index_sizes: tuple[int, ...]) -> str | None:
    """Indices have 32 bits. On a5 they may have 16 for elements of up to 16."""
    if o.indices.dtype.size == 4 or o.dst.dtype.size in short_index_sizes:
        return None
    return f"indices must have 32 bits for {o.dst.dtype}, not be {o.indices.dtype}"


_OUTSIDE = Note(
    Basis.CHOICE, "An index outside the tile is an error, or under jit gives poison. A chip takes what is there."
)
TGATHER = Instruction(
    name="TGATHER",
    summary="dst = the elements of src0 that indices name, counted through the whole tile row by row.",
    operands=(DST, source("src0", WHOLE_TILE), source("indices", (~ROWS, ~COLS), "I"), TMP),
    recipe=("gather",),
    meaning=_gather,
    fault="an index is outside src0",
    types=types(f"floats,{_INDICES}:i32,u32", f"numbers,fp8,hif8:{_INDICES}"),
    rules=(_gather_index, *limits.GATHER_RULES),
    scratch={A2A3: limits.gather_scratch},
    may_overlap=trailing("dst", "indices", "src0"),
    notes=(_OUTSIDE,),
    example={"indices": {"below": 1024}},
)


class MaskPattern(StrEnum):
    """Read from the right: P0101 takes lanes 0, 2, 4 and so on."""

    P0101 = "P0101"
    P1010 = "P1010"
    P0001 = "P0001"
    P0010 = "P0010"
    P0100 = "P0100"
    P1000 = "P1000"
    P1111 = "P1111"

    @property
    def first(self) -> int:
        return self[:0:-1].index("1")

    @property
    def step(self) -> int:
        return 4 // self.count("1")


class Along(StrEnum):
    """Along a row, a pattern picks columns. Along a column, it picks rows."""

    ROW = "row"
    COL = "col"


_PATTERN = attribute("mask_pattern", MaskPattern), attribute("axis", Along, Along.ROW)


def _along(size: Size, axis: Along, text: str, change: Any) -> Size:
    def count(known: Any) -> int:
        return int(change(size.of(known), known["mask_pattern"]) if known["axis"] is axis else size.of(known))

    return Size(f"{text.format(size)} along {axis}, else {size}", count)


def _picked(count: int, pattern: MaskPattern) -> int:
    return len(range(pattern.first, count, pattern.step))


def _gather_pattern(src: Value, *, mask_pattern: MaskPattern, axis: Along, dtype: DType) -> Value:
    picks = slice(mask_pattern.first, None, mask_pattern.step)
    return reinterpret(rearrange(lambda x: x[:, picks] if axis is Along.ROW else x[picks], src), dtype)


def _pattern_gradient(o: Operands) -> Any:
    """The index words of sorted records have no gradient to lose."""
    takes_indices = not o.dst.dtype.is_float and o.axis is Along.ROW and o.mask_pattern is MaskPattern.P1010
    return "passes" if o.dst.dtype is o.src.dtype or takes_indices else "refused"


_SPACES_LONG_ROWS = by_target(a2a3=False, a5=True, cpu_sim=False)


def _picking(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    (step,) = usual_steps(op, o, mode)
    dst, pitch = step.writes[0], o.dst.shape[1] // o.mask_pattern.step
    if dst.dtype.size == 8 and o.axis is Along.ROW and _SPACES_LONG_ROWS[mode.target] and pitch > dst.valid[1]:
        step = step._replace(writes=(dst._replace(axes=(Axis(pitch * dst.dtype.size), dst.axes[1])),))
    yield step


TGATHER_PATTERN = Instruction(
    name="TGATHER",
    summary="dst = the columns or rows of src that the pattern picks, as any type of their width.",
    operands=(
        result(
            "dst",
            (~_along(ROWS, Along.COL, "picked {}", _picked), ~_along(COLS, Along.ROW, "picked {}", _picked)),
            is_dense=lambda o: o.axis is Along.ROW,
        ),
        source("src", type="S"),
        *_PATTERN,
    ),
    recipe=("gather",),
    meaning=_gather_pattern,
    effects=_picking,
    result_type=lambda known: known["S"],
    gradient=_pattern_gradient,
    types=types(
        "f16,bf16,i16,u16:f16,bf16,i16,u16 f32,i32,u32:f32,i32,u32",
        "f16,bf16,i16,u16:f16,bf16,i16,u16 f32,i32,u32:f32,i32,u32 longs:longs i8,u8,fp8,hif8:i8,u8,fp8,hif8",
    ),
    rules=limits.PICK_RULES,
    may_overlap=limits.packs_behind,
    notes=(
        Note(Basis.SOURCE, "Picked columns fill dst without gaps between the rows."),
        Note(
            Basis.TEST,
            "For 64 bits, a5 gives each row a half or a quarter of the width of dst, as the pattern picks. Here it gets"
            " no less than it needs.",
        ),
    ),
    example={"mask_pattern": "P1010", "cols": 64, "dst": {"shape": (16, 32), "valid": (13, 32)}},
)


def _gather_matches(
    dst: Array,
    src: Array,
    k_value: Array,
    offset: Array,
    *,
    cmp_mode: CmpMode,
    pitch: int,
    unit: int,
    cols: Any,
    flush: bool,
) -> tuple[Array, Array]:
    bound = broadcast(nearest(k_value, dtype_of(src), flush), src.shape)
    hits = elements.compare(src, bound, cmp_mode, flush=flush) & corner(src.shape, len(src), cols)
    columns, counts = jnp.argsort(~hits, axis=1, stable=True).astype(jnp.uint32), hits.sum(1, jnp.int32, keepdims=True)
    indices = offset + pitch * jnp.arange(len(src), dtype=jnp.uint32)[:, None] + columns
    found = jnp.where(jnp.arange(dst.shape[1]) < counts, fit(indices, dst.shape).astype(dst.dtype), dst)
    return found, (unit * counts).astype(dst.dtype)


_COUNTS_BYTES = by_target(a2a3=False, a5=True, cpu_sim=False)
TGATHER_MATCHES = Instruction(
    name="TGATHER",
    summary="Each row of dst lists offset plus the positions where `src0 cmp_mode k_value`; cdst counts them.",
    operands=(
        result("dst", (~ROWS, Size("found", otherwise=COLS.of)), "I", role="merge"),
        source("src0"),
        for_each_row("k_value", "K", is_dense=lambda o: True),
        for_each_row("cdst", "I", "out", is_dense=lambda o: True),
        TMP,
        scalar("offset", U32),
        attribute("cmp_mode", CmpMode),
    ),
    recipe=("gather",),
    meaning=_gather_matches,
    statics=lambda o, target: {"pitch": o.src0.shape[1], "unit": o.dst.dtype.size if _COUNTS_BYTES[target] else 1},
    gradient="zero",
    types=types("f16:u16,i16:i32,u32 f32,i32:u32,i32:i32,u32", "f16,f32,ints:u16,u32:i32,u32"),
    stages={A2A3: limits.match_stages},
    rules=(one_of("cmp_mode", CmpMode.GT, CmpMode.EQ)._replace(source=limits.GATHERS), *limits.MATCH_RULES),
    scratch={A2A3: lambda o: (1, o.src0.shape[0] * (o.src0.shape[1] * 33 // 8 + o.src0.dtype.size))},
    notes=(
        Note(Basis.TEST, "On a5, cdst counts the bytes listed in dst, not the positions as the documentation says."),
        Note(
            Basis.CHOICE,
            "Each row's integer in k_value is converted to the type of src0, as a2a3 does. a5 rounds src0 instead,"
            " which differs unless it holds whole numbers.",
        ),
    ),
    example={
        "cmp_mode": "GT",
        "cols": 64,
        "k_value": {"layout": "col_major", "below": 3},
        "cdst": {"layout": "col_major"},
    },
)


def _gather_blocks(src: Value, offset: Array, *, dtype: DType) -> tuple[Value, Array]:
    flat, lanes = rearrange(jnp.ravel, src), jnp.arange(BLOCK_BYTES // dtype.size, dtype=jnp.uint32)
    is_bad = (offset % dtype.size != 0) | (offset >= max(flat.shape[0] * dtype.size - BLOCK_BYTES + 1, 0))
    positions = jnp.where(is_bad[..., None], flat.shape[0], (offset // dtype.size)[..., None] + lanes)
    return looked_up(flat, positions.reshape(len(offset), -1)), is_bad.any()


_BLOCKS = Size("blocks", lambda known: ceil_div(known["cols"] * known["itemsize"], BLOCK_BYTES))
_FILLED = Size("cols", otherwise=lambda known: known["blocks"] * BLOCK_BYTES // known["itemsize"])
TGATHERB = Instruction(
    name="TGATHERB",
    summary="Each block of 32 bytes of dst = those of src at the byte that offset names.",
    operands=(result("dst", (ROWS, _FILLED)), source("src", WHOLE_TILE), source("offset", (~ROWS, ~_BLOCKS), U32)),
    recipe=("gather",),
    meaning=_gather_blocks,
    fault="an offset is outside src or within an element",
    types=types("floats,ints", "floats,ints,fp8,hif8"),
    rules=limits.BLOCK_RULES,
    notes=(
        Note(Basis.TEST, "There is an offset for each block. The manual's formula has one for each element."),
        _OUTSIDE,
    ),
    example={"cols": 64, "offset": {"below": 1024, "multiple": 32}},
)


def _scatter(src: Value, indices: Array, *, shape: Any, rows: Any, cols: Any) -> tuple[Value, Array]:
    positions, live = _unsigned(indices).ravel(), corner(src.shape, rows, cols).ravel()
    zeros = rearrange(lambda x: jnp.zeros(shape[0] * shape[1], x.dtype), src)
    filled = scattered(zeros, rearrange(jnp.ravel, src), positions, live)
    is_outside = (live & (positions >= zeros.shape[0])).any()
    filled = select(is_outside, poison(filled.shape, dtype_of(filled)), filled)
    return rearrange(lambda x: x.reshape(shape), filled), is_outside


TSCATTER = Instruction(
    name="TSCATTER",
    summary="dst = zero, but src at the elements that indices name, counted through the whole tile row by row.",
    operands=(result("dst", WHOLE_TILE), source("src", (~ROWS, ~COLS)), source("indices", type="I")),
    recipe=("gather",),
    meaning=_scatter,
    fault="an index is outside dst",
    types=types(
        "f32,i32,u32:i32,u32 f16,bf16,i8,u8,i16,u16:i16,u16",
        "f32,i32,u32,longs:i32,u32 f16,bf16,i8,u8,i16,u16:i16,u16",
        f"numbers:{_INDICES}",
    ),
    stages={A2A3: limits.scatter_stages},
    rules=limits.SCATTER_RULES,
    notes=(
        Note(Basis.TEST, "Indices count elements. The manual's formula takes them as rows."),
        Note(Basis.SOURCE, "All of dst is cleared first. Of equal indices the last wins, which on a5 is our choice."),
        _OUTSIDE,
    ),
    example={"indices": {"below": 1024}},
)


def _scatter_pattern(src: Value, *, mask_pattern: MaskPattern, axis: Along) -> Value:
    first, step = mask_pattern.first, mask_pattern.step
    padding = [(0, 0, 0), (first, step - 1 - first, step - 1)][:: 1 if axis is Along.ROW else -1]
    return rearrange(lambda x: lax.pad(x, jnp.zeros((), x.dtype), padding), src)


def _spread(count: int, pattern: MaskPattern) -> int:
    return count * pattern.step


def _clearing(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    written = o.dst.region() if o.mask_pattern is MaskPattern.P1111 else o.dst.footprint
    yield computed(op, o, mode, [o.src.region()], [written])


TSCATTER_PATTERN = Instruction(
    name="TSCATTER",
    summary="dst = src in the columns or rows that the pattern picks, and zero in the others.",
    operands=(
        result("dst", (_along(ROWS, Along.COL, "spread {}", _spread), _along(COLS, Along.ROW, "spread {}", _spread))),
        SRC,
        *_PATTERN,
    ),
    recipe=("gather",),
    meaning=_scatter_pattern,
    effects=_clearing,
    types=types("floats,ints", "numbers"),
    stages={A2A3: limits.spread_stages},
    rules=limits.SPREAD_RULES,
    notes=(Note(Basis.SOURCE, "All of dst is cleared first, valid or not, unless the pattern is P1111."),),
    example={"mask_pattern": "P0100"},
)

FAMILY = (TGATHER, TGATHER_PATTERN, TGATHER_MATCHES, TGATHERB, TSCATTER, TSCATTER_PATTERN)
