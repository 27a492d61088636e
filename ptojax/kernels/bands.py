"""For kernels that work on whole rows: the cores take turns at bands of rows, each of which fills a tile."""

from collections.abc import Iterator

from ptojax.errors import PtoError, dims
from ptojax.frontends.tile import GlobalTensor, Tile, block_idx, block_num
from ptojax.isa.regions import round_up
from ptojax.targets import BLOCK_BYTES


def require_shape(shape: tuple[int, ...], **tensors: GlobalTensor) -> None:
    for name, tensor in tensors.items():
        if tensor.shape != shape:
            raise PtoError(f"{name} must be {dims(shape)}, not {dims(tensor.shape)}")


def band_tile(x: GlobalTensor, rows: int) -> Tile:
    """Room for so many rows of `x`."""
    if x.ndim != 2:
        raise PtoError(f"x must have two axes, not {x.ndim}")
    return Tile((rows, round_up(x.shape[1], BLOCK_BYTES // x.dtype.itemsize)), x.dtype, valid=(rows, x.shape[1]))


def column_tile(x: GlobalTensor, rows: int) -> Tile:
    """Room for one number for each of so many rows."""
    return Tile((round_up(rows, BLOCK_BYTES // x.dtype.itemsize), 1), x.dtype, layout="col_major")


def bands(x: GlobalTensor, *tiles: Tile) -> Iterator[slice]:
    """This core's bands, as high as the first tile. While one is worked on, `tiles` have as many valid rows."""
    height = tiles[0].shape[0]
    for top in range(height * block_idx(), x.shape[0], height * block_num()):
        rows = min(height, x.shape[0] - top)
        for tile in tiles:
            tile.set_valid(rows, tile.valid[1])
        yield slice(top, top + rows)
