"""Transposing, joining, interleaving and padding."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ptojax.errors import dims
from ptojax.isa.operands import Pad
from ptojax.isa.record import Basis, Instruction, Note, Operands, Pipe, rule, types
from ptojax.isa.regions import Pair
from ptojax.isa.roles import SRC0, SRC1, TMP, attribute, for_each_row, result, source
from ptojax.isa.sizes import COLS, ROWS, WHOLE_TILE, Size
from ptojax.isa.tile.limits import shuffle as limits
from ptojax.isa.tile.limits.kinds import trailing
from ptojax.numerics.bits import Value, broadcast, corner, dtype_of, fitted, poison, rearrange, select
from ptojax.numerics.dtypes import NUMBERS, DType
from ptojax.numerics.host import pad_value, to_value
from ptojax.targets import A2A3, CHIPS, Target, by_target

TTRANS = Instruction(
    name="TTRANS",
    summary="dst = the transpose of src.",
    operands=(result("dst", (~COLS, ~ROWS)), source("src"), TMP),
    applies=lambda o: not (o.src.image and o.dst.image),
    recipe=("transpose",),
    meaning=partial(rearrange, jnp.transpose),
    types=types("floats,ints", "floats,ints,fp8,hif8,f8e8m0", "longs"),
    stages={A2A3: limits.transpose_stages},
    scratch={A2A3: limits.transpose_scratch},
    rules=limits.TRANSPOSE_RULES,
    may_overlap=limits.is_transposed_in_tmp,
)

_FIRST, _SECOND = Size("cols0"), Size("cols1")


def _joined(first: Value, second: Value, count: Any, width: int) -> Value:
    """Each row's first `count` of `first`, and then `second`."""
    columns = jnp.broadcast_to(jnp.arange(width), (first.shape[0], width))
    positions = jnp.where(columns < count, columns, first.shape[1] + columns - count)
    return rearrange(lambda a, b: jnp.take_along_axis(jnp.hstack([a, b]), positions, 1, mode="clip"), first, second)


def _concatenate(src0: Value, src1: Value, *, cols0: Any, shape: Pair) -> Value:
    return _joined(src0, src1, cols0, shape[1])


TCONCAT = Instruction(
    name="TCONCAT",
    summary="dst = src0 and src1, side by side.",
    operands=(
        result("dst", (ROWS, ~(_FIRST + _SECOND))),
        source("src0", (ROWS, _FIRST)),
        source("src1", (ROWS, _SECOND)),
    ),
    recipe=("copy",),
    meaning=_concatenate,
    types=types("floats,ints", "floats,ints"),
    stages={A2A3: limits.join_stages},
    rules=limits.JOIN_RULES,
    may_overlap=limits.are_joined_already,
    notes=(
        Note(
            Basis.CHOICE,
            "The columns of dst after those of src1 stay as they were. a2a3 may overwrite them up to a multiple of 32"
            " bytes.",
        ),
    ),
    example={"cols0": 40, "cols1": 13},
)


def _concatenate_rows(
    dst: Value, src0: Value, src1: Value, bytes0: Array, bytes1: Array, *, cols: Any, cols0: Any, cols1: Any
) -> tuple[Value, Array, Array]:
    size, most = bytes0.dtype.itemsize, jnp.asarray(cols, jnp.uint32)
    first, second = (jnp.minimum(x.astype(jnp.uint32) // size, most).astype(jnp.int32) for x in (bytes0, bytes1))
    total = jnp.minimum(first + second, cols)
    joined = select(jnp.arange(dst.shape[1]) < total, _joined(src0, src1, first, dst.shape[1]), dst)
    is_beyond = (first > cols0) | (total - first > cols1)
    joined = select(is_beyond, poison(joined.shape, dtype_of(joined)), joined)
    return joined, (total * size).astype(bytes0.dtype), is_beyond.any()


TCONCAT_ROWS = Instruction(
    name="TCONCAT",
    summary="Each row of dst starts with as many of src0 and of src1 as their idx tiles say; dst_idx gets the total.",
    operands=(
        result("dst", (ROWS, Size("cols", otherwise=(_FIRST + _SECOND).of)), role="merge"),
        *(source("src0", (ROWS, _FIRST)), source("src1", (ROWS, _SECOND))),
        *(for_each_row("dst_idx", "I", "out").optional(), for_each_row("src0_idx", "I"), for_each_row("src1_idx", "I")),
    ),
    recipe=("copy",),
    meaning=_concatenate_rows,
    fault="a count reaches outside the valid columns of its source",
    types=types("floats,ints:ints", "floats,ints:ints"),
    stages={A2A3: limits.row_join_stages},
    rules=limits.ROW_JOIN_RULES,
    notes=(
        Note(
            Basis.SOURCE,
            "An idx tile holds the number of elements times the bytes of its own type, not those of the data. What"
            " does not fit the valid columns of dst is left out.",
        ),
        Note(Basis.CHOICE, "A count past the valid columns of its source is an error, or under jit gives poison."),
    ),
    example={"cols": 53, "cols0": 40, "cols1": 13, "src0_idx": {"below": 40}, "src1_idx": {"below": 13}},
)


@rule("even-columns", on_arrays=True, source="a5/TInterleave.hpp a5/TDeInterleave.hpp")
def _even(o: Operands, target: Target) -> str | None:
    """The sources have an even number of valid columns."""
    name = "src" if "src" in o._fields else "src0"
    columns = getattr(o, name).valid[1]
    return f"{name} has {columns} valid columns; the number must be even" if columns % 2 else None


def _interleave(src1: Value, src0: Value, *, cols: Any) -> tuple[Value, Value]:
    woven = rearrange(lambda a, b: jnp.stack([a, b], axis=2).reshape(len(a), -1), src0, src1)
    return rearrange(lambda x: lax.dynamic_slice_in_dim(x, cols // 2 * 2, src0.shape[1], 1), woven), woven


def _odd_and_even(src: Value) -> tuple[Value, Value]:
    return rearrange(lambda x: x[:, 1::2], src), rearrange(lambda x: x[:, 0::2], src)


def _deinterleave(src1: Value, src0: Value, *, cols: Any) -> tuple[Value, Value]:
    return _odd_and_even(_joined(src0, src1, cols, 2 * src0.shape[1]))


TINTERLEAVE = Instruction(
    name="TINTERLEAVE",
    summary="dst0 and dst1, side by side, = the columns of src0 and src1 in turn.",
    operands=(result("dst1"), result("dst0"), SRC1, SRC0),
    recipe=("lanes", "other"),
    meaning=_interleave,
    types=types(a5="floats,ints"),
    rules=(_even._replace(severity="warning"), *limits.INTERLEAVE_RULES),
    notes=(Note(Basis.TEST, "If the valid columns are odd, dst0 and dst1 both get the middle one of src0."),),
    example={"cols": 60},
)
TDEINTERLEAVE = replace(
    TINTERLEAVE,
    name="TDEINTERLEAVE",
    summary="dst0 = the even columns of src0 and src1, side by side, and dst1 the odd ones.",
    meaning=_deinterleave,
    rules=(_even, *limits.DEINTERLEAVE_RULES),
    notes=(),
)
TDEINTERLEAVE_ONE = replace(
    TDEINTERLEAVE,
    summary="dst0 = the even columns of src, and dst1 the odd ones.",
    operands=(result("dst1", (ROWS, COLS.over(2))), result("dst0", (ROWS, COLS.over(2))), source("src")),
    meaning=_odd_and_even,
    rules=(_even, *limits.SPLIT_RULES),
    may_overlap=trailing("dst1 dst0", "src"),
)


def _padded(src: Value, *, pad: Pad, shape: Pair, dtype: DType, src_rows: Any, src_cols: Any) -> Value:
    padding = broadcast(to_value(pad_value(pad, dtype)), shape)
    return select(corner(shape, src_rows, src_cols), fitted(src, shape), padding)


@rule("pad", on_arrays=True, source=limits.PADDING)
def _has_pad(o: Operands, target: Target) -> str | None:
    """dst has a pad value. In mat memory it is zero, stated or not."""
    if o.dst.memory.space == "mat":
        return None if o.pad == "zero" else f"in mat memory the pad value must be zero, not {o.pad}"
    return None if o.pad is not None else "dst needs a pad value, as in Tile(..., pad='zero')"


@rule("same-shape", source=limits.PADDING)
def _same_shape(o: Operands, target: Target) -> str | None:
    """dst has the shape of src."""
    if o.dst.shape == o.src.shape:
        return None
    return f"dst is {dims(o.dst.shape)} but src is {dims(o.src.shape)}; for a larger dst, use TFILLPAD_EXPAND"


@rule("no-smaller", on_arrays=True, source=limits.PADDING)
def _no_smaller(o: Operands, target: Target) -> str | None:
    """The shape of dst is no smaller than that of src."""
    if o.dst.shape[0] >= o.src.shape[0] and o.dst.shape[1] >= o.src.shape[1]:
        return None
    return f"dst is {dims(o.dst.shape)}, smaller than src, which is {dims(o.src.shape)}"


@rule("in-place", *CHIPS, source=limits.PADDING)
def _in_place(o: Operands, target: Target) -> str | None:
    """Placed, dst and src have one address. The chip writes only the padding."""
    if o.dst.memory.is_private or o.src.memory.is_private or o.dst.start == o.src.start:
        return None
    return f"dst at {o.dst.start:#x} and src at {o.src.start:#x} must have one address"


_KNOWS_NARROW_ENDS = by_target(a2a3=False, a5=False, cpu_sim=True)


def _pad_used(o: Operands, target: Target) -> dict[str, Pad]:
    is_zero = isinstance(o.pad, str) and o.dst.dtype not in NUMBERS and not _KNOWS_NARROW_ENDS[target]
    return {"pad": "zero" if is_zero else o.pad}


_PADDABLE: dict[str, Any] = {"spaces": ("vec", "mat"), "layouts": ("row_major", "nz")}
TFILLPAD = Instruction(
    name="TFILLPAD",
    summary="dst = the valid region of src, and the pad value of dst in the rest of its shape.",
    operands=(
        result("dst", WHOLE_TILE, **_PADDABLE),
        source("src", (Size("src_rows"), Size("src_cols")), **_PADDABLE),
        attribute("pad", "pad", role="state"),
    ),
    pipe=lambda o, _: Pipe.MTE2 if o.dst.memory.space == "mat" else Pipe.V,
    recipe=("copy",),
    meaning=_padded,
    statics=_pad_used,
    state=lambda o, _: {"pad": "zero" if o.dst.pad is None and o.dst.memory.space == "mat" else o.dst.pad},
    types=types("floats,ints", "floats,ints,fp8,hif8,f8e8m0,fp4", "longs"),
    stages={A2A3: limits.pad_stages},
    rules=(_has_pad, _no_smaller, _same_shape, *limits.PAD_RULES),
    notes=(
        Note(Basis.DOCS, "The pad values max and min are infinities in a float type that has them."),
        Note(Basis.SOURCE, "On a5 both are zero in a float of 8 or 4 bits."),
        Note(Basis.DOCS, "Rows past the valid ones of dst are padded too. A chip leaves those alone."),
        Note(
            Basis.DOCS,
            "Rows are padded from their last valid column on. If src has the pad value of dst, a2a3 starts at the next"
            " multiple of 32 bytes, which is enough only where TLOAD has padded src.",
        ),
        Note(Basis.CHOICE, "In mat memory a strict launch copies src too. A chip only pads dst."),
    ),
    example={"dst": {"pad": "min"}},
)
TFILLPAD_INPLACE = replace(
    TFILLPAD,
    name="TFILLPAD_INPLACE",
    summary="TFILLPAD where dst and src share their bytes.",
    rules=(*TFILLPAD.rules, _in_place),
)
TFILLPAD_EXPAND = replace(
    TFILLPAD,
    name="TFILLPAD_EXPAND",
    summary="TFILLPAD into a dst that may be larger than src.",
    rules=(_has_pad, _no_smaller, *limits.PAD_RULES),
)

FAMILY = (
    *(TTRANS, TCONCAT, TCONCAT_ROWS, TINTERLEAVE, TDEINTERLEAVE, TDEINTERLEAVE_ONE),
    *(TFILLPAD, TFILLPAD_INPLACE, TFILLPAD_EXPAND),
)
