"""The cube's raw loads and products, which are given pointers and counts in place of tiles."""

from typing import NamedTuple

from ptojax.builder.bursts import Side, common_type, fill_bursts, place_of, runs, shifted
from ptojax.builder.control import Control
from ptojax.builder.core import CoreBuilder
from ptojax.builder.tiles import usual_block
from ptojax.errors import PtoError
from ptojax.isa.operands import Layout, TileRef, Window
from ptojax.isa.regions import Memory, Pair, ceil_div, round_up
from ptojax.isa.tile.fractals import CUT, FEED, MULTIPLY, MULTIPLY_SCALED
from ptojax.isa.tile.reach import FRACTAL_BYTES, whole_fractals
from ptojax.isa.tile.views import SCALE_ADDRESS_SHIFT
from ptojax.numerics.dtypes import BF16, F8E4M3, F8E8M0, F16, F32, HIF8, I32, U8, DType
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, MX_GROUP

_FEW_CHANNELS = 4
_TABLE_UNIT = 64
"""The bytes in which a copy to scaling memory counts."""


class Cutting(NamedTuple):
    """Where a load puts the blocks of its matrices. The steps count blocks."""

    matrices: int
    row_step: int
    block_step: int
    matrix_step: int


class Walk(NamedTuple):
    """A rectangle in a grid of fractals. The strides lead from one line of them to the next."""

    start: Pair
    steps: Pair
    src_stride: int
    dst_stride: int


def tile_at(pointer: Window, shape: Pair, layout: Layout, valid: Pair, block: int | None = None) -> TileRef:
    """It owns only its valid region."""
    memory, start, dtype = pointer[:3]
    block = block or usual_block(memory.space, layout, dtype)
    tile = TileRef("fractals" if block else "rows", memory, start, dtype, shape, layout, valid, block)
    return tile._replace(parent_end=tile.region().end)


def row_at(pointer: Window, count: int, dtype: DType) -> TileRef:
    return tile_at(pointer._replace(dtype=dtype), (1, max(count, 1)), "row_major", (1, count))


def cut_matrices(
    builder: CoreBuilder,
    dst: Window,
    src: Window,
    sizes: Pair,
    pitches: Pair,
    cutting: Cutting,
    *,
    is_by_columns: bool,
    has_few_channels: bool,
) -> None:
    """`pitches` are the bytes from line to line of the source, and from matrix to matrix."""
    dtype = src.dtype if src.dtype.size > 1 else U8
    if any(pitch % dtype.size for pitch in pitches):
        raise PtoError(f"the source's strides, {pitches[0]} and {pitches[1]} bytes, are not whole elements of {dtype}")
    if has_few_channels and sizes[1] > _FEW_CHANNELS:
        raise PtoError(f"with small blocks a row has at most {_FEW_CHANNELS} elements, not {sizes[1]}")
    strides = (dtype.size, pitches[0]) if is_by_columns else (pitches[0], dtype.size)
    for number in range(cutting.matrices if all(sizes) else 0):
        matrix = Window(src.memory, src.start + number * pitches[1], dtype, sizes, strides)
        to = shifted(dst, number * cutting.matrix_step * BLOCK_BYTES)._replace(dtype=dtype)
        if not has_few_channels:
            _cut(builder, to, matrix, cutting)
            continue
        tile = tile_at(to, (sizes[0], _FEW_CHANNELS), "row_major", sizes)
        builder.issue(CUT, CUT.pack(tile._replace(pad="zero"), matrix))
        fill_bursts(builder, Side(to, 0).moved(tile.size), 1, -tile.size % BLOCK_BYTES, bytes(dtype.size))


