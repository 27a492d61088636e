"""Intrinsics that point a tile at other bytes."""

from ptojax.builder import calls
from ptojax.builder.descriptors import report_fault
from ptojax.builder.tiles import TileHandle
from ptojax.errors import dims
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.operands import remember
from ptojax.isa.tile import FORMS

_ROW_MAJOR = "row_major", "zz", "zn"
_INDEX_BITS = 16


@handles(*(name for name, forms in FORMS.items() if forms[0].binds and name != "TASSIGN"))
def _point(core: Core, call: Call) -> int:
    dst, *rest = call.operands
    match call.name, rest:
        case "TSUBVIEW", [TileHandle() as src, int(row), int(column)] if row >= 0 and column >= 0:
            if fault := _subview_fault(dst, src, max(row, column)):
                report_fault(core.builder, f"TSUBVIEW on {core.builder.target}: {fault}")
            rest = [*_by_strides(core, src, row, column)]
    tile = dst.view()  # a handle stands for a message's text, so it must not change
    calls.call(core.builder, call.name, [tile, *rest])
    return remember(core, tile)


def _subview_fault(dst: TileHandle, src: TileHandle, index: int) -> str | None:
    """More is asked where the compiler places the tiles."""
    if index >= 1 << _INDEX_BITS:
        fault = f"an index is {index}, but the chip takes {index % (1 << _INDEX_BITS)}, as it has {_INDEX_BITS} bits"
        return f"{fault}; use TASSIGN, or two sub-views [rule field-width]"
    if not src.ref.memory.is_private:
        return None
    if (dst.ref.layout in _ROW_MAJOR) != (src.ref.layout in _ROW_MAJOR):
        return f"dst is {dst.ref.layout} and src {src.ref.layout}, so it would not compile; use TRESHAPE [rule layout]"
    if all(map(int.__le__, dst.ref.valid, src.ref.valid)):
        return None
    fault = f"the valid shape of dst, {dims(dst.ref.valid)}, exceeds that of src, {dims(src.ref.valid)}"
    return f"{fault}, so a debug build stops; make it smaller [rule valid-shape]"


def _by_strides(core: Core, src: TileHandle, row: int, column: int) -> tuple[TileHandle, int, int]:
    """The library multiplies the origin by RowStride and ColStride, which ignore fractals and 4-bit elements."""
    ref, (rows, columns) = src.ref, src.shape
    is_row_major = ref.layout in _ROW_MAJOR
    offset = (row * columns + column if is_row_major else column * rows + row) * ref.dtype.size
    if offset == (element := ref.offset_of(row, column)):
        return src, row, column
    fault = f"row {row}, col {column} is at byte {element} of src, but the vendor's library points dst at byte {offset}"
    core.builder.warn("constraint", f"TSUBVIEW on {core.builder.target}: {fault} [rule origin]")
    end = ref.parent_end or ref.start + rows * columns * ref.dtype.size
    return src.view(start=ref.start + offset, valid=(0, 0), parent_end=end), 0, 0
