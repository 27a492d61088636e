"""Tiles, as a Python kernel holds them."""

from typing import Any, get_args

import numpy as np

from ptojax.errors import Finding, Kind, PtoError, dims, listing
from ptojax.isa.operands import Layout, Memory, Pair, TileRef, Window
from ptojax.numerics.dtypes import find_dtype
from ptojax.numerics.host import as_integer
from ptojax.targets import BLOCK_BYTES, LOCATIONS
from ptojax.trace.blame import calling_line
from ptojax.trace.recorder import current_stream

MAX_BYTES = 64 << 20
"""The largest tile, and the highest address. No chip has a hundredth of it."""


class Tile:
    """A block of on-chip memory. Instructions touch only its valid region, which is all of it unless set otherwise.

    Until `TASSIGN` places it, a tile has bytes of its own and its uses are ordered for you.
    """

    def __init__(
        self, shape: Pair, dtype: Any, loc: str = "vec", layout: Layout = "row_major", valid: Pair | None = None
    ) -> None:
        self._stream = current_stream("Tile")
        shape, dtype = _pair("shape", shape), find_dtype(dtype)
        size = shape[0] * shape[1] * dtype.size
        if min(shape) < 1 or size > MAX_BYTES:
            raise PtoError(f"a tile's shape must be positive and take at most {MAX_BYTES} bytes, not {shape}")
        for name, given, choices in (("loc", loc, LOCATIONS), ("layout", layout, get_args(Layout))):
            if given not in choices:
                raise PtoError(f"unsupported {name} {given!r}; choose {listing(choices)}")
        name = f"t{next(self._stream.recorder.tile_serials)}"
        self._ref = TileRef(name, Memory(loc, self._stream.core, name, size), 0, dtype, shape, layout, shape)
        if self._ref.pitch % BLOCK_BYTES:
            line = "row" if layout == "row_major" else "column"
            fault = f"a {line} of a {dims(shape)} {dtype} tile has {self._ref.pitch} bytes, not a multiple of 32"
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

    def _place(self, address: int) -> TileRef:
        if not 0 <= address <= MAX_BYTES:
            raise PtoError(f"TASSIGN: address must be between 0 and {MAX_BYTES}, not {address}")
        self._ref = self._ref._replace(memory=Memory(self.loc, self._stream.core), start=address, parent_end=None)
        return self._ref

    def _view(self, parent: TileRef, row: int, col: int) -> TileRef:
        if parent.memory.space != self.loc:
            self._report("constraint", f"TSUBVIEW: dst is in {self.loc} memory but src in {parent.memory.space}")
        start, end = parent.start + parent.offset_of(row, col), parent.parent_end or parent.start + parent.size
        self._ref = self._ref._replace(memory=parent.memory, start=start, parent_end=end)
        return self._ref

    def _report(self, kind: Kind, fault: str) -> None:
        recorder = self._stream.recorder
        recorder.report(Finding(kind, "error", f"Tile on {recorder.target}: {fault}", (calling_line(),)))


def _pair(name: str, given: Any) -> Pair:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise PtoError(f"a tile's {name} must be (rows, columns), not {given!r}")
    return as_integer(name, given[0]), as_integer(name, given[1])
