"""Softmax and matmul under `vmap`, one tile a case."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ptojax import TLOAD, TMATMUL, TMOV, TSTORE
from ptojax.bench.measure import Benchmark, Measurement, best_time
from ptojax.frontends.python import GlobalTensor, Tile, kernel
from ptojax.kernels.softmax import softmax


@kernel
def matmul(a: GlobalTensor, b: GlobalTensor, out: GlobalTensor) -> None:
    (m, k), (_, n) = a.shape, b.shape
    left, right = Tile((m, k), a.dtype, "left"), Tile((k, n), b.dtype, "right")
    for tile, tensor in ((left, a), (right, b)):
        staged = Tile(tile.shape, tile.dtype, "mat")
        TLOAD(staged, tensor)
        TMOV(tile, staged)
    product = Tile((m, n), out.dtype, "acc")
    TMATMUL(product, left, right)
    TSTORE(out, product)


def numpy_softmax(x: NDArray[Any]) -> NDArray[Any]:
    powers: NDArray[Any] = np.exp(x - x.max(axis=-1, keepdims=True))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def _time_of_batch(kernel: Callable[..., Any], inputs: list[NDArray[Any]], want: NDArray[Any]) -> tuple[float, bool]:
    """The best time of `jit(vmap(kernel))`, and whether its f32 result is close to `want`."""
    run, on_device = jax.jit(jax.vmap(kernel)), [*map(jnp.asarray, inputs), jnp.zeros(want.shape, jnp.float32)]
    is_correct = np.allclose(run(*on_device)["out"], want, rtol=2e-6, atol=1e-9)
    return best_time(lambda: run(*on_device)["out"].block_until_ready()), is_correct


def softmax_speed(rows: int, cols: int, cases: int) -> Iterator[Measurement]:
    x = np.random.default_rng(0).standard_normal((cases, rows, cols), np.float32)
    ours, is_correct = _time_of_batch(partial(softmax, tile_m=rows), [x], numpy_softmax(x.astype(np.float64)))
    name = f"row softmax f32 {rows}x{cols}, {cases} cases"
    yield Measurement(name, "NumPy", "s", ours, best_time(lambda: numpy_softmax(x)), 1, is_correct=is_correct)


def matmul_speed(size: int, cases: int) -> Iterator[Measurement]:
    a, b = np.random.default_rng(0).standard_normal((2, cases, size, size), np.float32).astype(np.float16)
    # Not BLAS, whose idle threads would spin while we are timed.
    ours, is_correct = _time_of_batch(matmul, [a, b], np.einsum("cmk,ckn->cmn", a, b, dtype=np.float64))
    baseline = best_time(lambda: a.astype(np.float32) @ b.astype(np.float32))
    name = f"TMATMUL f16 {size}x{size}x{size}, {cases} cases"
    yield Measurement(name, "NumPy in f32", "s", ours, baseline, 1, is_correct=is_correct)
    bare = best_time(partial(np.matmul, a.astype(np.float32), b.astype(np.float32)))
    yield Measurement(name, "NumPy, inputs already f32", "s", ours, bare)


BENCHMARKS: dict[str, Benchmark] = {
    "softmax": partial(softmax_speed, 64, 128, cases=256),
    "matmul": partial(matmul_speed, 128, cases=128),
}
