"""Loads and stores: which window of a tensor a tile's valid region stands for."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

from ptojax.builder.windows import part_of
from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import AtomicType, STPhase, expect
from ptojax.frontends.pypto.library.fixpipe import draining
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, integers
from ptojax.frontends.pypto.scalars import INTEGERS
from ptojax.isa.operands import OutsideView, Window
from ptojax.numerics.dtypes import F8E8M0
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS


def _load(by_tile: bool) -> Callable[..., None]:
    def load(core: Core, dst_tile: Any, src_tensor: Any, offsets: Any, *, order: Any = None) -> None:
        tile = expect("the tile", dst_tile, PlacedTile)
        core.call("TLOAD", tile, _window(tile, src_tensor, offsets, order, by_tile))

    return load


def _store(by_tile: bool) -> Callable[..., None]:
    def store(
        core: Core,
        dst_tensor: Any,
        src_tile: Any,
        offsets: Any,
        *,
        relu_pre_mode: Any = None,
        scale: Any = None,
        order: Any = None,
        atomic: Any = AtomicType.AtomicNone,
        phase: Any = None,
    ) -> None:
        tile, dtype = expect("the tile", src_tile, PlacedTile), expect("the tensor", dst_tensor, TensorValue).dtype
        if order is not None and integers("order", order) != sorted(order):
            raise PtoError(f"a store cannot transpose, so order must be ascending, not {list(order)}")
        if isinstance(scale, PlacedTile) and (relu_pre_mode or phase):
            raise PtoError("a store with a tile of scales takes neither relu_pre_mode nor phase")
        name, options = draining("TSTORE", tile, dtype, scale, relu_pre_mode)
        if expect("atomic", atomic, AtomicType) is AtomicType.AtomicAdd:
            options["atomic"] = "add"
        options["is_in_phase"] = expect("phase", phase or STPhase.Unspecified, STPhase) is not STPhase.Unspecified
        core.call(name, _window(tile, dst_tensor, offsets, order, by_tile), tile, **options)

    return store


def _window(tile: PlacedTile, tensor: TensorValue, offsets: Any, order: Any, by_tile: bool) -> Window:
    """The window of the tile's valid shape at `offsets`, which count elements or tiles."""
    if expect("the tensor", tensor, TensorValue).shape is None:
        raise PtoError("a pointer has no shape; give it one with pl.make_tensor")
    ref, whole, starts = tile.ref, tensor.window, integers("offsets", offsets)
    shape, strides = whole.shape, whole.strides
    if len(starts) != len(shape):
        raise PtoError(f"a {dims(shape)} tensor takes {len(shape)} offsets, not {len(starts)}")
    if tile.space != "acc" and whole.dtype.size != ref.dtype.size:
        raise PtoError(f"the tile is {tile.dtype} but the tensor is {whole.dtype}")
    if tensor.is_fractal:
        return _in_fractals(tile, whole, starts)
    if len(shape) == 1:
        is_column = ref.layout == "col_major" and tile.shape[1] == 1
        shape, strides, starts = ((*x, y) if is_column else (y, *x) for x, y in ((shape, 1), (strides, 0), (starts, 0)))  # type: ignore[assignment]
    is_paired = ref.dtype is F8E8M0 and ref.block == 2
    if is_paired and (len(shape) < 3 or shape[-1] != 2):
        raise PtoError(f"MX scales come in pairs along a last axis, which a {dims(shape)} tensor lacks")
    rank, starts = len(shape) - is_paired, list(starts)
    axes = [rank - 2, rank - 1] if order is None else integers("order", order)
    if len(axes) != 2 or axes[0] == axes[1] or not (0 <= min(axes) <= max(axes) < rank):
        raise PtoError(f"order must name two axes of the {dims(shape)} tensor, not {axes}")
    if by_tile:  # as with the vendor, the tile's rows go with the first of the two axes even when it transposes
        starts[min(axes)] *= tile.shape[0]
        starts[max(axes)] *= tile.shape[1]
    counts, steps = ref.packed(ref.valid), tensor.steps or (strides[axes[0]], strides[axes[1]])
    if is_paired:
        counts = (counts[0], -(-counts[1] // 2)) if ref.layout == "zz" else (-(-counts[0] // 2), counts[1])
    picks: list[int | range] = list(starts)
    for axis, count in zip(axes, counts, strict=True):
        picks[axis] = range(starts[axis], starts[axis] + count)
    part = part_of(whole._replace(shape=shape, strides=strides), picks)
    outside, dtype = None if tensor.steps else part.outside, whole.dtype if tile.space == "acc" else ref.dtype
    if outside and min(axes) and _only_runs_on(picks, shape, min(axes)):
        outside = OutsideView(outside)
    return Window(whole.memory, part.start, dtype, counts + (2,) * is_paired, steps + (1,) * is_paired, outside)


class Reach(NamedTuple):
    """Where a window that lies inside its tensor may move."""

    start: int
    room: int
    """The furthest that it can start and stay inside its array."""
    axes: tuple[tuple[int, int], ...]
    """For each, the highest offset, and the bytes from one offset to the next."""

    def shift(self, tensor: TensorValue, offsets: Any) -> int | None:
        """The bytes by which it moves, if they are whole blocks and it stays inside."""
        if type(offsets) is not tuple or len(offsets) != len(self.axes):
            return None
        start = tensor.window.start
        for offset, (highest, step) in zip(offsets, self.axes, strict=True):
            if type(offset) not in INTEGERS or not 0 <= offset <= highest:
                return None
            start += offset * step
        return start - self.start if 0 <= start <= self.room and not (start - self.start) % BLOCK_BYTES else None


def _reach(tile: PlacedTile, tensor: TensorValue, offsets: Any, order: Any, by_tile: bool) -> Reach | None:
    whole, rank = tensor.window, len(tensor.window.shape)
    if tensor.is_fractal or rank < 2:
        return None
    window = _window(tile, tensor, offsets, order, by_tile)
    if window.outside or window.overrun or len(window.shape) != 2 or not all(window.shape):
        return None
    axes = [rank - 2, rank - 1] if order is None else integers("order", order)
    counts = dict(zip(axes, window.shape, strict=True))
    units = dict(zip(sorted(axes), tile.shape, strict=True)) if by_tile else {}
    moves = (
        ((size - counts.get(axis, 1)) // units.get(axis, 1), stride * units.get(axis, 1))
        for axis, (size, stride) in enumerate(zip(whole.shape, whole.strides, strict=True))
    )
    return Reach(window.start, whole.memory.size - window.end + window.start, tuple(moves))


def _only_runs_on(picks: list[int | range], shape: tuple[int, ...], axis: int) -> bool:
    """Whether all that leaves the shape is the end of `axis`. A kernel may take it and the axis before it as one."""
    spans = [(x.start, x.stop) if isinstance(x, range) else (x, x + 1) for x in picks]
    spans[axis] = spans[axis][0], spans[axis][0] + 1
    return all(first >= 0 and stop <= size for (first, stop), size in zip(spans, shape, strict=True))


def _in_fractals(tile: PlacedTile, whole: Window, starts: list[int]) -> Window:
    size, block = whole.dtype.size, BLOCK_BYTES // whole.dtype.size
    if any(starts) or whole.shape != tile.ref.valid or whole.shape[0] % FRACTAL_ROWS or whole.shape[1] % block:
        raise PtoError(
            f"an NZ tensor moves whole, so it must have the tile's valid shape in {FRACTAL_ROWS}x{block} blocks"
        )
    shape = whole.shape[1] // block, whole.shape[0] // FRACTAL_ROWS, FRACTAL_ROWS, block
    return whole._replace(shape=shape, strides=tuple(size * prod(shape[axis + 1 :]) for axis in range(4)))


FUNCTIONS = {"load": _load(False), "load_tile": _load(True), "store": _store(False), "store_tile": _store(True)}
REACHES = {name: partial(_reach, by_tile=name.endswith("_tile")) for name in FUNCTIONS}
