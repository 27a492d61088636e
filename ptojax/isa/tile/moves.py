"""Moving rectangles between tiles, from one memory and layout to another."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from ptojax.errors import dims, listing
from ptojax.isa.effects import computed, usual_steps
from ptojax.isa.operands import TRANSPOSED, Scalar, TileRef
from ptojax.isa.record import Basis, Instruction, Note, Operands, Pipe, Rule, rule, types
from ptojax.isa.regions import Pair, Region, round_up
from ptojax.isa.roles import ANYWHERE, TMP, attribute, result, source
from ptojax.isa.rules import one_of, one_row
from ptojax.isa.sizes import COLS, ROWS, WHOLE_TILE, Size
from ptojax.isa.steps import Mode, Step, copy, spoil
from ptojax.isa.tile import fixpipe, reach
from ptojax.isa.tile.conv import overwritten_by_move
from ptojax.isa.tile.limits import regrouping
from ptojax.isa.tile.limits.moves import BETWEEN_TILES, OUT_OF_ACC, by_element, fills_a_table
from ptojax.isa.tile.limits.routes import FOR_THE_CUBE
from ptojax.isa.tile.views import rectangle, unchanged
from ptojax.numerics.bits import Value, rearrange
from ptojax.numerics.buffers import overwritten
from ptojax.numerics.convert import nearest
from ptojax.numerics.dtypes import DType, type_group
from ptojax.targets import A5, BLOCK_BYTES, CHIPS, CPU_SIM, FRACTAL_ROWS, LOCATIONS, Target, by_target

_ORIGIN = attribute("index_row", "integer", 0), attribute("index_col", "integer", 0)
_MOVING, _EXTRACTING = "a2a3/TMov.hpp a5/TMov.hpp", "common/arch/memory/textract_common.hpp a5/TExtract.hpp"
_PARTS = "a2a3/TExtract.hpp a2a3/TInsert.hpp a5/TExtract.hpp a5/TInsert.hpp"


def pipe_between(source: str, destination: str) -> Pipe:
    if source == "acc" or destination == "scaling":
        return Pipe.FIX
    return Pipe.MTE1 if source == "mat" else Pipe.MTE3 if destination == "mat" else Pipe.V


def _pipe(o: Operands, target: Target) -> Pipe:
    return pipe_between(o.src.memory.space, o.dst.memory.space)


def _routes(a2a3: str, also_on_a5: str) -> Rule:
    """From lists such as `mat>left,right vec>vec`."""

    def parse(text: str) -> set[tuple[str, str]]:
        return {(start, end) for start, ends in (route.split(">") for route in text.split()) for end in ends.split(",")}

    routes = by_target(a2a3=parse(a2a3), a5=parse(f"{a2a3} {also_on_a5}"), cpu_sim=parse(f"{a2a3} {also_on_a5}"))

    def broken(o: Operands, target: Target) -> str | None:
        start, end = o.src.memory.space, o.dst.memory.space
        if (start, end) in routes[target]:
            return None
        ends = sorted(other for first, other in routes[target] if first == start)
        allowed = f"only to {listing(ends)}" if ends else "nowhere"
        return f"src is in {start} memory, from which it moves {allowed}, not to {end}"

    def spelled(text: str) -> str:
        return "; ".join(route.replace(">", " to ").replace(",", ", ") for route in text.split())

    text = f"It moves {spelled(a2a3)}. Except on a2a3, also {spelled(also_on_a5)}."
    return Rule("route", "constraint", text, broken, source=f"{_MOVING} {_PARTS}")


@rule("cube-operand", facts=by_target(CHIPS, a2a3="floats,i8", a5=FOR_THE_CUBE), source=_EXTRACTING)
def _feeds_the_cube(o: Operands, names: str) -> str | None:
    """What goes to left or right is nz or zn, or a single row, and has a type that the cube takes."""
    if o.dst.memory.space not in ("left", "right"):
        return None
    if o.src.layout not in ("nz", "zn") and o.src.shape[0] != 1:
        return f"the layout of src must be nz or zn, not {o.src.layout}"
    return None if o.src.dtype in (able := type_group(names)) else f"src must be {listing(able)}, not {o.src.dtype}"


@rule("same-layout", facts=by_target(CHIPS, a2a3=(), a5=("vec",)), source=f"{_MOVING} {_PARTS}")
def _keeps_its_layout(o: Operands, cuts_into: tuple[str, ...]) -> str | None:
    """From vec memory, dst has the layout of src. But a5 turns row-major into fractal within vec memory."""
    cuts = o.src.layout == "row_major" and o.dst.block and o.dst.memory.space in cuts_into
    if o.src.memory.space != "vec" or o.dst.layout == o.src.layout or cuts:
        return None
    return f"dst is {o.dst.layout} but src is {o.src.layout}, and this move does not change the layout"


@rule("packed-rows", A5, severity="warning", source="a5/TMov.hpp a5/TExtract.hpp")
def _is_cut_without_gaps(o: Operands, target: Target) -> str | None:
    """Cut into nz fractals, a result is compact or has valid rows in its last fractal. a5 packs the valid ones."""
    if o.src.layout != "row_major":
        return None
    for name, tile in zip(o._fields, o, strict=True):
        if type(tile) is TileRef and tile.layout == "nz" and tile.memory.space == "vec":
            packed = round_up(tile.valid[0], FRACTAL_ROWS)
            if tile.shape[0] > packed + 1 and tile.stored(tile.valid)[1] > tile.block:
                return f"{name} has {tile.shape[0]} rows, but the chip fills it as if it had {packed}; make it compact"
    return None


def _overhang(o: Operands, outer_name: str, inner_name: str, origin: Pair) -> str | None:
    outer, inner = getattr(o, outer_name), getattr(o, inner_name)
    if all(0 <= first <= most - count for first, count, most in zip(origin, inner.valid, outer.shape, strict=True)):
        return None
    where = f"{dims(inner.valid)} from row {origin[0]}, col {origin[1]}"
    return f"{where} does not fit in {outer_name}, which is {dims(outer.shape)}"


_KEPT_WHOLE = by_target(a2a3=("blocks", "fractals"), a5=("fractals",), cpu_sim=())


def _origin_rules(outer_name: str, inner_name: str) -> tuple[Rule, Rule]:
    @rule("rectangle", kind="out-of-bounds", on_arrays=True, source=_PARTS)
    def is_inside(o: Operands, target: Target) -> str | None:
        """The valid region of the smaller tile, from the given row and column, fits the shape of the larger."""
        return _overhang(o, outer_name, inner_name, (o.index_row, o.index_col))

    @rule("origin", facts=_KEPT_WHOLE, kind="alignment", source=_PARTS)
    def is_aligned(o: Operands, kept_whole: tuple[str, ...]) -> str | None:
        """On a chip it starts a fractal's row, for the cube a whole fractal, and on a2a3 a block of 32 bytes.

        Within vec memory one element may lie anywhere, except where a5 inserts it among fractals.
        """
        outer: TileRef = getattr(o, outer_name)
        is_element = getattr(o, inner_name).valid == (1, 1) and o.src.memory.space == o.dst.memory.space
        if is_element and (outer_name == "src" or "blocks" in kept_whole):
            return None
        row, column = (o.index_col, o.index_row) if outer.layout in TRANSPOSED else (o.index_row, o.index_col)
        plain = BLOCK_BYTES // outer.dtype.size if "blocks" in kept_whole else 1
        block = outer.block if "fractals" in kept_whole else 0
        across = (block or plain) * (8 // min(outer.dtype.bits, 8))
        down = FRACTAL_ROWS if block and o.dst.memory.space in ("left", "right") else 1
        if not (row % down or column % across):
            return None
        steps = dims((across, down) if outer.layout in TRANSPOSED else (down, across))
        return (
            f"row {o.index_row}, col {o.index_col} does not start a block of {outer_name}, which has {steps} elements"
        )

    return is_inside, is_aligned


def moved(op: Instruction, o: Operands, mode: Mode, src: Region, dst: Region) -> Step:
    if src.dtype is dst.dtype and o.src.memory.space != "acc":
        is_repacked = src.dtype.bits == 4 and src.inner_axis != dst.inner_axis
        return computed(TMOV, TMOV.pack(o.dst, o.src), mode, [src], [dst]) if is_repacked else copy(src, dst)
    if o.src.memory.space != "acc":
        return computed(op, o, mode, [src], [dst])
    return computed(TMOV_ACC, TMOV_ACC.pack(o.dst, o.src, relu=o.relu), mode, [src, _words(o, src)], [dst])


def _words(o: Operands, src: Region) -> Any:
    """fp has a word for each column of the accumulator, so TEXTRACT skips as many as it skips columns."""
    if "fp" not in o._fields:
        return o.pre_quant
    first = src.origin[1]
    return o.fp.part(0, first, (1, src.box[1]), (1, max(min(src.valid[1], o.fp.shape[1] - first), 0)))


def _carried(op: Instruction, o: Operands, mode: Mode, src: Region, dst: Region) -> Iterator[Step]:
    count = _words(o, src).valid[1] if "fp" in o._fields else src.valid[1]
    if count:
        yield moved(op, o, mode, src, dst)
    if count < src.valid[1]:
        yield spoil(dst.columns(count, dst.valid[1]))


def _move_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    box, valid = reach.common(o.dst.shape, o.src.shape), reach.of_move(o, mode.target)
    return _carried(op, o, mode, o.src.region(box, valid), o.dst.region(box, valid))


def _extract_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    valid = reach.of_extract(o, mode.target)
    return _carried(op, o, mode, o.src.part(o.index_row, o.index_col, o.dst.shape, valid), o.dst.region(valid=valid))


def _insert_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    valid = reach.of_insert(o, mode.target)
    return _carried(op, o, mode, o.src.region(valid=valid), o.dst.part(o.index_row, o.index_col, o.src.shape, valid))


def _inserted(dst: Value, src: Value, *, index_row: int, index_col: int) -> Value:
    return rearrange(partial(overwritten, start=(index_row, index_col)), dst, src)


@rule("same-shape", facts=by_target(CHIPS, a2a3=LOCATIONS, a5=("mat",)), source=_MOVING)
def _same_shape(o: Operands, moves_whole_from: tuple[str, ...]) -> str | None:
    """From mat memory, and on a2a3 from any, dst has the shape of src, unless that is a ConvTile."""
    if o.dst.shape == o.src.shape or o.src.image or o.src.memory.space not in moves_whole_from:
        return None
    return f"dst is {dims(o.dst.shape)} but src is {dims(o.src.shape)}; for a part, use TEXTRACT"


_moving = partial(
    Instruction,
    pipe=_pipe,
    cost_class="transfer",
    recipe=("copy",),
    types=types("numbers", "all"),
    notes=(reach.COPYING,),
)
_OWN = Size("dst_rows", otherwise=ROWS.of), Size("dst_cols", otherwise=COLS.of)
_SCALES = "mat>scale_left,scale_right"
TMOV = _moving(
    name="TMOV",
    summary="dst = src, in another memory or layout. Between vec tiles of one layout, what is valid in both moves.",
    operands=(result("dst", _OWN, **ANYWHERE), source("src", **ANYWHERE)),
    applies=lambda o: o.src.memory.space != "acc" and o.dst.memory.space != "bias",
    meaning=unchanged,
    rules=(
        _routes("vec>vec mat>left,right,scaling", f"vec>mat {_SCALES}"),
        _same_shape,
        _feeds_the_cube,
        _keeps_its_layout,
        _is_cut_without_gaps,
        *BETWEEN_TILES["TMOV"],
    ),
    sets=overwritten_by_move,
    effects=_move_steps,
)
TEXTRACT = _moving(
    name="TEXTRACT",
    summary="dst = the rectangle of src that starts at the given row and column.",
    operands=(result("dst", **ANYWHERE), source("src", WHOLE_TILE, **ANYWHERE), *_ORIGIN),
    applies=lambda o: o.src.memory.space != "acc",
    meaning=rectangle,
    rules=(
        _routes("vec>vec mat>left,right", f"vec>mat {_SCALES}"),
        *_origin_rules("src", "dst"),
        _feeds_the_cube,
        _keeps_its_layout,
        *BETWEEN_TILES["TEXTRACT"],
    ),
    stages=dict.fromkeys(CHIPS, by_element("TEXTRACT", "row_major", "nz")),
    sets=overwritten_by_move,
    effects=_extract_steps,
    example={"index_row": 2, "index_col": 32, "rows": 13, "cols": 30},
)
TINSERT = _moving(
    name="TINSERT",
    summary="The rectangle of dst that starts at the given row and column = src.",
    operands=(result("dst", WHOLE_TILE, role="inout", **ANYWHERE), source("src", **ANYWHERE), *_ORIGIN),
    applies=lambda o: o.src.memory.space != "acc",
    meaning=_inserted,
    rules=(_routes("vec>vec", "vec>mat"), *_origin_rules("dst", "src"), _keeps_its_layout, *BETWEEN_TILES["TINSERT"]),
    stages=by_target(CHIPS, a2a3=by_element("TINSERT", "row_major", "nz"), a5=by_element("TINSERT", "row_major")),
    effects=_insert_steps,
    example={"index_row": 2, "index_col": 32, "rows": 13, "cols": 30},
)


def _corners(o: Operands) -> dict[str, Pair]:
    return {"dst0": (o.index_row0, o.index_col0), "dst1": (o.index_row1, o.index_col1)}


@rule("rectangle", kind="out-of-bounds", on_arrays=True, source="a2a3/TExtract.hpp a5/TExtract.hpp")
def _both_inside(o: Operands, target: Target) -> str | None:
    """The valid region of each result, from its row and column, fits the shape of src."""
    return next(filter(None, (_overhang(o, "src", name, corner) for name, corner in _corners(o).items())), None)


@rule("origin", A5, CPU_SIM, kind="alignment", source="a5/TExtract.hpp")
def _both_start_a_byte(o: Operands, target: Target) -> str | None:
    """A rectangle of 4-bit elements starts at an even column."""
    odd = [column for _, column in _corners(o).values() if column % 2 and o.src.dtype.bits == 4]
    return f"col {odd[0]} is in the middle of a byte of src" if odd else None


def _two_rectangles(src: Value, *, corners: tuple[Pair, Pair], shape: Pair) -> tuple[Value, ...]:
    return tuple(rectangle(src, index_row=row, index_col=column, shape=shape) for row, column in corners)


def _extract_two_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    for dst, corner in zip((o.dst0, o.dst1), _corners(o).values(), strict=True):
        yield copy(o.src.part(*corner, dst.shape, dst.valid), dst.region())


TEXTRACT_TWO = Instruction(
    name="TEXTRACT",
    summary="dst0 and dst1 = two rectangles of src, each from a row and column of its own, cut into fractals.",
    operands=(
        result("dst0", layouts=("nz",)),
        result("dst1", _OWN, layouts=("nz",)),
        source("src", WHOLE_TILE),
        *(attribute(f"index_{axis}{number}", "integer", 0) for number in "01" for axis in ("row", "col")),
    ),
    recipe=("copy",),
    meaning=_two_rectangles,
    statics=lambda o, _: {"corners": tuple(_corners(o).values())},
    types=types("floats,i8,i32", "floats,i8,i32,fp8,hif8,f8e8m0,fp4"),
    rules=(_both_inside, _both_start_a_byte, _is_cut_without_gaps, *regrouping.TWO_RULES),
    stages=regrouping.TWO_STAGES,
    borrows=regrouping.TWO_BORROWS,
    effects=_extract_two_steps,
    example={"rows": 13, "cols": 30, "index_row1": 2, "index_col1": 18},
)


def _widened(src: Value, *, dtype: DType, flush: bool) -> Value:
    return nearest(src, dtype, flush)


TMOV_BIAS = replace(
    TMOV,
    summary="The same into bias memory, where 16-bit floats become f32.",
    operands=(result("dst", _OWN, spaces=("bias",)), source("src", type="S", spaces=("mat",), layouts=())),
    applies=lambda o: o.dst.memory.space == "bias",
    meaning=_widened,
    types=types("f16,f32:f32 i32:i32", "floats:f32 i32:i32"),
    rules=(_same_shape, one_row("src"), fills_a_table),
    sets=None,
    notes=(),
    example={"rows": 1, "src": {"layout": "row_major"}},
)


def _regrouped(src: Value, *, grp_axis: int) -> Value:
    return src if grp_axis else rearrange(jnp.transpose, src)


def _turned(size: Size, other: Size) -> Size:
    return ~Size(
        f"{size} if grp_axis is 1, else {other}", lambda known: (size if known["grp_axis"] else other).of(known)
    )


def _scale_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    yield from usual_steps(op, o, mode)
    rows, columns = o.dst.valid
    if o.grp_axis and (spare := min(round_up(rows, FRACTAL_ROWS), o.dst.shape[0]) - rows):
        zero = Scalar(o.dst.dtype, np.zeros((), np.uint8).view(o.dst.dtype.numpy))
        yield copy(zero, o.dst.part(rows, 0, (FRACTAL_ROWS, o.dst.shape[1]), (spare, columns)))


TMOV_SCALES = Instruction(
    name="TMOV",
    summary="dst = the exponents that TQUANT made along grp_axis, in the layout in which the cube takes scales.",
    operands=(
        result("dst", layouts=("zz",)),
        source("src", (_turned(ROWS, COLS), _turned(COLS, ROWS)), is_dense=lambda o: o.src.shape[0] == 1),
        TMP,
        attribute("grp_axis", "integer", 1),
    ),
    recipe=("copy",),
    meaning=_regrouped,
    types=types(a5="u8,hif8,f8e8m0"),
    rules=(one_of("grp_axis", 0, 1), *regrouping.SCALES_RULES),
    may_overlap=lambda *_: True,  # its own rule knows which bytes of src the chip takes
    effects=_scale_steps,
    notes=(Note(Basis.TEST, "Along axis 1, zero bytes fill the last fractal of dst up to 16 rows."),),
    example={"rows": 16, "cols": 32},
)


def _extract_drained(
    src: Any, word: Any, *, index_row: int, index_col: int, shape: Any, dtype: DType, relu: bool, flush: bool
) -> Value:
    part: Any = rectangle(src, index_row=index_row, index_col=index_col, shape=shape)
    return fixpipe.drain(part, word, dtype=dtype, relu=relu, flush=flush)


def _insert_drained(
    dst: Value, src: Any, word: Any, *, index_row: int, index_col: int, dtype: DType, relu: bool, flush: bool
) -> Value:
    drained = fixpipe.drain(src, word, dtype=dtype, relu=relu, flush=flush)
    return _inserted(dst, drained, index_row=index_row, index_col=index_col)


def _out_of_acc(plain: Instruction, meaning: Any, *rules: Rule, **example: Any) -> tuple[Instruction, Instruction]:
    return fixpipe.draining_forms(
        plain,
        ("The same from", f"{plain} from"),
        meaning=meaning,
        rules=(_routes("acc>mat", "acc>vec"), *rules, *OUT_OF_ACC[plain.name]),
        stages={},
        sets=None,
        notes=(reach.DRAINING,),
        example={"dst": {"loc": "mat"}, **example},
    )


@rule("fp-columns", kind="out-of-bounds", severity="warning", source=_EXTRACTING)
def _has_its_words(o: Operands, target: Target) -> str | None:
    """fp reaches the last column of src that is taken. Columns that have no word are poison."""
    if (end := o.index_col + o.dst.valid[1]) <= o.fp.shape[1]:
        return None
    return f"fp has {o.fp.shape[1]} words, but those from {o.index_col} up to {end} are used"


_SKIPPED_WORDS = Note(
    Basis.TEST, "In a kernel, the words that are used start at index_col. The pure function takes just those words."
)
TMOV_ACC, TMOV_FP = _out_of_acc(TMOV, fixpipe.drain)
TEXTRACT_ACC, TEXTRACT_FP = _out_of_acc(TEXTRACT, _extract_drained, *_origin_rules("src", "dst"), index_col=32, cols=30)
TEXTRACT_FP = replace(
    TEXTRACT_FP,
    rules=(*TEXTRACT_FP.rules, _has_its_words),
    notes=(*TEXTRACT_FP.notes, _SKIPPED_WORDS),
    example={**TEXTRACT_FP.example, "index_col": 0},
)
TINSERT_ACC, TINSERT_FP = _out_of_acc(TINSERT, _insert_drained, *_origin_rules("dst", "src"), index_col=32, cols=30)

FAMILY = (
    *(TMOV, TMOV_ACC, TMOV_BIAS, TMOV_SCALES, TMOV_FP),
    *(TEXTRACT, TEXTRACT_ACC, TEXTRACT_TWO, TEXTRACT_FP, TINSERT, TINSERT_ACC, TINSERT_FP),
)
