"""Tiles, as a Python kernel holds them."""

from copy import copy
from math import prod
from typing import Any, Literal, SupportsIndex, cast

import numpy as np

from ptojax.builder.calls import writing
from ptojax.builder.core import current_builder
from ptojax.builder.images import unplaced_image
from ptojax.builder.tiles import TileHandle, unplaced
from ptojax.errors import PtoError, dims
from ptojax.frontends.python.tensor import as_range
from ptojax.isa.forms import read_attribute, read_pad
from ptojax.isa.hints import ElementType, FormatName, Location, Number, Sizes
from ptojax.isa.operands import Format, Image, Layout, Pad, TileRef, Window
from ptojax.isa.regions import Pair
from ptojax.isa.roles import attribute
from ptojax.numerics.dtypes import find_dtype
from ptojax.numerics.host import as_integer, as_shape
from ptojax.targets import BLOCK_BYTES


class Tile:
    """A block of on-chip memory. Instructions touch only its valid region, which is all of it unless set otherwise.

    Until `TASSIGN` places it, a tile has bytes of its own and its uses are ordered for you.
    """

    def __init__(
        self,
        shape: Sizes,
        dtype: ElementType,
        loc: Location = "vec",
        layout: Layout | None = None,
        valid: Sizes | None = None,
        pad: Pad | None = None,
        *,
        compact: int = 0,
        sub_block: int | None = None,
    ) -> None:
        builder = current_builder("Tile")
        ref = unplaced(builder, as_pair("shape", shape), find_dtype(dtype), loc, layout, pad)
        handle = TileHandle(builder, ref, None if valid is None else as_pair("valid", valid), compact)
        self._handle = handle if sub_block is None else handle.on_vector_core(sub_block)

    @property
    def shape(self) -> Pair:
        """The rows and columns that it was made with."""
        return self._handle.shape

    @property
    def valid(self) -> Pair:
        """The rows and columns that instructions touch."""
        return self._handle.ref.valid

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of its elements."""
        return self._ref.dtype.numpy

    @property
    def loc(self) -> Location:
        """The memory in which it lies."""
        return cast(Location, self._ref.memory.space)

    @property
    def layout(self) -> Layout:
        """The order of its bytes."""
        return self._ref.layout

    def set_valid(self, rows: SupportsIndex, cols: SupportsIndex) -> None:
        """Make later instructions touch only the first `rows` rows and `cols` columns."""
        self._handle.set_valid((rows, cols) if type(rows) is type(cols) is int else as_pair("valid", (rows, cols)))

    def get_value(self, row: SupportsIndex, col: SupportsIndex) -> Any:
        """One element, for the kernel's own code to use: an `int`, or a NumPy float."""
        return self._handle.builder.read(self._element("get_value", row, col))

    def set_value(self, row: SupportsIndex, col: SupportsIndex, value: Number) -> None:
        """Write one element from the kernel's own code."""
        self._handle.builder.issue(*writing(self._element("set_value", row, col), value))

    def __getitem__(self, key: tuple[slice, slice]) -> "Tile":
        """A rectangle of this tile: one of the same shape on the same bytes, of which only that much is valid."""
        if type(key) is not tuple or len(key) != 2 or any(type(x) is not slice or x.step is not None for x in key):
            raise PtoError("a tile's slice has the form tile[top:bottom, left:right]")
        rows, columns = map(as_range, key, self.valid)
        part, sizes = copy(self), (rows.stop - rows.start, columns.stop - columns.start)
        part._handle = self._current("a slice").part((rows.start, columns.start), sizes)
        return part

    def __copy__(self) -> "Tile":
        other = object.__new__(type(self))
        vars(other).update(vars(self), _handle=self._handle.view())
        return other

    def __repr__(self) -> str:
        return f"<Tile {self.loc} {dims(self.shape)} {self._ref.dtype}, valid {dims(self.valid)}>"

    @property
    def _ref(self) -> TileRef:
        return self._handle.ref

    def _current(self, user: str) -> TileHandle:
        if current_builder(user) is not self._handle.builder:
            raise PtoError(f"{user} was given a tile of another core or launch; make tiles inside the kernel")
        return self._handle

    def _element(self, user: str, row: SupportsIndex, col: SupportsIndex) -> Window:
        ref, (row, col) = self._current(user).ref, as_pair("an index", (row, col))
        if ref.dtype.bits == 4:
            raise PtoError(f"{user} cannot reach half a byte of {ref.dtype}; see the tile as u8 with TRESHAPE")
        is_inside = 0 <= row < ref.shape[0] and 0 <= col < ref.shape[1]
        outside = None if is_inside else f"element {row}, {col} of a {dims(ref.shape)} tile"
        return Window(ref.memory, ref.start + ref.offset_of(row, col), ref.dtype, (), (), outside)


class ConvTile(Tile):
    """A feature map in mat memory, as (N, C1, H, W, C0), with the filter that `TIMG2COL` walks over it.

    C0 channels make 32 bytes. `padding` is (left, right, top, bottom). A depth axis may follow N. With another `format`
    it holds maps or filters in that, and in vec memory `TTRANS` converts between them.
    """

    def __init__(
        self,
        shape: Sizes,
        dtype: ElementType,
        filter: Sizes = (1, 1),
        stride: Sizes = (1, 1),
        dilation: Sizes = (1, 1),
        padding: Sizes = (0, 0, 0, 0),
        pad: Pad = "zero",
        *,
        format: Format | FormatName = "NC1HWC0",
        loc: Literal["mat", "vec"] = "mat",
    ) -> None:
        builder, shape, element = current_builder("ConvTile"), as_shape(shape), find_dtype(dtype)
        stored = read_attribute(attribute("format", Format), format, "ConvTile")
        if stored in (Format.NC1HWC0, Format.NDC1HWC0):
            if len(shape) not in (5, 6) or (loc == "mat" and shape[-1] * element.size != BLOCK_BYTES):
                wanted = f"(N, C1, H, W, C0) with {BLOCK_BYTES // element.size} for C0"
                raise PtoError(f"a ConvTile is {wanted}, not {shape}")
            shape, stored = (prod(shape[:-4]), *shape[-4:]), Format.NC1HWC0
        if len(padding := as_shape(padding)) != 4:
            raise PtoError(f"padding must be (left, right, top, bottom), not {padding}")
        walk = as_pair("filter", filter), as_pair("stride", stride), as_pair("dilation", dilation)
        image = Image(shape, *walk, padding, read_pad("pad", pad), stored)
        self._handle = TileHandle(builder, unplaced_image(builder, image, element, loc))


def as_pair(name: str, given: Any) -> Pair:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise PtoError(f"a tile's {name} must be (rows, columns), not {given!r}")
    return as_integer(name, given[0]), as_integer(name, given[1])
