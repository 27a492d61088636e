"""Tensors, tiles and tile groups as a kernel holds them."""

from copy import copy
from dataclasses import dataclass
from math import prod
from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.declarations import Held, expect
from ptojax.frontends.pypto.structs import Array
from ptojax.frontends.python import Tile
from ptojax.isa.operands import TRANSPOSED, Layout, TileRef, Window
from ptojax.isa.regions import Pair, round_up
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.dtypes import DType
from ptojax.numerics.host import as_integer
from ptojax.targets import FRACTAL_ROWS

_MIRRORED: dict[Layout, Layout] = TRANSPOSED | {plain: mirrored for mirrored, plain in TRANSPOSED.items()}


@dataclass(eq=False)
class TensorValue(Held):
    """A tensor, or with no shape, a pointer. An element of a 4-bit tensor is a byte."""

    noun = "a tensor"
    members = ("shape", "dtype")
    window: Window
    shape: tuple[int, ...] | None
    is_fractal: bool = False
    steps: tuple[int, ...] | None = None
    """From `pl.set_stride`: the bytes between a tile's rows, and between its columns."""

    @property
    def dtype(self) -> DType:
        return self.window.dtype

    def advanced(self, elements: Any) -> "TensorValue":
        if self.dtype.bits < 8:
            raise PtoError(f"a pointer to {self.dtype} cannot be moved; see it as bytes with pl.make_ptr")
        start = self.window.start + as_integer("a pointer's offset", elements) * self.dtype.size
        return TensorValue(self.window._replace(start=start), None)

    def position(self, index: Any) -> int:
        if self.shape is None:
            raise PtoError("a pointer has no shape; give it one with pl.make_tensor")
        return _position(index, self.shape, "tensor")

    def sliced(self, key: Any) -> Any:
        raise PtoError("a tensor cannot be sliced; give pl.load or pl.store its offsets")

    def element(self, position: int) -> Window:
        return Window(self.window.memory, self.window.start + position * self.dtype.size, self.dtype, (), ())


class PlacedTile(Held):
    noun = "a tile"
    members = ("shape", "dtype", "valid_shape")

    def __init__(self, tile: Tile, dtype: DType, compact: int = 0, mutexes: tuple[int, ...] = ()) -> None:
        self._tile, self.ref, self.dtype, self.mutexes = tile, tile._ref, dtype, mutexes
        self.shape = tile.shape
        self._spare_rows = compact - 1 if compact and tile.loc == "vec" and tile._ref.block else None
        """A compact tile packs its valid rows, in whole fractals, and this many more."""
        self.set_valid(self.ref.valid)

    @property
    def valid_shape(self) -> tuple[int, ...]:
        return tuple(map(Runtime, self.ref.valid))

    @property
    def space(self) -> str:
        return self.ref.memory.space

    def set_valid(self, valid: Pair) -> None:
        if not (0 <= valid[0] <= self.shape[0] and 0 <= valid[1] <= self.shape[1]):
            raise PtoError(f"a valid shape of {dims(valid)} does not fit in a {dims(self.shape)} tile")
        if self._spare_rows is not None:
            sizes, axis = list(self.shape), self.ref.layout in TRANSPOSED
            sizes[axis] = round_up(max(valid[axis], 1), FRACTAL_ROWS) + self._spare_rows
            self.ref = self.ref._replace(valid=valid, shape=(sizes[0], sizes[1]))
        elif valid != self.ref.valid:
            self.ref = self.ref._replace(valid=valid)

    def view(self, **changes: Any) -> "PlacedTile":
        """The same bytes and mutexes, seen in another way."""
        other = object.__new__(PlacedTile)
        vars(other).update(vars(self), ref=self.ref._replace(**changes))
        other.shape = changes.get("shape", self.shape)
        return other

    def transposed(self) -> "PlacedTile":
        return self.view(shape=self.ref.shape[::-1], valid=self.ref.valid[::-1], layout=_MIRRORED[self.ref.layout])

    def as_tile(self) -> Tile:
        tile = copy(self._tile)
        tile._ref = self.ref
        return tile

    def position(self, index: Any) -> int:
        return _position(index, self.shape, "tile")

    def sliced(self, key: Any) -> "PlacedTile":
        """As with the vendor, a slice keeps the tile's shape, and ends where the valid region does."""
        ref: TileRef = self.ref
        if self.space != "vec" or ref.block:
            raise PtoError("only an ND or DN tile in Vec memory can be sliced")
        if type(key) is not tuple or len(key) != 2 or any(type(x) is not slice or x.step is not None for x in key):
            raise PtoError("a tile's slice has the form tile[top:bottom, left:right]")
        firsts = [as_integer("a slice bound", 0 if x.start is None else x.start) for x in key]
        stops = [
            n if x.stop is None else min(as_integer("a slice bound", x.stop), n)
            for x, n in zip(key, ref.valid, strict=True)
        ]
        if not all(0 <= first <= stop for first, stop in zip(firsts, stops, strict=True)):
            raise PtoError(f"the slice from {firsts} to {stops} is outside the tile's valid shape, {dims(ref.valid)}")
        valid = stops[0] - firsts[0], stops[1] - firsts[1]
        end = ref.parent_end or ref.start + ref.size
        return self.view(start=ref.start + ref.offset_of(*firsts), valid=valid, parent_end=end)

    def element(self, position: int) -> Window:
        """`position` counts elements as they are stored."""
        ref = self.ref
        outside = None if 0 <= position < prod(self.shape) else f"element {position} of a {dims(self.shape)} tile"
        return Window(ref.memory, ref.start + position * ref.dtype.size, ref.dtype, (), (), outside)


class TileGroup(Held):
    """Tiles used in rotation. The cursor starts on the last, so that the first `next()` gives tile 0."""

    noun = "a tile group"
    members = ("next", "current", "previous")

    def __init__(self, tiles: list[PlacedTile], sharing: "TileGroup | None" = None) -> None:
        """`sharing` is a group whose cursor is this one's too."""
        self.tiles = tiles
        self._cursor: list[int] = sharing._cursor if sharing else [len(tiles) - 1]

    def next(self) -> PlacedTile:
        self._cursor[0] = position = (self._cursor[0] + 1) % len(self.tiles)
        return self.tiles[position]

    def current(self) -> PlacedTile:
        return self.tiles[self._cursor[0]]

    def previous(self) -> PlacedTile:
        return self.tiles[self._cursor[0] - 1]

    def __getitem__(self, index: int) -> PlacedTile:
        if not 0 <= as_integer("a tile group's index", index) < len(self.tiles):
            raise PtoError(f"index {index} is outside a group of {len(self.tiles)} tiles")
        return self.tiles[index]


def integers(name: str, given: Any) -> list[int]:
    items = given if type(given) is tuple else expect(name, given, Array, "a list of integers")
    return [int(item) if type(item) is Runtime else as_integer(name, item) for item in items]


def pair(name: str, given: Any) -> Pair:
    if len(both := integers(name, given)) != 2:
        raise PtoError(f"{name} must be [rows, columns], not {both}")
    return both[0], both[1]


def _position(index: Any, shape: tuple[int, ...], noun: str) -> int:
    indices = integers("an index", index if isinstance(index, tuple) else (index,))
    if len(indices) != len(shape):
        raise PtoError(f"a {dims(shape)} {noun} takes {len(shape)} indices, not {len(indices)}")
    if not all(0 <= i < size for i, size in zip(indices, shape, strict=True)):
        raise PtoError(f"element {indices} is outside a {dims(shape)} {noun}")
    return sum(i * prod(shape[axis + 1 :]) for axis, i in enumerate(indices))
