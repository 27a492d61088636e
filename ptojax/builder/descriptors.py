"""Global tensors as the vendor's library describes them: a layout, five sizes and five strides.

That library takes some sizes of a transfer from the tensor and others from the tile, and ignores the strides that the
layout implies. This module works out which bytes it would move, as a tile and a window that agree.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from ptojax.builder.core import CoreBuilder
from ptojax.errors import Finding, PtoError, Severity, dims
from ptojax.isa.operands import Format, TileRef, Window
from ptojax.isa.regions import Pair, ceil_div, round_up
from ptojax.isa.tile.formats import LOADED
from ptojax.numerics.dtypes import I4, DType
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, Target, by_target
from ptojax.trace.blame import calling_line


class Descriptor(NamedTuple):
    """Sizes and strides count elements, each of which is half a byte in a 4-bit type."""

    layout: str
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Library(NamedTuple):
    steps_by_gaps: bool
    """From the end of one line it skips the tensor's stride less its width, even if the tile's width was moved."""
    cuts_whole_tensor: bool
    """A matrix that becomes fractals, or one row in mat memory, has the tensor's width and not the tile's."""
    pads_mat: bool
    """Rows without fractals are filled up to 32 bytes in mat memory, with zeros if the tile has no pad value."""
    drains: tuple[str, ...]
    """The layouts in which an accumulator is stored."""
    images: tuple[str, ...]
    """The layouts that are loaded into a ConvTile unchanged."""
    lacks: tuple[DType, ...]
    """The types that a tile may have, but not in a load or a store."""
    matches_images: bool
    """A tensor has all the sizes of its ConvTile. Otherwise only filters have to, and only in height and width."""


_OLDER = _Library(
    True,
    True,
    False,
    ("ND", "NZ", "NC1HWC0", "NDC1HWC0"),
    ("NC1HWC0", "NDC1HWC0", "FRACTAL_Z", "FRACTAL_Z_3D"),
    (I4,),
    False,
)
_NEWER = _Library(False, False, True, ("ND", "NZ", "NHWC", "NCHW", "NCDHW"), ("NC1HWC0", "FRACTAL_Z"), (), True)
_LIBRARIES = by_target(a2a3=_OLDER, a5=_NEWER, cpu_sim=_NEWER)


class _Route(NamedTuple):
    tile: TileRef
    axes: tuple[tuple[int, int], ...]
    """The window's, each with a count and a stride in bytes."""
    stated: Pair
    """The matrix that the tensor describes."""
    is_skewed: bool = False
    """The lines that move are not where the tensor has its own."""
    attributes: Mapping[str, Any] = {}
    fault: str | None = None
    """Anything else that only a debug build refuses."""


def lined_up(
    builder: CoreBuilder, name: str, tile: TileRef, pointer: Window, tensor: Descriptor
) -> tuple[TileRef, Window, Mapping[str, Any]]:
    """The tile, the window and the attributes of the load or store `name`."""
    try:
        route, fault = _checked_route(builder.target, name == "TLOAD", tile, tensor, builder.common.is_strict)
    except PtoError as error:
        raise PtoError(f"{name} on {builder.target}: {error}") from None
    if fault:
        report(builder, f"{name} on {builder.target}: {fault} [rule window-shape]")
    if refusal := _refusal(_LIBRARIES[builder.target], tile, tensor):
        report_fault(builder, f"{name} on {builder.target}: {refusal}, so it would not compile [rule tensor-type]")
    moved, (shape, strides) = route.tile, zip(*route.axes, strict=True)
    dtype = tensor.dtype if tile.memory.space == "acc" else moved.dtype
    window = Window(pointer.memory, pointer.start, dtype, shape, strides, pointer.outside)
    if fault and window.overrun and len(shape) == 2 and not builder.common.is_strict:
        moved, window = _within_array(tile, moved, window)
    return moved, window, route.attributes


