"""Pointers, views and tiles: making them, and reading or writing one element."""

from math import prod
from operator import mul
from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.frontends.asm.frame import (
    Frame,
    Handler,
    Pointer,
    group,
    indices,
    integer_attribute,
    last_type,
    operands,
    shown,
)
from ptojax.frontends.asm.scalars import Counts, as_element, wrapped
from ptojax.frontends.asm.tree import Op, Word, as_pad
from ptojax.frontends.asm.types import GlobalType, TileType, Type, Unstated
from ptojax.frontends.python import INTRINSICS, Tile
from ptojax.frontends.python.intrinsics import issue
from ptojax.frontends.python.tile import usual_layout
from ptojax.isa.forms import read_pad
from ptojax.isa.operands import TRANSPOSED, Image, Layout, Scalar, Window
from ptojax.isa.regions import Pair, ceil_div
from ptojax.isa.tile.memory import PRELOAD
from ptojax.isa.tile.queues import SET_VALUE
from ptojax.numerics.dtypes import DType
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS
from ptojax.trace.blame import calling_line

MAX_BUFFERS = 1024


def make_tile(
    frame: Frame, kind: TileType, valid: tuple[int | None, int | None] = (None, None), loc: str = "vec"
) -> Tile:
    """`valid` gives the sizes that the type leaves open. Without one, all is valid."""
    loc, layout, target = kind.loc or loc, kind.layout, frame.core.stream.recorder.target
    if loc == "scaling" and kind.fractal == 32:
        loc = "scale_right" if layout == "nn" else "scale_left"
    if loc in ("left", "acc") or layout is None:  # whatever the text says of the first two, the target decides
        layout = "row_major" if loc == "mat" and kind.loc else usual_layout(loc, kind.shape, target)
    sizes = [stated if stated is not None else given for stated, given in zip(kind.valid, valid, strict=True)]
    rows, columns = (most if size is None else size for size, most in zip(sizes, kind.shape, strict=True))
    down, across = _scales(kind, layout)
    blocks = {32: 2, 512: BLOCK_BYTES // kind.dtype.size, 1024: FRACTAL_ROWS}
    block = None if layout.endswith("major") or loc == "acc" or loc.startswith("scale_") else blocks[kind.fractal]
    shape = down * kind.shape[0], across * kind.shape[1]
    return Tile(shape, kind.dtype, loc, layout, (down * rows, across * columns), kind.pad, _block=block)


def _scales(kind: Type | None, layout: Layout) -> Pair:
    """How many elements the text's rows and columns stand for."""
    is_paired = isinstance(kind, TileType) and kind.counts_pairs
    return (1, 1) if not is_paired else (2, 1) if layout in TRANSPOSED else (1, 2)


def _tile_type(op: Op) -> TileType:
    if op.types and isinstance((op.result_types or op.types)[-1], Unstated):
        raise PtoError(f"{op.name} needs a whole tile type, as nothing else says what the tile is")
    return last_type(op, TileType, "a tile type")


def _allocate(frame: Frame, op: Op, position: int = 0) -> Tile:
    kind, valid = _tile_type(op), list[int | None]()
    for key, stated in zip(("valid_row", "valid_col"), kind.valid, strict=True):
        if (stated is None) != (key in op.groups) and op.name == "alloc_tile":
            raise PtoError(f"{key} must be given if the type has ? for that size, and only then")
        valid.append(frame.integer(group(op, key, 1)[0]) if key in op.groups else None)
    tile = make_tile(frame, kind, (valid[0], valid[1]))
    if integer_attribute(op.attributes, "sub_block", 0):
        if frame.core.core_id.kind != "cube" or tile.loc != "vec":
            raise PtoError("sub_block is for the cube to name a tile of its second vector core")
        tile._ref = tile._ref._replace(memory=tile._ref.memory._replace(core=frame.core.stream.owner_of("vec") + 1))
    if "addr" in op.groups:
        INTRINSICS["TASSIGN"](tile, frame.integer(group(op, "addr", 1)[0]) + position * tile._ref.size)
    if isinstance(image := op.attributes.get("image"), dict):
        tile._ref = tile._ref._replace(image=_image(image, tile))
    return tile


def _image(fields: dict[str, Any], tile: Tile) -> Image:
    lengths = {"shape": 5, "filter": 2, "stride": 2, "dilation": 2, "padding": 4}
    for key, length in lengths.items():
        given = fields.get(key)
        if not isinstance(given, list) or len(given) != length or not all(isinstance(x, int) for x in given):
            raise PtoError(f"an image needs {length} integers for {key}")
    if (prod(fields["shape"][:-1]), fields["shape"][-1]) != tile.shape:
        raise PtoError(f"an image of {dims(fields['shape'])} does not fill a {dims(tile.shape)} tile")
    pad = read_pad("pad_value", as_pad(fields.get("pad_value", "zero")))
    return Image._make([*(tuple(fields[key]) for key in lengths), pad])


def _allocate_several(frame: Frame, op: Op) -> Any:
    if not 0 < (count := _tile_type(op).buffers) <= MAX_BUFFERS:
        raise PtoError(f"count must be 1 to {MAX_BUFFERS}, not {count}")
    return [tuple(_allocate(frame, op, position) for position in range(count))]


def _one_of_several(frame: Frame, op: Op) -> Any:
    (item,) = operands(op, 1)
    tiles, position = frame.of_kind(item, tuple, "a multi-buffer"), frame.integer(indices(op, item, 1)[0])
    if not 0 <= position < len(tiles) or not isinstance(tiles[0], Tile):
        raise PtoError(f"{shown(item)} has no buffer {position}")
    return tiles[position]


def _assign(frame: Frame, op: Op) -> Tile | None:
    item, *rest = (item for item in operands(op, 2, 3) if item != Word("tile"))  # as in `@tile(0x400)`
    if len(rest) != 1:
        raise PtoError("tassign takes a tile and an address")
    frame.call(op, "TASSIGN", tile := frame.tile(item), frame.integer(rest[0]))
    if array := frame.core.settings.pop(("argument", tile), None):  # the manual places its inputs before it uses them
        preload(tile, array)
    return tile if op.results else None


def preload(tile: Tile, array: Window) -> None:
    """Fill the valid region, or all of the tile if the array is that large."""
    ref = tile._ref
    issue(
        PRELOAD,
        PRELOAD.pack(
            ref._replace(parent_end=ref.start + ref.size) if array.valid != ref.packed(ref.shape) else ref, array
        ),
    )


def _set_valid(frame: Frame, op: Op) -> None:
    item, *sizes = operands(op, 3)
    tile = frame.tile(item)
    tile.set_valid(*map(mul, frame.integers(sizes), _scales([*op.types, None][0], tile.layout)))


def _valid_shape(frame: Frame, op: Op) -> list[int]:
    tile = frame.tile(operands(op, 1)[0])._ref
    sizes = list(map(ceil_div, tile.valid, _scales([*op.types, None][0], tile.layout)))
    return {"tile_valid_rows": sizes[:1], "tile_valid_cols": sizes[1:]}.get(op.name, sizes)


def _part_of_tile(frame: Frame, op: Op) -> Any:
    (item,) = operands(op, 1)
    if isinstance(frame.value(item), Window):
        return _partition(frame, op)
    parent, origin = frame.tile(item), frame.integers(indices(op, item, 2))
    sizes, ref = frame.integers(group(op, "sizes", 2)), parent._ref
    if any(first + count > most for first, count, most in zip(origin, sizes, parent.shape, strict=True)):
        raise PtoError(f"{dims(sizes)} from row {origin[0]}, col {origin[1]} does not fit in {dims(parent.shape)}")
    stated = _tile_type(op).valid
    valid = (
        frame.integers(group(op, "valid", 2))
        if "valid" in op.groups
        else [a or b for a, b in zip(stated, sizes, strict=True)]
    )
    # A part steps from row to row as its parent does, so it has its own shape only where that comes to the same.
    own = ref._replace(shape=(sizes[0], sizes[1]))
    shape = (
        own.shape
        if own.region().axes == ref.region().axes
        or (ref.stored(own.shape)[0] == 1 and not ref.block and not own.pitch % BLOCK_BYTES)
        else ref.shape
    )
    part = Tile(shape, ref.dtype, parent.loc, parent.layout, (valid[0], valid[1]), ref.pad, _block=ref.block or None)
    INTRINSICS["TSUBVIEW"](part, parent, *origin)
    return part


def _reshape(frame: Frame, op: Op) -> Tile | None:
    parent = frame.tile(operands(op, 1)[0])
    tile = frame.tile(group(op, "outs", 1)[0]) if "outs" in op.groups else make_tile(frame, _tile_type(op))
    is_alike = tile.shape == parent.shape or (tile.shape == parent.shape[::-1] and 1 in tile.shape)
    if is_alike and "outs" not in op.groups and None in _tile_type(op).valid:
        tile.set_valid(*parent.valid[:: 1 if tile.shape == parent.shape else -1])
    frame.call(op, "TRESHAPE", tile, parent)
    return tile if op.results else None


def _alias(frame: Frame, op: Op) -> Tile:
    parent, tile = frame.tile(operands(op, 1)[0])._ref, _allocate(frame, op)
    if (offset := integer_attribute(op.attributes, "offset", 0)) < 0 or offset % tile._ref.dtype.size:
        raise PtoError(f"offset must be a whole number of elements, not {offset} bytes")
    tile._ref = tile._ref._replace(memory=parent.memory, start=parent.start + offset)
    return tile


def _global_type(op: Op) -> GlobalType:
    kind = last_type(op, GlobalType, "a pointer or view type")
    if kind.space != "gm":
        raise PtoError(
            f"a pointer into {kind.space} memory belongs to the register-level VPTO dialect, which is not supported"
        )
    return kind


def retyped(window: Window, dtype: DType) -> Window:
    """As in C, only the width of an element has to agree."""
    return window._replace(dtype=dtype) if window.dtype.size == dtype.size else window


def _make_view(frame: Frame, op: Op) -> Window:
    base, shape = frame.pointer(operands(op, 1)[0]), frame.integers(group(op, "shape"))
    strides = frame.integers(group(op, "strides", len(shape)))
    if min(shape + strides, default=0) < 0:
        raise PtoError(f"a view's shape and strides cannot be negative, as {list(shape)} and {list(strides)} are")
    view = base._replace(shape=shape, strides=tuple(stride * base.dtype.size for stride in strides))
    if "views" in frame.core.shared:
        frame.core.shared["views"].append(view)
    return view


def part_of(view: Window, offsets: tuple[int, ...], sizes: tuple[int, ...]) -> Window:
    outside = view.outside
    for axis, (first, count, most) in enumerate(zip(offsets, sizes, view.shape, strict=True)):
        if count < 0:
            raise PtoError(f"a view's size cannot be negative, as {count} is")
        if count and not 0 <= first <= most - count:
            outside = (
                outside or f"{first}:{first + count} on axis {axis} of a {dims(view.shape)} view of {view.memory.owner}"
            )
    start = view.start + sum(first * stride for first, stride in zip(offsets, view.strides, strict=True))
    return view._replace(start=start, shape=sizes, outside=outside)


def _partition(frame: Frame, op: Op) -> Window:
    view = frame.view(operands(op, 1)[0])
    return part_of(view, *(frame.integers(group(op, key, len(view.shape))) for key in ("offsets", "sizes")))


def _of_view(frame: Frame, op: Op) -> int:
    item, number = operands(op, 2)
    view, axis = frame.view(item), frame.integer(number)
    if not 0 <= axis < len(view.shape):
        raise PtoError(f"a {dims(view.shape)} view has no axis {axis}")
    return view.shape[axis] if op.name.endswith("dim") else view.strides[axis] // view.dtype.size


def _moved(base: Window, count: int) -> Window:
    return base._replace(start=base.start + count * base.dtype.size)


def _add_to_pointer(frame: Frame, op: Op) -> Pointer:
    item, count = operands(op, 2)
    return Pointer(_moved(frame.pointer(item), frame.integer(count)))


def _cast_pointer(frame: Frame, op: Op) -> Pointer:
    base, dtype = frame.pointer(operands(op, 1)[0]), _global_type(op).dtype
    if base.start % dtype.size:
        raise PtoError(f"a pointer to {dtype} cannot start at byte {base.start}")
    return Pointer(base._replace(dtype=dtype))


def _read(frame: Frame, element: Window) -> Any:
    recorder, core = frame.core.stream
    value = recorder.read(core, element, calling_line())
    return wrapped(value, element.dtype.bits) if isinstance(value, int) else value


def _write(frame: Frame, item: Any, element: Window) -> None:
    number = as_element(shown(item), frame.value(item), element.dtype)
    issue(SET_VALUE, SET_VALUE.pack(element, Scalar(element.dtype, number)))


def _pointed_at(frame: Frame, op: Op, item: Any) -> Window:
    return _moved(frame.pointer(item), frame.integer(indices(op, item, 1)[0]))


def _element_of(tile: Tile, position: int) -> Window:
    ref = tile._ref
    outside = None if 0 <= position < ref.size // ref.dtype.size else f"element {position} of a {dims(ref.shape)} tile"
    return Window(ref.memory, ref.start + position * ref.dtype.size, ref.dtype, (), (), outside)


def _get_from_tile(frame: Frame, op: Op) -> Any:
    item, position = operands(op, 2)
    return _read(frame, _element_of(frame.tile(item), frame.integer(position)))


def _set_in_tile(frame: Frame, op: Op) -> None:
    position, item = operands(op, 2)
    _write(frame, item, _element_of(frame.tile(group(op, "outs", 1)[0]), frame.integer(position)))


def _store_scalar(frame: Frame, op: Op) -> None:
    item, pointer = operands(op, 2)
    _write(frame, item, _pointed_at(frame, op, pointer))


def _get_count(frame: Frame, op: Op) -> Any:
    (item,) = operands(op, 1)
    if (tile := frame.of_kind(item, Counts, "a vector<4xi16>").tile) is None:
        raise PtoError(f"{shown(item)} has not been filled by tmrgsort, and other vectors are not supported")
    return _read(frame, _element_of(tile, frame.integer(indices(op, item, 1)[0])))


HANDLERS: dict[str, Handler] = {
    "alloc_tile": _allocate,
    "declare_tile": _allocate,
    "alloc_multi_tile": _allocate_several,
    "multi_tile_get": _one_of_several,
    "alias_tile": _alias,
    "tassign": _assign,
    "set_validshape": _set_valid,
    **dict.fromkeys(("get_validshape", "tile_valid_rows", "tile_valid_cols"), _valid_shape),
    **dict.fromkeys(("subview", "subset"), _part_of_tile),
    **dict.fromkeys(("treshape", "bitcast"), _reshape),
    "make_tensor_view": _make_view,
    "partition_view": _partition,
    **dict.fromkeys(("get_tensor_view_dim", "get_tensor_view_stride"), _of_view),
    "addptr": _add_to_pointer,
    "castptr": _cast_pointer,
    "load_scalar": lambda frame, op: _read(frame, _pointed_at(frame, op, operands(op, 1)[0])),
    "store_scalar": _store_scalar,
    "tgetval": _get_from_tile,
    "tsetval": _set_in_tile,
    "vector.extract": _get_count,
}
