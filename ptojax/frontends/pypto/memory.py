"""Tensors, tiles and tile groups as a kernel holds them, and the moves between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ptojax.errors import Finding, PtoError, dims
from ptojax.frontends.pypto.declarations import BOOL, MemorySpace, TensorLayout, TilePad, TileType, data_type
from ptojax.frontends.pypto.scalars import is_constant
from ptojax.frontends.tile import INTRINSICS, GlobalTensor, Tile
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.operation import describe
from ptojax.numerics.dtypes import U8, DType
from ptojax.numerics.host import as_integer
from ptojax.trace.blame import calling_line
from ptojax.trace.recorder import current_stream

_ALLOCATION_BYTES = 512
"""torch rounds a device allocation up to a multiple of this."""


@dataclass(frozen=True)
class TensorValue:
    """A tensor, or with no shape, a pointer."""

    noun = "a tensor"
    _window: Window
    shape: tuple[int, ...] | None

    @property
    def dtype(self) -> DType:
        return self._window.dtype


class PlacedTile:
    noun = "a tile"

    def __init__(self, kind: TileType, address: int) -> None:
        self.dtype = data_type("a TileType's dtype", kind.dtype)
        if kind.target_memory is not MemorySpace.Vec:
            raise PtoError(f"a tile in {kind.target_memory} is not supported, only in MemorySpace.Vec")
        if kind.layout not in (None, TensorLayout.ND, TensorLayout.DN):
            raise PtoError(f"a tile with layout {kind.layout} is not supported")
        for name, plain in (("pad", (None, 0, TilePad.null)), ("fractal", (None,)), ("compact", (None, 0))):
            if getattr(kind, name) not in plain:
                raise PtoError(f"a TileType with {name}={getattr(kind, name)} is not supported")
        if not is_constant((tuple(kind.shape), address)):
            raise PtoError("a tile's shape and address must be constants")
        element = U8 if self.dtype.bits == 4 else stored_as(self.dtype)  # a shape counts bytes, not 4-bit codes
        self._tile = Tile(kind.shape, element, "vec", "col_major" if kind.layout is TensorLayout.DN else "row_major")
        self.shape = self._tile.shape
        if kind.valid_shape is not None:
            self._tile.set_valid(
                *(size if x == -1 else x for x, size in zip(kind.valid_shape, self.shape, strict=True))
            )
        INTRINSICS["TASSIGN"](self._tile, address)

    @property
    def valid_shape(self) -> tuple[int, ...]:
        return tuple(map(Runtime, self._tile.valid))

    @property
    def _ref(self) -> TileRef:
        return self._tile._ref


class TileGroup:
    """Tiles used in rotation. The cursor starts on the last, so that the first `next()` gives tile 0."""

    noun = "a tile group"

    def __init__(self, tiles: list[PlacedTile]) -> None:
        self._tiles, self._cursor = tiles, len(tiles) - 1

    def next(self) -> PlacedTile:
        self._cursor = (self._cursor + 1) % len(self._tiles)
        return self.current()

    def current(self) -> PlacedTile:
        return self._tiles[self._cursor]

    def previous(self) -> PlacedTile:
        return self._tiles[self._cursor - 1]

    def __getitem__(self, index: int) -> PlacedTile:
        if not 0 <= as_integer("a tile group's index", index) < len(self._tiles):
            raise PtoError(f"index {index} is outside a group of {len(self._tiles)} tiles")
        return self._tiles[index]


def stored_as(dtype: DType) -> DType:
    return U8 if dtype is BOOL else dtype


def expect(name: str, given: Any, kind: type, noun: str) -> Any:
    if not isinstance(given, kind):
        raise PtoError(f"{name} must be {noun}, not {describe(given)}")
    return given


def integers(name: str, given: Any) -> list[int]:
    return [as_integer(name, item) for item in expect(name, given, tuple, "a list of integers")]


@contextmanager
def transfer(tile: Any, tensor: Any, offsets: Any, order: Any, by_tile: bool) -> Iterator[tuple[Tile, GlobalTensor]]:
    """The tile, and the window of its valid shape at `offsets`, counted in elements or in tiles."""
    inner: Tile = expect("the tile", tile, PlacedTile, "a tile")._tile
    if expect("the tensor", tensor, TensorValue, "a tensor").shape is None:
        raise PtoError("a pointer has no shape; give it one with pl.make_tensor")
    window, starts = tensor._window, integers("offsets", offsets)
    if len(starts) != len(window.shape):
        raise PtoError(f"a {dims(window.shape)} tensor takes {len(window.shape)} offsets, not {len(starts)}")
    if window.dtype.size != tile.dtype.size:
        raise PtoError(f"the tile is {tile.dtype} but the tensor is {window.dtype}")
    whole = GlobalTensor(window._replace(dtype=tile._ref.dtype))
    if len(starts) == 1:
        whole, starts = whole[None], [0, *starts]
    axes = [len(starts) - 2, len(starts) - 1] if order is None else integers("order", order)
    if len(set(axes)) != 2 or len(axes) != 2 or not all(0 <= axis < len(starts) for axis in axes):
        raise PtoError(f"order must name two axes of the {dims(window.shape)} tensor, not {axes}")

    valid = inner.valid
    if not any(starts) and axes == [0, 1] and _overhangs_harmlessly(inner, whole):
        fault = (
            f"the tile's valid shape is {dims(valid)} but {whole._name} is {dims(whole.shape)}; only that much moves"
        )
        current_stream("a move").recorder.report(Finding("out-of-bounds", "warning", fault, (calling_line(),)))
        inner.set_valid(*whole.shape)
    key: list[int | slice] = list(starts)
    for axis, size, count in zip(axes, inner.shape, inner.valid, strict=True):
        first = starts[axis] * (size if by_tile else 1)
        key[axis] = slice(first, first + count)
    yield inner, whole[tuple(key)] if axes[0] < axes[1] else whole[tuple(key)].T
    inner.set_valid(*valid)


def _overhangs_harmlessly(tile: Tile, tensor: GlobalTensor) -> bool:
    """Whether the tile is a whole small array and more. On a chip the excess stays inside the array's allocation."""
    (rows, columns), size = tile.valid, tile.dtype.itemsize
    if tensor.ndim != 2 or not 0 < tensor.size * size == tensor._window.memory.size:
        return False
    is_one_run = rows == tensor.shape[0] == 1 or columns == tensor.shape[1]
    return is_one_run and tensor.size < rows * columns <= _ALLOCATION_BYTES // size
