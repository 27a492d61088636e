"""Private. One tile a case: the kernels behind the softmax and matmul benchmarks, and NumPy's versions of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptojax import TLOAD, TMATMUL, TMOV, TSTORE
from ptojax.frontends.tile import GlobalTensor, Tile, kernel


@kernel
def matmul(a: GlobalTensor, b: GlobalTensor, out: GlobalTensor) -> None:
    left, right = Tile(a.shape, a.dtype, "left"), Tile(b.shape, b.dtype, "right")
    for tile, tensor in ((left, a), (right, b)):
        staged = Tile(tile.shape, tile.dtype, "mat")
        TLOAD(staged, tensor)
        TMOV(tile, staged)
    product = Tile(out.shape, out.dtype, "acc")
    TMATMUL(product, left, right)
    TSTORE(out, product)


def numpy_softmax(x: NDArray[Any]) -> NDArray[Any]:
    powers: NDArray[Any] = np.exp(x - x.max(axis=-1, keepdims=True))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers
