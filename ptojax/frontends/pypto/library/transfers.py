"""Loads and stores: which window of a tensor a tile's valid region stands for."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

from ptojax.builder.windows import advanced, part_of, strided_view
from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import AtomicType, TLoadL2Hint, TStoreL2Hint, expect
from ptojax.frontends.pypto.images import ImageTensor
from ptojax.frontends.pypto.library.convolution import load_image, output_window
from ptojax.frontends.pypto.library.fixpipe import draining, is_phased
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, integers
from ptojax.frontends.pypto.scalars import INTEGERS, converted
from ptojax.isa.operands import OutsideView, Window
from ptojax.numerics.dtypes import F8E8M0, NUMBERS
from ptojax.numerics.host import as_integer
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS

_FILL_BYTES = 32768
"""Of the tile through which `init_output` stores. The vendor does not say how large its own is."""


def _load(by_tile: bool) -> Callable[..., None]:
    def load(
        core: Core,
        dst_tile: Any,
        src_tensor: Any,
        offsets: Any = None,
        *,
        tile_offsets: Any = None,
        order: Any = None,
        l2_cache_mode: Any = None,
    ) -> None:
        tile, offsets = expect("the tile", dst_tile, PlacedTile), _given_offsets(offsets, tile_offsets, by_tile)
        expect("l2_cache_mode", l2_cache_mode or TLoadL2Hint.NormalFirstVictim, TLoadL2Hint)
        if tile.ref.image and not by_tile:
            load_image(core, tile, src_tensor, offsets, order)
        elif order is not None and len(integers("order", order)) == 3 and not by_tile:
            _load_merged(core, tile, src_tensor, offsets, integers("order", order))
        else:
            core.call("TLOAD", tile, _window(tile, src_tensor, offsets, order, by_tile))

    return load


def _store(by_tile: bool) -> Callable[..., None]:
    def store(
        core: Core,
        dst_tensor: Any,
        src_tile: Any,
        offsets: Any = None,
        *,
        tile_offsets: Any = None,
        relu_pre_mode: Any = None,
        scale: Any = None,
        order: Any = None,
        atomic: Any = AtomicType.AtomicNone,
        phase: Any = None,
        l2_cache_mode: Any = None,
    ) -> None:
        tile, dtype = expect("the tile", src_tile, PlacedTile), expect("the tensor", dst_tensor, TensorValue).dtype
        offsets = _given_offsets(offsets, tile_offsets, by_tile)
        expect("l2_cache_mode", l2_cache_mode or TStoreL2Hint.NormalFirstVictim, TStoreL2Hint)
        if order is not None and integers("order", order) != sorted(order):
            raise PtoError(f"a store cannot transpose, so order must be ascending, not {list(order)}")
        name, options = draining("TSTORE", tile, dtype, scale, relu_pre_mode)
        if expect("atomic", atomic, AtomicType) is AtomicType.AtomicAdd:
            options["atomic"] = "add"
        if isinstance(dst_tensor, ImageTensor) and not by_tile:
            window = output_window(tile, dst_tensor, offsets, order)
        else:
            window = _window(tile, dst_tensor, offsets, order, by_tile)
        core.call(name, window, tile, is_in_phase=is_phased(phase), **options)

    return store


def _given_offsets(offsets: Any, tile_offsets: Any, by_tile: bool) -> Any:
    if tile_offsets is not None and (offsets is not None or not by_tile):
        raise PtoError("tile_offsets is the name of the offsets in pl.load_tile and pl.store_tile, and goes alone")
    return offsets if tile_offsets is None else tile_offsets


def init_output(core: Core, tensor: Any, *, offset: Any = 0, size: Any, value: Any = 0) -> None:
    """It fills a tile of its own, so unlike the vendor's it disturbs none of the kernel's."""
    whole = expect("tensor", tensor, TensorValue).window
    first, count = as_integer("offset", offset), as_integer("size", size)
    if tensor.shape is None or whole.dtype not in NUMBERS:
        raise PtoError("pl.init_output takes a tensor with a shape, whose type is not only for storage")
    if min(first, count) < 0 or first + count > prod(whole.shape):
        raise PtoError(f"{count} elements from {first} do not fit in a {dims(whole.shape)} tensor")
    filled = core.scratch((1, _FILL_BYTES // whole.dtype.size), whole.dtype)
    core.call("TEXPANDS", filled, value if type(value) is int else converted(value, whole.dtype))
    for start in range(first, first + count, filled.shape[1]):
        valid = 1, min(filled.shape[1], first + count - start)
        core.call("TSTORE", strided_view(advanced(whole, start), valid), filled.view(valid=valid))


def _load_merged(core: Core, tile: PlacedTile, tensor: Any, offsets: Any, axes: list[int]) -> None:
    """Two axes of the tensor make up the rows of an NZ tile or, in reverse order, the columns of a ZN tile."""
    whole, starts = _shaped(tensor, offsets)
    layout, (outer, inner, across) = "nz" if axes == sorted(axes) else "zn", sorted(axes)
    if not (0 <= outer < inner < across == len(starts) - 1 and axes[1] == inner) or tensor.is_fractal:
        raise PtoError(f"an order of three axes must run up to an ND tensor's last or down from it, unlike {axes}")
    if tile.space != "mat" or tile.ref.layout != layout or tile.dtype is not whole.dtype or tile.dtype.bits == 4:
        needs = f"a Mat tile in {layout.upper()} of the tensor's type, which must have 8 bits or more"
        raise PtoError(f"the order {axes} needs {needs}")
    if starts[inner] or not whole.shape[inner]:
        raise PtoError(f"axis {inner} is merged, so it is read from 0 and must not be empty")
    tile = tile if layout == "nz" else tile.transposed()
    (rows, columns), group = tile.ref.valid, whole.shape[inner]
    picks: list[int | range] = list(starts)
    picks[across] = range(starts[across], starts[across] + columns)
    for top in range(0, rows, group):  # TLOAD cuts one matrix at a time into fractals
        count = min(group, rows - top)
        picks[outer], picks[inner] = starts[outer] + top // group, range(count)
        core.call("TLOAD", tile.part((top, 0), (count, columns)), part_of(whole, picks))


def _shaped(tensor: Any, offsets: Any) -> tuple[Window, list[int]]:
    if expect("the tensor", tensor, TensorValue).shape is None:
        raise PtoError("a pointer has no shape; give it one with pl.make_tensor")
    whole, starts = tensor.window, integers("offsets", offsets)
    if len(starts) != len(whole.shape):
        raise PtoError(f"a {dims(whole.shape)} tensor takes {len(whole.shape)} offsets, not {len(starts)}")
    return whole, starts


def _window(tile: PlacedTile, tensor: TensorValue, offsets: Any, order: Any, by_tile: bool) -> Window:
    """The window of the tile's valid shape at `offsets`, which count elements or tiles."""
    ref, (whole, starts) = tile.ref, _shaped(tensor, offsets)
    shape, strides = whole.shape, whole.strides
    if ref.image or isinstance(tensor, ImageTensor):
        raise PtoError(
            "pl.load takes an NCHW or NCDHW tensor into a convolution's tile, and pl.store fills one from Acc"
        )
    if tile.space != "acc" and whole.dtype.size != ref.dtype.size:
        raise PtoError(f"the tile is {tile.dtype} but the tensor is {whole.dtype}")
    if tensor.is_fractal:
        return _in_fractals(tile, whole, starts, order, by_tile)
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
    if order is None and not tensor.steps and _is_strided_column(tile, steps):
        fault = "a tile of one column moves elements that follow each other in memory, and not a column of the tensor"
        tile.builder.warn("constraint", f"{fault} [rule window-layout]")
        return Window(whole.memory, part.start, dtype, counts, (dtype.size, dtype.size * counts[0]), outside)
    if outside and min(axes) and _only_runs_on(picks, shape, min(axes)):
        outside = OutsideView(outside)
    return Window(whole.memory, part.start, dtype, counts + (2,) * is_paired, steps + (1,) * is_paired, outside)


