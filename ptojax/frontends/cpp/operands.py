"""Reads the operands in a kernel's messages. Each is a sort, a type and some integers, which its header describes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ptojax.builder.descriptors import Descriptor
from ptojax.builder.tiles import TileHandle, unplaced
from ptojax.errors import PtoError
from ptojax.frontends.cpp.addresses import ARENA_END, PLACED, UNPLACED, UNPLACED_BYTES, described
from ptojax.frontends.cpp.choices import choice_of
from ptojax.frontends.cpp.core import Core
from ptojax.frontends.cpp.numbers import from_bits
from ptojax.isa.forms import read_pad
from ptojax.isa.operands import Layout, Pad, TileRef, Window
from ptojax.isa.regions import Pair
from ptojax.isa.tile.declaring import ragged
from ptojax.numerics.dtypes import F32, I4, U8, DType, find_dtype
from ptojax.numerics.host import to_scalar
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, LOCATIONS

Reader: TypeAlias = Callable[[Core, str, Sequence[int]], Any]
_READERS: dict[str, Reader] = {}
_R = TypeVar("_R", bound=Reader)
_LAYOUTS: dict[Pair, Layout] = {
    (0, 0): "row_major",
    (1, 0): "col_major",
    (0, 1): "zz",
    (1, 1): "nz",
    (0, 2): "zn",
    (1, 2): "nn",
}
"""By BLayout and SLayout."""
_BLOCKS = {1024: FRACTAL_ROWS, 32: 2}
"""By the bytes of a fractal, its contiguous elements, where those are not 32 bytes."""
_PADS: dict[int, Pad | None] = {0: None, 1: "zero", 2: "max", 3: "min"}


class Tensor(NamedTuple):
    """A GlobalTensor."""

    pointer: Window
    descriptor: Descriptor


class Pointer(NamedTuple):
    address: int
    dtype: DType | None


def read_operand(core: Core, text: bytes) -> Any:
    sort, type_name, *words = text.split()
    return _READERS[sort.decode()](core, type_name.decode(), [*map(int, words)])


def reads(sort: str) -> Callable[[_R], _R]:
    def register(reader: _R) -> _R:
        _READERS[sort] = reader
        return reader

    return register


def element_type(type_name: str, owner: str) -> DType:
    if type_name in ("void", "f64"):
        raise PtoError(f"{owner} of {'double' if type_name == 'f64' else 'this element type'} is not supported")
    return find_dtype("u8" if type_name == "bool" else type_name)


@reads("none")
def _none(core: Core, type_name: str, words: Sequence[int]) -> None:
    return None


@reads("number")
def _number(core: Core, type_name: str, words: Sequence[int]) -> Any:
    return from_bits(type_name, words[0])


@reads("traced")
def _traced(core: Core, type_name: str, words: Sequence[int]) -> Any:
    return to_scalar("a traced float", core.traced[words[0]].value, find_dtype(type_name))


@reads("numbers")
def _numbers(core: Core, type_name: str, words: Sequence[int]) -> tuple[Any, ...]:
    return tuple(from_bits(type_name, word) for word in words)


@reads("choice")
def _choice(core: Core, type_name: str, words: Sequence[int]) -> Any:
    choice = choice_of(type_name, words[0])
    return choice.member if type_name == "pipe_t" else choice


@reads("pointer")
def _pointer(core: Core, type_name: str, words: Sequence[int]) -> Pointer:
    return Pointer(words[0], None if type_name in ("void", "f64") else element_type(type_name, "a pointer"))


@reads("tensor")
def _tensor(core: Core, type_name: str, words: Sequence[int]) -> Tensor:
    dtype = element_type(type_name, "a GlobalTensor")
    descriptor = Descriptor(choice_of("Layout", words[1]).member, dtype, tuple(words[2:7]), tuple(words[7:]))
    return Tensor(core.arrays.pointer(words[0], dtype), descriptor)


@reads("tile")
def _tile(core: Core, type_name: str, words: Sequence[int]) -> TileHandle:
    location, rows, columns, outer, inner, fractal, pad, compact, valid_rows, valid_columns, address = words
    dtype = element_type(type_name, "a Tile")
    if dtype is I4 and not (outer or inner):  # a row has a byte for each column, and its elements fill the first half
        columns *= 2
    block = inner and (_BLOCKS.get(fractal) or BLOCK_BYTES // dtype.size)
    declared = (rows, columns), dtype, location_of(location), _LAYOUTS[outer, inner], _pad(pad, dtype), block
    ref = tile_at(core, address, *declared)
    if dtype.bits == 4 and location_of(location) == "vec" and ragged(ref) and not ragged(ref._replace(dtype=U8)):
        fault = f"{ragged(ref)}, so it suits only the moves that count it in bytes"
        core.builder.warn("alignment", f"Tile on {core.builder.target}: {fault} [rule row-bytes]")
        return TileHandle.seeing(core.builder, ref._replace(valid=(valid_rows, valid_columns)))
    return TileHandle(core.builder, ref, (valid_rows, valid_columns), compact if compact < 3 else 1)


def location_of(number: int) -> str:
    if not 0 <= number < len(LOCATIONS):
        raise PtoError(f"a tile in {choice_of('TileType', number)} is not supported")
    return LOCATIONS[number]


def tile_at(
    core: Core, address: int, shape: Pair, dtype: DType, location: str, layout: Layout, pad: Pad | None, block: int
) -> TileRef:
    """With all of it valid."""
    key = address, shape, dtype, location, layout, pad, block
    if (ref := core.tiles.get(key)) is None:
        ref = unplaced(core.builder, shape, dtype, location, layout, pad, block)
        if not PLACED <= address < ARENA_END:
            raise PtoError(f"a tile's data() is {described(address)}, which is in no memory of the core")
        if address >= UNPLACED and not address % UNPLACED_BYTES:
            is_doubled = dtype.bits == 4 and location == "vec"  # some moves take each element for a byte
            size = ref._replace(dtype=U8).size if is_doubled else ref.size
            core.unplaced.setdefault(address, ref.memory._replace(size=size))
        place = core.pointer(address)
        if place.memory.space != location:
            raise PtoError(f"a tile in {location} memory points into {place.memory.space} memory")
        end = place.memory.size if place.memory.is_private and place.start + ref.size > place.memory.size else None
        ref = core.tiles[key] = ref._replace(memory=place.memory, start=place.start, parent_end=end)
    return ref


def remember(core: Core, tile: TileHandle) -> int:
    """The address of a tile that an instruction has pointed into another, by which it will be known again."""
    ref, address = tile.ref, core.address_of(tile.ref)
    key = address, tile.shape, ref.dtype, tile.space, ref.layout, ref.pad, ref.block
    core.tiles.setdefault(key, ref._replace(shape=tile.shape, valid=tile.shape))
    return address


def _pad(word: int, dtype: DType) -> Pad | None:
    """A custom one holds the bits of an element."""
    if word in _PADS:
        return _PADS[word]
    number = from_bits((F32 if dtype.size == 8 else dtype).name, word)
    pad: Pad = read_pad("pad", float(number) if isinstance(number, np.generic) else number)
    return pad
