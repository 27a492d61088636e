"""Gathering from a table in global memory, and scattering into one."""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.errors import dims, listing
from ptojax.isa.effects import computed, usual_steps
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Basis, Instruction, Note, Operands, Pipe, rule, types
from ptojax.isa.regions import Region
from ptojax.isa.roles import EITHER_WAY, attribute, global_window, result, source
from ptojax.isa.rules import one_of
from ptojax.isa.sizes import Size
from ptojax.isa.steps import Mode, Step, copy
from ptojax.isa.tile.gather import looked_up, scattered
from ptojax.isa.tile.limits import tables as limits
from ptojax.isa.tile.memory import ATOMIC, ATOMICS, Atomic
from ptojax.isa.tile.windows import fractal_region
from ptojax.numerics.bits import Value, corner, dtype_of, fit, fitted, hold, keep, poison, rearrange, release, select
from ptojax.numerics.dtypes import type_group
from ptojax.targets import Target, by_target


class Coalesce(StrEnum):
    ROW = "row"
    ELEM = "elem"


class OutOfBounds(StrEnum):
    UNDEFINED = "undefined"
    CLAMP = "clamp"
    WRAP = "wrap"
    ZERO = "zero"
    SKIP = "skip"


_COALESCE, _OOB = attribute("coalesce", Coalesce, Coalesce.ROW), attribute("oob", OutOfBounds, OutOfBounds.UNDEFINED)
_TYPES = types("floats,ints:i32,u32", "floats,ints,fp8,hif8:i32,u32")
_INDICES = source("indices", (Size("index_rows"), Size("index_cols")), "I", layouts=EITHER_WAY)
_TABLE = Size("table_rows"), Size("table_cols")
_UNSIGNED = Note(Basis.SOURCE, "Indices count as unsigned, so a negative one is far out of bounds.")
_UNDEFINED = Note(Basis.CHOICE, "Where oob is undefined, an index outside is an error, or under jit gives poison.")
_EXAMPLE = {"index_rows": 1, "index_cols": 13, "rows": 13, "cols": 32, "table_rows": 20, "table_cols": 32}


def _positions(
    indices: Array, table: Any, shape: Any, coalesce: Coalesce, oob: OutOfBounds, count: Any
) -> tuple[Array, Array]:
    """For each lane, or each row, its position in the table, and whether that is inside it."""
    capacity = table[0] if coalesce is Coalesce.ROW else table[0] * table[1]
    if coalesce is Coalesce.ROW:
        indices = jnp.where(count == 1, fit(indices[0], shape[:1]), fit(indices[:, 0], shape[:1]))[:, None]
    indices = fit(indices, (shape[0], 1) if coalesce is Coalesce.ROW else shape).astype(jnp.uint32)
    if oob in (OutOfBounds.CLAMP, OutOfBounds.WRAP):
        indices = jnp.minimum(indices, capacity - 1) if oob is OutOfBounds.CLAMP else indices % capacity
    return indices, indices < capacity


def _gather(
    table: Array, indices: Array, *, coalesce: Coalesce, oob: OutOfBounds, shape: Any, index_rows: Any
) -> tuple[Value, Array]:
    positions, is_inside = _positions(indices, table.shape, shape, coalesce, oob, index_rows)
    if coalesce is Coalesce.ROW:
        found = fitted(looked_up(table, positions[:, 0]), shape)
    else:
        found = looked_up(rearrange(jnp.ravel, table), positions)
    if oob is OutOfBounds.ZERO:
        return keep(is_inside, found), jnp.array(False)
    return found, ~is_inside.all()


def _scatter(
    table: Array,
    src: Array,
    indices: Array,
    *,
    coalesce: Coalesce,
    oob: OutOfBounds,
    atomic: Atomic,
    rows: Any,
    cols: Any,
    index_rows: Any,
    flush: bool,
) -> tuple[Value, Array]:
    positions, is_inside = _positions(indices, table.shape, src.shape, coalesce, oob, index_rows)
    live, width = corner(positions.shape, rows, cols), table.shape[1] if coalesce is Coalesce.ROW else 1
    lines = rearrange(lambda x: fit(x, (len(x), width)) if coalesce is Coalesce.ROW else x.reshape(-1, 1), src)
    target, written = rearrange(lambda x: x.reshape(-1, width), table), (live & is_inside).ravel()
    if atomic is Atomic.NONE:
        updated = scattered(target, lines, positions.ravel(), written)
    else:

        def update(held: Any, entry: Any) -> tuple[Any, None]:
            line, position, is_written = entry
            old = rearrange(lambda x: x[position], release(held))
            new = select(is_written, ATOMICS[atomic](old, release(line), flush=flush), old)
            return hold(rearrange(lambda x, new: x.at[position].set(new), release(held), new)), None

        entries = hold(lines), jnp.where(written, positions.ravel(), 0), written
        updated = release(lax.scan(update, hold(target), entries)[0])
    updated = rearrange(lambda x: x.reshape(table.shape), updated)
    is_outside = (live & ~is_inside).any() & (oob is OutOfBounds.UNDEFINED)
    return select(is_outside, poison(table.shape, dtype_of(table)), updated), is_outside


