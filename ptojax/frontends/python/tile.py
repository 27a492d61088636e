"""Tiles, as a Python kernel holds them."""

from math import prod
from typing import Any, get_args

import numpy as np

from ptojax.errors import Finding, Kind, PtoError, dims, listing
from ptojax.isa.forms import read_pad
from ptojax.isa.operands import TRANSPOSED, Image, Layout, Pad, TileRef, Window
from ptojax.isa.regions import Memory, Pair
from ptojax.isa.tile.memory import stored_pad
from ptojax.numerics.dtypes import DType, find_dtype
from ptojax.numerics.host import as_integer, as_shape
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, LOCATIONS, Target
from ptojax.trace.blame import calling_line
from ptojax.trace.recorder import current_stream

MAX_BYTES = 64 << 20
"""The largest tile, and the highest address. No chip has a hundredth of it."""


_CUBE_LAYOUTS: dict[str, Layout] = {"right": "zn", "acc": "nz", "scale_left": "zz", "scale_right": "nn"}


def usual_layout(loc: str, shape: Pair, target: Target) -> Layout:
    if loc == "left":
        return target.left_layout
    return "nz" if loc == "mat" and shape[0] > 1 else _CUBE_LAYOUTS.get(loc, "row_major")


def usual_block(loc: str, layout: Layout, dtype: DType) -> int:
    """How many stored elements of a fractal are contiguous: 32 bytes, but 16 in an accumulator and 2 of scales."""
    if layout in ("row_major", "col_major"):
        return 0
    is_scales = loc.startswith("scale_") or (layout in ("zz", "nn") and loc != "left" and dtype.size == 1)
    return 2 if is_scales else FRACTAL_ROWS if loc == "acc" else BLOCK_BYTES // dtype.size


class Tile:
    """A block of on-chip memory. Instructions touch only its valid region, which is all of it unless set otherwise.

    Until `TASSIGN` places it, a tile has bytes of its own and its uses are ordered for you.
    """

    def __init__(
        self,
        shape: Pair,
        dtype: Any,
        loc: str = "vec",
        layout: Layout | None = None,
        valid: Pair | None = None,
        pad: Pad | None = None,
        *,
        _block: int | None = None,
    ) -> None:
        self._stream = current_stream("Tile")
        shape, dtype = _pair("shape", shape), find_dtype(dtype)
        if min(shape) < 1 or shape[0] * shape[1] * dtype.size > MAX_BYTES:
            raise PtoError(f"a tile's shape must be positive and take at most {MAX_BYTES} bytes, not {shape}")
        for name, given, choices in (
            ("loc", loc, LOCATIONS),
            ("layout", "nz" if layout is None else layout, get_args(Layout)),
        ):
            if not isinstance(given, str) or given not in choices:
                raise PtoError(f"unsupported {name} {given!r}; choose {listing(choices)}")
        layout = layout or usual_layout(loc, shape, self._stream.recorder.target)
        if pad is not None:
            stored_pad(pad := read_pad("pad", pad), dtype)
        name, block = f"t{next(self._stream.recorder.tile_serials)}", _block or usual_block(loc, layout, dtype)
        ref = TileRef(name, Memory(loc), 0, dtype, shape, layout, shape, block, pad)
        self._ref = ref._replace(memory=Memory(loc, self._stream.owner_of(loc), name, ref.size))
        if fault := _ragged(ref):
            self._report("alignment", f"{fault}; make the tile larger and set a valid region [rule row-bytes]")
        if valid is not None:
            self.set_valid(*_pair("valid", valid))

    @property
    def shape(self) -> Pair:
        return self._ref.shape

    @property
    def valid(self) -> Pair:
        return self._ref.valid

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._ref.dtype.numpy

    @property
    def loc(self) -> str:
        return self._ref.memory.space

    @property
    def layout(self) -> Layout:
        return self._ref.layout

    def set_valid(self, rows: int, cols: int) -> None:
        """Make later instructions touch only the first `rows` rows and `cols` columns."""
        valid = _pair("valid", (rows, cols))
        if not all(0 <= count <= size for count, size in zip(valid, self.shape, strict=True)):
            self._report("out-of-bounds", f"a valid shape of {valid} does not fit in {self.shape} [rule valid-fits]")
        self._ref = self._ref._replace(valid=valid)

    def get_value(self, row: int, col: int) -> Any:
        """One element, for the kernel's own code to use: an `int`, or a NumPy float."""
        ref, (row, col) = self._current("get_value"), _pair("an index", (row, col))
        if ref.dtype.bits == 4:
            raise PtoError(f"get_value cannot read half a byte of {ref.dtype}; see the tile as u8 with TRESHAPE")
        is_inside = 0 <= row < ref.shape[0] and 0 <= col < ref.shape[1]
        outside = None if is_inside else f"element {row}, {col} of a {dims(ref.shape)} tile"
        element = Window(ref.memory, ref.start + ref.offset_of(row, col), ref.dtype, (), (), outside)
        return self._stream.recorder.read(self._stream.core, element, calling_line())

    def __repr__(self) -> str:
        return f"<Tile {self.loc} {dims(self.shape)} {self._ref.dtype}, valid {dims(self.valid)}>"

    def _current(self, user: str) -> TileRef:
        if current_stream(user) is not self._stream:
            raise PtoError(f"{user} was given a tile of another core or launch; make tiles inside the kernel")
        return self._ref

    def _report(self, kind: Kind, fault: str) -> None:
        recorder = self._stream.recorder
        recorder.report(Finding(kind, "error", f"Tile on {recorder.target}: {fault}", (calling_line(),)))


