"""Making tiles, groups and tensors, and changing how they are seen. No data moves."""

from math import prod
from typing import Any

from ptojax.builder.calls import call
from ptojax.builder.tiles import unplaced, usual_block
from ptojax.builder.windows import cast, strided_view
from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto import images
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import (
    MemorySpace,
    TensorLayout,
    TilePad,
    TileType,
    data_type,
    expect,
    stored_as,
)
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, TileGroup, integers, pair
from ptojax.frontends.pypto.scalars import INTEGERS, is_constant
from ptojax.isa.operands import Layout
from ptojax.isa.regions import Pair
from ptojax.numerics.dtypes import DType
from ptojax.numerics.host import as_integer
from ptojax.targets import FRACTAL_ROWS, MUTEX_IDS

MAX_DEPTH = 1024
_LAYOUTS: dict[TensorLayout, Layout] = dict(
    zip(TensorLayout, ("row_major", "col_major", "nz", "zn", "nn", "zz"), strict=False)
)
_ALIGNMENT = {"left": 512, "right": 512, "acc": 64}
"""Elsewhere it is the 32 bytes that TASSIGN asks for."""


def make_tile(core: Core, tile_type: Any, *, addr: Any, size: Any = None) -> PlacedTile:
    if size is not None and as_integer("size", size) < 1:
        raise PtoError(f"size must be positive, not {size}")
    return _placed(core, expect("tile_type", tile_type, TileType), addr)


def make_tile_group(
    core: Core,
    *,
    type: Any,
    addrs: Any,
    mutex_ids: Any = None,
    depth: Any = None,
    fwd_ids: Any = None,
    bwd_ids: Any = None,
) -> TileGroup:
    """The last two are the events that `pl.jit(pipeline=...)` sets once a tile is written, and once it is read."""
    kind: TileType = expect("type", type, TileType)
    is_automatic = mutex_ids == "auto"
    slots = [] if is_automatic else [_mutexes(slot) for slot in expect("mutex_ids", mutex_ids or (), tuple, "a list")]
    if len({len(slot) for slot in slots}) > 1:
        raise PtoError(f"every tile of a group must have equally many mutexes, unlike {mutex_ids}")
    count = len(slots) if depth is None else as_integer("depth", depth)
    if not 1 <= count <= MAX_DEPTH or len(slots) not in (0, count):
        needs = f"mutex_ids or a depth, from 1 to {MAX_DEPTH} and in agreement"
        raise PtoError(f"a group needs {needs}, not {len(slots)} and {depth}")
    if not isinstance(addrs, tuple):
        addrs = tuple(addrs + i * prod(kind.shape) * data_type("dtype", kind.dtype).size for i in range(count))
    if len(addrs) != count:
        raise PtoError(f"addrs lists {len(addrs)} addresses for {count} tiles")
    locks = slots if slots and core.launch.uses_mutexes else [()] * count
    tiles = [_placed(core, kind, address, ids) for address, ids in zip(addrs, locks, strict=True)]
    for tile in tiles if is_automatic and core.launch.uses_mutexes else ():
        tile.mutexes = _automatic_mutexes(core, tile)
    return TileGroup(tiles)


def _automatic_mutexes(core: Core, tile: PlacedTile) -> tuple[int, ...]:
    """Tiles that overlap share a mutex, so that reusing their bytes is ordered too."""
    known = core.settings.get("automatic_mutexes", {})
    space, start, end = place = tile.space, tile.ref.start, tile.ref.start + tile.ref.size
    if place not in known:
        shared = {
            x for (other, low, high), ids in known.items() if other == space and low < end and start < high for x in ids
        }
        core.settings["automatic_mutexes"] = known = known | {place: tuple(sorted(shared)) or (core.automatic_mutex(),)}
    mutexes: tuple[int, ...] = known[place]
    return mutexes


