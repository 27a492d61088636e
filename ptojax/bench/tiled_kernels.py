"""Two kernels with tilings to choose, written as users write them. Every size is a multiple of its tile's."""

from typing import Any

import numpy as np

from ptojax import TEXP, TLOAD, TMATMUL, TMATMUL_ACC, TMOV, TMUL, TSTORE, Tile, block_idx, block_num, kernel


@kernel
def gated(x: Any, gate: Any, out: Any, rows: int, columns: int, buffers: int) -> None:
    pairs = [(Tile((rows, columns), "f16"), Tile((rows, columns), "f16")) for _ in range(buffers)]
    across = x.shape[1] // columns
    for step, number in enumerate(range(block_idx(), x.shape[0] // rows * across, block_num())):
        (values, gates), top, left = pairs[step % buffers], number // across * rows, number % across * columns
        window = np.s_[top : top + rows, left : left + columns]
        TLOAD(values, x[window])
        TLOAD(gates, gate[window])
        TEXP(gates, gates)
        TMUL(values, values, gates)
        TSTORE(out[window], values)


@kernel
def product(a: Any, b: Any, out: Any, rows: int, columns: int, depth: int, buffers: int) -> None:
    shapes, across = ((rows, depth), (depth, columns)), out.shape[1] // columns
    staged = [[Tile(shape, "f16", "mat") for shape in shapes] for _ in range(buffers)]
    factors = [(Tile(shapes[0], "f16", "left"), Tile(shapes[1], "f16", "right")) for _ in range(buffers)]
    total = Tile((rows, columns), "f32", "acc")
    for number in range(block_idx(), out.shape[0] // rows * across, block_num()):
        top, start = number // across * rows, number % across * columns
        for step, along in enumerate(range(0, a.shape[1], depth)):
            (first, second), (left, right) = staged[step % buffers], factors[step % buffers]
            TLOAD(first, a[top : top + rows, along : along + depth])
            TLOAD(second, b[along : along + depth, start : start + columns])
            TMOV(left, first)
            TMOV(right, second)
            if step:
                TMATMUL_ACC(total, total, left, right)
            else:
                TMATMUL(total, left, right)
        TSTORE(out[top : top + rows, start : start + columns], total)
