"""Intrinsics that point a tile at other bytes."""

from ptojax.builder import calls
from ptojax.builder.tiles import TileHandle
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.operands import remember
from ptojax.isa.tile import FORMS


@handles(*(name for name, forms in FORMS.items() if forms[0].binds and name != "TASSIGN"))
def _point(core: Core, call: Call) -> int:
    dst, *rest = call.operands
    match call.name, rest:
        case "TSUBVIEW", [TileHandle() as src, int(row), int(column)] if row >= 0 and column >= 0:
            rest = [*_by_strides(core, src, row, column)]
    tile = dst.view()  # a handle stands for a message's text, so it must not change
    calls.call(core.builder, call.name, [tile, *rest])
    return remember(core, tile)


def _by_strides(core: Core, src: TileHandle, row: int, column: int) -> tuple[TileHandle, int, int]:
    """The library multiplies the origin by RowStride and ColStride, which ignore fractals and 4-bit elements."""
    ref, (rows, columns) = src.ref, src.shape
    is_row_major = ref.layout in ("row_major", "zz", "zn")
    offset = (row * columns + column if is_row_major else column * rows + row) * ref.dtype.size
    if offset == (element := ref.offset_of(row, column)):
        return src, row, column
    fault = f"row {row}, col {column} is at byte {element} of src, but the vendor's library points dst at byte {offset}"
    core.builder.warn("constraint", f"TSUBVIEW on {core.builder.target}: {fault} [rule origin]")
    end = ref.parent_end or ref.start + rows * columns * ref.dtype.size
    return src.view(start=ref.start + offset, valid=(0, 0), parent_end=end), 0, 0
