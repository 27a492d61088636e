"""Single elements that a kernel's own code reads and writes, through a tile or a pointer."""

import struct
from contextlib import suppress
from typing import Any

from ptojax.builder.cache import flush
from ptojax.builder.calls import writing
from ptojax.builder.core import keep
from ptojax.builder.repeats import key_of
from ptojax.builder.tiles import MAX_BYTES, TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.numbers import from_bits, to_bits
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL
from ptojax.numerics.dtypes import UNSIGNED

_PAST_CACHE = "past_cache"
_MOST_AHEAD = 4096
"""The bytes for which a worker has room."""


@handles("GetValue")
def _get_value(core: Core, call: Call) -> bytes:
    """The answer also brings what is sure to follow in the tile, so that a loop need not wait for each element."""
    tile, element = call.operands[0].ref, _of_tile(core, *call.operands)
    bits, after = _read(core, element), element.end
    ahead = core.builder.foresee(tile.memory, after, min(max(tile.start + tile.size - after, 0), _MOST_AHEAD))
    return struct.pack("=QQ", bits, len(ahead)) + ahead


@handles("foreseen_value")
def _foreseen_value(core: Core, call: Call) -> None:
    core.builder.issue_read(_of_tile(core, *call.operands))


def _of_tile(core: Core, tile: TileHandle, position: int) -> Window:
    key = tile.ref, tile.shape, position
    if (element := core.elements.get(key)) is None:
        keep(core.elements, key, element := tile.element(position))
    return element


@handles("SetValue")
def _set_value(core: Core, call: Call) -> None:
    tile, position, value = call.operands
    _write(core, _of_tile(core, tile, position), value)


@handles("load")
def _load(core: Core, call: Call) -> int:
    address, size, _ = call.operands[0]
    return _read(core, _element(core, address, size), _is_cached(core, address))


@handles("store")
def _store(core: Core, call: Call) -> None:
    address, size, bits = call.operands[0]
    element = _element(core, address, size)
    _write(core, element, from_bits(element.dtype.name, bits), _is_cached(core, address))


@handles(_PAST_CACHE)
def _past_cache(core: Core, call: Call) -> None:
    """ld_dev and st_dev say so just before their access."""
    core.state[_PAST_CACHE] = call.operands[0]


def _is_cached(core: Core, address: int) -> bool:
    return bool(core.state.pop(_PAST_CACHE, None) != address)


@handles("dcci")
def _flush(core: Core, call: Call) -> None:
    address, is_whole = call.operands
    if is_whole:
        flush(core.builder, None)
        return
    with suppress(PtoError):  # a line that belongs to no array holds nothing
        flush(core.builder, core.pointer(address))


def _element(core: Core, address: int, size: int) -> Window:
    """Only the size of an access is known. Its array's type is kept if that fits, as mixing types loses gradients."""
    element, capacity = core.pointer(address), core.builder.target.capacity
    space = element.memory.space
    if space != GLOBAL and element.start + size > (
        room := element.memory.size or (capacity[space] if capacity else MAX_BYTES)
    ):
        raise PtoError(f"the pointer is at byte {element.start} of {space} memory that has {room}")
    return element if element.dtype.size == size else element._replace(dtype=UNSIGNED[size])


def _write(core: Core, element: Window, value: Any, is_cached: bool = True) -> None:
    builder, number = core.builder, value if type(value) is int else key_of(value)
    key = element, number, is_cached, builder.line
    if (prepared := core.writes.get(key)) is None:
        prepared = builder.prepare(*writing(element, value, is_cached), builder.concessions)
        if prepared and number is not None:
            keep(core.writes, key, prepared)
    if prepared:
        builder.emit(prepared)


def _read(core: Core, element: Window, is_cached: bool = True) -> int:
    return to_bits(core.builder.read(element, is_cached), element.dtype)
