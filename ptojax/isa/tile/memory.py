"""Giving tiles addresses, and moving data between them and global memory."""

from collections.abc import Iterator
from math import prod

import numpy as np

from ptojax.errors import dims
from ptojax.isa.operands import Region, TileRef, Window
from ptojax.isa.record import Instruction, Operand, Operands, Pipe, Rule
from ptojax.isa.rules import located
from ptojax.isa.steps import copy
from ptojax.numerics.bits import Value
from ptojax.numerics.dtypes import ALL
from ptojax.targets import A2A3, A5, BLOCK_BYTES, CHIPS, CPU_SIM, TARGETS, Target

_MAX_A2A3_ROWS = 4095


def _misaligned(name: str, tile: TileRef, target: Target) -> str | None:
    step = BLOCK_BYTES if target in CHIPS else tile.dtype.size
    return f"{name} would start at byte {tile.start}, which is not a multiple of {step}" if tile.start % step else None


TASSIGN = Instruction(
    name="TASSIGN",
    summary="Place a tile at a byte address of its location. Tiles at one address share their bytes.",
    operands=(Operand("tile", "out"), Operand("address", "attribute", "integer")),
    pipe=Pipe.S,
    cost_class="none",
    rules=(Rule("address", "alignment", TARGETS, lambda o, on: _misaligned("tile", o.tile, on), "tassign_check.hpp"),),
)


def _origin_outside(o: Operands, target: Target) -> str | None:
    if 0 <= o.row < o.src.shape[0] and 0 <= o.col < o.src.shape[1]:
        return None
    return f"row {o.row}, col {o.col} is outside src, which is {dims(o.src.shape)}"


def _other_pitch(o: Operands, target: Target) -> str | None:
    if o.dst.pitch == o.src.pitch or o.dst.stored(o.dst.valid)[0] <= 1:
        return None
    return (
        f"dst steps {o.dst.pitch} bytes a row and src {o.src.pitch}, so dst is no rectangle of src;"
        " give dst the shape of src and a smaller valid region"
    )


TSUBVIEW = Instruction(
    name="TSUBVIEW",
    summary="Point dst at element (row, col) of src. Nothing moves, and dst keeps its own shape and valid region.",
    operands=(
        Operand("dst", "out"),
        Operand("src", "in"),
        Operand("row", "attribute", "integer"),
        Operand("col", "attribute", "integer"),
    ),
    pipe=Pipe.S,
    cost_class="none",
    rules=(
        Rule("origin", "out-of-bounds", TARGETS, _origin_outside, "our choice"),
        Rule("address", "alignment", TARGETS, lambda o, on: _misaligned("dst", o.dst, on), "tassign_check.hpp"),
        Rule("pitch", "constraint", TARGETS, _other_pitch, "TSubView.hpp", severity="warning"),
    ),
)


def _as_stored(window: Window, tile: TileRef) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The window's shape and strides, with two axes or more, in the order in which `tile` is stored."""
    shape, strides = window.shape or (1,), window.strides or (window.dtype.size,)
    if len(shape) == 1:
        shape, strides = (1, *shape), (max(window.memory.size, window.dtype.size), *strides)
        if tile.layout == "col_major" and tile.valid[1] == 1:
            return shape, strides
    if tile.layout == "col_major":
        return (*shape[:-2], shape[-1], shape[-2]), (*strides[:-2], strides[-1], strides[-2])
    return shape, strides


def _transfers(window: Window, tile: TileRef) -> Iterator[tuple[Region, Region]]:
    """Matching regions of the window and the tile: one pair for each run of evenly spaced rows."""
    (*outer, rows, columns), (*outer_strides, pitch, _) = _as_stored(window, tile)
    while outer and (outer[-1] == 1 or rows == 1 or outer_strides[-1] == rows * pitch):
        count, stride = outer.pop(), outer_strides.pop()
        rows, pitch = rows * count, stride if rows == 1 and count != 1 else pitch
    pitch = max(pitch, columns * window.dtype.size, window.dtype.size)  # a lone row may come with any stride
    inside = tile.region((rows, columns), (rows, columns)) if outer else tile.region()
    for run, index in enumerate(np.ndindex(*outer)):
        start = window.start + sum(i * stride for i, stride in zip(index, outer_strides, strict=True))
        outside = Region(window.memory, start, window.dtype, pitch, inside.box, inside.valid)
        yield outside, inside._replace(start=inside.start + run * rows * inside.pitch)