def as_declared(pointer: Window, tensor: Descriptor) -> Window:
    """All of the tensor, for an instruction that takes no size from a tile."""
    shape, strides = tensor.shape, tensor.strides
    if min(*shape, *strides) < 0:
        raise PtoError(f"a tensor's sizes and strides must not be negative, unlike {list(shape)} and {list(strides)}")
    while len(shape) > 2 and shape[0] == 1 and tensor.layout != "NZ":
        shape, strides = shape[1:], strides[1:]
    if tensor.dtype.bits == 4:
        shape = *shape[:-1], ceil_div(shape[-1], 2)
    steps = tuple(_bytes(stride, tensor.dtype) for stride in strides)
    return Window(pointer.memory, pointer.start, tensor.dtype, shape, steps, pointer.outside)


def report(builder: CoreBuilder, message: str) -> None:
    """Of what only the vendor's debug build refuses."""
    severity: Severity = "error" if builder.common.is_strict else "warning"
    builder.recorder.report(Finding("constraint", severity, message, (builder.line or calling_line(),)))


def report_fault(builder: CoreBuilder, message: str) -> None:
    """Of what the vendor's compiler refuses or a chip gets wrong, though it has a meaning here. The run goes on."""
    finding = Finding("constraint", "error", message, (builder.line or calling_line(),), True)
    builder.recorder.report(finding, cause=message.rpartition("[rule ")[2])


def _refusal(library: _Library, tile: TileRef, tensor: Descriptor) -> str | None:
    """What a window no longer shows."""
    (layout, dtype, shape, _), space = tensor, tile.memory.space
    if tile.dtype in library.lacks:
        return f"the tile is {tile.dtype} and not bytes"
    if layout == "NCDHW" and tile.image and tile.image.format is Format.NC1HWC0:
        return "the tensor is NCDHW and the ConvTile not NDC1HWC0"
    is_filters = bool(tile.image and len(tile.image.shape) == 4 and layout.startswith(Format.FRACTAL_Z))
    if layout == "NZ" or is_filters:
        block = shape[4] if space == "acc" else BLOCK_BYTES * 8 // dtype.bits
        if shape[3:] != (FRACTAL_ROWS, block):
            return f"the tensor's fractals are {dims(shape[3:])} and not {dims((FRACTAL_ROWS, block))}"
    if layout.startswith("MX_") and tile.stored(tile.shape)[0] > 1:
        is_cut = layout.endswith(("ZZ", "NN"))
        if shape[4] != 2 or (shape[3] != FRACTAL_ROWS if is_cut else shape[:2] != (1, 1)):
            return f"the tensor is {dims(shape)} and not {'fractals of 16' if is_cut else 'one matrix of'} pairs"
    return None


def _within_array(stated: TileRef, moved: TileRef, window: Window) -> tuple[TileRef, Window]:
    """Lines past the tile's valid ones, which move only because the tensor has them, stop at the end of the array."""
    axis = int(moved.layout in ("col_major", "zn"))
    if not window.strides[axis]:
        return moved, window
    excess = ceil_div(window.end - window.memory.size, window.strides[axis])
    lines = min(window.shape[axis], max(window.shape[axis] - excess, stated.valid[axis]))
    valid, shape = ((pair[0], lines) if axis else (lines, pair[1]) for pair in (moved.valid, window.shape))
    return moved._replace(valid=valid), window._replace(shape=shape)


@lru_cache(maxsize=4096)
def _checked_route(
    target: Target, is_load: bool, tile: TileRef, tensor: Descriptor, is_strict: bool
) -> tuple[_Route, str | None]:
    """With what is amiss. A tensor that is merely larger than what moves is no fault unless the launch is strict."""
    if min(tensor.shape) < 0:
        raise PtoError(f"the tensor's sizes must not be negative, unlike {dims(tensor.shape)}")
    if tile.memory.space != "acc":
        if tensor.dtype.size != tile.dtype.size:
            raise PtoError(f"the tensor is {tensor.dtype} but the tile is {tile.dtype}; they must have one size")
        if not is_load and tensor.dtype.bits == tile.dtype.bits:
            tile = tile._replace(dtype=tensor.dtype)  # an atomic store adds in the tensor's type
    library = _LIBRARIES[target]
    route = _router(library, is_load, tile, tensor.layout)(library, tile, tensor)
    axes = tuple((count, stride if count > 1 else max(stride, 0)) for count, stride in route.axes)
    while len(axes) > 2 and axes[0][0] == 1 and not (tile.image or tile.block):
        axes = axes[1:]
    if any(stride < 0 for _, stride in axes):
        raise PtoError(f"a tensor of {dims(tensor.shape)} with strides {list(tensor.strides)} is walked backwards")
    route, moved = route._replace(axes=axes), route.tile.valid
    if tile.image or route.fault:
        return route, route.fault
    sizes = f"the tensor is {dims(route.stated)} but the tile's valid shape is {dims(tile.valid)}"
    if route.is_skewed:
        return route, f"{sizes}, so each line starts further from where the tensor has it"
    if moved != tile.valid:
        return route, f"{sizes}, so {dims(moved)} is moved"
    is_within = all(map(int.__le__, moved, route.stated))
    return route, None if route.stated == moved or (is_within and not is_strict) else f"{sizes}, all of which is moved"