def _mutexes(slot: Any) -> tuple[int, ...]:
    ids = tuple(integers("mutex_ids", slot if isinstance(slot, tuple) else (slot,)))
    if not ids or len(set(ids)) < len(ids) or not all(0 <= number < MUTEX_IDS for number in ids):
        raise PtoError(f"a tile's mutex ids must be distinct, and 0 to {MUTEX_IDS - 1}, not {slot}")
    return ids


def _placed(core: Core, kind: TileType, address: Any, mutexes: tuple[int, ...] = ()) -> PlacedTile:
    dtype = data_type("a TileType's dtype", kind.dtype)
    space = expect("target_memory", kind.target_memory, MemorySpace).value
    if not is_constant((tuple(kind.shape), address)):
        raise PtoError("a tile's shape and address must be constants")
    if as_integer("a tile's address", address) % _ALIGNMENT.get(space, 1):
        raise PtoError(f"an address in {space} memory must be a multiple of {_ALIGNMENT[space]}, not {address}")
    if kind.compact not in (None, 0, 1, 2) or kind.fractal not in (None, 32, 512, 1024):
        raise PtoError(f"compact must be 0, 1 or 2, and fractal 32, 512 or 1024, not {kind.compact} and {kind.fractal}")
    if kind.layout in images.OF_TILES:
        return _placed_image(core, kind, dtype, address, mutexes)
    shape = pair("a tile's shape", tuple(kind.shape))
    layout = None if kind.layout is None else _of_matrix(kind.layout)
    if shape[1] == 1 and space == "vec":
        layout = "col_major"
    block = None
    if kind.fractal == 1024 and layout in ("nz", "zn"):
        block = kind.fractal // FRACTAL_ROWS // dtype.size if space != "acc" else FRACTAL_ROWS
    pad = TilePad(kind.pad or 0)
    ref = unplaced(core, shape, stored_as(dtype), space, layout, None if pad is TilePad.null else pad.name, block)  # type: ignore[arg-type]
    placed = PlacedTile(core, ref, dtype, kind.compact or 0, mutexes)
    call(core, "TASSIGN", (placed, address))
    if kind.valid_shape is not None:
        rows, columns = pair("valid_shape", tuple(kind.valid_shape))
        placed.set_valid((shape[0] if rows == -1 else rows, shape[1] if columns == -1 else columns))
    return placed


def _of_matrix(layout: Any) -> Layout:
    if expect("layout", layout, TensorLayout) not in _LAYOUTS:
        raise PtoError(f"a tile of two axes cannot have the layout {layout.name}")
    return _LAYOUTS[layout]


def _placed_image(core: Core, kind: TileType, dtype: DType, address: Any, mutexes: tuple[int, ...]) -> PlacedTile:
    ref = images.image_ref(core, kind.layout, tuple(kind.shape), dtype, kind.target_memory.value)
    placed = PlacedTile(core, ref, dtype, mutexes=mutexes)
    call(core, "TASSIGN", (placed, address))
    if kind.valid_shape is not None:
        valid = zip(kind.valid_shape, kind.shape, strict=True)
        images.resize(placed, tuple(whole if size == -1 else size for size, whole in valid))
    return placed


def set_validshape(core: Core, tile: Any, shape: Any) -> None:
    if type(tile) is PlacedTile and _has_already(tile, shape):
        return
    for placed in tile.tiles if isinstance(tile, TileGroup) else [expect("tile", tile, PlacedTile, "a tile or group")]:
        if placed.ref.image:
            images.resize(placed, shape)
        elif (valid := pair("shape", shape))[0] <= placed.shape[0] and valid[1] <= placed.shape[1]:
            placed.set_valid(valid)
            placed.resized = placed.ref if min(valid) >= 0 else None
        else:
            _outgrow(core, placed, valid, shape)


def _has_already(tile: PlacedTile, shape: Any) -> bool:
    """Kernels set the same valid shape on nearly every trip."""
    ref = tile.ref
    if type(shape) is not tuple or len(shape) != 2:
        return False
    rows, columns = shape
    is_whole = type(rows) in INTEGERS and type(columns) in INTEGERS
    return is_whole and shape == ref.valid and ref is tile.resized


