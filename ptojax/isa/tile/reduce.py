"""Reducing rows and columns. Each target adds and multiplies in an order of its own, whatever the batch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.errors import dims
from ptojax.isa.record import Basis, Instruction, Note, Operand, Operands, rule, types
from ptojax.isa.regions import Pair, ceil_div, round_up
from ptojax.isa.roles import EITHER_WAY, SRC, TMP, attribute, result, source
from ptojax.isa.rules import not_empty
from ptojax.isa.sizes import COLS, ONE, ROWS
from ptojax.isa.tile.arithmetic import USUAL
from ptojax.isa.tile.lanes import NAN_WINS
from ptojax.isa.tile.limits import reduce as limits
from ptojax.isa.tile.unary import REALS
from ptojax.numerics import elements, int64
from ptojax.numerics.bits import Value, corner, dtype_of, fitted, from_bits, keep, rearrange, to_bits
from ptojax.numerics.convert import nearest
from ptojax.numerics.dtypes import F16, F32, DType
from ptojax.numerics.floats import computed_once
from ptojax.numerics.reduce import by_halves, by_levels, by_neighbours, extreme, halve, in_blocks, in_sequence
from ptojax.numerics.slopes import product_along
from ptojax.targets import A2A3, A5, BLOCK_BYTES, CHIPS, REGISTER_BYTES, Target, by_target


@dataclass(frozen=True)
class _Floats:
    """Sums or products of one float type, on bit patterns."""

    dtype: DType
    is_sum: bool
    flush: bool

    def __call__(self, a: Array, b: Array) -> Array:
        operation = elements.add if self.is_sum else elements.multiply
        return to_bits(jnp.asarray(operation(self.number(a), self.number(b), flush=self.flush)))

    def number(self, bits: Array) -> Array:
        return lax.bitcast_convert_type(bits, self.dtype.numpy)

    @property
    def identity(self) -> Array:
        return to_bits(jnp.asarray(np.array(-0.0 if self.is_sum else 1.0, self.dtype.numpy)))

    def in_f32(self, order: Callable[["_Floats", Array], Array], x: Array) -> Array:
        wide = replace(self, dtype=F32)
        total = wide.number(order(wide, to_bits(jnp.asarray(nearest(self.number(x), F32, self.flush)))))
        return to_bits(jnp.asarray(nearest(total, self.dtype, self.flush)))

    def registers(self, x: Array, size: int = REGISTER_BYTES) -> Array:
        return in_blocks(x, size // self.dtype.size, self.identity)

    def of_registers(self, x: Array) -> Array:
        """As the chips' instruction that adds across a register: a row for each register of `x`."""
        tree, lanes = partial(by_neighbours, size=x.shape[1]), x.reshape(-1, x.shape[2])
        return self.in_f32(tree, lanes) if self.dtype is F16 else tree(self, lanes)

    def from_zero(self, total: Array) -> Array:
        """A sum that starts from +0 is never -0."""
        return jnp.where(total == self.identity, 0, total) if self.is_sum else total


def _left_to_right(f: _Floats, x: Array, count: Any, **_: bool) -> Array:
    return f.from_zero(f.in_f32(in_sequence, x))


def _row_on_a5(f: _Floats, x: Array, count: Any) -> Array:
    if f.is_sum:
        return f.from_zero(in_sequence(f, f.of_registers(f.registers(x))))
    return by_halves(f, in_sequence(f, f.registers(x)))