def _cut(builder: CoreBuilder, dst: Window, src: Window, cutting: Cutting) -> None:
    (rows, columns), block = src.valid, BLOCK_BYTES // src.dtype.size
    if (rows == 1 or cutting.row_step == 1) and (columns <= block or cutting.block_step >= rows):
        shape = max(cutting.block_step, rows), round_up(columns, block)
        builder.issue(CUT, CUT.pack(tile_at(dst, shape, "nz", src.valid), src))
        return
    if not cutting.row_step and rows > 1:
        raise PtoError("the stride from row to row of the destination is 0, so they would all lie on the first")
    for number, first in enumerate(range(0, columns, block)):
        part = shifted(src, first * src.strides[1])._replace(shape=(rows, min(block, columns - first)))
        to = shifted(dst, number * cutting.block_step * BLOCK_BYTES)
        tile = tile_at(to, (rows, max(cutting.row_step, 1) * block), "row_major", part.valid)
        builder.issue(CUT, CUT.pack(tile._replace(pad="zero"), part))


def load_factor(builder: CoreBuilder, dst: Window, src: Window, walk: Walk, transposes: bool) -> None:
    """Into left or right memory. A line is a column of fractals, and a fractal has 16 rows of one block each."""
    dtype, (down, across) = src.dtype, walk.steps
    if dst.dtype.bits != dtype.bits:
        raise PtoError(f"the source has {dtype} and the destination {dst.dtype}; they must be equally wide")
    block = 8 * BLOCK_BYTES // dtype.bits
    rows, columns = down * FRACTAL_ROWS, across * block
    if transposes and (rows % block or columns % FRACTAL_ROWS):
        raise PtoError(f"{dtype} is transposed in squares of {max(block, FRACTAL_ROWS)}, unlike {rows}x{columns}")
    first = shifted(src, (walk.start[1] * walk.src_stride + walk.start[0]) * FRACTAL_BYTES)
    turns = dst.memory.space == "right"
    origin = _lines(first, (rows, columns), walk.src_stride, turns != transposes)
    to = _lines(dst._replace(dtype=dtype), (columns, rows) if transposes else (rows, columns), walk.dst_stride, turns)
    builder.issue(FEED, FEED.pack(to, origin))


def _lines(pointer: Window, stored: Pair, stride: int, is_turned: bool) -> TileRef:
    rows = stride * FRACTAL_ROWS
    if rows < stored[0] and stored[1] * pointer.dtype.bits > 8 * BLOCK_BYTES:
        fault = f"the stride in {pointer.memory.space} memory is {stride} fractals"
        raise PtoError(f"{fault}, but a line has {stored[0] // FRACTAL_ROWS}; lines that overlap are not supported")
    shape = max(rows, stored[0]), stored[1]
    return tile_at(pointer, shape[::-1], "zn", stored[::-1]) if is_turned else tile_at(pointer, shape, "nz", stored)


def scales_at(pointer: Window, address: int) -> Window:
    """In the memory beside that of a factor."""
    if pointer.memory.is_private:
        raise PtoError("scales are found by the address of their factor, so that must be placed")
    return Window(Memory(f"scale_{pointer.memory.space}", pointer.memory.core), address, F8E8M0, (), ())


def scales_of(factor: Window) -> Window:
    return scales_at(factor, factor.start >> SCALE_ADDRESS_SHIFT)


def load_scales(builder: CoreBuilder, dst: Window, src: Window, walk: Walk) -> None:
    """A line is a row of fractals, and a fractal is one block: two scales for each of 16 rows."""
    first = shifted(src, (walk.start[0] * walk.src_stride + walk.start[1]) * BLOCK_BYTES)
    sides = Side(dst, walk.dst_stride * BLOCK_BYTES), Side(first, walk.src_stride * BLOCK_BYTES)
    _feed(builder, *sides, walk.steps[0], walk.steps[1] * BLOCK_BYTES, U8)


def load_table(builder: CoreBuilder, dst: Window, src: Window, count: int, units: int, gaps: Pair) -> None:
    """Into scaling memory. The source's gap comes first."""
    origin, to = (Side(pointer, (units + gap) * _TABLE_UNIT) for pointer, gap in zip((src, dst), gaps, strict=True))
    _feed(builder, to, origin, count, units * _TABLE_UNIT, common_type(_TABLE_UNIT, to, origin))


