"""Tensors, tiles and tile groups as a kernel holds them."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import prod
from typing import Any

from ptojax.builder.core import CoreBuilder, keep
from ptojax.builder.tiles import TileHandle
from ptojax.builder.windows import advanced, element_at
from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.declarations import Held, expect
from ptojax.frontends.pypto.structs import Array
from ptojax.isa.operands import TRANSPOSED, Layout, TileRef, Window
from ptojax.isa.regions import Pair
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.dtypes import DType
from ptojax.numerics.host import as_integer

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
        return TensorValue(advanced(self.window, as_integer("a pointer's offset", elements)), None)

    def position(self, index: Any) -> int:
        if self.shape is None:
            raise PtoError("a pointer has no shape; give it one with pl.make_tensor")
        return _position(index, self.shape, "tensor")

    def sliced(self, key: Any) -> Any:
        raise PtoError("a tensor cannot be sliced; give pl.load or pl.store its offsets")

    def element(self, position: int) -> Window:
        return element_at(self.window, position)


class PlacedTile(TileHandle, Held):
    noun = "a tile"
    members = ("shape", "dtype", "valid_shape")
    is_named = False

    def __init__(
        self, builder: CoreBuilder, ref: TileRef, dtype: DType, compact: int = 0, mutexes: tuple[int, ...] = ()
    ) -> None:
        super().__init__(builder, ref, compact=compact)
        self.dtype, self.mutexes = dtype, mutexes
        self.resized: TileRef | None = None
        """What `ref` was after the last `pl.set_validshape`, if that fitted."""
        self.key: object = None
        self.keyed: TileRef | None = None
        """What `ref` was when `key` was made."""
        self._keys: dict[Hashable, object] = {}

    def take_name(self, name: str) -> None:
        """Findings call it by the first that it is given."""
        self.builder.name_tile(self.ref, name)
        self.is_named = True

    def current_key(self) -> object:
        """Stands for all that a call can learn of it, and is quick to hash. Its views share their keys."""
        if self.keyed is not self.ref:
            if (state := (self.ref, self.shape, self.dtype)) not in self._keys:
                keep(self._keys, state, object())
            self.key, self.keyed = self._keys[state], self.ref
        return self.key

    @property
    def valid_shape(self) -> tuple[int, ...]:
        return tuple(map(Runtime, self.ref.valid))

    def transposed(self) -> "PlacedTile":
        return self.view(shape=self.ref.shape[::-1], valid=self.ref.valid[::-1], layout=_MIRRORED[self.ref.layout])

    def position(self, index: Any) -> int:
        return _position(index, self.shape, "tile")

    def sliced(self, key: Any) -> "PlacedTile":
        """As with the vendor, a slice keeps the tile's shape, and ends where the valid region does."""
        ref = self.ref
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
        return self.part((firsts[0], firsts[1]), (stops[0] - firsts[0], stops[1] - firsts[1]))


class TileGroup(Held):
    """Tiles used in rotation. The cursor starts on the last, so that the first `next()` gives tile 0."""

    noun = "a tile group"
    members = ("next", "current", "previous")
    is_named = False

    def __init__(self, tiles: list[PlacedTile], sharing: "TileGroup | None" = None) -> None:
        """`sharing` is a group whose cursor is this one's too."""
        self.tiles = tiles
        self._cursor: list[int] = sharing._cursor if sharing else [len(tiles) - 1]

    def take_name(self, name: str) -> None:
        for position, tile in enumerate(self.tiles):
            tile.take_name(f"{name}[{position}]" if len(self.tiles) > 1 else name)
        self.is_named = True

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
