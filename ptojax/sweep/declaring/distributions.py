"""The distributions of users' inputs. On the device they use integers only, so every machine draws the same bits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from math import prod
from statistics import NormalDist
from typing import Any, Literal, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ptojax.errors import PtoError, dims
from ptojax.isa.regions import ceil_div
from ptojax.numerics.dtypes import F8E8M0, INTEGERS, UNSIGNED, DType
from ptojax.numerics.host import to_scalar
from ptojax.sweep.base.arrays import Shape, Words, as_words, on_host
from ptojax.sweep.base.compare import ordinals, sign_of
from ptojax.sweep.base.inputs import finite, generate, mix, noise
from ptojax.sweep.declaring.interop import converted

Kind: TypeAlias = Literal["edges", "finite", "quantiles", "integers", "choice"]
_ROWS, _WIDTH = 64, 1024
"""Inputs of every shape are cut from blocks of this one, so that no new shape needs compiling."""
_QUANTILE_BITS = 12
_SIMPLE = (0, 1, -1, 2, 0.5)


@dataclass(frozen=True)
class OnDevice:
    kind: Kind
    dtype: DType
    table: bytes = b""
    """Elements of `dtype`: the quantiles, the least and greatest integers, or the choices."""

    def draw(self, seed: int, cases: Sequence[int], operand: int, shape: Shape) -> NDArray[Any]:
        """An array with a row for each case."""
        blocks = ceil_div(prod(shape), _WIDTH)
        rows = np.zeros((ceil_div(len(cases) * blocks, _ROWS) * _ROWS, 2), np.uint32)
        rows[: len(cases) * blocks] = np.stack(np.meshgrid(cases, range(blocks), indexing="ij"), -1).reshape(-1, 2)
        key, drawn = np.array([seed, operand], np.uint32), np.empty((len(rows), _WIDTH), self.dtype.numpy)
        for top in range(0, len(rows), _ROWS):
            words = _block(self.kind, self.dtype, key, rows[top : top + _ROWS], self._parameters)
            drawn[top : top + _ROWS] = on_host(words, self.dtype.numpy)
        by_case = drawn[: len(cases) * blocks].reshape(len(cases), blocks * _WIDTH)
        return by_case[:, : prod(shape)].reshape(len(cases), *shape)

    def simplest(self) -> NDArray[Any]:
        numbers = [x for x in _SIMPLE if self.dtype.is_float or (x == int(x) and x >= np.iinfo(self.dtype.numpy).min)]
        simple, given = np.array(numbers).astype(self.dtype.numpy), self._values
        simple = simple.compress(simple == simple)
        if self.kind == "choice":
            return np.concatenate([simple[[x in given for x in simple]], given[:1]])
        if self.kind in ("quantiles", "integers"):
            return np.concatenate([simple[(simple >= given[0]) & (simple <= given[-1])], given[:1]])
        return simple

    @property
    def _values(self) -> NDArray[Any]:
        return np.frombuffer(self.table, self.dtype.numpy)

    @cached_property
    def _parameters(self) -> Any:
        return (ordinals(self._values).astype(np.int32),) if self.kind == "quantiles" else as_words(self._values)


@dataclass(frozen=True)
class Drawn:
    function: Callable[[np.random.Generator, Shape], NDArray[Any]]
    dtype: DType

    def draw(self, seed: int, cases: Sequence[int], operand: int, shape: Shape) -> NDArray[Any]:
        drawn = np.empty((len(cases), *shape), self.dtype.numpy)
        for row, case in enumerate(cases):
            array = converted(
                "a drawn input", self.function(np.random.default_rng([seed, case, operand]), shape), drawn.dtype
            )
            if array.shape != shape:
                raise PtoError(f"a drawn input must be {dims(shape)}, not {dims(array.shape)}")
            drawn[row] = array
        return drawn

    def simplest(self) -> NDArray[Any]:
        return np.empty(0, self.dtype.numpy)


Distribution: TypeAlias = OnDevice | Drawn


def between(dtype: DType, low: float, high: float) -> OnDevice:
    if dtype in INTEGERS:
        return OnDevice("integers", dtype, b"".join(to_scalar("a bound", x, dtype).tobytes() for x in (low, high)))
    return _of_quantiles(dtype, "uniform", float(low).hex(), float(high).hex())


def normal(dtype: DType, mean: float, std: float) -> OnDevice:
    return _of_quantiles(dtype, "normal", float(mean).hex(), float(std).hex())


def among(dtype: DType, values: Sequence[Any]) -> OnDevice:
    return OnDevice("choice", dtype, b"".join(to_scalar("a choice", value, dtype).tobytes() for value in values))


@cache
def _standard_normal() -> NDArray[Any]:
    inner = map(NormalDist().inv_cdf, np.linspace(0, 1, 2**_QUANTILE_BITS + 1)[1:-1].tolist())
    return np.array([-4, *inner, 4]).round(9)  # beyond the reach of any one maths library's last bit


@lru_cache(maxsize=256)
def _of_quantiles(dtype: DType, name: str, *parameters: str) -> OnDevice:
    """The parameters are in hexadecimal, since as numbers 0.0 and -0.0 would be one key."""
    first, second = map(float.fromhex, parameters)
    is_uniform = name == "uniform"
    quantiles = np.linspace(first, second, 2**_QUANTILE_BITS + 1) if is_uniform else first + second * _standard_normal()
    if not dtype.is_float or dtype is F8E8M0:
        raise PtoError(f"{dtype} has no {name} distribution; use choice or drawn{', or uniform' * (dtype in INTEGERS)}")
    table = converted("a quantile", quantiles, dtype.numpy)
    if not np.isfinite(table).all():
        raise PtoError(f"this {name} distribution reaches {abs(quantiles).max():g}, which {dtype} does not hold")
    return OnDevice("quantiles", dtype, table.tobytes())


@partial(jax.jit, static_argnums=(0, 1))
def _block(kind: Kind, dtype: DType, key: Array, rows: Array, table: Words) -> Words:
    """`key` is the seed and the operand. Each row is a case, and which part of the operand to draw."""

    def row(case: Array, part: Array) -> Words:
        seed = mix(mix(mix(key[0]) + key[1]) + part)
        if kind in ("edges", "finite"):
            words = generate(seed, case, 0, dtype, (_WIDTH,))
            return finite(words, dtype) if kind == "finite" else words
        first, second = (noise(seed, case, stream, (_WIDTH,)) for stream in range(2))
        if kind == "choice":
            return tuple(word[first % np.uint32(len(word))] for word in table)
        return _integers(table, first, second) if kind == "integers" else (_interpolated(dtype, table[0], first),)

    return jax.vmap(row)(rows[:, 0], rows[:, 1])


def _integers(bounds: Words, first: Array, second: Array) -> Words:
    with jax.enable_x64(True):
        low, high = sum(word.astype(jnp.uint64) << 32 * position for position, word in enumerate(bounds))  # type: ignore[misc]
        span = high - low & np.uint64(2 ** (8 * len(bounds) * bounds[0].itemsize) - 1)
        wide = first.astype(jnp.uint64) << 32 | second.astype(jnp.uint64)
        drawn = low + jnp.where(span + 1 == 0, wide, wide % (span + 1))
        return tuple((drawn >> 32 * position).astype(word.dtype) for position, word in enumerate(bounds))


def _interpolated(dtype: DType, quantiles: Array, random: Array) -> Array:
    """Any of the type's numbers between two neighbouring quantiles, which are given as ordinals."""
    cell, fraction = random >> 32 - _QUANTILE_BITS, random & 0xFFFF
    low = quantiles[cell]
    steps = (quantiles[cell + 1] - low + 1).astype(jnp.uint32)
    ordinal = low + ((steps >> 16) * fraction + ((steps & 0xFFFF) * fraction >> 16)).astype(jnp.int32)
    sign = jnp.where(ordinal < 0, np.uint32(sign_of(dtype.numpy)), np.uint32(0))
    return (abs(ordinal).astype(jnp.uint32) | sign).astype(UNSIGNED[dtype.size].numpy)
