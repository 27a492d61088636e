"""ConvTiles, and the intrinsics that take their map from a ConvTile's settings and not from its shape."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ptojax.builder.images import unplaced_image
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError, dims, listing
from ptojax.frontends.cpp.choices import choice_of
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.library.instructions import arguments_of, issue
from ptojax.frontends.cpp.numbers import from_bits
from ptojax.frontends.cpp.operands import element_type, location_of, reads, tile_at
from ptojax.isa.forms import read_pad
from ptojax.isa.operands import Format, Image, Pad, TileRef
from ptojax.numerics.dtypes import INTEGERS, DType
from ptojax.targets import BLOCK_BYTES

_MAPS = Format.NC1HWC0, Format.NDC1HWC0


class _Settings(NamedTuple):
    height: int
    width: int
    channels: int
    repeats: int
    transposes: int
    first_row: int


class _ConvTile(TileHandle):
    address: int
    settings: _Settings


@reads("image")
def _image(core: Core, type_name: str, words: Sequence[int]) -> _ConvTile:
    (address, location, layout, elements, bits), dtype = words[:5], element_type(type_name, "a ConvTile")
    if (format := choice_of("Layout", layout)).member not in Format.__members__:
        raise PtoError(f"a ConvTile in {format} is not supported; choose {listing(Format)}")
    value = from_bits(dtype.name, bits)
    pad: Pad = read_pad("the pad value", value if dtype in INTEGERS else float(value)) if bits else "zero"
    walk = (words[5], words[6]), (words[7], words[8]), (words[9], words[10]), tuple(words[11:15])
    image = Image(tuple(words[21:]), *walk, pad, Format(format.member))
    tile = _ConvTile(core.builder, _at(core, address, image, dtype, location_of(location), elements))
    tile.address, tile.settings = address, _Settings(*words[15:21])
    return tile


def _at(core: Core, address: int, image: Image, dtype: DType, location: str, elements: int = 0) -> TileRef:
    own = unplaced_image(core.builder, image, dtype, location, elements)
    core.unplaced.setdefault(address, own.memory)
    return tile_at(core, address, own.shape, dtype, location, own.layout, None, own.block)._replace(image=image)


@handles("pad_side")
def _no_such_side(core: Core, call: Call) -> None:
    raise PtoError(f"a ConvTile's pad list has the indices 0 to 3, not {call.operands[0]}")


@handles("SETFMATRIX")
def _set_map(core: Core, call: Call) -> None:
    args, kwargs = arguments_of(call)
    if isinstance(args[0], _ConvTile) and "AUTO" not in kwargs.get("fmatrix_mode", ""):
        args[0] = _as_map(core, call.name, args[0], sets_sizes=True)
    issue(core, call.name, args, kwargs)


@handles("TIMG2COL")
def _unfold(core: Core, call: Call) -> None:
    args, kwargs = arguments_of(call)
    if isinstance(src := [*args, None][1], _ConvTile):
        *_, channels, repeats, transposes, first_row = src.settings
        for setter, is_set in (("RepeatTime", repeats != 1), ("Transpose", transposes), ("DstMposition", first_row)):
            if is_set:
                raise PtoError(f"TIMG2COL after Set{setter} is not supported")
        if not channels or channels * src.ref.dtype.size % BLOCK_BYTES:
            raise PtoError(f"TIMG2COL needs SetChannelSize with a multiple of 32 bytes, not {channels} channels")
        args[1] = _as_map(core, call.name, src, sets_sizes="AUTO" in kwargs.get("fmatrix_mode", ""))
    issue(core, call.name, args, kwargs)


def _as_map(core: Core, name: str, tile: _ConvTile, sets_sizes: bool) -> TileHandle:
    """Where a setting has not been made and the chip does not read it, the shape stands in."""
    image, dtype, (height, width, channels, *_) = tile.ref.image, tile.ref.dtype, tile.settings
    assert image
    if image.format not in _MAPS:
        return tile  # the builder says what is wrong
    if sets_sizes and not (height and width):
        raise PtoError(f"{name} needs SetFmapH and SetFmapW first; the map is {dims((height, width))}")
    block = BLOCK_BYTES // dtype.size
    one = channels // block or image.shape[-4], height or image.shape[-3], width or image.shape[-2], block
    image = image._replace(shape=(max(prod(image.shape) // prod(one), 1), *one), format=Format.NC1HWC0)
    return TileHandle(core.builder, _at(core, tile.address, image, dtype, tile.space))
