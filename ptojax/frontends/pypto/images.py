"""Tensors and tiles that hold feature maps or filters."""

from math import prod
from typing import Any

from ptojax.builder.core import CoreBuilder
from ptojax.builder.images import unplaced_image
from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.declarations import TensorLayout
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, integers
from ptojax.isa.operands import Format, Image, TileRef
from ptojax.numerics.dtypes import DType
from ptojax.targets import BLOCK_BYTES

OF_TENSORS = TensorLayout.NCHW, TensorLayout.NCDHW
OF_TILES = TensorLayout.NC1HWC0, TensorLayout.NDC1HWC0, TensorLayout.FRACTAL_Z, TensorLayout.FRACTAL_Z_3D


class ImageTensor(TensorValue):
    """A tensor declared NCHW or NCDHW, which its rank tells apart."""


def image_ref(core: CoreBuilder, layout: TensorLayout, shape: Any, dtype: DType, space: str) -> TileRef:
    sizes = tuple(integers("a tile's shape", shape))
    if space != "mat" or sizes[-1:] != (BLOCK_BYTES // dtype.size,):
        raise PtoError(f"a tile in {layout.name} lies in Mat memory, and its last axis takes {BLOCK_BYTES} bytes")
    return unplaced_image(core, Image(sizes, format=Format[layout.name]), dtype, space)


def resize(tile: PlacedTile, shape: Any) -> None:
    """The valid part lies densely from the tile's address, as if the tile had been declared so."""
    old, sizes = tile.ref, tuple(integers("shape", shape))
    assert old.image
    if len(sizes) != len(old.image.shape) or sizes[-1] != old.image.shape[-1] or prod(sizes) > prod(tile.shape):
        needs = f"{len(old.image.shape)} sizes, end in {old.image.shape[-1]} and fit in {prod(tile.shape)} elements"
        raise PtoError(f"the valid shape must have {needs}, unlike {dims(sizes)}")
    new = unplaced_image(tile.builder, old.image._replace(shape=sizes), old.dtype, tile.space)
    tile.ref = new._replace(name=old.name, memory=old.memory, start=old.start)
