"""Inputs, NumPy oracles and small kernels that many tests share."""

import inspect

import jax
import ml_dtypes
import numpy as np

import ptojax
from ptojax import TLOAD, TPRELU, TSTORE, Tile, block_idx, block_num

BF16 = ml_dtypes.bfloat16
ENGINES = ("step", "graph")
CHIPS = ("a2a3", "a5")


def bits(array):
    array = array.to_numpy() if isinstance(array, ptojax.Int64Pair) else np.asarray(array)
    return array.view(f"uint{8 * array.itemsize}")


def assert_same_bits(got, want):
    assert got.dtype == want.dtype
    np.testing.assert_array_equal(bits(got), bits(want), strict=True)


def is_float(dtype):
    return np.dtype(dtype).kind not in "iu"


def edge_values(dtype):
    if not is_float(dtype):
        info = np.iinfo(dtype)
        wanted = [0, 1, -1, info.min, info.min + 1, info.max, 2**31, 2**32 - 1, 2**32, -(2**32), 2**47, -(2**47)]
        return np.array([value for value in wanted if info.min <= value <= info.max], dtype)
    info = ml_dtypes.finfo(dtype)
    least, normal = float(info.smallest_subnormal), float(info.smallest_normal)
    positive = [0, least, 3 * least, normal - least, normal, 0.5, 1 - float(info.epsneg), 1, 1 + float(info.eps), 1.5]
    positive = np.array([*positive, float(info.max), np.inf, np.nan])
    return np.concatenate([positive, -positive]).astype(dtype)


def random_values(rng, shape, dtype):
    """A third each of random bit patterns, edge values and ordinary numbers."""
    raw = rng.integers(0, 256, (*shape[:-1], shape[-1] * np.dtype(dtype).itemsize), np.uint8).view(dtype)
    ordinary = rng.normal(size=shape).astype(dtype) if is_float(dtype) else rng.integers(0, 99, shape).astype(dtype)
    choices = [bits(raw), bits(rng.choice(edge_values(dtype), shape)), bits(ordinary)]
    return np.choose(rng.integers(0, 3, shape), choices).view(dtype)


def pairs(dtype, count, seed=0):
    """Every pair of edge values, then `count` random pairs."""
    rng, edges = np.random.default_rng(seed), np.meshgrid(edge_values(dtype), edge_values(dtype))
    return [np.concatenate([edge.ravel(), random_values(rng, (count,), dtype)]) for edge in edges]


def one_nan(array):
    """ptojax's arithmetic gives a single NaN, the positive quiet one."""
    return np.where(array != array, np.array(np.nan, array.dtype), array) if is_float(array.dtype) else array


def multiply(a, b):
    return one_nan(a * b)


def relu(x):
    return one_nan(np.where((x > 0) | (x != x), x, np.zeros_like(x)))


def prelu(x, slope):
    return np.where(x > 0, x, multiply(x, slope))


COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


def pack(mask):
    return np.packbits(mask, axis=-1, bitorder="little")


def line_of(kernel, marker):
    """The number of the one line of a kernel's source that contains `marker`."""
    lines, first = inspect.getsourcelines(kernel._function)
    (number,) = [first + offset for offset, line in enumerate(lines) if marker in line]
    return number


class Compilations:
    """Counts XLA's compilations while it is entered."""

    def __enter__(self):
        self.count = 0
        jax.monitoring.register_event_duration_secs_listener(self._listen)
        return self

    def __exit__(self, *_):
        jax.monitoring.unregister_event_duration_listener(self._listen)

    def _listen(self, event, *_, **__):
        self.count += event.endswith("backend_compile_duration")


@ptojax.kernel
def tiled_prelu(x, slope, out):
    a, s, d = (Tile((16, 64), x.dtype) for _ in range(3))
    tmp = Tile((17, 32), "u8")
    for top in range(16 * block_idx(), x.shape[0], 16 * block_num()):
        rows = min(16, x.shape[0] - top)
        for tile in (a, s, d):
            tile.set_valid(rows, x.shape[1])
        TLOAD(a, x[top : top + rows])
        TLOAD(s, slope[top : top + rows])
        TPRELU(d, a, s, tmp)
        TSTORE(out[top : top + rows], d)