class ConvTile(Tile):
    """A feature map in mat memory, as (N, C1, H, W, C0), with the filter that `TIMG2COL` walks over it.

    C0 channels make 32 bytes. `padding` is (left, right, top, bottom). A depth axis may follow N.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: Any,
        filter: Pair = (1, 1),
        stride: Pair = (1, 1),
        dilation: Pair = (1, 1),
        padding: tuple[int, int, int, int] = (0, 0, 0, 0),
        pad: Pad = "zero",
    ) -> None:
        shape, element = as_shape(shape), find_dtype(dtype)
        if len(shape) not in (5, 6) or shape[-1] * element.size != BLOCK_BYTES:
            raise PtoError(f"a ConvTile is (N, C1, H, W, C0) with {BLOCK_BYTES // element.size} for C0, not {shape}")
        if len(padding := as_shape(padding)) != 4:  # type: ignore[assignment]
            raise PtoError(f"padding must be (left, right, top, bottom), not {padding}")
        super().__init__((prod(shape[:-1]), shape[-1]), dtype, "mat", "row_major")
        walk = _pair("filter", filter), _pair("stride", stride), _pair("dilation", dilation)
        image = Image((prod(shape[:-4]), *shape[-4:]), *walk, padding, read_pad("pad", pad))
        stored_pad(image.pad_value, element)
        self._ref = self._ref._replace(image=image)


def _ragged(tile: TileRef) -> str | None:
    """How the shape fails to be whole blocks, if it does."""
    (rows, columns), title = tile.stored(tile.shape), f"a {dims(tile.shape)} {tile.dtype} tile"
    if not tile.block:
        line = "row" if tile.layout == "row_major" else "column"
        return f"a {line} of {title} has {tile.pitch} bytes, not a multiple of 32" if tile.pitch % BLOCK_BYTES else None
    has_any_rows = rows == 1 or tile.memory.space == "vec" or tile.block == 2
    if not columns % tile.block and (has_any_rows or not rows % FRACTAL_ROWS):
        return None
    fractal = FRACTAL_ROWS, tile.block * (2 if tile.dtype.bits == 4 else 1)
    return f"{title} is not whole {tile.layout} fractals of {dims(fractal[:: -1 if tile.layout in TRANSPOSED else 1])}"


def _pair(name: str, given: Any) -> Pair:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise PtoError(f"a tile's {name} must be (rows, columns), not {given!r}")
    return as_integer(name, given[0]), as_integer(name, given[1])
