"""What a launch that is not strict lets pass, as a chip does where the vendor's code is built without assertions.

Generated kernels rely on this in their tails. Each concession gives the operands that the chip would act on.
"""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import TypeAlias

from ptojax.errors import Kind, dims
from ptojax.isa.operands import OutsideView, TileRef, Window
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import Pair
from ptojax.isa.sizes import ONE, WHOLE

Warn: TypeAlias = Callable[[Kind, str], None]
Concession: TypeAlias = Callable[[Instruction, Operands, Warn], Operands]

_TRANSFERS = {"TLOAD": ("dst", "src"), "TSTORE": ("src", "dst"), "TSTORE_FP": ("src", "dst")}
"""The names of the tile and of the window."""
_ALLOCATION_BYTES = 512
"""torch rounds a device allocation up to a multiple of this."""


def is_idle(op: Instruction, o: Operands) -> bool:
    """A chip does nothing with an empty tail."""
    valids = [
        x.valid for operand, x in zip(op.operands, o, strict=True) if type(x) is TileRef and operand.role != "tmp"
    ]
    return bool(valids) and not any(map(all, valids))


def _within_bounds(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Of a larger window, only the valid region moves. A window may also stray where that does no harm."""
    if op.name not in _TRANSFERS:
        return o
    tile_name, name = _TRANSFERS[op.name]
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


def _agreeing(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Where valid shapes disagree, one operand decides how much of the others is used."""
    for name, valid in (_moved(op, o) if op.name in _TRANSFERS else _computed(op, o)).items():
        tile = getattr(o, name)
        if valid != tile.valid and tile.holds(valid):
            o = o._replace(**{name: tile._replace(valid=valid)})
            if all(valid):
                fault = f"the valid shape of {name} is {dims(tile.valid)}, but {dims(valid)} of it is used"
                warn("constraint", f"{fault}; a debug build would stop here [rule valid-shape]")
    return o


def _moved(op: Instruction, o: Operands) -> dict[str, Pair]:
    """No more than the window."""
    name, window_name = _TRANSFERS[op.name]
    tile, window = getattr(o, name), getattr(o, window_name)
    is_within = _is_matrix(window) and tile.dtype.bits > 4 and all(map(int.__le__, window.valid, tile.valid))
    return {name: window.valid} if is_within else {}


def _computed(op: Instruction, o: Operands) -> dict[str, Pair]:
    wanted = {}
    for deciding in _deciding(op):
        known, tile = op.sizes(o), getattr(o, deciding)
        extent = op.operand[deciding].extent or ()
        known |= {size.text: count for size, count in zip(extent, tile.valid, strict=True) if size.names}
        for name, extent in op.shaped:
            if isinstance(tile := getattr(o, name), TileRef):
                sizes = zip(extent, tile.valid, strict=True)
                rows, columns = (have if size.is_loose or size is WHOLE else size.of(known) for size, have in sizes)
                wanted[name] = rows, columns
        if all(getattr(o, name).holds(valid) for name, valid in wanted.items()):
            break
    return wanted


@cache
def _deciding(op: Instruction) -> list[str]:
    """The result, but the source of a reduction or a comparison, as in the vendor's code.

    Where the two have shapes of different kinds, the other decides if what the first asks for does not fit a tile.
    """
    named = [x for x in op.operands if x.is_place and x.extent and any(size.names for size in x.extent)]
    result, source = ([x for x in named if x.is_written is wanted][:1] for wanted in (True, False))
    if not (result and source) or result[0].extent == source[0].extent:
        return [x.name for x in named[:1]]
    if ONE.text in (size.text for size in result[0].extent or ()):
        return [source[0].name]
    return [source[0].name, result[0].name][:: 1 if result[0].kind == "mask" else -1]


CONCESSIONS: tuple[Concession, ...] = (_within_bounds, _agreeing)
FOR_FIXED_SHAPES = CONCESSIONS[:1]
"""Those that remain where the valid shapes are fixed in the source, so that a compiler would refuse a disagreement."""