def _feed(builder: CoreBuilder, dst: Side, src: Side, count: int, length: int, dtype: DType) -> None:
    for shape, (to, origin) in runs(count, length, dst, src):
        builder.issue(FEED, FEED.pack(place_of(to, dtype, shape), place_of(origin, dtype, shape)))


def load_bias(builder: CoreBuilder, dst: Window, src: Window, count: int, blocks: int, gaps: Pair) -> None:
    """A burst has so many `blocks` of the source, and twice as many once 16-bit floats are widened."""
    if (src.dtype, dst.dtype) not in ((F32, F32), (I32, I32), (F16, F32), (BF16, F32)):
        raise PtoError(f"a bias cannot go from {src.dtype} to {dst.dtype}; floats become f32, and i32 stays i32")
    if elements := count and blocks * BLOCK_BYTES // src.dtype.size:
        origin, to = (
            tile_at(
                pointer, (count, elements + gap * BLOCK_BYTES // pointer.dtype.size), "row_major", (count, elements)
            )
            for pointer, gap in zip((src, dst), gaps, strict=True)
        )
        builder.issue(FEED, FEED.pack(to, origin))


class Product(NamedTuple):
    m: int
    n: int
    k: int
    accumulates: bool
    bias: Window | None
    is_scaled: bool
    allows_gemv: bool
    """A left factor of one row then lies in memory without gaps."""
    is_in_phase: bool


def multiply(builder: CoreBuilder, dst: Window, a: Window, b: Window, product: Product, control: Control) -> None:
    m, n, k = product[:3]
    if product.is_scaled and k % (2 * MX_GROUP):
        raise PtoError(f"k must be a multiple of {2 * MX_GROUP} in a product with scales, not {k}")
    byte = HIF8 if control.field("hif8") else F8E4M3
    a, b = (x._replace(dtype=byte) if x.dtype in (HIF8, F8E4M3) else x for x in (a, b))
    is_row = m == 1 and product.allows_gemv
    given = packed_operands(dst, a, b, sizes=(m, n, k), is_row=is_row, is_scaled=product.is_scaled)
    if product.bias:
        given["bias"] = row_at(product.bias, n, product.bias.dtype)
    elif product.accumulates:
        given["acc"] = given["dst"]
    op, tf32 = MULTIPLY_SCALED if product.is_scaled else MULTIPLY, control.tf32 if a.dtype is F32 else None
    operands = op.pack(**given, tf32=tf32, saturates=not control.field("overflows"))
    builder.issue(op, operands, is_in_phase=product.is_in_phase)


def packed_operands(
    dst: Window, a: Window, b: Window, *, sizes: tuple[int, int, int], is_row: bool, is_scaled: bool
) -> dict[str, TileRef]:
    """Where the cube finds the operands of a product, by their names. The sizes are m, n and k."""
    m, n, k = sizes
    tiles = {
        "dst": packed(dst, "nz", (m, n)),
        "a": row_at(a, k, a.dtype) if is_row else packed(a, "nz", (m, k)),
        "b": packed(b, "zn", (k, n)),
    }
    if is_scaled:
        groups = ceil_div(k, MX_GROUP)
        tiles["a_scale"] = row_at(scales_of(a), groups, F8E8M0) if is_row else packed(scales_of(a), "zz", (m, groups))
        tiles["b_scale"] = packed(scales_of(b), "nn", (groups, n))
    return tiles


def packed(pointer: Window, layout: Layout, sizes: Pair) -> TileRef:
    """The cube knows no shapes, and takes as few whole fractals as hold `sizes`."""
    return tile_at(pointer, whole_fractals(tile_at(pointer, (1, 1), layout, (1, 1)), sizes), layout, sizes)