_Router = Callable[[_Library, TileRef, Descriptor], _Route]


def _router(library: _Library, is_load: bool, tile: TileRef, layout: str) -> _Router:
    space, pair = tile.memory.space, (layout, tile.layout)
    if tile.image:
        if is_load and layout == tile.image.format and layout in library.images:
            return _image
        if is_load and layout in LOADED:
            return _converted
        raise PtoError(f"there is no transfer between a tensor in {layout} and a ConvTile in {tile.image.format}")
    if space == "acc" and not is_load:
        if layout in library.drains:
            return _drained
    elif pair in (("ND", "row_major"), ("DN", "col_major")) or (not is_load and not tile.block and 1 in tile.shape):
        return _lines
    elif pair == ("NZ", "nz"):
        return _fractals_into_vec if is_load and space == "vec" else _fractals
    elif is_load and space == "mat":
        if pair in (("ND", "nz"), ("DN", "nz"), ("DN", "zn")):
            return _cut
        if tile.layout == "zz" and tile.shape[0] == 1:
            return _one_row_of_scales
        if (layout[:4], tile.layout) in (("MX_A", "zz"), ("MX_B", "nn")):
            return _scales
    raise PtoError(f"there is no transfer between a tensor in {layout} and a {tile.layout} tile in {space} memory")


def _bytes(count: int, dtype: DType) -> int:
    return ceil_div(count * dtype.bits, 8)


def _grown(tile: TileRef, valid: Pair) -> TileRef:
    """The tile with that much valid. A placed one runs on into what follows it, along the axis that is stored last."""
    axis = int(tile.layout in ("col_major", "nz", "nn"))
    if not tile.memory.is_private and valid[axis] > tile.shape[axis]:
        step = {"nz": tile.block, "zn": tile.block, "zz": FRACTAL_ROWS, "nn": FRACTAL_ROWS}.get(tile.layout, 1)
        size = round_up(valid[axis], step)
        tile = tile._replace(shape=(tile.shape[0], size) if axis else (size, tile.shape[1]))
    if not tile.holds(valid):
        raise PtoError(f"the tensor has {dims(valid)} moved, which does not fit in the {dims(tile.shape)} tile")
    return tile._replace(valid=valid)


