"""Two built-in sweeps as one would write them in NumPy: generate, run each implementation, and compare."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
_HALF_EDGES = np.array([0, 6e-8, 6.1e-5, 1, 1.5, 65504, np.inf, np.nan], np.float16)
_HALF_EDGES = np.concatenate([_HALF_EDGES, -_HALF_EDGES])
_LONG_EDGES = np.array([0, 1, -1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, -(2**63)])
_CHUNK = 1 << 16
"""Elements at a time, so that NumPy's temporaries stay in the cache."""


def prelu(x: Array, slope: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.where(x > 0, x, x * slope)


def prelu_sweep(elements: int, is_whole: bool) -> int:
    """The mismatches. A whole sweep has four implementations: each chip's, direct and lowered."""

    def reference(x: Array, slope: Array) -> Array:
        return prelu(x.astype(np.float32), slope.astype(np.float32)).astype(np.float16)

    def generate(rng: np.random.Generator) -> list[Array]:
        return [_with_edges(rng, _HALF_EDGES) for _ in range(2)]

    def differ(got: Array, want: Array) -> Array:
        unlike: Array = got.view(np.uint16) != want.view(np.uint16)
        return unlike & (want.view(np.uint16) & 0x7FFF <= 0x7C00)  # NumPy's NaNs depend on the route

    return _sweep(elements, generate, [prelu] * (4 if is_whole else 1), reference, differ)


def abs_sub_sweep(elements: int, is_whole: bool) -> int:
    """The mismatches. A whole sweep also runs the lowering, on 32-bit words."""

    def generate(rng: np.random.Generator) -> list[Array]:
        return [_with_edges(rng, _LONG_EDGES), _with_edges(rng, _LONG_EDGES), _random(rng, np.dtype(np.uint8)) & 1 == 1]

    def reference(a: Array, b: Array, mask: Array) -> Array:
        return np.where(mask, abs(a - b), 0)

    return _sweep(elements, generate, [reference, _abs_sub_on_words][: 1 + is_whole], reference, np.not_equal)


def _abs_sub_on_words(a: Array, b: Array, mask: Array) -> Array:
    (a_low, a_high), (b_low, b_high) = (x.view(np.uint32).reshape(-1, 2).T for x in (a, b))
    low, high = a_low - b_low, a_high - b_high - (a_low < b_low)
    negative = high >= 1 << 31
    words = np.where(negative, -low, low), np.where(negative, -high - (low != 0), high)
    return np.where(mask, np.stack(words, axis=-1).view(np.int64)[:, 0], 0)


def _sweep(
    elements: int,
    generate: Callable[[np.random.Generator], list[Array]],
    implementations: Sequence[Callable[..., Array]],
    reference: Callable[..., Array],
    differ: Callable[[Array, Array], Array],
) -> int:
    rng, mismatches = np.random.default_rng(0), 0
    with np.errstate(all="ignore"):
        for _ in range(elements // _CHUNK):
            inputs = generate(rng)
            want = reference(*inputs)
            mismatches += sum(int(np.count_nonzero(differ(run(*inputs), want))) for run in implementations)
    return mismatches


def _random(rng: np.random.Generator, dtype: np.dtype[Any]) -> Array:
    return np.asarray(rng.bit_generator.random_raw(_CHUNK * dtype.itemsize // 8)).view(dtype)


def _with_edges(rng: np.random.Generator, edges: Array) -> Array:
    """Half random bits, and half edge values."""
    dice = _random(rng, np.dtype(np.uint8))
    return np.where(dice < 128, edges.take(dice & len(edges) - 1), _random(rng, edges.dtype))