def _outgrow(core: Core, tile: PlacedTile, valid: Pair, given: Any) -> None:
    """The vendor's compiler refuses a constant that is too large, but only a debug build checks a run-time size."""
    is_refused = any(size > most and is_constant(size) for size, most in zip(given, tile.shape, strict=True))
    if is_refused or core.common.is_strict or min(valid) < 0:
        tile.set_valid(valid)
        return
    tile.ref = tile.ref._replace(valid=valid, shape=tile.shape)  # the rule inside refuses a use of that region
    fault = f"a valid shape of {dims(valid)} does not fit in a {dims(tile.shape)} tile"
    core.warn("out-of-bounds", f"Tile on {core.target}: {fault} [rule valid-fits]")


def reinterpret(core: Core, tile: Any, *, dtype: Any = None, shape: Any = None, layout: Any = None) -> Any:
    if isinstance(tile, TileGroup):
        return TileGroup([reinterpret(core, x, dtype=dtype, shape=shape, layout=layout) for x in tile.tiles], tile)
    old = expect("tile", tile, PlacedTile, "a tile or group").ref
    if old.image:
        raise PtoError(f"pl.reinterpret of a tile in {old.image.format} is not supported")
    if (shape is None and (layout is None or dtype not in (None, tile.dtype))) or not is_constant(shape):
        raise PtoError("pl.reinterpret needs a new layout or a constant shape, and the shape whenever the type changes")
    element = tile.dtype if dtype is None else data_type("dtype", dtype)
    sizes = tile.shape if shape is None else pair("shape", shape)
    arrangement = old.layout if layout is None else _of_matrix(layout)
    block = usual_block(tile.space, arrangement, element)
    view = tile.view(dtype=stored_as(element), shape=sizes, valid=sizes, layout=arrangement, block=block)
    if min(sizes) < 1 or view.ref.size > old.size:
        raise PtoError(f"a {dims(sizes)} {element} tile does not fit in the {old.size} bytes of the one it views")
    view.dtype = element
    return view


def make_ptr(core: Core, ptr: Any, dtype: Any = None) -> TensorValue:
    base = expect("ptr", ptr, TensorValue, "a pointer or tensor").window
    return TensorValue(base if dtype is None else cast(base, stored_as(data_type("dtype", dtype))), None)


def make_tensor(
    core: Core,
    ptr: Any,
    shape: Any,
    stride: Any = None,
    dtype: Any = None,
    *,
    depth: Any = None,
    fwd_ids: Any = None,
    bwd_ids: Any = None,
) -> TensorValue:
    """The last three are for `pl.jit(pipeline=...)`, under which `shape` is that of one of `depth` slots."""
    if not (sizes := integers("shape", shape)):
        raise PtoError("a tensor's shape needs at least one size")
    strides = None if stride is None else integers("stride", stride)
    return TensorValue(strided_view(make_ptr(core, ptr, dtype).window, sizes, strides), tuple(shape))


def addptr(core: Core, ptr: Any, offset: Any) -> Any:
    return expect("ptr", ptr, TensorValue, "a pointer").advanced(offset)


def set_stride(core: Core, tensor: Any, stride: Any) -> None:
    """Unlike a tensor's shape, these count the codes of a 4-bit type."""
    bits, steps = expect("tensor", tensor, TensorValue).dtype.bits, pair("stride", stride)
    if min(steps) < 0 or any(step * bits % 8 for step in steps if step != 1):
        raise PtoError(f"strides must be whole bytes and not negative, unlike {list(steps)}")
    tensor.steps = tuple(-(-step * bits // 8) for step in steps)


FUNCTIONS = {
    function.__name__: function
    for function in (make_tile, make_tile_group, set_validshape, reinterpret, make_ptr, make_tensor, addptr, set_stride)
}