def _table_in_fractals(table: Any, tile: Any) -> Region | None:
    return fractal_region(table, tile) if tile.layout == "nz" and tile.memory.space == "vec" else None


def _gather_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    is_into_mat = o.dst.memory.space == "mat"
    if o.dst.layout == "nz" and (o.oob is OutOfBounds.ZERO if o.coalesce is Coalesce.ROW else is_into_mat):
        yield copy(Scalar(o.dst.dtype, np.zeros((), o.dst.dtype.numpy)), o.dst.footprint)
    if table := _table_in_fractals(o.src, o.dst):
        yield computed(op, o, mode, [table, o.indices.region()], [o.dst.region()], op.sizes(o))
    else:
        yield from usual_steps(op, o, mode)


def _scatter_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    if table := _table_in_fractals(o.dst, o.src):
        yield computed(op, o, mode, [table, o.src.region(), o.indices.region()], [table], op.sizes(o))
    else:
        yield from usual_steps(op, o, mode)


def _uneven(window: Any, name: str) -> str | None:
    is_even = window.pitch is not None and (window.valid[1] <= 1 or window.strides[-1] == window.dtype.size)
    return None if is_even else f"the rows of {name} must be contiguous and evenly spaced"


def _table_rules(tile_name: str, table_name: str) -> tuple[Any, ...]:
    @rule("index-shape", on_arrays=True, source=limits.TABLES)
    def index_shape(o: Operands, target: Target) -> str | None:
        """There is an index for each element, or a row or column of them with one for each row."""
        (rows, columns), have = getattr(o, tile_name).valid, o.indices.valid
        wanted = [(rows, columns)] if o.coalesce is Coalesce.ELEM else [(1, rows), (rows, 1)]
        return None if have in wanted else f"the valid shape of indices is {dims(have)}; it must be {dims(wanted[0])}"

    @rule("table-shape", on_arrays=True, source=limits.TABLES)
    def table_shape(o: Operands, target: Target) -> str | None:
        """The table is not empty. By row, its rows are as long as the tile's valid ones."""
        window, tile = getattr(o, table_name), getattr(o, tile_name)
        table, columns = (_table_in_fractals(window, tile) or window).valid, tile.valid[1]
        if all(table) and (o.coalesce is Coalesce.ELEM or table[1] == columns):
            return None
        return f"{table_name} is {dims(table)}, and the valid rows of {tile_name} have {columns} elements"

    @rule("contiguous", basis=Basis.CHOICE)
    def is_plain(o: Operands, target: Target) -> str | None:
        """The table's rows are contiguous and evenly spaced. By element, they have no gaps."""
        table = getattr(o, table_name)
        if _table_in_fractals(table, getattr(o, tile_name)):
            return None
        has_gaps = o.coalesce is Coalesce.ELEM and table.pitch != table.valid[1] * table.dtype.size
        fault = _uneven(table, table_name) or (_uneven(o.indices, "indices") if hasattr(o.indices, "strides") else None)
        return fault or (f"by element, {table_name} must be contiguous" if has_gaps else None)

    @rule(
        "table-layout",
        facts=by_target(a2a3=("nz",), a5=("col_major",), cpu_sim=("nz", "col_major")),
        source=limits.TABLES,
    )
    def has_layout(o: Operands, others: tuple[str, ...]) -> str | None:
        """A tile in vec memory is row-major, or on a5 column-major. On a2a3 it may be nz, and then so is the table."""
        table, tile = getattr(o, table_name), getattr(o, tile_name)
        if tile.memory.space != "vec" or tile.layout == "row_major":
            return None
        if tile.layout not in others:
            return f"the layout of {tile_name} must be {listing(('row_major', *others))}, not {tile.layout}"
        is_cut = tile.layout != "nz" or _table_in_fractals(table, tile)
        return None if is_cut else f"{tile_name} is nz, so {table_name} must be evenly spaced columns of fractals"

    return has_layout, index_shape, table_shape, is_plain


