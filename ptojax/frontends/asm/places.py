"""Views and tiles: making them, and reading or writing one element."""

from math import prod
from operator import mul
from typing import Any

from ptojax.builder.calls import call, writing
from ptojax.builder.images import check_image
from ptojax.builder.tiles import MAX_BYTES, TileHandle, unplaced, usual_layout
from ptojax.builder.windows import advanced, box_in, part_of, strided_view
from ptojax.errors import PtoError, dims
from ptojax.frontends.asm.frame import Frame, Handler, Shortcut, Step, integer_attribute
from ptojax.frontends.asm.scalars import Counts, as_element, wrapped
from ptojax.frontends.asm.tree import Op, Word, as_pad, shown
from ptojax.frontends.asm.types import GlobalType, Size, TileType, Type, Unstated
from ptojax.isa.forms import read_attribute, read_pad
from ptojax.isa.operands import TRANSPOSED, Format, Image, Layout, OutsideView, TileRef, Window
from ptojax.isa.regions import Memory, Pair, ceil_div
from ptojax.isa.roles import attribute
from ptojax.isa.tile.memory import PRELOAD
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS
from ptojax.trace.printing.spelling import ATOMIC, OUTSIDE, OUTSIDE_VIEW, UNCACHED

MAX_BUFFERS = 1024


def make_tile(frame: Frame, kind: TileType, valid: tuple[Size, Size] = (None, None), loc: str = "vec") -> TileHandle:
    ref = _described(frame, kind, valid, loc)
    return TileHandle(frame.builder, ref, ref.valid)


def _described(frame: Frame, kind: TileType, valid: tuple[Size, Size], loc: str = "vec") -> TileRef:
    """`valid` gives the sizes that the type leaves open. Without one, all is valid."""
    loc, layout = kind.loc or loc, kind.layout
    if loc == "scaling" and kind.fractal == 32:
        loc = "scale_right" if layout == "nn" else "scale_left"
    # Whatever the text says of a left factor or an accumulator, the assembler lets the target decide.
    if layout is None or (loc in ("left", "acc") and not frame.core.is_as_recorded):
        layout = "row_major" if loc == "mat" and kind.loc else usual_layout(loc, kind.shape, frame.builder.target)
    sizes = [stated if stated is not None else given for stated, given in zip(kind.valid, valid, strict=True)]
    rows, columns = (most if size is None else size for size, most in zip(sizes, kind.shape, strict=True))
    down, across = _scales(kind, layout)
    blocks = {32: 2, 512: BLOCK_BYTES // kind.dtype.size, 1024: FRACTAL_ROWS}
    block = None if layout.endswith("major") or loc == "acc" or loc.startswith("scale_") else blocks[kind.fractal]
    shape = down * kind.shape[0], across * kind.shape[1]
    ref = unplaced(frame.builder, shape, kind.dtype, loc, layout, kind.pad, block)
    return ref._replace(valid=(down * rows, across * columns), compact=kind.compact)


def _scales(kind: Type | None, layout: Layout) -> Pair:
    """How many elements the text's rows and columns stand for."""
    is_paired = isinstance(kind, TileType) and kind.counts_pairs
    return (1, 1) if not is_paired else (2, 1) if layout in TRANSPOSED else (1, 2)


def _tile_type(op: Op) -> TileType:
    if op.types and isinstance((op.result_types or op.types)[-1], Unstated):
        raise PtoError(f"{op.name} needs a whole tile type, as nothing else says what the tile is")
    return op.last_type(TileType, "a tile type")


def _declared(frame: Frame, op: Op) -> TileRef:
    kind, valid = _tile_type(op), list[Size]()
    for key, stated in zip(("valid_row", "valid_col"), kind.valid, strict=True):
        if (stated is None) != (key in op.groups) and op.name == "alloc_tile":
            raise PtoError(f"{key} must be given if the type has ? for that size, and only then")
        valid.append(frame.integer(op.group(key, 1)[0]) if key in op.groups else None)
    ref = _described(frame, kind, (valid[0], valid[1]))
    if "block" in op.attributes and ref.block:
        ref = ref._replace(block=max(integer_attribute(op.attributes, "block"), 1))
    if integer_attribute(op.attributes, "sub_block", 0):
        ref = TileHandle.seeing(frame.builder, ref).on_vector_core(1).ref
    return ref._replace(image=_image(image, ref)) if isinstance(image := op.attributes.get("image"), dict) else ref


def _allocate(frame: Frame, op: Op, position: int = 0) -> TileHandle:
    tile = TileHandle(frame.builder, ref := _declared(frame, op), ref.valid)
    if "addr" in op.groups:
        call(frame.builder, "TASSIGN", (tile, frame.integer(op.group("addr", 1)[0]) + position * ref.size))
    return tile


def _image(fields: dict[str, Any], tile: TileRef) -> Image:
    lengths = {"shape": None, "filter": 2, "stride": 2, "dilation": 2, "padding": 4}
    for key, length in lengths.items():
        given = fields.get(key)
        is_list = isinstance(given, list) and all(isinstance(x, int) for x in given)
        if not is_list or length not in (None, len(fields[key])):
            raise PtoError(f"an image needs {length or 'some'} integers for {key}")
    pad = read_pad("pad_value", as_pad(fields.get("pad_value", "zero")))
    stored = read_attribute(attribute("format", Format), str(fields.get("format", "NC1HWC0")), "an image")
    image = Image._make([*(tuple(fields[key]) for key in lengths), pad, stored])
    check_image(image, tile.dtype)
    if not 0 <= prod(tile.shape) - prod(image.shape) < BLOCK_BYTES // tile.dtype.size:
        raise PtoError(f"an image of {dims(image.shape)} does not fill a {dims(tile.shape)} tile")
    return image


def _allocate_several(frame: Frame, op: Op) -> Any:
    if not 0 < (count := _tile_type(op).buffers) <= MAX_BUFFERS:
        raise PtoError(f"count must be 1 to {MAX_BUFFERS}, not {count}")
    return [tuple(_allocate(frame, op, position) for position in range(count))]


def _one_of_several(frame: Frame, op: Op) -> Any:
    (item,) = op.inputs(1)
    tiles, position = frame.of_kind(item, tuple, "a multi-buffer"), frame.integer(op.indices(item, 1)[0])
    if not 0 <= position < len(tiles) or not isinstance(tiles[0], TileHandle):
        raise PtoError(f"{shown(item)} has no buffer {position}")
    return tiles[position]


def _assign(frame: Frame, op: Op) -> TileHandle | None:
    item, *rest = (item for item in op.inputs(2, 3) if item != Word("tile"))  # as in `@tile(0x400)`
    if len(rest) != 1:
        raise PtoError("tassign takes a tile and an address")
    frame.call(op, "TASSIGN", tile := frame.tile(item), frame.integer(rest[0]))
    if array := frame.core.settings.pop(("argument", tile), None):  # the manual places its inputs before it uses them
        preload(tile, array)
    return tile if op.results else None


def preload(tile: TileHandle, array: Window) -> None:
    """Fill the valid region, or all of the tile if the array is that large."""
    ref = tile.ref
    filled = ref._replace(parent_end=ref.start + ref.size) if array.valid != ref.packed(ref.shape) else ref
    tile.builder.issue(PRELOAD, PRELOAD.pack(filled, array))


def _set_valid(frame: Frame, op: Op) -> None:
    item, *sizes = op.inputs(3)
    tile = frame.tile(item)
    rows, columns = map(mul, frame.integers(sizes), _scales([*op.types, None][0], tile.ref.layout))
    tile.set_valid((rows, columns))


def _valid_shape(frame: Frame, op: Op) -> list[int]:
    ref = frame.tile(op.inputs(1)[0]).ref
    sizes = list(map(ceil_div, ref.valid, _scales([*op.types, None][0], ref.layout)))
    return {"tile_valid_rows": sizes[:1], "tile_valid_cols": sizes[1:]}.get(op.name, sizes)


def _part_of_tile(frame: Frame, op: Op) -> Any:
    (item,) = op.inputs(1)
    if isinstance(frame.value(item), Window):
        return _partition(frame, op)
    parent, (row, column) = frame.tile(item), frame.integers(op.indices(item, 2))
    (height, width), stated = frame.integers(op.group("sizes", 2)), _tile_type(op).valid
    valid = frame.integers(op.group("valid", 2)) if "valid" in op.groups else (stated[0] or height, stated[1] or width)
    ref = parent.part((row, column), (height, width)).ref
    # A part steps from row to row as its parent does, so it has its own shape only where that comes to the same.
    own = ref._replace(shape=(height, width))
    is_one_line = ref.stored(own.shape)[0] == 1 and not ref.block and not own.pitch % BLOCK_BYTES
    shape = own.shape if is_one_line or own.region().axes == ref.region().axes else ref.shape
    made = unplaced(frame.builder, shape, ref.dtype, parent.space, ref.layout, ref.pad, ref.block or None)
    part = TileHandle(frame.builder, made._replace(compact=ref.compact), (valid[0], valid[1]))
    call(frame.builder, "TSUBVIEW", (part, parent, row, column))
    return part


def _reshape(frame: Frame, op: Op) -> TileHandle | None:
    parent = frame.tile(op.inputs(1)[0])
    tile = frame.tile(op.group("outs", 1)[0]) if "outs" in op.groups else make_tile(frame, _tile_type(op))
    is_alike = tile.shape == parent.shape or (tile.shape == parent.shape[::-1] and 1 in tile.shape)
    if is_alike and "outs" not in op.groups and None in _tile_type(op).valid:
        tile.set_valid(parent.ref.valid if tile.shape == parent.shape else parent.ref.valid[::-1])
    frame.call(op, "TRESHAPE", tile, parent)
    return tile if op.results else None


def _alias(frame: Frame, op: Op) -> TileHandle:
    """A view that no instruction made, so no rule binds it: of an unplaced tile, or else of its location's memory."""
    ref, parents = _declared(frame, op), [frame.tile(item).ref for item in op.inputs(0, 1)]
    placed = Memory(str(op.attributes.get("space", ref.memory.space)), ref.memory.core)
    memory, start = (parents[0].memory, parents[0].start) if parents else (placed, 0)
    if memory.space not in (ref.memory.space, "ssbuf") and not parents:
        raise PtoError(f"space must be ssbuf, not {memory.space}")
    if not 0 <= (offset := integer_attribute(op.attributes, "offset", 0)) <= MAX_BYTES or offset % ref.dtype.size:
        raise PtoError(f"offset must be a whole number of elements, up to {MAX_BYTES} bytes, not {offset} bytes")
    end = start + integer_attribute(op.attributes, "end") if "end" in op.attributes else None
    tile = TileHandle.seeing(frame.builder, ref._replace(memory=memory, start=start + offset, parent_end=end))
    tile.set_valid(ref.valid)
    return tile


def _make_view(frame: Frame, op: Op) -> Window:
    base, shape = frame.pointer(op.inputs(1)[0]), frame.integers(op.group("shape"))
    view = strided_view(base, shape, frame.integers(op.group("strides", len(shape))))
    if "views" in frame.core.shared:
        frame.core.shared["views"].append(view)
    return view


def window_of(view: Window, offsets: tuple[int, ...], sizes: tuple[int, ...]) -> Window:
    if min(sizes, default=0) < 0:
        raise PtoError(f"a view's size cannot be negative, as {min(sizes)} is")
    return part_of(view, [range(first, first + n) for first, n in zip(offsets, sizes, strict=True)], has_own_shape=True)


def _partition(frame: Frame, op: Op) -> Window:
    view = frame.view(op.inputs(1)[0])
    return _as_marked(
        op, window_of(view, *(frame.integers(op.group(key, len(view.shape))) for key in ("offsets", "sizes")))
    )


def _as_marked(op: Op, window: Window) -> Window:
    """A printed trace says how a window left the one that it was cut from."""
    if OUTSIDE_VIEW in op.attributes:
        return window._replace(outside=OutsideView(op.attributes[OUTSIDE_VIEW]))
    return window._replace(outside=str(op.attributes[OUTSIDE])) if OUTSIDE in op.attributes else window


def _of_view(frame: Frame, op: Op) -> int:
    item, number = op.inputs(2)
    view, axis = frame.view(item), frame.integer(number)
    if not 0 <= axis < len(view.shape):
        raise PtoError(f"a {dims(view.shape)} view has no axis {axis}")
    return view.shape[axis] if op.name.endswith("dim") else view.strides[axis] // view.dtype.size


def _is_cached(op: Op) -> bool:
    return UNCACHED not in op.attributes and op.name not in ("ld_dev", "st_dev")


def _read(frame: Frame, op: Op, element: Window) -> Any:
    value = frame.builder.read(_as_marked(op, element), _is_cached(op), ATOMIC in op.attributes)
    return wrapped(value, element.dtype.bits) if isinstance(value, int) else value


def _write(frame: Frame, op: Op, item: Any, element: Window) -> None:
    number = as_element(shown(item), frame.value(item), element.dtype)
    frame.builder.issue(*writing(_as_marked(op, element), number, _is_cached(op), ATOMIC in op.attributes))


def _pointed_at(frame: Frame, op: Op, item: Any) -> Window:
    if op.types and isinstance(kind := op.types[0], GlobalType) and kind.width > 1:
        raise PtoError(f"{op.name} takes vectors only in a SIMT function")
    return advanced(frame.pointer(item), frame.integer(op.indices(item, 1)[0]))


def _get_from_tile(frame: Frame, op: Op) -> Any:
    item, position = op.inputs(2)
    return _read(frame, op, frame.tile(item).element(frame.integer(position)))


def _set_in_tile(frame: Frame, op: Op) -> None:
    position, item = op.inputs(2)
    _write(frame, op, item, frame.tile(op.group("outs", 1)[0]).element(frame.integer(position)))


def _load_scalar(frame: Frame, op: Op) -> Any:
    return _read(frame, op, _pointed_at(frame, op, op.inputs(1)[0]))


def _store_scalar(frame: Frame, op: Op) -> None:
    item, pointer = op.inputs(2)
    _write(frame, op, item, _pointed_at(frame, op, pointer))


def _get_count(frame: Frame, op: Op) -> Any:
    (item,) = op.inputs(1)
    if (tile := frame.of_kind(item, Counts, "a vector<4xi16>").tile) is None:
        raise PtoError(f"{shown(item)} has not been filled by tmrgsort, and other vectors are not supported")
    return _read(frame, op, tile.element(frame.integer(op.indices(item, 1)[0])))


def _quick_partition(op: Op, handler: Handler) -> Step | None:
    rank = len(op.groups.get("offsets", ()))
    is_plain = [*op.groups] == ["offsets", "sizes"] and len(op.operands) == 1 and len(op.groups["sizes"]) == rank
    if not (is_plain and op.has_only_names()) or OUTSIDE in op.attributes or OUTSIDE_VIEW in op.attributes:
        return None

    def step(frame: Frame, op: Op, args: list[Any]) -> Any:
        is_usual = type(view := args[0]) is Window and len(view.shape) == rank
        return (is_usual and box_in(view, args[1 : rank + 1], args[rank + 1 :])) or handler(frame, op)

    return step


SHORTCUTS: dict[str, Shortcut] = {"partition_view": _quick_partition}
REPEATABLE = frozenset(("alloc_tile", "declare_tile", "subview", "subset", "treshape", "bitcast"))
"""All that these do follows from their text and their values."""
QUERIES: dict[str, Handler] = dict.fromkeys(("get_validshape", "tile_valid_rows", "tile_valid_cols"), _valid_shape)
HANDLERS: dict[str, Handler] = QUERIES | {
    "alloc_tile": _allocate,
    "declare_tile": _allocate,
    "alloc_multi_tile": _allocate_several,
    "multi_tile_get": _one_of_several,
    "alias_tile": _alias,
    "tassign": _assign,
    "set_validshape": _set_valid,
    **dict.fromkeys(("subview", "subset"), _part_of_tile),
    **dict.fromkeys(("treshape", "bitcast"), _reshape),
    "make_tensor_view": _make_view,
    "partition_view": _partition,
    **dict.fromkeys(("get_tensor_view_dim", "get_tensor_view_stride"), _of_view),
    **dict.fromkeys(("load_scalar", "load", "ld_dev"), _load_scalar),
    **dict.fromkeys(("store_scalar", "store", "st_dev"), _store_scalar),
    "tgetval": _get_from_tile,
    "tsetval": _set_in_tile,
    "vector.extract": _get_count,
}