def _is_strided_column(tile: PlacedTile, steps: tuple[int, ...]) -> bool:
    """A strict launch leaves it to the instruction's rule, which refuses it."""
    is_column = tile.space == "vec" and tile.shape[1] == 1 and tile.ref.valid[0] > 1
    return is_column and steps[0] != tile.dtype.size and not tile.builder.common.is_strict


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
    if tensor.is_fractal or rank < 2 or (order is not None and len(order) != 2):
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


def _in_fractals(tile: PlacedTile, whole: Window, starts: list[int], order: Any, by_tile: bool) -> Window:
    """The last two axes are stored block of columns by block of columns, and the others count such matrices."""
    block, rank = BLOCK_BYTES // whole.dtype.size, len(whole.shape)
    if rank < 2 or (order is not None and integers("order", order) != [rank - 2, rank - 1]):
        raise PtoError("an NZ tensor moves by its last two axes, in ascending order")
    (*batch, top, left), (rows, columns) = starts, tile.ref.packed(tile.ref.valid)
    if by_tile:
        top, left = top * tile.shape[0], left * tile.ref.packed(tile.shape)[1]
    height, width = whole.shape[-2:]
    if height % FRACTAL_ROWS or rows % FRACTAL_ROWS or any(x % block for x in (width, columns, left)):
        given = f"{rows}x{columns} from column {left} of {height}x{width}"
        raise PtoError(f"an NZ tensor holds and moves whole {FRACTAL_ROWS}x{block} fractals, unlike {given}")
    matrix = part_of(whole, [*batch, range(height), range(width)])
    outside = part_of(whole, [*batch, range(top, top + rows), range(left, left + columns)]).outside
    start = matrix.start + (left // block * height + top) * BLOCK_BYTES
    shape = columns // block, rows // FRACTAL_ROWS, FRACTAL_ROWS, block
    strides = height * BLOCK_BYTES, FRACTAL_ROWS * BLOCK_BYTES, BLOCK_BYTES, whole.dtype.size
    return Window(whole.memory, start, whole.dtype if tile.space == "acc" else tile.ref.dtype, shape, strides, outside)


_TRANSFERS = {"load": _load(False), "load_tile": _load(True), "store": _store(False), "store_tile": _store(True)}
FUNCTIONS: dict[str, Callable[..., None]] = _TRANSFERS | {"init_output": init_output}
REACHES = {name: partial(_reach, by_tile=name.endswith("_tile")) for name in _TRANSFERS}