def _gathered(axis: int) -> Any:
    def size(known: Any) -> int:
        if known["coalesce"] is Coalesce.ELEM:
            return int(known["index_cols" if axis else "index_rows"])
        return int(known["table_cols"] if axis else known["index_rows"] * known["index_cols"])

    return Size("cols" if axis else "rows", otherwise=size)


_GATHERED, _SOURCE = result("dst", (_gathered(0), _gathered(1)), layouts=()), global_window("src", "in", extent=_TABLE)
_GATHER_RULES = (*_table_rules("dst", "src"), one_of("oob", *list(OutOfBounds)[:4])._replace(source=limits.TABLES))
MGATHER = Instruction(
    name="MGATHER",
    summary="dst = the rows or the elements of src that indices name.",
    operands=(_GATHERED, _SOURCE, _INDICES, _COALESCE, _OOB),
    pipe=limits.table_pipe,
    stages=limits.GATHER_STAGES,
    cost_class="transfer",
    meaning=_gather,
    fault="an index is outside src; choose what that means with oob",
    types=_TYPES,
    rules=(*_GATHER_RULES, *limits.GATHER_RULES),
    borrows=limits.THREAD_CACHE,
    may_overlap=lambda o, _: limits.is_by_row(o),  # a stricter rule takes over
    effects=_gather_steps,
    notes=(
        _UNSIGNED,
        _UNDEFINED,
        Note(Basis.SOURCE, "All of an nz dst is cleared first: by row if oob is zero, and by element in mat memory."),
    ),
    example=_EXAMPLE | {"indices": {"below": 20}},
)
MGATHER_TO_MAT = replace(
    MGATHER,
    summary="The same into mat memory, with indices in global memory.",
    operands=(
        _GATHERED._replace(spaces=("mat",), layouts=("nz",)),
        _SOURCE,
        _INDICES._replace(kind="window"),
        global_window("scratch", "tmp", None).optional(),
        _COALESCE,
        _OOB,
    ),
    pipe=Pipe.MTE2,
    stages=limits.MAT_STAGES,
    rules=(*_GATHER_RULES[1:], *limits.MAT_RULES),
    borrows={},
)


_ATOMIC_TYPES = by_target(
    a2a3={Atomic.ADD: "floats,i8,i16,i32"},
    a5={Atomic.ADD: "floats,i32,u32", Atomic.MAX: "f32,i32,u32", Atomic.MIN: "f32,i32,u32"},
    cpu_sim=dict.fromkeys(ATOMICS, "numbers"),
)


@rule("atomic-type", facts=_ATOMIC_TYPES, on_arrays=True, source="a2a3/MScatter.hpp a5/MScatter.hpp")
def _has_atomic(o: Operands, able: dict[Atomic, str]) -> str | None:
    """a2a3 adds floats, i8, i16 and i32. a5 adds floats, i32 and u32, and takes max and min of f32, i32 and u32.
    cpu_sim does all three on every type that has arithmetic.
    """
    if o.atomic is Atomic.NONE or (o.atomic in able and o.src.dtype in type_group(able[o.atomic])):
        return None
    return f"there is no atomic {o.atomic} of {o.src.dtype}"


MSCATTER = Instruction(
    name="MSCATTER",
    summary="The rows or the elements of dst that indices name = src, or with atomic, are combined with it.",
    operands=(
        result("dst", _TABLE, role="inout", kind="window"),
        source("src", layouts=()),
        _INDICES,
        _COALESCE,
        ATOMIC,
        _OOB,
    ),
    pipe=limits.table_pipe,
    stages=limits.SCATTER_STAGES,
    cost_class="transfer",
    meaning=_scatter,
    fault="an index is outside dst; choose what that means with oob",
    types=_TYPES,
    rules=(
        *_table_rules("src", "dst"),
        one_of("oob", *(x for x in OutOfBounds if x != "zero"))._replace(source=limits.TABLES),
        _has_atomic,
        *limits.SCATTER_RULES,
    ),
    borrows=limits.THREAD_CACHE,
    effects=_scatter_steps,
    notes=(
        _UNSIGNED,
        _UNDEFINED,
        Note(Basis.CHOICE, "Equal indices take effect in order, so the last wins. On a5 the order varies."),
    ),
    example=_EXAMPLE | {"indices": {"below": 20}},
)

FAMILY = (MGATHER, MGATHER_TO_MAT, MSCATTER)
