"""The tables of MGATHER and MSCATTER, as the vendor's library reads them from a tensor's sizes and strides."""

from math import prod

from ptojax.builder.descriptors import Descriptor, as_declared
from ptojax.errors import PtoError
from ptojax.isa.operands import TileRef, Window
from ptojax.targets import Target, by_target

_IS_DENSE = by_target(a2a3=False, a5=True, cpu_sim=True)
"""For a tile in vec memory, a table's rows are those of its fourth axis, and follow each other without gaps."""


def table_of(target: Target, tile: TileRef, pointer: Window, tensor: Descriptor, is_by_row: bool) -> Window:
    """By element, one that is not in fractals has no gaps, whatever its strides."""
    (layout, _, shape, strides), width = tensor, tile.valid[1]
    is_dense = _IS_DENSE[target] and tile.memory.space == "vec"
    if layout != "ND" and not is_dense:
        if (layout, tile.memory.space, tile.layout) != ("NZ", "vec", "nz"):
            raise PtoError(f"a table in {layout} cannot serve a {tile.layout} tile in {tile.memory.space} memory")
        return as_declared(pointer, tensor)
    if not is_by_row:
        return _rows(pointer, tensor, 1, prod(shape), prod(shape))
    rows, pitch = (shape[3], width) if is_dense else (prod(shape[:4]), strides[3])
    return _rows(pointer, tensor, rows, width, pitch)


def indices_of(tile: TileRef, pointer: Window, tensor: Descriptor, is_by_row: bool) -> Window:
    """Those in global memory. The tile says how many there are."""
    rows, columns = (1, tile.valid[0]) if is_by_row else tile.valid
    return _rows(pointer, tensor, rows, columns, tensor.strides[3] if rows > 1 else columns)


def _rows(pointer: Window, tensor: Descriptor, rows: int, columns: int, pitch: int) -> Window:
    return as_declared(pointer, tensor._replace(shape=(rows, columns), strides=(pitch, 1)))
