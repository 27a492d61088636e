"""Spreading a scalar, a column or a row over a tile, alone or as an operand."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp

from ptojax.errors import dims
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Basis, Instruction, Note, Operands, Pipe, rule, types
from ptojax.isa.roles import DST, EITHER_WAY, SCALAR, TMP, result, source
from ptojax.isa.rules import not_empty
from ptojax.isa.sizes import COLS, ONE, ROWS, Size
from ptojax.isa.steps import Mode, Step, copy
from ptojax.isa.tile.arithmetic import USUAL
from ptojax.isa.tile.lanes import NAN_WINS, PRECISION, ROUNDED_ONCE
from ptojax.isa.tile.limits import expand as limits
from ptojax.isa.tile.limits.expand import full_and_spread
from ptojax.isa.tile.limits.kinds import has_elements
from ptojax.isa.tile.unary import REALS
from ptojax.numerics import elements, functions
from ptojax.numerics.bits import Value, broadcast, fit, fitted, rearrange
from ptojax.targets import A2A3, A5, BLOCK_BYTES, Target, by_target

_MOVABLE = types("floats,ints", "numbers,fp8,hif8,f8e8m0")


def _filled(value: Value, *, shape: tuple[int, ...]) -> Value:
    return broadcast(value, shape)


_FILLS_ALL_OF_MAT = by_target(a2a3=True, a5=True, cpu_sim=False)


def _fill_steps(op: Instruction, o: Operands, mode: Mode) -> list[Step]:
    is_whole = o.dst.memory.space == "mat" and _FILLS_ALL_OF_MAT[mode.target]
    return [copy(o.scalar, o.dst.footprint if is_whole else o.dst.region())]


TEXPANDS = Instruction(
    name="TEXPANDS",
    summary="dst = scalar.",
    operands=(result("dst", spaces=("vec", "mat"), layouts=()), SCALAR),
    pipe=lambda o, _: Pipe.MTE2 if o.dst.memory.space == "mat" else Pipe.V,
    recipe=("lanes", "unary"),
    meaning=_filled,
    is_lanewise=True,
    types=types("floats,ints", "numbers"),
    rules=(limits.longs_are_in_rows, limits.fractals_are_whole),
    effects=_fill_steps,
    notes=(Note(Basis.SOURCE, "A chip fills all of a tile in mat memory, whatever its valid shape."),),
)
TROWEXPAND = Instruction(
    name="TROWEXPAND",
    summary="Every column of dst = the first column of src.",
    operands=(DST, source("src", (ROWS, ~ONE), layouts=EITHER_WAY)),
    recipe=("by_row", "unary"),
    meaning=_filled,
    types=_MOVABLE,
    stages={A2A3: limits.row_by_row},
    rules=(
        not_empty("src")._replace(source="a2a3/TRowExpand.hpp a5/TRowExpand.hpp"),
        has_elements("dst", "a2a3/TRowExpand.hpp", A2A3),
        limits.has_one_column,
        limits.column_is_alone,
    ),
)
TCOLEXPAND = Instruction(
    name="TCOLEXPAND",
    summary="Every row of dst = the first row of src.",
    operands=(DST, source("src", (~ONE, COLS))),
    recipe=("copy",),
    meaning=_filled,
    types=_MOVABLE,
    rules=(has_elements("src", "a5/TColExpand.hpp", A5),),
    may_overlap=limits.is_one_of_its_rows,
)


def _spread(x: Value, axis: int, period: int, shape: tuple[int, int]) -> Value:
    """The first `period` lines of `x` again and again along `axis`. A period of 0 takes all of `x`."""
    if not period:
        return fitted(x, shape)
    if period == 1:
        return broadcast(fitted(x, (1, shape[1]) if axis == 0 else (shape[0], 1)), shape)
    return rearrange(lambda x: fit(jnp.tile(fit(x, (shape[0], period)), -(-shape[1] // period)), shape), x)


def _expanding(
    src0: Value, src1: Value, *, element: Callable[..., Value], axis: int, periods: Any, shape: Any, flush: bool
) -> Value:
    return element(_spread(src0, axis, periods[0], shape), _spread(src1, axis, periods[1], shape), flush=flush)


def _exp_of_difference(a: Value, b: Value, *, flush: bool) -> Value:
    return functions.exp(jnp.asarray(elements.subtract(a, b, flush=flush)), flush=flush)


def _periods(o: Operands, target: Target, axis: int) -> dict[str, Any]:
    spread: TileRef = getattr(o, name := full_and_spread(o)[1])
    period = spread.valid[1] if axis == 1 else 1
    return {"periods": (0, period) if name == "src1" else (period, 0)}


_ADDING = "a2a3/TRowExpandAdd.hpp a5/TRowExpandAdd.hpp"


@rule("one-is-full", on_arrays=True, source=_ADDING)
def _one_is_full(o: Operands, target: Target) -> str | None:
    """One source is row-major with the valid shape of dst. The other is spread over it."""
    full = getattr(o, full_and_spread(o)[0])
    if full.valid == o.dst.valid and full.layout == "row_major":
        return None
    return f"src0 or src1 must be row-major with the valid shape of dst, {dims(o.dst.valid)}"


@rule("column-shape", on_arrays=True, source=_ADDING)
def _is_a_column(o: Operands, target: Target) -> str | None:
    """The other has one valid column, or is row-major with 32 valid bytes in a row, which repeat."""
    tile = getattr(o, name := full_and_spread(o)[1])
    block = BLOCK_BYTES // tile.dtype.size
    if _one_is_full.broken(o, target) or tile.valid[1] == 1 or (tile.layout == "row_major" and tile.valid[1] == block):
        return None
    return f"{name} has {tile.valid[1]} valid columns; it must have 1, or be row-major with {block}"


@rule("column-layout", A2A3, source="a2a3/TRowExpandAdd.hpp")
def _is_column_major(o: Operands, target: Target) -> str | None:
    """A single column is column-major. From a row-major tile the chip would take 32 bytes."""
    tile = getattr(o, name := full_and_spread(o)[1])
    if tile.valid[1] != 1 or tile.layout == "col_major" or tile.valid == o.dst.valid:
        return None
    return f"{name} is one column, so it must be col_major; or spread it over 32 bytes a row with TROWEXPAND"


def _with_column(name: str, formula: str, element: Any, cost: str, *after: Any, **more: Any) -> Instruction:
    widths = Size("cols0"), Size("cols1")
    more["recipe"] = "broadcast", *cost.split()
    return Instruction(
        name=f"TROWEXPAND{name}",
        summary=f"dst = {formula}, where one source gives a value for each row.",
        operands=(
            result("dst", (ROWS, Size("cols", otherwise=lambda known: max(size.of(known) for size in widths)))),
            *(source(f"src{i}", (ROWS, width), layouts=EITHER_WAY) for i, width in enumerate(widths)),
            TMP.optional(),
            *after,
        ),
        meaning=partial(_expanding, element=element, axis=1),
        statics=partial(_periods, axis=1),
        rules=(_one_is_full, _is_a_column, _is_column_major, *limits.WITH_A_COLUMN),
        scratch={A2A3: limits.least_blocks},
        borrows=limits.BLOCKS_AT_184_KIB,
        may_overlap=limits.column_is_read_first,
        example={"cols": 61, "cols0": 61, "cols1": 1, "src1": {"layout": "col_major"}},
        **more,
    )


def _with_row(name: str, formula: str, element: Any, cost: str, *after: Any, **more: Any) -> Instruction:
    heights = Size("rows0"), Size("rows1")
    more["recipe"] = "repeated_row", *cost.split()

    @rule("row-shape", basis=Basis.CHOICE, on_arrays=True)
    def is_a_row(o: Operands, target: Target) -> str | None:
        """The other has a valid row. The first is used."""
        name = full_and_spread(o)[1]
        return None if getattr(o, name).valid[0] or not o.dst.valid[0] else f"{name} has no valid row"

    return Instruction(
        name=f"TCOLEXPAND{name}",
        summary=f"dst = {formula}, where one source gives a value for each column.",
        operands=(
            result("dst", (Size("rows", otherwise=lambda known: max(size.of(known) for size in heights)), COLS)),
            *(source(f"src{i}", (height, ~COLS)) for i, height in enumerate(heights)),
            *after,
        ),
        meaning=partial(_expanding, element=element, axis=0),
        statics=partial(_periods, axis=0),
        rules=(_one_is_full, is_a_row, *limits.WITH_A_ROW),
        example={"rows": 13, "rows0": 13, "rows1": 1},
        **more,
    )


_ANY, _DIVISIBLE = types(USUAL, "floats,ints", "longs"), types("f16,f32", "floats,ints")
_EXP_NOTES = Note(Basis.SOURCE, "The difference is rounded before the exponential is taken."), ROUNDED_ONCE
EXPANDING = {
    op.name: op
    for make in (_with_column, _with_row)
    for op in (
        make("ADD", "src0 + src1", elements.add, "binary", types=_ANY),
        make("SUB", "src0 - src1", elements.subtract, "binary", types=_ANY),
        make("MUL", "src0 * src1", elements.multiply, "multiply", types=_ANY),
        make("DIV", "src0 / src1", elements.divide, "divide", PRECISION, types=_DIVISIBLE, notes=(ROUNDED_ONCE,)),
        make("MAX", "max(src0, src1)", elements.maximum, "binary", types=_ANY, notes=(NAN_WINS,)),
        make("MIN", "min(src0, src1)", elements.minimum, "binary", types=_ANY, notes=(NAN_WINS,)),
        make("EXPDIF", "exp(src0 - src1)", _exp_of_difference, "binary function", types=REALS, notes=_EXP_NOTES),
    )
}

FAMILY = (TEXPANDS, TROWEXPAND, TCOLEXPAND, *EXPANDING.values())
