"""A convolution's way through the cube: loading maps and filters, unfolding the maps, and storing the result."""

from math import prod
from typing import Any

from ptojax.builder.windows import part_of
from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import expect
from ptojax.frontends.pypto.images import ImageTensor
from ptojax.frontends.pypto.memory import PlacedTile, integers, pair
from ptojax.frontends.pypto.structs import Record
from ptojax.isa.operands import Format, Window
from ptojax.isa.tile.conv import FmatrixMode
from ptojax.numerics.host import as_integer

_CONFIG = "Img2ColConfig"


def _starts(tensor: Any, offsets: Any, order: Any) -> tuple[Window, list[int]]:
    whole, starts = expect("the tensor", tensor, ImageTensor, "NCHW or NCDHW").window, integers("offsets", offsets)
    if len(starts) != len(whole.shape) or order is not None:
        raise PtoError(f"a convolution's {dims(whole.shape)} tensor takes {len(whole.shape)} offsets, and no order")
    return whole, starts


def load_image(core: Core, tile: PlacedTile, tensor: Any, offsets: Any, order: Any) -> None:
    """The tile's blocks of channels, and of filters, may go past the tensor's. Filters come one depth at a time."""
    (whole, starts), image = _starts(tensor, offsets, order), tile.ref.image
    assert image
    if image.format in (Format.FRACTAL_Z, Format.FRACTAL_Z_3D):
        taps = whole.shape[-2:]
        channels = prod(image.shape) // image.filters // prod(taps)
        count, pixels = min(image.filters, whole.shape[0] - starts[0]), (*[1] * (len(starts) - 4), *taps)
    else:
        count, *depth, blocks, height, width, block = image.shape
        channels, pixels = blocks * block, (*depth, height, width)
    if len(pixels) != len(starts) - 2:
        raise PtoError(f"a tile in {image.format} cannot be loaded from a tensor of {len(starts)} axes")
    counts = count, min(channels, whole.shape[1] - starts[1]), *pixels
    window = part_of(whole, [range(first, first + n) for first, n in zip(starts, counts, strict=True)])
    core.call("TLOAD", tile, window, format=Format.NCHW if len(starts) == 4 else Format.NCDHW)


def output_window(tile: PlacedTile, tensor: Any, offsets: Any, order: Any) -> Window:
    """An accumulator's rows are pixels that follow each other from the offsets, and its columns are channels."""
    whole, (batch, channel, *depth, row, column) = _starts(tensor, offsets, order)
    if tile.space != "acc":
        raise PtoError(f"only a tile in Acc memory is stored to an NCHW or NCDHW tensor, not one in {tile.space}")
    (pixels, channels), first = tile.ref.valid, row * whole.shape[-1] + column
    flat = whole._replace(
        shape=(*whole.shape[:-2], prod(whole.shape[-2:])), strides=(*whole.strides[:-2], whole.strides[-1])
    )
    part = part_of(flat, [batch, range(channel, channel + channels), *depth, range(first, first + pixels)])
    return part._replace(shape=part.shape[::-1], strides=part.strides[::-1])


def _config(core: Core, *, kernel: Any, stride: Any, dilation: Any, padding: Any, pad_value: Any = 0) -> Record:
    if len(sides := integers("padding", padding)) != 4:
        raise PtoError(f"padding must be [top, bottom, left, right], not {sides}")
    walk = {"filter": pair("kernel", kernel), "stride": pair("stride", stride), "dilation": pair("dilation", dilation)}
    return Record(
        _CONFIG, walk | {"padding": (*sides[2:], *sides[:2]), "pad_value": as_integer("pad_value", pad_value)}
    )


def img2col(core: Core, dst_tile: Any, src_tile: Any, /, *, config: Any, pos_m: Any, pos_k: Any) -> None:
    if not isinstance(config, Record) or config.name != _CONFIG:
        raise PtoError(f"config must come from pl.{_CONFIG}")
    if not (image := expect("src_tile", src_tile, PlacedTile).ref.image) or prod(image.shape[:-4]) != 1:
        raise PtoError("src_tile must hold one feature map, in NC1HWC0 or NDC1HWC0")
    if image.format is Format.NDC1HWC0:
        image = image._replace(shape=image.shape[1:], format=Format.NC1HWC0)
    src = src_tile.view(image=image._replace(**config.fields))
    core.call("TIMG2COL", dst_tile, src, pos_m, pos_k, fmatrix_mode=FmatrixMode.FMATRIX_A_AUTO)


FUNCTIONS = {"img2col": img2col, _CONFIG: _config}
