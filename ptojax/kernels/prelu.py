"""PReLU with a slope for each element, on any number of cores: in automatic mode, and placed by hand."""

from typing import Any

from jax import ShapeDtypeStruct

from ptojax import TLOAD, TPRELU, TSTORE
from ptojax.errors import PtoError, dims
from ptojax.frontends.python import GlobalTensor, Tile, kernel
from ptojax.isa.regions import Pair, ceil_div
from ptojax.kernels.bands import require_shape
from ptojax.kernels.loops import own_blocks
from ptojax.kernels.pipeline import BUFFERS, Workspace, turns
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import find_dtype


@kernel
def prelu(x: GlobalTensor, slope: GlobalTensor, out: GlobalTensor, tile_m: int = 64, tile_n: int = 128) -> None:
    """Its tiles are unplaced, so it needs no flags, and it runs even with tiles too large for the chip."""
    a, s, d = (Tile((tile_m, tile_n), x.dtype) for _ in range(3))
    tmp = Tile(_scratch_shape(tile_m, tile_n), "u8")
    for window in _windows(x, slope, out, tile_m, tile_n):
        part = x[window]
        for tile in (a, s, d):
            tile.set_valid(*part.shape)
        TLOAD(a, part)
        TLOAD(s, slope[window])
        TPRELU(d, a, s, tmp)
        TSTORE(out[window], d)


@kernel
def placed_prelu(x: GlobalTensor, slope: GlobalTensor, out: GlobalTensor, tile_m: int = 32, tile_n: int = 128) -> None:
    """The same with placed tiles and two buffers."""
    space = Workspace()
    buffers = [[space.tile((tile_m, tile_n), x.dtype) for _ in range(3)] for _ in range(BUFFERS)]
    scratch = [space.tile(_scratch_shape(tile_m, tile_n), "u8") for _ in range(BUFFERS)]
    for turn, window in turns(_windows(x, slope, out, tile_m, tile_n)):
        a, s, d = buffers[turn.slot]
        for tile in (a, s, d):
            tile.set_valid(*x[window].shape)
        with turn.loading():
            TLOAD(a, x[window])
            TLOAD(s, slope[window])
        TPRELU(d, a, s, scratch[turn.slot])
        with turn.storing():
            TSTORE(out[window], d)


def _scratch_shape(tile_m: int, tile_n: int) -> Pair:
    """A bit for each column, and a spare row."""
    return tile_m + 1, 32 * ceil_div(tile_n, 256)


def _windows(
    x: GlobalTensor, slope: GlobalTensor, out: GlobalTensor, tile_m: int, tile_n: int
) -> list[tuple[slice, slice]]:
    """This core's share of the blocks."""
    if x.ndim != 2:
        raise PtoError(f"x must have two axes, not {dims(x.shape)}")
    require_shape(x.shape, slope=slope, out=out)
    return own_blocks((x.shape[0], x.shape[1]), (tile_m, tile_n))


def problem(
    m: int = 64, n: int = 64, dtype: str = "f16", tile_m: int = 64, tile_n: int = 128
) -> tuple[Kernel, dict[str, Any]]:
    tensor = ShapeDtypeStruct((m, n), find_dtype(dtype).numpy)
    return prelu, {"x": tensor, "slope": tensor, "out": tensor, "tile_m": tile_m, "tile_n": tile_n}


def placed_problem(
    m: int = 128, n: int = 128, dtype: str = "f16", tile_m: int = 32, tile_n: int = 128
) -> tuple[Kernel, dict[str, Any]]:
    return placed_prelu, problem(m, n, dtype, tile_m, tile_n)[1]
