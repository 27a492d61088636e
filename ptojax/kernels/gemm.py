"""`out = a @ b` on the cube, with placed tiles and explicit flags. The cores take turns at blocks of `out`.

    global --MTE2--> mat --MTE1--> left, right --M--> acc --FIX--> global

Mat, left and right memory each hold two buffers, so a pipe fills one while the next pipe empties the other. A flag
forwards says that a buffer is full, and one backwards that it is free again. None of them is spare.
"""

from itertools import product
from typing import Any, NamedTuple

from jax import ShapeDtypeStruct

from ptojax import TASSIGN, TLOAD, TMATMUL, TMATMUL_ACC, TMOV, TSTORE, block_idx, block_num, set_flag, wait_flag
from ptojax.errors import PtoError, dims
from ptojax.frontends.tile import GlobalTensor, Tile, kernel
from ptojax.isa.record import Pipe
from ptojax.kernels.bands import require_shape
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import F32, I32, DType, find_dtype

BUFFERS = 2


class Buffer(NamedTuple):
    a_mat: Tile
    b_mat: Tile
    a_left: Tile
    b_right: Tile


@kernel
def gemm(
    a: GlobalTensor, b: GlobalTensor, out: GlobalTensor, tile_m: int = 128, tile_n: int = 256, tile_k: int = 0
) -> None:
    """A `tile_k` of 0 takes 128 bytes, at which the default tiles fill right memory."""
    if not (a.ndim == b.ndim == 2 and a.shape[1] == b.shape[0] > 0):
        raise PtoError(f"a must be m by k and b k by n, with k above 0, not {dims(a.shape)} and {dims(b.shape)}")
    (m, k), n, tile_k = a.shape, b.shape[1], tile_k or 128 // a.dtype.itemsize
    require_shape((m, n), out=out)
    buffers = [_buffer(slot, (tile_m, tile_k), (tile_k, tile_n), a.dtype) for slot in range(BUFFERS)]
    acc = _placed((tile_m, tile_n), _sum_type(a.dtype).numpy, "acc", 0)

    blocks = list(product(_cuts(m, tile_m), _cuts(n, tile_n)))[block_idx() :: block_num()]
    steps = list(product(blocks, _cuts(k, tile_k)))
    for step, ((rows, cols), depth) in enumerate(steps):
        slot = step % BUFFERS
        a_mat, b_mat, a_left, b_right = buffers[slot]
        was_used, will_be_used = step >= BUFFERS, step + BUFFERS < len(steps)
        a_part, b_part, block = a[rows, depth], b[depth, cols], out[rows, cols]
        for tile, window in ((a_mat, a_part), (a_left, a_part), (b_mat, b_part), (b_right, b_part), (acc, block)):
            tile.set_valid(*window.shape)

        if was_used:
            wait_flag(Pipe.MTE1, Pipe.MTE2, slot)
        TLOAD(a_mat, a_part)
        TLOAD(b_mat, b_part)
        set_flag(Pipe.MTE2, Pipe.MTE1, slot)

        wait_flag(Pipe.MTE2, Pipe.MTE1, slot)
        if was_used:
            wait_flag(Pipe.M, Pipe.MTE1, slot)
        TMOV(a_left, a_mat)
        TMOV(b_right, b_mat)
        set_flag(Pipe.MTE1, Pipe.M, slot)
        if will_be_used:
            set_flag(Pipe.MTE1, Pipe.MTE2, slot)

        wait_flag(Pipe.MTE1, Pipe.M, slot)
        if depth.start:
            TMATMUL_ACC(acc, acc, a_left, b_right)
        else:
            if step:
                wait_flag(Pipe.FIX, Pipe.M, 0)
            TMATMUL(acc, a_left, b_right)
        if will_be_used:
            set_flag(Pipe.M, Pipe.MTE1, slot)

        if depth.stop == k:
            set_flag(Pipe.M, Pipe.FIX, 0)
            wait_flag(Pipe.M, Pipe.FIX, 0)
            TSTORE(block, acc)
            if step + 1 < len(steps):
                set_flag(Pipe.FIX, Pipe.M, 0)


def _buffer(slot: int, a_shape: tuple[int, int], b_shape: tuple[int, int], dtype: Any) -> Buffer:
    a_bytes, b_bytes = (rows * cols * dtype.itemsize for rows, cols in (a_shape, b_shape))
    return Buffer(
        _placed(a_shape, dtype, "mat", slot * a_bytes),
        _placed(b_shape, dtype, "mat", BUFFERS * a_bytes + slot * b_bytes),
        _placed(a_shape, dtype, "left", slot * a_bytes),
        _placed(b_shape, dtype, "right", slot * b_bytes),
    )


def _placed(shape: tuple[int, int], dtype: Any, loc: str, address: int) -> Tile:
    tile = Tile(shape, dtype, loc)
    TASSIGN(tile, address)
    return tile


def _cuts(size: int, most: int) -> list[slice]:
    return [slice(start, min(start + most, size)) for start in range(0, size, most)]


def _sum_type(dtype: Any) -> DType:
    return F32 if find_dtype(dtype).is_float else I32


def problem(
    m: int = 256, k: int = 256, n: int = 256, dtype: str = "f16", tile_m: int = 128, tile_n: int = 256, tile_k: int = 0
) -> tuple[Kernel, dict[str, Any]]:
    element = find_dtype(dtype).numpy
    a, b = ShapeDtypeStruct((m, k), element), ShapeDtypeStruct((k, n), element)
    out = ShapeDtypeStruct((m, n), _sum_type(element).numpy)
    return gemm, {"a": a, "b": b, "out": out, "tile_m": tile_m, "tile_n": tile_n, "tile_k": tile_k}
