"""The raw ways out of an accumulator, which are given pointers and strides in place of tiles."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ptojax.builder.bursts import on_vector_core, shifted
from ptojax.builder.calls import as_scalar
from ptojax.builder.control import Control
from ptojax.builder.core import CoreBuilder
from ptojax.builder.fractals import row_at, tile_at
from ptojax.builder.moves import MoveMode, evened
from ptojax.errors import PtoError
from ptojax.isa.operands import Layout, TileRef, Window
from ptojax.isa.regions import GLOBAL, Pair, ceil_div, round_up
from ptojax.isa.tile.drains import DRAIN_ON_CHIP, DRAIN_TO_GM, Overflow, Rectifier, Scaling
from ptojax.numerics.dtypes import F32, U64
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS

_ROW_BYTES = 64
"""Of a fractal in an accumulator. Strides there count these."""


class Course(NamedTuple):
    """Which elements go where. Strides in the destination count its elements."""

    sizes: Pair
    src_stride: int
    dst_stride: int
    layout: Layout = "row_major"
    splits_blocks: bool = False
    """Fractals of 32-bit elements become 8 wide."""
    row_step: int = 1
    repeats: tuple[int, int, int] = (1, 0, 0)
    """A count, the source's stride and the destination's."""
    mode: MoveMode = MoveMode.VEC0
    is_in_phase: bool = False


class Finish(NamedTuple):
    """What is done to the elements. A scale or a slope is a number, or points to one for each column."""

    scaling: Scaling = Scaling.NONE
    scale: Any = 1.0
    high_half: int = 0
    """Of the quantisation word that the scale is the low half of."""
    rectifier: Rectifier = Rectifier.NONE
    slope: Any = 0.0
    limit: Any = None


def drain(builder: CoreBuilder, dst: Window, src: Window, course: Course, finish: Finish, control: Control) -> None:
    if not all(course.sizes):
        return
    op, options = DRAIN_ON_CHIP, _options(finish, course.sizes[1], control)
    if dst.memory.space == GLOBAL:
        op = DRAIN_TO_GM
        if control.atomic:
            options["atomic"], dtype = control.atomic
            if dtype is not dst.dtype:
                raise PtoError(f"the atomic type is {dtype}, but the result is {dst.dtype}")
    if course.mode in (MoveMode.SPLIT_M, MoveMode.SPLIT_N):
        _check_split(course, finish, src, dst)
    parts = (
        op.pack(_destination(to, part), _source(origin, part), **options, row_step=course.row_step)
        for to, origin, part in _parts(builder, dst, src, course)
    )
    builder.issue_as_one(op, parts, course.is_in_phase)


def _options(finish: Finish, columns: int, control: Control) -> dict[str, Any]:
    overflow = Overflow.KEEP_NAN if control.field("keeps_nan") else Overflow.SATURATE
    options: dict[str, Any] = {
        "scaling": finish.scaling,
        "high_half": finish.high_half,
        "rectifier": finish.rectifier,
        "clips": finish.limit is not None,
        "limit": as_scalar("the clip", 0.0 if finish.limit is None else finish.limit, F32),
        "overflow": Overflow.ALLOW if control.field("overflows") else overflow,
    }
    for name, table, dtype in (("scale", "fp", U64), ("slope", "slopes", F32)):
        if isinstance(given := getattr(finish, name), Window):
            options[table], given = row_at(given, columns, dtype), 0.0
        options[name] = as_scalar(f"the {name}", given, F32)
    return options


def _check_split(course: Course, finish: Finish, src: Window, dst: Window) -> None:
    is_plain = finish.scaling is Scaling.NONE and finish.rectifier is Rectifier.NONE and src.dtype is dst.dtype
    if not is_plain or finish.limit is not None or course.layout == "col_major":
        raise PtoError("a result that is split between the vector cores is not converted, rectified or transposed")
    if evened(course.sizes, course.mode) != course.sizes:
        wanted = "m must be even" if course.mode is MoveMode.SPLIT_M else "n must be a multiple of 32"
        raise PtoError("to be split between the vector cores, {}, unlike {}x{}".format(wanted, *course.sizes))


def _parts(builder: CoreBuilder, dst: Window, src: Window, course: Course) -> Iterator[tuple[Window, Window, Course]]:
    (rows, columns), (count, src_stride, dst_stride) = course.sizes, course.repeats
    skipped = {int(course.mode is MoveMode.VEC1): 0}
    if course.mode is MoveMode.SPLIT_M:
        course, skipped = course._replace(sizes=(rows // 2, columns)), {0: 0, 1: rows // 2}
    elif course.mode is MoveMode.SPLIT_N:
        skipped = {0: 0, 1: columns // 2 // FRACTAL_ROWS * course.src_stride}
        course = course._replace(sizes=(rows, columns // 2))
    for trip in range(count):
        for sub_block, skip in skipped.items():
            if to := on_vector_core(builder, dst, sub_block):
                origin = shifted(src, (trip * src_stride + skip) * _ROW_BYTES)
                yield shifted(to, _bytes(trip * dst_stride, dst)), origin, course


def _bytes(elements: int, pointer: Window) -> int:
    if elements * pointer.dtype.bits % 8:
        raise PtoError(f"a stride of {elements} elements of {pointer.dtype} is not whole bytes")
    return elements * pointer.dtype.bits // 8


def _source(src: Window, course: Course) -> TileRef:
    rows, columns = (course.sizes[0] - 1) * course.row_step + 1, course.sizes[1]
    shape = _spaced("src_stride", course.src_stride, rows, columns > FRACTAL_ROWS), round_up(columns, FRACTAL_ROWS)
    return tile_at(src, shape, "nz", (rows, columns))


def _spaced(name: str, stride: int, length: int, is_repeated: bool) -> int:
    if is_repeated and stride < length:
        raise PtoError(f"{name} is {stride}, but what it steps over takes {length}")
    return max(stride, length)


def _destination(dst: Window, course: Course) -> TileRef | Window:
    (rows, columns), size, block = course.sizes, dst.dtype.size, None
    if course.layout == "col_major":
        if dst.dtype.bits == 4:
            raise PtoError("transposing a result of 4-bit elements is not supported")
        shape = _spaced("dst_stride", course.dst_stride, rows, columns > 1), columns
        axes = [(rows, size), (columns, shape[0] * size)]
    elif course.layout == "row_major":
        shape = rows, _spaced("dst_stride", course.dst_stride, columns, rows > 1)
        axes = [(rows, _bytes(shape[1], dst)), (_bytes(columns, dst) // size, size)]
    else:
        width = 8 * BLOCK_BYTES // dst.dtype.bits
        width = width if course.splits_blocks else max(width, FRACTAL_ROWS)
        stride = _spaced("dst_stride", course.dst_stride, rows * width, columns > width)
        if stride % width and columns > width:
            raise PtoError(f"dst_stride must be whole rows of a fractal, which have {width} elements, not {stride}")
        shape, block = (stride // width, round_up(columns, width)), _bytes(width, dst) // size
        axes = [(ceil_div(columns, width), _bytes(stride, dst)), (rows, block * size), (block, size)]
    if dst.memory.space != GLOBAL:
        return tile_at(dst, shape, course.layout, course.sizes, block)
    return Window(*dst[:3], tuple(count for count, _ in axes), tuple(stride for _, stride in axes))
