"""For kernels that work on whole rows: the cores take turns at bands of rows, each of which fills a tile."""

from ptojax.errors import PtoError, dims
from ptojax.frontends.python import GlobalTensor, Tile, block_idx, block_num
from ptojax.isa.regions import round_up
from ptojax.kernels.pipeline import Workspace, current_target
from ptojax.targets import BLOCK_BYTES

_USUAL_HEIGHT = 16
_BYTES_FOR_SMALL_TILES = 1024


def require_shape(shape: tuple[int, ...], **tensors: GlobalTensor) -> None:
    for name, tensor in tensors.items():
        if tensor.shape != shape:
            raise PtoError(f"{name} must be {dims(shape)}, not {dims(tensor.shape)}")


class Bands:
    """This core's bands of `x`, and placed tiles to hold them.

    A `height` of 0 takes 16 rows, or as many as leave room for so many `band_tiles` and `row_tiles`.
    """

    def __init__(self, x: GlobalTensor, height: int, band_tiles: int, row_tiles: int = 0) -> None:
        if x.ndim != 2 or not x.shape[1]:
            raise PtoError(f"x must have two axes and at least one column, not {dims(x.shape)}")
        self._space, self._dtype, self._block = Workspace(), x.dtype, BLOCK_BYTES // x.dtype.itemsize
        m, self._n = x.shape
        self._width = round_up(self._n, self._block)
        self._height = height = height or self._height_that_fits(band_tiles, row_tiles)
        tops = range(height * block_idx(), m, height * block_num())
        self.rows = [slice(top, min(top + height, m)) for top in tops]

    def band_tile(self) -> Tile:
        return self._space.tile((self._height, self._width), self._dtype, valid=(self._height, self._n))

    def row_tile(self) -> Tile:
        return self._space.tile((1, self._width), self._dtype, valid=(1, self._n))

    def column_tile(self) -> Tile:
        """One number for each row of a band."""
        return self._space.tile((round_up(self._height, self._block), 1), self._dtype, layout="col_major")

    def spreading_scratch(self) -> Tile:
        """A2A3 repeats each number of a column over a block, eight rows at a time, before it combines it with a row."""
        return self._space.tile((round_up(self._height, 8), self._block), self._dtype)

    def _height_that_fits(self, band_tiles: int, row_tiles: int) -> int:
        if (capacity := current_target().capacity) is None:
            return _USUAL_HEIGHT
        rows = (capacity["vec"] - _BYTES_FOR_SMALL_TILES) // (self._width * self._dtype.itemsize)
        if rows < band_tiles + row_tiles:
            raise PtoError(f"rows of {self._n} elements are too long: vector memory must hold {band_tiles + row_tiles}")
        return min(_USUAL_HEIGHT, (rows - row_tiles) // band_tiles)


def set_valid_rows(rows: slice, *tiles: Tile) -> None:
    for tile in tiles:
        tile.set_valid(rows.stop - rows.start, tile.valid[1])