def _transfer_rules(tile_name: str, window_name: str, source: str) -> tuple[Rule, ...]:
    def shapes_differ(o: Operands, target: Target) -> str | None:
        tile, window = getattr(o, tile_name), getattr(o, window_name)
        *rows, columns = _as_stored(window, tile)[0]
        if (prod(rows), columns) == tile.stored(tile.valid):
            return None
        return f"{window_name} is {dims(window.shape)} but the valid shape of {tile_name} is {dims(tile.valid)}"

    def has_gaps(o: Operands, target: Target) -> str | None:
        tile, window = getattr(o, tile_name), getattr(o, window_name)
        shape, strides = _as_stored(window, tile)
        lines = "rows" if tile.layout == "row_major" else "columns"
        if shape[-1] <= 1 or strides[-1] == window.dtype.size:
            rows_overlap = shape[-2] > 1 and strides[-2] < shape[-1] * window.dtype.size
            return f"the {lines} of {window_name} overlap, which is not supported" if rows_overlap else None
        return f"{tile_name} is {tile.layout}, so the {lines} of {window_name} must be contiguous"

    def bad_count(o: Operands, target: Target) -> str | None:
        tile = getattr(o, tile_name)
        if not all(tile.valid):
            return f"the valid shape of {tile_name} is {dims(tile.valid)}; it must not be empty"
        if (rows := tile.stored(tile.valid)[0]) > _MAX_A2A3_ROWS:
            return f"{tile_name} has {rows} valid rows; one transfer moves at most {_MAX_A2A3_ROWS}"
        return None

    return (
        Rule("valid-shape", "constraint", TARGETS, shapes_differ, "our choice"),
        Rule("layout", "constraint", TARGETS, has_gaps, source),
        Rule("row-count", "constraint", (A2A3,), bad_count, f"a2a3/{source}"),
    )


def _unchanged(src: Value, *, flush: bool) -> Value:
    return src


TLOAD = Instruction(
    name="TLOAD",
    summary="Copy a window of a global tensor into the valid region of dst.",
    operands=(Operand("dst", "out"), Operand("src", "in", "window")),
    pipe=Pipe.MTE2,
    cost_class="transfer",
    meaning=_unchanged,
    types=dict.fromkeys(TARGETS, ALL),
    rules=(located("dst", spaces=("vec", "mat"), source="TLoad.hpp"), *_transfer_rules("dst", "src", "TLoad.hpp")),
    effects=lambda op, o, mode: (copy(window, tile) for window, tile in _transfers(o.src, o.dst)),
)

TSTORE = Instruction(
    name="TSTORE",
    summary="Copy the valid region of src into a window of a global tensor.",
    operands=(Operand("dst", "out", "window"), Operand("src", "in")),
    pipe=Pipe.MTE3,
    cost_class="transfer",
    meaning=_unchanged,
    types=dict.fromkeys(TARGETS, ALL),
    rules=(
        located("src", spaces=("vec", "mat"), targets=(A2A3, CPU_SIM), source="a2a3/TStore.hpp"),
        located("src", spaces=("vec",), targets=(A5,), source="a5/TStore.hpp"),
        *_transfer_rules("src", "dst", "TStore.hpp"),
    ),
    effects=lambda op, o, mode: (copy(tile, window) for window, tile in _transfers(o.dst, o.src)),
)

GET_VALUE = Instruction(
    name="get_value",
    summary="Read one element into the kernel's own code.",
    operands=(Operand("src", "in", "window"),),
    pipe=Pipe.S,
    cost_class="scalar",
)

FAMILY = (TASSIGN, TSUBVIEW, TLOAD, TSTORE)
