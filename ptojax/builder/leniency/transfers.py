"""What a chip lets pass in loads and stores."""

from math import prod

from ptojax.builder.leniency.concession import Warn, using
from ptojax.errors import dims
from ptojax.isa.operands import Format, OutsideView, PastTheEnd, Window
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import GLOBAL, ceil_div, round_up
from ptojax.isa.tile.bursts import COPIES
from ptojax.isa.tile.formats import TTRANS_IMAGE
from ptojax.isa.tile.fractals import CUT

TRANSFERS = {"TLOAD": ("dst", "src"), "TSTORE": ("src", "dst"), "TSTORE_FP": ("src", "dst")}
"""The names of the tile and of the window."""
_WINDOWS = {name: window for name, (_, window) in TRANSFERS.items()} | {
    op.name: "src" if route[0] == GLOBAL else "dst" for route, op in COPIES.items() if GLOBAL in route
}
_WINDOWS[CUT.name] = "src"
_ALLOCATION_BYTES = 512
"""torch rounds a device allocation up to a multiple of this."""
_PAGE_BYTES = 2 << 20
"""A chip's memory is mapped in pages of this size."""


def by_the_windows_sizes(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """One chip's code counts rows and gaps from the window, which only the front end for C++ follows."""
    if op.name in TRANSFERS and not getattr(o, "format", None):
        tile, window = (getattr(o, name) for name in TRANSFERS[op.name])
        valid = tile.packed(tile.valid)
        is_plain = tile.memory.space != "acc" and _is_matrix(window) and all(valid)
        if is_plain and window.valid != valid and all(map(int.__ge__, window.valid, valid)):
            fault = f"the window is {dims(window.valid)}, so the chip may move other bytes than the valid {dims(valid)}"
            warn("constraint", f"{fault}, and a debug build stops; give it those sizes [rule window-shape]")
    return o


def within_bounds(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Of a larger window, only the valid region moves. A window may also stray where that does no harm."""
    if op.name not in TRANSFERS or getattr(o, "format", None):
        return o
    tile_name, name = TRANSFERS[op.name]
    tile, window = getattr(o, tile_name), getattr(o, name)
    wanted = (*[1] * (len(window.shape) - 2), *tile.packed(tile.valid))
    if _is_matrix(window) and window.shape != wanted and all(map(int.__ge__, window.shape, wanted)):
        o = o._replace(**{name: (window := window._replace(shape=wanted))})
    if not window.outside:
        return o
    if op.name == "TLOAD" and isinstance(window.outside, OutsideView) and not window.overrun:
        warn("out-of-bounds", f"src leaves its view, though not its array: {window.outside} [rule inside]")
        return o._replace(src=window._replace(outside=None))
    if tile.dtype.bits > 4 and (array := _small_array_in(window)):
        fault = f"the tile's valid shape is {dims(tile.valid)} but {window.memory.owner} is {dims(array.valid)}"
        warn("out-of-bounds", f"{fault}; only that much moves")
        return o._replace(**{tile_name: tile._replace(valid=array.valid), name: array})
    return o


def overreading(op: Instruction, o: Operands) -> Operands:
    """For a launch that allows it, strict or not: a load may leave the end of its tensor by any amount."""
    if _WINDOWS.get(op.name) != "src" or getattr(o, "format", None) or not o.src.is_past_the_end:
        return o
    window: Window = o.src
    present = window.valid
    if isinstance(window.outside, PastTheEnd):
        if (inside := window.outside.inside) is None:
            present = 0, 0
        else:
            counts = tuple(inside.get(axis, axis[0]) for axis in zip(window.shape, window.strides, strict=True))
            present = window._replace(shape=counts).valid if _is_matrix(window) else present
    return o._replace(src=window._replace(outside=None, slack=window.end, present=present))


def loading_past_the_end(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Nothing stops a load that leaves its block, and the vendor's hardware tests count on zeros after one."""
    if (window := _just_outside(op, o, "src")) is None:
        return o
    outcome = "past the end, ptojax reads zeros, but a chip reads whatever lies there"
    warn("out-of-bounds", f"src is {o.src.overrun}; {outcome} [rule inside]")
    return o._replace(src=window)


def storing_past_the_end(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Some of those tests also store there, and pass because nothing follows their block."""
    if (window := _just_outside(op, o, "dst")) is None:
        return o
    outcome = "past the end, ptojax stores nothing, but a chip overwrites whatever lies there"
    warn("out-of-bounds", f"dst is {o.dst.overrun}; {outcome} [rule inside]", "error")
    return o._replace(dst=window)


def _just_outside(op: Instruction, o: Operands, name: str) -> Window | None:
    """The window of that name with room to spare, if that is all that it lacks."""
    if _WINDOWS.get(op.name) != name or getattr(o, "format", None):
        return None
    window: Window = getattr(o, name)
    spared = window._replace(slack=_PAGE_BYTES)
    return spared if window.overrun and not (window.outside or spared.overrun) else None


def with_all_channels(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Out of blocks of channels, TTRANS also writes those that pad the last block, beyond a placed dst."""
    if op is not TTRANS_IMAGE or o.dst.image.format not in (Format.NCHW, Format.GNCHW) or o.dst.memory.is_private:
        return o
    (*images, channels, height, width), block = o.dst.image.shape, o.src.image.shape[-1]
    padded = *images, round_up(channels, block), height, width
    if not channels % block or prod(padded) != prod(o.src.image.shape):
        return o
    warn("out-of-bounds", f"dst is {dims(o.dst.image.shape)}, but {dims(padded)} is written [rule image-fits]")
    rows = ceil_div(prod(padded), o.dst.shape[1]), o.dst.shape[1]
    return o._replace(dst=o.dst._replace(shape=rows, valid=rows, image=o.dst.image._replace(shape=padded)))


def within_window(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """No more moves than the window holds."""
    if op.name not in TRANSFERS or getattr(o, "format", None):
        return o
    name, window_name = TRANSFERS[op.name]
    tile, window = getattr(o, name), getattr(o, window_name)
    is_within = _is_matrix(window) and tile.dtype.bits > 4 and all(map(int.__le__, window.valid, tile.valid))
    return using({name: window.valid}, o, warn) if is_within else o


def _is_matrix(window: Window) -> bool:
    return len(window.shape) > 1 and prod(window.shape[:-2]) == 1


def _small_array_in(window: Window) -> Window | None:
    """All of its array, if the window is that and more, and yet stays inside the array's allocation."""
    (rows, columns), have = window.valid, window.memory.size // window.dtype.size
    if (
        window.start
        or len(window.shape) != 2
        or not 0 < have < rows * columns <= _ALLOCATION_BYTES // window.dtype.size
    ):
        return None
    array = window._replace(shape=(1, have) if rows == 1 else (have // columns, columns), outside=None)
    return array if array.end == window.memory.size == prod(array.shape) * window.dtype.size else None