def _row_on_a2a3(f: _Floats, x: Array, count: Any) -> Array:
    if not f.is_sum:
        return f.in_f32(in_sequence, in_sequence(f, f.registers(x, BLOCK_BYTES)))
    x = f.registers(x)
    if len(x) == 1:
        return f.of_registers(x)[0]
    whole = jnp.maximum(count // x.shape[1], 1)
    tail = jnp.where(whole < len(x), x[jnp.minimum(whole, len(x) - 1)], f.identity)
    x, count = halve(f, x, whole, odd_joins_last=False)
    return f.of_registers(by_levels(f, x.at[0].set(f(x[0], tail)), count, odd_joins_last=True)[None])[0]


def _tree(f: _Floats, x: Array, count: Any, odd_joins_last: bool) -> Array:
    """A lone entry passes through the levels untouched, so it meets the identity here."""
    total = by_levels(f, x, count, odd_joins_last)
    return f(total, jnp.broadcast_to(f.identity, total.shape))


def _column_on_a5(f: _Floats, x: Array, count: Any, is_binary: bool = False) -> Array:
    if is_binary:
        total = _tree(f, x, count, odd_joins_last=True)
        return jnp.where(count == 1, f.from_zero(total), total)
    pairs = in_blocks(x[1:], 2, f.identity)
    return in_sequence(f, jnp.concatenate([x[:1], f(pairs[:, 0], pairs[:, 1])]))


def _column_on_a2a3(f: _Floats, x: Array, count: Any, is_binary: bool = False) -> Array:
    return _tree(f, x, count, odd_joins_last=False) if is_binary else in_sequence(f, x)


def _reduce(src: Value, axis: int, count: Any, is_sum: bool, order: Callable[..., Array], flush: bool) -> Value:
    live = jnp.expand_dims(jnp.arange(src.shape[axis]) < count, 1 - axis)
    if not (isinstance(src, Array) and dtype_of(src).is_float):
        plainly = partial(jnp.sum if is_sum else jnp.prod, axis=axis, keepdims=True)
        return int64.on_integers(lambda x: plainly(jnp.where(live, x, int(not is_sum)), dtype=x.dtype), src)
    f = _Floats(dtype_of(src), is_sum, flush)
    entries = jnp.moveaxis(jnp.where(live, to_bits(src), f.identity), axis, 0)
    if len(entries) == 1:  # as in a larger tile, it must meet the identity, which quiets a NaN and flushes a subnormal
        entries = in_blocks(entries, 2, f.identity)[0]
    total = order(f, entries, count)
    terms = jnp.where(live, src, int(not is_sum))
    formula = terms.sum(axis, keepdims=True) if is_sum else product_along(terms, axis)
    return from_bits(jnp.expand_dims(computed_once(total), axis), formula)


def _of_rows(src: Value, *, is_sum: bool, order: Callable[..., Array], cols: Any, flush: bool) -> Value:
    return _reduce(src, 1, cols, is_sum, order, flush)


def _of_columns(src: Value, *, is_sum: bool, order: Any, rows: Any, is_binary: bool, flush: bool) -> Value:
    return _reduce(src, 0, rows, is_sum, partial(order, is_binary=is_binary), flush)


def _ordered(meaning: Callable[..., Value], orders: Mapping[Target, Any], **more: bool) -> dict[Target, Any]:
    return {target: partial(meaning, order=order, **more) for target, order in orders.items()}


_ROW_ORDERS = by_target(a2a3=_row_on_a2a3, a5=_row_on_a5, cpu_sim=_left_to_right)
_COLUMN_ORDERS = by_target(a2a3=_column_on_a2a3, a5=_column_on_a5, cpu_sim=_left_to_right)
_IN_SEQUENCE = Note(Basis.CHOICE, "cpu_sim works from first to last in f32, and rounds once more at the end.")


def _column(name: str, letter: str = "T") -> Operand:
    return result(name, (ROWS, ~ONE), letter, layouts=EITHER_WAY)


def _row(name: str, letter: str = "T") -> Operand:
    return result(name, (~ONE, COLS), letter)


_ROW_SOURCE = "a2a3/TRowReduceOps.hpp a5/TRowReduce.hpp"


@rule("one-column", *CHIPS, source=_ROW_SOURCE)
def _one_column(o: Operands, target: Target) -> str | None:
    """A column-major result has one column."""
    for name, tile in zip(o._fields, o, strict=True):
        if name.startswith("dst") and tile and tile.layout == "col_major" and tile.shape[1] != 1:
            return f"{name} is col_major, so its shape must have one column, not {tile.shape[1]}"
    return None


def _of_each_row(
    name: str, noun: str, scratch: Callable[[Operands], Pair], is_product: bool = False, **more: Any
) -> Instruction:
    return Instruction(
        name=name,
        summary=f"The first column of dst = the {noun} of each row.",
        operands=(_column("dst"), SRC, TMP),
        stages={A2A3: limits.ending_on_scalars if is_product else limits.row_stages},
        rules=(
            not_empty("src")._replace(source=_ROW_SOURCE),
            _one_column,
            *limits.row_scratch_rules(scratch, is_by_blocks=is_product),
            *[limits.LONG_ROWS] * (not is_product),
        ),
        may_overlap=limits.behind_their_rows,
        scratch={A2A3: scratch},
        **more,
    )


def _registers_of_scratch(o: Operands, is_tree: bool) -> Pair:
    """Integers take a block. Floats take a register a row, or half the row for a tree, once a row has more than one."""
    (rows, columns), size = o.src.valid, o.src.dtype.size
    if not o.src.dtype.is_float:
        return 1, BLOCK_BYTES
    if columns * size <= REGISTER_BYTES:
        return 0, 0
    return rows, REGISTER_BYTES * max(columns * size // REGISTER_BYTES // 2 if is_tree else 1, 1)


TROWSUM = _of_each_row(
    "TROWSUM",
    "sum",
    partial(_registers_of_scratch, is_tree=True),
    recipe=("row_reduce", "binary"),
    meaning=_ordered(_of_rows, _ROW_ORDERS, is_sum=True),
    types=types(USUAL, f"{USUAL},longs", "numbers"),
    notes=(
        Note(Basis.DOCS, "Within 256 bytes, a chip adds neighbours in pairs. That it adds f16 in f32 is our choice."),
        Note(Basis.SOURCE, "a5 sums each 256 bytes, and adds those sums from left to right."),
        Note(
            Basis.SOURCE,
            "a2a3 first adds the row's 256-byte pieces lane by lane, as a tree. With a compile-time valid shape of"
            " 64x128, 32x256, 16x512 or 8x1024 in f32, and a column-major dst, the chip takes another order, which"
            " ptojax does not.",
        ),
        _IN_SEQUENCE,
    ),
)
TROWPROD = _of_each_row(
    "TROWPROD",
    "product",
    lambda o: (1, BLOCK_BYTES),
    is_product=True,
    recipe=("row_reduce", "multiply"),
    meaning=_ordered(_of_rows, _ROW_ORDERS, is_sum=False),
    types=types(USUAL, USUAL, "numbers"),
    notes=(
        Note(
            Basis.SOURCE,
            "a5 multiplies the row's 256-byte pieces lane by lane, and then halves. a2a3 multiplies its 32-byte pieces,"
            " and then the lanes from left to right in f32.",
        ),
        _IN_SEQUENCE,
    ),
)


def _extreme(src: Value, *, axis: int, is_max: bool, rows: Any, cols: Any, flush: bool) -> Value:
    return extreme(src, corner(src.shape, rows, cols), axis, is_max, flush)[0]


def _extreme_and_index(
    src: Value, *, axis: int, is_max: bool, rows: Any, cols: Any, index_type: DType, flush: bool
) -> tuple[Value, Array]:
    best, index = extreme(src, corner(src.shape, rows, cols), axis, is_max, flush)
    return best, index.astype(index_type.numpy)


_ENDS = (("MAX", "maximum", True), ("MIN", "minimum", False))
TROWMAX, TROWMIN = (
    _of_each_row(
        f"TROW{end}",
        noun,
        partial(_registers_of_scratch, is_tree=False),
        recipe=("row_reduce", "binary"),
        meaning=partial(_extreme, axis=1, is_max=is_max),
        types=types(USUAL, f"{USUAL},i8,u8,longs", "numbers"),
        notes=(NAN_WINS,),
    )
    for end, noun, is_max in _ENDS
)


def _rows_of_pairs(o: Operands, least: int) -> Pair:
    return max(o.src.valid[0] // 2, least) * o.is_binary, o.src.valid[1] * o.src.dtype.size


_COLUMN_ORDER = Note(
    Basis.SOURCE, "a2a3 works from top to bottom. a5 takes the first row, and then the others in pairs, in turn."
)
TCOLSUM = Instruction(
    name="TCOLSUM",
    summary="The first row of dst = the sum of each column.",
    operands=(_row("dst"), SRC, TMP.optional(), attribute("is_binary", "flag", False)),
    recipe=("column_reduce", "binary"),
    meaning=_ordered(_of_columns, _COLUMN_ORDERS, is_sum=True),
    types=types(USUAL, "numbers"),
    rules=(limits.LONG_ROWS, *limits.column_sum_rules(partial(_rows_of_pairs, least=0))),
    may_overlap=limits.on_the_first_row,
    scratch={A2A3: partial(_rows_of_pairs, least=0), A5: partial(_rows_of_pairs, least=1)},
    notes=(
        _COLUMN_ORDER,
        Note(
            Basis.SOURCE,
            "With is_binary, rows are added as a tree; an odd one joins the first pair on a2a3 and the last on a5.",
        ),
        _IN_SEQUENCE,
    ),
    example={"is_binary": True},
)
TCOLPROD = Instruction(
    name="TCOLPROD",
    summary="The first row of dst = the product of each column.",
    operands=(_row("dst"), SRC),
    recipe=("column_reduce", "multiply"),
    meaning=_ordered(_of_columns, _COLUMN_ORDERS, is_sum=False, is_binary=False),
    types=types(USUAL, "floats,i16,u16,i32,u32", "numbers"),
    may_overlap=limits.on_the_first_row,
    notes=(_COLUMN_ORDER, _IN_SEQUENCE),
)
TCOLMAX, TCOLMIN = (
    Instruction(
        name=f"TCOL{end}",
        summary=f"The first row of dst = the {noun} of each column.",
        operands=(_row("dst"), SRC),
        recipe=("column_reduce", "binary"),
        meaning=partial(_extreme, axis=0, is_max=is_max),
        types=types(USUAL, "numbers"),
        rules=(limits.LONG_ROWS,),
        may_overlap=limits.on_the_first_row,
        notes=(NAN_WINS,),
    )
    for end, noun, is_max in _ENDS
)


def _index_scratch(o: Operands) -> Pair:
    (rows, columns), size = o.src.valid, o.src.dtype.size
    if (registers := ceil_div(columns * size, REGISTER_BYTES)) <= 1:
        return (0, 0) if o.dst_val is None else (1, 2 * size * rows)
    return rows, round_up(2 * registers * size, BLOCK_BYTES) + round_up(registers * size, BLOCK_BYTES)


def _column_index_scratch(o: Operands) -> Pair:
    """A counter and the best values, of at most a register each. 16-bit positions that are widened take a third."""
    size, row = o.src.dtype.size, o.src.valid[1] * o.src.dtype.size
    used = min(round_up(row, BLOCK_BYTES), REGISTER_BYTES) * (3 if size == 2 and o.dst_val is None else 2)
    # An unplaced tmp has no neighbours here, so one that holds a row of src is let pass.
    return 1, min(used, max(row, o.tmp.size)) if o.tmp.memory.is_private else used


_INDEX_SOURCES = {
    "row": "a2a3/TRowReduceIdxOps.hpp a5/TRowReduceIdx.hpp",
    "column": "a2a3/TColReduceIdx.hpp a5/TColReduceIdx.hpp",
}


def _arg_reduction(line: str, end: str, noun: str, is_max: bool) -> Instruction:
    is_of_rows, wide = line == "row", "i16,u16,i32,u32"
    place, scratch = (_column, _index_scratch) if is_of_rows else (_row, _column_index_scratch)
    own_rules = (_one_column, *limits.row_index_rules(scratch)) if is_of_rows else limits.column_index_rules(scratch)
    files = _INDEX_SOURCES[line]

    @rule("index-type", *CHIPS, on_arrays=True, source=files)
    def index_width(o: Operands, target: Target) -> str | None:
        """An index has 32 bits, or 16 beside a 16-bit value. Beside the value of a column, it has the value's width."""
        widths = {4} if o.dst_val is None else {o.src.dtype.size, 4 if is_of_rows else 0}
        if o.dst_idx.dtype.size in widths:
            return None
        return f"dst_idx cannot be {o.dst_idx.dtype} {'alone' if o.dst_val is None else f'beside {o.src.dtype} values'}"

    return Instruction(
        name=f"T{line[:3].upper()}ARG{end}",
        summary=f"dst_idx = the first position of the {noun} of each {line}, and dst_val that {noun}.",
        operands=(place("dst_val").optional(), place("dst_idx", "I"), SRC, TMP),
        recipe=("row_reduce", "compare", "select") if is_of_rows else ("column_reduce", "compare", "select", "select"),
        meaning=partial(_extreme_and_index, axis=int(is_of_rows), is_max=is_max),
        statics=lambda o, _: {"index_type": o.dst_idx.dtype},
        types=types(
            f"{USUAL if is_of_rows else 'f16,f32,u16,u32'}:{wide}",
            f"{f'f16,f32,{wide}' if is_of_rows else 'floats,ints'}:{wide}",
            f"numbers:{wide}",
        ),
        stages={A2A3: limits.row_index_stages} if is_of_rows else {},
        rules=(not_empty("src")._replace(source=files), index_width, *own_rules),
        may_overlap=limits.behind_their_rows if is_of_rows else limits.on_the_first_row,
        scratch={A2A3: scratch},
        notes=(Note(Basis.TEST, "A NaN counts as the extreme. That +0 is above -0 is our choice."),),
    )


TROWARGMAX, TROWARGMIN, TCOLARGMAX, TCOLARGMIN = (
    _arg_reduction(line, *end) for line in ("row", "column") for end in _ENDS
)


def _sums_of_whole_pairs(src: Value, *, rows: Any, cols: Any, flush: bool) -> Value:
    return _pair_sums(keep(corner(src.shape, rows, cols - cols % 2), src), flush=flush)


def _pair_sums(src: Value, *, flush: bool) -> Value:
    even = fitted(src, (src.shape[0], round_up(src.shape[1], 2)))
    return elements.add(rearrange(lambda x: x[:, 0::2], even), rearrange(lambda x: x[:, 1::2], even), flush=flush)


@rule("packed-rows", A5, severity="warning", source="a5/TPairReduceSum.hpp")
def _rows_run_on(o: Operands, target: Target) -> str | None:
    """There is one row, or some columns are not valid. Otherwise, if the valid columns are fixed at compile time, the
    chip packs the rows of sums without gaps."""
    if o.dst.valid[0] <= 1 or not o.dst.shape[1] == o.src0.shape[1] == o.dst.valid[1]:
        return None
    packing = f"the chip packs the sums of these {dims(o.dst.valid)} tiles into the first half of dst, not of each row"
    return f"if the valid columns are fixed at compile time, {packing}"


TPAIRREDUCESUM = Instruction(
    name="TPAIRREDUCESUM",
    summary="The first half of each row of dst = the sums of neighbouring columns.",
    operands=(result("dst"), source("src0")),
    recipe=("lanes", "other"),
    meaning=by_target(a2a3=_sums_of_whole_pairs, a5=_sums_of_whole_pairs, cpu_sim=_pair_sums),
    types=REALS,
    rules=(_rows_run_on,),
    notes=(
        Note(Basis.TEST, "A chip drops an odd last column. cpu_sim adds it to zero, as the manual says."),
        Note(Basis.DOCS, "The rest of each row is zero. A chip leaves it as it was."),
    ),
)

FAMILY = (
    *(TROWSUM, TROWPROD, TROWMAX, TROWMIN, TROWARGMAX, TROWARGMIN),
    *(TCOLSUM, TCOLPROD, TCOLMAX, TCOLMIN, TCOLARGMAX, TCOLARGMIN, TPAIRREDUCESUM),
)
