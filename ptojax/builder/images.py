"""ConvTiles: tiles that hold a feature map or filters in one of the convolution formats."""

from math import prod

from ptojax.builder.core import CoreBuilder
from ptojax.builder.tiles import unplaced
from ptojax.errors import PtoError, dims, listing
from ptojax.isa.operands import Format, Image, TileRef
from ptojax.isa.regions import ceil_div
from ptojax.isa.tile.memory import stored_pad
from ptojax.numerics.dtypes import DType
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS

_RANKS = {
    **dict.fromkeys((Format.NCHW, Format.NHWC), (4,)),
    **dict.fromkeys((Format.NC1HWC0, Format.GNCHW, Format.NCDHW), (5,)),
    **dict.fromkeys((Format.NDC1HWC0, Format.GNC1HWC0), (6,)),
    **dict.fromkeys((Format.FRACTAL_Z, Format.FRACTAL_Z_3D), (4, 5, 6)),
}


def unplaced_image(builder: CoreBuilder, image: Image, dtype: DType, loc: str, least: int = 0) -> TileRef:
    """A new ConvTile, whose bytes hold `least` elements if the image has fewer.

    Other instructions see it as rows of 32 bytes. But filters in mat memory are the right factor of a product, in zn.
    """
    check_image(image, dtype)
    count, block = prod(image.shape), BLOCK_BYTES // dtype.size
    is_factor = loc == "mat" and image.format in (Format.FRACTAL_Z, Format.FRACTAL_Z_3D)
    if is_factor and image.shape[-1] == block and not image.filters % FRACTAL_ROWS:
        ref = unplaced(builder, (count // image.filters, image.filters), dtype, loc, "zn")
    else:
        ref = unplaced(builder, (ceil_div(count, block), block), dtype, loc, "row_major")
    return ref._replace(image=image, memory=ref.memory._replace(size=max(ref.size, least * dtype.size)))


def check_image(image: Image, dtype: DType) -> None:
    if len(image.shape) not in _RANKS[image.format] or min(image.shape) < 1:
        sizes = f"{listing(_RANKS[image.format])} positive sizes"
        raise PtoError(f"a ConvTile in {image.format} has {sizes}, not {dims(image.shape)}")
    stored_pad(image.pad_value, dtype)