def _lines(library: _Library, tile: TileRef, tensor: Descriptor) -> _Route:
    """The tensor says how many rows move, and the tile how long they are. Or columns, if the tile is stored so."""
    order, dtype = -1 if tile.layout == "col_major" else 1, tile.dtype
    (lines, width), pitch = tensor.shape[3:][::order], tensor.strides[3:][::order][0]
    total, length = prod(tensor.shape[:3]) * lines, tile.valid[::order][1]
    if tile.memory.space == "mat":
        is_one_line = library.cuts_whole_tensor and tile.shape[::order][0] == 1
        length = width if is_one_line else length
        tile = tile._replace(pad="zero" if is_one_line else (tile.pad or "zero") if library.pads_mat else None)
    skew = length - width if library.steps_by_gaps and lines > 1 else 0
    if skew and order < 0:  # the gap within the tile follows from the tensor's width too
        block = BLOCK_BYTES // dtype.size
        tile = tile._replace(shape=(round_up(length, block) + (tile.shape[0] - width) // block * block, tile.shape[1]))
    outer = zip(tensor.shape[:3], (_bytes(x, dtype) for x in tensor.strides), strict=False)
    inner = (lines, _bytes(pitch + skew, dtype)), (_bytes(length, dtype) // dtype.size, dtype.size)
    valid, stated = ((total, x) if order > 0 else (x, total) for x in (length, width))
    return _Route(_grown(tile, valid), (*outer, *inner[::order]), stated, bool(skew))


def _fractals(library: _Library, tile: TileRef, tensor: Descriptor) -> _Route:
    """The tensor says how many columns of fractals move, and the tile how many rows of each."""
    (outer, count, down, height, width), dtype, rows = tensor.shape, tile.dtype, tile.valid[0]
    block = BLOCK_BYTES * 8 // dtype.bits
    skew = (rows - down * height) * block if library.steps_by_gaps and count > 1 else 0
    axes = (
        (outer, _bytes(tensor.strides[0], dtype)),
        (count, _bytes(tensor.strides[1] + skew, dtype)),
        (rows, BLOCK_BYTES),
        (BLOCK_BYTES // dtype.size, dtype.size),
    )
    moved = _grown(tile._replace(block=BLOCK_BYTES // dtype.size), (rows, outer * count * block))
    return _Route(moved, axes, (down * height, outer * count * width), bool(skew))


def _fractals_into_vec(library: _Library, tile: TileRef, tensor: Descriptor) -> _Route:
    return _fractals(library._replace(steps_by_gaps=False), tile, tensor)


def _cut(library: _Library, tile: TileRef, tensor: Descriptor) -> _Route:
    """A matrix becomes fractals. The tensor says how many stored rows move."""
    (*leading, rows, columns), dtype = tensor.shape, tile.dtype
    if prod(leading) != 1:
        raise PtoError(f"a tensor that is cut into fractals must be one matrix, not {dims(tensor.shape)}")
    valid = rows, columns
    if not library.cuts_whole_tensor:
        valid = (tile.valid[0], columns) if tile.layout == "zn" else (rows, tile.valid[1])
    if tensor.layout == "ND":
        strides = _bytes(tensor.strides[3], dtype), dtype.size
    else:
        strides = dtype.size, _bytes(tensor.strides[4], dtype)
    return _Route(_grown(tile, valid), tuple(zip(tile.packed(valid), strides, strict=True)), (rows, columns))


def _one_row_of_scales(library: _Library, tile: TileRef, tensor: Descriptor) -> _Route:
    row = tile._replace(layout="row_major", block=0, pad=tile.pad or "zero")
    return _Route(row, ((1, 0), (tile.valid[1], tile.dtype.size)), (1, prod(tensor.shape)))


def _scales(library: _Library, tile: TileRef, tensor: Descriptor) -> _Route:
    """Scales move in pairs. The tensor says how many fractals move, but the tile how much of a matrix."""
    order, (shape, strides) = 1 if tile.layout == "zz" else -1, tensor[2:]
    if tensor.layout in ("MX_A_ZZ", "MX_B_NN"):
        lines, length = shape[0] * shape[1] * FRACTAL_ROWS, 2 * shape[2]
        valid = (lines, length) if order > 0 else (length, lines)
        fractal = (shape[2], 2 * FRACTAL_ROWS), (FRACTAL_ROWS, 2), (2, 1)
        return _Route(_grown(tile, valid), (*zip(shape[:2], strides, strict=False), *fractal), valid)
    lines, pairs = tile.valid[::order][0], tile.valid[::order][1] // 2
    if tensor.layout in ("MX_A_ND", "MX_B_DN"):
        axes, stated = ((lines, strides[2]), (pairs, 2)), (shape[2], 2 * shape[3])
    else:
        axes, stated = ((lines, 2), (pairs, strides[2] // max(strides[3], 1) * 2)), (shape[3], 2 * shape[2])
    valid, stated = (pair if order > 0 else (pair[1], pair[0]) for pair in ((lines, 2 * pairs), stated))
    return _Route(tile._replace(valid=valid), (*axes[::order], (2, 1)), stated)


def _drained(library: _Library, tile: TileRef, tensor: Descriptor) -> _Route:
    """An accumulator's valid region moves, whatever the tensor's sizes."""
    (layout, dtype, shape, strides), (rows, columns), size = tensor, tile.valid, tensor.dtype.size
    if layout in ("ND", "NHWC"):
        route = _Route(tile, ((rows, strides[3] * size), (columns, size)), (prod(shape[:4]), shape[4]))
        if layout == "ND" and (shape[4] > columns or (library.cuts_whole_tensor and prod(shape[:3]) > 1)):
            fault = f"the tensor is {dims(shape)}, not one matrix as wide as the tile's {columns} valid columns"
            return route._replace(fault=f"{fault}, so the chip may store nothing, or the wrong rows")
        return route
    if layout in ("NCHW", "NCDHW"):
        channels = 2 if layout == "NCHW" else 1
        stated = shape[channels - 1] * shape[3] * shape[4], shape[channels]
        return _Route(tile, ((rows, size), (columns, strides[channels] * size)), stated)
    if layout == "NZ":
        block, pixels, stated = shape[4], shape[2] * shape[3], (shape[2] * shape[3], shape[0] * shape[1] * shape[4])
    elif layout == "NC1HWC0":
        block, pixels = shape[4], shape[0] * strides[1] // max(strides[3], 1)
        stated = shape[0] * shape[2] * shape[3], shape[1] * block
    else:
        block = FRACTAL_ROWS if dtype.name == "i32" else BLOCK_BYTES // size
        pixels = shape[0] * strides[2] // max(strides[4], 1)
        stated = shape[0] * shape[3] * shape[4], shape[1] * shape[2] * block
    if block not in (BLOCK_BYTES // size, FRACTAL_ROWS):
        raise PtoError(f"the last size of a tensor of {dtype} in {layout} cannot be {block}")
    axes = (ceil_div(columns, block), pixels * block * size), (rows, block * size), (block, size)
    return _Route(tile, axes, stated)


def _image(library: _Library, tile: TileRef, tensor: Descriptor) -> _Route:
    """The ConvTile's sizes decide, and its pixels follow each other without gaps."""
    assert tile.image
    shape, size, (_, _, stated, strides) = tile.image.shape, tile.dtype.size, tensor
    block = BLOCK_BYTES // size
    if shape[-1] != block:
        raise PtoError(f"the C0 channels of a ConvTile that is loaded must make 32 bytes, not {shape[-1] * size}")
    counts: tuple[int, ...]
    if len(shape) == 4:
        counts, steps, width = (shape[0], shape[1] * shape[2]), [strides[1]], stated[2] * stated[3]
    else:
        counts, steps, width = shape[:-1], list(strides[: len(shape) - 2]), stated[len(shape) - 2]
    if library.steps_by_gaps:
        is_filter = tensor.layout in (Format.FRACTAL_Z, Format.FRACTAL_Z_3D)
        if is_filter or steps[-1] != counts[-1] * block:
            steps[-1] += (counts[-1] - width) * block
        if is_filter:
            steps = [steps[-1] * prod(counts[axis + 1 : -1]) for axis in range(len(steps))]
    rows = prod(counts), block
    axes = (*zip(counts, (step * size for step in (*steps, block)), strict=True), (block, size))
    route = _Route(tile._replace(shape=rows, valid=rows, layout="row_major", block=0), axes, rows)
    if library.matches_images:
        is_alike = stated[1:] == shape if len(shape) == 4 else stated[:4] == shape[:4]
    else:
        is_alike = len(shape) == 4 or not tensor.layout.startswith(Format.FRACTAL_Z) or stated[1:3] == shape[1:3]
    return route if is_alike else route._replace(fault=_unlike(tensor, shape))


def _unlike(tensor: Descriptor, shape: tuple[int, ...]) -> str:
    return f"the tensor is {dims(tensor.shape)} but the ConvTile {dims(shape)}, whose sizes decide"


def _converted(library: _Library, tile: TileRef, tensor: Descriptor) -> _Route:
    """A tensor with four axes has them last."""
    assert tile.image
    axes = [*zip(tensor.shape, (x * tile.dtype.size for x in (*tensor.strides[:4], 1)), strict=True)]
    axes = axes[-len(tensor.layout) :]
    fault = None
    if tile.image.format in (Format.NC1HWC0, Format.NDC1HWC0):
        fault = None if axes[0][0] == tile.image.shape[0] else _unlike(tensor, tile.image.shape)
        axes[0] = tile.image.shape[0], axes[0][1]
    return _Route(tile, tuple(axes), tile.valid, attributes={"format": Format(tensor.layout)}, fault=fault)
